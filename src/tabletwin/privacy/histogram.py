"""The one grid on which a real column's distribution is stored and drawn from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.privacy.rounding import just_above
from tabletwin.privacy.smoothing import smoothed_counts, usual_counts
from tabletwin.privacy.threshold import MIN_HOLDERS

_MAX_BINS, _ROWS_A_BIN = 256, 40
# A shared value is a point mass if it also has this share of the rows.
_POINT_SHARE = 0.0003
# Bins are narrower towards the ends, where density changes fastest.
_TAIL_RANKS = MIN_HOLDERS * np.array([1, 2, 3, 4, 6, 9, 13, 20, 30, 45, 70, 100, 150, 225])
# In steps, the coarser grids that a column may keep to, as bathrooms do to quarters.
_GRAINS = np.outer(10.0 ** np.arange(7), [1, 2, 5, 25]).ravel()
_ON_GRAIN = 0.9
# People round what they write down. In steps, these are the multiples that they round to.
HEAPS = np.array([1, 5, 10, 50, 100, 500, 1000, 5000, 10_000])
_LEAST_HEAPING = 0.03
_LEAST_HEAPED, _MOST_HEAPED = 100, 200
# A column of fewer values may be a set of codes, whose counts have nothing to do with each other.
_LEAST_DISTINCT = 25
# Where values hold fewer rows than this on average, it is chance which of them are shared.
_LEAST_USUAL = 15


@dataclass(frozen=True)
class Histogram:
    """Bin i holds about `counts[i]` rows, spread evenly from `lows[i]` to `highs[i]`.

    Values that more people share than chance explains are point masses. All other rows form a
    background whose bins each hold enough people. A background bin is spread over the spaces
    between the point masses within it, whether or not anybody is in a space, so that no space
    shows who is there.
    """

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray

    @classmethod
    def learn(cls, numbers: RealNumbers) -> Self:
        feature = replace(numbers.feature, period=None)
        numbers = RealNumbers(feature, feature.rounded(numbers.values), numbers.people).capped()
        is_point = is_shared(numbers.holders) & (
            numbers.counts >= _POINT_SHARE * len(numbers.values)
        )
        grain, counts = _grain(numbers), numbers.counts.astype(float)
        # One very common value, such as zero, says little of how the others were rounded.
        heaped = heaping(
            numbers.distinct.repeat(numbers.counts.clip(max=_MOST_HEAPED)), feature.step
        )
        if grain and len(counts) >= _LEAST_DISTINCT:
            steps = np.rint(numbers.distinct / feature.step).astype(np.int64)
            heaps, spacing = HEAPS[np.flatnonzero(heaped)], round(grain / feature.step)
            usual = usual_counts(steps, counts, np.flatnonzero(is_point), heaps, spacing)
            is_point &= ~(usual < _LEAST_USUAL)
            is_even = is_point & ~np.isnan(usual)
            counts[is_even] = usual[is_even] * counts[is_even].sum() / (usual[is_even].sum() or 1)
        points = numbers.distinct[is_point]
        rest = _background(numbers, is_point, grain, heaped)
        parts = np.hstack([np.array([points, points, counts[is_point]]), rest])
        lows, highs, counts = parts[:, np.argsort(parts[0])]
        if len(points) > max(len(counts), _LEAST_DISTINCT) / 2:
            counts[1:-1] = smoothed_counts(counts[1:-1], np.diff(highs[:-1] / 2 + lows[1:] / 2))
        return cls(lows, highs, counts)


@dataclass(frozen=True)
class Quantiles:
    """A histogram's quantile function: straight within a bin, and flat over a point mass."""

    levels: tuple[float, ...]
    values: tuple[float, ...]

    @classmethod
    def learn(cls, numbers: RealNumbers) -> Self:
        bins = Histogram.learn(numbers)
        if not len(bins.counts):
            return cls((0.0,), (0.0,))
        # Draws are rounded to the step, so a bin's first and last values reach half a step out.
        margin = np.where(bins.highs > bins.lows, 0.499 * numbers.feature.step, 0)
        edges = np.append(0, np.cumsum(bins.counts)) / bins.counts.sum()
        values = np.column_stack([bins.lows - margin, bins.highs + margin]).ravel()
        return cls(tuple(edges.clip(0, 1).repeat(2)[1:-1].tolist()), tuple(values.tolist()))

    def at(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, self.levels, self.values)

    def share_below(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.values, self.levels)

    def level_spans(self, values: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest and the highest level whose quantile rounds to each value."""
        reach = np.maximum(step / 2, np.spacing(np.abs(values)))
        return self.share_below(values - reach), self.share_below(values + reach)

    @property
    def points(self) -> np.ndarray:
        """The values that are point masses."""
        values = np.array(self.values)
        return values[1:][np.diff(values) == 0]


def _background(
    numbers: RealNumbers, is_point: np.ndarray, grain: float, heaped: np.ndarray
) -> np.ndarray:
    """Return the lows, highs and counts of the bins that lie between the point masses."""
    feature, points = numbers.feature, numbers.distinct[is_point]
    rest = numbers.take(np.repeat(~is_point, numbers.counts))
    low, high = rest.bounds
    if np.isnan(low):
        return np.empty((3, 0))
    # A tail runs on to where it was capped, but not to a value that many hold, such as a code.
    is_cap = is_point & (numbers.holders < 2 * MIN_HOLDERS)
    low = points[0] if is_cap[0] and (points < low).sum() == 1 else low
    high = points[-1] if is_cap[-1] and (points > high).sum() == 1 else high
    cuts = rest.cuts_near(_ranks(len(rest.values), len(numbers.values)))
    cuts = cuts[(low < cuts) & (cuts <= high)]
    held = np.diff(np.searchsorted(rest.values, cuts), prepend=0, append=len(rest.values))

    lows = np.unique(np.r_[low, cuts, points, just_above(feature, points)])
    lows = lows[(low <= lows) & (lows <= high)]
    highs = np.append(-just_above(feature, -lows[1:]) + 0.0, high)
    is_space = ~np.isin(lows, points)
    lows, highs = lows[is_space], highs[is_space]
    bins = np.searchsorted(cuts, lows, side="right")

    sizes = highs - lows + 1e-300
    if grain:
        first, points = _multiples(lows, highs, grain)
        lows, highs = feature.rounded(first * grain), feature.rounded((first + points - 1) * grain)
        # Rows that were rounded can only lie in the spaces that have a round value left.
        sizes = _LEAST_HEAPING * points * grain
        for at in np.flatnonzero(heaped):
            heap = max(HEAPS[at] * feature.step, grain)
            sizes += heaped[at] * heap * _multiples(lows, highs, heap)[1] * (points > 0)
    widths = np.maximum(np.bincount(bins, sizes, len(held)), 1e-300)
    counts = smoothed_counts(held.astype(float), widths)[bins] * sizes / widths[bins]
    return np.array([lows, highs, counts])[:, counts > 1e-6]


def heaping(values: np.ndarray, step: float) -> np.ndarray:
    """Return the share of the values that were rounded to each of the `HEAPS`."""
    if not step or len(values) < _LEAST_HEAPED:
        return np.ones(1)
    steps = np.rint(values / step)
    divisible = np.array([(steps % heap == 0).mean() for heap in HEAPS])
    # A value rounded to one multiple is a coarser one by chance.
    shares = np.linalg.solve(np.minimum(HEAPS[None] / HEAPS[:, None], 1), divisible)
    shares[shares < max(_LEAST_HEAPING, 2 / len(values) ** 0.5)] = 0
    return shares / shares.sum() if shares.any() else np.ones(1)


def heaping_between(numbers: RealNumbers, points: np.ndarray) -> np.ndarray:
    """That of the values between point masses or, if they are too few, of the distinct values."""
    spread = numbers.values[~np.isin(numbers.values, points)]
    return heaping(
        spread if len(spread) >= _LEAST_HEAPED else numbers.distinct, numbers.feature.step
    )


def _multiples(lows: np.ndarray, highs: np.ndarray, grain: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each space's first multiple of `grain`, in grains, and how many it has."""
    first, last = np.ceil(lows / grain - 1e-6), np.floor(highs / grain + 1e-6)
    return first, np.maximum(last - first + 1, 0)


def _ranks(rows: int, all_rows: int) -> np.ndarray:
    spacing = max(all_rows // np.clip(all_rows // _ROWS_A_BIN, 4, _MAX_BINS), MIN_HOLDERS)
    ends = _TAIL_RANKS[2.5 * spacing >= _TAIL_RANKS]
    inner = np.arange(3 * spacing, rows - 2.9 * spacing, spacing).astype(np.int64)
    ranks = np.concatenate([ends, inner, rows - ends])
    return ranks[(ranks > 0) & (ranks < rows)]


def _grain(numbers: RealNumbers) -> float:
    """Return the coarsest grid that nearly all distinct values lie on; 0 for full floats."""
    step, distinct = numbers.feature.step, numbers.distinct
    if not step or np.abs(distinct).max() > 1e9 * step:
        return step if step and np.abs(distinct).max() < 1e15 * step else 0.0
    steps = np.rint(np.random.default_rng(0).permutation(distinct)[:500] / step)
    return step * _GRAINS[(steps % _GRAINS[:, None] == 0).mean(axis=1) >= _ON_GRAIN].max()
