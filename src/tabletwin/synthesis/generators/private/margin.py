"""One column's noisy histogram: narrow cells to draw values from, and bins to model jointly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# The most bins at each resolution. One of the finest holds this many times the noise, or more.
_LEVELS, _LEAST_SIGNAL = (24, 12, 6, 3), 3
_MOST_CATEGORY_BINS = 64
# From one stretch of a tail to the next, the rows beyond fall by this factor.
_FALL = 2.5
# How much longer each stretch is than the last: 1 in an exponential tail, and 0.8 in a normal one.
_GROWTHS = (1.1, 1.4)


@dataclass(frozen=True)
class Margin:
    """A cell holds the multiples of `step` from one edge up to the next, counted in steps.

    One more cell, the last, holds the missing values. Category i is the number i.
    """

    step: float
    edges: np.ndarray
    counts: np.ndarray
    # Each cell's bin.
    bins: np.ndarray

    @property
    def has_missing(self) -> bool:
        return bool(self.counts[-1] > 0)

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.edges[0] * self.step), float((self.edges[-1] - 1) * self.step)

    def bins_of(self, values: np.ndarray) -> np.ndarray:
        return self.bins[cells_of(values, self.step, self.edges)].astype(np.uint8)

    def draw(self, bins: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Spread each bin's rows evenly over its cells, in random order."""
        values = np.empty(len(bins))
        lows, widths = np.append(self.edges[:-1], np.nan), np.append(np.diff(self.edges), 1)
        for number in np.unique(bins):
            rows, cells = np.flatnonzero(bins == number), np.flatnonzero(self.bins == number)
            shares = np.append(0, np.cumsum(self.counts[cells] + 1e-9))
            lots = (rng.permutation(len(rows)) + rng.random()) / len(rows) * shares[-1]
            positions = np.interp(lots, shares, np.arange(len(shares))).clip(max=len(cells) - 1e-9)
            within, chosen = np.modf(positions)
            chosen = cells[chosen.astype(int)]
            values[rows] = lows[chosen] + np.floor(within * widths[chosen])
        return values * self.step


@dataclass(frozen=True)
class MeasuredMargin:
    margin: Margin
    # Of each bin's noisy count.
    variances: np.ndarray
    # The groups of the bins at each resolution, finest first.
    levels: tuple[np.ndarray, ...]
    is_ordered: bool

    @classmethod
    def of(
        cls,
        step: float,
        edges: np.ndarray,
        counts: np.ndarray,
        variances: np.ndarray,
        *,
        is_ordered: bool,
    ) -> Self:
        """Group the cells. Missing values stay apart at every resolution."""
        present, least = counts[:-1], _LEAST_SIGNAL * np.sqrt(np.median(variances))
        if is_ordered:
            groupings = _merged_neighbours(present, least)
        else:
            ranks = np.argsort(np.argsort(-present, kind="stable"))
            most = min(max(int(np.count_nonzero(present > least)) + 1, 3), _MOST_CATEGORY_BINS)
            sizes = (most, *(size for size in _LEVELS if size < most))
            groupings = [np.minimum(ranks, size - 1) for size in sizes]
        if not present.any():
            groupings = [np.zeros(len(counts), int)]
        else:
            # Where none were found, the few that there may be count as the commonest value.
            missing = (g.max() + 1 if counts[-1] else g[present.argmax()] for g in groupings)
            groupings = list(map(np.append, groupings, missing))
        bins, levels = groupings[0], list[np.ndarray]()
        firsts = np.unique(bins, return_index=True)[1]
        for groups in groupings:
            if not levels or groups.max() < 0.75 * levels[-1].max():
                levels.append(groups[firsts])
        return cls(
            Margin(step, edges, counts, bins),
            np.bincount(bins, variances),
            tuple(levels),
            is_ordered,
        )


def cells_of(values: np.ndarray, step: float, edges: np.ndarray) -> np.ndarray:
    """A value beyond the edges counts in the nearest cell."""
    with np.errstate(over="ignore"):
        cells = np.searchsorted(edges[1:-1], np.rint(values / step), side="right")
    return np.where(np.isnan(values), len(edges) - 1, cells)


def with_long_tail(
    edges: np.ndarray, counts: np.ndarray, variances: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spread the last cell, which holds all that the noise hid, as the rows before it thin out.

    Only a tail that is plainly longer than exponential is carried on, and never past `limit`.
    """
    beyond = np.append(np.cumsum(counts[::-1])[::-1], 0)
    least = max(counts[-1], beyond[0] / 50)
    # A spike at the end is a cap, and a last cell with much of the column is no tail.
    if edges[-1] - edges[-2] == 1 or least * _FALL**2 > 0.6 * beyond[0] or counts[-1] < _FALL:
        return edges, counts, variances
    marks = np.interp(-np.log(least * _FALL ** np.arange(3)), -np.log(beyond[:-1]), edges[:-1])
    last, before = -np.diff(marks)
    # The side that faces zero is short wherever a column has one sign.
    limit = min(limit, 1) if edges[-1] <= 1 else limit
    if last < _GROWTHS[0] * before or before < 1:
        return edges, counts, variances
    growth = min(last / before, _GROWTHS[1])
    turns = np.arange(max(int(np.log(counts[-1] / 2) / np.log(_FALL)), 1))
    lengths = last * growth ** (turns + 1 + np.log(least / counts[-1]) / np.log(_FALL))
    tail = np.unique(np.minimum(edges[-2] + np.ceil(np.cumsum(lengths)), max(limit, edges[-1])))
    shares = -np.diff(_FALL ** -turns[: len(tail)], append=0)
    return (
        np.append(edges[:-1], tail),
        np.append(counts[:-1], counts[-1] * shares),
        np.append(variances[:-1], variances[-1] * shares),
    )


def _merged_neighbours(counts: np.ndarray, least: float) -> list[np.ndarray]:
    """Join the lightest two neighbours again and again. A spike stays alone the longest."""
    groups, groupings = np.arange(len(counts)), []
    for size in _LEVELS:
        while groups[-1]:
            totals = np.bincount(groups, counts)
            joined = totals[:-1] + totals[1:]
            if len(totals) <= size:
                floor = least if len(totals) > 3 else 1e-9
                is_light = np.minimum(totals[:-1], totals[1:]) < floor
                if not is_light.any():
                    break
                joined[~is_light] = np.inf
            groups = groups - (groups > joined.argmin())
        groupings.append(groups)
    return groupings
