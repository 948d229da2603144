"""What is counted over every row. Each counter pickles, and its results add up across chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from tabletwin.auditing.evidence.encoding import CommonEncoding
from tabletwin.auditing.evidence.tails import far_limit
from tabletwin.auditing.thresholds import ABSURD_RANGES
from tabletwin.rules.base import Rule
from tabletwin.stats.pairs import Pairs
from tabletwin.tables.bins import Grid
from tabletwin.tables.encoded import OTHER, Encoded, encode
from tabletwin.tables.schema.columns import Kind

RowCounter = Callable[[pl.DataFrame, Encoded], np.ndarray]

# How many values a fresh sample is expected to have beyond a limit for wild ones.
_WILD_CHANCE = 0.05


@dataclass(frozen=True)
class ColumnCounts:
    # Rows in each fine cell. The last cell holds the missing values.
    histogram: np.ndarray
    # Rows with each common category; empty for numbers.
    categories: np.ndarray
    # Rows with a category that no real row has, or a number beyond every real one.
    unseen: int
    # Rows at or beyond the lower and the upper bound.
    at_bounds: np.ndarray


@dataclass(frozen=True)
class ColumnCounter:
    encoding: CommonEncoding
    # Each column's real categories, or its lowest and highest real number. Never to be shown.
    known: tuple[pl.Series, ...]

    @classmethod
    def learn(cls, encoding: CommonEncoding, real: pl.DataFrame) -> Self:
        known = (
            real[f.name].unique().drop_nulls().append(pl.Series([OTHER]))
            if f.is_categorical
            else pl.Series([real[f.name].min(), real[f.name].max()], dtype=pl.Float64)
            for f in encoding.features
        )
        return cls(encoding, tuple(known))

    def __call__(self, frame: pl.DataFrame, table: Encoded) -> np.ndarray:
        parts = []
        for j, cells in enumerate(self.encoding.fine.cells):
            feature = table.features[j]
            values, (low, high) = table.values[:, j], self.encoding.bounds[j]
            parts.append(np.bincount(cells.of(values), minlength=cells.size))
            if feature.is_categorical:
                codes = np.fmin(values, feature.other).astype(np.int64)
                parts.append(np.bincount(codes, minlength=feature.other + 1)[:-1])
            unseen = self.is_unseen(frame, table, j).sum()
            parts.append(np.array([unseen, (values <= low).sum(), (values >= high).sum()]))
        return np.concatenate(parts)

    def is_unseen(self, frame: pl.DataFrame, table: Encoded, j: int) -> np.ndarray:
        feature, values = table.features[j], table.values[:, j]
        if not feature.is_categorical:
            lowest, highest = self.known[j].to_numpy()
            return (values < lowest) | (values > highest)
        marks = values == feature.other
        if marks.any():
            rare = frame[feature.name].filter(marks)
            marks[marks] = ~rare.is_in(self.known[j].implode()).to_numpy()
        return marks

    def split(self, counts: np.ndarray) -> list[ColumnCounts]:
        found, start = [], 0
        for feature, cells in zip(self.encoding.features, self.encoding.fine.cells, strict=True):
            middle, end = start + cells.size, start + cells.size + feature.other
            parts = counts[start:middle], counts[middle:end]
            found.append(ColumnCounts(*parts, int(counts[end]), counts[end + 1 : end + 3]))
            start = end + 3
        return found


@dataclass(frozen=True)
class WildCounter:
    # [end, column]: the real extremes, and where wild and absurd values begin. Never shown.
    extremes: np.ndarray
    limits: np.ndarray
    absurd: np.ndarray

    @classmethod
    def learn(cls, real: Encoded) -> Self:
        extremes, limits = np.full((2, 2, len(real.features)), np.nan)
        for j in np.flatnonzero(~real.is_categorical):
            if len(values := real.values[:, j][~np.isnan(real.values[:, j])]):
                extremes[:, j] = values.min(), values.max()
                limits[:, j] = -far_limit(-values, _WILD_CHANCE), far_limit(values, _WILD_CHANCE)
        reach = ABSURD_RANGES * (extremes[1] - extremes[0])
        low, high = np.fmin(limits[0], extremes[0] - reach), np.fmax(limits[1], extremes[1] + reach)
        # However its tail runs, an amount that is never negative has a wall at zero.
        is_number = np.array([one.kind is Kind.NUMBER for one in real.features])
        floor = np.where(is_number & (extremes[0] >= 0), 0, -np.inf)
        limits[0] = np.maximum(limits[0], floor)
        return cls(extremes, limits, np.array([np.maximum(low, floor), high]))

    def __call__(self, frame: pl.DataFrame, table: Encoded) -> np.ndarray:
        """Sum wild rows, their and all rows' distance from the real range, values, absurd rows."""
        sums = np.zeros((5, len(table.features)))
        for j in np.flatnonzero(~np.isnan(self.extremes[0])).tolist():
            values, is_wild = table.values[:, j], self.is_wild(table, j)
            beyond = np.abs(values - values.clip(*self.extremes[:, j]))
            sums[:, j] = (
                is_wild.sum(),
                beyond[is_wild].sum(),
                *np.nansum([beyond, np.abs(values)], 1),
                np.count_nonzero((values < self.absurd[0, j]) | (values > self.absurd[1, j])),
            )
        return sums

    def is_wild(self, table: Encoded, j: int) -> np.ndarray:
        return (table.values[:, j] < self.limits[0, j]) | (table.values[:, j] > self.limits[1, j])


@dataclass(frozen=True)
class PairCounter:
    grid: Grid
    pairs: Pairs

    def __call__(self, frame: pl.DataFrame, table: Encoded) -> np.ndarray:
        return self.pairs.count(self.grid.of(table))


@dataclass(frozen=True)
class RuleCounter:
    rules: tuple[Rule, ...]

    def __call__(self, frame: pl.DataFrame, table: Encoded) -> np.ndarray:
        """Count the rows that break each rule, and lastly those that break any exact one."""
        counts, breaks_any = [], np.zeros(len(table), dtype=bool)
        for rule in self.rules:
            broken = rule.broken(table)
            counts.append(np.count_nonzero(broken))
            breaks_any |= broken & rule.exact
        return np.array([*counts, np.count_nonzero(breaks_any)])


def count_chunk(
    encoding: CommonEncoding, counters: list[RowCounter], chunk: pl.DataFrame
) -> tuple[list[np.ndarray], np.ndarray]:
    """Do all the counting on a chunk, and fingerprint its rows, so that it is read only once."""
    table = encode(chunk, encoding.features)
    return [counter(chunk, table) for counter in counters], encoding.fingerprints(chunk)
