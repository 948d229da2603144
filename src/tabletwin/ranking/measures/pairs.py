"""The evidence that a feature bears on the target, alone and in a product with any other.

Every pair is tested at once, by one matrix product, so a pair that matters only together is found
among thousands of columns, where trees and nearest neighbours lose it.
"""

import numpy as np

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.ranking.problem import Problem, filled, side_by_side, standardised
from tabletwin.stats.scores import midranks

_COMMONEST_LABELS = 4
_COMMONEST_CLASSES = 8
_TERMS_A_BLOCK = 1_000


def _terms(problem: Problem, j: int) -> np.ndarray:
    """A number's ranks, or the indicators of the commonest labels."""
    values = problem.table.values[:, j].copy()
    if not problem.table.features[j].is_label:
        present = ~np.isnan(values)
        values[present] = midranks(values[present])
        return filled(values)[:, None]
    groups, count = problem.groups(j)
    commonest = np.argsort(-np.bincount(groups), kind="stable")
    return groups[:, None] == commonest[: 1 if count <= 2 else _COMMONEST_LABELS]


def _outcomes(problem: Problem) -> np.ndarray:
    if not problem.target.classes:
        return midranks(problem.target.values)[:, None]
    commonest = np.argsort(-problem.outcomes.sum(0), kind="stable")
    return problem.outcomes[:, commonest[:_COMMONEST_CLASSES]]


def _evidence(problem: Problem) -> np.ndarray:
    """A term's squared z-score, plus whatever its products' have beyond the reach of chance."""
    blocks = [
        standardised(_terms(problem, j).astype(float)).astype(np.float32)
        for j in range(problem.width)
    ]
    terms, owners = side_by_side(blocks)
    squares = terms**2
    chance = 2 * np.log(len(owners) + 1)
    evidence = np.zeros(len(owners))
    for outcome in standardised(_outcomes(problem)).astype(np.float32).T:
        alone = (outcome @ terms) ** 2 / len(problem)
        evidence += alone
        for start in range(0, len(owners), _TERMS_A_BLOCK):
            block = slice(start, start + _TERMS_A_BLOCK)
            weighted = terms[:, block].T * outcome
            # Dividing by the observed variance keeps rare labels from raising false alarms.
            squared_z = (weighted @ terms) ** 2 / (weighted**2 @ squares + 1e-6)
            squared_z[owners[block, None] == owners] = 0
            evidence[block] += np.maximum(squared_z - chance, 0).sum(1)
    return np.maximum.reduceat(evidence, np.flatnonzero(np.diff(owners, prepend=-1)))


PAIRS = Measure(Takes.TABLE, _evidence, most_rows=50_000, most_values=5_000_000)
