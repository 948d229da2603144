"""Measures on nearest neighbours, which see a feature that matters only together with others.

A feature scores by differing between neighbours whose targets differ (misses), and not between
those whose targets agree (hits).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tabletwin import threads
from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem, ranked
from tabletwin.stats.neighbours import Index
from tabletwin.stats.targets import Target

_RELIEFF_NEIGHBOURS = 10
_PARTNERS = 30
# A feature is locally constant if neighbours differ in it by less than this share of what any
# two rows do.
_LOCALLY_CONSTANT = 0.2
# A column's share of the noise that breaks ties: just above float32's rounding of a distance.
_JITTER = 1e-6
_VALUES_A_BLOCK = 500_000

# Each neighbour's weight as a miss and as a hit, from the queries and near[query, group, k].
_Weights = tuple[np.ndarray, np.ndarray]
_Weigh = Callable[[np.ndarray, np.ndarray], _Weights]


class _GowerSpace:
    """The features scaled so that two values differ by min(|a - b|, 1), categories included."""

    def __init__(self, problem: Problem, rescale: Callable[[np.ndarray], np.ndarray]) -> None:
        self.problem = problem
        self.rows = np.empty((len(problem), problem.width), dtype=np.float32)
        # What a missing number differs by from anything: as much as two rows at random do.
        self.typical = np.ones(problem.width, dtype=np.float32)
        for j, feature in enumerate(problem.table.features):
            if feature.is_categorical:
                self.rows[:, j] = problem.codes(j)[0]
                continue
            values = rescale(problem.table.values[:, j])
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            values = (values - low) / (high - low) if low < high else np.isnan(values)
            self.rows[:, j] = values
            if (is_missing := np.isnan(values)).any():
                known = np.sort(values[~is_missing])
                balance = (2 * np.arange(len(known)) + 1) / len(known) - 1
                self.typical[j] = 2 * np.mean(balance * known)

    def nearest(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Return near[row, group, k]: each group's nearest other rows, or -1 where they run out."""
        # The index puts a missing value 1 away. A second column charges the values that are present
        # 1 - typical more, which orders the rows as if it were `typical` away.
        is_partial = np.isnan(self.rows).any(0)
        unknown = self.rows[:, is_partial] * 0
        surcharge = np.nan_to_num(unknown + 1 - self.typical[is_partial])
        # Without noise, all of a pattern's rows would choose the same few among tied neighbours.
        noise = self.problem.rng(count).random(len(groups), np.float32)
        noise *= _JITTER * self.problem.width
        points = np.nan_to_num(np.c_[self.rows, surcharge, noise], nan=2)
        queries = np.nan_to_num(np.c_[self.rows, unknown, noise], nan=-2)
        near, everyone = np.full((len(groups), groups.max() + 1, count), -1), np.arange(len(groups))
        for group in np.unique(groups):
            members = everyone[groups == group]
            found = Index(points[members], members).search(queries, count, everyone)
            near[:, group] = np.where(np.isfinite(found.distances), members[found.rows], -1)
        return near

    def contrast(self, near: np.ndarray, weigh: _Weigh) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's mean difference over the misses, and over the hits."""

        def totals(queries: np.ndarray) -> np.ndarray:
            partners = near[queries]
            weights = (np.stack(weigh(queries, partners)) * (partners >= 0)).reshape(2, -1)
            apart = self.rows.take(partners.reshape(len(queries), -1), axis=0)
            apart -= self.rows[queries, None]
            np.minimum(np.abs(apart, out=apart), 1, out=apart)
            np.copyto(apart, self.typical, where=np.isnan(apart))
            sums = weights.astype(np.float32) @ apart.reshape(partners.size, -1)
            return np.c_[sums, weights.sum(1)]

        step = max(_VALUES_A_BLOCK // (near[0].size * self.problem.width), 1)
        blocks = np.split(np.arange(len(near)), range(step, len(near), step))
        found = np.sum(threads.each(totals, blocks), axis=0)
        return tuple(found[:, :-1] / np.maximum(found[:, -1:], 1e-12))

    def where_locally_constant(self, near_misses: np.ndarray) -> np.ndarray:
        """In a narrow table, neighbours never differ in a column of few values, however it matters.

        Such a column is scored between rows at random.
        """
        misses, hits = self.contrast_at_random()
        return np.where(near_misses < _LOCALLY_CONSTANT * misses, misses - hits, -np.inf)

    def contrast_at_random(self) -> tuple[np.ndarray, np.ndarray]:
        rows, rng = len(self.rows), self.problem.rng()
        others = (np.arange(rows) + rng.integers(1, rows, (_PARTNERS, rows))) % rows
        return self.contrast(others.T[:, None], _by_agreement(self.problem))


def _relieff(problem: Problem) -> np.ndarray:
    """ReliefF (Kononenko, 1994); RReliefF for numbers (Robnik-Sikonja and Kononenko, 1997)."""
    space, is_categorical = _GowerSpace(problem, np.asarray), problem.table.is_categorical

    def contrast(target: Target) -> tuple[np.ndarray, np.ndarray]:
        groups = target.values if target.classes else np.zeros(len(target), dtype=np.int64)
        weigh = partial(_by_class if target.classes else _by_distance, target)
        return space.contrast(space.nearest(groups, _RELIEFF_NEIGHBOURS), weigh)

    misses, hits = contrast(problem.target)
    if not is_categorical.any():
        return misses - hits
    # A small class's neighbours are farther away, which alone would favour categorical columns.
    by_chance = np.subtract(*contrast(problem.target.take(problem.rng().permutation(len(problem)))))
    corrected = np.maximum(misses - hits - by_chance, space.where_locally_constant(misses))
    return np.where(is_categorical, corrected, misses - hits)


def _neighbours(problem: Problem) -> np.ndarray:
    """Relief on ranks, blind to the target in choosing neighbours.

    Neither outliers nor unequal classes then bias it.
    """
    space, one_group = _GowerSpace(problem, ranked), np.zeros(len(problem), dtype=np.int64)
    misses, hits = space.contrast(space.nearest(one_group, _PARTNERS), _by_agreement(problem))
    # The closer that neighbours lie in a feature, the less of its effect they can show, and the
    # more its score between rows at random counts.
    far_misses, far_hits = space.contrast_at_random()
    spread = misses / np.maximum(far_misses, 1e-12)
    unseen = np.interp(spread, [_LOCALLY_CONSTANT, 1], [1, 0])
    return misses - hits + unseen * (far_misses - far_hits)


def _by_class(target: Target, queries: np.ndarray, near: np.ndarray) -> _Weights:
    priors = np.bincount(target.values) / len(target)
    own = target.values[queries, None, None]
    alike = np.arange(len(priors))[:, None] == own
    unlike = ~alike * priors[:, None] / (1 - priors[own])
    found = np.maximum((near >= 0).sum(2, keepdims=True), 1)
    return unlike / found, alike / found


def _by_distance(target: Target, queries: np.ndarray, near: np.ndarray) -> _Weights:
    values = target.values
    unlike = np.abs(values[near] - values[queries, None, None]) / np.ptp(values)
    return unlike, 1 - unlike


def _by_agreement(problem: Problem) -> _Weigh:
    """Two rows are alike as far as their targets lie on the same side of the mean."""
    target = problem.target
    outcomes = problem.outcomes if target.classes else ranked(target.values)[:, None]
    centred = outcomes - outcomes.mean(0)

    def weigh(queries: np.ndarray, near: np.ndarray) -> _Weights:
        agreement = np.einsum("qo,qgno->qgn", centred[queries], centred[near])
        return np.maximum(-agreement, 0), np.maximum(agreement, 0)

    return weigh


RELIEFF = Measure(Input.TABLE, _relieff, most_rows=10_000, most_values=2_000_000)
NEIGHBOURS = Measure(Input.TABLE, _neighbours, most_rows=5_000, most_values=1_500_000)
