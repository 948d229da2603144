"""Charts from counts. A cell with too few rows is drawn empty, so that none shows a person."""

import numpy as np

from tabletwin.auditing.evidence import Evidence, Side
from tabletwin.auditing.results import Bars, Box, Heatmaps
from tabletwin.auditing.wording import cell_names
from tabletwin.tables.encode import MIN_HOLDERS, safe_range

_MAP_CELLS = 24


def safe_shares(counts: np.ndarray, side: Side) -> np.ndarray:
    shown = np.where(counts >= MIN_HOLDERS * side.clumping, counts, 0)
    return np.round(shown / max(counts.sum(), 1), 5)


def grid_of(values: np.ndarray) -> tuple[tuple[float | None, ...], ...]:
    return tuple(map(tuple, values.tolist()))


def bars(
    evidence: Evidence,
    chart_id: str,
    title: str,
    labels: tuple[str, ...],
    counts: tuple[np.ndarray, np.ndarray],
    is_ordered: bool,
) -> Bars:
    """Draw real beside synthetic counts. Among labels, those that neither shows are left out."""
    real, synthetic = (
        safe_shares(counts[0], evidence.real),
        safe_shares(counts[1], evidence.synthetic),
    )
    shown = real + synthetic > 0
    shown[:-1] |= is_ordered
    series = {"real": tuple(real[shown].tolist()), "synthetic": tuple(synthetic[shown].tolist())}
    kept = tuple(label for label, is_shown in zip(labels, shown, strict=True) if is_shown)
    return Bars(chart_id, title, kept, series, is_ordered=is_ordered)


def pair_plot(evidence: Evidence, pair: int, boxes: tuple[Box, ...] = ()) -> Heatmaps:
    """Draw two columns against each other: the first up the side, the second along the bottom."""
    pairs, counter, terms = (
        evidence.reference.pairs,
        evidence.reference.pair_counter,
        evidence.terms,
    )
    sides = {"real": evidence.real, "synthetic": evidence.synthetic}
    counts = {name: pairs.table(side.count(counter), pair) for name, side in sides.items()}
    both = counts["real"] + counts["synthetic"]
    height, width = (1 + np.flatnonzero(both.any(axis))[-1] for axis in (1, 0))
    up, along = pairs.first[pair], pairs.second[pair]
    y_labels, x_labels = (cell_names(terms.features[j], terms.coarse.cells[j]) for j in (up, along))
    y_title, x_title = terms.features[up].name, terms.features[along].name
    panels = {
        name: grid_of(safe_shares(counts[name], sides[name])[:height, :width]) for name in sides
    }
    title = f"{y_title} by {x_title}"
    return Heatmaps(
        f"pair-{pair}",
        title,
        x_labels[:width],
        y_labels[:height],
        panels,
        x_title,
        y_title,
        boxes=boxes,
    )


def density_map(
    evidence: Evidence, chart_id: str, title: str, real: np.ndarray, synthetic: np.ndarray
) -> Heatmaps:
    """Draw two tables' places in a plane, on cells large enough to hold several rows."""
    size = int(np.clip(np.sqrt(min(len(real), len(synthetic)) / 12), 2, _MAP_CELLS))
    ranges = np.nan_to_num([safe_range(axis) for axis in real.T])
    edges = [np.linspace(low, high, size + 1)[1:-1] for low, high in ranges]
    panels = {}
    for name, side, places in (
        ("real", evidence.real, real),
        ("synthetic", evidence.synthetic, synthetic),
    ):
        x, y = (np.searchsorted(cuts, axis) for cuts, axis in zip(edges, places.T, strict=True))
        counts = np.bincount(y * size + x, minlength=size * size).reshape(size, size)
        panels[name] = grid_of(safe_shares(counts, side))
    steps = tuple(str(step + 1) for step in range(size))
    return Heatmaps(chart_id, title, steps, steps, panels, "first axis", "second axis")
