"""Charts of rows. A cell with too few people is drawn empty, so that none shows a person."""

from collections.abc import Sequence

import numpy as np

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.results import Bars, Box, Heatmaps
from tabletwin.auditing.wording import cell_names
from tabletwin.privacy.holders import shown_shares
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.tables.encoded import Feature
from tabletwin.tables.schema.columns import Kind

_MAP_CELLS = 24
# Something of the real rows, and the same of the synthetic rows.
Both = tuple[np.ndarray, np.ndarray]


def bars(
    chart_id: str, title: str, labels: Sequence[str], cells: Both, people: Both, is_ordered: bool
) -> Bars:
    """Draw real beside synthetic counts. Categories that neither shows are left out."""
    real, synthetic = (shown_shares(cells[j], len(labels), people[j]) for j in (0, 1))
    shown = real + synthetic > 0
    shown[:-1] |= is_ordered
    series = {"real": real[shown], "synthetic": synthetic[shown]}
    kept = [labels[cell] for cell in np.flatnonzero(shown).tolist()]
    return Bars(chart_id, title, kept, series, is_ordered=is_ordered)


def pair_plot(evidence: Evidence, pair: int, boxes: Sequence[Box] = ()) -> Heatmaps:
    """Draw two columns against each other: the first up the side, the second along the bottom."""
    pairs, encoding = evidence.reference.pairs, evidence.encoding
    up, along = pairs.first[pair], pairs.second[pair]
    shape = pairs.sizes[up], pairs.sizes[along]
    shares = {
        name: _map(view.cells[:, up], view.cells[:, along], shape, view.people)
        for name, view in (("real", evidence.real), ("synthetic", evidence.synthetic))
    }
    # The cells of missing values come last, and are mostly empty.
    is_drawn = shares["real"] + shares["synthetic"] > 0
    is_drawn[0, 0] = True
    for box in boxes:
        is_drawn[box.y[1], box.x[1]] = True
    height, width = (1 + np.flatnonzero(is_drawn.any(axis))[-1] for axis in (1, 0))
    y, x = (cell_names(encoding.features[j], encoding.coarse.cells[j]) for j in (up, along))
    y_title, x_title = evidence.names[up], evidence.names[along]
    panels = {name: one[:height, :width] for name, one in shares.items()}
    chart_id, title = f"pair-{pair}", f"{y_title} by {x_title}"
    return Heatmaps(chart_id, title, x[:width], y[:height], panels, x_title, y_title, boxes=boxes)


def density_map(chart_id: str, title: str, points: Both, people: Both) -> Heatmaps:
    """Draw two tables' points in a plane, on cells large enough to hold several rows."""
    size = int(np.clip(np.sqrt(min(map(len, points)) / 12), 2, _MAP_CELLS))
    axes = (RealNumbers.of(Feature("", Kind.NUMBER), axis, people[0]) for axis in points[0].T)
    edges = [np.linspace(low, high, size + 1)[1:-1] for low, high in (one.bounds for one in axes)]
    panels = {}
    for name, own, owners in zip(("real", "synthetic"), points, people, strict=True):
        x, y = (np.searchsorted(cuts, axis) for cuts, axis in zip(edges, own.T, strict=True))
        panels[name] = _map(y, x, (size, size), owners)
    steps = tuple(str(step + 1) for step in range(size))
    return Heatmaps(chart_id, title, steps, steps, panels, "first axis", "second axis")


def _map(y: np.ndarray, x: np.ndarray, shape: tuple[int, int], people: np.ndarray) -> np.ndarray:
    cells = y.astype(np.int64) * shape[1] + x
    return shown_shares(cells, shape[0] * shape[1], people).reshape(shape)
