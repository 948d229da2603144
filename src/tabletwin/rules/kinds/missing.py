"""Values that are missing, or present, under a condition: a question is skipped after a no."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.holders import are_enough, most_rows_of_few
from tabletwin.privacy.rounding import round_cut
from tabletwin.records import stored_as
from tabletwin.rules import support
from tabletwin.rules.base import Rule
from tabletwin.rules.language.evaluation import Expression
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import RepairBatch, Step
from tabletwin.rules.values import shown
from tabletwin.tables.encoded import Encoded
from tabletwin.wording import listed

# Ranks then fit in 16 bits.
_ROWS = 32_000
_MAX_CATEGORIES = 64
# Under its condition, a rule is broken at most this share as often as it would be outside.
_MAX_LEAK = 0.005
# Outside its condition, and just across a threshold, this share of rows goes the other way.
_MIN_OUTSIDE = 0.1
_MAX_OUTLIERS = 4
_EDGE_ROWS = 30


class Relation(StrEnum):
    MISSING = "missing"
    PRESENT = "present"
    AMONG = "among"
    BELOW = "below"
    FROM = "at least"
    DECLARED = "as declared"


@dataclass(frozen=True)
class Predicate:
    column: str
    relation: Relation = stored_as("test")
    # The category codes, or the one threshold; and the same as people write them.
    values: tuple[float, ...] = ()
    spelled: str = ""
    declared: Expression | None = None

    @property
    def text(self) -> str:
        relation = "" if self.relation is Relation.AMONG else self.relation
        return " ".join(filter(None, (self.column, "is", relation, self.spelled)))

    def holds(self, table: Encoded) -> np.ndarray:
        if self.declared:
            return self.declared.truth(table) == 1
        values = table[self.column]
        match self.relation:
            case Relation.AMONG:
                return np.isin(values, self.values)
            case Relation.BELOW:
                return values < self.values[0]
            case Relation.FROM:
                return values >= self.values[0]
        return np.isnan(values) == (self.relation is Relation.MISSING)


@dataclass(frozen=True)
class MissingRule(Rule):
    tag = "gap"
    # Other rules are about values, and say nothing of which are missing.
    implies_others = may_be_implied = False
    column: str
    is_missing: bool
    when: Predicate

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column, self.when.column

    @property
    def text(self) -> str:
        state = "missing" if self.is_missing else "present"
        return f"{self.column} is {state} whenever {self.when.text}"

    def broken(self, table: Encoded) -> np.ndarray:
        return self.when.holds(table) & (np.isnan(table[self.column]) != self.is_missing)

    def is_overruled(self, disputed: set[str]) -> bool:
        return self.column in disputed

    @classmethod
    def plan_repairs(cls, rules: list[Self], planner: Planner) -> None:
        """These run before all others, and in the order in which `find` lets columns depend."""
        for name in sorted(planner.missing, key=planner.missing.__getitem__)[::-1]:
            if own := tuple(rule for rule in rules if rule.column == name):
                planner.add_repair(BlankOrFill(own, planner.quantiles(name)), name, first=True)


@dataclass(frozen=True)
class BlankOrFill(Step):
    """Blanks a column where it is skipped and fills it where it is due."""

    tag = "presence"
    rules: tuple[MissingRule, ...]
    values: Quantiles

    def repair(self, batch: RepairBatch) -> None:
        name = self.rules[0].column
        values = batch.table[name]
        was_present = ~np.isnan(values)
        must_miss, must_have = np.zeros((2, len(values)), dtype=bool)
        for rule in self.rules:
            bound = must_miss if rule.is_missing else must_have
            bound |= batch.held_to(rule, rule.when.holds(batch.table))
        is_present = (was_present | must_have) & ~must_miss
        if batch.is_first_pass:
            # As many free rows change the other way, so that the missing rate stays as drawn.
            surplus = int(is_present.sum()) - int(was_present.sum())
            free = np.flatnonzero(~must_miss & ~must_have & (is_present == (surplus > 0)))
            is_present[batch.rng.permutation(free)[: abs(surplus)]] = surplus < 0
        filled = is_present & ~was_present
        values[filled] = batch.draw(name, self.values, int(filled.sum()))
        values[~is_present] = np.nan


def find(table: Encoded) -> list[MissingRule]:
    """A column may depend on those with fewer missing values, so the rules form no cycle."""
    table = support.some_rows(table, _ROWS)
    missing = np.isnan(table.values)
    order = np.argsort(missing.sum(axis=0), kind="stable")
    incomplete = [j for j in order if are_enough(table.people[missing[:, j]])]
    incomplete = [j for j in incomplete if are_enough(table.people[~missing[:, j]])]
    if not incomplete:
        return []
    search = _PredicateSearch(table, missing, np.argsort(order), 2 * len(incomplete))
    return [
        MissingRule(table.names[column], is_missing, condition)
        for column in incomplete
        for is_missing in (True, False)
        for condition in search.excluding(column, missing[:, column] != is_missing)
        if are_enough(table.people[condition.holds(table)])
    ]


def _packed(marks: np.ndarray) -> np.ndarray:
    """Hold a set of rows as bits, 64 rows a word."""
    packed = np.packbits(marks)
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view(np.uint64)


def _sizes(sets: np.ndarray) -> np.ndarray:
    return np.bitwise_count(sets).sum(axis=-1, dtype=np.int64)


class _PredicateSearch:
    """Looks for the conditions under which an event (missing, or present) never occurs."""

    def __init__(self, table: Encoded, missing: np.ndarray, turns: np.ndarray, events: int) -> None:
        self.table, self.turns = table, turns
        self.few_rows = most_rows_of_few(table.people)
        self.everyone = _packed(np.ones(len(table), dtype=bool))
        # Cell -1 of a column is "missing", cell -2 is "present", and the others are categories.
        sets = {}
        for column in np.flatnonzero(missing.any(axis=0)):
            sets[column, -1] = _packed(missing[:, column])
            sets[column, -2] = _packed(~missing[:, column])
        for column in np.flatnonzero(table.is_categorical):
            for code in range(min(table.features[column].other, _MAX_CATEGORIES)):
                sets[column, code] = _packed(table.values[:, column] == code)
        (self.columns, self.cells), self.sets = np.array([*sets]).T, np.array([*sets.values()])
        self.sizes = _sizes(self.sets)
        self.ordered = np.flatnonzero(~table.is_categorical)
        self.ranks = _ranks(table.values[:, self.ordered])
        self.needed = support.evidence_needed(events * (len(sets) + 2 * len(self.ordered)))

    def excluding(self, column: int, event: np.ndarray) -> Iterator[Predicate]:
        """Cover the rows without the event by few conditions, each supported by its own rows."""
        events = _packed(event)
        options = list(self._by_cells(column, events))
        options += [(one, _packed(one.holds(self.table))) for one in self._by_cuts(column, event)]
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
        return np.where(is_sharp, support.split_evidence(seen, inside, events, rows), 0.0)

    def _is_clear(self, seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """A few people's exceptions leave a rule standing, or the twin would show them."""
        forgiven = np.minimum(self.few_rows, expected / support.MIN_CONTRAST)
        return seen <= np.maximum(_MAX_LEAK * expected, forgiven)

    def _by_cells(self, column: int, events: np.ndarray) -> Iterator[tuple[Predicate, np.ndarray]]:
        seen, total, rows = _sizes(self.sets & events), int(_sizes(events)), len(self.table)
        outside = (total - seen) / np.maximum(rows - self.sizes, 1)
        is_clear = self._is_clear(seen, self.sizes * outside)
        clear = np.flatnonzero(is_clear & (self.turns[self.columns] < self.turns[column]))
        strength = support.split_evidence(seen[clear], self.sizes[clear], total, rows)
        for at in clear[(self.cells[clear] < 0) & (strength >= self.needed)]:
            relation = Relation.MISSING if self.cells[at] == -1 else Relation.PRESENT
            yield Predicate(self.table.names[self.columns[at]], relation), self.sets[at]
        # A small category can be clear by chance, so each needs some evidence of its own.
        is_listed = (self.cells[clear] >= 0) & (strength >= 5)
        clear, strength = clear[is_listed], strength[is_listed]
        for other in np.flatnonzero(np.bincount(self.columns[clear], strength) >= self.needed / 2):
            feature, own = self.table.features[other], clear[self.columns[clear] == other]
            spelled = listed([feature.categories[code] for code in self.cells[own]], 8, "or")
            codes = tuple(self.cells[own].astype(float).tolist())
            rows_held = np.bitwise_or.reduce(self.sets[own])
            yield Predicate(feature.name, Relation.AMONG, codes, spelled), rows_held

    def _by_cuts(self, column: int, event: np.ndarray) -> list[Predicate]:
        rows = np.flatnonzero(event)
        # How far in from each end the events start. The median over groups forgives outliers.
        groups = 1 + 2 * min(len(rows) // 10, _MAX_OUTLIERS)
        starts = [self.ranks[rows[group::groups]].min(axis=0) for group in range(groups)]
        reach = np.sort(starts, axis=0)[groups // 2].astype(np.int64)
        is_earlier = np.repeat(self.turns[self.ordered] < self.turns[column], 2)
        ends = np.flatnonzero(is_earlier & (reach < len(event)))
        strength = self._strength(np.zeros(len(ends)), reach[ends], len(rows), len(event))
        return [one for end in ends[strength >= self.needed] if (one := self._threshold(end, rows))]

    def _threshold(self, end: int, rows: np.ndarray) -> Predicate | None:
        ranks = np.ascontiguousarray(self.ranks[:, end])
        events = np.sort(ranks[rows]).astype(np.int64)
        events = events[events < len(ranks)]
        if len(events) <= _MAX_OUTLIERS:
            return None
        inside = events[: _MAX_OUTLIERS + 1]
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
        values, feature = self.table[name], self.table.feature(name)
        held, first = values[ranks < start], values[np.argmax(ranks == start)]
        relation = Relation.FROM if end % 2 else Relation.BELOW
        cut = round_cut(feature, *((first, held.min()) if end % 2 else (held.max(), first)))
        return Predicate(name, relation, (cut,), shown(feature, cut))


def _ranks(values: np.ndarray) -> np.ndarray:
    """For each column, count the rows below each row and those above it. NaN gets the most."""
    ranks = np.full((2 * values.shape[1], len(values)), len(values), dtype=np.int16)
    for at, column in enumerate(values.T):
        present = np.flatnonzero(~np.isnan(column))
        _, runs, counts = np.unique(column[present], return_inverse=True, return_counts=True)
        ranks[2 * at, present] = (counts.cumsum() - counts)[runs]
        ranks[2 * at + 1, present] = (len(present) - counts.cumsum())[runs]
    return np.ascontiguousarray(ranks.T)
