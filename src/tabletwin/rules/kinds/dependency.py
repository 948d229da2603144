"""What lookups and bands share: in a functional dependency, one column fixes another."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.rules.base import Solvable
from tabletwin.rules.graph import Graph
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import Compute
from tabletwin.rules.support import screening_rows
from tabletwin.rules.values import unpooled
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

# A number counts as discrete if its shared values cover this share of it.
_MIN_COVERED = 0.9


@dataclass(frozen=True)
class Dependency(Solvable):
    source: str
    target: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source, self.target

    def broken(self, table: Encoded) -> np.ndarray:
        feature, due = table.feature(self.target), self.solve(table, self.target)
        slack = feature.step / 2 or (0.0 if feature.kind is Kind.DATETIME else 1e-6 * np.abs(due))
        return np.abs(unpooled(table, self.target) - due) > slack

    def is_definition(self, table: Encoded) -> bool:
        """Between two numbers, an identity would say more: it covers values never seen."""
        return any(table.feature(name).is_categorical for name in self.columns)

    def covers_source(self, table: Encoded) -> bool:
        """Whether it gives a target for every source value that a generator may draw."""
        return True

    def turn(self, table: Encoded) -> int:
        return 1

    def plan_derivation(self, planner: Planner) -> None:
        if planner.is_free(self.target, self):
            is_hidden = planner.can_hide(self, self.target) and self.covers_source(planner.table)
            planner.claim(self, Compute(self, self.target, is_hidden), self.target)


@dataclass(frozen=True)
class Discrete:
    """A column of few values: `values[codes]`, with code -1 for a missing or rare value."""

    name: str
    values: np.ndarray
    codes: np.ndarray


def as_discrete(feature: Feature, keys: np.ndarray) -> Discrete | None:
    if feature.is_categorical:
        values, codes = np.arange(float(feature.other)), np.where(keys < feature.other, keys, -1)
    else:
        values, counts = np.unique(keys[~np.isnan(keys)], return_counts=True)
        is_common = is_shared(counts)
        if is_common.sum() < 2 or counts[is_common].sum() < _MIN_COVERED * counts.sum():
            return None
        values = values[is_common]
        nearest = np.searchsorted(values[:-1], keys)
        codes = np.where(values[nearest] == keys, nearest, -1)
    codes = codes.astype(np.int16 if len(values) < 2**15 - 1 else np.int32)
    is_varied = len(values) > 1 and codes.max(initial=-1) >= 0
    return Discrete(feature.name, values, codes) if is_varied else None


class Screening:
    """A first look: rows that are neighbours in a source should agree in what it fixes."""

    def __init__(self, table: Encoded, targets: list[Discrete]) -> None:
        self.table, self.targets, self.tests = table, targets, len(table.features) * len(targets)
        self.rows = np.sort(np.random.default_rng(0).permutation(len(table))[:30_000])
        self.codes = np.stack([target.codes[self.rows] for target in targets], axis=1)
        self.most_pairs = screening_rows(2 * len(table.features), 4096)
        counts = [np.bincount(target.codes + 1)[1:] for target in targets]
        self.impurity = np.array([1 - ((count / count.sum()) ** 2).sum() for count in counts])

    def thinned(self, indices: np.ndarray) -> np.ndarray:
        return indices[:: max(len(indices) // self.most_pairs, 1)]

    def agreeing(self, source: str, order: np.ndarray, starts: np.ndarray) -> Iterator[Discrete]:
        """Yield the targets in which each of the rows `order[starts]` agrees with the next."""
        first, second = (self.codes[order[self.thinned(starts) + shift]] for shift in (0, 1))
        both = (first | second) >= 0
        seen = np.count_nonzero(both & (first != second), axis=0)
        expected = np.count_nonzero(both, axis=0) * self.impurity
        for index in np.flatnonzero((expected >= np.log(self.tests) + 1) & (4 * seen <= expected)):
            if self.targets[index].name != source:
                yield self.targets[index]


def find(
    searches: Iterable[Callable[[Screening], Iterable[Dependency]]], table: Encoded
) -> list[Dependency]:
    """Leave out what follows from the rest, such as city to country by way of state."""
    targets = [found for one in table.features if (found := as_discrete(one, table[one.name]))]
    if not targets:
        return []
    screening = Screening(table, targets)
    rules = [rule for search in searches for rule in search(screening)]
    sizes = {target.name: len(target.values) for target in targets}
    incomplete = table.incomplete & sizes.keys()
    exact_pairs = {rule.columns for rule in rules if rule.exact}

    def precedence(rule: Dependency) -> tuple:
        size = sizes.get(rule.source, len(table))
        is_number = not table.feature(rule.source).is_categorical
        return not rule.exact, size, -sizes[rule.target], rule.source in incomplete, is_number

    graph, kept = Graph(), dict[frozenset[str], Dependency]()
    for rule in sorted(rules, key=precedence):
        pair = frozenset(rule.columns)
        if pair not in kept and rule.target not in graph.reach(rule.source, incomplete):
            kept[pair] = rule
            if rule.exact:
                graph.add(rule.source, rule.target)
                if (rule.target, rule.source) in exact_pairs:
                    graph.add(rule.target, rule.source)
    return list(kept.values())
