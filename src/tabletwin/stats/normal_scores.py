"""A column's way to standard normal scores, and back through a bounded grid of quantiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from tabletwin.tables.encode import MIN_HOLDERS

_QUANTILES = 256
_POINT_MASSES = 512
# Levels stay this far from 0 and 1, where scores are infinite. It is wide enough for float32.
EDGE = 1e-6


def level_spans(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of the column below each value, and the share up to and including it.

    A gap could be anything, so it spans 0 to 1.
    """
    is_present = ~np.isnan(values)
    _, which, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    levels = np.append(0, np.cumsum(counts)) / max(len(which), 1)
    low, high = np.zeros(len(values)), np.ones(len(values))
    low[is_present], high[is_present] = levels[which], levels[which + 1]
    return low, high


def random_scores(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Break ties at random, so that the scores are standard normal whatever the column."""
    return ndtri(rng.uniform(*level_spans(values)).clip(EDGE, 1 - EDGE))


def mean_scores(values: np.ndarray) -> np.ndarray:
    """Give each value the mean of the scores that it spans; a gap gets 0."""
    low, high = level_spans(values)
    return (density(ndtri(low)) - density(ndtri(high))) / (high - low)


def density(scores: np.ndarray) -> np.ndarray:
    return np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class QuantileGrid:
    """A column's quantile function, straight between knots and flat over a frequent value.

    A knot is a value that MIN_HOLDERS rows share or the mean of that many rows, so the grid is
    never the sorted column.
    """

    levels: np.ndarray
    values: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray) -> Self:
        ordered = np.sort(values[~np.isnan(values)])
        rows = len(ordered)
        if rows < MIN_HOLDERS:
            return cls(np.array([0.5]), np.array([ordered.mean()]))
        _, starts, counts = np.unique(ordered, return_index=True, return_counts=True)
        heaviest = np.argsort(-counts, kind="stable")[:_POINT_MASSES]
        masses = np.sort(heaviest[counts[heaviest] >= MIN_HOLDERS])
        firsts, ends = starts[masses], starts[masses] + counts[masses]
        # Even steps in score rather than in level keep the tails in detail.
        reach = -ndtri(1 / rows)
        wanted = (rows * ndtr(np.linspace(-reach, reach, _QUANTILES))).astype(np.int64)

        knots: list[tuple[float, float]] = []
        for start, end in zip([0, *ends], [*firsts, rows], strict=True):
            if end - start >= MIN_HOLDERS:
                knots += _knots_between(ordered, start, end, wanted)
            if end < rows:
                mass_end = np.searchsorted(ordered, ordered[end], side="right")
                knots += [(end, ordered[end]), (float(mass_end), ordered[end])]
        ranks, heights = np.array(knots).T
        return cls(ranks / rows, heights)

    def at(self, levels: np.ndarray) -> np.ndarray:
        return np.interp(levels, self.levels, self.values)

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        return self.at(ndtr(scores))


def _knots_between(
    ordered: np.ndarray, start: int, end: int, wanted: np.ndarray
) -> list[tuple[float, float]]:
    """Return (rank, value) knots for a stretch without point masses, from disjoint windows."""
    last = end - MIN_HOLDERS
    inner = start + (wanted - start) // MIN_HOLDERS * MIN_HOLDERS
    inner = inner[(inner > start) & (inner <= last - MIN_HOLDERS)]
    firsts = np.unique([start, *inner, last if last - start >= MIN_HOLDERS else start])
    windows = ordered[firsts[:, None] + np.arange(MIN_HOLDERS)]
    means = (windows / MIN_HOLDERS).sum(1).clip(windows[:, 0], windows[:, -1])
    # The outer knots are held to the stretch's ends, so the void beside a point mass stays empty.
    return [(start, means[0]), *zip(firsts + MIN_HOLDERS / 2, means, strict=True), (end, means[-1])]
