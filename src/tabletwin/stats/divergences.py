"""How far apart two histograms on shared cells are."""

import numpy as np
from scipy import special


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(counts.sum(), 1)


def kl(real: np.ndarray, other: np.ndarray) -> float:
    """KL(real || other) in nats. If `other` lacks a cell, every used cell gains half a row."""
    used = (real > 0) | (other > 0)
    extra = 0.0 if other[used].all() else 0.5
    return float(special.kl_div(shares(real[used] + extra), shares(other[used] + extra)).sum())


def jensen_shannon(a: np.ndarray, b: np.ndarray) -> float:
    """The distance: the root of the divergence in bits, from 0 to 1."""
    # Rounding can make the divergence of equal shares negative, and its root NaN.
    from scipy.spatial import distance

    return float(np.nan_to_num(distance.jensenshannon(a, b, base=2)))


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    from scipy.spatial import distance

    return float(1 - distance.cosine(shares(a), shares(b)))


def total_variation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(shares(a) - shares(b)).sum() / 2)


def distribution_gaps(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The widest gap between two samples' distribution functions, and the area between them."""
    values = np.union1d(a, b)
    gaps = np.abs(
        np.subtract(*(np.sort(one).searchsorted(values, "right") / len(one) for one in (a, b)))
    )
    return float(gaps.max()), float(gaps[:-1] @ np.diff(values))


def beyond_noise(distance: np.ndarray | float, noise: np.ndarray | float) -> np.ndarray:
    """A true difference and sampling noise add up roughly as squares."""
    return np.sqrt(np.maximum(np.square(distance) - np.square(noise), 0))


def excess_variation(a: np.ndarray, b: np.ndarray) -> float:
    """The total variation beyond what two samples of one population would show."""
    pooled = shares(a + b)
    noise = np.minimum(np.sqrt(pooled * (1 / a.sum() + 1 / b.sum()) / (2 * np.pi)), pooled).sum()
    return float(beyond_noise(total_variation(a, b), noise))
