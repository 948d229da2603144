"""Users' own measures: a scikit-learn estimator, or a function."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tabletwin.errors import InputError
from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem, side_by_side
from tabletwin.ranking.validation import cross_validated


def from_estimator(estimator: Any) -> Measure:
    """Score each feature by the estimator's cross-validated score on it alone."""
    from sklearn.base import is_classifier

    name = type(estimator).__name__

    def score(problem: Problem) -> list[float]:
        if is_classifier(estimator) != bool(problem.target.classes):
            needed = "a classifier" if problem.target.classes else "a regressor"
            raise InputError(f"{name} does not suit this target. Give {needed}.")
        return [
            cross_validated(problem, [j], problem.folds, estimator) for j in range(problem.width)
        ]

    return Measure(Input.TABLE, score, most_rows=50_000, starts_at_zero=False, name=name)


def from_function(function: Callable[..., Any]) -> Measure:
    """Call f(x, y) for each feature; or, as scikit-learn does, f(X, y) once for all."""
    name = getattr(function, "__name__", type(function).__name__)
    takes_all = next(iter(inspect.signature(function).parameters), "") == "X"

    def call(values: np.ndarray, problem: Problem) -> np.ndarray:
        result = function(values, problem.target.values.copy())
        # A test gives its statistic first, and then its p-value.
        found = np.asarray(result[0] if isinstance(result, tuple) else result)
        if found.dtype.kind not in "biuf" or found.size != values[0].size:
            raise InputError(
                f"The measure {name!r} must return one number a feature. "
                "Write it as f(x, y) for one feature, or as f(X, y) for all."
            )
        return found.astype(float).ravel()

    def score(problem: Problem) -> np.ndarray:
        values, origins = side_by_side([problem.numbers(j) for j in range(problem.width)])
        found = call(values, problem) if takes_all else [call(x, problem)[0] for x in values.T]
        best = np.full(problem.width, np.nan)
        np.fmax.at(best, origins, found)
        return best

    return Measure(Input.TABLE, score, starts_at_zero=False, name=name)
