"""A table as every layer above sees it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self, TypeVar

import numpy as np
import polars as pl

from tabletwin.errors import unknown
from tabletwin.tables.origin import Origin
from tabletwin.tables.schema import Column, Schema

Result = TypeVar("Result")


class Source(Protocol):
    """Rows too many to hold: a large file or a Spark frame."""

    @property
    def rows(self) -> int: ...

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Apply `work` to each chunk, in canonical form, wherever the chunk lives."""


@dataclass(frozen=True)
class Table:
    """A schema, and its rows in canonical form.

    In `frame`, numbers are Float64, datetimes are Float64 seconds since 1970 in UTC, every other
    kind is String, and a gap is null. With a `source`, `frame` is a seeded sample of the rows.
    """

    name: str
    schema: Schema
    frame: pl.DataFrame
    notes: tuple[str, ...] = ()
    source: Source | None = None
    origin: Origin = field(default_factory=Origin)
    # For each column that has any, the cells that are not of its kind and were read as gaps.
    unreadable: dict[str, int] = field(default_factory=dict)
    # Reads the table again, giving each chunk as it was stored and in canonical form.
    reread: Callable[[], Iterator[tuple[pl.DataFrame, pl.DataFrame]]] | None = None

    @property
    def rows(self) -> int:
        return self.source.rows if self.source else self.frame.height

    def column(self, name: str) -> Column:
        if name not in self.schema.names:
            raise unknown("column", name, self.schema.names, self.name)
        return self.schema[name]

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Apply `work` to chunks that together cover every row. `work` must pickle."""
        return self.source.map(work) if self.source else iter([work(self.frame)])

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, frame=self.frame[rows], source=None, reread=None)

    def people(self) -> np.ndarray:
        """Number the rows of `frame` by whose they are. Without an entity, each is its own."""
        return self._people

    @cached_property
    def _people(self) -> np.ndarray:
        own = np.arange(self.frame.height)
        if self.schema.entity is None:
            return own
        entity = self.frame[self.schema.entity]
        ranks = entity.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        return np.unique(np.where(ranks > 0, -ranks, own), return_inverse=True)[1]

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Return the kept and the held-out rows. A person's rows stay on one side."""
        is_held = hold_out(self.people(), share, np.random.default_rng(seed))
        return self.take(np.flatnonzero(~is_held)), self.take(np.flatnonzero(is_held))


def count_holders(labels: pl.Series, people: np.ndarray | pl.Series | None) -> pl.DataFrame:
    """Return each `label`, and as `len` how many people hold it, or else how many rows."""
    holders = pl.DataFrame({"label": labels, "person": people})
    count = pl.len() if people is None else pl.col("person").n_unique().alias("len")
    return holders.group_by("label").agg(count).drop_nulls("label")


def hold_out(people: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random `share` of the people."""
    count = int(people.max(initial=-1)) + 1
    return rng.permutation(count)[people] < round(count * share)
