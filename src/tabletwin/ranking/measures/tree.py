"""A decision tree on one feature, cross-validated. It is grown on sums by bin, not on rows.

The score is the R2 of its held-out predictions: of the class probabilities, for classes.
With scikit-learn's tree, `rank` on 2,000 x 200 takes 24 times as long.
"""

import numpy as np

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem
from tabletwin.stats.compiling import kernel
from tabletwin.tables.bins import Cells

BINS = 32
DEPTH = 3
LEAF_ROWS = 5
_MOST_CATEGORIES = 4_000


def _score(problem: Problem, j: int) -> float:
    feature, values = problem.table.features[j], problem.table.values[:, j]
    cells = Cells.learn(feature, values, BINS, _MOST_CATEGORIES)
    rows, sums = problem.fold_sums(cells.of(values), cells.size)
    sums -= rows[..., None] * (sums.sum((0, 1)) / len(problem))
    training_rows, training_sums = rows.sum(0) - rows, sums.sum(0) - sums
    order = np.tile(np.arange(cells.size), (len(rows), 1))
    if feature.is_categorical:
        # Categories line up by their mean of the outcome that they tell most about.
        means = training_sums / np.maximum(training_rows, 1)[..., None]
        telling = (means * training_sums).sum(1).argmax(1)
        order = means[np.arange(len(rows)), :, telling].argsort(axis=1, kind="stable")
    leaves = _leaf_means(training_rows, training_sums, order)
    saved = (leaves * (2 * sums - rows[..., None] * leaves)).sum()
    return float(saved / problem.outcome_variation)


@kernel()
def _leaf_means(rows: np.ndarray, sums: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Grow each fold's tree over its cells in `order`, and give each cell its leaf's mean."""
    folds, size, outcomes = sums.shape
    means = np.zeros(sums.shape)
    for fold in range(folds):
        before, totals = np.zeros(size + 1), np.zeros((size + 1, outcomes))
        for index in range(size):
            cell = order[fold, index]
            before[index + 1] = before[index] + rows[fold, cell]
            for k in range(outcomes):
                totals[index + 1, k] = totals[index, k] + sums[fold, cell, k]
        nodes = [(0, size, 0)]
        while nodes:
            start, stop, depth = nodes.pop()
            best, best_gain = 0, -1.0
            for cut in range(start + 1, stop if depth < DEPTH else 0):
                left, right = before[cut] - before[start], before[stop] - before[cut]
                if min(left, right) >= LEAF_ROWS:
                    gain = 0.0
                    for k in range(outcomes):
                        gain += (totals[cut, k] - totals[start, k]) ** 2 / left
                        gain += (totals[stop, k] - totals[cut, k]) ** 2 / right
                    if gain > best_gain:
                        best, best_gain = cut, gain
            if best:
                nodes.append((start, best, depth + 1))
                nodes.append((best, stop, depth + 1))
                continue
            held = max(before[stop] - before[start], 1.0)
            for index in range(start, stop):
                for k in range(outcomes):
                    means[fold, order[fold, index], k] = (totals[stop, k] - totals[start, k]) / held
    return means


DECISION_TREE = Measure(Input.COLUMN, _score, per_class=True)
