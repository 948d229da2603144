"""Finished columns, in the forms that the models of later columns take."""

from typing import NamedTuple

import numpy as np

from tabletwin.stats.normal_scores import sigmoid
from tabletwin.synthesis.generators.trees.smooth.design import Design

_GUESS_CODES = 64


class Inputs(NamedTuple):
    codes: np.ndarray  # uint8 [input, row], for trees
    flags: np.ndarray  # as in a `Design`: a category, a frequent number, missing, or a repeat
    views: np.ndarray  # float32 [view, number, row]; see `Symbols.view`
    widths: tuple[int, ...] = ()

    @classmethod
    def join(cls, parts: "list[Inputs]", rows: int) -> "Inputs":
        codes, views = np.empty((0, rows), np.uint8), np.empty((3, 0, rows), np.float32)
        *arrays, widths = zip(cls(codes, codes, views), *parts, strict=True)
        codes, flags, views = (np.concatenate(field, axis=-2) for field in arrays)
        return cls(codes, flags, views, sum(widths, ()))

    def take(self, rows: np.ndarray) -> "Inputs":
        codes, flags, views = (field.take(rows, axis=-1) for field in self[:3])
        return Inputs(codes, flags, views, self.widths)

    def design(self, view: int, guesses: list[np.ndarray]) -> Design:
        """Guesses are at the normal score."""
        numbers = self.views[view]
        numbers = np.vstack([numbers, *guesses], dtype=np.float32) if guesses else numbers
        return Design(self.flags, np.array(self.widths, np.int64), np.ascontiguousarray(numbers))

    def coded(self, guesses: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for trees."""
        coded = [(sigmoid(1.5 * guess) * (_GUESS_CODES - 1)).astype(np.uint8) for guess in guesses]
        return np.ascontiguousarray(np.vstack([self.codes, *coded]).T)
