"""Mutual information from counts, less what chance alone gives a table with the same margins.

Counted information grows with the number of cells, so that without the correction a column of
many categories would seem to say more about anything. With scikit-learn's exact expectation,
`rank` by gain ratio on 20,000 x 50 takes 2.6 times as long.
"""

from functools import cache

import numpy as np

_LOG_MEANS = np.linspace(-16, 4, 321)


def net_information(joints: np.ndarray) -> np.ndarray:
    """In nats, for each table of `joints[..., row, column]`. Near zero, it may be negative."""
    rows, columns = joints.sum(-1, keepdims=True), joints.sum(-2, keepdims=True)
    total = np.maximum(rows.sum(-2, keepdims=True), 1)
    means = np.maximum(rows * (columns / total), 1e-300)
    counted = joints * np.log(np.maximum(joints, 1) / means)
    # A cell is hypergeometric: Poisson, less a second-order term for its smaller variance.
    poisson, curvature = (np.interp(np.log(means), _LOG_MEANS, term) for term in _poisson_terms())
    narrowing = 1 - (1 - rows / total) * (1 - columns / total)
    return ((counted - poisson + narrowing * curvature / 2) / total).sum((-2, -1))


def information_variance(joint: np.ndarray, design_effect: float = 1.0) -> float:
    """The sampling variance of a table's information, if `design_effect` rows are worth one."""
    if not joint.any():
        return np.inf
    rows, columns, total = joint.sum(1), joint.sum(0), joint.sum()
    shares = joint[joint > 0] / total
    pointwise = np.log(shares / np.outer(rows / total, columns / total)[joint > 0])
    freedom = (np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1)
    worth = total / design_effect
    # Repeated rows also leave a bias that `net_information` does not know of.
    bias = freedom / 2 * (1 / worth - 1 / total)
    spread = shares @ (pointwise - shares @ pointwise) ** 2
    return float(spread / worth + freedom / (2 * worth**2) + bias**2)


@cache
def _poisson_terms() -> tuple[np.ndarray, np.ndarray]:
    """For N ~ Poisson(m): E[N log(N / m)], and m times E[second difference of N log N]."""
    means, counts = np.exp(_LOG_MEANS), np.arange(200)
    log_counts = np.log(np.maximum(counts, 1))
    chances = np.exp(np.outer(_LOG_MEANS, counts) - means[:, None] - np.cumsum(log_counts))
    terms = counts * log_counts
    poisson = (chances * terms).sum(1) - means * _LOG_MEANS
    curvature = means * (chances[:, :-2] * np.diff(terms, 2)).sum(1)
    # The ends are the limits: an empty cell adds nothing, and a full one is as chi-square says.
    poisson[[0, -1]], curvature[[0, -1]] = (0, 0.5), (0, 1)
    return poisson, curvature
