"""Regions of a pair of columns where one table has rows and the other, surely, has none."""

from dataclasses import dataclass

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.rectangles import Rectangles, Span
from tabletwin.auditing.results import FaultBound, Severity
from tabletwin.auditing.thresholds import ALPHA, NEVER_ALPHA, Threshold
from tabletwin.rules.empty_cells import (
    EDGE_WEIGHT,
    MIN_EXCESS,
    edge_cells,
    empty_cells,
    range_cells,
)
from tabletwin.stats.significance import Rate
from tabletwin.wording import listed

# Independence must give this many rows to a single empty cell, and to a box of them.
_CELL_ROWS, _BOX_ROWS = 2, 10
_VAST_ROWS = 50
_MOST_BOXES, _MOST_BOUNDED, _FEWEST_ROWS = 4, 20, 8


@dataclass(frozen=True)
class EmptyRegion:
    pair: int
    severity: Severity
    # The region's cells, and its fullest rectangles as their first and last row and column.
    cells: np.ndarray
    boxes: tuple[tuple[Span, Span], ...]


def find_empty_regions(
    evidence: Evidence, empty: TableView, full: TableView, threshold: Threshold
) -> list[EmptyRegion]:
    """Find, for each pair of columns, where `full` has rows that `empty` lacks beyond chance."""
    pairs, counter = evidence.reference.pairs, evidence.reference.pair_counter
    lacking, having = empty.count(counter), full.count(counter)
    # Held-out rows have no say in where the region lies, so they test it fairly.
    holdout = evidence.holdout if empty is evidence.real else None
    witnesses = [empty, holdout] if holdout else [empty]
    witnessed = np.sum([view.count(counter) for view in witnesses], axis=0)
    known = Rate(0, sum(view.rows for view in witnesses), empty.design_effect)
    expected, is_empty, is_sure, is_lone = _cells(evidence, empty)
    inside = pairs.total(having * is_empty)
    width = len(evidence.encoding.features)
    pair_tests = width * (width - 1)
    regions = []
    for pair in np.flatnonzero(inside >= max(threshold.warn * full.rows, _FEWEST_ROWS)).tolist():
        columns = pairs.first[pair], pairs.second[pair]
        ordered = [evidence.encoding.coarse.cells[j].cuts is not None for j in columns]
        free, counts, seen, due = (
            pairs.table(one, pair) for one in (is_empty, having, witnessed, expected)
        )
        boxes = _boxes(free, counts, due / empty.design_effect, ordered)
        are_ranges = [_are_ranges(evidence, j) for j in columns]
        is_edge = edge_cells(pairs.table(lacking, pair) * ~free > 0, are_ranges)
        sure, lone = free & pairs.table(is_sure, pair), pairs.table(lacking * is_lone, pair)
        candidates = [
            (sure, lone.sum(), pair_tests / ALPHA),
            (sure & ~is_edge, lone[~is_edge].sum(), pair_tests / ALPHA),
        ]
        for box in boxes[:1]:
            cells = box_mask(free.shape, box)
            # Few boxes are vast and reach past the thin tails, so such a box needs less proof.
            if due[cells & ~is_edge].sum() >= _VAST_ROWS * empty.design_effect:
                candidates.append((cells & ~is_edge, 0, pair_tests / NEVER_ALPHA))
            candidates.append((cells, 0, pair_tests * free.size / ALPHA))
        for cells, chance, strictness in candidates:
            rate = Rate(counts[cells].sum(), full.rows, full.design_effect)
            usual = known._replace(hits=seen[cells].sum() + chance * known.rows / empty.rows)
            if rate.share > MIN_EXCESS * usual.share and rate.above(usual) * strictness < 1:
                weighted = np.where(is_edge, EDGE_WEIGHT * counts, counts)[cells].sum()
                if severity := threshold.severity(weighted / full.rows):
                    region = cells | box_mask(free.shape, boxes[0]) if boxes else cells
                    regions.append(EmptyRegion(pair, severity, region, boxes))
                    break
    return regions


def bound_empty_regions(
    evidence: Evidence, empty: TableView, full: TableView, threshold: Threshold, rows: str
) -> FaultBound:
    """Bound the rows of `full` in the cells that `empty` lacks, for the pair that has most."""
    pairs, counter = evidence.reference.pairs, evidence.reference.pair_counter
    _, is_empty, is_sure, is_lone = _cells(evidence, empty)
    inside = pairs.total(full.count(counter) * (is_empty & is_sure))
    lone = pairs.total(empty.count(counter) * is_lone)
    bounds = []
    for pair in np.argsort(lone / empty.rows - inside / full.rows, kind="stable")[:_MOST_BOUNDED]:
        names = [evidence.names[j[pair]] for j in (pairs.first, pairs.second)]
        rates = full.rate(inside[pair]), empty.rate(lone[pair])
        bounds.append(threshold.rate_bound(names, *rates, f"{rows} pair of {listed(names)}"))
    return max(bounds, key=lambda one: one.growth)


def _cells(evidence: Evidence, view: TableView) -> tuple[np.ndarray, ...]:
    """Return what independence gives each cell, and which are empty, well filled by it, or lone.

    Fresh rows land in empty cells about as often as rows sit alone in one (Good-Turing).
    """

    def compute() -> tuple[np.ndarray, ...]:
        pairs, counts = evidence.reference.pairs, view.count(evidence.reference.pair_counter)
        expected = pairs.independent(counts)
        is_empty = empty_cells(pairs, evidence.encoding.coarse, counts, expected)
        is_sure = expected >= _CELL_ROWS * view.design_effect
        is_lone = is_sure & ~is_empty & (counts <= np.ceil(view.design_effect))
        return expected, is_empty, is_sure, is_lone

    return evidence.once(("empty cells", id(view)), compute)


def _are_ranges(evidence: Evidence, column: int) -> np.ndarray:
    def compute() -> np.ndarray:
        cells = evidence.encoding.coarse.cells[column]
        return range_cells(cells, evidence.real.protected.values[:, column])

    return evidence.shared(("ranges", column), compute)


def box_mask(shape: tuple[int, ...], box: tuple[Span, Span]) -> np.ndarray:
    (top, bottom), (left, right) = box
    mask = np.zeros(shape, dtype=bool)
    mask[top : bottom + 1, left : right + 1] = True
    return mask


def _boxes(
    free: np.ndarray, counts: np.ndarray, expected: np.ndarray, ordered: list[bool]
) -> tuple[tuple[Span, Span], ...]:
    """Return the empty rectangles that hold most rows, fullest first and without overlap."""
    every = Rectangles(free.shape, ordered)
    rows, columns = np.nonzero((every.sums(~free) == 0) & (every.sums(expected) >= _BOX_ROWS))
    held = every.sums(counts)[rows, columns]
    top, bottom = every.tops[rows], every.bottoms[rows]
    left, right = every.lefts[columns], every.rights[columns]
    # Of boxes with the same rows, the largest has the simplest description.
    score = np.where(held > 0, held + (bottom - top + right - left) / 1000, 0)
    boxes: list[tuple[Span, Span]] = []
    while len(boxes) < _MOST_BOXES and score.any():
        i = score.argmax()
        boxes.append(((int(top[i]), int(bottom[i])), (int(left[i]), int(right[i]))))
        score[(top <= bottom[i]) & (bottom >= top[i]) & (left <= right[i]) & (right >= left[i])] = 0
    return tuple(boxes)
