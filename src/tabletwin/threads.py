"""Spreads work that releases the GIL (NumPy, `nogil` Numba kernels) over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in threads, keeping the order. BLAS gets one thread, so that results reproduce."""
    pool = ThreadPoolExecutor(cores())
    try:
        with threadpool_limits(1, user_api="blas"):
            return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
