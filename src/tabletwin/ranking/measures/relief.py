"""ReliefF (Kononenko, 1994), and RReliefF for regression (Robnik-Sikonja and Kononenko, 1997).

A feature scores by differing between near rows whose targets differ, and not between the others.
Nearness depends on all the features, so one that matters only with others is seen.
"""

import numpy as np
from numba import njit

from tabletwin import threads
from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.ranking.problem import Problem

_NEIGHBOURS = 10
_QUERIES_A_BLOCK = 16
_ROWS_A_TILE = 512


class _Space:
    """The features scaled so that two values differ by min(|a - b|, 1), labels included."""

    def __init__(self, problem: Problem, ranked: bool = False) -> None:
        self.problem = problem
        self.columns = np.empty((problem.width, len(problem)), dtype=np.float32)
        # What a gap differs by from anything: as much as two rows at random do.
        self.typical = np.zeros(problem.width, dtype=np.float32)
        for j, values in enumerate(problem.table.values.T):
            if problem.table.features[j].is_label:
                self.columns[j] = problem.groups(j)[0]
                continue
            known = np.sort(values[~np.isnan(values)])
            if ranked and len(known):
                gaps = np.isnan(values)
                values = np.searchsorted(known, values) + np.searchsorted(known, values, "right")
                values = np.where(gaps, np.nan, values)
                known = np.sort(values[~gaps])
            if len(known) and known[0] < known[-1]:
                values, known = ((v - known[0]) / (known[-1] - known[0]) for v in (values, known))
                shares = (2 * np.arange(len(known)) + 1) / len(known) - 1
                self.typical[j] = 2 * np.mean(shares * known)
                self.columns[j] = values
            else:
                self.columns[j] = np.isnan(values)
        self.rows = np.ascontiguousarray(self.columns.T)

    def weigh(self, among: np.ndarray, neighbours: int = _NEIGHBOURS) -> np.ndarray:
        """Score every feature, with nearness judged on the features `among`."""
        target, count = self.problem.target, len(self.problem)
        groups = target.values if target.classes else np.zeros(count, dtype=np.int64)
        columns, typical = self.columns[among], self.typical[among]

        def totals(queries: np.ndarray) -> np.ndarray:
            near = _nearest(columns, typical, groups, max(target.classes, 1), queries, neighbours)
            weights = self._weights(queries, near)
            sums = _differences(
                self.rows, self.typical, queries, near.reshape(len(near), -1), weights
            )
            return np.c_[sums, weights.sum((1, 2))]

        parts = np.array_split(np.arange(count), -(-count // 256))
        unlike, alike = np.sum(threads.each(totals, parts), axis=0)
        return unlike[:-1] / max(unlike[-1], 1e-12) - alike[:-1] / max(alike[-1], 1e-12)

    def _weights(self, queries: np.ndarray, near: np.ndarray) -> np.ndarray:
        """How far each neighbour counts as unlike its query in the target, and how far as alike."""
        target, found = self.problem.target, near >= 0
        share = found / np.maximum(found.sum(2, keepdims=True), 1)
        if target.classes:
            priors = np.bincount(target.values, minlength=target.classes) / len(target)
            own = target.values[queries, None, None]
            alike = np.arange(target.classes)[:, None] == own
            unlike = ~alike * priors[:, None] / (1 - priors[own])
        else:
            unlike = np.abs(target.values[near] - target.values[queries, None, None])
            unlike /= np.ptp(target.values)
            alike = 1 - unlike
        return np.stack([unlike * share, alike * share]).reshape(2, len(queries), -1)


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


def _relieff(problem: Problem) -> np.ndarray:
    return _Space(problem).weigh(np.arange(problem.width))


RELIEFF = Measure(Takes.TABLE, _relieff, most_rows=10_000, most_values=2_000_000)
