"""Measures on near rows, which see a feature that matters only together with others.

A feature scores by differing between neighbours whose targets differ, and not between the rest.
"""

from functools import partial

import numpy as np

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.ranking.nearness import Space
from tabletwin.ranking.problem import Problem, ranked
from tabletwin.stats.targets import Target

_RELIEFF_NEIGHBOURS = 10
_BLIND_NEIGHBOURS = 30


def _relieff(problem: Problem) -> np.ndarray:
    """ReliefF (Kononenko, 1994); RReliefF for numbers (Robnik-Sikonja and Kononenko, 1997)."""
    space, target, is_label = Space(problem, np.asarray), problem.target, problem.table.is_label
    if not target.classes:
        everyone = np.zeros(len(target), dtype=np.int64)
        return space.contrast(everyone, _RELIEFF_NEIGHBOURS, partial(_by_distance, target))

    def by_class(classes: Target) -> np.ndarray:
        return space.contrast(classes.values, _RELIEFF_NEIGHBOURS, partial(_by_class, classes))

    if not is_label.any():
        return by_class(target)
    # A small class's neighbours are farther away, which alone would favour columns of labels.
    return by_class(target) - is_label * by_class(
        target.take(problem.rng().permutation(len(target)))
    )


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
    unlike = np.abs(target.values[near] - target.values[queries, None, None]) / np.ptp(
        target.values
    )
    return unlike, 1 - unlike


def _neighbours(problem: Problem) -> np.ndarray:
    """Relief on ranks, with neighbours chosen blind to the target.

    Neither outliers nor unequal classes then bias it, and noise scores zero on average.
    """
    outcomes = (
        problem.outcomes if problem.target.classes else ranked(problem.target.values)[:, None]
    )
    centred = outcomes - outcomes.mean(0)

    def weigh(queries: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        agreement = np.einsum("qo,qgno->qgn", centred[queries], centred[near])
        return np.maximum(-agreement, 0), np.maximum(agreement, 0)

    everyone = np.zeros(len(problem), dtype=np.int64)
    return Space(problem, ranked).contrast(everyone, _BLIND_NEIGHBOURS, weigh)


RELIEFF = Measure(Takes.TABLE, _relieff, most_rows=10_000, most_values=2_000_000)
NEIGHBOURS = Measure(Takes.TABLE, _neighbours, most_rows=5_000, most_values=1_500_000)
