"""How far the rows of a group agree in other columns, beyond chance."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.privacy.people.grouping import pairs_within
from tabletwin.tables.schema.columns import Kind

# A column is fixed from this kappa up, which allows for an error in one cell of ten.
_FIXED = 0.75
_PAIRS = 1500
# With more columns than this, the rest add cost and no evidence.
_MOST_COMPARED, _MOST_WEIGHED = 96, 40


@dataclass(frozen=True)
class Agreement:
    """For each column: pairs of rows with both cells present, those that agree, and by chance."""

    columns: list[CodedColumn]
    pairs: np.ndarray
    agreeing: np.ndarray
    expected: np.ndarray

    @classmethod
    def of_pairs(cls, columns: list[CodedColumn], left: np.ndarray, right: np.ndarray) -> Self:
        found = np.zeros((3, len(columns)))
        for index, column in enumerate(columns):
            ours, theirs = column.codes[left], column.codes[right]
            ours, theirs = ours[present := (ours >= 0) & (theirs >= 0)], theirs[present]
            others = max(column.cells.count() - 1, 1)
            chance = (column.counts[ours] - 1).sum() / others
            found[:, index] = len(ours), (ours == theirs).sum(), chance
        return cls(columns, *found)

    @classmethod
    def within(cls, groups: np.ndarray, columns: list[CodedColumn], *but: CodedColumn) -> Self:
        return cls.of_pairs(
            [one for one in columns if one not in but], *pairs_within(groups, _PAIRS)
        )

    @property
    def kappa(self) -> np.ndarray:
        """Cohen's kappa, or zero where the excess of agreement could be luck."""
        excess, room = self.agreeing - self.expected, self.pairs - self.expected
        spread = np.sqrt(self.expected * room / np.maximum(self.pairs, 1))
        return np.where(excess > np.maximum(3.5 * spread, 2.5), excess / np.maximum(room, 1), 0.0)

    @property
    def fixed(self) -> list[CodedColumn]:
        """The columns that keep one value throughout a group."""
        return list(compress(self.columns, self.kappa >= _FIXED))

    @property
    def is_panel(self) -> bool:
        """Whether a time or a counter never repeats within a group, although chance would."""
        # The more columns there are, the likelier it is that one does so by luck.
        is_telling = self.expected >= 9 + len(self.columns) / 5
        is_crossed = is_telling & (self.agreeing <= self.expected / 20)
        return any(one.numbers is not None for one in compress(self.columns, is_crossed))


def comparison_columns(columns: list[CodedColumn]) -> list[CodedColumn]:
    """Choose the columns to compare rows by. In a wide table, measurements are left out first."""
    by_use = sorted(columns, key=lambda one: (one.column.kind is Kind.NUMBER, one.is_fractional))
    chosen = set(by_use[:_MOST_COMPARED])
    return [one for one in columns if one in chosen and len(one.distinct) > 1]


def most_promising(columns: list[CodedColumn], compared: list[CodedColumn]) -> list[CodedColumn]:
    """Keep the columns whose repeats agree best in any column, judging by a few pairs of rows."""
    if len(columns) <= _MOST_WEIGHED or not compared:
        return columns
    codes = np.column_stack([one.codes for one in compared])
    chance = np.array([(one.counts**2.0).sum() for one in compared]) / len(codes) ** 2
    scores = []
    for one in columns:
        left, right = (codes[rows] for rows in pairs_within(one.codes, _PAIRS // 10))
        excess = ((left == right) & (left >= 0)).sum(axis=0) - len(left) * chance
        kappa = excess / (len(left) * (1 - chance) + 5)
        scores.append(kappa.max(where=[other is not one for other in compared], initial=0))
    return [columns[index] for index in np.sort(np.argsort(scores, kind="stable")[-_MOST_WEIGHED:])]
