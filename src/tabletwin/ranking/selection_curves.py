"""How well a model does as features are added in each measure's order.

Every fold ranks on its own training rows, so that a curve does not flatter.
"""

import time
from dataclasses import dataclass

import numpy as np

from tabletwin import progress, threads
from tabletwin.ranking.consensus import Ensemble
from tabletwin.ranking.evaluator import evaluate
from tabletwin.ranking.problem import Problem
from tabletwin.ranking.validation import fewest_enough, fold_score, mean_score
from tabletwin.stats.scores import main_score_name

CONSENSUS = "consensus"
_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 50, 100)
_FOLDS = 3
_MOST_ROWS = 15_000
_MOST_VALUES = 2_000_000


@dataclass(frozen=True)
class Curve:
    name: str
    counts: list[int]
    scores: list[float]
    # For one ranking of a fold's training rows.
    seconds: float
    suggested: int


@dataclass(frozen=True)
class SelectionCurves:
    metric: str
    baseline: float
    rows: int
    measures: list[Curve]


def counts_up_to(width: int) -> list[int]:
    return [*(count for count in _COUNTS if count < width), width]


def compare(problem: Problem, ensemble: Ensemble) -> SelectionCurves:
    sample = problem.at_most(min(_MOST_ROWS, problem.rows_within(_MOST_VALUES, per_class=True)))
    folds, counts = sample.split(_FOLDS), counts_up_to(sample.width)
    by_fold, seconds = [], []
    with progress.task("Comparing measures", len(np.unique(folds))) as advance:
        for fold in np.unique(folds):
            orders, taken = _orders(sample.take(np.flatnonzero(folds != fold)), ensemble)
            by_fold.append(_scores(sample, folds == fold, list(orders.values()), counts))
            seconds.append(taken)
            advance(1)
    scores = np.apply_along_axis(mean_score, 0, np.array(by_fold))
    curves = [
        Curve(name, counts, curve.tolist(), float(taken), fewest_enough(counts, curve))
        for name, curve, taken in zip(orders, scores, np.min(seconds, axis=0), strict=True)
    ]
    metric = main_score_name(sample.target.classes)
    return SelectionCurves(metric, float(scores[0, -1]), len(sample), curves)


def _orders(training: Problem, ensemble: Ensemble) -> tuple[dict[str, np.ndarray], list[float]]:
    scorings, seconds = [], []
    for measure in ensemble.measures:
        started = time.perf_counter()
        scorings += evaluate(training, [measure])
        seconds.append(time.perf_counter() - started)
    orders = {scoring.measure.name: ensemble.aggregate([scoring]).order for scoring in scorings}
    if len(scorings) == 1:
        return orders, seconds
    return {CONSENSUS: ensemble.aggregate(scorings).order} | orders, [sum(seconds), *seconds]


def _scores(
    problem: Problem, held: np.ndarray, orders: list[np.ndarray], counts: list[int]
) -> list[list[float]]:
    subsets = [[tuple(sorted(order[:count])) for count in counts] for order in orders]
    distinct = sorted({subset for curve in subsets for subset in curve}, key=len, reverse=True)
    found = threads.each(lambda subset: fold_score(problem, subset, held), distinct)
    scores = dict(zip(distinct, found, strict=True))
    return [[scores[subset] for subset in curve] for curve in subsets]
