"""Finding the columns that never exceed another, unlike those that only correlate."""

import re
from dataclasses import replace

import numpy as np

from tabletwin.rules import support
from tabletwin.rules.graph import Graph
from tabletwin.rules.kinds.order import Order
from tabletwin.rules.values import is_numeric, number_matrix
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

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


def find(table: Encoded) -> list[Order]:
    table = support.some_rows(table, 20_000)
    numeric, found = list(filter(is_numeric, table.features)), []
    for is_time in (True, False):
        features = [f for f in numeric if (f.kind is Kind.DATETIME) == is_time]
        names = [feature.name for feature in features]
        values = number_matrix(table, names)
        named = _named_ends(names)
        by_day = _candidates(values // DAY) if is_time else set()
        for low, high in sorted(named | _candidates(values) | by_day):
            pair_names = names[low], names[high]
            rule = Order.of_times(table, *pair_names) if is_time else Order(*pair_names)
            lows, highs = rule.start(table), values[high]
            # Columns that are zero together, as in an empty record, are not thereby in order.
            counted = ~np.isnan(lows + highs) & ((lows != 0) | (highs != 0))
            exact = support.is_exact((lows > highs)[counted], table.people[counted])
            pair, is_named = (features[low], features[high]), (low, high) in named
            both = np.array([lows[counted], highs[counted]])
            if _is_ordered(pair, both, exact, is_named, len(names) ** 2):
                found.append(
                    (not exact, float(np.nanmean(highs - lows)), replace(rule, exact=exact))
                )
    graph, kept, incomplete = Graph(), [], table.incomplete
    # The tightest come first, so that they imply the looser ones.
    for *_, rule in sorted(found, key=lambda entry: entry[:2]):
        if rule.high not in graph.reach(rule.low, incomplete):
            kept.append(rule)
            if rule.exact:
                graph.add(rule.low, rule.high)
    # Each rule costs a fresh sample about one row, which must stay a small share of it.
    return kept[: min(max(len(table) // 25, 5), _MAX_ORDERS)]


def _named_ends(names: list[str]) -> set[tuple[int, int]]:
    """Pair the columns whose names differ as "ap_lo" and "ap_hi" do."""
    indices = {
        tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)): index
        for index, name in enumerate(names)
    }
    return {
        (index, indices[twin])
        for words, index in indices.items()
        for at, word in enumerate(words)
        for higher in _HIGHER.get(word, ())
        if (twin := (*words[:at], higher, *words[at + 1 :])) in indices
    }


def _candidates(values: np.ndarray) -> set[tuple[int, int]]:
    """Compare every pair of columns on a few rows, as they are and with one of them shuffled."""
    columns, rows = values.shape
    if columns < 2 or not rows:
        return set()
    picked = np.random.default_rng(0).permutation(rows)[: support.screening_rows(columns, 2048)]
    few = values[:, picked]
    shuffled = np.roll(few, 1, axis=1)
    present = (~np.isnan(few)).astype(np.float32)
    decided = present @ present.T
    seen = np.array([(column > few).sum(axis=1, dtype=np.int16) for column in few])
    by_chance = np.array([(column > few).sum(axis=1, dtype=np.int16) for column in shuffled])
    expected = by_chance * decided / np.maximum(np.roll(present, 1, axis=1) @ present.T, 1)
    lows, highs = np.nonzero(
        (seen <= 1.5 * support.MAX_BROKEN * decided + 2) & (4 * seen < expected)
    )
    strength = support.evidence(seen[lows, highs], expected[lows, highs]) * rows / len(picked)
    best = np.argsort(-strength, kind="stable")[:_MAX_CANDIDATES]
    best = best[(strength[best] >= support.evidence_needed(columns**2) / 2) & (lows != highs)[best]]
    return set(zip(lows[best].tolist(), highs[best].tolist(), strict=True))


def _is_ordered(
    pair: tuple[Feature, ...], values: np.ndarray, exact: bool, is_named: bool, tests: int
) -> bool:
    lows, highs = values
    rows, seen = len(lows), int(np.count_nonzero(lows > highs))
    needed = support.evidence_needed(tests)
    if rows < 2 * support.evidence_needed(1) or seen > support.MAX_BROKEN * rows:
        return False
    expected = float(np.searchsorted(np.sort(highs), np.sort(lows)).mean())
    if is_named and expected >= 1:
        return True
    if not support.is_supported(seen, expected, rows, tests):
        return False
    if pair[0].kind is Kind.DATETIME:
        return True
    # Under a rule, rows pile up at the boundary. Columns that only correlate thin out there.
    difference, is_wide = highs - lows, expected >= _WIDE_OVERLAP * rows
    near = np.count_nonzero((difference >= 0) & (difference <= np.median(difference) / 4))
    if near >= 2 * support.MIN_CONTRAST * seen and support.evidence(seen, near) >= needed:
        return is_wide or (exact and expected >= _MIN_OVERLAP * rows)
    # Columns in one unit have about the same precision and size.
    steps = [max(feature.step or float(feature.is_categorical), 1e-4) for feature in pair]
    sizes = [np.abs(values).mean() for values in (lows, highs)]
    is_alike = all(max(both) <= 10.5 * min(both) for both in (steps, sizes))
    return is_wide and exact and expected >= 2.5 * needed and is_alike
