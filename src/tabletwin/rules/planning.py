"""Lets each rule choose its steps, and keeps them from overwriting each other's columns."""

from collections import defaultdict

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.base import Rule, Solvable
from tabletwin.rules.graph import Graph
from tabletwin.rules.steps import Limits, Step, coarse_quantiles
from tabletwin.rules.support import MAX_BROKEN_IF_EXACT
from tabletwin.rules.values import unpooled
from tabletwin.tables.encoded import Encoded


class Planner:
    def __init__(self, table: Encoded, rules: list[Rule], limits: dict[str, Limits]) -> None:
        self.table, self.limits = table, limits
        self.rules = sorted(rules, key=lambda rule: rule.turn(table))
        self.missing = {name: int(np.isnan(table[name]).sum()) for name in table.names}
        # The step that derives each column. No other may overwrite it.
        self.owners: dict[str, Step] = {}
        self.derived: list[Rule] = []
        # The rules that nothing could be done for, and that redrawing is unlikely to meet.
        self.given_up: list[Rule] = []
        # The columns that each step writes to.
        self.writes: dict[Step, tuple[str, ...]] = {}
        self._repairs: list[Step] = []
        self._sources, self._names = Graph(), set(table.names)

    def steps(self) -> tuple[Step, ...]:
        """Return the steps in the order in which they run."""
        left = defaultdict(list)
        for rule in self.rules:
            rule.plan_derivation(self)
            if rule not in self.derived:
                left[type(rule)].append(rule)
        for kind, rules in left.items():
            kind.plan_repairs(rules, self)
        # A column has more sources, direct or not, than any of its sources has.
        ranked = sorted(self.owners, key=lambda name: len(self._sources.reach(name)))
        return (*self._repairs, *dict.fromkeys(self.owners[name] for name in ranked))

    def is_free(self, column: str, rule: Rule) -> bool:
        """Whether nothing derives the column, and none of the rule's columns derives from it."""
        is_source = any(column in self._sources.reach(name) for name in rule.columns)
        return column not in self.owners and not is_source

    def claim(self, rule: Rule, step: Step, *columns: str) -> None:
        """Let a step derive `columns` from the rule's others."""
        self.derived.append(rule)
        self.writes[step] = columns
        for column in columns:
            self.owners[column] = step
            for source in set(rule.columns) - set(columns):
                self._sources.add(column, source)

    def add_repair(self, step: Step, *columns: str, first: bool = False) -> None:
        self.writes[step] = columns
        self._repairs.insert(0 if first else len(self._repairs), step)

    def can_hide(self, rule: Solvable, column: str) -> bool:
        """Whether the rule gives every value, and every missing one, so none need be learned."""
        is_missing = np.isnan(self.table[column])
        has_pooled = np.isnan(unpooled(self.table, column)).sum() > is_missing.sum()
        differing = np.count_nonzero(np.isnan(rule.solve(self.table, column)) != is_missing)
        return rule.exact and not (has_pooled or differing > MAX_BROKEN_IF_EXACT * is_missing.sum())

    def quantiles(self, name: str, where: np.ndarray | bool = True) -> Quantiles:
        values = np.where(where, unpooled(self.table, name), np.nan)
        return coarse_quantiles(RealNumbers.of(self.table.feature(name), values, self.table.people))

    def fresh_name(self, wanted: str) -> str:
        """Name a column that only the generator sees."""
        while wanted in self._names:
            wanted += "'"
        self._names.add(wanted)
        return wanted
