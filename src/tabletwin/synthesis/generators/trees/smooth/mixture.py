"""Mixtures of logistic distributions, one for each row, and their likelihood on intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_UNIT_SCALE = 0.55  # of a logistic distribution with variance 1
_MAX_SLOPE = 10


def sigmoid(logits: np.ndarray) -> np.ndarray:
    # In single precision, this is seven times as fast as SciPy's `expit`.
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


@dataclass(frozen=True)
class Mixture:
    """Each array is [component, row]."""

    weights: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray, line: np.ndarray, spread: float) -> Self:
        """Read a network's outputs as departures from a linear fit whose error is `spread`."""
        logits, shifts, log_scales = np.ascontiguousarray(outputs.T).reshape(3, -1, len(outputs))
        weights = np.exp(logits - logits.max(axis=0))
        scales = _UNIT_SCALE * spread * np.exp(np.minimum(np.maximum(log_scales, -6), 3))
        return cls(weights / weights.sum(axis=0), line + spread * shifts, scales)

    def mean(self) -> np.ndarray:
        return (self.weights * self.centres).sum(axis=0)

    def below(self, rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        total = np.zeros(len(rows), np.float32)
        for weights, centres, scales in zip(self.weights, self.centres, self.scales, strict=True):
            total += weights.take(rows) * sigmoid((cuts - centres.take(rows)) / scales.take(rows))
        return total

    def log_likelihoods(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        return np.log(self._terms(lows, highs)[0].sum(axis=0) + 1e-9)

    def loss_slopes(self, lows: np.ndarray, highs: np.ndarray, spread: float) -> np.ndarray:
        """The slope of the negative log-likelihood along each of the network's outputs."""
        parts, low, high, above_low, below_high, width, inside = self._terms(lows, highs)
        blame = parts / parts.sum(axis=0)
        centre = (above_low - below_high) * (spread / self.scales)
        scale = high * (1 - below_high) - low * (1 - above_low) + width * (1 - inside) / inside
        slopes = np.concatenate([self.weights - blame, blame * centre, blame * scale])
        return np.minimum(np.maximum(slopes, -_MAX_SLOPE), _MAX_SLOPE).T

    def _terms(self, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, ...]:
        low, high = (lows - self.centres) / self.scales, (highs - self.centres) / self.scales
        width = (highs - lows) / self.scales
        above_low = 1 / (1 + np.exp(np.minimum(low, 30)))
        below_high = 1 / (1 + np.exp(np.minimum(-high, 30)))
        inside = -np.expm1(-width)
        # As a product, the mass of a narrow interval far in a tail does not cancel to nothing.
        parts = self.weights * above_low * below_high * inside + 1e-30
        return parts, low, high, above_low, below_high, width, inside
