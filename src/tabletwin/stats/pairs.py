"""The contingency tables of many column pairs, laid end to end in one array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabletwin.stats.compiling import kernel


@dataclass(frozen=True)
class Pairs:
    """Pair p crosses column `first[p]` (its table's rows) with column `second[p]`."""

    sizes: np.ndarray
    first: np.ndarray
    second: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.sizes[self.first] * self.sizes[self.second]))

    @cached_property
    def pair_of(self) -> np.ndarray:
        """The pair that each cell belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's row and column in its own table."""
        within = np.arange(self.starts[-1]) - self.starts[self.pair_of]
        return np.divmod(within, self.sizes[self.second][self.pair_of])

    @cached_property
    def lines(self) -> tuple[np.ndarray, np.ndarray]:
        """A number for each cell's row, and for its column, that no other table's has."""
        base = self.pair_of * self.sizes.max(initial=0)
        return base + self.coordinates[0], base + self.coordinates[1]

    def count(self, cells: np.ndarray) -> np.ndarray:
        """Count the rows of a uint16 matrix of cells into every table."""
        counts = np.zeros(self.starts[-1], dtype=np.int64)
        columns = np.ascontiguousarray(cells.T)
        _count(columns, self.first, self.second, self.sizes, self.starts, counts)
        return counts

    def table(self, values: np.ndarray, pair: int) -> np.ndarray:
        width = self.sizes[self.second[pair]]
        return values[self.starts[pair] : self.starts[pair + 1]].reshape(-1, width)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.pair_of, values, minlength=len(self))

    def margin(self, values: np.ndarray, axis: int) -> np.ndarray:
        """Give each cell the sum of its row (axis 0) or of its column (axis 1)."""
        return np.bincount(self.lines[axis], values)[self.lines[axis]]

    def independent(self, counts: np.ndarray) -> np.ndarray:
        """Return the counts that the margins would give if the two columns were independent."""
        rows = np.maximum(self.total(counts), 1)[self.pair_of]
        return self.margin(counts, 0) * self.margin(counts, 1) / rows


@kernel()
def _count(
    columns: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
) -> None:
    for pair in range(len(first)):
        a, b = columns[first[pair]], columns[second[pair]]
        start, width = np.uint64(starts[pair]), np.uint64(sizes[second[pair]])
        for row in range(len(a)):
            counts[start + a[row] * width + b[row]] += 1
