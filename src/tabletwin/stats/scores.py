"""How good predictions are. A score that is undefined is NaN.

Predictions are numbers for regression, and one column of probabilities a class otherwise.
"""

import numpy as np

from tabletwin.stats.counts import joint_counts
from tabletwin.stats.targets import Target


def midranks(values: np.ndarray) -> np.ndarray:
    """Rank from 1; ties share their mean rank."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[place]


def auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive row scores above a negative one; a tie counts half."""
    is_positive = is_positive.astype(bool)
    positives = int(is_positive.sum())
    negatives = len(scores) - positives
    if not positives or not negatives:
        return np.nan
    wins = midranks(scores)[is_positive].sum() - positives * (positives + 1) / 2
    return float(wins / (positives * negatives))


def macro_auc(target: Target, probabilities: np.ndarray) -> float:
    """Each class against the rest, averaged over the classes that occur."""
    if not target.varies:
        return np.nan
    codes = [1] if target.classes == 2 else np.unique(target.values)
    return float(np.mean([auc(target.values == code, probabilities[:, code]) for code in codes]))


def macro_f1(target: Target, probabilities: np.ndarray) -> float:
    """Of the likeliest class, averaged over the classes that occur or are predicted."""
    joint = joint_counts(target.values, target.classes, probabilities.argmax(1), target.classes)
    totals = joint.sum(0) + joint.sum(1)
    seen = totals > 0
    return float(np.mean(2 * joint.diagonal()[seen] / totals[seen])) if seen.any() else np.nan


def r2(target: Target, predictions: np.ndarray) -> float:
    if not target.varies:
        return np.nan
    return float(1 - np.mean((target.values - predictions) ** 2) / target.values.var())


def main_score(target: Target, predictions: np.ndarray) -> float:
    return macro_auc(target, predictions) if target.classes else r2(target, predictions)


def main_score_name(classes: int) -> str:
    return "AUC" if classes else "R2"


def losses(target: Target, predictions: np.ndarray) -> np.ndarray:
    """Each row's log loss, or its squared error."""
    if not target.classes:
        return (target.values - predictions) ** 2
    return -np.log(np.maximum(predictions[np.arange(len(target)), target.values], 1e-12))
