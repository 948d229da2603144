"""How far two rankings of the same features agree."""

import numpy as np

from tabletwin.ranking.order import order_of, ranks_of

# Pairs grow with the square of the features, and those far down both rankings weigh little.
_MOST_FEATURES = 1_000


def weighted_tau(first: np.ndarray, second: np.ndarray) -> float:
    """Kendall's tau of two sets of scores, in which the top ranks weigh most (Vigna, 2015)."""
    best_ranks = np.minimum(*(ranks_of(order_of(scores)) for scores in (first, second)))
    kept = np.argsort(best_ranks, kind="stable")[:_MOST_FEATURES]
    first, second = first[kept], second[kept]
    signs = [np.sign(scores[:, None] - scores) for scores in (first, second)]
    if not (signs[0].any() and signs[1].any()):
        return np.nan
    taus = []
    for order in order_of(first, second), order_of(second, first):
        weights = 1 / ranks_of(order)
        together, one, other = (
            (signs[a] * signs[b]).sum(1) @ weights for a, b in ((0, 1), (0, 0), (1, 1))
        )
        taus.append(together / np.sqrt(one * other))
    return float(np.mean(taus))


def top_overlap(first: np.ndarray, second: np.ndarray, count: int) -> float:
    """The share of the best `count` features that both sets of scores have."""
    return len(np.intersect1d(order_of(first)[:count], order_of(second)[:count])) / count
