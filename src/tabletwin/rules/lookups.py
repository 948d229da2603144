"""One column fixes another: by a table of values, or by cutting a number into bands."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.privacy.rounding import round_cut
from tabletwin.rules.base import Solvable
from tabletwin.rules.graph import Graph
from tabletwin.rules.support import is_supported, screening_rows
from tabletwin.rules.values import feature_of, known
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

# A number counts as few-valued if its shared values cover this share of it.
_MIN_COVERED = 0.9
_MAX_BANDS = 32
# Classes that merely separate well are no banding, so bands are held to a lower rate.
_MAX_BROKEN_BANDS = 0.005
_CALENDAR = {
    "month": lambda seconds: (seconds // DAY).astype("M8[D]").astype("M8[M]").astype(int) % 12,
    "day of the month": lambda seconds: _day_of_month((seconds // DAY).astype("M8[D]")),
    "weekday": lambda seconds: seconds // DAY % 7,
    "hour": lambda seconds: seconds // 3600 % 24,
}


@dataclass(frozen=True)
class Fixing(Solvable):
    source: str
    target: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source, self.target

    def has_category(self, table: Encoded) -> bool:
        """Between two numbers, an identity would say more: it covers values never seen."""
        return any(feature_of(table, name).is_categorical for name in self.columns)

    def broken(self, table: Encoded) -> np.ndarray:
        feature, due = feature_of(table, self.target), self.solve(table, self.target)
        slack = feature.step / 2 or (0.0 if feature.kind is Kind.DATETIME else 1e-6 * np.abs(due))
        return np.abs(known(table, self.target) - due) > slack


@dataclass(frozen=True)
class Lookup(Fixing):
    tag = "lookup"
    keys: tuple[float, ...]
    values: tuple[float, ...]
    # The part of a datetime source that is the key, if not all of it.
    part: str = ""

    @property
    def text(self) -> str:
        return f"{f'the {self.part} of ' if self.part else ''}{self.source} fixes {self.target}"

    def solve(self, table: Encoded, column: str) -> np.ndarray:
        keys, found = np.array(self.keys), _keys(table, self.source, self.part)
        places = np.searchsorted(keys[:-1], found)
        return np.where(keys[places] == found, np.array(self.values)[places], np.nan)


@dataclass(frozen=True)
class Bands(Fixing):
    tag = "bands"
    # Where the second and later bands start.
    cuts: tuple[float, ...]
    values: tuple[float, ...]

    @property
    def text(self) -> str:
        return f"{self.target} is {self.source} cut into {len(self.values)} bands"

    def solve(self, table: Encoded, column: str) -> np.ndarray:
        found = table[self.source]
        due = np.array(self.values)[np.searchsorted(self.cuts, found, side="right")]
        return np.where(np.isnan(found), np.nan, due)


@dataclass(frozen=True)
class _Coded:
    """A few-valued column: `values[codes]`, with code -1 for a gap or a rare value."""

    feature: Feature
    values: np.ndarray
    codes: np.ndarray
    part: str = ""


def find_fixings(table: Encoded) -> list[Fixing]:
    """Find lookups and bands. Each row of `table` should be another person's."""
    coded = [found for feature in table.features if (found := _coded(table, feature))]
    if not coded:
        return []
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(table))[:30_000])
    screen = _Screen(coded, rows, len(table.features))
    tests = len(table.features) * len(coded)
    parts = [
        found
        for feature in table.features
        if feature.kind is Kind.DATETIME
        for part in _CALENDAR
        if (found := _coded(table, feature, part))
    ]
    found_rules: list[Fixing | None] = []
    for source in coded + parts:
        for target in screen.alike(source.feature, source.codes[rows], same_key=True):
            found_rules.append(_lookup(source, target, tests))
    for feature in table.features:
        if not feature.is_categorical:
            values = table[feature.name]
            for target in screen.alike(feature, values[rows], same_key=False):
                found_rules.append(_bands(feature, values, target, tests))
    return _essential([rule for rule in found_rules if rule], table, coded)


class _Screen:
    """A first look: rows that are neighbours in a source should agree in what it fixes."""

    def __init__(self, targets: list[_Coded], rows: np.ndarray, columns: int) -> None:
        self.targets = targets
        self.codes = np.stack([target.codes[rows] for target in targets], axis=1)
        self.pairs = screening_rows(2 * columns, 4096)
        self.least = np.log(columns * len(targets)) + 1
        counts = [np.bincount(target.codes + 1)[1:] for target in targets]
        self.impurity = np.array([1 - ((count / count.sum()) ** 2).sum() for count in counts])

    def alike(self, source: Feature, keys: np.ndarray, same_key: bool) -> Iterator[_Coded]:
        if same_key:
            order = np.argsort(keys, kind="stable")
            ordered = keys[order]
            starts = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0))
        else:
            present = np.flatnonzero(~np.isnan(keys))
            present = present[:: max(len(present) // self.pairs, 1)]
            order = present[np.argsort(keys[present])]
            starts = np.arange(len(order) - 1)
        starts = starts[:: max(len(starts) // self.pairs, 1)]
        first, second = self.codes[order[starts]], self.codes[order[starts + 1]]
        both = (first | second) >= 0
        seen = np.count_nonzero(both & (first != second), axis=0)
        expected = np.count_nonzero(both, axis=0) * self.impurity
        for place in np.flatnonzero((expected >= self.least) & (4 * seen <= expected)):
            if self.targets[place].feature is not source:
                yield self.targets[place]


def _day_of_month(days: np.ndarray) -> np.ndarray:
    return (days - days.astype("M8[M]")).astype(int)


def _keys(table: Encoded, name: str, part: str) -> np.ndarray:
    values = table[name]
    if not part:
        return values
    return np.where(np.isnan(values), np.nan, _CALENDAR[part](np.nan_to_num(values)))


def _coded(table: Encoded, feature: Feature, part: str = "") -> _Coded | None:
    keys = _keys(table, feature.name, part)
    if feature.is_categorical:
        values = np.arange(float(feature.other))
        codes = np.where(keys < feature.other, keys, -1)
    else:
        values, counts = np.unique(keys[~np.isnan(keys)], return_counts=True)
        is_common = is_shared(counts)
        if is_common.sum() < 2 or counts[is_common].sum() < _MIN_COVERED * counts.sum():
            return None
        values = values[is_common]
        places = np.searchsorted(values[:-1], keys)
        codes = np.where(values[places] == keys, places, -1)
    codes = codes.astype(np.int16 if len(values) < 2**15 - 1 else np.int32)
    is_varied = len(values) > 1 and codes.max(initial=-1) >= 0
    return _Coded(feature, values, codes, part) if is_varied else None


def _lookup(source: _Coded, target: _Coded, tests: int) -> Lookup | None:
    both = (source.codes >= 0) & (target.codes >= 0)
    size = len(target.values)
    cells = source.codes[both].astype(np.int64) * size + target.codes[both]
    cells, counts = np.unique(cells, return_counts=True)
    keys, values = np.divmod(cells, size)
    # Each key's most frequent value comes last in its run.
    order = np.lexsort((counts, keys))
    modes = order[np.append(np.diff(keys[order]) > 0, True)]
    rows, seen = int(counts.sum()), int(counts.sum() - counts[modes].sum())
    if not is_supported(seen, rows - np.bincount(values, counts).max(), rows, tests):
        return None
    modes = modes[is_shared(counts[modes])]
    if len(np.unique(values[modes])) < 2:
        return None
    return Lookup(
        source.feature.name,
        target.feature.name,
        tuple(source.values[keys[modes]].tolist()),
        tuple(target.values[values[modes]].tolist()),
        source.part,
        exact=seen == 0,
    )


def _bands(source: Feature, values: np.ndarray, target: _Coded, tests: int) -> Bands | None:
    if len(target.values) > _MAX_BANDS:
        return None
    both = ~np.isnan(values) & (target.codes >= 0)
    values, codes = values[both], target.codes[both]
    groups = {code: np.sort(values[codes == code]) for code in range(len(target.values))}
    held = [code for code, group in groups.items() if is_shared(len(group))]
    held.sort(key=lambda code: groups[code][len(groups[code]) // 2])
    cuts = [_best_cut(source, groups[low], groups[high]) for low, high in pairwise(held)]
    if not cuts or (np.diff(cuts) <= 0).any():
        return None
    seen = int((np.array(held)[np.searchsorted(cuts, values, side="right")] != codes).sum())
    rows = len(values)
    expected = rows - max(map(len, groups.values()))
    is_blurred = seen > _MAX_BROKEN_BANDS * rows and is_shared(seen)
    if is_blurred or not is_supported(seen, expected, rows, tests):
        return None
    bands = tuple(target.values[held].tolist())
    return Bands(source.name, target.feature.name, tuple(cuts), bands, exact=seen == 0)


def _best_cut(feature: Feature, low: np.ndarray, high: np.ndarray) -> float:
    starts = np.unique(high)
    cut = starts[np.argmin(np.searchsorted(high, starts) - np.searchsorted(low, starts))]
    return round_cut(feature, low[max(np.searchsorted(low, cut) - 1, 0)], cut)


def _essential(rules: list[Fixing], table: Encoded, coded: list[_Coded]) -> list[Fixing]:
    """Leave out what follows from the rest, such as city to country by way of state."""
    sizes = {column.feature.name: len(column.values) for column in coded}
    gappy = {column.feature.name for column in coded if np.isnan(table[column.feature.name]).any()}
    exact_pairs = {rule.columns for rule in rules if rule.exact}

    def precedence(rule: Fixing) -> tuple:
        source = feature_of(table, rule.source)
        return (
            not rule.exact,
            sizes.get(rule.source, len(table)),
            -sizes[rule.target],
            rule.source in gappy,
            not source.is_categorical,
            not isinstance(rule, Bands),
        )

    graph, pairs, kept = Graph(), set(), []
    for rule in sorted(rules, key=precedence):
        pair = frozenset(rule.columns)
        if pair in pairs or rule.target in graph.reach(rule.source, gappy):
            continue
        pairs.add(pair)
        kept.append(rule)
        if rule.exact:
            graph.add(rule.source, rule.target)
            if (rule.target, rule.source) in exact_pairs:
                graph.add(rule.target, rule.source)
    return kept
