"""Holds the rules that real rows sometimes break to their real rate.

The generator learns one more column: which of those rules a row breaks. A row is then excused
from the rules that its category names, and repaired for the rest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.rules.base import Rule
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

_MAX_PATTERNS = 16


@dataclass(frozen=True)
class Exceptions:
    name: str = ""
    # Each set of rules that real rows break together, by the rules' indices. Code 0 breaks none.
    patterns: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def learn(cls, table: Encoded, rules: tuple[Rule, ...], name: str) -> Self:
        indices, marks = _marks(table, rules)
        if not marks.any():
            return cls()
        rows = np.flatnonzero(marks.any(axis=1))
        found, which = np.unique(marks[rows], axis=0, return_inverse=True)
        holders = count_holders(which, len(found), table.people[rows])
        common = np.argsort(-holders, kind="stable")[:_MAX_PATTERNS]
        patterns = [tuple(indices[found[at]].tolist()) for at in common if is_shared(holders[at])]
        return cls(name, tuple(patterns))

    def columns(self, table: Encoded, rules: tuple[Rule, ...]) -> list[tuple[Feature, np.ndarray]]:
        if not self.patterns:
            return []
        indices, marks = _marks(table, rules)
        codes = np.zeros(len(table))
        for code, pattern in enumerate(self.patterns, start=1):
            codes[(marks == np.isin(indices, pattern)).all(axis=1)] = code
        categories = ("none", *(f"pattern {code + 1}" for code in range(len(self.patterns))))
        return [(Feature(self.name, Kind.CATEGORY, categories=categories), codes)]

    def excused(self, reduced: Encoded, rules: tuple[Rule, ...]) -> dict[Rule, np.ndarray]:
        found: dict[Rule, np.ndarray] = {}
        for code, pattern in enumerate(self.patterns, start=1):
            for index in pattern:
                found[rules[index]] = (reduced[self.name] == code) | found.get(rules[index], False)
        return found


def _marks(table: Encoded, rules: tuple[Rule, ...]) -> tuple[np.ndarray, np.ndarray]:
    indices = [index for index, rule in enumerate(rules) if not rule.exact]
    marks = np.array([rules[index].broken(table) for index in indices], dtype=bool)
    return np.array(indices), marks.reshape(len(indices), len(table)).T
