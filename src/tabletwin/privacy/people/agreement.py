"""Groups of rows, and how far the rows of a group agree in other columns beyond chance.

A grouping is an array of group numbers, in which -1 marks a row that is in no group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.tables.schema.headings import Heading
from tabletwin.tables.values.cells import present_values

# A column is fixed from this kappa up, which allows for a slip in one cell of ten.
_FIXED = 0.75
_PAIRS = 1500
# Larger groups than this are as a rule no people.
MOST_ROWS = 60
# With more columns than this, the rest add cost and no evidence.
_WITNESSES = 96


@dataclass(frozen=True, eq=False)
class Coded:
    """A column with its values numbered in their order, and -1 for a missing one."""

    column: Column
    cells: pl.Series

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def header(self) -> Heading:
        return Heading.of(self.name)

    @cached_property
    def distinct(self) -> pl.Series:
        if self.column.kind.is_ordered:
            # NumPy sorts floats several times faster than Polars hashes them.
            return pl.Series(self.name, np.unique(present_values(self.cells)))
        distinct = self.cells.unique().drop_nulls().sort()
        numbers = distinct.cast(pl.Float64, strict=False)
        return distinct if numbers.has_nulls() else distinct.gather(numbers.arg_sort())

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The distinct values, if they are all numbers or dates."""
        numbers = self.distinct.cast(pl.Float64, strict=False).to_numpy()
        return numbers if np.isfinite(numbers).all() else None

    @cached_property
    def codes(self) -> np.ndarray:
        if self.column.kind.is_ordered:
            codes = self.cells.rank("dense").cast(pl.Int32) - 1
        else:
            codes = self.cells.cast(pl.Enum(self.distinct)).to_physical().cast(pl.Int32)
        return codes.fill_null(-1).to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        return sizes_of(self.codes)

    @property
    def is_fractional(self) -> bool:
        return self.column.kind is Kind.NUMBER and self.column.step < 1

    @property
    def is_zero_inflated(self) -> bool:
        """Whether it is an amount that many rows have none of. Those rows share nothing."""
        return self.column.kind is Kind.NUMBER and (self.cells == 0).sum() > len(self.cells) / 8

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.column, self.cells.gather(rows))


@dataclass(frozen=True)
class Agreement:
    """For each column: pairs of rows with both cells present, those that agree, and by chance."""

    columns: Sequence[Coded]
    pairs: np.ndarray
    agreeing: np.ndarray
    expected: np.ndarray

    @classmethod
    def of_pairs(cls, columns: Sequence[Coded], left: np.ndarray, right: np.ndarray) -> Self:
        found = np.zeros((3, len(columns)))
        for index, column in enumerate(columns):
            ours, theirs = column.codes[left], column.codes[right]
            ours, theirs = ours[present := (ours >= 0) & (theirs >= 0)], theirs[present]
            others = max(column.cells.count() - 1, 1)
            chance = (column.counts[ours] - 1).sum() / others
            found[:, index] = len(ours), (ours == theirs).sum(), chance
        return cls(columns, *found)

    @classmethod
    def within(cls, groups: np.ndarray, columns: Sequence[Coded]) -> Self:
        return cls.of_pairs(columns, *_pairs_within(groups))

    @property
    def kappa(self) -> np.ndarray:
        """Cohen's kappa, or zero where the excess of agreement could be luck."""
        excess, room = self.agreeing - self.expected, self.pairs - self.expected
        spread = np.sqrt(self.expected * room / np.maximum(self.pairs, 1))
        return np.where(excess > np.maximum(3.5 * spread, 2.5), excess / np.maximum(room, 1), 0.0)

    @property
    def fixed(self) -> list[Coded]:
        """The columns that keep one value throughout a group."""
        return list(compress(self.columns, self.kappa >= _FIXED))

    @property
    def is_panel(self) -> bool:
        """Whether a time or a counter never repeats within a group, although chance would."""
        # The more columns there are, the likelier it is that one does so by luck.
        is_crossed = (self.expected >= 9 + len(self.columns) / 5) & (
            self.agreeing <= self.expected / 20
        )
        return any(one.numbers is not None for one in compress(self.columns, is_crossed))


def witnesses_among(columns: Sequence[Coded]) -> list[Coded]:
    """Choose the columns to compare rows by. In a wide table, measurements give way."""
    by_use = sorted(columns, key=lambda one: (one.column.kind is Kind.NUMBER, one.is_fractional))
    chosen = set(by_use[:_WITNESSES])
    return [one for one in columns if one in chosen and len(one.distinct) > 1]


def most_promising(columns: Sequence[Coded], witnesses: Sequence[Coded], most: int) -> list[Coded]:
    """Keep the columns whose repeats agree best in any witness, judging by a few pairs of rows."""
    if len(columns) <= most or not witnesses:
        return list(columns)
    codes = np.column_stack([one.codes for one in witnesses])
    chance = np.array([(one.counts**2.0).sum() for one in witnesses]) / len(codes) ** 2
    scores = []
    for one in columns:
        left, right = (codes[rows] for rows in _pairs_within(one.codes, _PAIRS // 10))
        excess = ((left == right) & (left >= 0)).sum(axis=0) - len(left) * chance
        kappa = excess / (len(left) * (1 - chance) + 5)
        scores.append(kappa.max(where=[other is not one for other in witnesses], initial=0))
    return [columns[index] for index in np.sort(np.argsort(scores, kind="stable")[-most:])]


def sizes_of(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups + 1, minlength=1)[1:]


def are_established(sizes: np.ndarray) -> np.ndarray:
    """Mark all groups but the splinters that slips break off where people have many rows."""
    ordered = np.sort(sizes)
    usual = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    is_large = sizes >= usual / 8
    return is_large if usual >= 20 and sizes[is_large].sum() >= 0.75 * sizes.sum() else sizes > 0


def one_row_each(groups: np.ndarray) -> np.ndarray:
    """Return the first row of each group, in the order of the groups."""
    rows = np.full(groups.max(initial=-1) + 2, -1)
    rows[groups[::-1]] = np.arange(len(groups))[::-1]
    return rows[:-1][rows[:-1] >= 0]


def grouped_by(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Split the groups of `first` by other codes, among which a missing value is one more code."""
    joint, size = first.astype(np.int64), int(first.max(initial=0)) + 1
    for codes in others:
        width = int(codes.max(initial=0)) + 2
        if size * width >= 2**62:
            joint, size = np.unique(joint, return_inverse=True)[1], len(joint)
        joint, size = joint * width + codes + 1, size * width
    groups = np.full(len(first), -1)
    groups[first >= 0] = np.unique(joint[first >= 0], return_inverse=True)[1]
    return groups


def matching_pairs(groups: np.ndarray) -> float:
    sizes = sizes_of(groups).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def chance_of_match(one: Coded) -> float:
    """Return the chance that two rows have the same value."""
    count = one.cells.count()
    chance = (matching_pairs(one.codes) + 1) / max(count * (count - 1) / 2, 1)
    if one.column.step and one.numbers is not None and len(one.numbers):
        # A few rows may all differ by luck, where there are only so many values to have.
        chance = max(chance, 1 / (1 + np.ptp(one.numbers) / one.column.step))
    return min(chance, 1.0)


def is_contiguous(groups: np.ndarray) -> bool:
    """Whether the rows of a group nearly always follow each other."""
    groups = groups[groups >= 0]
    repeats = len(groups) - np.count_nonzero(sizes_of(groups))
    return bool(repeats >= 10 and (groups[1:] == groups[:-1]).sum() >= 0.9 * repeats)


def is_concentrated(groups: np.ndarray) -> bool:
    """Whether several groups each hold much of the table, as the commonest categories do.

    One large group says nothing: some people come very often.
    """
    sizes = sizes_of(groups)
    sizes = np.sort(sizes[sizes > 0])
    second, fourth = sizes[-2:][0], sizes[-4:][0]
    usual, rows = np.median(sizes), sizes.sum()
    return bool(fourth >= max(6.5 * usual, 0.02 * rows) or second >= max(9 * usual, 0.1 * rows))


def _pairs_within(groups: np.ndarray, wanted: int = _PAIRS) -> tuple[np.ndarray, np.ndarray]:
    """Draw pairs of rows that share a group, about as many from a small group as from a large."""
    sizes = sizes_of(groups)
    # A value that fills much of a column is nobody's own.
    is_used = (sizes > 1) & (sizes <= max(len(groups) / 3, MOST_ROWS))
    rng = np.random.default_rng(0)
    each = max(wanted // max(int(is_used.sum()), 1), 1)
    if is_used.sum() > wanted:
        is_used &= rng.random(len(sizes)) < wanted / is_used.sum()
    rows = np.flatnonzero(np.append(is_used, False)[groups])
    if len(rows) > 4 * wanted:
        rows = rows[rng.random(len(rows)) * sizes[groups[rows]] < 2 * (each + 1)]
    rows = rng.permutation(rows)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    ordered = groups[rows]
    rank = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    second = np.flatnonzero((rank > 0) & (rank <= each))
    return rows[second - 1], rows[second]
