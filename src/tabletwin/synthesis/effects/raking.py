"""Chances of keeping rows with which every column has the shares that it has in other rows."""

from collections.abc import Callable

import numpy as np

from tabletwin.stats.normal_scores import sigmoid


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
