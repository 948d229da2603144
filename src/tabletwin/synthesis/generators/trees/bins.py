"""A number's own distribution, as a grid of quantiles in which frequent values stand alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from tabletwin.privacy.histogram import HEAPS, Histogram, heaping
from tabletwin.privacy.numbers import RealNumbers

_WINDOW = 7
_SMALL_TABLE = 10_000
_FAR = 8.0  # the normal score that stands for infinity


@dataclass(frozen=True)
class Bins:
    """Bin i holds about `counts[i]` rows, spread evenly from `lows[i]` to `highs[i]`.

    `heaping` is the share of such spread rows that were rounded to each grain.
    """

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray
    heaping: np.ndarray

    @classmethod
    def of_categories(cls, codes: np.ndarray, order: np.ndarray) -> Self:
        counts = np.bincount(codes.astype(np.int64))[order.astype(np.int64)]
        return cls(order, order, counts.astype(np.float64), np.ones(1))

    @classmethod
    def of_numbers(cls, numbers: RealNumbers) -> Self:
        bins = Histogram.learn(numbers)
        spread = numbers.values[~np.isin(numbers.values, bins.lows[bins.lows == bins.highs])]
        counts = _smoothed(bins.lows, bins.highs, bins.counts)
        return cls(bins.lows, bins.highs, counts, heaping(spread, numbers.feature.step))

    def __len__(self) -> int:
        return len(self.counts)

    def of(self, values: np.ndarray, step: float) -> np.ndarray:
        # Categories need not be in the order of their codes.
        order = np.argsort(self.lows, kind="stable")
        found = np.searchsorted(self.lows[order] - step / 4, values, "right") - 1
        return order[np.maximum(found, 0)]

    def draw(self, bins: np.ndarray, step: float, rng: np.random.Generator) -> np.ndarray:
        lows, highs, draws = self.lows[bins], self.highs[bins], rng.random(len(bins))
        if not step:
            return lows + draws * (highs - lows)
        values = lows
        coarsest = np.searchsorted(np.cumsum(self.heaping)[:-1], rng.random(len(bins)))
        for at in np.union1d(0, np.flatnonzero(self.heaping)):
            grain = HEAPS[at] * step
            first, last = np.ceil((lows - step / 4) / grain), np.floor((highs + step / 4) / grain)
            rounded = (first + np.floor(draws * (last - first + 1))) * grain
            values = np.where((coarsest >= at) & (first <= last), rounded, values)
        return values

    @cached_property
    def middles(self) -> np.ndarray:
        return self.lows / 2 + self.highs / 2

    @cached_property
    def edges(self) -> np.ndarray:
        """The normal score at which each bin starts, and at which the last one ends."""
        shares = np.append(0, np.cumsum(self.counts)) / self.counts.sum()
        return np.clip(ndtri(np.minimum(shares, 1)), -_FAR, _FAR).astype(np.float32)

    @cached_property
    def centres(self) -> np.ndarray:
        return ndtri((np.cumsum(self.counts) - self.counts / 2) / self.counts.sum())

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Map values, on the grid or off it, smoothly to normal scores."""
        return np.interp(values, self.middles, self.centres)


def _smoothed(lows: np.ndarray, highs: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Even out the bumps that chance explains. In a small table they are its rows' fingerprint."""
    if len(counts) < 3 * _WINDOW:
        return counts
    widths = np.diff(highs[:-1] / 2 + lows[1:] / 2)
    around = [np.convolve(part, np.ones(_WINDOW), "valid") for part in (counts[1:-1], widths)]
    edge = _WINDOW // 2
    own, expected = counts[1 + edge : -1 - edge], widths[edge:-edge] * around[0] / around[1]
    surprise = (own - expected) ** 2 / np.maximum(np.minimum(own, expected), 1)
    # The median of a squared standard normal is 0.455.
    by_chance = min(0.455 / (np.median(surprise) + 1e-9), 1) * (surprise < 9)
    strength = by_chance / (1 + (counts.sum() / _SMALL_TABLE) ** 2)
    # Rows move only among the bins that are evened out, so true peaks keep their share.
    expected *= (strength * own).sum() / ((strength * expected).sum() or 1)
    return counts + np.pad(strength * (expected - own), 1 + edge)
