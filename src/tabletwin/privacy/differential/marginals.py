"""Counting many contingency tables of binned rows, each column at one of several resolutions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabletwin.stats.compiling import kernel

# Up to three variables, by their numbers.
Clique = tuple[int, ...]
_MOST_VARIABLES = 3


@dataclass(frozen=True)
class Variables:
    """A variable is a column at one resolution. A column's variables are nested, finest first."""

    columns: tuple[int, ...]
    # For each variable, the group of each of its column's bins.
    groups: tuple[np.ndarray, ...]

    @cached_property
    def sizes(self) -> list[int]:
        return [int(groups.max()) + 1 for groups in self.groups]

    @cached_property
    def of_column(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in range(max(self.columns) + 1)]
        for variable, column in enumerate(self.columns):
            found[column].append(variable)
        return found

    @cached_property
    def varying(self) -> list[int]:
        return [column for column, own in enumerate(self.of_column) if self.sizes[own[0]] > 1]

    def columns_of(self, clique: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.columns[variable] for variable in clique)

    def shape(self, clique: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.sizes[variable] for variable in clique)

    def cells(self, clique: Sequence[int]) -> int:
        return math.prod(self.shape(clique))

    def coarsening(self, fine: int, coarse: int) -> np.ndarray:
        """For each value of a variable, the value of a coarser one of the same column."""
        values = np.zeros(self.sizes[fine], np.int64)
        values[self.groups[fine]] = self.groups[coarse]
        return values

    def cells_in(self, clique: Sequence[int], members: Sequence[int]) -> np.ndarray:
        """For each cell of a table, its cell in a table of fewer or coarser variables."""
        indices = np.zeros(self.shape(clique), np.int64)
        for member in members:
            (axis,) = (one for one in clique if self.columns[one] == self.columns[member])
            along = [-1 if variable == axis else 1 for variable in clique]
            indices = indices * self.sizes[member] + self.coarsening(axis, member).reshape(along)
        return indices.ravel()


class Marginals:
    """Tables that lie end to end in one array. Those of the same columns should be adjacent."""

    def __init__(self, variables: Variables, cliques: Sequence[Clique]) -> None:
        self.variables, self.cliques = variables, cliques
        self.starts = np.cumsum([0, *map(variables.cells, cliques)])
        # A last variable, of one value, pads the shorter cliques.
        self._padded = np.array([(*c, -1, -1)[:_MOST_VARIABLES] for c in cliques], np.int64)
        self._columns = np.array([*variables.columns, -1])
        self._sizes = np.array([*variables.sizes, 1])
        self._bins = np.array([*map(len, variables.groups), 1])
        self._groups = np.zeros((len(self._bins), self._bins.max()), np.int64)
        for row, groups in zip(self._groups, variables.groups, strict=False):
            row[: len(groups)] = groups

    def count(self, bins: np.ndarray) -> np.ndarray:
        """`bins[column, row]` is one byte."""
        counts = np.zeros(self.starts[-1], np.int64)
        parts = self._padded, self._columns, self._sizes, self._bins, self._groups, self.starts
        _count(bins, *parts, counts)
        return counts

    def split(self, counts: np.ndarray) -> list[np.ndarray]:
        return np.split(counts, self.starts[1:-1])


@kernel()
def _count(
    rows: np.ndarray,
    cliques: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    bins: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
) -> None:
    """The rows are read once for each set of columns, whose finest table gives the others."""
    nothing = np.zeros(rows.shape[1], np.uint8)
    finest, counted = np.zeros((1, 1, 1), np.int64), (-2, -2, -2)
    for number in range(len(cliques)):
        a, b, c = cliques[number]
        if (columns[a], columns[b], columns[c]) != counted:
            counted = (columns[a], columns[b], columns[c])
            finest = np.zeros((bins[a], bins[b], bins[c]), np.int64)
            first = rows[columns[a]]
            second = rows[columns[b]] if b >= 0 else nothing
            third = rows[columns[c]] if c >= 0 else nothing
            for row in range(len(first)):
                finest[first[row], second[row], third[row]] += 1
        for i in range(bins[a]):
            for j in range(bins[b]):
                start = starts[number] + (groups[a, i] * sizes[b] + groups[b, j]) * sizes[c]
                for k in range(bins[c]):
                    counts[start + groups[c, k]] += finest[i, j, k]
