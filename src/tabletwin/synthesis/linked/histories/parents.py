"""What a child table is given: its parents, and earlier tables of theirs whose times it shares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.synthesis.linked.histories.clock import Clock
from tabletwin.synthesis.linked.histories.columns import Columns, Features, taken
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.linked.joining import NO_ROW, through
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

LATEST = "the latest "
_LEAST_SHARED, _MOSTLY_SHARED, _MOST_COLUMNS = 0.05, 0.75, 8


@dataclass(frozen=True)
class Sibling:
    """A table's rows in the order of their parents and times."""

    rows: Encoded
    parents: np.ndarray
    time: str

    def of_parents(self, chosen: np.ndarray) -> Self:
        """Return the rows of these parents, which are numbered anew in that order."""
        first, end = (np.searchsorted(self.parents, chosen, side) for side in ("left", "right"))
        parents = np.repeat(np.arange(len(chosen)), end - first)
        rows = np.arange(len(parents)) + (end - np.cumsum(end - first))[parents]
        return replace(self, rows=self.rows.take(rows), parents=parents)

    def around(self, parents: np.ndarray, ticks: np.ndarray, clock: Clock) -> list[np.ndarray]:
        """Return each parent's last row up to the tick, and its first row after it, or -1."""
        own = np.nan_to_num(clock.ticks(self.rows[self.time]), nan=np.inf)
        keys, wanted = (np.rec.fromarrays(pair) for pair in ((self.parents, own), (parents, ticks)))
        after = np.searchsorted(keys, wanted, "right")
        found = (after - 1, np.where(after < len(own), after, NO_ROW))
        return [np.where(through(self.parents, rows) == parents, rows, NO_ROW) for rows in found]

    def nearest(self, parents: np.ndarray, ticks: np.ndarray, clock: Clock) -> np.ndarray:
        own = clock.ticks(self.rows[self.time])
        before, after = (through(own, rows, np.nan) for rows in self.around(parents, ticks, clock))
        return np.where(np.isnan(before) | (after - ticks < ticks - before), after, before)


@dataclass(frozen=True)
class Parents:
    """What is known of the parents, with a line for each."""

    columns: Columns
    features: Features
    # The columns that the real tables have. The others are computed, such as counts of rows.
    stated: Sequence[str]
    people: np.ndarray
    # The parents that are somebody's, by person and in the order of each one's history.
    order: np.ndarray
    siblings: Mapping[str, Sibling]

    def without(self, names: Collection[str]) -> Self:
        """Leave out these columns, and their means."""
        hidden = {*names, *(f"(mean {name})" for name in names)}
        return replace(
            self,
            columns={name: one for name, one in self.columns.items() if name not in hidden},
            features={name: one for name, one in self.features.items() if name not in hidden},
            stated=[name for name in self.stated if name not in hidden],
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            columns=taken(self.columns, rows),
            people=self.people[rows],
            order=np.arange(len(rows)),
            siblings={name: one.of_parents(rows) for name, one in self.siblings.items()},
        )


@dataclass(frozen=True)
class Stay:
    """A sibling whose rows last until `end`, and whether a row lies within one of them."""

    table: str
    end: str

    @property
    def feature(self) -> Feature:
        return Feature(f"lying within {self.table}", Kind.BOOLEAN, categories=("no", "yes"))

    def context(
        self, sibling: Sibling, parents: np.ndarray, times: np.ndarray, clock: Clock
    ) -> Columns:
        exact = replace(clock, step=clock.feature.step or clock.step, grid=())
        rows = sibling.around(parents, exact.ticks(times), exact)[0]
        ends = through(sibling.rows[self.end], rows, np.nan)
        return {self.feature.name: is_before_end(times, ends, exact.step) * 1.0}


def is_before_end(times: np.ndarray, ends: np.ndarray, step: float) -> np.ndarray:
    """A moment at which a stay ends belongs to what follows. A day belongs to the stay."""
    return times <= ends if step >= DAY else times < ends


@dataclass(frozen=True)
class Companion:
    """The sibling that most often has a row at the same time, as visits do for tests."""

    table: str
    # Those of its columns whose latest values a row is given.
    columns: tuple[str, ...]
    # Whether most rows have one of its times.
    is_leading: bool

    @classmethod
    def choose(
        cls, siblings: Mapping[str, Sibling], own: Encoded, parents: np.ndarray, clock: Clock
    ) -> Self | None:
        ticks, shares = clock.ticks(own[clock.feature.name]), {}
        for name, sibling in siblings.items():
            if sibling.rows.feature(sibling.time).kind is clock.feature.kind:
                is_shared = sibling.nearest(parents, ticks, clock) == ticks
                shares[name] = is_shared.mean() * are_enough(own.people[is_shared])
        if max(shares.values(), default=0) < _LEAST_SHARED:
            return None
        name = max(shares, key=shares.__getitem__)
        rows, time = siblings[name].rows, siblings[name].time
        others = (one for one in rows.names if one != time and len(np.unique(rows[one])) > 1)
        columns = sorted(others, key=lambda one: one not in own.names)[:_MOST_COLUMNS]
        return cls(name, tuple(columns), bool(shares[name] >= _MOSTLY_SHARED))

    def named(self, column: str) -> str:
        return f"{LATEST}{column} of {self.table}"

    def features(self, sibling: Sibling) -> Features:
        found = (replace(sibling.rows.feature(one), name=self.named(one)) for one in self.columns)
        return {one.name: one for one in found}

    def context(
        self, sibling: Sibling, parents: np.ndarray, ticks: np.ndarray, clock: Clock
    ) -> Columns:
        rows = sibling.around(parents, ticks, clock)[0]
        found = {self.named(n): through(sibling.rows[n], rows, np.nan) for n in self.columns}
        then = clock.ticks(through(sibling.rows[sibling.time], rows, np.nan))
        return found | {f"(since {self.table})": ticks - then}
