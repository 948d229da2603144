"""From scores to an order that is the same on every machine, and how far two orders agree."""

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


def weighted_tau(first: np.ndarray, second: np.ndarray) -> float:
    """Kendall's tau of two sets of scores, in which the top ranks weigh most (Vigna, 2015)."""
    a, b = rounded(first), rounded(second)
    # A pair weighs 1 / (1 + rank) for each of the two, by either set's ranks in turn.
    weights = 1 / (1 + np.argsort([np.lexsort((-b, -a)), np.lexsort((-a, -b))]))
    signs = (np.sign([a - x, b - y]) for x, y in zip(a, b, strict=True))
    sums = weights @ np.array([(one @ one.T).ravel() for one in signs])
    return float(np.mean(sums[:, 1] / np.sqrt(sums[:, 0] * sums[:, 3])))


def top_overlap(first: np.ndarray, second: np.ndarray, count: int) -> float:
    """The share of the best `count` features that both sets of scores have."""
    return len(np.intersect1d(order_of(first)[:count], order_of(second)[:count])) / count
