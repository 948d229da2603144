"""The compiled loops that grow and walk trees.

They share one file because Numba's cache does not notice when a called function's file changes.
"""

import numpy as np

from tabletwin.stats.compiling import kernel

# A node is (input, low, high, child): rows with low <= code <= high go to `child`, the others to
# `child + 1`. A leaf has child 0.
INPUT, LOW, HIGH, CHILD = range(4)
NODES = 15
CODES = 128

_BLOCK = 64
_SHRINKAGE = 1.0
_MIN_GAIN, _MIN_GAIN_A_PENALTY = 1.0, 5.0
_MIN_LEAF_ROWS = 8
_PATIENCE = 10
_RATE = 0.15
_INPUT_SHARE = 0.7
_MAX_STEP = 4.0
_ROBUST_ERROR = 2.0
_LEAST_MEMORISED, _MOST_MEMORISED = 0.4, 1.2
# Halving the rows for each tree would leave a small table too few to split.
_HALVED_FROM = 200


@kernel()
def _reach_leaves(columns: np.ndarray, tree: np.ndarray, reached: np.ndarray, count: int) -> None:
    """Take all rows past one node at a time, which has no branches and so runs on vectors."""
    for row in range(count):
        reached[row] = 0
    for at in range(NODES):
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
            for at in range(NODES):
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
) -> None:
    """Fill `tree` with splits of `rows` on `inputs`. `slopes` is [row, (slope, curvature)]."""
    spans, gains = np.zeros((NODES, 2), np.int64), np.zeros(NODES)
    spans[0, 1] = len(rows)
    _count(codes, sizes, inputs, rows, slopes, histograms[0])
    gains[0] = _best_split(histograms[0], sizes, inputs, tree[0])
    used = 1
    while used < NODES:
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
        if used == NODES:
            break
        own = rows[spans[small, 0] : spans[small, 1]]
        _count(codes, sizes, inputs, own, slopes, histograms[small])
        for k in range(len(inputs)):
            for index in range(2 * sizes[inputs[k]]):
                histograms[large, k, index] = histograms[at, k, index] - histograms[small, k, index]
        for node in (small, large):
            gains[node] = _best_split(histograms[node], sizes, inputs, tree[node])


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
    histogram: np.ndarray, sizes: np.ndarray, inputs: np.ndarray, node: np.ndarray
) -> float:
    """Try each "up to this code" and "just this code". Put the best in `node`; give its gain."""
    slope = curve = 0.0
    for code in range(sizes[inputs[0]]):
        slope += histogram[0, 2 * code]
        curve += histogram[0, 2 * code + 1]
    best = unsplit = slope * slope / (curve + _SHRINKAGE)
    for k in range(len(inputs)):
        slope_up_to = curve_up_to = 0.0
        for code in range(sizes[inputs[k]]):
            slope_at, curve_at = float(histogram[k, 2 * code]), float(histogram[k, 2 * code + 1])
            slope_up_to += slope_at
            curve_up_to += curve_at
            score = _score_above(best, slope_up_to, curve_up_to, slope, curve)
            if score:
                best, node[INPUT], node[LOW], node[HIGH] = score, inputs[k], 0, code
            score = _score_above(best, slope_at, curve_at, slope, curve)
            if score:
                best, node[INPUT], node[LOW], node[HIGH] = score, inputs[k], code, code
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
def _likelihood(
    is_binary: bool, wanted: np.ndarray, state: np.ndarray, slopes: np.ndarray
) -> float:
    """Return the mean log-likelihood and fill in its slopes. `state` holds odds, or errors."""
    total, product = 0.0, 1.0
    for row in range(len(state)):
        if is_binary:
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


@kernel(fastmath=True, error_model="numpy")
def _set_leaves(
    is_binary: bool, reached: np.ndarray, slopes: np.ndarray, leaves: np.ndarray, state: np.ndarray
) -> float:
    """Fit a tree's leaves to the rows that have `slopes`, and move every row's state by them.

    Return the degrees of freedom that this spends.
    """
    sums, factors, freedom = np.zeros((NODES, 2)), np.empty(NODES), 0.0
    for row in range(len(slopes)):
        sums[reached[row], 0] += slopes[row, 0]
        sums[reached[row], 1] += slopes[row, 1]
    for leaf in range(NODES):
        step = sums[leaf, 0] / (sums[leaf, 1] + _SHRINKAGE)
        leaves[leaf] = _RATE * min(max(step, -_MAX_STEP), _MAX_STEP)
        freedom += _RATE * sums[leaf, 1] / (sums[leaf, 1] + _SHRINKAGE)
        factors[leaf] = np.exp(leaves[leaf])
    for row in range(len(state)):
        if is_binary:
            state[row] *= factors[reached[row]]
        else:
            state[row] -= leaves[reached[row]]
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
    is_binary: bool,
    wanted: np.ndarray,
    state: np.ndarray,
    training_rows: int,
    refits: bool,
    penalty: float,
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
    inputs, start = np.empty(len(varied), np.uint32), state.copy()
    first_seen = first_unseen = best = freedom = 0.0
    kept, min_gain = 0, _MIN_GAIN + _MIN_GAIN_A_PENALTY * penalty
    for tree in range(len(nodes) + 1):
        seen = _likelihood(
            is_binary, wanted[:training_rows], state[:training_rows], slopes[:training_rows]
        )
        unseen = _likelihood(
            is_binary, wanted[training_rows:], state[training_rows:], slopes[training_rows:]
        )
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
        if tree == len(nodes) or tree - kept >= (_PATIENCE if kept else _PATIENCE // 2):
            break

        seed = (seed * 48271 + 1) % 0x7FFFFFFF
        drawn = _pick(everyone, 0.5 if training_rows >= _HALVED_FROM else 0.9, seed, rows)
        offered = _pick(varied, _INPUT_SHARE if len(varied) > 3 else 1.0, seed // 2, inputs)
        _grow(
            codes, sizes, inputs[:offered], rows[:drawn], slopes, histograms, nodes[tree], min_gain
        )
        _reach_leaves(columns, nodes[tree], reached, count)
        freedom += _set_leaves(is_binary, reached, slopes[:training_rows], leaves[tree], state)

    # The validation rows have done their job, and now count in the leaves like any others.
    for tree in range(kept if refits else 0):
        _likelihood(is_binary, wanted, start, slopes)
        _reach_leaves(columns, nodes[tree], reached, count)
        _set_leaves(is_binary, reached, slopes, leaves[tree], start)
    return kept
