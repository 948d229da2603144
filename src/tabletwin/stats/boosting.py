"""Boosted trees on encoded values, labels and gaps included.

A model trains on one thread, which makes it reproducible and spares a busy machine OpenMP's
spinning. LightGBM releases the GIL, so train several at once with `threads.each`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tabletwin import threads
from tabletwin.stats.lightgbm_library import Trees
from tabletwin.stats.targets import Target


@dataclass(frozen=True)
class Effort:
    """How large a model is. Time grows with `rounds` times the logarithm of `leaves`."""

    rounds: int = 60
    leaves: int = 24
    rate: float = 0.15
    bins: int = 127
    # The share of the columns that each tree may choose from.
    column_share: float = 1.0


USUAL = Effort()


@dataclass(frozen=True)
class Booster:
    # The prediction with no trees: the mean, or each class's share.
    prior: np.ndarray
    # Each column's share of the loss that the splits removed; all zero without a split.
    gains: np.ndarray
    trees: Trees | None = None
    scale: float = 1.0

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Return numbers, or one column of probabilities a class."""
        if self.trees is None or not len(values):
            return np.full((len(values), *self.prior.shape), self.prior)
        predictions = self.trees.predict(values)
        if not self.prior.shape:
            return self.prior + self.scale * predictions[:, 0]
        return np.c_[1 - predictions, predictions] if len(self.prior) == 2 else predictions


def fit(
    values: np.ndarray,
    is_categorical: np.ndarray,
    target: Target,
    *,
    seed: int = 0,
    effort: Effort = USUAL,
) -> Booster:
    """Train on `values[row, column]`. With nothing to learn from, the model is a constant."""
    prior, unused = _prior(target), np.zeros(values.shape[1])
    if not target.varies or not values.shape[1]:
        return Booster(prior, unused)
    # LightGBM keeps its target as float32, which would blur timestamps and overflow on 1e39.
    scale = 1.0 if target.classes else float(target.values.std())
    label = target.values if target.classes else (target.values - prior) / scale
    labels = {"categorical_feature": ",".join(map(str, np.flatnonzero(is_categorical)))}
    trees = Trees(values, label, _settings(target, seed, effort) | labels, effort.rounds)
    gains = trees.gains()
    return Booster(prior, gains / gains.sum() if gains.any() else unused, trees, scale)


def out_of_fold(
    values: np.ndarray,
    is_categorical: np.ndarray,
    target: Target,
    folds: np.ndarray,
    *,
    seed: int = 0,
    effort: Effort = USUAL,
) -> tuple[np.ndarray, np.ndarray]:
    """Predict each row by a model that never saw its fold. Also return the models' mean gains."""
    predictions = np.empty((len(target), target.classes) if target.classes else len(target))

    def predict(fold: int) -> np.ndarray:
        held = folds == fold
        model = fit(values[~held], is_categorical, target.take(~held), seed=seed, effort=effort)
        predictions[held] = model.predict(values[held])
        return model.gains

    return predictions, np.mean(threads.each(predict, np.unique(folds)), axis=0)


def _prior(target: Target) -> np.ndarray:
    if not target.classes:
        return np.array(target.values.mean() if len(target) else 0.0)
    counts = np.bincount(target.values, minlength=target.classes) + 1e-9
    return counts / counts.sum()


def _settings(target: Target, seed: int, effort: Effort) -> dict[str, Any]:
    objective: dict[str, Any] = {"objective": "binary" if target.classes else "regression"}
    if target.classes > 2:
        objective = {"objective": "multiclass", "num_class": target.classes}
    leaf_rows = int(np.clip(len(target) // 25, 2, 20))
    return objective | {
        "num_leaves": effort.leaves,
        "learning_rate": effort.rate,
        "max_bin": effort.bins,
        "feature_fraction": effort.column_share,
        "min_data_in_leaf": leaf_rows,
        "min_data_per_group": 2 * leaf_rows,
        "lambda_l2": 1.0,
        "bin_construct_sample_cnt": 20_000,
        "feature_pre_filter": False,
        "metric": "none",
        "seed": seed % 2**31,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
