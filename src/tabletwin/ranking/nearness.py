"""How each feature differs between rows that are near each other over all the features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit

from tabletwin import threads
from tabletwin.ranking.problem import Problem

_QUERIES_A_TASK = 256
_QUERIES_A_BLOCK = 16
_ROWS_A_TILE = 512

# Takes the queries and near[query, group, place]. Gives the weight of each neighbour as unlike its
# query in the target, and its weight as alike.
Weigh = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Contrast(NamedTuple):
    """Each feature's mean difference between rows unlike in the target, and between rows alike."""

    unlike: np.ndarray
    alike: np.ndarray

    @property
    def score(self) -> np.ndarray:
        return self.unlike - self.alike


class Space:
    """The features scaled so that two values differ by min(|a - b|, 1), labels included."""

    def __init__(self, problem: Problem, rescale: Callable[[np.ndarray], np.ndarray]) -> None:
        self.columns = np.empty((problem.width, len(problem)), dtype=np.float32)
        # What a gap differs by from anything: as much as two rows at random do.
        self.typical = np.zeros(problem.width, dtype=np.float32)
        for j, feature in enumerate(problem.table.features):
            if feature.is_categorical:
                self.columns[j] = problem.groups(j)[0]
                continue
            values = rescale(problem.table.values[:, j])
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            self.columns[j] = (values - low) / (high - low) if low < high else np.isnan(values)
            if (gaps := np.isnan(self.columns[j])).any():
                known = np.sort(self.columns[j, ~gaps])
                balance = (2 * np.arange(len(known)) + 1) / len(known) - 1
                self.typical[j] = 2 * np.mean(balance * known)
        self.rows = np.ascontiguousarray(self.columns.T)

    def near_contrast(self, groups: np.ndarray, neighbours: int, weigh: Weigh) -> Contrast:
        """Contrast each row with its nearest `neighbours` in each of the `groups`."""
        size = int(groups.max()) + 1
        return self._contrast(
            lambda queries: _nearest(self.columns, self.typical, groups, size, queries, neighbours),
            weigh,
        )

    def far_contrast(self, partners: int, weigh: Weigh, rng: np.random.Generator) -> Contrast:
        """Contrast each row with other rows at random."""
        count = len(self.rows)
        others = (np.arange(count) + rng.integers(1, count, (partners, count))) % count
        return self._contrast(lambda queries: others.T[queries, None].copy(), weigh)

    def _contrast(self, find: Callable[[np.ndarray], np.ndarray], weigh: Weigh) -> Contrast:
        def totals(queries: np.ndarray) -> np.ndarray:
            near = find(queries)
            weights = (np.stack(weigh(queries, near)) * (near >= 0)).reshape(2, len(queries), -1)
            near = near.reshape(len(queries), -1)
            sums = _differences(self.rows, self.typical, queries, near, weights)
            return np.c_[sums, weights.sum((1, 2))]

        tasks = np.array_split(np.arange(len(self.rows)), -(-len(self.rows) // _QUERIES_A_TASK))
        found = np.sum(threads.each(totals, tasks), axis=0)
        return Contrast(*found[:, :-1] / np.maximum(found[:, -1:], 1e-12))


@njit(cache=True, nogil=True, inline="always")
def _difference(a: np.float32, b: np.float32, typical: np.float32) -> np.float32:
    gap = abs(a - b)
    capped = np.float32(1) if gap > np.float32(1) else gap
    return capped if gap == gap else typical


@njit(cache=True, nogil=True)
def _nearest(
    columns: np.ndarray,
    typical: np.ndarray,
    groups: np.ndarray,
    size: int,
    queries: np.ndarray,
    neighbours: int,
) -> np.ndarray:
    """Return near[query, group, place]: each group's nearest rows, or -1 where it has too few."""
    count = len(groups)
    near = np.full((len(queries), size, neighbours), -1, np.int64)
    for first in range(0, len(queries), _QUERIES_A_BLOCK):
        block = queries[first : first + _QUERIES_A_BLOCK]
        distances = np.zeros((len(block), count), np.float32)
        for start in range(0, count, _ROWS_A_TILE):
            for j in range(len(columns)):
                tile, usual = columns[j, start : start + _ROWS_A_TILE], typical[j]
                for q in range(len(block)):
                    value, sums = columns[j, block[q]], distances[q, start : start + _ROWS_A_TILE]
                    for i in range(len(tile)):
                        sums[i] += _difference(tile[i], value, usual)
        for q in range(len(block)):
            least, rows = np.full((size, neighbours), np.inf, np.float32), near[first + q]
            # Starting after the query spreads ties over the rows, and skips the query itself.
            for step in range(block[q] + 1, block[q] + count):
                i = step if step < count else step - count
                group, distance, at = groups[i], distances[q, i], neighbours - 1
                if distance < least[group, at]:
                    while at and distance < least[group, at - 1]:
                        least[group, at], rows[group, at] = (
                            least[group, at - 1],
                            rows[group, at - 1],
                        )
                        at -= 1
                    least[group, at], rows[group, at] = distance, i
    return near


@njit(cache=True, nogil=True)
def _differences(
    rows: np.ndarray,
    typical: np.ndarray,
    queries: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Sum each feature's differences between queries and neighbours, under both weightings."""
    sums = np.zeros((2, len(typical)))
    for side in range(2):
        total = sums[side]
        for q in range(len(queries)):
            for place in range(near.shape[1]):
                weight = weights[side, q, place]
                if weight:
                    query, neighbour = rows[queries[q]], rows[near[q, place]]
                    for j in range(len(typical)):
                        total[j] += weight * _difference(query[j], neighbour[j], typical[j])
    return sums
