"""Each column's own distribution, shared by the copula and the neural generators.

A number has a grid of quantiles. A categorical column has a tally, in which missing is one more
category. A number with missing values has both: its tally says whether it is there.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.stats.normal_scores import mean_scores
from tabletwin.tables.encoded import Encoded, Feature

# What a tally holds in place of NaN, and for a number that is there.
_MISSING, _PRESENT = -1, 0
_SWEEPS = 12


@dataclass(frozen=True)
class CategoryCounts:
    """The codes that a column holds, in a chosen order, and how often it holds each."""

    codes: np.ndarray
    counts: np.ndarray

    def indices(self, codes: np.ndarray) -> np.ndarray:
        order = np.argsort(self.codes)
        return order[np.searchsorted(self.codes, codes, sorter=order)]

    @property
    def edges(self) -> np.ndarray:
        """The code at index i takes the levels from `edges[i]` to `edges[i + 1]`."""
        return np.append(0, np.cumsum(self.counts)) / self.counts.sum()

    def at(self, levels: np.ndarray) -> np.ndarray:
        return self.codes[np.searchsorted(self.edges[1:-1], levels, side="right")]


@dataclass(frozen=True)
class Margins:
    """Grids and tallies by the index of their feature, in the features' order."""

    grids: dict[int, Quantiles]
    tallies: dict[int, CategoryCounts]

    @classmethod
    def learn(cls, table: Encoded) -> Self:
        grids, tallies = {}, {}
        for j, feature in enumerate(table.features):
            if not feature.is_categorical:
                grids[j] = Quantiles.learn(RealNumbers.in_table(table, feature.name))
            if feature.is_categorical or np.isnan(table.values[:, j]).any():
                tallies[j] = CategoryCounts(*np.unique(_codes(table, j), return_counts=True))
        return cls(grids, tallies | _reordered(table, cls(grids, tallies)))

    def numbers(self, table: Encoded) -> list[np.ndarray]:
        return [table.values[:, j] for j in self.grids]

    def indices(self, table: Encoded) -> list[np.ndarray]:
        return [tally.indices(_codes(table, j)) for j, tally in self.tallies.items()]

    def from_scores(self, scores: np.ndarray) -> list[np.ndarray]:
        """Turn normal scores, a row for each grid, into numbers."""
        pairs = zip(self.grids.values(), scores, strict=True)
        return [grid.at(ndtr(row.astype(np.float64))) for grid, row in pairs]

    def rows(self, numbers: list[np.ndarray], levels: np.ndarray) -> np.ndarray:
        """Assemble encoded rows from each grid's numbers and a row of levels for each tally."""
        rows = np.empty((levels.shape[1], len(self.grids | self.tallies)), order="F")
        for j, column in zip(self.grids, numbers, strict=True):
            rows[:, j] = column
        for (j, tally), row in zip(self.tallies.items(), levels, strict=True):
            codes = tally.at(row)
            present = rows[:, j] if j in self.grids else codes
            rows[:, j] = np.where(codes == _MISSING, np.nan, present)
        return rows

    def arrays(self) -> dict[str, np.ndarray]:
        grids = {f"grid.{j}": np.stack([g.levels, g.values]) for j, g in self.grids.items()}
        tallies = {f"tally.{j}": np.stack([t.codes, t.counts]) for j, t in self.tallies.items()}
        return grids | tallies

    @classmethod
    def restore(cls, features: tuple[Feature, ...], arrays: dict[str, np.ndarray]) -> Self:
        grids, tallies = {}, {}
        for j, feature in enumerate(features):
            if not feature.is_categorical:
                knots = stored(arrays, f"grid.{j}", np.float64, (2, None))
                if (knots[:, 1:] < knots[:, :-1]).any():
                    raise ValueError(f"the quantiles of {feature.name!r} are out of order")
                grids[j] = Quantiles(*map(tuple, knots.tolist()))
            if feature.is_categorical or f"tally.{j}" in arrays:
                codes, counts = stored(arrays, f"tally.{j}", np.int64, (2, None))
                are_known = codes.min() >= _MISSING and codes.max() <= feature.other
                if not (are_known and counts.min() > 0 and counts.max() < 2**40):
                    raise ValueError(f"the category counts of {feature.name!r} are impossible")
                tallies[j] = CategoryCounts(codes, counts)
        return cls(grids, tallies)


def stored(
    arrays: dict[str, np.ndarray], name: str, dtype: type, shape: tuple[int | None, ...]
) -> np.ndarray:
    """Return a model file's array if it is finite and as described. None is any length but 0."""
    array = arrays.get(name)
    if array is None:
        raise ValueError(f"the array {name!r} is missing")
    fits = array.ndim == len(shape) and all(
        length > 0 if wanted is None else length == wanted
        for length, wanted in zip(array.shape, shape, strict=True)
    )
    if not fits or array.dtype != dtype or not np.isfinite(array).all():
        raise ValueError(f"the array {name!r} has the wrong shape, type or values")
    return array


def _codes(table: Encoded, j: int) -> np.ndarray:
    column = table.values[:, j]
    codes = column if table.features[j].is_categorical else _PRESENT
    return np.where(np.isnan(column), _MISSING, codes).astype(np.int64)


def _reordered(table: Encoded, margins: Margins) -> dict[int, CategoryCounts]:
    """Sort categories that have no order of their own, so that neighbours keep similar company.

    The order is that of the table's first principal axis, found by reciprocal averaging.
    """
    unordered = {
        j: tally
        for j, tally in margins.tallies.items()
        if len(tally.codes) > 2 and table.features[j].category_numbers is None
    }
    if not unordered:
        return {}
    scores = np.reshape([mean_scores(x) for x in margins.numbers(table)], (-1, len(table)))
    indices = dict(zip(margins.tallies, margins.indices(table), strict=True))
    # Any start serves that is not at right angles to the axis.
    axis = np.random.default_rng(0).standard_normal(len(table))
    for _ in range(_SWEEPS):
        axis = (axis - axis.mean()) / (axis.std() or 1)
        means = {j: np.bincount(indices[j], axis) / t.counts for j, t in margins.tallies.items()}
        axis = (scores @ axis / len(table)) @ scores + sum(means[j][indices[j]] for j in indices)
    orders = {j: np.argsort(means[j], kind="stable") for j in unordered}
    return {
        j: CategoryCounts(t.codes[orders[j]], t.counts[orders[j]]) for j, t in unordered.items()
    }
