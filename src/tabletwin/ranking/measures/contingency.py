"""Pearson's test of independence, and its effect size."""

import math

import numpy as np
from scipy.special import chdtrc

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.stats.counts import chi_square


def _significance(joint: np.ndarray) -> float:
    """-log10 of the p-value. Unlike the statistic, it does not grow with the labels."""
    statistic, freedom = chi_square(joint)
    if not freedom:
        return np.nan
    if (chance := chdtrc(freedom, statistic)) > 1e-300:
        return abs(math.log10(chance))
    # The p-value underflows, and this far out the incomplete gamma's asymptote is exact enough.
    shape, x = freedom / 2, statistic / 2
    log_chance = (shape - 1) * math.log(x) - x - math.lgamma(shape) - math.log1p((1 - shape) / x)
    return -log_chance / math.log(10)


def _cramers_v(joint: np.ndarray) -> float:
    """With Bergsma's correction for bias."""
    statistic, freedom = chi_square(joint)
    rows = int(joint.sum())
    smaller = min(np.count_nonzero(joint.sum(0)), np.count_nonzero(joint.sum(1))) - 1
    if not freedom or smaller >= rows - 1:
        return np.nan
    excess = max(statistic / rows - freedom / (rows - 1), 0.0)
    return math.sqrt(excess / (smaller - smaller**2 / (rows - 1)))


CHI_SQUARE = Measure(Takes.COUNTS, _significance)
CRAMERS_V = Measure(Takes.COUNTS, _cramers_v)
