"""Contingency tables, and the measures that follow from one. Counts add up across chunks."""

import numpy as np
from scipy.special import entr


def joint_counts(a: np.ndarray, a_size: int, b: np.ndarray, b_size: int) -> np.ndarray:
    cells = a.astype(np.int64) * b_size + b
    return np.bincount(cells, minlength=a_size * b_size).reshape(a_size, b_size)


def entropy(counts: np.ndarray) -> float:
    """In nats. With scipy.stats.entropy, `rank` by gain ratio on 100 x 2,000 is twice as slow."""
    return float(entr(counts / max(counts.sum(), 1)).sum())


def mutual_information(joint: np.ndarray) -> float:
    return max(entropy(joint.sum(1)) + entropy(joint.sum(0)) - entropy(joint), 0.0)


def theils_u(joint: np.ndarray) -> float:
    """The share of the row variable's entropy that the column variable explains; NaN if none."""
    whole = entropy(joint.sum(1))
    return mutual_information(joint) / whole if whole > 0 else np.nan
