"""Spreads work that releases the GIL (NumPy, `nogil` Numba kernels) over the cores."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_side_threads: set[ThreadPoolExecutor] = set()


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in threads, keeping the order."""
    items = list(items)
    return list(ahead(work, items, len(items)))


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], lead: int | None = None
) -> Iterator[Result]:
    """As `each`, but the caller uses one result while the next `lead` are in the making."""
    pool, waiting = ThreadPoolExecutor(cores()), deque[Future[Result]]()
    try:
        with one_blas_thread():
            for item in items:
                waiting.append(pool.submit(work, item))
                if len(waiting) > (lead or cores()):
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def beside(
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[dict[Item, Future[Result]]]:
    """Work through the items in one more thread, while the caller does something else."""
    pool = ThreadPoolExecutor(1)
    with one_blas_thread():
        _side_threads.add(pool)
        try:
            yield {item: pool.submit(work, item) for item in items}
        finally:
            pool.shutdown(cancel_futures=True)
            _side_threads.remove(pool)


def one_blas_thread() -> AbstractContextManager[object]:
    """Small products gain nothing from more threads, which also change the last digits."""
    # The limit is already set, and listing the libraries while another thread loads one can hang.
    if _side_threads:
        return nullcontext()
    return _controller(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _controller(modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, and only an import can change them."""
    return ThreadpoolController()
