"""`select="auto"`: the features that beat shuffled copies of the columns (Boruta's shadows)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tabletwin import progress, threads
from tabletwin.ranking.evaluator import evaluate
from tabletwin.ranking.measures.base import Measure
from tabletwin.ranking.problem import Problem
from tabletwin.tables.encoded import Encoded

# The chance that any feature at all is selected from pure noise.
FALSE_ALARMS = 0.005
_FEWEST_A_ROUND = 48
_FEWEST_SHADOWS = 192
# The share of the shadows' scores to which a tail is fitted.
_TAIL = 0.1


def beat_shadows(problem: Problem, measures: Sequence[Measure]) -> np.ndarray:
    """Mark the features that some measure scores higher than it would any shadow."""
    copies = -(-_FEWEST_A_ROUND // problem.width)
    rounds = -(-_FEWEST_SHADOWS // (copies * problem.width))

    with progress.task("Comparing with shuffled columns", rounds) as advance:

        def scores(draw: int) -> list[np.ndarray]:
            found = evaluate(_with_shadows(problem, copies, draw), measures)
            advance(1)
            return [scoring.scores for scoring in found]

        by_measure = np.array(threads.each(scores, range(rounds))).swapaxes(0, 1)
    chance = FALSE_ALARMS / (problem.width * len(measures))
    beats = [
        found[:, : problem.width].mean(0) > _threshold(found[:, problem.width :], chance)
        for found in by_measure
    ]
    return np.any(beats, axis=0)


def _with_shadows(problem: Problem, copies: int, draw: int) -> Problem:
    """A copy's columns are shuffled together, so that they stay as correlated as the real ones."""
    rng, columns = problem.rng(draw, copies), problem.table.values.T
    shadows = [columns[:, _shuffled(problem, rng)] for _ in range(copies)]
    table = Encoded(problem.table.features * (copies + 1), np.vstack([columns, *shadows]).T)
    return replace(problem, table=table, seed=problem.seed + draw)


def _shuffled(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    if problem.people is None:
        return rng.permutation(len(problem))
    # A person's rows are not independent evidence, so they move as a block.
    shuffled = np.empty(len(problem), dtype=np.int64)
    first, second = (
        np.argsort(rng.permutation(problem.people.max() + 1)[problem.people], kind="stable")
        for _ in range(2)
    )
    shuffled[first] = second
    return shuffled


def _threshold(shadows: np.ndarray, chance: float) -> float:
    """The score that a shadow passes with this `chance`, if the scores' tail is exponential.

    Drawing enough shadows to see so rare a score would take hundreds of times longer.
    """
    descending = -np.sort(-shadows[~np.isnan(shadows)])
    count = int(len(descending) * _TAIL)
    if not count:
        return np.inf
    start = descending[count]
    excess = (descending[:count] - start).sum()
    # This form allows for the tail's scale being only an estimate.
    return max(start + excess * ((_TAIL / chance) ** (1 / count) - 1), descending[0])
