"""Finished columns, in the forms that the models of later columns take."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.mixture import sigmoid

_HINT_CODES = 64


@dataclass(frozen=True)
class Inputs:
    codes: np.ndarray  # uint8 [input, row], for trees
    flags: np.ndarray  # bool [flag, row]: a label, a frequent number, a gap or an echo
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

    def dense(self, view: int, hints: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for lines and networks. Hints are guesses at the normal score."""
        return np.vstack([self.flags, self.views[view], *hints], dtype=np.float32).T

    def coded(self, hints: list[np.ndarray]) -> np.ndarray:
        """Return [row, input] for trees."""
        coded = [(sigmoid(1.5 * hint) * (_HINT_CODES - 1)).astype(np.uint8) for hint in hints]
        return np.ascontiguousarray(np.vstack([self.codes, *coded]).T)
