"""A number's own distribution, as a grid of quantiles in which frequent values stand alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from tabletwin.tables.encode import MIN_HOLDERS

_MAX_SLICES = 256
_ROWS_A_SLICE = 40
_ALONE_SHARE = 0.0003
_WINDOW = 7
_SMALL_TABLE = 10_000
_FAR = 8.0  # the normal score that stands for infinity
# People round what they write down. In steps, these are the multiples that they round to.
_GRAINS = np.array([1, 5, 10, 50, 100, 500, 1000, 5000, 10_000])
_LEAST_HEAPING = 0.03


@dataclass(frozen=True)
class Slices:
    """Slice i holds about `counts[i]` rows, spread evenly from `lows[i]` to `highs[i]`.

    `heaping` is the share of such spread rows that were rounded to each grain.
    """

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray
    heaping: np.ndarray

    @classmethod
    def of_labels(cls, codes: np.ndarray, order: np.ndarray) -> Self:
        counts = np.bincount(codes.astype(np.int64))[order.astype(np.int64)]
        return cls(order, order, counts.astype(np.float64), np.ones(1))

    @classmethod
    def of_numbers(cls, values: np.ndarray, people: np.ndarray, step: float) -> Self:
        distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        holders = np.bincount(np.unique(people * len(distinct) + which) % len(distinct))
        wanted = int(np.clip(len(values) // _ROWS_A_SLICE, 4, _MAX_SLICES))
        stands_alone = (holders >= MIN_HOLDERS) & (counts >= _ALONE_SHARE * len(values))
        alone, rest = distinct[stands_alone], np.repeat(distinct, counts * ~stands_alone)
        grid = _quantiles(rest, max(len(values) // wanted, MIN_HOLDERS))
        # Halfway to the next possible value, so that float error cannot move a value across.
        after = alone + step / 2 if step else np.nextafter(alone, np.inf)
        starts = np.unique(np.concatenate([distinct[:1], grid, alone, after]))
        totals = np.bincount(np.searchsorted(starts, distinct, "right") - 1, counts, len(starts))
        lows = np.where(np.isin(starts, after), starts + step / 2, starts)
        highs = np.minimum(np.append(lows[1:] - step, np.inf), distinct[-1])
        highs = np.where(np.isin(starts, alone), lows, np.maximum(highs, lows))
        is_used = totals > 0
        lows, highs = lows[is_used], highs[is_used]
        return cls(lows, highs, _smoothed(lows, highs, totals[is_used]), _heaping(rest, step))

    def __len__(self) -> int:
        return len(self.counts)

    def of(self, values: np.ndarray, step: float) -> np.ndarray:
        # Labels need not be in the order of their codes.
        order = np.argsort(self.lows, kind="stable")
        return order[
            np.maximum(np.searchsorted(self.lows[order] - step / 4, values, "right") - 1, 0)
        ]

    def draw(self, slices: np.ndarray, step: float, rng: np.random.Generator) -> np.ndarray:
        lows, highs, draws = self.lows[slices], self.highs[slices], rng.random(len(slices))
        if not step:
            return lows + draws * (highs - lows)
        values = lows
        coarsest = np.searchsorted(np.cumsum(self.heaping)[:-1], rng.random(len(slices)))
        for at in np.union1d(0, np.flatnonzero(self.heaping)):
            grain = _GRAINS[at] * step
            first, last = np.ceil((lows - step / 4) / grain), np.floor((highs + step / 4) / grain)
            rounded = (first + np.floor(draws * (last - first + 1))) * grain
            values = np.where((coarsest >= at) & (first <= last), rounded, values)
        return values

    @cached_property
    def middles(self) -> np.ndarray:
        return self.lows / 2 + self.highs / 2

    @cached_property
    def edges(self) -> np.ndarray:
        """The normal score at which each slice starts, and at which the last one ends."""
        shares = np.append(0, np.cumsum(self.counts)) / self.counts.sum()
        return np.clip(ndtri(np.minimum(shares, 1)), -_FAR, _FAR).astype(np.float32)

    @cached_property
    def centres(self) -> np.ndarray:
        return ndtri((np.cumsum(self.counts) - self.counts / 2) / self.counts.sum())

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Map values, on the grid or off it, smoothly to normal scores."""
        return np.interp(values, self.middles, self.centres)


def _quantiles(ordered: np.ndarray, spacing: int) -> np.ndarray:
    """Take every `spacing`th value, and more towards the ends, where density changes fastest."""
    ends = MIN_HOLDERS * np.array([1, 2, 3, 4, 6, 9, 13, 20, 30, 45, 70, 100, 150, 225])
    ends = ends[ends <= 2.5 * spacing]
    inner = np.arange(3 * spacing, len(ordered) - 2.9 * spacing, spacing).astype(np.int64)
    ranks = np.concatenate([ends, inner, len(ordered) - ends])
    return ordered[ranks[(ranks >= MIN_HOLDERS) & (ranks <= len(ordered) - MIN_HOLDERS)]]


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
    # Rows move only among the slices that are evened out, so true peaks keep their share.
    expected *= (strength * own).sum() / ((strength * expected).sum() or 1)
    return counts + np.pad(strength * (expected - own), 1 + edge)


def _heaping(values: np.ndarray, step: float) -> np.ndarray:
    if not step or len(values) < 100:
        return np.ones(1)
    steps = np.rint(values / step)
    divisible = np.array([(steps % grain == 0).mean() for grain in _GRAINS])
    # A value rounded to one grain is a multiple of a coarser one by chance.
    shares = np.linalg.solve(np.minimum(_GRAINS[None] / _GRAINS[:, None], 1), divisible)
    shares[shares < max(_LEAST_HEAPING, 2 / len(values) ** 0.5)] = 0
    return shares / shares.sum() if shares.any() else np.ones(1)
