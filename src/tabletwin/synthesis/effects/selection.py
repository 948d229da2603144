"""Choosing rows from a pool so that the means of their features are zero."""

from collections.abc import Iterable

import numpy as np

from tabletwin.stats.compiling import kernel
from tabletwin.stats.normal_scores import sigmoid

_RATES, _MOST_LOGIT_SPREAD = (0.85, 0.5, 0.15), 2.0
_NEWTON_STEPS, _BISECTIONS = 40, 8
_LONGEST_STEP, _SHORTEST_STEP = 4.0, 1e-12
_CURVATURE_ROWS, _CURVATURE_ROWS_A_SLOPE = 1500, 8
_CANDIDATES, _MOST_IN_PLAY = 1500, 6000
_TRIED = 24
# The logit by which a typical row's lean varies, and that by which one row too few adds to it.
_LEAN, _CATCH_UP = 1.5, 0.05
_MOST_SWAPS = 3000


def quickest_tilt(features: np.ndarray, tolerance: float, least: float) -> tuple[np.ndarray, float]:
    """Return slopes and a rate: the highest rate at which chance still decides most rows' fate."""
    for rate in (*(rate for rate in _RATES if rate > 1.5 * least), least):
        slopes = tilt(features, rate, tolerance)
        if (features @ slopes.astype(np.float32)).std() <= _MOST_LOGIT_SPREAD:
            break
    return slopes, rate


def tilt(features: np.ndarray, rate: float, tolerance: float) -> np.ndarray:
    """Return slopes for the logits of keeping each row, so that the kept rows' means are zero.

    This is logit calibration (Deville and Särndal 1992), with a share `rate` kept. A ridge
    leaves a mean about `tolerance` off for each unit of slope, so an unreachable one does no harm.
    """
    rows, width = features.shape
    ridge, wanted = np.r_[1e-9, np.full(width, tolerance * rate)], np.r_[rate, np.zeros(width)]
    slopes = np.r_[np.log(rate / (1 - rate)), np.zeros(width)]
    logits = np.full(rows, slopes[0], np.float32)
    squares = 1 + np.einsum("ij,ij->i", features, features)
    for _ in range(_NEWTON_STEPS):
        kept = sigmoid(logits)
        gradient = np.r_[kept.sum(), kept @ features] / rows - wanted + ridge * slopes
        curvature = _curvature(features, squares, kept * (1 - kept))
        step = np.linalg.solve(curvature + np.diag(ridge), gradient)
        if step @ gradient < 1e-5 * rate:
            break
        moves = features @ step[1:].astype(np.float32) + np.float32(step[0])
        length = _step_length(logits, moves, (ridge * slopes - wanted) @ step, ridge @ step**2)
        slopes, logits = slopes - length * step, logits - length * moves
    return slopes[1:]


def _step_length(logits: np.ndarray, moves: np.ndarray, pull: float, stiffness: float) -> float:
    """Return how far the loss falls. `pull` and `stiffness` are its slope and curvature without
    the rows' part. Where most rows' fate is certain, Newton's step can be millions of times too
    long, and any fixed least length would diverge."""
    longest, length = _LONGEST_STEP, 0.0
    while not length and longest > _SHORTEST_STEP:
        for _ in range(_BISECTIONS):
            tried = length + (longest := longest / 2)
            if pull - tried * stiffness + sigmoid(logits - tried * moves) @ moves / len(moves) > 0:
                length = tried
    return length + longest / 2


def _curvature(features: np.ndarray, squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Estimate the Hessian from rows picked by their part in it. All rows take five times as long,
    and lead to the same slopes."""
    count = max(_CURVATURE_ROWS_A_SLOPE * features.shape[1], _CURVATURE_ROWS)
    shares = np.minimum(weights * squares * (count / (weights @ squares + 1e-9)), 1)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(shares, dtype=float)), prepend=0))
    design = np.column_stack([np.ones(len(rows), np.float32), features[rows]])
    design *= np.sqrt(weights[rows] / shares[rows])[:, None]
    return design.T @ design / len(features)


def draw(logits: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mark exactly `count` rows, each with about the odds of its logit plus a constant."""
    is_kept = np.zeros(len(logits), dtype=bool)
    is_kept[np.argsort(rng.logistic(size=len(logits)) - logits)[:count]] = True
    return is_kept


def chances(logits: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Return each row's chance of being kept, if a share `rate` is."""
    return sigmoid(logits - np.quantile(logits + rng.logistic(size=len(logits)), 1 - rate))


def draw_balanced(
    blocks: Iterable[tuple[np.ndarray, np.ndarray]], rows: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """As `draw`, but each row leans against the sums of the features of those kept before it.

    The sums then stay small however many rows there are, where chance would let them grow.
    The `rows` come in blocks of features and logits, so they need not all be held at once.
    """
    is_kept, rate, first = np.zeros(rows, dtype=bool), count / rows, 0
    for features, logits in blocks:
        margins = logits + rng.logistic(size=len(logits))
        if not first:
            typical, bar = features[:_CANDIDATES], np.quantile(margins, 1 - rate)
            lean = 2 * (1 - rate) * _LEAN**2 * len(typical) / (np.square(typical).sum() + 1e-9)
            sums = np.zeros(features.shape[1], np.float32)
        _lean_through(features, margins - bar, np.float32(lean), count, sums, is_kept, first)
        first += len(logits)
    return is_kept


@kernel(fastmath=True)
def _lean_through(
    features: np.ndarray,
    margins: np.ndarray,
    lean: float,
    count: int,
    sums: np.ndarray,
    is_kept: np.ndarray,
    first: int,
) -> None:
    rows, kept = len(is_kept), is_kept[:first].sum()
    for i in range(len(margins)):
        row, against = first + i, np.float32(0)
        for k in range(len(sums)):
            against += sums[k] * features[i, k]
        margin = margins[i] - lean * against + _CATCH_UP * (row * count / rows - kept)
        if kept < count and (margin > 0 or count - kept == rows - row):
            is_kept[row], kept = True, kept + 1
            for k in range(len(sums)):
                sums[k] += features[i, k]


def rebalanced(
    features: np.ndarray,
    is_kept: np.ndarray,
    logits: np.ndarray,
    rng: np.random.Generator,
    tolerance: float = 0.0,
) -> np.ndarray:
    """Swap kept rows for others while that brings their means nearer to zero, to `tolerance`."""
    kept, others = rng.permutation(np.flatnonzero(is_kept)), np.flatnonzero(~is_kept)
    total, misses = (is_kept.astype(np.float32) @ features).astype(float), 0
    if np.abs(total).max() <= tolerance * len(kept):
        return kept
    # Newcomers are drawn as the kept rows were, so that swapping bends nothing else.
    newcomers = min(len(others), np.clip(len(kept), _CANDIDATES, _MOST_IN_PLAY))
    others = others[draw(logits[others], newcomers, rng)]
    inside, outside = features[kept[:_MOST_IN_PLAY]], features[others]
    squares = [np.einsum("ij,ij->i", part, part) for part in (inside, outside)]
    for _ in range(_MOST_SWAPS if len(others) else 0):
        if np.abs(total).max() <= tolerance * len(kept):
            break
        best = []
        for part, square, sign in zip((inside, outside), squares, (-1, 1), strict=True):
            start = rng.integers(max(len(part) - _CANDIDATES, 0) + 1)
            rows = slice(start, start + _CANDIDATES)
            costs = 2 * sign * (part[rows] @ total.astype(np.float32)) + square[rows]
            # Ties and near ties are many. Taking the very best would favour extreme rows.
            best.append(start + rng.permutation(np.argsort(costs)[: 4 * _TRIED])[:_TRIED])
        leaving, coming = inside[best[0]], outside[best[1]]
        changes = (squares[0][best[0]] - 2 * leaving @ total)[:, None] - 2 * leaving @ coming.T
        changes += squares[1][best[1]] + 2 * coming @ total
        a, b = np.unravel_index(changes.argmin(), changes.shape)
        if changes[a, b] >= 0:
            if (misses := misses + 1) == 10:
                break
            continue
        i, j = best[0][a], best[1][b]
        total += coming[b] - leaving[a]
        inside[i], outside[j], kept[i], others[j] = coming[b], leaving[a], others[j], kept[i]
        squares[0][i], squares[1][j] = squares[1][j], squares[0][i]
    return kept
