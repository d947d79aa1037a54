"""Running tasks in other processes or on Dask workers, behind the same `map` as in this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import islice
from typing import Any

from lmmkd.errors import ClusterError

# Like the built-in `map`: results in order, so that sums do not depend on who finishes first.
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

CONNECT_SECONDS = 3
NO_WORKER_SECONDS = 30


def connected(scheduler: Any) -> AbstractContextManager[Mapper]:
    """A mapper for a scheduler's address, "local" or a Dask client; for None, this process."""
    if scheduler is None:
        return nullcontext(map)
    return _local_processes() if scheduler == "local" else _dask_workers(scheduler)


@contextmanager
def _local_processes() -> Iterator[Mapper]:
    """Unlike Dask's, loky's workers open no port, and do not run the caller's script again."""
    import loky

    workers = loky.cpu_count()
    pool = loky.ProcessPoolExecutor(workers, env={"OPENBLAS_NUM_THREADS": "1"})
    try:
        yield partial(_in_order, pool.submit, lambda future: future.result(), workers)
    except loky.BrokenProcessPool as error:
        raise ClusterError(
            "A worker process stopped, perhaps for lack of memory. Try without a scheduler."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _dask_workers(scheduler: Any) -> Iterator[Mapper]:
    with _client_for(scheduler) as client:
        submit = partial(client.submit, pure=False)
        yield partial(_in_order, submit, partial(_result, client), sum(client.nthreads().values()))


def _in_order(
    submit: Callable[[Callable[[], Any]], Any],
    wait: Callable[[Any], Any],
    workers: int,
    task: Callable[[Any], Any],
    items: Iterable[Any],
) -> Iterator[Any]:
    """Only a few tasks are in flight at once, so neither inputs nor results pile up."""
    futures = (submit(partial(task, item)) for item in items)
    flying = deque(islice(futures, 2 * workers + 2))
    while flying:
        result = wait(flying.popleft())
        flying.extend(islice(futures, 1))
        yield result


def _client_for(scheduler: Any) -> AbstractContextManager[Any]:
    """A client that is closed afterwards, unless it is the caller's own."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError(
            "A scheduler's address needs Dask. Install lmmkd with its [cluster] extra."
        ) from error
    if isinstance(scheduler, Client):
        return nullcontext(scheduler)
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at '{scheduler}'. Start one with 'dask scheduler' "
            "and use the address that it prints, or use 'local'."
        ) from error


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
