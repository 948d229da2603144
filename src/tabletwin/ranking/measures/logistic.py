"""Logistic regression on one feature, cross-validated; linear regression for a numeric target.

Each class is fitted against the rest, all folds at once. The score is as the tree's.
With scikit-learn's LogisticRegression, `rank` on 2,000 x 200 takes 24 times as long.
"""

import numpy as np

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import FOLDS, Problem
from tabletwin.stats.associations import standardised

_MOST_STEPS = 25


def _score(problem: Problem, j: int) -> float:
    inputs = np.broadcast_to(standardised(problem.numbers(j)), problem.outcomes.shape)
    is_training = problem.folds != np.arange(FOLDS)[:, None]
    error = 0.0
    for x, y in zip(inputs.T, problem.outcomes.T, strict=True):
        predictions = _fitted(x, y, is_training, bool(problem.target.classes))
        error += ((y - predictions[problem.folds, np.arange(len(y))]) ** 2).sum()
    return 1 - error / problem.outcome_variation


def _fitted(x: np.ndarray, y: np.ndarray, is_training: np.ndarray, logistic: bool) -> np.ndarray:
    """Return predictions[fold, row] by Newton's method, with scikit-learn's penalty of C = 1."""
    powers = np.stack([np.ones_like(x), x, x**2])
    penalty = np.array([1e-9, 1.0])
    coefficients = np.zeros((FOLDS, 2))
    for _ in range(_MOST_STEPS):
        predictions = coefficients @ powers[:2]
        weights = is_training.astype(float)
        if logistic:
            predictions = (1 + np.tanh(predictions / 2)) / 2
            weights *= predictions * (1 - predictions)
        slope = (is_training * (y - predictions)) @ powers[:2].T - penalty * coefficients
        curvature = (weights @ powers.T)[:, [[0, 1], [1, 2]]] + np.diag(penalty)
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        if np.abs(step).max() <= 1e-5 * np.abs(coefficients).max():
            break
        # A full step can overshoot where the classes separate.
        coefficients += step / np.maximum(logistic * np.abs(step).max(1, keepdims=True) / 2, 1)
    return predictions


LOGISTIC_REGRESSION = Measure(
    Input.COLUMN, _score, most_rows=50_000, most_values=5_000_000, per_class=True
)
