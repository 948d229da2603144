"""Searches that fit a model at each step: forward, backward and recursive elimination."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabletwin import progress, threads
from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.measures.importance import gains
from tabletwin.ranking.order import order_of
from tabletwin.ranking.problem import Problem
from tabletwin.ranking.validation import cross_validated

# Steps cost the square of the candidates, so only this many take part.
SHORTLIST = 25
MOST_ROWS = 5_000
# Forward search ends after this many steps without a gain.
_PATIENCE = 3
# The share of the remaining features that each round of recursive elimination drops.
_DROPPED = 0.2


def forward(problem: Problem, wanted: int, estimator: Any = None) -> list[int]:
    """Keep adding the feature that raises the cross-validated score most, while any does."""
    chosen: list[int] = []
    rest, record, idle = list(range(problem.width)), -np.inf, 0
    with progress.task("Adding features", min(wanted, problem.width)) as advance:
        while len(rest) > 1 and len(chosen) < wanted and idle < _PATIENCE:
            subsets = [[*chosen, j] for j in rest]
            (best, *rest), score = _best_first(problem, rest, subsets, estimator)
            record, idle = (score, 0) if score > record else (record, idle + 1)
            chosen.append(best)
            advance(1)
    return chosen + rest


def backward(problem: Problem, wanted: int, estimator: Any = None) -> list[int]:
    """Keep dropping the feature that is missed least. The last to go ranks first."""
    dropped: list[int] = []
    rest = list(reversed(range(problem.width)))
    with progress.task("Dropping features", problem.width - 1) as advance:
        while len(rest) > 1:
            subsets = [[other for other in rest if other != j] for j in rest]
            (worst, *rest), _ = _best_first(problem, rest, subsets, estimator)
            dropped.insert(0, worst)
            advance(1)
    return rest + dropped


def recursive_elimination(problem: Problem, wanted: int) -> list[int]:
    """Keep refitting boosted trees, and dropping the features that they use least."""
    order, remaining = np.arange(problem.width), problem.width
    with progress.task("Eliminating features", problem.width - 1) as advance:
        while remaining > 1:
            rest = order[:remaining]
            order[:remaining] = rest[order_of(gains(problem.keep(rest)))]
            dropped = max(int(remaining * _DROPPED), 1)
            # Stop at the wanted count on the way, so that exactly those are chosen together.
            dropped = min(dropped, remaining - wanted) if remaining > wanted else dropped
            remaining -= dropped
            advance(dropped)
    return order.tolist()


def _best_first(
    problem: Problem, features: list[int], subsets: list[list[int]], estimator: Any
) -> tuple[list[int], float]:
    """Order the features by their subsets' scores, and give the best score."""
    folds = problem.split(3)
    found = threads.each(lambda subset: cross_validated(problem, subset, folds, estimator), subsets)
    order = order_of(np.array(found))
    return [features[index] for index in order], found[order[0]]


def _shortlisted(search: Callable[[Problem, int], list[int]]) -> Measure:
    def order(problem: Problem, wanted: int) -> list[int]:
        shortlist, rest = np.split(order_of(gains(problem)), [SHORTLIST])
        return [*shortlist[search(problem.keep(shortlist), wanted)], *rest]

    return Measure(Input.SEARCH, order, most_rows=MOST_ROWS)


FORWARD = _shortlisted(forward)
BACKWARD = _shortlisted(backward)
RECURSIVE_ELIMINATION = Measure(
    Input.SEARCH, recursive_elimination, most_rows=20_000, most_values=2_000_000, per_class=True
)
