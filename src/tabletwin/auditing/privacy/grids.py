"""Tables with one row for each cell of a grid, such as every region in every year.

A fresh sample of such a table has the same cells with other values, so it always comes near a
real row. A real row that passes over itself never does, and would make that look like copying.
"""

from itertools import combinations
from math import prod

import numpy as np
import polars as pl

_MOST_COLUMNS, _MOST_AXES = 20, 4
# Rows that are drawn at random never fill this many cells without meeting in one.
_FEWEST_ROWS, _FILLED = 30, 0.9


def moved_along_grid(points: np.ndarray) -> np.ndarray:
    """If the rows form a grid, move each to the next cell, for whose fresh row it then stands."""
    levels = {j: np.unique(column) for j, column in enumerate(points.T)}
    levels = {j: values for j, values in levels.items() if 1 < len(values) <= len(points) / 2}
    if len(points) < _FEWEST_ROWS or not (axes := _axes(points, levels)):
        return points

    def dependants(j: int) -> int:
        return sum(_distinct(points, (j, k)) == len(levels[j]) for k in levels)

    # A region's size goes with the region, and cells differ least along an ordered axis.
    axis = min(axes, key=lambda j: (dependants(j), np.diff(levels[j]).max()))
    following = np.append(levels[axis][1:], levels[axis][-2])
    moved = points.copy()
    moved[:, axis] = following[np.searchsorted(levels[axis], points[:, axis])]
    return moved


def _axes(points: np.ndarray, levels: dict[int, np.ndarray]) -> tuple[int, ...]:
    """Return columns whose values occur in nearly every combination, and in none twice."""
    for count in range(2, min(_MOST_AXES + 1, points.shape[1])):
        for axes in combinations(list(levels)[:_MOST_COLUMNS], count):
            cells = prod(len(levels[j]) for j in axes)
            if _FILLED * cells <= len(points) <= cells and _distinct(points, axes) == len(points):
                return axes
    return ()


def _distinct(points: np.ndarray, columns: tuple[int, ...]) -> int:
    return pl.DataFrame(points[:, columns]).n_unique()
