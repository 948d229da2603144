"""The evidence that a feature bears on the target, alone, squared, or in a product with another.

Every pair is tested at once, by one matrix product, so a pair that matters only together is found
among thousands of columns, where trees and nearest neighbours lose it.
"""

import numpy as np

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem, filled, ranked, side_by_side
from tabletwin.stats.associations import standardised

_COMMONEST_CATEGORIES = 4
_COMMONEST_CLASSES = 8
_TERMS_A_BLOCK = 1_000


def _terms(problem: Problem, j: int) -> np.ndarray:
    """A number's ranks, or the indicators of the commonest categories."""
    if not problem.table.features[j].is_categorical:
        return filled(ranked(problem.table.values[:, j]))[:, None]
    groups, count = problem.codes(j)
    commonest = np.argsort(-np.bincount(groups), kind="stable")
    return groups[:, None] == commonest[: 1 if count <= 2 else _COMMONEST_CATEGORIES]


def _outcomes(problem: Problem) -> np.ndarray:
    if not problem.target.classes:
        return ranked(problem.target.values)[:, None]
    commonest = np.argsort(-problem.outcomes.sum(0), kind="stable")
    return problem.outcomes[:, commonest[:_COMMONEST_CLASSES]]


def _less_main_effects(outcome: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Left in, the effects of single terms would hide weak products and mimic others."""
    terms = terms[:, : len(terms) // 10].astype(float)
    gram = terms.T @ terms + np.eye(terms.shape[1])
    return (outcome - terms @ np.linalg.solve(gram, outcome @ terms)).astype(np.float32)


def _evidence(problem: Problem) -> np.ndarray:
    """How far the squared z-scores of a term and of its products pass the reach of chance."""
    blocks = [
        standardised(_terms(problem, j).astype(float)).astype(np.float32)
        for j in range(problem.width)
    ]
    terms, origins = side_by_side(blocks)
    squares = terms**2
    chance = 2 * np.log(len(origins) + 1)
    evidence = np.zeros(len(origins))
    for outcome in standardised(_outcomes(problem)).astype(np.float32).T:
        alone = (outcome @ terms) ** 2 / len(problem)
        evidence += 2 * np.logaddexp(0, (alone - chance) / 2)
        unexplained = _less_main_effects(outcome, terms[:, alone > chance])
        for start in range(0, len(origins), _TERMS_A_BLOCK):
            stop = start + _TERMS_A_BLOCK
            weighted = terms[:, start:stop].T * unexplained
            # Dividing by the observed variance keeps rare categories from raising false alarms.
            variances = weighted**2 @ squares[:, start:] + 1e-6
            excess = np.maximum((weighted @ terms[:, start:]) ** 2 / variances - chance, 0)
            evidence[start:stop] += excess.sum(1)
            evidence[stop:] += excess[:, _TERMS_A_BLOCK:].sum(0)
    return np.maximum.reduceat(evidence, np.flatnonzero(np.diff(origins, prepend=-1)))


PAIRS = Measure(Input.TABLE, _evidence, most_rows=50_000, most_values=5_000_000, shrinkage=30)
