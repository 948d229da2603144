"""One column's values as symbols to predict, and as inputs for predicting later columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tabletwin.privacy.numbers import RealNumbers
from tabletwin.synthesis.generators.trees.echoes import echoed, find_echoes, is_echo
from tabletwin.synthesis.generators.trees.families import family_order
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.kernels import CODES
from tabletwin.synthesis.generators.trees.slices import Slices
from tabletwin.tables.encoded import Encoded, Feature

_MAX_FLAGS = 100
_LABEL_FLAG_SHARE = 0.003
_NUMBER_FLAG_SHARE = 0.08
# What a slice counts for when all its rows are echoes.
_TRACE = 0.01


@dataclass(frozen=True)
class Symbols:
    """In order: a gap, if the column has any; each of its echoes; then its slices or labels."""

    feature: Feature
    slices: Slices
    echoes: np.ndarray
    counts: np.ndarray

    def __post_init__(self) -> None:
        if (
            self.apart - len(self.echoes) not in (0, 1)
            or min(self.counts.min(), self.slices.counts.min()) <= 0
        ):
            raise ValueError("the counts are impossible")

    @classmethod
    def learn(cls, table: Encoded, column: int, parents: np.ndarray) -> Self:
        feature, values = table.features[column], table.values[:, column]
        is_present = ~np.isnan(values)
        if feature.is_categorical:
            slices = Slices.of_labels(values[is_present], family_order(table, column, parents))
        else:
            slices = Slices.of_numbers(RealNumbers.in_table(table, feature.name))
        echoes = find_echoes(table, column, parents)
        size = (not is_present.all()) + len(echoes) + len(slices)
        found = cls(feature, slices, echoes, np.ones(size)).of(values, table.values)
        counts = np.bincount(found, minlength=size).astype(float)
        # The slices' own counts hold, less the share of their rows that are echoes.
        held = np.bincount(slices.of(values[is_present], feature.step), minlength=len(slices))
        plain = np.where(held > 0, counts[-len(slices) :] / np.maximum(held, 1), 1)
        counts[-len(slices) :] = slices.counts * np.maximum(plain, _TRACE)
        return cls(feature, slices, echoes, np.where(counts > 0, counts, _TRACE))

    @property
    def apart(self) -> int:
        """How many symbols come before the slices."""
        return len(self.counts) - len(self.slices)

    @property
    def edges(self) -> np.ndarray:
        """The normal score at which a question before each symbol cuts; NaN where none does."""
        return np.append(np.full(self.apart + 1, np.nan), self.slices.edges[1:-1])

    def of(self, values: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        symbols = self.apart + self.slices.of(values, self.feature.step)
        for symbol, echo in reversed(self._numbered_echoes):
            symbols[is_echo(values, echo, earlier, self.feature)] = symbol
        symbols[np.isnan(values)] = 0
        return symbols

    def choices(self, symbols: np.ndarray) -> np.ndarray:
        """Return how many values share each symbol."""
        widths = self.slices.highs - self.slices.lows
        return np.append(
            np.ones(self.apart), 1 + widths / (self.feature.step or 1e-9 * widths.max() or 1)
        )[symbols]

    def values(
        self, symbols: np.ndarray, earlier: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        places = symbols - self.apart
        # An echo of a gap, or of a value out of range, falls back on the column's own distribution.
        echoes = np.flatnonzero((places < 0) & (places >= -len(self.echoes)))
        places[echoes] = rng.choice(
            len(self.slices), len(echoes), p=self.slices.counts / self.slices.counts.sum()
        )
        values = self.slices.draw(np.maximum(places, 0), self.feature.step, rng)
        values[places < 0] = np.nan
        for symbol, echo in self._numbered_echoes:
            repeated = echoed(echo, earlier)
            fits = (repeated >= self.slices.lows[0]) & (repeated <= self.slices.highs[-1])
            values = np.where(fits & (symbols == symbol), repeated, values)
        return self.feature.rounded(values)

    def inputs(self, values: np.ndarray, symbols: np.ndarray) -> Inputs:
        is_gap = np.isnan(values)
        places = np.where(is_gap, -1, self.slices.of(values, self.feature.step))
        codes = [self._codes[places + 1]]
        if len(self.echoes):
            codes.append(np.minimum(symbols, self.apart))
        flags = np.vstack(
            [self._flagged[:, None] == places, np.arange(self.apart)[:, None] == symbols]
        )
        views = np.empty((3, 0, len(values)), np.float32)
        if not self.feature.is_categorical:
            views = np.array([[self.view(view, values)] for view in range(3)], np.float32)
            views[..., is_gap] = 0
        return Inputs(np.array(codes, np.uint8), flags, views)

    def view(self, view: int, values: np.ndarray) -> np.ndarray:
        """Standardise numbers: by normal score (0), plainly (1) or in logarithms (2)."""
        if view == 0:
            return self.slices.scores(values)
        middles, counts = self.slices.middles, self.slices.counts
        unit = np.abs(middles).max() or 1.0
        if view == 2:
            unit = max(np.abs(middles[middles != 0]).min(initial=unit), 1e-12 * unit)
        values, middles = values / unit, middles / unit
        if view == 2:
            values, middles = np.arcsinh(values), np.arcsinh(middles)
        centre = np.average(middles, weights=counts)
        return (values - centre) / (
            np.average((middles - centre) ** 2, weights=counts) ** 0.5 or 1.0
        )

    def scores_from(self, view: int, standardised: np.ndarray) -> np.ndarray:
        knots = self.view(view, self.slices.middles)
        return np.interp(standardised, knots, self.slices.centres).astype(np.float32)

    @property
    def _numbered_echoes(self) -> list[tuple[int, np.ndarray]]:
        return list(enumerate(self.echoes, self.apart - len(self.echoes)))

    @cached_property
    def _codes(self) -> np.ndarray:
        """The trees' code for a gap (0), then for each slice. Frequent slices keep their own."""
        counts = self.slices.counts
        if len(counts) < CODES:
            return np.arange(len(counts) + 1)
        codes = CODES - 1
        weights = np.minimum(counts, counts.sum() / codes)
        places = (np.cumsum(weights) - weights / 2) / weights.sum() * codes
        return np.append(0, 1 + places.astype(np.int64))

    @cached_property
    def _flagged(self) -> np.ndarray:
        """The labels, or the numbers, that are frequent enough for an input of their own."""
        counts = self.slices.counts
        frequent = np.argsort(-counts, kind="stable")[:_MAX_FLAGS]
        if self.feature.is_categorical:
            return frequent[counts[frequent] >= _LABEL_FLAG_SHARE * counts.sum()][
                len(counts) == 2 :
            ]
        is_single = self.slices.lows[frequent] == self.slices.highs[frequent]
        return frequent[is_single & (counts[frequent] >= _NUMBER_FLAG_SHARE * counts.sum())]
