"""Who gets the cores: BLAS for one large matrix, otherwise whole tasks side by side.

BLAS threads slow small matrices down, and spin on cores that tasks could use.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

THREADED_BLAS_FROM = 1500  # matrix order

_given: list[int] = []  # the caller's own thread count, once for each block that is open


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    """As many as the caller's environment or `threadpool_limits` gave BLAS."""
    counts = _given[:1] or [library.num_threads for library in _libraries().lib_controllers]
    return max(counts, default=1)


@contextmanager
def blas_threads(order: int = 0) -> Iterator[None]:
    """Run a block with as many BLAS threads as pay on matrices of this order."""
    _given.append(cores := _cores())
    try:
        with _libraries().limit(limits=cores if order >= THREADED_BLAS_FROM else 1):
            yield
    finally:
        _given.pop()


def side_by_side[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """`map` over threads, in order. It pays where `task` is mostly NumPy or SciPy kernels."""
    workers = min(len(items), _cores())
    if workers < 2:
        yield from map(task, items)
        return
    pool, context = ThreadPoolExecutor(workers), copy_context()  # it holds the caller's errstate
    try:
        yield from pool.map(lambda item: context.copy().run(task, item), items)
    finally:
        pool.shutdown(cancel_futures=True)


def spans(total: int, size: int) -> list[slice]:
    """`range(total)` cut into even slices of at most `size`."""
    count = -(-total // max(size, 1))
    return [slice(total * part // count, total * (part + 1) // count) for part in range(count)]
