"""Linked tables as every layer above sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tabletwin.tables.linked import joining
from tabletwin.tables.linked.joining import NO_ROW
from tabletwin.tables.linked.keys import Keys, Link
from tabletwin.tables.origin import Origin
from tabletwin.tables.schema.columns import Schema
from tabletwin.tables.table import Table

# As a share of the subjects.
_LARGEST_HOUSEHOLD = 0.2


class Storage(StrEnum):
    FOLDER = "folder"
    WORKBOOK = "workbook"
    SQLITE = "sqlite"
    FRAMES = "frames"


@dataclass(frozen=True)
class DatasetSchema:
    """All that is needed to give linked rows back the way they came. It goes into model files."""

    keys: Keys
    schemas: dict[str, Schema]
    origins: dict[str, Origin]
    storage: Storage = Storage.FRAMES
    # SQLite's statements that create the tables and their indexes.
    declarations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """Named tables and their keys. Every table is held whole, and knows whose its rows are."""

    name: str
    tables: dict[str, Table]
    keys: Keys
    notes: tuple[str, ...] = ()
    storage: Storage = Storage.FRAMES
    declarations: tuple[str, ...] = ()
    # The links, with their tables, that say who holds a subject such as an account.
    holdings: tuple[tuple[str, Link], ...] = ()
    _parent_rows: dict[tuple[str, Link], np.ndarray] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    def __getitem__(self, name: str) -> Table:
        return self.tables[name]

    @property
    def subjects(self) -> int:
        return self[self.keys.subject].frame.height

    @property
    def frames(self) -> dict[str, pl.DataFrame]:
        return {name: table.frame for name, table in self.tables.items()}

    @property
    def schema(self) -> DatasetSchema:
        schemas = {name: table.schema for name, table in self.tables.items()}
        origins = {name: table.origin for name, table in self.tables.items()}
        return DatasetSchema(self.keys, schemas, origins, self.storage, self.declarations)

    def parent_rows(self, name: str, link: Link) -> np.ndarray:
        """Return the row in `link.parent` of each row of the table `name`, or -1."""
        if (name, link) not in self._parent_rows:
            rows = joining.parent_rows(self[name].frame, self[link.parent].frame, link)
            self._parent_rows[name, link] = rows
        return self._parent_rows[name, link]

    def subject_rows(self, name: str) -> np.ndarray:
        """Return the row of each row's subject, or -1 where it has none, as in a lookup table."""
        owners = self._owners[name]
        return np.where(owners < self.subjects, owners, NO_ROW)

    @cached_property
    def _owners(self) -> dict[str, np.ndarray]:
        return joining.number_owners(self.frames, self.keys)

    def held(self, name: str, link: Link) -> np.ndarray:
        """Return the distinct pairs that a table ties: the subjects, then the link's parents."""
        pairs = np.column_stack([self.subject_rows(name), self.parent_rows(name, link)])
        return np.unique(pairs[(pairs != NO_ROW).all(1)], axis=0).T

    @cached_property
    def holders(self) -> np.ndarray:
        """Number the subjects by who holds them. A joint account counts for whoever has most."""
        numbers = np.arange(self.subjects)
        for name, link in self.holdings:
            subject, holder = self.held(name, link)
            _, first, holder, counts = np.unique(holder, True, True, True)
            order = np.argsort(counts[holder], kind="stable")[np.count_nonzero(counts == 1) :]
            numbers[subject[order]] = subject[first][holder[order]]
        return numbers

    @cached_property
    def households(self) -> np.ndarray:
        """Number the subjects so that all who share a holder, however remotely, go together.

        Where that joins a large part of them, nobody could be held out, so their holders stand in.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        numbers = np.arange(self.subjects)
        for name, link in self.holdings:
            subject, holder = self.held(name, link)
            size = self.subjects + self[link.parent].frame.height
            ties = np.ones(len(subject)), (numbers[subject], self.subjects + holder)
            parts = connected_components(coo_array(ties, (size, size)), directed=False)[1]
            numbers = parts[numbers]
        if np.bincount(numbers).max() > max(_LARGEST_HOUSEHOLD * self.subjects, 1):
            numbers = self.holders
        return np.unique(numbers, return_inverse=True)[1]

    def with_owners(self) -> Self:
        """Tell each table whose its rows are, so that `Table.people` counts people."""
        tables = {}
        for name, table in self.tables.items():
            holders = joining.through(self.holders, self.subject_rows(name))
            owners = np.where(holders == NO_ROW, self._owners[name], holders)
            tables[name] = replace(table, owners=owners)
        return replace(self, tables=tables)

    def with_frames(self, frames: Mapping[str, pl.DataFrame]) -> Self:
        """Return a dataset of the same columns and keys, with other rows in these tables."""
        changed = {
            name: replace(self[name], frame=frame, owners=None, source=None, raw=None)
            for name, frame in frames.items()
        }
        return replace(self, tables=self.tables | changed).with_owners()

    def take(self, is_kept: np.ndarray, ownerless: bool = True) -> Self:
        """Keep the marked subjects with all their rows. Tables that are not theirs stay whole.

        A row that also links to a subject who is left out loses that link.
        """
        frames, is_taken = {}, {}
        for name in self.keys.owned:
            is_taken[name] = np.append(is_kept, ownerless)[self.subject_rows(name)]
            frame = self[name].frame
            for link in (one for one in self.keys[name].links if one.parent in is_taken):
                is_cut = ~np.append(is_taken[link.parent], True)[self.parent_rows(name, link)]
                if (is_cut & is_taken[name]).any():
                    frame = without_link(frame, link, is_cut)
            frames[name] = frame.filter(is_taken[name])
        return self.with_frames(frames)


def without_link(frame: pl.DataFrame, link: Link, rows: np.ndarray) -> pl.DataFrame:
    """Empty a link in the marked rows. Of several columns, the earlier may serve other links."""
    return frame.with_columns(frame[link.columns[-1]].set(pl.Series(rows), None))
