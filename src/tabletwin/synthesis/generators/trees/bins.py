"""A number's own distribution, as a grid of quantiles in which frequent values stand alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from tabletwin.privacy.histogram import HEAPS, Histogram, heaping_between
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.stats.compiling import kernel

_FAR = 8.0  # the normal score that stands for infinity
_BLOCK = 256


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
        shares = heaping_between(numbers, bins.lows[bins.lows == bins.highs])
        return cls(bins.lows, bins.highs, bins.counts, shares)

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
        return interpolate(values, self.middles, self.centres)


def interpolate(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """As `np.interp`, which takes five times as long on values that are in no order."""
    if knots.shape != heights.shape or knots.ndim != 1:
        raise ValueError("the knots do not match their heights")
    found, gaps = np.array(values, np.float64), np.diff(knots)
    slopes = np.append(np.diff(heights) / np.where(gaps > 0, gaps, np.inf), 0)
    _interpolate(found.clip(knots[0], knots[-1], out=found), knots, heights, slopes)
    return found


@kernel()
def _interpolate(
    values: np.ndarray, knots: np.ndarray, heights: np.ndarray, slopes: np.ndarray
) -> None:
    """A block of values is bisected in step and with no branch, so none waits for another."""
    places = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(values), _BLOCK):
        own, left = values[start : start + _BLOCK], len(knots)
        places.fill(0)
        while left > 1:
            half = np.uint32(left // 2)
            for i in range(len(own)):
                places[i] += half * (knots[places[i] + half] <= own[i])
            left -= left // 2
        for i in range(len(own)):
            own[i] = heights[places[i]] + slopes[places[i]] * (own[i] - knots[places[i]])
