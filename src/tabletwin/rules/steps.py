"""What a way of making a rule hold is, and what it has to work with."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.records import Tagged
from tabletwin.rules.base import Rule
from tabletwin.rules.values import feature_of, number_range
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
    has_gaps: bool

    def broken(self, table: Encoded) -> np.ndarray:
        values = table[self.name]
        is_outside = (values < self.low) | (values > self.high)
        return is_outside if self.has_gaps else is_outside | np.isnan(values)


@dataclass
class Draft:
    """Full rows that are being put right, in place."""

    table: Encoded
    limits: dict[str, Limits]
    rng: np.random.Generator
    # The rows that are meant to break a rule, as some real rows do.
    excused: dict[Rule, np.ndarray] = field(default_factory=dict)
    is_first_pass: bool = True

    def held_to(self, rule: Rule, marks: np.ndarray) -> np.ndarray:
        return marks & ~self.excused[rule] if rule in self.excused else marks

    def breaking(self, rule: Rule) -> tuple[np.ndarray, Encoded]:
        """Return the rows to mend, by number and as a table of the rule's columns."""
        rows = np.flatnonzero(self.held_to(rule, rule.broken(self.table)))
        return rows, self.table.select(rule.columns).take(rows)

    def number_range(self, name: str) -> tuple[float, float]:
        limits = self.limits[name]
        return number_range(feature_of(self.table, name), limits.low, limits.high)

    def draw(self, name: str, spread: Quantiles, rows: int) -> np.ndarray:
        feature, limits = feature_of(self.table, name), self.limits[name]
        values = spread.at(self.rng.random(rows))
        values = np.rint(values) if feature.is_categorical else feature.rounded(values)
        return values.clip(limits.low, limits.high)


@dataclass(frozen=True)
class Step(Tagged):
    """Hides columns from the generator and rebuilds them, or mends the rows that it draws."""

    @property
    def writes(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def hides(self) -> tuple[str, ...]:
        return ()

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        """Return what the generator learns in place of the hidden columns."""
        return []

    def rebuild(self, draft: Draft, reduced: Encoded) -> None:
        """Fill in the hidden columns."""

    def mend(self, draft: Draft) -> None:
        """Put right the rows that break the rule."""
