"""What a series remembers of its earlier rows, as context for the next one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.records import Tagged
from tabletwin.rules.steps import coarse_quantiles
from tabletwin.synthesis.linked.histories.columns import Columns, store, taken
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.tables.encoded import Encoded, Feature

_COUNTED_CATEGORIES = 10
_MOST_SUCCESSORS = 500
# The weight of the newest value in a recent mean.
_RECENCY = 0.4


@dataclass(frozen=True)
class Tracker(Tagged):
    """Follows one column. Its state has a line for each series, and is changed in place.

    A `row` holds the columns drawn so far, and the context that trackers need.
    """

    column: str

    @property
    def is_early(self) -> bool:
        """Whether its context is known before any column of the row, and so serves them all."""
        return False

    @property
    def needs(self) -> tuple[str, ...]:
        return ()

    @property
    def text(self) -> str:
        """The rule that it keeps, if any."""
        return ""

    def copies(self, feature: Feature) -> list[Feature]:
        """Describe those of its context columns that the column may equal."""
        return []

    def start(self, series: int) -> Columns:
        return {}

    def context(self, state: Columns, row: Columns) -> Columns:
        return {}

    def afterwards(self, state: Columns, row: Columns) -> Columns:
        """Return context for the later columns of the row."""
        return {}

    def is_wrong(self, state: Columns, row: Columns, values: np.ndarray) -> np.ndarray:
        return np.zeros(len(values), bool)

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return values

    def note(self, state: Columns, row: Columns) -> None:
        """Take a finished row in."""

    def restated(self, rows: Columns, runs: Runs) -> Columns:
        """Return the columns that must change for its rule to hold in whole rows."""
        return {}


@dataclass(frozen=True)
class Scale:
    """A number's way to normal scores, in which means and changes are alike for all columns."""

    # None where too few people have a value.
    quantiles: Quantiles | None

    @classmethod
    def learn(cls, table: Encoded, name: str) -> Self:
        numbers = RealNumbers.in_table(table, name)
        return cls(coarse_quantiles(numbers) if are_enough(numbers.people) else None)

    @cached_property
    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        if self.quantiles is None:
            return np.zeros(1), np.zeros(1)
        values, levels = np.array(self.quantiles.values), np.array(self.quantiles.levels)
        return values.reshape(-1, 2).mean(axis=1), ndtri(levels.reshape(-1, 2).mean(axis=1))

    def scores(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, *self._knots) + 0 * values


@dataclass(frozen=True)
class NumberMemory(Tracker):
    """The last value, the level, and how much it has moved from row to row."""

    tag = "number memory"
    scale: Scale
    has_missing: bool

    @property
    def is_early(self) -> bool:
        return True

    def copies(self, feature: Feature) -> list[Feature]:
        return [replace(feature, name=f"{self.column} (last)")]

    def start(self, series: int) -> Columns:
        unknown = {name: np.full(series, np.nan) for name in ("last", "score", "recent")}
        return unknown | {name: np.zeros(series) for name in ("rows", "seen", "sum", "moved")}

    def context(self, state: Columns, row: Columns) -> Columns:
        found = {
            "last": state["last"].copy(),
            "recent": state["recent"].copy(),
            "mean": _ratio(state["sum"], state["seen"]),
            "change": _ratio(state["moved"], state["seen"] - 1),
        }
        if self.has_missing:
            found["present"] = _ratio(state["seen"], state["rows"])
        return {f"{self.column} ({name})": values for name, values in found.items()}

    def afterwards(self, state: Columns, row: Columns) -> Columns:
        return {surprise(self.column): self.scale.scores(row[self.column]) - state["recent"]}

    def note(self, state: Columns, row: Columns) -> None:
        values = row[self.column]
        scores, is_present = self.scale.scores(values), ~np.isnan(values)
        state["rows"] += 1
        state["seen"] += is_present
        state["sum"] += np.where(is_present, scores, 0)
        state["moved"] += np.fmax(np.abs(scores - state["score"]), 0)
        recent = state["recent"] + _RECENCY * (scores - state["recent"])
        np.copyto(state["recent"], np.where(np.isnan(recent), scores, recent), where=is_present)
        np.copyto(state["score"], scores, where=is_present)
        np.copyto(state["last"], values, where=is_present)


@dataclass(frozen=True)
class CategoryMemory(Tracker):
    """The last category, what followed it the time before, and the common categories' shares."""

    tag = "category memory"
    size: int
    counted: tuple[int, ...]

    @classmethod
    def learn(cls, table: Encoded, name: str) -> Self:
        size = table.feature(name).other + 2
        counts = np.bincount(codes_of(table[name], size))
        common = np.argsort(-counts, kind="stable")[: min(_COUNTED_CATEGORIES, (counts > 0).sum())]
        return cls(name, size, tuple(common[len(common) == 2 :].tolist()))

    @property
    def is_early(self) -> bool:
        return True

    @property
    def _has_successors(self) -> bool:
        return len(self.counted) > 2 and self.size <= _MOST_SUCCESSORS

    def copies(self, feature: Feature) -> list[Feature]:
        names = ("last", "successor")[: 1 + self._has_successors]
        return [replace(feature, name=f"{self.column} ({name})") for name in names]

    def start(self, series: int) -> Columns:
        return {
            "last": np.full(series, np.nan),
            "rows": np.zeros(series),
            "changes": np.zeros(series),
            "counts": np.zeros((series, len(self.counted))),
            "successors": np.full((series, self.size * self._has_successors), np.nan, np.float32),
        }

    def context(self, state: Columns, row: Columns) -> Columns:
        found = {"last": state["last"].copy()}
        found["changes"] = _ratio(state["changes"], state["rows"] - 1)
        shares = _ratio(state["counts"].T, state["rows"])
        found |= {f"share {code}": share for code, share in zip(self.counted, shares, strict=True)}
        if self._has_successors:
            last = codes_of(state["last"], self.size)
            found["successor"] = state["successors"][np.arange(len(last)), last].astype(float)
        return {f"{self.column} ({name})": values for name, values in found.items()}

    def note(self, state: Columns, row: Columns) -> None:
        values = row[self.column]
        codes, last = codes_of(values, self.size), codes_of(state["last"], self.size)
        if self._has_successors and state["rows"][0]:
            state["successors"][np.arange(len(last)), last] = values
        state["changes"] += (codes != last) & (state["rows"] > 0)
        state["counts"] += codes[:, None] == np.array(self.counted)
        state["rows"] += 1
        state["last"][:] = values


@dataclass(frozen=True)
class KeyedMemory(Tracker):
    """The last and the usual value among the rows with the same key, such as the same test."""

    tag = "keyed memory"
    key: str
    size: int
    # Numbers also get their mean under that key.
    scale: Scale | None

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.key,)

    def copies(self, feature: Feature) -> list[Feature]:
        names = (f"{self.column} ({which} by {self.key})" for which in ("last", "usual"))
        return [replace(feature, name=name) for name in names]

    def start(self, series: int) -> Columns:
        sums = {name: np.zeros((series, self.size), np.float32) for name in ("seen", "sum")}
        found = {name: np.full((series, self.size), np.nan) for name in ("last", "usual")}
        found["votes"] = np.zeros((series, self.size), np.int16)
        return found | (sums if self.scale else {})

    def context(self, state: Columns, row: Columns) -> Columns:
        cells = self._cells(row)
        found = {name: state[name][cells] for name in ("last", "usual")}
        found["votes"] = state["votes"][cells].astype(float)
        if self.scale:
            found["seen"] = state["seen"][cells].astype(float)
            found["mean"] = _ratio(state["sum"][cells], found["seen"])
        return {f"{self.column} ({name} by {self.key})": values for name, values in found.items()}

    def note(self, state: Columns, row: Columns) -> None:
        cells, values = self._cells(row), row[self.column]
        # The majority vote of Boyer and Moore: a bonus does not become the salary.
        votes, usual = state["votes"][cells], state["usual"][cells]
        state["usual"][cells] = usual = np.where(votes > 0, usual, values)
        state["votes"][cells] += np.where(usual == values, 1, -1).astype(np.int16)
        state["last"][cells] = values
        if self.scale:
            state["seen"][cells] += ~np.isnan(values)
            state["sum"][cells] += np.nan_to_num(self.scale.scores(values))

    def _cells(self, row: Columns) -> tuple[np.ndarray, np.ndarray]:
        keys = codes_of(row[self.key], self.size)
        return np.arange(len(keys)), keys


def surprise(column: str) -> str:
    """Name how far a row's value lies from the recent ones."""
    return f"{column} (surprise)"


def turns(tracker: Tracker, runs: Runs) -> Iterator[Columns]:
    """Yield the state of the series that are still going, for each of `runs.turns()`."""
    state = tracker.start(int((runs.sizes > 0).sum()))
    for count in np.bincount(runs.before).tolist():
        yield {name: part[:count] for name, part in state.items()}


def recalled(tracker: Tracker, runs: Runs, columns: Columns) -> Columns:
    """Return the context that a tracker gives each of the finished rows."""
    found: Columns = {}
    used = {name: columns[name] for name in (tracker.column, *tracker.needs)}
    for rows, state in zip(runs.turns(), turns(tracker, runs), strict=True):
        row = taken(used, rows)
        store(
            found, tracker.context(state, row) | tracker.afterwards(state, row), rows, len(runs.run)
        )
        tracker.note(state, row)
    return found


def codes_of(values: np.ndarray, size: int) -> np.ndarray:
    """Return indices below `size`, of which the last stands for a missing value."""
    return np.fmin(values, size - 1).astype(np.int64)


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)
