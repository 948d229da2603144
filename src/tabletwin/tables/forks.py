"""A fork copies Polars' thread pools without their threads, so a query would never return."""

import multiprocessing
import os
from functools import cache
from threading import Thread

import polars as pl

from tabletwin.errors import InputError

_IMPORTED_IN = os.getpid()
# Seconds for a query that takes a millisecond.
_PATIENCE = 10.0


def refuse_broken_fork() -> None:
    is_child = os.getpid() != _IMPORTED_IN or multiprocessing.parent_process()
    if is_child and not _polars_answers(os.getpid()):
        raise InputError(
            "Polars cannot work in a process that was forked after it ran. Start the workers "
            'with multiprocessing.get_context("spawn"), or use joblib.'
        )


@cache
def _polars_answers(process: int) -> bool:
    """A fork from before Polars' first query is sound, and only a query can tell the two apart."""

    def query() -> None:
        rows = pl.DataFrame({"a": [2, 1], "b": ["x", "y"]}).sort("a")
        rows.lazy().group_by("b").len().collect()

    thread = Thread(target=query, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return not thread.is_alive()
