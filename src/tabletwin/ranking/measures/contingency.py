"""Measures on a contingency table: Pearson's test, its effect size, and shares of entropy."""

import math
from functools import partial

import numpy as np
from scipy.special import chdtrc

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.stats.counts import entropy
from tabletwin.stats.information import net_information


def _chi_square(joint: np.ndarray) -> tuple[float, int, int]:
    """Return Pearson's statistic, its degrees of freedom, and the lesser number of categories."""
    # With SciPy's chi2_contingency, `rank` on 100 x 2,000 takes 2.4 times as long.
    joint = joint[joint.any(1)][:, joint.any(0)]
    expected = np.outer(joint.sum(1), joint.sum(0) / joint.sum())
    freedom = (joint.shape[0] - 1) * (joint.shape[1] - 1)
    return float(((joint - expected) ** 2 / expected).sum()), freedom, min(joint.shape)


def _significance(joint: np.ndarray) -> float:
    """-log10 of the p-value. Unlike the statistic, it does not grow with the categories."""
    statistic, freedom, _ = _chi_square(joint)
    if (chance := chdtrc(freedom, statistic)) > 1e-300:
        return abs(math.log10(chance))
    # The p-value underflows, and this far out the incomplete gamma's asymptote is exact enough.
    shape, x = freedom / 2, statistic / 2
    log_chance = (shape - 1) * math.log(x) - x - math.lgamma(shape) - math.log1p((1 - shape) / x)
    return -log_chance / math.log(10)


def _cramers_v(joint: np.ndarray) -> float:
    """With Bergsma's correction for bias."""
    statistic, freedom, fewest = _chi_square(joint)
    rows, smaller = int(joint.sum()), fewest - 1
    if smaller >= rows - 1:
        return np.nan
    excess = max(statistic / rows - freedom / (rows - 1), 0.0)
    return math.sqrt(excess / (smaller - smaller**2 / (rows - 1)))


def _share_of_entropy(joint: np.ndarray, feature_weight: float) -> float:
    """Mutual information, as a share of the feature's entropy, the target's, or both."""
    whole = feature_weight * entropy(joint.sum(1)) + (1 - feature_weight) * entropy(joint.sum(0))
    return max(float(net_information(joint)), 0.0) / whole


GAIN_RATIO = Measure(Input.COUNTS, partial(_share_of_entropy, feature_weight=1))
SYMMETRIC_UNCERTAINTY = Measure(Input.COUNTS, partial(_share_of_entropy, feature_weight=0.5))
THEILS_U = Measure(Input.COUNTS, partial(_share_of_entropy, feature_weight=0))
CHI_SQUARE = Measure(Input.COUNTS, _significance)
CRAMERS_V = Measure(Input.COUNTS, _cramers_v)
