"""Answering yes/no questions at random, but so that every group of rows gets its due of yes.

Independent draws would lay a second helping of sampling noise over the real table's own. Here
each answer leans against the surplus that the row's groups have had so far. The lean averages to
nothing, so a row keeps its chance, and a chance of 0 or 1 is never moved.
"""

import numpy as np
from numba import njit

_LEAN = 3.0
_COARSE_GROUPS = 12
_CROSSINGS = 16
_CROSSED_GROUPS, _CROSSED_INPUTS = 4, 3


def strata(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Group the rows by each input, finely and coarsely, and by some triples of inputs."""
    columns = list(np.ascontiguousarray(codes.T))
    coarse = [
        _merged(column, _COARSE_GROUPS) for column in columns if column.max() > _COARSE_GROUPS
    ]
    crossed = []
    for _ in range(_CROSSINGS if len(columns) > 1 else 0):
        groups = np.zeros(len(codes), np.uint8)
        for j in rng.permutation(len(columns))[:_CROSSED_INPUTS]:
            groups = groups * _CROSSED_GROUPS + _merged(columns[j], _CROSSED_GROUPS)
        crossed.append(groups)
    return np.column_stack([codes, *coarse, *crossed])


def answer(
    asked: np.ndarray,
    chances: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    # In order of chance, like rows follow each other. The jitter keeps equal chances from lining
    # up by row, alike in every column.
    order = np.argsort(2 * asked + chances + 1e-7 * rng.random(len(asked)))
    answers = np.empty(len(asked), dtype=bool)
    lean = _LEAN / max(groups.shape[1], 1) ** 0.5
    _answer(order, asked, chances, groups, rows, rng.random(len(asked)), lean, answers)
    return answers


def _merged(codes: np.ndarray, groups: int) -> np.ndarray:
    counts = np.bincount(codes)
    if np.count_nonzero(counts) <= groups:
        merged = np.cumsum(counts > 0) - 1.0
    else:
        merged = (np.cumsum(counts) - counts / 2) / len(codes) * groups
    return merged.astype(np.uint8).take(codes)


@njit(cache=True, nogil=True, fastmath=True)
def _answer(
    order: np.ndarray,
    asked: np.ndarray,
    chances: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    draws: np.ndarray,
    lean: float,
    answers: np.ndarray,
) -> None:
    surplus = np.empty((256, groups.shape[1]), np.float32)
    question, overall = -1, 0.0
    for turn, i in enumerate(order):
        if asked[i] != question:
            question, overall = asked[i], 0.0
            surplus.fill(0)
        own, chance, had = groups[rows[i]], chances[i], np.float32(0)
        for k in range(len(own)):
            had += surplus[own[k], k]
        pull = min(max(lean * had + overall, -1.0), 1.0)
        answers[i] = draws[turn] < chance - min(chance, 1 - chance) * pull
        excess = np.float32(answers[i] - chance)
        overall += float(excess)
        for k in range(len(own)):
            surplus[own[k], k] += excess
