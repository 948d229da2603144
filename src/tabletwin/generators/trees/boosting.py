"""Boosting small trees, stopped by rows that they do not learn from.

A table needs thousands of these models, each on top of its own starting logits. A general
library's cost per call would be most of the fitting time.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from tabletwin.generators.trees.forest import NODES, Trees, blank_trees, reach_leaves
from tabletwin.generators.trees.growing import CODES, SHRINKAGE, grow
from tabletwin.generators.trees.memorisation import Gain

_MAX_TREES = 300
_PATIENCE = 10
_RATE = 0.15
_INPUT_SHARE = 0.7
_MAX_STEP = 4.0
_ROBUST_ERROR = 2.0
# Halving the rows for each tree would leave a small table too few to split.
_HALVED_FROM = 200


@dataclass(frozen=True)
class Boosted:
    """Trees, and the gain on unseen rows and on their own after none, one, two, ... of them."""

    trees: Trees
    gains: np.ndarray

    def cut(self, caution: float) -> tuple[Trees, Gain]:
        """Keep as many trees as have the most merit."""
        unseen, seen = self.gains.T
        kept = int((unseen - caution * (seen - unseen)).argmax())
        nodes, leaves = self.trees
        return (nodes[:kept], leaves[:kept]), Gain(unseen[kept], seen[kept] - unseen[kept])


def boost(
    codes: np.ndarray,
    wanted: np.ndarray,
    start: np.ndarray,
    learners: int,
    caution: float,
    rng: np.random.Generator,
) -> Boosted:
    """Fit on the first `learners` rows, for as long as that has merit on the rest.

    `wanted` holds booleans, and `start` their logits; or numbers whose errors are about 1.
    """
    sizes = codes.max(axis=0).astype(np.int64) + 1
    varied = np.flatnonzero(sizes > codes.min(axis=0) + 1).astype(np.uint32)
    if not len(varied):
        return Boosted(blank_trees(0), np.zeros((1, 2)))
    is_question = wanted.dtype == bool
    state = np.exp(np.clip(start, -15, 15), dtype=np.float64) if is_question else wanted - start
    nodes, leaves = blank_trees(_MAX_TREES)
    histograms = np.empty((NODES, len(varied), 2 * CODES), np.float32)
    gains = np.zeros((_MAX_TREES + 1, 2))
    kept = _boost(
        codes, np.ascontiguousarray(codes.T), sizes, varied, is_question, wanted.astype(np.float64),
        state.astype(np.float64), learners, float(caution), int(rng.integers(2**31)),
        nodes, leaves, gains, histograms,
    )  # fmt: skip
    return Boosted((nodes[:kept].copy(), leaves[:kept].copy()), gains[: kept + 1].copy())


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _likelihood(
    is_question: bool, wanted: np.ndarray, state: np.ndarray, slopes: np.ndarray
) -> float:
    """Return the mean log-likelihood and fill in its slopes. `state` holds odds, or errors."""
    total, product = 0.0, 1.0
    for row in range(len(state)):
        if is_question:
            chance = state[row] / (1 + state[row])
            slopes[row, 0], slopes[row, 1] = wanted[row] - chance, chance * (1 - chance)
            product *= max(1 - abs(wanted[row] - chance), 1e-9)
            if row % 16 == 15:  # one logarithm serves many rows
                total, product = total + np.log(product), 1.0
        else:
            slope = min(max(state[row], -_ROBUST_ERROR), _ROBUST_ERROR)
            slopes[row, 0], slopes[row, 1] = slope, 1.0
            total -= slope * (state[row] - slope / 2)
    return (total + np.log(product)) / len(state)


@njit(cache=True, nogil=True)
def _pick(among: np.ndarray, share: float, seed: int, picked: np.ndarray) -> int:
    count = 0
    for item in among:
        seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
        picked[count] = item
        count += seed < share * 2**31
    return max(count, 1)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _boost(
    codes: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    varied: np.ndarray,
    is_question: bool,
    wanted: np.ndarray,
    state: np.ndarray,
    learners: int,
    caution: float,
    seed: int,
    nodes: np.ndarray,
    leaves: np.ndarray,
    gains: np.ndarray,
    histograms: np.ndarray,
) -> int:
    count = len(wanted)
    slopes, reached = np.empty((count, 2), np.float32), np.empty(count, np.uint8)
    everyone, rows = np.empty(learners, np.uint32), np.empty(learners, np.uint32)
    for row in range(learners):
        everyone[row] = row
    inputs, factors = np.empty(len(varied), np.uint32), np.empty(NODES)
    first_seen = first_unseen = best = 0.0
    kept = 0
    for tree in range(len(nodes) + 1):
        seen = _likelihood(is_question, wanted[:learners], state[:learners], slopes[:learners])
        unseen = _likelihood(is_question, wanted[learners:], state[learners:], slopes[learners:])
        if tree == 0:
            first_seen, first_unseen = seen, unseen
        seen, unseen = seen - first_seen, unseen - first_unseen
        gains[tree, 0], gains[tree, 1] = unseen, seen
        merit = unseen - caution * (seen - unseen)
        if merit > best + 0.05 / (count - learners):
            best, kept = merit, tree
        if tree == len(nodes) or tree - kept >= (_PATIENCE if kept else _PATIENCE // 2):
            break

        seed = (seed * 48271 + 1) % 0x7FFFFFFF
        drawn = _pick(everyone, 0.5 if learners >= _HALVED_FROM else 0.9, seed, rows)
        offered = _pick(varied, _INPUT_SHARE if len(varied) > 3 else 1.0, seed // 2, inputs)
        grow(codes, sizes, inputs[:offered], rows[:drawn], slopes, histograms, nodes[tree])
        reach_leaves(columns, nodes[tree], reached, count)
        sums = np.zeros((NODES, 2))
        for row in range(learners):
            sums[reached[row], 0] += slopes[row, 0]
            sums[reached[row], 1] += slopes[row, 1]
        for leaf in range(NODES):
            step = sums[leaf, 0] / (sums[leaf, 1] + SHRINKAGE)
            leaves[tree, leaf] = _RATE * min(max(step, -_MAX_STEP), _MAX_STEP)
            factors[leaf] = np.exp(leaves[tree, leaf])
        for row in range(count):
            if is_question:
                state[row] *= factors[reached[row]]
            else:
                state[row] -= leaves[tree, reached[row]]
    return kept
