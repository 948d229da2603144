"""Each feature's contingency table with the target, from rows in memory or from every chunk."""

from functools import partial

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.ranking.preparation import RankingInput
from tabletwin.ranking.problem import Problem
from tabletwin.stats.counts import joint_counts
from tabletwin.stats.targets import Task
from tabletwin.tables.bins import Cells, Grid
from tabletwin.tables.encoded import Feature, encode
from tabletwin.tables.table import Table

Joints = list[np.ndarray]


def count(problem: Problem) -> Joints:
    target_cells = problem.target_cells(problem.bins)
    return _count(problem.grid, target_cells, problem.table.values, problem.target.values)


def count_every_row(table: Table, prepared: RankingInput) -> Joints:
    """Count a table too large to hold, in the cells learned from its sample."""
    sample = prepared.problem
    features, cells = (prepared.target, *sample.table.features), sample.target_cells(sample.bins)
    totals = [np.zeros((size, cells.size), dtype=np.int64) for size in sample.grid.sizes]
    work = partial(_count_chunk, features, prepared.task, sample.grid, cells)
    with progress.task("Counting every row", table.rows) as advance:
        for rows, joints in table.map(work):
            totals = list(map(np.add, totals, joints))
            advance(rows)
    return totals


def _count_chunk(
    features: tuple[Feature, ...], task: Task, grid: Grid, target_cells: Cells, chunk: pl.DataFrame
) -> tuple[int, Joints]:
    """The first of the `features` is the target."""
    values = encode(chunk, features).values
    rows, target = task.target(values[:, 0])
    return chunk.height, _count(grid, target_cells, values.T[1:].take(rows, 1).T, target.values)


def _count(grid: Grid, target_cells: Cells, values: np.ndarray, target: np.ndarray) -> Joints:
    outcome = target_cells.of(target)
    return [
        joint_counts(cells.of(column), cells.size, outcome, target_cells.size)
        for cells, column in zip(grid.cells, values.T, strict=True)
    ]
