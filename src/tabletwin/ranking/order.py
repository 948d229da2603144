"""From scores to an order that is the same on every machine."""

import numpy as np


def order_of(scores: np.ndarray, *tie_breaks: np.ndarray) -> np.ndarray:
    """List the features from the best, undefined scores last. Final ties go to the earlier."""
    return np.lexsort([-rounded(key) for key in (*reversed(tie_breaks), scores)])


def ranks_of(order: np.ndarray) -> np.ndarray:
    return np.argsort(order) + 1


def rounded(scores: np.ndarray) -> np.ndarray:
    """Drop the last bits, which depend on the machine and on the order of a sum."""
    fractions, exponents = np.frexp(np.where(np.abs(scores) < 1e-13, 0.0, scores))
    return np.ldexp(fractions.round(10), exponents)
