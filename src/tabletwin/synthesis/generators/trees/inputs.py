"""Finished columns, in the forms that the models of later columns take."""

from typing import NamedTuple

import numpy as np

from tabletwin.synthesis.generators.trees.smooth.mixture import sigmoid

_GUESS_CODES = 64


class Inputs(NamedTuple):
    codes: np.ndarray  # uint8 [input, row], for trees
    flags: np.ndarray  # bool [flag, row]: a category, a frequent number, missing, or a repeat
    views: np.ndarray  # float32 [view, number, row]; see `Symbols.view`

    @classmethod
    def join(cls, parts: "list[Inputs]", rows: int) -> "Inputs":
        codes, views = np.empty((0, rows), np.uint8), np.empty((3, 0, rows), np.float32)
        fields = zip(cls(codes, codes.astype(bool), views), *parts, strict=True)
        return cls(*(np.concatenate(field, axis=-2) for field in fields))

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(*(field.take(rows, axis=-1) for field in self))

    def dense(self, view: int, guesses: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for linear models and networks. Guesses are at the normal score."""
        return np.vstack([self.flags, self.views[view], *guesses], dtype=np.float32).T

    def coded(self, guesses: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for trees."""
        coded = [(sigmoid(1.5 * guess) * (_GUESS_CODES - 1)).astype(np.uint8) for guess in guesses]
        return np.ascontiguousarray(np.vstack([self.codes, *coded]).T)
