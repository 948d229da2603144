"""A small autoencoder in NumPy: it trains in a tenth of the time that importing a library takes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

_HIDDEN, _STEPS, _BATCH, _RATE = 32, 400, 128, 0.01


@dataclass(frozen=True)
class Autoencoder:
    """Layers of tanh, a linear code, tanh and a linear output. A layer's last row is its bias."""

    layers: list[np.ndarray]

    @classmethod
    def train(cls, rows: np.ndarray, code_size: int, rng: np.random.Generator) -> Self:
        """Minimise the squared error of giving the rows back, by Adam."""
        sizes = (rows.shape[1], _HIDDEN, code_size, _HIDDEN, rows.shape[1])
        network = cls([rng.normal(0, (a + 1) ** -0.5, (a + 1, b)) for a, b in pairwise(sizes)])
        means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
        for step, batch in enumerate(rng.integers(len(rows), size=(_STEPS, _BATCH)), start=1):
            rate = _RATE * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            for k, gradient in enumerate(network.gradients(rows[batch])):
                means[k] += 0.1 * (gradient - means[k])
                squares[k] += 0.001 * (gradient**2 - squares[k])
                network.layers[k] -= rate * means[k] / (np.sqrt(squares[k]) + 1e-8)
        return network

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return self.outputs(rows)[2]

    def outputs(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return the rows, and what each layer makes of them."""
        found = [rows]
        for k, layer in enumerate(self.layers):
            summed = found[-1] @ layer[:-1] + layer[-1]
            found.append(summed if k % 2 else np.tanh(summed))
        return found

    def gradients(self, rows: np.ndarray) -> list[np.ndarray]:
        """Of half of the squared error a row, for each layer."""
        outputs = self.outputs(rows)
        error, found = (outputs[-1] - rows) / len(rows), []
        for k in reversed(range(len(self.layers))):
            error = error if k % 2 else error * (1 - outputs[k + 1] ** 2)
            found.append(np.vstack([outputs[k].T @ error, error.sum(0)]))
            error = error @ self.layers[k][:-1].T
        return found[::-1]
