"""Rows as dense vectors, for the checks that look at a table's overall shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.fidelity.histograms import HistogramDistances
from tabletwin.auditing.fidelity.split_sample import SplitSample
from tabletwin.auditing.results import NotApplicable

_ROWS, _CELLS = 3000, 600_000
_CATEGORIES, _AXES = 12, 32


@dataclass(frozen=True)
class Embedding:
    """Rows on the principal axes of the `fitted` real rows, largest variance first."""

    split: SplitSample
    fitted: np.ndarray
    fresh: np.ndarray
    synthetic: np.ndarray
    # Up to three columns in which the synthetic rows' mean lies farthest from the fresh rows'.
    shifted: list[str]

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        return evidence.once("embedding", lambda: cls._fit(evidence))

    @classmethod
    def _fit(cls, evidence: Evidence) -> Self:
        split = SplitSample.draw(evidence, evidence.row_budget(_ROWS, _CELLS, 300))
        fitted, sources = _vectors(evidence, evidence.real, split.fitted)
        varies = np.ptp(fitted, axis=0) > 0
        if varies.sum() < 2:
            raise NotApplicable("Too little varies for the table to have a shape.")
        fresh = _vectors(evidence, evidence.real, split.fresh)[0]
        synthetic = _vectors(evidence, evidence.synthetic, split.synthetic)[0]
        shifts = np.sqrt(np.bincount(sources, (fresh.mean(0) - synthetic.mean(0)) ** 2))
        farthest = np.argsort(-shifts, kind="stable")[:3]
        shifted = [evidence.names[j] for j in farthest if shifts[j] >= shifts.max() / 2]
        axes = min(_AXES, varies.sum(), len(fitted) - 1)
        tables = (one[:, varies] for one in (fitted, fresh, synthetic))
        fitted, fresh, synthetic = principal_components(axes, *tables)
        return cls(split, fitted, fresh, synthetic, shifted)

    def compare(
        self, evidence: Evidence, cells: tuple[np.ndarray, np.ndarray], size: int
    ) -> HistogramDistances:
        """Compare the cells of the fresh rows with those of the synthetic ones."""
        fresh, synthetic = (np.bincount(one, minlength=size) for one in cells)
        rng = evidence.rng("embedding")
        return HistogramDistances.of(fresh, synthetic, self.split.design_effects, rng)


def principal_components(count: int, fitted: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Put `fitted`, and then the other rows, on its first `count` principal axes."""
    centred = fitted - (mean := fitted.mean(0))
    # The scatter matrix has the same axes, and is smaller unless the table is wide.
    scatter = centred if len(fitted) < fitted.shape[1] else centred.T @ centred
    axes = np.linalg.svd(scatter, full_matrices=False).Vh[:count].T
    return [(rows - mean) @ axes for rows in (fitted, *others)]


def _vectors(
    evidence: Evidence, view: TableView, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers as ranks, categories and missing values as flags, and each one's source."""
    points, coded = view.points[rows], view.cells[rows]
    parts = []
    for j, cells in enumerate(evidence.encoding.coarse.cells):
        is_missing = coded[:, j] == cells.size - 1
        if cells.cuts is None:
            values = coded[:, [j]] == np.arange(min(cells.size - 2, _CATEGORIES))
        else:
            values = np.where(is_missing, 1, points[:, j])[:, None]
        parts.append(np.column_stack([values, is_missing]).astype(np.float64))
    return np.hstack(parts), np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
