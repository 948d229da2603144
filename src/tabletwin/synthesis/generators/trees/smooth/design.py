"""The inputs of a linear model or a network."""

from typing import NamedTuple

import numpy as np

from tabletwin.stats.compiling import kernel


class Design(NamedTuple):
    """The flags come first, in groups of which at most one is up, and then the numbers."""

    flags: np.ndarray  # uint8 [group, row]: the one that is up, or the group's width for none
    widths: np.ndarray
    numbers: np.ndarray  # float32 [number, row]

    @property
    def rows(self) -> int:
        return self.numbers.shape[1]

    @property
    def width(self) -> int:
        return int(self.widths.sum()) + len(self.numbers)

    def take(self, rows: np.ndarray) -> "Design":
        return Design(self.flags.take(rows, axis=1), self.widths, self.numbers.take(rows, axis=1))

    def dense(self) -> np.ndarray:
        """Return [row, input]."""
        groups = zip(self.widths, self.flags, strict=True)
        flags = (np.arange(width, dtype=np.uint8)[:, None] == own for width, own in groups)
        return np.vstack([*flags, self.numbers], dtype=np.float32).T

    def times(self, line: np.ndarray) -> np.ndarray:
        """Apply a linear model, whose intercept is last."""
        found = line[self.widths.sum() : -1] @ self.numbers + line[-1]
        _add_flags(self.flags, self.widths, line, found)
        return found


@kernel()
def _add_flags(flags: np.ndarray, widths: np.ndarray, line: np.ndarray, found: np.ndarray) -> None:
    weights, first = np.empty(256, np.float32), 0
    for group in range(len(flags)):
        for flag in range(widths[group] + 1):
            weights[flag] = line[first + flag] if flag < widths[group] else 0
        for row in range(len(found)):
            found[row] += weights[flags[group, row]]
        first += widths[group]
