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

    def moments(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and the centred sums of products of the inputs, and last of `wanted`."""
        numbers, flags = np.vstack([self.numbers, wanted], dtype=np.float32), self.widths.sum()
        centres = numbers.mean(axis=1)
        numbers = np.subtract(numbers.T, centres, order="C")
        pairs, sums = np.zeros((flags, flags), np.int32), np.zeros((flags, numbers.shape[1]))
        _count_flags(self.flags, self.widths, numbers, pairs, sums)
        shares = pairs.diagonal() / self.rows
        pairs = np.maximum(pairs, pairs.T) - np.outer(self.rows * shares, shares)
        return np.r_[shares, centres], np.block([[pairs, sums], [sums.T, numbers.T @ numbers]])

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


@kernel()
def _count_flags(
    flags: np.ndarray, widths: np.ndarray, numbers: np.ndarray, pairs: np.ndarray, sums: np.ndarray
) -> None:
    """Fill the lower half of `pairs`. Few flags are up, so counting beats multiplying."""
    raised = np.empty(len(flags) + 1, np.uint32)
    for row in range(len(numbers)):
        count = first = 0
        for group in range(len(flags)):
            raised[count] = first + flags[group, row]
            count += flags[group, row] < widths[group]
            first += widths[group]
        for at in range(count):
            flag = raised[at]
            for before in range(at + 1):
                pairs[flag, raised[before]] += 1
            for k in range(numbers.shape[1]):
                sums[flag, k] += numbers[row, k]
