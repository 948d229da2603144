"""Chances of keeping rows with which every column has the shares that it has in other rows."""

from collections.abc import Callable

import numpy as np

from tabletwin.stats.normal_scores import sigmoid
from tabletwin.tables.encoded import Encoded

# A smaller loss of rows moves no share visibly.
LEAST_LOST = 0.03
_BINS = 16
# By column, the highest value of each bin but the last.
Cuts = tuple[tuple[float, ...], ...]


def cuts_of(rows: Encoded) -> Cuts:
    """Give each category a bin, and cut each number at its quantiles."""
    found = []
    for feature, values in zip(rows.features, rows.values.T, strict=True):
        cuts, present = np.arange(float(feature.other)), values[~np.isnan(values)]
        if len(present) and not feature.is_categorical:
            cuts = np.quantile(present, np.arange(1, _BINS) / _BINS)
        found.append(tuple(cuts.tolist()))
    return tuple(found)


def binned(values: np.ndarray, cuts: Cuts) -> np.ndarray:
    """Number each cell's bin. Zero is for a missing value."""
    codes = np.zeros(values.shape, np.int64)
    for bins, own, ends in zip(codes.T, values.T, cuts, strict=True):
        bins[:] = np.where(np.isnan(own), 0, np.searchsorted(ends, own) + 1)
    return codes


def raked(
    logits: np.ndarray,
    codes: np.ndarray,
    like: np.ndarray,
    rate: float,
    rounds: int,
    pooled: Callable[[np.ndarray], np.ndarray] = lambda steps: steps,
) -> tuple[np.ndarray, np.ndarray]:
    """Return new logits, and their offsets by [column, code], for keeping a share `rate` of rows.

    `codes` and `like` are indexed [row, column]. Rows that are kept together have `pooled` steps.
    """
    size = int(max(codes.max(), like.max())) + 1
    offsets, columns = np.zeros((codes.shape[1], size), np.float32), np.ascontiguousarray(codes.T)
    dues = [np.bincount(own, minlength=size) * rate * len(codes) / len(like) for own in like.T]
    for _ in range(rounds):
        for offset, own, due in zip(offsets, columns, dues, strict=True):
            chances = sigmoid(logits)
            curvature = np.bincount(own, chances * (1 - chances), size) + 1
            step = ((due - np.bincount(own, chances, size)) / curvature).clip(-1, 1)
            offset += step
            logits = logits + pooled(step.astype(np.float32)[own])
    return logits, offsets
