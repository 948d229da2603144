"""Scores features one by one, on all cores where that pays."""

from collections.abc import Callable

import numpy as np

from tabletwin import threads
from tabletwin.ranking.problem import Problem

# Below these sizes, threads spend their time starting, or waiting for the interpreter's lock.
_FEWEST_ROWS = 1_000
_FEWEST_VALUES = 100_000


def over_features(score: Callable[[int], float], problem: Problem) -> np.ndarray:
    features = range(problem.width)
    if len(problem) < _FEWEST_ROWS or len(problem) * problem.width < _FEWEST_VALUES:
        return np.array([score(j) for j in features], dtype=float)
    parts = np.array_split(features, 2 * threads.cores())
    return np.concatenate(threads.each(lambda part: [score(j) for j in part.tolist()], parts))
