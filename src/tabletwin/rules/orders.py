"""One column never exceeds another."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabletwin.rules.base import Rule
from tabletwin.rules.graph import Graph
from tabletwin.rules.support import (
    MAX_BROKEN,
    MIN_CONTRAST,
    evidence,
    evidence_needed,
    is_exact,
    is_supported,
    screening_rows,
    some_rows,
)
from tabletwin.rules.values import is_numeric, number_matrix, numbers
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

_HIGHER = {
    **dict.fromkeys(("lo", "low"), ("hi", "high")),
    **dict.fromkeys(("avg", "mean", "median"), ("max",)),
    "min": ("avg", "mean", "median", "max"),
    "lower": ("upper",),
    "start": ("end",),
}
_MAX_CANDIDATES = 3000
_MAX_ORDERS = 200
# Ranges overlap if unrelated columns would be out of order in this share of rows.
_MIN_OVERLAP = 0.01
# Real rows that break an order, or that do not pile up at its boundary, call for more.
_WIDE_OVERLAP = 0.05


@dataclass(frozen=True)
class Order(Rule):
    tag = "order"
    low: str
    high: str
    is_time: bool = False
    # The least that `high - low` may be. Only declared rules set it.
    margin: float = 0.0

    @property
    def columns(self) -> tuple[str, ...]:
        return self.low, self.high

    @property
    def text(self) -> str:
        return f"{self.high} is never {'before' if self.is_time else 'less than'} {self.low}"

    def difference(self, table: Encoded) -> np.ndarray:
        return numbers(table, self.high) - numbers(table, self.low)

    def difference_feature(self, table: Encoded, name: str = "") -> Feature:
        return Feature(name, Kind.NUMBER, min(table.feature(one).step for one in self.columns))

    def broken(self, table: Encoded) -> np.ndarray:
        return self.difference(table) < self.margin - 1e-6 * abs(self.margin)


def find_orders(table: Encoded) -> list[Order]:
    table = some_rows(table, 20_000)
    found = []
    for is_time in (True, False):
        features = [
            feature
            for feature in table.features
            if is_numeric(feature) and (feature.kind is Kind.DATETIME) == is_time
        ]
        names = [feature.name for feature in features]
        values = number_matrix(table, names)
        named = _named_ends(names)
        for low, high in sorted(named | _candidates(values)):
            lows, highs = values[low], values[high]
            # Columns that are zero together, as in an empty record, are not thereby in order.
            counted = ~np.isnan(lows + highs) & ((lows != 0) | (highs != 0))
            exact = is_exact((lows > highs)[counted], table.people[counted])
            pair = _Pair(features[low], features[high], lows[counted], highs[counted], exact)
            if pair.is_ordered(len(names) ** 2, (low, high) in named):
                rule = Order(names[low], names[high], is_time, exact=exact)
                found.append((not exact, float(np.nanmean(highs - lows)), rule))
    gappy = {name for name in table.names if np.isnan(table[name]).any()}
    graph, kept = Graph(), []
    # The tightest come first, so that they imply the looser ones.
    for *_, rule in sorted(found, key=lambda entry: entry[:2]):
        if rule.high not in graph.reach(rule.low, gappy):
            kept.append(rule)
            if rule.exact:
                graph.add(rule.low, rule.high)
    # Each rule costs a fresh sample about one row, which must stay a small share of it.
    return kept[: min(max(len(table) // 25, 5), _MAX_ORDERS)]


def _named_ends(names: list[str]) -> set[tuple[int, int]]:
    """Pair the columns whose names differ as "ap_lo" and "ap_hi" do."""
    places = {
        tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)): place
        for place, name in enumerate(names)
    }
    return {
        (place, places[twin])
        for words, place in places.items()
        for at, word in enumerate(words)
        for higher in _HIGHER.get(word, ())
        if (twin := (*words[:at], higher, *words[at + 1 :])) in places
    }


def _candidates(values: np.ndarray) -> set[tuple[int, int]]:
    """Compare every pair of columns on a few rows, as they are and with one of them shuffled."""
    columns, rows = values.shape
    if columns < 2 or not rows:
        return set()
    picked = np.random.default_rng(0).permutation(rows)[: screening_rows(columns, 2048)]
    few = values[:, picked]
    shuffled = np.roll(few, 1, axis=1)
    present = (~np.isnan(few)).astype(np.float32)
    decided = present @ present.T
    seen = np.array([(column > few).sum(axis=1, dtype=np.int16) for column in few])
    by_chance = np.array([(column > few).sum(axis=1, dtype=np.int16) for column in shuffled])
    expected = by_chance * decided / np.maximum(np.roll(present, 1, axis=1) @ present.T, 1)
    lows, highs = np.nonzero((seen <= 1.5 * MAX_BROKEN * decided + 2) & (4 * seen < expected))
    strength = evidence(seen[lows, highs], expected[lows, highs]) * rows / len(picked)
    best = np.argsort(-strength, kind="stable")[:_MAX_CANDIDATES]
    best = best[(strength[best] >= evidence_needed(columns**2) / 2) & (lows != highs)[best]]
    return set(zip(lows[best].tolist(), highs[best].tolist(), strict=True))


@dataclass(frozen=True)
class _Pair:
    low: Feature
    high: Feature
    lows: np.ndarray
    highs: np.ndarray
    is_exact: bool

    @cached_property
    def seen(self) -> int:
        return int(np.count_nonzero(self.lows > self.highs))

    def is_ordered(self, tests: int, is_named: bool) -> bool:
        rows = len(self.lows)
        if rows < 2 * evidence_needed(1) or self.seen > MAX_BROKEN * rows:
            return False
        expected = float(np.searchsorted(np.sort(self.highs), np.sort(self.lows)).mean())
        if is_named and expected >= 1:
            return True
        if not is_supported(self.seen, expected, rows, tests):
            return False
        if self.low.kind is Kind.DATETIME:
            return True
        is_exact, is_wide = self.is_exact, expected >= _WIDE_OVERLAP * rows
        if self._has_edge(tests):
            return is_wide or (is_exact and expected >= _MIN_OVERLAP * rows)
        return (
            is_wide and is_exact and expected >= 2.5 * evidence_needed(tests) and self._is_alike()
        )

    def _has_edge(self, tests: int) -> bool:
        """Whether rows pile up at the boundary. Columns that only go together thin out there."""
        difference = self.highs - self.lows
        near = np.count_nonzero((difference >= 0) & (difference <= np.median(difference) / 4))
        is_steep = near >= 2 * MIN_CONTRAST * self.seen
        return bool(is_steep and evidence(self.seen, near) >= evidence_needed(tests))

    def _is_alike(self) -> bool:
        """Columns in one unit have about the same precision and size."""
        steps = [max(f.step or float(f.is_categorical), 1e-4) for f in (self.low, self.high)]
        sizes = [np.abs(values).mean() for values in (self.lows, self.highs)]
        return all(max(pair) <= 10.5 * min(pair) for pair in (steps, sizes))
