"""Gaps that follow a condition, such as a question that is skipped after a no."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from tabletwin.privacy.holders import are_enough, most_rows_of_few
from tabletwin.privacy.rounding import round_cut
from tabletwin.rules.base import Rule
from tabletwin.rules.evaluation import Expression
from tabletwin.rules.support import MIN_CONTRAST, evidence_needed, some_rows, split_evidence
from tabletwin.rules.values import feature_of, shown
from tabletwin.tables.encoded import Encoded
from tabletwin.wording import listed

# Ranks then fit in 16 bits.
_ROWS = 32_000
_MAX_LABELS = 64
# Under its condition, a rule is broken at most this share as often as it would be outside.
_MAX_LEAK = 0.005
# Outside its condition, and just across a threshold, this share of rows goes the other way.
_MIN_OUTSIDE = 0.1
_MAX_STRAYS = 4
_EDGE_ROWS = 30


class Test(StrEnum):
    MISSING = "missing"
    PRESENT = "present"
    AMONG = "among"
    BELOW = "below"
    FROM = "at least"
    DECLARED = "as declared"


@dataclass(frozen=True)
class Condition:
    column: str
    test: Test
    # The label codes, or the one threshold; and the same as people write them.
    values: tuple[float, ...] = ()
    spelled: str = ""
    declared: Expression | None = None

    @property
    def text(self) -> str:
        words = (self.column, "is", "" if self.test is Test.AMONG else self.test, self.spelled)
        return " ".join(filter(None, words))

    def holds(self, table: Encoded) -> np.ndarray:
        if self.declared:
            return self.declared.truth(table) == 1
        values = table[self.column]
        match self.test:
            case Test.AMONG:
                return np.isin(values, self.values)
            case Test.BELOW:
                return values < self.values[0]
            case Test.FROM:
                return values >= self.values[0]
        return np.isnan(values) == (self.test is Test.MISSING)


@dataclass(frozen=True)
class Gap(Rule):
    tag = "gap"
    column: str
    is_missing: bool
    when: Condition

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, self.when.column

    @property
    def text(self) -> str:
        state = "missing" if self.is_missing else "present"
        return f"{self.column} is {state} whenever {self.when.text}"

    def broken(self, table: Encoded) -> np.ndarray:
        return self.when.holds(table) & (np.isnan(table[self.column]) != self.is_missing)


def find_gaps(table: Encoded) -> list[Gap]:
    """A column's gaps may depend on the columns with fewer gaps, so the rules form no cycle."""
    table = some_rows(table, _ROWS)
    gaps = np.isnan(table.values)
    counts = gaps.sum(axis=0)
    order = np.argsort(counts, kind="stable")
    gappy = [
        j for j in order if all(are_enough(table.people[g]) for g in (gaps[:, j], ~gaps[:, j]))
    ]
    if not gappy:
        return []
    search = _Search(table, gaps, np.argsort(order), 2 * len(gappy))
    return [
        Gap(table.names[place], is_missing, condition)
        for place in gappy
        for is_missing in (True, False)
        for condition in search.excluding(place, gaps[:, place] != is_missing)
        if are_enough(table.people[condition.holds(table)])
    ]


def _packed(marks: np.ndarray) -> np.ndarray:
    """Hold a set of rows as bits, 64 rows a word."""
    packed = np.packbits(marks)
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view(np.uint64)


def _sizes(sets: np.ndarray) -> np.ndarray:
    return np.bitwise_count(sets).sum(axis=-1, dtype=np.int64)


class _Search:
    """Looks for the conditions under which an event, a gap or a value, never occurs."""

    def __init__(self, table: Encoded, gaps: np.ndarray, turns: np.ndarray, events: int) -> None:
        self.table, self.turns = table, turns
        self.few_rows = most_rows_of_few(table.people)
        self.everyone = _packed(np.ones(len(table), dtype=bool))
        missing = np.array([_packed(column) for column in gaps.T])
        # Cell -1 of a column holds its gaps, cell -2 its values, and the others one label each.
        cells = [(place, cell) for place in np.flatnonzero(gaps.any(axis=0)) for cell in (-1, -2)]
        sets = [
            missing[place] if cell == -1 else self.everyone & ~missing[place]
            for place, cell in cells
        ]
        for place in np.flatnonzero(table.is_categorical):
            for code in range(min(table.features[place].other, _MAX_LABELS)):
                cells.append((place, code))
                sets.append(_packed(table.values[:, place] == code))
        self.places, self.cells = np.array(cells).T
        self.sets = np.array(sets)
        self.sizes = _sizes(self.sets)
        self.ordered = np.flatnonzero(~table.is_categorical)
        self.ranks = _ranks(table.values, self.ordered)
        self.needed = evidence_needed(events * (len(cells) + 2 * len(self.ordered)))

    def excluding(self, place: int, event: np.ndarray) -> Iterator[Condition]:
        """Cover the rows without the event by few conditions, each supported by its own rows."""
        events = _packed(event)
        options = [*self._by_cells(place, events), *self._by_thresholds(place, event)]
        if not options:
            return
        sets = np.array([rows for _, rows in options])
        left = self.everyone
        while True:
            inside, seen = _sizes(sets & left), _sizes(sets & left & events)
            strength = self._strength(seen, inside, int(_sizes(events & left)), int(_sizes(left)))
            best = int(np.argmax(strength))
            if strength[best] < self.needed:
                return
            yield options[best][0]
            left = left & ~sets[best]

    def _strength(
        self, seen: np.ndarray, inside: np.ndarray, events: int | np.ndarray, rows: int | np.ndarray
    ) -> np.ndarray:
        outside = (events - seen) / np.maximum(rows - inside, 1)
        is_sharp = self._is_clear(seen, inside * outside) & (outside >= _MIN_OUTSIDE)
        strength = split_evidence(seen, inside, events, rows)
        return np.where(is_sharp, strength, 0.0)

    def _is_clear(self, seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """A few people's exceptions leave a rule standing, or the twin would show them."""
        forgiven = np.minimum(self.few_rows, expected / MIN_CONTRAST)
        return seen <= np.maximum(_MAX_LEAK * expected, forgiven)

    def _by_cells(self, place: int, events: np.ndarray) -> Iterator[tuple[Condition, np.ndarray]]:
        seen, total, rows = _sizes(self.sets & events), int(_sizes(events)), len(self.table)
        outside = (total - seen) / np.maximum(rows - self.sizes, 1)
        is_clear = self._is_clear(seen, self.sizes * outside)
        clear = np.flatnonzero(is_clear & (self.turns[self.places] < self.turns[place]))
        strength = split_evidence(seen[clear], self.sizes[clear], total, rows)
        for at in clear[(self.cells[clear] < 0) & (strength >= self.needed)]:
            test = Test.MISSING if self.cells[at] == -1 else Test.PRESENT
            yield Condition(self.table.names[self.places[at]], test), self.sets[at]
        # A small label can be clear by luck, so each must earn its place in the list.
        clear, strength = (
            part[(self.cells[clear] >= 0) & (strength >= 5)] for part in (clear, strength)
        )
        for other in np.flatnonzero(np.bincount(self.places[clear], strength) >= self.needed / 2):
            feature, own = self.table.features[other], clear[self.places[clear] == other]
            spelled = listed([feature.categories[code] for code in self.cells[own]], 8, "or")
            codes = tuple(self.cells[own].astype(float).tolist())
            rows_held = np.bitwise_or.reduce(self.sets[own])
            yield Condition(feature.name, Test.AMONG, codes, spelled), rows_held

    def _by_thresholds(
        self, place: int, event: np.ndarray
    ) -> Iterator[tuple[Condition, np.ndarray]]:
        rows = np.flatnonzero(event)
        # How far in from each end the events start. The median over groups forgives a few strays.
        groups = 1 + 2 * min(len(rows) // 10, _MAX_STRAYS)
        starts = [self.ranks[rows[group::groups]].min(axis=0) for group in range(groups)]
        reach = np.sort(starts, axis=0)[groups // 2].astype(np.int64)
        is_earlier = np.repeat(self.turns[self.ordered] < self.turns[place], 2)
        ends = np.flatnonzero(is_earlier & (reach < len(event)))
        strength = self._strength(np.zeros(len(ends)), reach[ends], len(rows), len(event))
        for end in ends[strength >= self.needed]:
            if condition := self._threshold(end, rows):
                yield condition, _packed(condition.holds(self.table))

    def _threshold(self, end: int, rows: np.ndarray) -> Condition | None:
        ranks = np.ascontiguousarray(self.ranks[:, end])
        events = np.sort(ranks[rows]).astype(np.int64)
        events = events[events < len(ranks)]
        if len(events) <= _MAX_STRAYS:
            return None
        inside = events[: _MAX_STRAYS + 1]
        seen = np.searchsorted(events, inside)
        # A threshold must stand out from the rows just across it, not only from those far away.
        stops = events[np.minimum(seen + _EDGE_ROWS, len(events) - 1)]
        near_events = np.searchsorted(events, stops, side="right")
        near_rows = np.array([np.count_nonzero(ranks <= stop) for stop in stops])
        strength = self._strength(seen, inside, near_events, near_rows)
        across = (near_events - seen) / (near_rows - inside)
        strength[across < 0.5 * len(events) / (np.count_nonzero(ranks < len(ranks)) - inside)] = 0
        if strength.max() < self.needed:
            return None
        start = inside[np.argmax(strength)]
        name = self.table.names[self.ordered[end // 2]]
        values, feature = self.table[name], feature_of(self.table, name)
        held, first = values[ranks < start], values[np.argmax(ranks == start)]
        sides = (first, held.min()) if end % 2 else (held.max(), first)
        cut = round_cut(feature, *sides)
        return Condition(name, Test.FROM if end % 2 else Test.BELOW, (cut,), shown(feature, cut))


def _ranks(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each column, count the rows below each row and those above it. Gaps get the most."""
    ranks = np.full((2 * len(places), len(values)), len(values), dtype=np.int16)
    for at, place in enumerate(places):
        present = np.flatnonzero(~np.isnan(values[:, place]))
        _, runs, counts = np.unique(values[present, place], return_inverse=True, return_counts=True)
        up_to = np.cumsum(counts)
        ranks[2 * at, present] = (up_to - counts)[runs]
        ranks[2 * at + 1, present] = (len(present) - up_to)[runs]
    return np.ascontiguousarray(ranks.T)
