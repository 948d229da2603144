"""Dash and Liu's inconsistency rate, for one feature and for a subset.

The rate is the share of rows outside the commonest class among the rows with the same values.
"""

from collections.abc import Sequence

import numpy as np

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem
from tabletwin.tables.bins import Grid

_SHUFFLES = 32
# Patterns multiply, so a subset's numbers are cut coarsely.
_SUBSET_BINS = 4


def subset_rate(problem: Problem, features: Sequence[int]) -> float:
    patterns = np.zeros(len(problem), dtype=np.int64)
    for cells in problem.grid.of(problem.table).T[list(features)]:
        patterns = _refined(patterns, cells)
    return _rate(patterns, problem.target_cells(problem.bins).of(problem.target.values))


def _refined(patterns: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.unique(patterns * (int(cells.max()) + 1) + cells, return_inverse=True)[1]


def _rate(patterns: np.ndarray, outcome: np.ndarray) -> float:
    size = int(outcome.max()) + 1
    pairs, counts = np.unique(patterns * size + outcome, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs // size, prepend=-1))
    return float(1 - np.maximum.reduceat(counts, starts).sum() / len(outcome))


def _drop_in_rate(joint: np.ndarray) -> float:
    """How far the rate is below a shuffled column's. The bare rate would reward many categories."""
    rows = joint.sum()
    shuffled = np.random.default_rng(0).multinomial(
        np.sort(joint.sum(1)), joint.sum(0) / rows, (_SHUFFLES, len(joint))
    )
    # Each draw has its own class totals, so it is measured from its own majority.
    by_chance = np.mean(shuffled.max(2).sum(1) - shuffled.sum(1).max(1))
    return float((joint.max(1).sum() - joint.sum(0).max() - by_chance) / rows)


def _cover(problem: Problem, wanted: int) -> list[int]:
    """Keep adding the feature that takes the subset's rate furthest below a shuffled column's."""
    cells = Grid.learn(problem.table, _SUBSET_BINS).of(problem.table)
    outcome = problem.target_cells(_SUBSET_BINS).of(problem.target.values)
    shuffled = problem.rng().permutation(len(problem))
    patterns = np.zeros(len(problem), dtype=np.int64)

    def drop(j: int) -> float:
        within = patterns * (int(cells[:, j].max()) + 1)
        return _rate(within + cells[shuffled, j], outcome) - _rate(within + cells[:, j], outcome)

    # The sort is stable, so once the subset is consistent, the rest keep their last order.
    chosen: list[int] = []
    rest = list(range(problem.width))
    while rest and len(chosen) < wanted and _rate(patterns, outcome) > 0:
        best, *rest = sorted(rest, key=drop, reverse=True)
        chosen.append(best)
        patterns = _refined(patterns, cells[:, best])
    return chosen + rest


INCONSISTENCY = Measure(Input.COUNTS, _drop_in_rate)
SUBSET_INCONSISTENCY = Measure(Input.SEARCH, _cover, most_rows=50_000, most_values=2_000_000)
