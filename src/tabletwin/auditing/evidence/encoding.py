"""The categories, ranges and bins in which all tables are compared, learned from real rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.features import encode_real
from tabletwin.privacy.holders import category_holders
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.empty_cells import coarse_bins
from tabletwin.tables.bins import Cells, Grid
from tabletwin.tables.encoded import OTHER, Encoded, Feature
from tabletwin.tables.table import Table

_FINE_BINS, _FINE_CATEGORIES = 20, 250
_COARSE_CATEGORIES = 32
_KNOTS = 256
# Far enough below every number's coordinate to be a whole unit of distance from it.
_MISSING_COORDINATE = -2.0
_RARE_COORDINATES = 2**22


@dataclass(frozen=True)
class CommonEncoding:
    """Pickles, so that chunks can be counted wherever they live."""

    # Categories come most frequent first.
    features: tuple[Feature, ...]
    # Each number's range without its lone extremes, as [column, end]; NaN for categories.
    bounds: np.ndarray
    # For histograms, and for tables of two columns.
    fine: Grid
    coarse: Grid
    # For each number, values and twice their rank as a share.
    knots: tuple[tuple[np.ndarray, np.ndarray] | None, ...]
    # A row is unusual if it differs from the columns' commonest values in this many of them.
    commonest: tuple[str | float | None, ...]
    unusual_from: int

    @classmethod
    def learn(cls, real: Table) -> Self:
        learned = encode_real(real)
        rows = len(np.unique(learned.people))
        fine_bins = int(np.clip(rows / 10, 3, _FINE_BINS))
        features, bounds, fine, coarse = [], [], [], []
        knots: list[tuple[np.ndarray, np.ndarray] | None] = []
        for feature, values in zip(learned.features, learned.values.T, strict=True):
            if feature.is_categorical:
                feature, counts = _by_frequency(feature, real)
                bounds.append((np.nan, np.nan))
                fine.append(Cells(_stable_count(counts, _FINE_CATEGORIES) + 2))
                coarse.append(Cells(_stable_count(counts, _COARSE_CATEGORIES) + 2))
                knots.append(None)
            else:
                numbers = RealNumbers.of(feature, values, learned.people)
                bounds.append(numbers.bounds)
                for grid, bins in ((fine, fine_bins), (coarse, coarse_bins(rows))):
                    grid.append(Cells.cut_at(numbers.cut_points(bins)))
                knots.append(_knots(values))
            features.append(feature)
        grids = Grid(tuple(fine)), Grid(tuple(coarse))
        rows_seen = real.frame.select(learned.names).gather_every(len(learned) // 5000 + 1)
        commonest = tuple(column.mode().sort()[0] for column in rows_seen)
        unusual_from = int(np.quantile(_departures(rows_seen, commonest), 0.25))
        return cls(tuple(features), np.array(bounds), *grids, tuple(knots), commonest, unusual_from)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def protected(self, table: Encoded) -> Encoded:
        """Cap lone extremes and pool borderline categories: hiding either is no fault."""
        values = np.empty_like(table.values)
        for j, cells in enumerate(self.fine.cells):
            ends = (0, cells.size - 2) if cells.cuts is None else self.bounds[j]
            values[:, j] = np.clip(table.values[:, j], *ends)
        return replace(table, values=values)

    def points(self, frame: pl.DataFrame, table: Encoded) -> np.ndarray:
        """Coordinates in which another category, a missing value and half the ranks are 1 away."""
        points = np.empty(table.values.shape, dtype=np.float32, order="F")
        for j, (feature, knots) in enumerate(zip(self.features, self.knots, strict=True)):
            values = table.values[:, j]
            column = (
                values.copy() if knots is None else np.interp(feature.rounded(values) + 0.0, *knots)
            )
            if feature.is_categorical and len(rare := np.flatnonzero(values == feature.other)):
                column[rare] += (
                    frame[feature.name].gather(rare).hash().to_numpy() % _RARE_COORDINATES
                )
            points[:, j] = np.where(np.isnan(values), _MISSING_COORDINATE, column)
        return points

    def fingerprints(self, frame: pl.DataFrame) -> np.ndarray:
        """Hash each row's modelled values. The hash is odd for an unusual row, and else even."""
        modelled = frame.select(self.names)
        is_unusual = _departures(modelled, self.commonest) >= self.unusual_from
        return modelled.hash_rows().to_numpy().view(np.int64) & ~1 | is_unusual


def _departures(frame: pl.DataFrame, commonest: tuple[str | float | None, ...]) -> np.ndarray:
    differs = (pl.nth(j).ne_missing(pl.lit(value)) for j, value in enumerate(commonest))
    return frame.select(pl.sum_horizontal(differs)).to_series().to_numpy()


def _by_frequency(feature: Feature, real: Table) -> tuple[Feature, np.ndarray]:
    """Put the categories that most people hold first. Return their holders, then the next's."""
    held = category_holders(real.frame[feature.name], real.people()).filter(
        pl.col("category") != OTHER
    )
    counts = np.append(held["holders"], 0)[: feature.other + 1]
    return replace(feature, categories=tuple(held["category"][: feature.other])), counts


def _stable_count(counts: np.ndarray, most: int) -> int:
    """Return how many of the commonest categories a fresh sample would hold as often as this.

    Categories just above a cut are there by luck. Where there are many, fresh rows fall below
    the cut more often than the real rows do, which would look like a fault.
    """
    for kept in range(min(len(counts) - 1, most), 0, -1):
        cut = (counts[kept - 1] + counts[kept]) / 2
        near_cut = np.exp(-((counts[:kept] - cut) ** 2) / (2 * cut)) / np.sqrt(2 * np.pi * cut)
        luck = 2 * cut * near_cut.sum()
        if luck <= max(3.0, 0.002 * counts.sum()):
            return kept
    return 0


def _knots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = np.sort(values[~np.isnan(values)])
    if not len(present):
        return np.arange(2.0), np.zeros(2)
    knots = np.unique(present[np.linspace(0, len(present) - 1, _KNOTS).astype(int)])
    ranks = sum(np.searchsorted(present, knots, side=side) for side in ("left", "right"))
    # Values beyond the real ones stay apart from them, and from each other.
    reach = np.ptp(knots) + 1e-6 * np.abs(knots).max() or 1.0
    return np.r_[knots[0] - reach, knots, knots[-1] + reach], np.r_[-1, ranks / len(present), 3]
