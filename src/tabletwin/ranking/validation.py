"""The held-out score of a model on a subset of the features: AUC for classes, R2 for numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabletwin.ranking.problem import Problem
from tabletwin.stats import boosting, scores
from tabletwin.stats.associations import standardised

# Small, because searches and curves fit hundreds of these.
_BOOSTING = boosting.Hyperparameters(rounds=30, leaves=12, rate=0.25, bins=63)
_MARGIN = 0.003


def fold_score(
    problem: Problem, features: Sequence[int], held: np.ndarray, estimator: Any = None
) -> float:
    """Train boosted trees, or a scikit-learn `estimator`, on the rows that are not `held`."""
    columns, training = sorted(features), problem.target.take(~held)
    if estimator is None or not columns or not training.varies:
        values, kinds = problem.table.values[:, columns], problem.table.is_categorical[columns]
        model = boosting.fit(
            values[~held], kinds, training, seed=problem.seed, parameters=_BOOSTING
        )
        predictions = model.predict(values[held])
    else:
        # Unscaled, a column of timestamps can keep a solver from ever converging.
        values = standardised(np.hstack([problem.numbers(j) for j in columns]))
        predictions = _estimator_predictions(estimator, values, problem, held)
    return scores.main_score(problem.target.take(held), predictions)


def cross_validated(
    problem: Problem, features: Sequence[int], folds: np.ndarray, estimator: Any = None
) -> float:
    return mean_score(
        [fold_score(problem, features, folds == fold, estimator) for fold in np.unique(folds)]
    )


def mean_score(by_fold: Sequence[float] | np.ndarray) -> float:
    """A fold whose target does not vary has no score, and is passed over."""
    defined = [score for score in by_fold if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan


def fewest_enough(counts: Sequence[int], found: Sequence[float]) -> int:
    """The smallest count whose score is as good as the best, within a margin."""
    best = np.fmax.reduce(found)
    enough = (count for count, score in zip(counts, found, strict=True) if score >= best - _MARGIN)
    return next(enough, counts[-1])


def _estimator_predictions(
    estimator: Any, values: np.ndarray, problem: Problem, held: np.ndarray
) -> np.ndarray:
    from sklearn.base import clone

    model, target = clone(estimator), problem.target
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: problem.seed % 2**32})
    model.fit(values[~held], target.values[~held])
    if not target.classes:
        return model.predict(values[held])
    if hasattr(model, "predict_proba"):
        found = model.predict_proba(values[held])
    elif hasattr(model, "decision_function"):
        found = model.decision_function(values[held])
    else:
        found = model.predict(values[held])[:, None] == model.classes_
    predictions = np.zeros((len(found), target.classes))
    predictions[:, model.classes_] = np.c_[-found, found] if found.ndim == 1 else found
    return predictions
