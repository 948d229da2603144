"""Steps make rules hold: they derive columns from others, or repair the rows that break one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.records import Tagged, stored_as
from tabletwin.rules.base import Rule, Solvable
from tabletwin.rules.values import code_numbers, unpooled
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

_QUANTILE_ROWS = 1000


def coarse_quantiles(numbers: RealNumbers) -> Quantiles:
    """Learn a distribution for a repair to draw from. It is stored as text, so it stays small."""
    if numbers.feature.is_categorical:
        numbers = replace(numbers, feature=Feature(numbers.feature.name, Kind.NUMBER, 1.0))
    numbers = numbers.capped()
    every = len(numbers.values) // _QUANTILE_ROWS + 1
    return Quantiles.learn(numbers.take(np.arange(0, len(numbers.values), every)))


@dataclass(frozen=True)
class Limits:
    """What a column that enforcement writes to may hold."""

    name: str
    low: float
    high: float
    has_missing: bool = stored_as("has_gaps")

    @classmethod
    def learn(cls, table: Encoded, name: str) -> Self | None:
        """Return None for a column in which too few people have a value."""
        feature, has_missing = table.feature(name), are_enough(table.people[np.isnan(table[name])])
        if feature.is_categorical:
            return cls(name, 0.0, float(feature.other), has_missing) if feature.categories else None
        low, high = RealNumbers.in_table(table, name).bounds
        return cls(name, low, high, has_missing) if low <= high else None

    def broken(self, table: Encoded) -> np.ndarray:
        values = table[self.name]
        is_outside = (values < self.low) | (values > self.high)
        return is_outside if self.has_missing else is_outside | np.isnan(values)


@dataclass
class RepairBatch:
    """Full rows that are being repaired, in place."""

    table: Encoded
    limits: dict[str, Limits]
    rng: np.random.Generator
    # The rows that are meant to break a rule, as some real rows do.
    excused: dict[Rule, np.ndarray]
    is_first_pass: bool = True

    def held_to(self, rule: Rule, marks: np.ndarray) -> np.ndarray:
        return marks & ~self.excused[rule] if rule in self.excused else marks

    def breaking(self, rule: Rule) -> tuple[np.ndarray, Encoded]:
        """Return the rows to repair, by index and as a table of the rule's columns."""
        rows = np.flatnonzero(self.held_to(rule, rule.broken(self.table)))
        return rows, self.table.select(rule.columns).take(rows)

    def number_range(self, name: str) -> tuple[float, float]:
        meanings = code_numbers(self.table.feature(name))
        if meanings is None:
            return self.limits[name].low, self.limits[name].high
        return np.nanmin(meanings), np.nanmax(meanings)

    def clipped(self, name: str, values: np.ndarray) -> np.ndarray:
        return values.clip(self.limits[name].low, self.limits[name].high)

    def draw(self, name: str, spread: Quantiles, rows: int) -> np.ndarray:
        feature, values = self.table.feature(name), spread.at(self.rng.random(rows))
        return self.clipped(name, (np.rint if feature.is_categorical else feature.rounded)(values))


@dataclass(frozen=True)
class Step(Tagged):
    """Hides columns from the generator and rebuilds them, or repairs the rows that it draws."""

    @property
    def hides(self) -> tuple[str, ...]:
        return ()

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        """Return what the generator learns instead of the hidden columns."""
        return []

    def rebuild(self, batch: RepairBatch, reduced: Encoded) -> None:
        """Fill in the hidden columns."""

    def repair(self, batch: RepairBatch) -> None:
        """Repair the rows that break the rule."""


@dataclass(frozen=True)
class Compute(Step):
    """Sets a column to what the rule says. Where the rule is ever silent, the column is still
    learned, and only overwritten."""

    tag = "compute"
    rule: Solvable
    column: str
    is_hidden: bool

    @property
    def hides(self) -> tuple[str, ...]:
        return (self.column,) if self.is_hidden else ()

    def due(self, batch: RepairBatch) -> np.ndarray:
        return self.rule.solve(batch.table, self.column)

    def rebuild(self, batch: RepairBatch, reduced: Encoded) -> None:
        if self.is_hidden:
            batch.table[self.column][:] = self.due(batch)
        else:
            self.repair(batch)

    def repair(self, batch: RepairBatch) -> None:
        values, due = batch.table[self.column], self.due(batch)
        is_pooled = np.isnan(unpooled(batch.table, self.column)) & ~np.isnan(values)
        is_wrong = self.rule.broken(batch.table) | is_pooled
        np.copyto(values, due, where=batch.held_to(self.rule, is_wrong & ~np.isnan(due)))
