"""Counted mutual information, as a share of the feature's entropy, the target's, or both."""

from functools import partial

import numpy as np

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.stats.counts import entropy
from tabletwin.stats.information import net_information


def _share_of_entropy(joint: np.ndarray, feature_weight: float) -> float:
    whole = feature_weight * entropy(joint.sum(1)) + (1 - feature_weight) * entropy(joint.sum(0))
    return max(float(net_information(joint)), 0.0) / whole if whole > 0 else np.nan


GAIN_RATIO = Measure(Takes.COUNTS, partial(_share_of_entropy, feature_weight=1))
SYMMETRIC_UNCERTAINTY = Measure(Takes.COUNTS, partial(_share_of_entropy, feature_weight=0.5))
THEILS_U = Measure(Takes.COUNTS, partial(_share_of_entropy, feature_weight=0))
