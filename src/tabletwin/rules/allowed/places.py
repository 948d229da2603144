"""Two coordinates whose points keep to towns and coasts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.special import ndtr

from tabletwin.privacy.holders import count_holders, is_borderline, is_shared
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules import support
from tabletwin.rules.base import Rule
from tabletwin.stats.normal_scores import mean_scores
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

_COARSEST_STEP, _MOST_DEGREES = 0.01, (90, 360)
_COARSEST_APART, _MOST_APART = 0.001, 4
# Cells to a side, and the empty ones around them. The finest grid that holds the points is used.
_SIDES, _BORDER = (128, 64, 32, 16), 2
# The share of real points that may be outside. A twin loses them, so its grid is coarser.
_MOST_OUTSIDE, MOST_REDRAWN = 0.02, 0.005
# Points with the same distributions and correlation, but no clusters, are outside this often.
_LEAST_ASTRAY = 0.08
_SCREENED_ROWS, _FEWEST_PEOPLE = 20_000, 100


@dataclass(frozen=True)
class Places(Rule):
    """Points lie in, or next to, a cell of a square grid that enough people are in."""

    tag = "places"
    implies_others = may_be_implied = is_repairable = False
    names: tuple[str, str]
    bounds: tuple[tuple[float, float], ...]
    side: int
    cells: tuple[int, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def text(self) -> str:
        return f"{' and '.join(self.names)} lie near a place where real rows do"

    @property
    def shape(self) -> tuple[int, int]:
        return self.side + 2 * _BORDER, self.side + 2 * _BORDER

    def cells_of(self, table: Encoded) -> np.ndarray:
        """A point with a missing coordinate is in a corner, where no other comes near."""
        indices = [
            np.nan_to_num((table[name] - low) / (high - low) * self.side + _BORDER, nan=-1)
            for name, (low, high) in zip(self.names, self.bounds, strict=True)
        ]
        return np.ravel_multi_index(np.clip(indices, 0, self.shape[0] - 1).astype(int), self.shape)

    def is_placed(self, table: Encoded) -> np.ndarray:
        return ~np.isnan(table[self.names[0]] + table[self.names[1]])

    def around(self, cells: np.ndarray | tuple[int, ...]) -> np.ndarray:
        """Count, for each cell of the grid, how many of `cells` are it or its neighbours."""
        from scipy.ndimage import convolve

        marks = np.isin(np.arange(np.prod(self.shape)), cells).reshape(self.shape)
        return convolve(marks.astype(int), np.ones((3, 3), int), mode="constant").ravel()

    def broken(self, table: Encoded) -> np.ndarray:
        return (self.around(self.cells) == 0)[self.cells_of(table)] & self.is_placed(table)

    def luck(self, real: Encoded) -> float:
        cells, holders = _tally(self, real)
        is_lone = is_borderline(holders) & (self.around(self.cells) == 1)
        return 1.0 + np.count_nonzero(is_lone[cells])


def find(table: Encoded, most_outside: float = _MOST_OUTSIDE) -> Iterator[Places]:
    """Coordinates are columns of degrees: neighbours, or the only few that are as precise."""
    few, pairs = support.some_rows(table, _SCREENED_ROWS), list(pairwise(table.features))
    fine = [one for one in table.features if _are_degrees((one, one), few, _COARSEST_APART)]
    pairs += combinations(fine, 2) if len(fine) <= _MOST_APART else ()
    for pair in dict.fromkeys(pairs):
        if _are_degrees(pair, few, _COARSEST_STEP):
            names = pair[0].name, pair[1].name
            rule = _learn(few.select(names), names, most_outside)
            if rule and few is not table:
                rule = _learn(table.select(names), names, most_outside)
            yield from filter(None, [rule])


def _are_degrees(pair: tuple[Feature, Feature], table: Encoded, step: float) -> bool:
    if any(one.kind is not Kind.NUMBER or one.step > step for one in pair):
        return False
    sizes = sorted(np.fmax.reduce(np.abs(table[one.name]), initial=0) for one in pair)
    return bool(sizes[1] > 1 and np.less_equal(sizes, _MOST_DEGREES).all())


def _tally(grid: Places, table: Encoded) -> tuple[np.ndarray, np.ndarray]:
    is_placed = grid.is_placed(table)
    cells = grid.cells_of(table)[is_placed]
    return cells, count_holders(cells, int(np.prod(grid.shape)), table.people[is_placed])


def _learn(table: Encoded, names: tuple[str, str], most_outside: float) -> Places | None:
    table = table.take(~np.isnan(table.values).any(axis=1))
    if len(np.unique(table.people)) < _FEWEST_PEOPLE:
        return None
    numbers = [RealNumbers.in_table(table, name) for name in names]
    # Amounts pile up at a value, such as zero, far more often than a map's points do.
    if any(one.counts.max() > 0.1 * len(table) for one in numbers):
        return None
    bounds = tuple(one.bounds for one in numbers)
    if not all(low < high for low, high in bounds):
        return None
    for side in _SIDES:
        shared = np.flatnonzero(is_shared(_tally(Places(names, bounds, side), table)[1]))
        rule = Places(names, bounds, side, tuple(shared.tolist()))
        outside = (rule.broken(table).sum() + rule.luck(table)) / len(table)
        if outside <= most_outside:
            astray = rule.broken(_unclustered(table)).mean()
            return rule if astray >= max(_LEAST_ASTRAY, support.MIN_CONTRAST * outside) else None
    return None


def _unclustered(table: Encoded) -> Encoded:
    """Draw points from a Gaussian copula."""
    correlation = np.corrcoef([mean_scores(values) for values in table.values.T])
    scores = np.random.default_rng(0).multivariate_normal([0, 0], correlation, len(table))
    ranks = (ndtr(scores) * (len(table) - 1)).astype(int)
    return Encoded(table.features, np.take_along_axis(np.sort(table.values, axis=0), ranks, 0))
