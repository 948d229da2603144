"""The columns as signals: their strongest correlation at any lag, in the order of the rows."""

import numpy as np
from scipy.signal import fftconvolve

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem
from tabletwin.stats.associations import standardised


def _strongest(problem: Problem, j: int) -> float:
    """The largest absolute value of numpy.correlate(x, y, "full") / rows."""
    feature, outcomes = standardised(problem.numbers(j)), standardised(problem.outcomes)
    return np.abs(fftconvolve(feature, outcomes[::-1], axes=0)).max() / len(problem)


CROSS_CORRELATION = Measure(Input.COLUMN, _strongest, most_rows=200_000, starts_at_zero=False)
