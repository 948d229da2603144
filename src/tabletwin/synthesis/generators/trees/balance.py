"""Balanced sampling: yes/no draws at random, in which every group of rows gets its due of yes.

Independent draws would lay a second helping of sampling noise over the real table's own. Here
each answer leans against the surplus that the row's groups have had so far. The lean averages to
nothing, so a row keeps its chance, and a chance of 0 or 1 is never moved.
"""

import numpy as np

from tabletwin.stats.compiling import kernel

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
    crossed, quarters = [], [_merged(column, _CROSSED_GROUPS) for column in columns]
    for _ in range(_CROSSINGS if len(columns) > 1 else 0):
        groups = np.zeros(len(codes), np.uint8)
        for j in rng.permutation(len(columns))[:_CROSSED_INPUTS]:
            groups = groups * _CROSSED_GROUPS + quarters[j]
        crossed.append(groups)
    return np.column_stack([codes, *coarse, *crossed])


def answer(
    at_branch: np.ndarray,
    chances: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    # In order of chance, like rows follow each other. The jitter keeps equal chances from lining
    # up by row, alike in every column.
    order = np.argsort(2 * at_branch + chances + 1e-7 * rng.random(len(at_branch)))
    answers = np.empty(len(at_branch), dtype=bool)
    lean = _LEAN / max(groups.shape[1], 1) ** 0.5
    in_turn, draws = groups.take(rows[order], axis=0), rng.random(len(at_branch))
    answers[order] = _answer(at_branch[order], chances[order], in_turn, draws, lean)
    return answers


def _merged(codes: np.ndarray, groups: int) -> np.ndarray:
    counts = np.bincount(codes)
    if np.count_nonzero(counts) <= groups:
        merged = np.cumsum(counts > 0) - 1.0
    else:
        merged = (np.cumsum(counts) - counts / 2) / len(codes) * groups
    return merged.astype(np.uint8).take(codes)


@kernel(fastmath=True)
def _answer(
    at_branch: np.ndarray, chances: np.ndarray, groups: np.ndarray, draws: np.ndarray, lean: float
) -> np.ndarray:
    answers, width = np.empty(len(at_branch), np.bool_), groups.shape[1]
    surplus = np.empty((width, 256 + 16), np.float32)  # the padding spreads rows over cache sets
    branch, overall = -1, 0.0
    for i in range(len(at_branch)):
        if at_branch[i] != branch:
            branch, overall = at_branch[i], 0.0
            surplus.fill(0)
        chance, had = chances[i], np.float32(0)
        for k in range(width):
            had += surplus[k, groups[i, k]]
        pull = min(max(lean * had + overall, -1.0), 1.0)
        answers[i] = draws[i] < chance - min(chance, 1 - chance) * pull
        excess = np.float32(answers[i] - chance)
        overall += np.float64(excess)
        for k in range(width):
            surplus[k, groups[i, k]] += excess
    return answers
