"""Numbers whose distribution a choice of rows would bend.

Where columns nearly fix each other, few drawn rows are as tight as real ones, and those few may
lie in one part of the range. Their means and spreads can be right with any shape.
"""

from dataclasses import dataclass

import numpy as np

from tabletwin.stats.divergences import excess_variation
from tabletwin.stats.significance import homogeneity
from tabletwin.tables.encoded import Encoded

_LEVELS = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
_ALPHA, _LEAST_BEND = 0.01, 0.03


@dataclass(frozen=True)
class Shape:
    """The shares of a column's bins. They are those of drawn rows, and so cost no privacy."""

    column: str
    cuts: tuple[float, ...]
    shares: tuple[float, ...]

    def misses(self, table: Encoded) -> np.ndarray:
        """Return how far each row is from each share, indexed [row, bin]."""
        shares = np.array(self.shares, np.float32)
        by_bin = (np.eye(len(shares), dtype=np.float32) - shares) / np.sqrt(shares.clip(_LEVELS[0]))
        return by_bin[_bins(self.cuts, table[self.column])]


def bent_shapes(pool: Encoded, kept: np.ndarray) -> tuple[Shape, ...]:
    """Return the pool's shapes that its `kept` rows lack."""
    found = []
    for name in (one.name for one in pool.features if not one.is_categorical):
        if not len(present := pool[name][~np.isnan(pool[name])]):
            continue
        cuts = tuple(np.unique(np.quantile(present, _LEVELS, method="lower")).tolist())
        bins = _bins(cuts, pool[name])
        whole, part = (np.bincount(one, minlength=len(cuts) + 2) for one in (bins, bins[kept]))
        if excess_variation(part, whole) >= _LEAST_BEND and homogeneity(part, whole) < _ALPHA:
            found.append(Shape(name, cuts, tuple((whole / len(pool)).tolist())))
    return tuple(found)


def _bins(cuts: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """The last is for missing values."""
    return np.searchsorted((*cuts, np.inf), values)
