"""A table as every layer above sees it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl

from tabletwin.errors import InputError, unknown
from tabletwin.tables.origin import Origin
from tabletwin.tables.raw_table import RawSource, Result
from tabletwin.tables.schema.columns import Column, Schema


class Source(Protocol):
    """Rows too many to hold: a large file or a Spark frame."""

    @property
    def rows(self) -> int: ...

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Apply `work` to each chunk, in canonical form, wherever the chunk lives."""


@dataclass(frozen=True)
class Unit:
    """What says whose a row is, so that other real rows can be told apart in the same way."""

    key: str | None = None
    # Whether the key is written only on a person's first row.
    is_key_sparse: bool = False
    # A column, such as a site, within each of whose values the key starts again.
    scope: str | None = None
    # The columns that the key fixes, which say whose a row is where the key is blank.
    fixed: tuple[str, ...] = ()
    # Columns whose values together single out a person.
    profile: tuple[str, ...] = ()
    # Whether copies of a detailed row are one person's.
    joins_copies: bool = False


@dataclass(frozen=True)
class Table:
    """A schema, and its rows in canonical form.

    In `frame`, numbers are Float64, datetimes are Float64 seconds since 1970 in UTC, every other
    kind is String, and a missing value is null. With a `source`, `frame` is a seeded sample.
    """

    name: str
    schema: Schema
    frame: pl.DataFrame
    notes: tuple[str, ...] = ()
    source: Source | None = None
    origin: Origin = field(default_factory=Origin)
    # For each column that has any, the cells that are not of its kind and were read as missing.
    unreadable: dict[str, int] = field(default_factory=dict)
    # For reading the table again, with its cells as they were stored.
    raw: RawSource | None = None
    unit: Unit = Unit()
    # Whose each row of `frame` is, where the entity column alone does not say. See `people`.
    owners: np.ndarray | None = field(default=None, compare=False)
    # Why nothing may be learned from the table until the user says who its people are.
    doubt: str | None = None

    def __post_init__(self) -> None:
        if self.owners is not None and len(self.owners) != self.frame.height:
            raise ValueError("rows are chosen with `take`, which keeps whose they are")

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
        owners = None if self.owners is None else self.owners[rows]
        return replace(self, frame=self.frame[rows], owners=owners, source=None, raw=None)

    def people(self) -> np.ndarray:
        """Number the rows of `frame` by whose they are, from zero and without skipping."""
        return self._people

    @cached_property
    def _people(self) -> np.ndarray:
        if self.owners is not None:
            return np.unique(self.owners, return_inverse=True)[1]
        if self.schema.entity is None:
            return np.arange(self.frame.height)
        return number_by(self.frame[self.schema.entity])

    def refuse_doubt(self) -> None:
        """Stop unless it is settled who the people are."""
        if self.doubt:
            raise InputError(self.doubt)

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Return the kept and the held-out rows. A person's rows stay on one side."""
        is_held = hold_out(self.people(), share, np.random.default_rng(seed))
        return self.take(np.flatnonzero(~is_held)), self.take(np.flatnonzero(is_held))


def number_by(key: pl.Series) -> np.ndarray:
    """Number the rows by their key. A row that lacks one has a number of its own."""
    ranks = key.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.unique(np.where(ranks > 0, -ranks, np.arange(len(key))), return_inverse=True)[1]


def hold_out(people: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Mark the rows of a random `share` of the people."""
    count = int(people.max(initial=-1)) + 1
    return rng.permutation(count)[people] < round(count * share)
