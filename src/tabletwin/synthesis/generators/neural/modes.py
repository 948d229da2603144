"""Mode-specific normalisation: a number becomes one of its column's modes and an offset in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import digamma, softmax

from tabletwin.stats.normal_scores import density

# A mixture is fitted to the column's quantiles at these scores, whatever the number of rows.
SCORES = np.linspace(-4, 4, 400)
_WEIGHTS = density(SCORES) / density(SCORES).sum()
_ROUNDS = 30
_PRETENDED_ROWS = 1000
_LEAST_COMPONENT = 0.002
_LEAST_POINT_MASS = 0.05
# An offset of 1 is this many standard deviations.
REACH = 4


@dataclass(frozen=True)
class Modes:
    """A Gaussian mixture. A frequent value is a mode of no width, and comes back exactly."""

    shares: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def learn(cls, quantiles: np.ndarray, most_components: int) -> Self:
        points, which = np.unique(quantiles, return_inverse=True)
        weights = np.bincount(which, _WEIGHTS)
        is_mass = weights >= _LEAST_POINT_MASS
        modes = np.stack([weights, points, np.zeros(len(points))])
        if (~is_mass).sum() > 1:
            components = _gaussian_mixture(points[~is_mass], weights[~is_mass], most_components)
            modes = np.hstack([modes[:, is_mass], components])
        return cls(*modes)

    def split(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's offset, and a mode drawn by how likely it is to have made it."""
        needle = 1e-9 * (np.ptp(self.means) + self.deviations.max()) or 1
        widths = np.maximum(self.deviations, needle)
        distances = (values[:, None] - self.means) / widths
        fits = np.log(self.shares / widths) - distances**2 / 2
        modes = (fits + rng.gumbel(size=fits.shape)).argmax(1)
        offsets = distances[np.arange(len(values)), modes]
        # Noise where the offset means nothing spares the network from having to hit a point.
        offsets = np.where(self.deviations[modes] > 0, offsets, rng.standard_normal(len(values)))
        return (offsets / REACH).clip(-0.99, 0.99), modes

    def join(self, offsets: np.ndarray, modes: np.ndarray) -> np.ndarray:
        return self.means[modes] + offsets * REACH * self.deviations[modes]


def _gaussian_mixture(points: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Fit shares, means and deviations by EM; a variational prior empties needless components.

    scikit-learn's takes no weights, and on resampled points it is 2 to 7 times as far off (KS).
    """
    origin, span = points[0], np.ptp(points)
    points, rows = (points - origin) / span, weights / weights.sum() * _PRETENDED_ROWS
    starts = np.linspace(0, len(points), most, endpoint=False).astype(np.int64)
    belonging = np.eye(most)[:, np.searchsorted(starts, range(len(points)), "right") - 1]
    least_width = np.diff(points).mean() / 100
    for _ in range(_ROUNDS):
        held = belonging * rows
        counts = held.sum(1, keepdims=True) + 1e-9
        means = held @ points[:, None] / counts
        squares = (points - means) ** 2
        variances = (held * squares).sum(1, keepdims=True) / counts + least_width**2
        belonging = softmax(digamma(counts) - (np.log(variances) + squares / variances) / 2, axis=0)
    shares = counts / _PRETENDED_ROWS
    components = np.hstack(
        [shares * weights.sum(), origin + means * span, np.sqrt(variances) * span]
    )
    return components[shares[:, 0] >= _LEAST_COMPONENT].T
