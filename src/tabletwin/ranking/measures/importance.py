"""What boosted trees, given all the features, make of each."""

import numpy as np

from tabletwin import threads
from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem, side_by_side
from tabletwin.stats.boosting import BoostedModel, Hyperparameters, fit
from tabletwin.stats.scores import total_loss
from tabletwin.stats.targets import Target

# In a wide table each tree sees about this many columns, which is quicker.
_COLUMNS_A_TREE = 50
_COLUMNS_A_CATEGORY = 4


def _fit(values: np.ndarray, is_categorical: np.ndarray, target: Target, seed: int) -> BoostedModel:
    share = float(np.clip(_COLUMNS_A_TREE / len(is_categorical), 0.3, 1))
    parameters = Hyperparameters(rounds=40, leaves=16, rate=0.2, bins=31, column_share=share)
    return fit(values, is_categorical, target, seed=seed, parameters=parameters)


def gains(problem: Problem) -> np.ndarray:
    """Each feature's share of the loss that the splits removed, small splits discounted.

    Trees can sort a column's categories to suit any target, so they are first target-encoded.
    """
    blocks = [
        _condensed(problem.numbers(j)) if is_categorical else problem.table.values[:, j, None]
        for j, is_categorical in enumerate(problem.table.is_categorical)
    ]
    values, origins = side_by_side(blocks)
    is_categorical = np.zeros(len(origins), dtype=bool)
    model = _fit(values, is_categorical, _winsorised(problem.target), problem.seed)
    if not model.gains.any():
        return np.zeros(problem.width)
    columns, split_gains = model.splits()
    # Most splits fit noise, and together they would lift a noisy column over a weak cause.
    earned = split_gains**3 / (split_gains**2 + (2 * np.median(split_gains)) ** 2)
    return np.bincount(origins[columns], earned, problem.width) / earned.sum()


def _condensed(block: np.ndarray) -> np.ndarray:
    """With many classes, a category's mean of each is reduced to the leading components."""
    if block.shape[1] <= _COLUMNS_A_CATEGORY:
        return block
    return block @ np.linalg.eigh(np.cov(block.T))[1][:, -_COLUMNS_A_CATEGORY:]


def _winsorised(target: Target) -> Target:
    """A few huge values would hand the gain to whichever columns happen to single them out."""
    if target.classes:
        return target
    clipped = Target(np.clip(target.values, *np.quantile(target.values, [0.005, 0.995])))
    return clipped if clipped.varies else target


def _permutation(problem: Problem) -> np.ndarray:
    """The rise in held-out loss when a feature is shuffled, as a share of a constant's loss."""
    folds, is_categorical = problem.split(3), problem.table.is_categorical

    def rises(fold: int) -> np.ndarray:
        training, held = (problem.take(np.flatnonzero(r)) for r in (folds != fold, folds == fold))
        model = _fit(training.table.values, is_categorical, training.target, problem.seed)
        values = np.array(held.table.values, order="C")
        shuffled = problem.rng(fold).permutation(len(held))
        found, before = np.zeros(problem.width), total_loss(held.target, model.predict(values))
        for j in np.flatnonzero(model.gains):
            values[:, j] = held.table.values[shuffled, j]
            found[j] = total_loss(held.target, model.predict(values)) - before
            values[:, j] = held.table.values[:, j]
        return found

    constant = total_loss(problem.target, np.array([problem.target.prior]).repeat(len(problem), 0))
    return np.sum(threads.each(rises, np.unique(folds)), axis=0) / constant


# Alone among the default measures, it discounts what other features already say.
BOOSTING = Measure(
    Input.TABLE, gains, most_rows=50_000, most_values=3_000_000, per_class=True, weight=2
)
PERMUTATION = Measure(
    Input.TABLE, _permutation, most_rows=30_000, most_values=2_000_000, per_class=True
)
