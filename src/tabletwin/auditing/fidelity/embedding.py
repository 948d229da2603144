"""Rows as dense vectors, for the checks that look at a table's overall shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.fidelity.histograms import HistogramDistances
from tabletwin.auditing.fidelity.split_sample import SplitSample
from tabletwin.auditing.results import CheckResult, Status

_ROWS, _CELLS = 3000, 600_000
_LABELS, _AXES = 12, 32
TOO_PLAIN = CheckResult(
    Status.NOT_APPLICABLE, ("There are too few rows, or too little varies, to have a shape.",)
)


@dataclass(frozen=True)
class Embedding:
    """Rows on the principal axes of the `fitted` real rows, largest variance first."""

    halves: SplitSample
    fitted: np.ndarray
    fresh: np.ndarray
    synthetic: np.ndarray
    # How far the synthetic rows' mean lies from the fresh rows' in each column.
    shifts: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence) -> Self | None:
        return evidence.once("embedding", lambda: cls._fit(evidence))

    @classmethod
    def _fit(cls, evidence: Evidence) -> Self | None:
        halves = SplitSample.draw(
            evidence, min(_ROWS, max(_CELLS // len(evidence.encoding.features), 300))
        )
        if halves.are_too_small:
            return None
        fitted, owners = _vectors(evidence, evidence.real, halves.fitted)
        varies = np.ptp(fitted, axis=0) > 0
        if varies.sum() < 2:
            return None
        fresh = _vectors(evidence, evidence.real, halves.fresh)[0]
        synthetic = _vectors(evidence, evidence.synthetic, halves.synthetic)[0]
        shifts = np.sqrt(np.bincount(owners, (fresh.mean(0) - synthetic.mean(0)) ** 2))
        axes = min(_AXES, varies.sum(), len(fitted) - 1)
        fitted, fresh, synthetic = principal(
            axes, *(one[:, varies] for one in (fitted, fresh, synthetic))
        )
        return cls(halves, fitted, fresh, synthetic, shifts)

    def compare(
        self, evidence: Evidence, cells: tuple[np.ndarray, np.ndarray], size: int
    ) -> HistogramDistances:
        """Compare the cells of the fresh rows with those of the synthetic ones."""
        fresh, synthetic = (np.bincount(one, minlength=size) for one in cells)
        return HistogramDistances.of(
            fresh, synthetic, self.halves.design_effects, evidence.rng("embedding")
        )

    def most_shifted(self, evidence: Evidence) -> tuple[str, ...]:
        order = np.argsort(-self.shifts, kind="stable")[:3]
        return tuple(
            evidence.encoding.names[j] for j in order if self.shifts[j] >= self.shifts.max() / 2
        )


def principal(count: int, fitted: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Put `fitted`, and then the other rows, on its first `count` principal axes."""
    centre = fitted.mean(0)
    centred = fitted - centre
    if len(fitted) < fitted.shape[1]:
        axes = np.linalg.svd(centred, full_matrices=False).Vh[:count].T
    else:
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :count]
    return [(rows - centre) @ axes for rows in (fitted, *others)]


def _vectors(
    evidence: Evidence, view: TableView, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers as ranks, and labels and gaps as flags, with each vector column's source."""
    points, coded = view.points[rows], view.cells[rows]
    parts = []
    for j, cells in enumerate(evidence.encoding.coarse.cells):
        is_gap = coded[:, j] == cells.size - 1
        if cells.cuts is None:
            values = coded[:, [j]] == np.arange(min(cells.size - 2, _LABELS))
        else:
            values = np.where(is_gap, 1, points[:, j])[:, None]
        parts.append(np.column_stack([values, is_gap]).astype(np.float64))
    return np.hstack(parts), np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
