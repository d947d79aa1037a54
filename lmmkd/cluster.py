"""Running tasks on Dask workers, behind the same `map` that one machine uses."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import islice
from typing import Any

from lmmkd.errors import ClusterError

# Like the built-in `map`: results in order, so that sums do not depend on who finishes first.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

CONNECT_SECONDS = 3
NO_WORKER_SECONDS = 30


@contextmanager
def connected(scheduler: Any) -> Iterator[Mapper]:
    """A mapper for a scheduler's address, "local" or a Dask client; for None, this process."""
    if scheduler is None:
        yield map
        return
    with _client_for(scheduler) as client:
        yield partial(_map_on, client)


def _client_for(scheduler: Any) -> AbstractContextManager[Any]:
    """A client that is closed afterwards, unless it is the caller's own."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError(
            "A scheduler needs Dask. Install lmmkd with its [cluster] extra."
        ) from error
    if isinstance(scheduler, Client):
        return nullcontext(scheduler)
    if scheduler == "local":
        return Client(
            threads_per_worker=1,
            dashboard_address=None,
            silence_logs=logging.ERROR,
            set_as_default=False,
        )
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at '{scheduler}'. Start one with 'dask scheduler' "
            "and use the address that it prints, or use 'local'."
        ) from error


def _map_on(client: Any, task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Only a few tasks are in flight at once, so neither inputs nor results pile up."""
    futures = (client.submit(partial(task, item), pure=False) for item in items)
    flying = deque(islice(futures, 2 * sum(client.nthreads().values()) + 2))
    while flying:
        result = _result(client, flying.popleft())
        flying.extend(islice(futures, 1))
        yield result


def _result(client: Any, future: Any) -> Any:
    """Dask reruns the tasks of a worker that stops, but with none left it would wait for ever."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    while True:
        try:
            return future.result(timeout=NO_WORKER_SECONDS)
        except TimeoutError:
            if not client.nthreads():
                raise ClusterError(
                    "The Dask scheduler has no workers. Start some with 'dask worker ADDRESS'."
                ) from None
        except (KilledWorker, CancelledError, OSError) as error:
            raise ClusterError(
                f"The cluster could not finish a task. Workers must see the same files. {error}"
            ) from error
