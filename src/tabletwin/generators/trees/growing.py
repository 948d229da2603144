"""Growing one small tree, best split first, from histograms of slopes."""

import numpy as np
from numba import njit

from tabletwin.generators.trees.forest import CHILD, HIGH, INPUT, LOW, NODES

CODES = 128
SHRINKAGE = 1.0
_MIN_GAIN = 1.0
_MIN_LEAF_ROWS = 8


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def grow(
    codes: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    histograms: np.ndarray,
    tree: np.ndarray,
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
        if gains[at] <= (_MIN_GAIN if at else 0):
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
            for place in range(2 * sizes[inputs[k]]):
                histograms[large, k, place] = histograms[at, k, place] - histograms[small, k, place]
        for node in (small, large):
            gains[node] = _best_split(histograms[node], sizes, inputs, tree[node])


@njit(cache=True, nogil=True, fastmath=True)
def _count(
    codes: np.ndarray,
    sizes: np.ndarray,
    inputs: np.ndarray,
    rows: np.ndarray,
    slopes: np.ndarray,
    histogram: np.ndarray,
) -> None:
    for k in range(len(inputs)):
        for place in range(2 * sizes[inputs[k]]):
            histogram[k, place] = 0
    pairs = histogram.view(np.complex64)  # one addition then serves slope and curvature
    for row in rows:
        pair = np.complex64(complex(slopes[row, 0], slopes[row, 1]))
        for k in range(len(inputs)):
            pairs[k, codes[row, inputs[k]]] += pair


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _best_split(
    histogram: np.ndarray, sizes: np.ndarray, inputs: np.ndarray, node: np.ndarray
) -> float:
    """Try each "up to this code" and "just this code". Put the best in `node`; give its gain."""
    slope = curve = 0.0
    for code in range(sizes[inputs[0]]):
        slope += histogram[0, 2 * code]
        curve += histogram[0, 2 * code + 1]
    best = unsplit = slope * slope / (curve + SHRINKAGE)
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


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _score_above(
    best: float, slope: float, curve: float, all_slope: float, all_curve: float
) -> float:
    """Return a split's score if it beats `best`, else 0. Most do not, and are spared a division."""
    inside, outside = curve + SHRINKAGE, all_curve - curve + SHRINKAGE
    scaled = slope * slope * outside + (all_slope - slope) ** 2 * inside
    return scaled / (inside * outside) if scaled > best * inside * outside else 0.0
