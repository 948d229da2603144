"""Mixtures of logistic distributions, one for each row, and their likelihood on intervals."""

from dataclasses import dataclass

import numpy as np

from tabletwin.synthesis.generators.trees.smooth.kernels import fill_below


@dataclass(frozen=True)
class Mixture:
    # A row holds its components' weights, then their centres, then 1 / their scales.
    parts: np.ndarray
    means: np.ndarray

    def below(self, rows: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        found = np.zeros(len(rows), np.float32)
        fill_below(self.parts, rows, cuts, found)
        return found

    def log_likelihoods(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        weights, centres, steepness = np.split(np.ascontiguousarray(self.parts.T), 3)
        above_low = 1 / (1 + np.exp(np.minimum((lows - centres) * steepness, 30)))
        below_high = 1 / (1 + np.exp(np.minimum((centres - highs) * steepness, 30)))
        # As a product, the mass of a narrow interval far in a tail does not cancel to nothing.
        masses = weights * above_low * below_high * -np.expm1((lows - highs) * steepness)
        return np.log(masses.sum(axis=0) + 1e-9)
