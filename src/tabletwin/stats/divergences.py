"""How far apart two distributions are: of counts on shared cells, or of numbers."""

import numpy as np


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(counts.sum(), 1)


def kl(real: np.ndarray, other: np.ndarray) -> float:
    """KL(real || other) in nats. If `other` lacks a cell, every used cell gains half a row."""
    used = (real > 0) | (other > 0)
    extra = 0.0 if other[used].all() else 0.5
    return _relative_entropy(shares(real[used] + extra), shares(other[used] + extra))


def jensen_shannon(a: np.ndarray, b: np.ndarray) -> float:
    """The distance: the root of the divergence in bits, from 0 to 1."""
    a, b = shares(a), shares(b)
    middle = (a + b) / 2
    return float(np.sqrt((_relative_entropy(a, middle) + _relative_entropy(b, middle)) / np.log(4)))


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    a, b = shares(a), shares(b)
    return float(a @ b / np.sqrt((a @ a) * (b @ b)))


def total_variation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(shares(a) - shares(b)).sum() / 2)


def ks_and_wasserstein(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The largest gap between two samples' cumulative shares, and the area between them."""
    if not len(a) or not len(b):
        return np.nan, np.nan
    a, b = np.sort(a), np.sort(b)
    both = np.unique(np.concatenate([a, b]))
    below_a, below_b = (np.searchsorted(one, both, side="right") / len(one) for one in (a, b))
    apart = np.abs(below_a - below_b)
    return float(apart.max()), float(apart[:-1] @ np.diff(both))


def _relative_entropy(p: np.ndarray, q: np.ndarray) -> float:
    held = p > 0
    return max(float(p[held] @ np.log(p[held] / q[held])), 0.0)
