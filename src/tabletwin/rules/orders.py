"""One column never exceeds another."""

import re
from dataclasses import dataclass

import numpy as np

from tabletwin.rules.base import Rule
from tabletwin.rules.graph import Graph
from tabletwin.rules.support import (
    MAX_BROKEN,
    MAX_BROKEN_IF_EXACT,
    MIN_CONTRAST,
    evidence,
    evidence_needed,
    is_supported,
    screening_rows,
    some_rows,
)
from tabletwin.rules.values import is_numeric, number_matrix, numbers
from tabletwin.tables.encode import Encoded
from tabletwin.tables.schema import Kind

_ENDS = {"lo": "hi", "low": "high", "lower": "upper", "min": "max", "start": "end"}
_MAX_CANDIDATES = 3000
_MAX_ORDERS = 200
# With no pile of rows at the boundary, this many rows, and this share, must be at stake.
_MIN_EXPECTED, _MIN_EXPECTED_SHARE = 100, 0.1


@dataclass(frozen=True)
class Order(Rule):
    code = "order"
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

    def broken(self, table: Encoded) -> np.ndarray:
        return self.difference(table) < self.margin - 1e-6 * abs(self.margin)


def find_orders(table: Encoded) -> list[Order]:
    table = some_rows(table, 20_000)
    found = []
    for is_time in (True, False):
        names = [
            feature.name
            for feature in table.features
            if is_numeric(feature) and (feature.kind is Kind.DATETIME) == is_time
        ]
        values = number_matrix(table, names)
        named = _named_ends(names)
        for low, high in sorted(named | _candidates(values)):
            both = ~np.isnan(values[low] + values[high])
            lows, highs = values[low][both], values[high][both]
            if _is_order(lows, highs, len(names) ** 2, is_time, (low, high) in named):
                exact = bool((lows > highs).mean() <= MAX_BROKEN_IF_EXACT)
                rule = Order(names[low], names[high], is_time, exact=exact)
                found.append((not exact, float((highs - lows).mean()), rule))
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
        if word in _ENDS and (twin := (*words[:at], _ENDS[word], *words[at + 1 :])) in places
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


def _is_order(low: np.ndarray, high: np.ndarray, tests: int, is_time: bool, is_named: bool) -> bool:
    rows, seen = len(low), int((low > high).sum())
    if not rows or seen > MAX_BROKEN * rows:
        return False
    expected = float(np.searchsorted(np.sort(high), np.sort(low)).mean())
    if is_named and expected >= 1 and rows >= 2 * evidence_needed(1):
        return True
    if not is_supported(seen, expected, rows, tests):
        return False
    if is_time or _has_edge(high - low, seen, tests):
        return True
    is_much_at_stake = expected >= max(_MIN_EXPECTED, _MIN_EXPECTED_SHARE * rows)
    return is_much_at_stake and seen <= MAX_BROKEN_IF_EXACT * rows


def _has_edge(difference: np.ndarray, seen: int, tests: int) -> bool:
    """Whether rows pile up against the boundary. Columns that only go together thin out there."""
    near = int(((difference >= 0) & (difference <= np.median(difference) / 4)).sum())
    return near >= 2 * MIN_CONTRAST * seen and evidence(seen, near) >= evidence_needed(tests)
