"""One column's values as symbols to predict, and as inputs for predicting later columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tabletwin.privacy.numbers import RealNumbers
from tabletwin.records import stored_as
from tabletwin.synthesis.generators.trees.bins import Bins, interpolate
from tabletwin.synthesis.generators.trees.boosting.kernels import CODES
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.ordering import category_order
from tabletwin.synthesis.generators.trees.repeats import find_repeats, is_repeat, repeated_values
from tabletwin.tables.encoded import Encoded, Feature

_MAX_FLAGS = 100
_CATEGORY_FLAG_SHARE = 0.003
_NUMBER_FLAG_SHARE = 0.08
# What a bin counts for when all its rows are repeats.
_TRACE = 0.01


@dataclass(frozen=True)
class Symbols:
    """In order: missing, if the column ever is; each repeat; then its bins or categories."""

    feature: Feature
    counts: np.ndarray
    bins: Bins = stored_as("slices")
    repeats: np.ndarray = stored_as("echoes")

    def __post_init__(self) -> None:
        rarest = min(self.counts.min(), self.bins.counts.min())
        if self.apart - len(self.repeats) not in (0, 1) or rarest <= 0:
            raise ValueError("the counts are impossible")

    @classmethod
    def learn(
        cls, table: Encoded, column: int, parents: np.ndarray, repeats: np.ndarray | None = None
    ) -> Self:
        feature, values = table.features[column], table.values[:, column]
        is_present = ~np.isnan(values)
        if feature.is_categorical:
            bins = Bins.of_categories(values[is_present], category_order(table, column, parents))
        else:
            bins = Bins.of_numbers(RealNumbers.in_table(table, feature.name))
        if repeats is None:
            repeats = find_repeats(table, column, parents)
        size = (not is_present.all()) + len(repeats) + len(bins)
        found = cls(feature, np.ones(size), bins, repeats).of(values, table.values)
        counts = np.bincount(found, minlength=size).astype(float)
        # The bins' own counts hold, less the share of their rows that are repeats.
        held = np.bincount(bins.of(values[is_present], feature.step), minlength=len(bins))
        plain = np.where(held > 0, counts[-len(bins) :] / np.maximum(held, 1), 1)
        counts[-len(bins) :] = bins.counts * np.maximum(plain, _TRACE)
        return cls(feature, np.where(counts > 0, counts, _TRACE), bins, repeats)

    @property
    def apart(self) -> int:
        """How many symbols come before the bins."""
        return len(self.counts) - len(self.bins)

    @property
    def edges(self) -> np.ndarray:
        """The normal score at which a branch before each symbol cuts; NaN where none does."""
        return np.append(np.full(self.apart + 1, np.nan), self.bins.edges[1:-1])

    def of(self, values: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        symbols = self.apart + self.bins.of(values, self.feature.step)
        for symbol, repeat in reversed(self._numbered_repeats):
            symbols[is_repeat(values, repeat, earlier, self.feature)] = symbol
        symbols[np.isnan(values)] = 0
        return symbols

    def choices(self, symbols: np.ndarray) -> np.ndarray:
        """Return how many values share each symbol."""
        widths = self.bins.highs - self.bins.lows
        step = self.feature.step or 1e-9 * widths.max() or 1
        return np.append(np.ones(self.apart), 1 + widths / step)[symbols]

    def values(
        self, symbols: np.ndarray, earlier: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        indices = symbols - self.apart
        # A repeat that is missing or out of range falls back on the column's own distribution.
        repeats = np.flatnonzero((indices < 0) & (indices >= -len(self.repeats)))
        shares = self.bins.counts / self.bins.counts.sum()
        indices[repeats] = rng.choice(len(self.bins), len(repeats), p=shares)
        values = self.bins.draw(np.maximum(indices, 0), self.feature.step, rng)
        values[indices < 0] = np.nan
        for symbol, repeat in self._numbered_repeats:
            repeated = repeated_values(repeat, earlier)
            fits = (repeated >= self.bins.lows.min()) & (repeated <= self.bins.highs.max())
            values = np.where(fits & (symbols == symbol), repeated, values)
        return self.feature.rounded(values)

    def bins_of(self, values: np.ndarray, symbols: np.ndarray) -> np.ndarray:
        """Return each row's bin, or -1 where it is missing."""
        indices = np.where(np.isnan(values), -1, symbols - self.apart)
        if len(self.repeats):
            rows = np.flatnonzero((indices < 0) & ~np.isnan(values))
            indices[rows] = self.bins.of(values[rows], self.feature.step)
        return indices

    def inputs(self, values: np.ndarray, symbols: np.ndarray) -> Inputs:
        is_missing, indices = np.isnan(values), self.bins_of(values, symbols)
        codes = [self._codes[indices + 1]]
        if len(self.repeats):
            codes.append(np.minimum(symbols, self.apart))
        groups = [
            (self._flags[indices], len(self._flagged)),
            (np.minimum(symbols, self.apart), self.apart),
        ]
        flags = np.array([own for own, width in groups if width], np.uint8)
        flags, widths = flags.reshape(len(flags), len(values)), [width for _, width in groups]
        views = np.empty((3, 0, len(values)), np.float32)
        if not self.feature.is_categorical:
            views = np.array([[self.view(view, values)] for view in range(3)], np.float32)
            views[..., is_missing] = 0
        return Inputs(np.array(codes, np.uint8), flags, views, tuple(filter(None, widths)))

    def view(self, view: int, values: np.ndarray) -> np.ndarray:
        """Standardise numbers: by normal score (0), plainly (1) or in logarithms (2)."""
        if view == 0:
            return self.bins.scores(values)
        unit, centre, spread = self._scales[view - 1]
        return ((values / unit if view == 1 else np.arcsinh(values / unit)) - centre) / spread

    @cached_property
    def _scales(self) -> list[tuple[float, float, float]]:
        """The unit, centre and spread of the plain view, and of that in logarithms."""
        middles, counts, found = self.bins.middles, self.bins.counts, []
        largest = np.abs(middles).max() or 1.0
        least = max(np.abs(middles[middles != 0]).min(initial=largest), 1e-12 * largest)
        for unit, points in ((largest, middles / largest), (least, np.arcsinh(middles / least))):
            centre = np.average(points, weights=counts)
            spread = np.average((points - centre) ** 2, weights=counts) ** 0.5
            found.append((unit, centre, spread or 1.0))
        return found

    def scores_from(self, view: int, standardised: np.ndarray) -> np.ndarray:
        knots = self.view(view, self.bins.middles)
        return interpolate(standardised, knots, self.bins.centres).astype(np.float32)

    @property
    def _numbered_repeats(self) -> list[tuple[int, np.ndarray]]:
        return list(enumerate(self.repeats, self.apart - len(self.repeats)))

    @cached_property
    def _codes(self) -> np.ndarray:
        """The trees' code for missing (0), then for each bin. Frequent bins keep their own."""
        counts = self.bins.counts
        if len(counts) < CODES:
            return np.arange(len(counts) + 1)
        codes = CODES - 1
        weights = np.minimum(counts, counts.sum() / codes)
        indices = (np.cumsum(weights) - weights / 2) / weights.sum() * codes
        return np.append(0, 1 + indices.astype(np.int64))

    @cached_property
    def _flags(self) -> np.ndarray:
        """Each bin's place in `_flagged`, or the place past its end. Missing is last."""
        places = np.full(len(self.bins) + 1, len(self._flagged), np.uint8)
        places[self._flagged] = np.arange(len(self._flagged))
        return places

    @cached_property
    def _flagged(self) -> np.ndarray:
        """The categories, or the numbers, that are frequent enough for an input of their own."""
        counts = self.bins.counts
        frequent = np.argsort(-counts, kind="stable")[:_MAX_FLAGS]
        if self.feature.is_categorical:
            flagged = frequent[counts[frequent] >= _CATEGORY_FLAG_SHARE * counts.sum()]
            return flagged[1:] if len(counts) == 2 else flagged
        is_single = self.bins.lows[frequent] == self.bins.highs[frequent]
        return frequent[is_single & (counts[frequent] >= _NUMBER_FLAG_SHARE * counts.sum())]
