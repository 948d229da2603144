"""The compiled loops that grow and walk trees.

They share one file because Numba's cache does not notice when a called function's file changes.
"""

from typing import NamedTuple

import numpy as np

from tabletwin.stats.compiling import kernel

# A node is (input, low, high, child): rows with low <= code <= high go to `child`, the others to
# `child + 1`. A leaf has child 0.
INPUT, LOW, HIGH, CHILD = range(4)
CODES = 128

_BLOCK = 64
_SHRINKAGE = 1.0
_MIN_GAIN, _MIN_GAIN_A_PENALTY = 1.0, 5.0
_MIN_LEAF_ROWS = 8
_INPUT_SHARE = 0.7
_MAX_STEP = 4.0
_LEAST_MEMORISED, _MOST_MEMORISED = 0.4, 1.2
# Halving the rows for each tree would leave a small table too few to split.
_HALVED_FROM = 200


class Growth(NamedTuple):
    """How trees are grown. The defaults are those of a column's model."""

    nodes: int = 15
    most_trees: int = 300
    rate: float = 0.15
    # Growth stops after so many trees without merit.
    patience: int = 10
    # The least curvature on each side of a split: a quarter for each row of even odds.
    least_curve: float = 0.01


@kernel()
def _reach_leaves(columns: np.ndarray, tree: np.ndarray, reached: np.ndarray, count: int) -> None:
    """Take all rows past one node at a time, which has no branches and so runs on vectors."""
    for row in range(count):
        reached[row] = 0
    for at in range(len(tree)):
        node, low, high, child = np.uint8(at), tree[at, LOW], tree[at, HIGH], tree[at, CHILD]
        if child:
            codes, other = columns[tree[at, INPUT]], np.uint8(child + 1)
            for row in range(count):
                goes = child if (codes[row] >= low) & (codes[row] <= high) else other
                reached[row] = goes if reached[row] == node else reached[row]


@kernel()
def predict(
    codes: np.ndarray,
    rows: np.ndarray,
    models: np.ndarray,
    nodes: np.ndarray,
    leaves: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Rows go in blocks of one fixed size, so that a node is a few vector instructions."""
    columns, reached = np.zeros((codes.shape[1], _BLOCK), np.uint8), np.empty(_BLOCK, np.uint8)
    # Which block each of the columns was last gathered for.
    totals, gathered = np.empty(_BLOCK, np.float32), np.full(codes.shape[1], -1)
    first = 0
    while first < len(rows):
        model, count = models[first], min(_BLOCK, len(rows) - first)
        if models[first + count - 1] != model:
            count = 1
            while models[first + count] == model:
                count += 1
        for i in range(_BLOCK):
            totals[i] = 0
        for tree in range(starts[model], starts[model + 1]):
            for i in range(_BLOCK):
                reached[i] = 0
            last = 0
            for at in range(nodes.shape[1]):
                node, child, k = np.uint8(at), nodes[tree, at, CHILD], nodes[tree, at, INPUT]
                if at > last:
                    break
                if not child:
                    leaf = leaves[tree, at]
                    for i in range(_BLOCK):
                        totals[i] += leaf if reached[i] == node else np.float32(0)
                    continue
                if gathered[k] != first:
                    gathered[k] = first
                    for i in range(count):
                        columns[k, i] = codes[np.uint64(rows[np.uint64(first + i)]), k]
                low, high, other = nodes[tree, at, LOW], nodes[tree, at, HIGH], np.uint8(child + 1)
                last = max(last, child + 1)
                for i in range(_BLOCK):
                    goes = child if (columns[k, i] >= low) & (columns[k, i] <= high) else other
                    reached[i] = goes if reached[i] == node else reached[i]
        for i in range(count):
            found[np.uint64(first + i)] = totals[i]
        first += count


@kernel(fastmath=True, error_model="numpy")
def _grow(
    codes: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    histograms: np.ndarray,
    tree: np.ndarray,
    min_gain: float,
    least_curve: float,
) -> None:
    """Fill `tree` with splits of `rows` on `inputs`. `slopes` is [row, (slope, curvature)]."""
    spans, gains = np.zeros((len(tree), 2), np.int64), np.zeros(len(tree))
    spans[0, 1] = len(rows)
    _count(codes, sizes, inputs, rows, slopes, histograms[0])
    gains[0] = _best_split(histograms[0], sizes, inputs, tree[0], least_curve)
    used = 1
    while used < len(tree):
        at = 0
        for node in range(used):
            if gains[node] > gains[at]:
                at = node
        # The first split may be of no use until the second, as when two columns act only together.
        if gains[at] <= (min_gain if at else 0):
            break
        gains[at] = 0
        start, end = spans[at, 0], spans[at, 1]
        chosen, low, high = tree[at, INPUT], tree[at, LOW], tree[at, HIGH]
        middle = start
        for i in range(start, end):
            row = rows[i]
            rows[i], rows[middle] = rows[middle], row
            middle += (codes[row, chosen] >= low) & (codes[row, chosen] <= high)
        if min(middle - start, end - middle) < _MIN_LEAF_ROWS:
            continue
        tree[at, CHILD] = used
        spans[used, 0], spans[used, 1] = start, middle
        spans[used + 1, 0], spans[used + 1, 1] = middle, end
        small = used + (middle - start > end - middle)
        large = 2 * used + 1 - small
        used += 2
        if used == len(tree):
            break
        own = rows[spans[small, 0] : spans[small, 1]]
        _count(codes, sizes, inputs, own, slopes, histograms[small])
        for k in range(len(inputs)):
            for index in range(2 * sizes[inputs[k]]):
                histograms[large, k, index] = histograms[at, k, index] - histograms[small, k, index]
        for node in (small, large):
            gains[node] = _best_split(histograms[node], sizes, inputs, tree[node], least_curve)


@kernel(fastmath=True)
def _count(
    codes: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    histogram: np.ndarray,
) -> None:
    for k in range(len(inputs)):
        for index in range(2 * sizes[inputs[k]]):
            histogram[k, index] = 0
    pairs = histogram.view(np.complex64)  # one addition then serves slope and curvature
    for row in rows:
        pair = np.complex64(complex(slopes[row, 0], slopes[row, 1]))
        for k in range(len(inputs)):
            pairs[k, codes[row, inputs[k]]] += pair


@kernel(fastmath=True, error_model="numpy")
def _best_split(
    histogram: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    node: np.ndarray,
    least_curve: float,
) -> float:
    """Try each "up to this code" and "just this code". Put the best in `node`; give its gain."""
    slope = curve = 0.0
    for code in range(sizes[inputs[0]]):
        slope += histogram[0, 2 * code]
        curve += histogram[0, 2 * code + 1]
    best = unsplit = slope * slope / (curve + _SHRINKAGE)
    for k in range(len(inputs)):
        slope_up_to = curve_up_to = 0.0
        # Single codes are so many independent tries at a gain by chance, which this takes back.
        toll = 2 * np.log(sizes[inputs[k]])
        for code in range(sizes[inputs[k]]):
            slope_at, curve_at = float(histogram[k, 2 * code]), float(histogram[k, 2 * code + 1])
            slope_up_to += slope_at
            curve_up_to += curve_at
            score = _score_above(best, slope_up_to, curve_up_to, slope, curve)
            if score and min(curve_up_to, curve - curve_up_to) >= least_curve:
                best, node[INPUT], node[LOW], node[HIGH] = score, inputs[k], 0, code
            score = _score_above(best + toll, slope_at, curve_at, slope, curve)
            if score and min(curve_at, curve - curve_at) >= least_curve:
                best, node[INPUT], node[LOW], node[HIGH] = score - toll, inputs[k], code, code
    return best - unsplit


@kernel(fastmath=True, error_model="numpy")
def _score_above(
    best: float, slope: float, curve: float, all_slope: float, all_curve: float
) -> float:
    """Return a split's score if it beats `best`, else 0. Most do not, and are spared a division."""
    inside, outside = curve + _SHRINKAGE, all_curve - curve + _SHRINKAGE
    scaled = slope * slope * outside + (all_slope - slope) ** 2 * inside
    return scaled / (inside * outside) if scaled > best * inside * outside else 0.0


@kernel(fastmath=True, error_model="numpy")
def _likelihood(wanted: np.ndarray, odds: np.ndarray, slopes: np.ndarray) -> float:
    """Return the mean log-likelihood and fill in its slopes."""
    total, product = 0.0, 1.0
    for row in range(len(odds)):
        chance = odds[row] / (1 + odds[row])
        slopes[row, 0], slopes[row, 1] = wanted[row] - chance, chance * (1 - chance)
        product *= max(1 - abs(wanted[row] - chance), 1e-9)
        if row % 16 == 15:  # one logarithm serves many rows
            total, product = total + np.log(product), 1.0
    return (total + np.log(product)) / len(odds)


@kernel(fastmath=True, error_model="numpy")
def _set_leaves(
    reached: np.ndarray,
    slopes: np.ndarray,
    leaves: np.ndarray,
    odds: np.ndarray,
    rate: float,
) -> float:
    """Fit a tree's leaves to the rows that have `slopes`, and move every row's odds by them.

    Return the degrees of freedom that this spends.
    """
    sums, factors, freedom = np.zeros((len(leaves), 2)), np.empty(len(leaves)), 0.0
    for row in range(len(slopes)):
        sums[reached[row], 0] += slopes[row, 0]
        sums[reached[row], 1] += slopes[row, 1]
    for leaf in range(len(leaves)):
        step = sums[leaf, 0] / (sums[leaf, 1] + _SHRINKAGE)
        leaves[leaf] = rate * min(max(step, -_MAX_STEP), _MAX_STEP)
        freedom += rate * sums[leaf, 1] / (sums[leaf, 1] + _SHRINKAGE)
        factors[leaf] = np.exp(leaves[leaf])
    for row in range(len(odds)):
        odds[row] *= factors[reached[row]]
    return freedom


@kernel()
def _pick(among: np.ndarray, share: float, seed: int, picked: np.ndarray) -> int:
    count = 0
    for item in among:
        seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
        picked[count] = item
        count += seed < share * 2**31
    return max(count, 1)


@kernel(fastmath=True, error_model="numpy")
def boost(
    codes: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    varied: np.ndarray,
    wanted: np.ndarray,
    odds: np.ndarray,
    training_rows: int,
    penalty: float,
    growth: Growth,
    seed: int,
    nodes: np.ndarray,
    leaves: np.ndarray,
    gains: np.ndarray,
    histograms: np.ndarray,
) -> int:
    count = len(wanted)
    slopes, reached = np.empty((count, 2), np.float32), np.empty(count, np.uint8)
    everyone, rows = np.empty(training_rows, np.uint32), np.empty(training_rows, np.uint32)
    for row in range(training_rows):
        everyone[row] = row
    inputs, start = np.empty(len(varied), np.uint32), odds.copy()
    first_seen = first_unseen = best = freedom = 0.0
    kept, min_gain = 0, _MIN_GAIN + _MIN_GAIN_A_PENALTY * penalty
    for tree in range(len(nodes) + 1):
        seen = _likelihood(wanted[:training_rows], odds[:training_rows], slopes[:training_rows])
        unseen = _likelihood(wanted[training_rows:], odds[training_rows:], slopes[training_rows:])
        if tree == 0:
            first_seen, first_unseen = seen, unseen
        seen, unseen = seen - first_seen, unseen - first_unseen
        # On few rows the difference is mostly noise, so it is held near what theory expects.
        expected = freedom / training_rows
        memorised = min(max(seen - unseen, _LEAST_MEMORISED * expected), _MOST_MEMORISED * expected)
        gains[tree, 0], gains[tree, 1] = unseen, memorised
        merit = unseen - penalty * memorised
        if merit > best + 0.05 / (count - training_rows):
            best, kept = merit, tree
        if tree == len(nodes) or tree - kept >= growth.patience // (1 if kept else 2):
            break

        seed = (seed * 48271 + 1) % 0x7FFFFFFF
        drawn = _pick(everyone, 0.5 if training_rows >= _HALVED_FROM else 0.9, seed, rows)
        offered = _pick(varied, _INPUT_SHARE if len(varied) > 3 else 1.0, seed // 2, inputs)
        _grow(
            codes,
            sizes,
            inputs[:offered],
            rows[:drawn],
            slopes,
            histograms,
            nodes[tree],
            min_gain,
            growth.least_curve,
        )
        _reach_leaves(columns, nodes[tree], reached, count)
        freedom += _set_leaves(reached, slopes[:training_rows], leaves[tree], odds, growth.rate)

    # The validation rows have done their job, and now count in the leaves like any others.
    for tree in range(kept):
        _likelihood(wanted, start, slopes)
        _reach_leaves(columns, nodes[tree], reached, count)
        _set_leaves(reached, slopes, leaves[tree], start, growth.rate)
    return kept
