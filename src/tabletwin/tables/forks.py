"""A fork copies Polars' thread pools without their threads, so a query would never return."""

import multiprocessing
import os
from collections.abc import Callable
from functools import cache, wraps
from threading import Thread
from typing import ParamSpec, TypeVar

import polars as pl

from tabletwin.processes import call_in_new_process

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

_IMPORTED_IN = os.getpid()
# Seconds for a query that takes a millisecond. To move the work too soon only costs time.
_PATIENCE = 1.0


def works_after_fork(function: Callable[Arguments, T]) -> Callable[Arguments, T]:
    """Move the call to a new process if Polars is stuck. Its arguments and result must pickle."""

    @wraps(function)
    def moved(*args: Arguments.args, **keywords: Arguments.kwargs) -> T:
        if _is_broken(os.getpid()):
            return call_in_new_process(moved, *args, **keywords)
        return function(*args, **keywords)

    return moved


@cache
def _is_broken(process: int) -> bool:
    """A fork from before Polars' first query is sound, and only a query can tell the two apart."""
    if process == _IMPORTED_IN and not multiprocessing.parent_process():
        return False

    def query() -> None:
        rows = pl.DataFrame({"a": [2, 1], "b": ["x", "y"]}).sort("a")
        rows.lazy().group_by("b").len().collect()

    thread = Thread(target=query, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return thread.is_alive()
