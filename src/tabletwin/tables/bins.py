"""Cutting encoded columns into cells, so that everything about them can be counted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.tables.encoded import Encoded, Feature

# Comparing many values with each of so few cuts is quicker than searching among them.
_FEW_CUTS = 32
_LEAST_ROWS = 5


def equal_mass_starts(counts: np.ndarray, bins: int) -> np.ndarray:
    """Given the rows of each distinct value, return the values that start a new bin, by index.

    A value as frequent as a whole bin gets a bin of its own.
    """
    if len(counts) <= bins:
        return np.arange(1, len(counts))
    is_heavy = counts >= counts.sum() / bins
    light = np.where(is_heavy, 0, counts)
    # Heavy values leave the rest of the column at least half of the bins.
    share = light.sum() / max(bins - is_heavy.sum(), bins // 2)
    group = (np.cumsum(light) - light / 2) // share
    return 1 + np.flatnonzero((np.diff(group) > 0) | is_heavy[1:] | is_heavy[:-1])


def cut_points(values: np.ndarray, bins: int, least: int = _LEAST_ROWS) -> np.ndarray:
    """Cut into bins of `least` rows or more, for counting. The cuts are real values: show none."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    before, total = np.cumsum(counts) - counts, counts.sum()
    kept, last = [], 0
    for start in equal_mass_starts(counts, bins).tolist():
        if before[start] - last >= least and total - before[start] >= least:
            kept.append(start)
            last = before[start]
    return distinct[kept]


@dataclass(frozen=True)
class Cells:
    """How one feature is cut. The last cell holds the missing values.

    A number's cell i starts at `cuts[i - 1]`; the outer cells are open. A category's cell is its
    code, up to the last cell but one, which pools all later codes.
    """

    size: int
    cuts: np.ndarray | None = None

    @classmethod
    def learn(cls, feature: Feature, values: np.ndarray, bins: int, categories: int) -> Self:
        if feature.is_categorical:
            return cls(min(feature.other, categories) + 2)
        return cls.cut_at(cut_points(values, bins))

    @classmethod
    def cut_at(cls, cuts: np.ndarray) -> Self:
        return cls(len(cuts) + 2, cuts)

    def of(self, values: np.ndarray) -> np.ndarray:
        if self.cuts is None:
            cells = np.minimum(values, self.size - 2)
        elif len(self.cuts) <= _FEW_CUTS < len(values) // 100:
            cells = sum(((values >= cut).view(np.uint8) for cut in self.cuts), np.uint8(0))
        else:
            cells = np.searchsorted(self.cuts, values, side="right")
        return np.where(np.isnan(values), self.size - 1, cells).astype(np.uint16)


@dataclass(frozen=True)
class Grid:
    """The cells of every feature, learned from one table and applied to any."""

    cells: tuple[Cells, ...]

    @classmethod
    def learn(cls, table: Encoded, bins: int, categories: int = 250) -> Self:
        columns = zip(table.features, table.values.T, strict=True)
        return cls(tuple(Cells.learn(*column, bins, categories) for column in columns))

    @property
    def sizes(self) -> np.ndarray:
        return np.array([cells.size for cells in self.cells], dtype=np.int64)

    def of(self, table: Encoded) -> np.ndarray:
        """Return each value's cell, as a column-major uint16 matrix."""
        found = np.empty(table.values.shape, dtype=np.uint16, order="F")
        for j, cells in enumerate(self.cells):
            found[:, j] = cells.of(table.values[:, j])
        return found
