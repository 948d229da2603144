"""Each feature's contingency table with the target, from rows in memory or from every chunk."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.ranking.problem import Problem
from tabletwin.stats.counts import joint_counts
from tabletwin.stats.targets import Task
from tabletwin.tables.bins import Cells, Grid
from tabletwin.tables.encoded import Feature
from tabletwin.tables.table import Table

Joints = list[np.ndarray]


def count(problem: Problem) -> Joints:
    target_cells = problem.target_cells(problem.bins)
    outcome = target_cells.of(problem.target.values)
    return [
        joint_counts(cells.of(values), cells.size, outcome, target_cells.size)
        for cells, values in zip(problem.grid.cells, problem.table.values.T, strict=True)
    ]


def count_every_row(table: Table, sample: Problem, target: Feature, task: Task) -> Joints:
    """Count a table too large to hold, in the cells learned from its sample."""
    cells = sample.target_cells(sample.bins)
    counter = _ChunkCounter(sample.table.features, sample.grid, target, task, cells)
    totals = [np.zeros((size, cells.size), dtype=np.int64) for size in sample.grid.sizes]
    with progress.task("Counting every row", table.rows) as advance:
        for rows, joints in table.map(counter):
            for total, joint in zip(totals, joints, strict=True):
                total += joint
            advance(rows)
    return totals


@dataclass(frozen=True)
class _ChunkCounter:
    features: tuple[Feature, ...]
    grid: Grid
    target: Feature
    task: Task
    target_cells: Cells

    def __call__(self, chunk: pl.DataFrame) -> tuple[int, Joints]:
        rows, target = self.task.target(self.target.encode(chunk[self.target.name]))
        outcome, joints = self.target_cells.of(target.values), []
        for feature, cells in zip(self.features, self.grid.cells, strict=True):
            found = cells.of(feature.encode(chunk[feature.name])[rows])
            joints.append(joint_counts(found, cells.size, outcome, self.target_cells.size))
        return chunk.height, joints
