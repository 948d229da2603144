"""Empty regions of a pair of columns that a fitted generator strays into.

Forbidding every empty region would copy the real rows' accidents. So a region becomes a rule only
where a trial sample has far more rows than fresh real ones would.
"""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared, most_rows_of_few
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.base import Rule
from tabletwin.rules.support import split_evidence
from tabletwin.tables.bins import Cells, Grid
from tabletwin.tables.encoded import Encoded

if TYPE_CHECKING:
    from tabletwin.stats.pairs import Pairs

_MAX_BINS, _ROWS_A_CELL = 16, 25
# These bound the number of cells in all the tables together.
_MAX_COLUMNS, _MAX_LABELS, _MAX_LABELS_IN_ALL = 100, 128, 2400
# A cell is empty if it holds at most this share of the rows that independence would give it.
EMPTY = 1 / 200
# Cells that independence would give so many rows are also judged apart from the thinner ones.
_SURE_ROWS = (0, 2, 10, 50)
# A region must hold this share of the trial rows, and this many times the share of fresh ones.
_MIN_SHARE, _TIMES = 0.0012, 3
# Next to an occupied cell of a number, an empty one may be a thin tail: its rows count this much.
EDGE_WEIGHT = 0.25
# Redrawing more rows than this would bend the columns' own distributions.
_MAX_REDRAWN = 0.4


@dataclass(frozen=True)
class Axis:
    name: str
    size: int
    cuts: tuple[float, ...] | None

    def cells(self, table: Encoded) -> np.ndarray:
        return Cells(self.size, None if self.cuts is None else np.array(self.cuts)).of(
            table[self.name]
        )


@dataclass(frozen=True)
class Region(Rule):
    tag = "region"
    down: Axis
    across: Axis
    # The forbidden cells, numbered row by row.
    cells: tuple[int, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.down.name, self.across.name

    @property
    def text(self) -> str:
        return f"some values of {self.down.name} never go with some values of {self.across.name}"

    def broken(self, table: Encoded) -> np.ndarray:
        rows = self.down.cells(table).astype(np.int64)
        return np.isin(rows * self.across.size + self.across.cells(table), self.cells)


def coarse_bins(people: int) -> int:
    """How many bins a number gets in a table of two columns."""
    return int(np.clip(np.sqrt(people / _ROWS_A_CELL), 3, _MAX_BINS))


def find_regions(real: Encoded, drawn: Encoded) -> list[Region]:
    """Return none for a generator that strays so often that redrawing cannot put it right."""
    from tabletwin.stats.pairs import Pairs

    real, drawn = (table.select(real.names[:_MAX_COLUMNS]) for table in (real, drawn))
    first, second = np.triu_indices(len(real.features), 1)
    if not len(first) or not len(drawn):
        return []
    persons = len(np.unique(real.people))
    grid = _grid(real, coarse_bins(persons))
    pairs = Pairs(grid.sizes, np.ascontiguousarray(first), np.ascontiguousarray(second))
    cells = grid.of(real)
    held, shares = pairs.count(cells), pairs.count(grid.of(drawn)) / len(drawn)
    expected = pairs.independent(held)
    # The pool of a column's rarer labels stands for nothing in particular.
    pool = np.where(real.is_categorical, grid.sizes - 2, -1)
    is_open = (expected > 0) & (pairs.coordinates[0] != pool[first][pairs.pair_of])
    is_open &= pairs.coordinates[1] != pool[second][pairs.pair_of]
    # A few people count as none, or the twin would enter a cell only if they are in the table.
    is_rare = _is_rare(pairs, cells, real.people, held)
    is_empty = is_open & (is_rare | (held <= EMPTY * expected))
    is_edge = _is_beside(pairs, (held > 0) & ~is_empty, real)
    weighted, needed = shares * np.where(is_edge, EDGE_WEIGHT, 1), np.log(len(pairs)) + 3
    few = most_rows_of_few(np.arange(persons))

    def is_excess(share: np.ndarray, size: np.ndarray, rows: np.ndarray) -> np.ndarray:
        due, seen = share * persons, np.maximum(rows * persons / len(real), few)
        strength = split_evidence(seen, persons, seen + share * len(drawn), persons + len(drawn))
        return (size >= _MIN_SHARE) & (due >= _TIMES * seen) & (strength >= needed)

    forbidden = is_empty & is_excess(shares, weighted, held * ~is_rare)
    for least, away in product(_SURE_ROWS, (True, ~is_edge)):
        region = is_empty & (expected >= least) & away
        totals = (pairs.total(part * region) for part in (shares, weighted, held))
        forbidden |= is_excess(*totals)[pairs.pair_of] & region
    # Listing only the cells that were entered leaves open which of the others hold a real row.
    forbidden &= shares > 0
    regions = _regions(real.names, grid, pairs, forbidden)
    redrawn = np.zeros(len(drawn), dtype=bool)
    for region in regions:
        redrawn |= region.broken(drawn)
    return regions if redrawn.mean() <= _MAX_REDRAWN else []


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


def _regions(names: list[str], grid: Grid, pairs: "Pairs", forbidden: np.ndarray) -> list[Region]:
    axes = [
        Axis(name, cells.size, None if cells.cuts is None else tuple(cells.cuts.tolist()))
        for name, cells in zip(names, grid.cells, strict=True)
    ]
    regions = []
    for pair in np.flatnonzero(pairs.total(forbidden)).tolist():
        cells = tuple(np.flatnonzero(pairs.table(forbidden, pair)).tolist())
        regions.append(Region(axes[pairs.first[pair]], axes[pairs.second[pair]], cells))
    return regions


def _is_beside(pairs: "Pairs", is_occupied: np.ndarray, real: Encoded) -> np.ndarray:
    """Mark the cells that are one bin of a number away from an occupied one."""
    beside = np.zeros_like(is_occupied)
    down, across = pairs.first[pairs.pair_of], pairs.second[pairs.pair_of]
    strides = pairs.sizes[across], np.ones_like(across)
    for column, place, stride in zip((down, across), pairs.coordinates, strides, strict=True):
        # The last cell holds the gaps, and is next to nothing.
        cells = np.flatnonzero(~real.is_categorical[column] & (place < pairs.sizes[column] - 2))
        beside[cells] |= is_occupied[cells + stride[cells]]
        beside[cells + stride[cells]] |= is_occupied[cells]
    return beside


def _grid(real: Encoded, bins: int) -> Grid:
    cells, labels = [], min(_MAX_LABELS, _MAX_LABELS_IN_ALL // max(real.is_categorical.sum(), 1))
    for feature in real.features:
        if feature.is_categorical:
            cells.append(Cells(min(feature.other, int(labels)) + 2))
        else:
            cells.append(Cells.cut_at(RealNumbers.in_table(real, feature.name).cut_points(bins)))
    return Grid(tuple(cells))
