"""A close association of two ordered columns goes on inside the cells that were measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.privacy.differential.curator import NoisyCounts
from tabletwin.privacy.differential.marginals import Clique, Variables

# In a bivariate normal, the coefficient of x * y is r / (1 - r^2): these run from r = 0.4 to 0.99.
_SLOPES = np.geomspace(0.5, 50, 24)
_RAKINGS = 40
# What a trend must take off the coarse table's chi-squared.
_LEAST_GAIN = 16


@dataclass(frozen=True)
class Trend:
    """A linear-by-linear term in the columns' normal scores (Goodman 1979), with a fixed slope."""

    clique: Clique
    slope: float
    weights: np.ndarray
    # The coarse table that it gives.
    counts: np.ndarray

    @classmethod
    def fit(
        cls,
        variables: Variables,
        fine: Clique,
        guess: np.ndarray,
        has_missing: list[bool],
        coarse: Clique,
        noisy: NoisyCounts,
    ) -> Self | None:
        """Tilt the model's `guess` at the fine table until it best explains the coarse counts."""
        guess = guess.reshape(variables.shape(fine)) + 0.05
        down, across = guess.sum(axis=1), guess.sum(axis=0)
        x, y = map(_normal_scores, (down, across), has_missing)
        slopes = np.concatenate([[0], _SLOPES, -_SLOPES])[:, None, None]
        # The squares change only the margins, and keep the exponents in range.
        logs = (slopes * np.outer(x, y) - np.abs(slopes) * np.add.outer(x**2, y**2) / 2).clip(-30)
        tables = guess * np.exp(logs)
        for _ in range(_RAKINGS):
            tables *= (down / tables.sum(axis=2))[:, :, None]
            tables *= (across / tables.sum(axis=1))[:, None, :]
        rows, columns = map(variables.coarsening, fine, coarse)
        cells = (rows[:, None] * variables.sizes[coarse[1]] + columns).ravel()
        counts = np.array([np.bincount(cells, table.ravel()) for table in tables])
        misfits = ((noisy.counts - counts) ** 2 / (noisy.scale**2 + counts[0])).sum(axis=1)
        # Slopes beyond what coarse cells can tell apart fit alike, so the gentlest is taken.
        near = np.flatnonzero(misfits <= misfits.min() + 1)
        best = near[np.abs(slopes[near]).argmin()]
        if misfits[0] - misfits[best] < max(_LEAST_GAIN, misfits[0] / 2):
            return None
        return cls(fine, slopes[best].item(), logs[best].ravel(), counts[best])


def _normal_scores(counts: np.ndarray, has_missing: bool) -> np.ndarray:
    from scipy.special import ndtri

    present = counts[: len(counts) - has_missing]
    scores = ndtri((np.cumsum(present) - present / 2) / present.sum())
    return np.append(scores, [0.0] * has_missing)
