"""Finished columns, in the forms that the models of later columns take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.smooth.mixture import sigmoid

_GUESS_CODES = 64


@dataclass(frozen=True)
class Inputs:
    codes: np.ndarray  # uint8 [input, row], for trees
    flags: np.ndarray  # bool [flag, row]: a category, a frequent number, missing, or a repeat
    views: np.ndarray  # float32 [view, number, row]; see `Symbols.view`

    @classmethod
    def join(cls, parts: list[Self], rows: int) -> Self:
        none = cls(
            np.empty((0, rows), np.uint8),
            np.empty((0, rows), bool),
            np.empty((3, 0, rows), np.float32),
        )
        fields = zip(
            *((part.codes, part.flags, part.views) for part in [none, *parts]), strict=True
        )
        return cls(*(np.concatenate(field, axis=-2) for field in fields))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(
            *(field.take(rows, axis=-1) for field in (self.codes, self.flags, self.views))
        )

    def dense(self, view: int, guesses: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for linear models and networks. Guesses are at the normal score."""
        return np.vstack([self.flags, self.views[view], *guesses], dtype=np.float32).T

    def coded(self, guesses: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for trees."""
        coded = [(sigmoid(1.5 * guess) * (_GUESS_CODES - 1)).astype(np.uint8) for guess in guesses]
        return np.ascontiguousarray(np.vstack([self.codes, *coded]).T)
