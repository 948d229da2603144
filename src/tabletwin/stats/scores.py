"""How good predictions are. A score that is undefined is NaN.

Predictions are numbers for regression, and one column of probabilities a class otherwise.
"""

import numpy as np

from tabletwin.stats.targets import Target


def auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    # With scikit-learn's roc_auc_score, an audit with 40 classes takes 1.5 times as long.
    positive, negative = np.sort(scores[is_positive != 0]), np.sort(scores[is_positive == 0])
    if not (pairs := len(positive) * len(negative)):
        return np.nan
    below = sum(np.searchsorted(negative, positive, side=side).sum() for side in ("left", "right"))
    return float(below) / 2 / pairs


def macro_f1(target: Target, probabilities: np.ndarray) -> float:
    """Of the likeliest class, averaged over the classes that occur or are predicted."""
    guesses, size = probabilities.argmax(1), probabilities.shape[1]
    right = np.bincount(guesses[guesses == target.values], minlength=size)
    both = np.bincount(np.append(guesses, target.values), minlength=size)
    return float(np.mean(2 * right[both > 0] / both[both > 0]))


def main_score(target: Target, predictions: np.ndarray) -> float:
    """R2 for numbers. For classes, the mean AUC of each that occurs against the rest."""
    if not target.varies:
        return np.nan
    if not target.classes:
        return float(1 - np.mean((target.values - predictions) ** 2) / target.values.var())
    codes = [1] if target.classes == 2 else np.unique(target.values)
    return float(np.mean([auc(target.values == code, predictions[:, code]) for code in codes]))


def main_score_name(classes: int) -> str:
    return "AUC" if classes else "R2"


def total_loss(target: Target, predictions: np.ndarray) -> float:
    """The log loss, or the squared error, summed over the rows."""
    from sklearn import metrics

    if not target.classes:
        return len(target) * metrics.mean_squared_error(target.values, predictions)
    return metrics.log_loss(
        target.values, predictions, normalize=False, labels=range(target.classes)
    )
