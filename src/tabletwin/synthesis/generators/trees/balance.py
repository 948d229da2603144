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
# For so few rows of a branch, it is quicker to clear their own groups than all.
_FEW_ROWS = 30


def strata(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Group the rows by each input, finely and coarsely, and by some triples of inputs."""
    columns = np.ascontiguousarray(codes.T)
    coarse = _merged(columns[columns.max(axis=1, initial=0) > _COARSE_GROUPS], _COARSE_GROUPS)
    crossed, quarters = [], _merged(columns, _CROSSED_GROUPS)
    for _ in range(_CROSSINGS if len(columns) > 1 else 0):
        groups = np.zeros(len(codes), np.uint8)
        for j in rng.permutation(len(columns))[:_CROSSED_INPUTS]:
            groups = groups * _CROSSED_GROUPS + quarters[j]
        crossed.append(groups)
    return np.ascontiguousarray(np.vstack([columns, coarse, *crossed]).T)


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


@kernel()
def _merged(columns: np.ndarray, groups: int) -> np.ndarray:
    """Put each column's codes into at most so many groups of about equal size."""
    found, merged = np.empty_like(columns), np.empty(256, np.uint8)
    for j in range(len(columns)):
        counts, distinct, rank, below = np.zeros(256, np.int64), 0, 0, 0
        for code in columns[j]:
            distinct += counts[code] == 0
            counts[code] += 1
        for code in range(256):
            share = (below + counts[code] / 2) / max(columns.shape[1], 1)
            merged[code] = rank if distinct <= groups else int(share * groups)
            rank, below = rank + (counts[code] > 0), below + counts[code]
        for row in range(columns.shape[1]):
            found[j, row] = merged[columns[j, row]]
    return found


@kernel(fastmath=True)
def _answer(
    at_branch: np.ndarray, chances: np.ndarray, groups: np.ndarray, draws: np.ndarray, lean: float
) -> np.ndarray:
    answers, width = np.empty(len(at_branch), np.bool_), groups.shape[1]
    surplus = np.zeros((width, 256 + 16), np.float32)  # the padding spreads rows over cache sets
    first, overall = 0, 0.0
    for i in range(len(at_branch)):
        if at_branch[i] != at_branch[first]:
            if i - first > _FEW_ROWS:
                surplus.fill(0)
            for before in range(first, i if i - first <= _FEW_ROWS else first):
                for k in range(width):
                    surplus[k, groups[before, k]] = 0
            first, overall = i, 0.0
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
