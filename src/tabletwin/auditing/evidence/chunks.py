"""Large tables: a sample for the models, and chunks for whatever must cover every row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np
import polars as pl

from tabletwin import threads
from tabletwin.tables.raw_table import chunk_rows, sample_rows
from tabletwin.tables.table import Table

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Slices:
    frame: pl.DataFrame

    @property
    def rows(self) -> int:
        return self.frame.height

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return map(work, self.frame.iter_slices(chunk_rows(self.frame.width)))


def subsample(table: Table, rng: np.random.Generator) -> Table:
    """Treat a long table in memory like one on disk, so that its encoded forms stay small."""
    most = sample_rows(table.frame.width)
    if table.source or table.rows <= most:
        return table
    rows = np.sort(rng.choice(table.rows, most, replace=False))
    return replace(table.take(rows), source=_Slices(table.frame))


def each_chunk(table: Table, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
    """Like `Table.map`, on all cores. Spark spreads the work itself."""
    if table.origin.is_spark:
        yield from table.map(work)
        return
    chunks = table.map(lambda chunk: chunk)
    while batch := list(islice(chunks, threads.cores())):
        yield from threads.each(work, batch)
