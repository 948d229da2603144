"""Exact nearest rows, where two rows are as far apart as the sum of min(|a - b|, 1) over columns.

Categories are whole numbers, so any two differ by 1; with numbers scaled to their range and
missing values far away, this is Gower's distance times the number of columns. Rows are sorted into
blocks of similar rows, and a block whose bounding box is too far from a query is never opened.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numba import njit

from tabletwin import threads

_BLOCK = 128
_QUERIES_AT_ONCE = 128
_KEY_BITS = 62


@dataclass(frozen=True)
class Neighbours:
    """For each query, its nearest rows in order. Where rows run out, the distance is infinite."""

    distances: np.ndarray
    rows: np.ndarray

    @property
    def nearest(self) -> np.ndarray:
        return self.distances[:, 0]

    def merged(self, other: Self) -> Self:
        distances = np.hstack([self.distances, other.distances])
        best = np.argsort(distances, axis=1, kind="stable")[:, : self.distances.shape[1]]
        rows = np.hstack([self.rows, other.rows])
        return type(self)(*(np.take_along_axis(one, best, 1) for one in (distances, rows)))


class Index:
    """Rows to search among. A query passes over the rows that have its own owner."""

    def __init__(self, points: np.ndarray, owners: np.ndarray | None = None) -> None:
        rows = len(points)
        order = _similar_together(points)
        order = np.append(order, np.repeat(order[-1:], -rows % _BLOCK))
        columns = np.take(_in_fours(points, "F").T, order, axis=1)
        columns = columns.reshape(len(columns), -1, _BLOCK)
        self._lows, self._highs = columns.min(2), columns.max(2)
        self._blocks = np.ascontiguousarray(columns.transpose(1, 0, 2))
        self._order = order
        self._owners = np.full(rows, -1) if owners is None else owners[order[:rows]]

    def search(
        self, queries: np.ndarray, count: int, owners: np.ndarray | None = None
    ) -> Neighbours:
        queries = _in_fours(queries, "C")
        whose = np.full(len(queries), -2) if owners is None else np.ascontiguousarray(owners)
        distances = np.full((len(queries), count), np.inf, dtype=np.float32)
        rows = np.zeros((len(queries), count), dtype=np.int64)

        def work(start: int) -> None:
            part = slice(start, start + _QUERIES_AT_ONCE)
            index = self._blocks, self._lows, self._highs, self._owners
            _search(*index, queries[part], whose[part], distances[part], rows[part])

        threads.each(work, range(0, len(queries), _QUERIES_AT_ONCE))
        return Neighbours(distances, self._order[rows])


def _in_fours(points: np.ndarray, order: Literal["C", "F"]) -> np.ndarray:
    """Add columns of zeros, as the search takes four columns at a time."""
    rows, width = points.shape
    padded = np.zeros((rows, width + -width % 4), dtype=np.float32, order=order)
    padded[:, :width] = points
    return padded


def _similar_together(points: np.ndarray) -> np.ndarray:
    """Order rows along a curve that halves each column in turn, the widest columns first."""
    sample = points[:: max(len(points) // 2000, 1)]
    eighths = np.sort(sample, axis=0)[len(sample) * np.arange(1, 16, 2) // 16]
    medians = np.median(sample, axis=0)
    spread = np.minimum(np.abs(sample - np.roll(sample, len(sample) // 2, axis=0)), 1).mean(0)
    widest = np.argsort(-spread, kind="stable")[:_KEY_BITS]
    key, bits = np.zeros(len(points), dtype=np.int64), 0
    halves = [[medians], [eighths[1], eighths[5]], list(eighths[::2])]
    for cuts in halves:
        for j in widest[: _KEY_BITS - bits]:
            is_upper = np.zeros(len(points), dtype=bool)
            for cut in {float(one[j]) for one in cuts}:
                is_upper ^= points[:, j] > cut
            key += key + is_upper
            bits += 1
    return np.argsort(key)


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _search(
    blocks: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    owners: np.ndarray,
    queries: np.ndarray,
    whose: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    count, width, size = blocks.shape
    last = distances.shape[1] - 1
    zero, one = np.float32(0), np.float32(1)
    bounds, sums = np.zeros((len(queries), count), np.float32), np.empty(size, np.float32)
    likeliest = np.zeros(len(queries), np.int64)
    for q in range(len(queries)):
        for j in range(width):
            value = queries[q, j]
            for b in range(count):
                outside = max(max(lows[j, b] - value, value - highs[j, b]), zero)
                bounds[q, b] += min(outside, one)
        for b in range(count):
            if bounds[q, b] < bounds[q, likeliest[q]]:
                likeliest[q] = b
    # Each query opens its likeliest block first. Then each block, once in the cache, serves all.
    for step in range(-1, count):
        for q in range(len(queries)):
            b, worst = likeliest[q] if step < 0 else step, distances[q, last]
            if bounds[q, b] >= worst or step == likeliest[q]:
                continue
            for i in range(size):
                sums[i] = zero
            for j in range(0, width, 4):
                query = queries[q]
                v0, v1, v2, v3 = query[j], query[j + 1], query[j + 2], query[j + 3]
                c0, c1, c2, c3 = blocks[b, j], blocks[b, j + 1], blocks[b, j + 2], blocks[b, j + 3]
                for i in range(size):
                    first = min(abs(c0[i] - v0), one) + min(abs(c1[i] - v1), one)
                    sums[i] += first + (min(abs(c2[i] - v2), one) + min(abs(c3[i] - v3), one))
            nearer = 0
            for i in range(size):
                nearer += sums[i] < worst
            for i in range(min(size, len(owners) - b * size) if nearer else 0):
                if sums[i] < worst and owners[b * size + i] != whose[q]:
                    at = last
                    while at > 0 and distances[q, at - 1] > sums[i]:
                        distances[q, at], rows[q, at] = distances[q, at - 1], rows[q, at - 1]
                        at -= 1
                    distances[q, at], rows[q, at] = sums[i], b * size + i
                    worst = distances[q, last]


@njit(cache=True, nogil=True)
def interpolate(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """`np.interp` on two knots or more, several times faster for values in no order."""
    found = np.empty(len(values))
    for row in range(len(values)):
        value, at, span = min(max(values[row], knots[0]), knots[-1]), 0, len(knots) - 1
        while span > 1:
            half = span >> 1
            at += half * (knots[at + half] <= value)
            span -= half
        along = (value - knots[at]) / (knots[at + 1] - knots[at])
        found[row] = heights[at] + along * (heights[at + 1] - heights[at])
    return found
