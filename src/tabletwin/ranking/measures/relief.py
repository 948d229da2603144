"""Measures on near rows, which see a feature that matters only together with others.

A feature scores by differing between neighbours whose targets differ, and not between the rest.
"""

from functools import partial

import numpy as np

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.ranking.nearness import Contrast, Space, Weigh
from tabletwin.ranking.problem import Problem, ranked
from tabletwin.stats.targets import Target

_RELIEFF_NEIGHBOURS = 10
_PARTNERS = 30
# A feature is settled if near rows differ in it by less than this share of what any two rows do.
_SETTLED = 0.2


def _relieff(problem: Problem) -> np.ndarray:
    """ReliefF (Kononenko, 1994); RReliefF for numbers (Robnik-Sikonja and Kononenko, 1997)."""
    space, is_categorical = Space(problem, np.asarray), problem.table.is_categorical

    def contrast(target: Target) -> Contrast:
        groups = target.values if target.classes else np.zeros(len(target), dtype=np.int64)
        weigh = partial(_by_class if target.classes else _by_distance, target)
        return space.near_contrast(groups, _RELIEFF_NEIGHBOURS, weigh)

    near = contrast(problem.target)
    if not is_categorical.any():
        return near.score
    # A small class's neighbours are farther away, which alone would favour columns of labels.
    by_chance = contrast(problem.target.take(problem.rng().permutation(len(problem)))).score
    for_labels = np.maximum(near.score - by_chance, _where_settled(near, space, problem))
    return np.where(is_categorical, for_labels, near.score)


def _neighbours(problem: Problem) -> np.ndarray:
    """Relief on ranks, blind to the target in choosing neighbours.

    Neither outliers nor unequal classes then bias it.
    """
    space, everyone = Space(problem, ranked), np.zeros(len(problem), dtype=np.int64)
    near = space.near_contrast(everyone, _PARTNERS, _by_agreement(problem))
    return np.maximum(near.score, _where_settled(near, space, problem))


def _where_settled(near: Contrast, space: Space, problem: Problem) -> np.ndarray:
    """In a narrow table, near rows never differ in a column of few values, however it matters.

    Such a column is scored between rows at random.
    """
    far = space.far_contrast(_PARTNERS, _by_agreement(problem), problem.rng())
    return np.where(near.unlike < _SETTLED * far.unlike, far.score, -np.inf)


def _by_class(
    target: Target, queries: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    priors = np.bincount(target.values) / len(target)
    own = target.values[queries, None, None]
    alike = np.arange(len(priors))[:, None] == own
    unlike = ~alike * priors[:, None] / (1 - priors[own])
    found = np.maximum((near >= 0).sum(2, keepdims=True), 1)
    return unlike / found, alike / found


def _by_distance(
    target: Target, queries: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    values = target.values
    unlike = np.abs(values[near] - values[queries, None, None]) / np.ptp(values)
    return unlike, 1 - unlike


def _by_agreement(problem: Problem) -> Weigh:
    """Two rows are alike as far as their targets lie on the same side of the mean."""
    target = problem.target
    outcomes = problem.outcomes if target.classes else ranked(target.values)[:, None]
    centred = outcomes - outcomes.mean(0)

    def weigh(queries: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        agreement = np.einsum("qo,qgno->qgn", centred[queries], centred[near])
        return np.maximum(-agreement, 0), np.maximum(agreement, 0)

    return weigh


RELIEFF = Measure(Takes.TABLE, _relieff, most_rows=10_000, most_values=2_000_000)
NEIGHBOURS = Measure(Takes.TABLE, _neighbours, most_rows=5_000, most_values=1_500_000)
