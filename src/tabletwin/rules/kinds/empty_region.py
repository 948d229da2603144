"""Empty regions of a pair of columns that a fitted generator strays into.

Forbidding every empty region would copy the real rows' accidents. So a region becomes a rule only
where a trial sample has far more rows than fresh real ones would. The generator then avoids it.
"""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared, most_rows_of_few
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.base import Rule
from tabletwin.rules.empty_cells import (
    EDGE_WEIGHT,
    MIN_EXCESS,
    coarse_bins,
    edge_cells,
    empty_cells,
    range_cells,
)
from tabletwin.rules.support import split_evidence
from tabletwin.tables.bins import Cells, Grid
from tabletwin.tables.encoded import Encoded

if TYPE_CHECKING:
    from tabletwin.stats.pairs import Pairs

# These bound the number of cells in all the tables together.
_MAX_COLUMNS, _MAX_CATEGORIES, _MAX_CATEGORIES_IN_ALL = 100, 128, 2400
# Cells that independence would give so many rows are also tested apart from the thinner ones.
_SURE_ROWS = (0, 2, 10, 50)
# A region must hold this share of the trial rows.
_MIN_SHARE = 0.0008
# Redrawing more rows than this would distort the marginal distributions.
_MAX_REDRAWN = 0.4


@dataclass(frozen=True)
class GridAxis:
    name: str
    size: int
    cuts: tuple[float, ...] | None

    @property
    def cells(self) -> Cells:
        return Cells(self.size, None if self.cuts is None else np.array(self.cuts))


@dataclass(frozen=True)
class ForbiddenRegion(Rule):
    tag = "region"
    is_repairable, forbids_cells = False, True
    down: GridAxis
    across: GridAxis
    # The forbidden cells, numbered row by row.
    cells: tuple[int, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.down.name, self.across.name

    @property
    def text(self) -> str:
        return f"some values of {self.down.name} never go with some values of {self.across.name}"

    def broken(self, table: Encoded) -> np.ndarray:
        down, across = (axis.cells.of(table[axis.name]) for axis in (self.down, self.across))
        return np.isin(down.astype(np.int64) * self.across.size + across, self.cells)


def find(real: Encoded, drawn: Encoded) -> list[ForbiddenRegion]:
    """Of a generator that strays too often for redrawing, return the fullest regions that fit."""
    from tabletwin.stats.pairs import Pairs

    real, drawn = (table.select(real.names[:_MAX_COLUMNS]) for table in (real, drawn))
    first, second = map(np.ascontiguousarray, np.triu_indices(len(real.features), 1))
    if not len(first) or not len(drawn):
        return []
    persons = len(np.unique(real.people))
    axes = [_axis(real, name, coarse_bins(persons)) for name in real.names]
    grid = Grid(tuple(axis.cells for axis in axes))
    pairs, cells = Pairs(grid.sizes, first, second), grid.of(real)
    held, shares = pairs.count(cells), pairs.count(grid.of(drawn)) / len(drawn)
    # A few people count as none, or the twin would enter a cell only if they are in the table.
    shared, expected = held * ~_is_rare(pairs, cells, real.people, held), pairs.independent(held)
    is_empty = empty_cells(pairs, grid, shared, expected)
    is_occupied, is_edge = (held > 0) & ~is_empty, np.zeros_like(is_empty)
    is_bin = [range_cells(axis.cells, real[axis.name]) for axis in axes]
    for pair in np.flatnonzero(pairs.total(shares * is_empty)).tolist():
        are_ranges = [is_bin[first[pair]], is_bin[second[pair]]]
        pairs.table(is_edge, pair)[:] = edge_cells(pairs.table(is_occupied, pair), are_ranges)
    weighted, needed = shares * np.where(is_edge, EDGE_WEIGHT, 1), np.log(len(pairs)) + 1
    few = most_rows_of_few(np.arange(persons))

    def is_excess(share: np.ndarray, size: np.ndarray, rows: np.ndarray) -> np.ndarray:
        due, seen = share * persons, np.maximum(rows * persons / len(real), few)
        strength = split_evidence(seen, persons, seen + share * len(drawn), persons + len(drawn))
        return (size >= _MIN_SHARE) & (due >= MIN_EXCESS * seen) & (strength >= needed)

    forbidden = is_empty & is_excess(shares, weighted, shared)
    for least, away in product(_SURE_ROWS, (True, ~is_edge)):
        group = is_empty & (expected >= least) & away
        totals = (pairs.total(part * group) for part in (shares, weighted, held))
        forbidden |= is_excess(*totals)[pairs.pair_of] & group
    # Listing only the cells that were entered leaves open which of the others hold a real row.
    forbidden &= shares > 0
    regions, redrawn = list[ForbiddenRegion](), np.zeros(len(drawn), dtype=bool)
    strays = pairs.total(shares * forbidden)
    for pair in np.argsort(-strays, kind="stable")[: np.count_nonzero(strays)].tolist():
        own = tuple(np.flatnonzero(pairs.table(forbidden, pair)).tolist())
        region = ForbiddenRegion(axes[first[pair]], axes[second[pair]], own)
        if (more := redrawn | region.broken(drawn)).mean() <= _MAX_REDRAWN:
            regions, redrawn = [*regions, region], more
    return regions


def _axis(real: Encoded, name: str, bins: int) -> GridAxis:
    if real.feature(name).is_categorical:
        most = min(_MAX_CATEGORIES, _MAX_CATEGORIES_IN_ALL // int(real.is_categorical.sum()))
        return GridAxis(name, min(real.feature(name).other, most) + 2, None)
    cuts = RealNumbers.in_table(real, name).cut_points(bins)
    return GridAxis(name, len(cuts) + 2, tuple(cuts.tolist()))


def _is_rare(pairs: "Pairs", cells: np.ndarray, people: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Mark the cells of too few people. Only where their rows leave doubt are people counted."""
    is_rare = ~is_shared(held)
    in_doubt = ~is_rare & (held <= most_rows_of_few(people))
    for pair in np.flatnonzero(pairs.total(in_doubt)):
        own = slice(*pairs.starts[pair : pair + 2])
        down, across = pairs.first[pair], pairs.second[pair]
        found = cells[:, down] * pairs.sizes[across] + cells[:, across]
        rows = np.flatnonzero(in_doubt[own][found])
        holders = count_holders(found[rows], own.stop - own.start, people[rows])
        is_rare[own] |= in_doubt[own] & ~is_shared(holders)
    return is_rare
