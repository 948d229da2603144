"""The columns as signals: their strongest correlation at any lag, in the order of the rows."""

import numpy as np

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.ranking.problem import Problem, standardised


def _strongest(problem: Problem) -> np.ndarray:
    """The largest absolute value of numpy.correlate(x, y, "full") / rows, by Fourier transform."""
    length = 2 ** int(2 * len(problem) - 1).bit_length()

    def spectra(columns: np.ndarray) -> np.ndarray:
        return np.fft.rfft(standardised(columns).T, length)

    outcomes = spectra(problem.outcomes).conj()
    peaks = [
        np.abs(np.fft.irfft(spectra(problem.numbers(j)) * outcomes, length)).max()
        for j in range(problem.width)
    ]
    return np.array(peaks) / len(problem)


CROSS_CORRELATION = Measure(Takes.TABLE, _strongest, most_rows=200_000)
