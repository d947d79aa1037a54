"""Who gets the cores: BLAS for one large matrix, otherwise whole tasks side by side.

BLAS threads slow small matrices down, and spin on cores that tasks could use.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADED_BLAS_FROM = 1500  # matrix order


@cache
def _blas() -> tuple[ThreadpoolController, int]:
    """The BLAS libraries, and the thread count that the user's environment gave them."""
    libraries = ThreadpoolController().select(user_api="blas")
    return libraries, max((library["num_threads"] for library in libraries.info()), default=1)


@contextmanager
def blas_threads(order: int = 0) -> Iterator[None]:
    """Run a block with as many BLAS threads as pay on matrices of this order."""
    libraries, cores = _blas()
    with libraries.limit(limits=cores if order >= THREADED_BLAS_FROM else 1):
        yield


def side_by_side(task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` over threads, in order. It pays where `task` is mostly NumPy or SciPy kernels."""
    workers = min(len(items), _blas()[1])
    if workers < 2:
        yield from map(task, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(task, items)
    finally:
        pool.shutdown(cancel_futures=True)


def spans(total: int, size: int) -> list[slice]:
    """`range(total)` cut into even slices of at most `size`."""
    count = -(-total // max(size, 1))
    return [slice(total * part // count, total * (part + 1) // count) for part in range(count)]
