"""Features beside a target, and the forms in which measures take them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tabletwin import threads
from tabletwin.stats.targets import Target
from tabletwin.tables.bins import Cells, Grid, cut_points
from tabletwin.tables.encoded import Encoded

FOLDS = 5
_STREAM = 0x72616E6B
# However wide the table, a sample keeps this many rows.
_FEWEST_ROWS = 2_000
# A narrower table than this is hardly any cheaper.
_NARROW = 20
_MOST_BINS = 32
_MOST_CATEGORIES = 4_000
# How many rows' worth of the overall mean is mixed into each category's mean target.
_SMOOTHING = 5
# Below these sizes, threads spend their time starting, or waiting for the interpreter's lock.
_THREADED_ROWS, _THREADED_VALUES = 1_000, 100_000


@dataclass(frozen=True)
class Problem:
    table: Encoded
    target: Target
    # Whose each row is, where a person has several.
    people: np.ndarray | None = None
    seed: int = 0

    def __len__(self) -> int:
        return len(self.target)

    @property
    def width(self) -> int:
        return len(self.table.features)

    def rng(self, *purpose: int) -> np.random.Generator:
        # Never the stream of default_rng(seed) itself, from which simulated tables are drawn.
        return np.random.default_rng(
            np.random.SeedSequence(self.seed, spawn_key=(_STREAM, *purpose))
        )

    def take(self, rows: np.ndarray) -> Self:
        people = None if self.people is None else self.people[rows]
        table, target = self.table.take(rows), self.target.take(rows)
        return replace(self, table=table, target=target, people=people)

    def keep(self, features: Sequence[int] | np.ndarray) -> Self:
        kept = tuple(self.table.features[j] for j in features)
        return replace(self, table=Encoded(kept, np.asfortranarray(self.table.values[:, features])))

    def rows_within(self, values: int, per_class: bool = False) -> int:
        """How many rows fit a budget of `values`. Work done `per_class` counts many times."""
        cost = max(self.width, _NARROW) * max(per_class * self.target.classes // 2, 1)
        return max(values // cost, _FEWEST_ROWS)

    def at_most(self, rows: int) -> Self:
        """Sample the rows, keeping their order. A rare class is thinned less, or not at all."""
        if len(self) <= rows:
            return self
        keys = self.rng().random(len(self))
        if self.target.classes:
            shares = np.bincount(self.target.values) / len(self)
            keys *= np.minimum(shares * 10 * self.target.classes, 1)[self.target.values]
        return self.take(np.sort(np.argpartition(keys, rows)[:rows]))

    def each_feature(self, score: Callable[[int], float]) -> np.ndarray:
        """Score the features one by one, on all cores where that pays."""
        if len(self) < _THREADED_ROWS or len(self) * self.width < _THREADED_VALUES:
            return np.array([score(j) for j in range(self.width)], dtype=float)
        parts = np.array_split(range(self.width), 2 * threads.cores())
        return np.concatenate(threads.each(lambda part: [score(j) for j in part.tolist()], parts))

    def split(self, count: int, *purpose: int) -> np.ndarray:
        """Give each row one of `count` folds."""
        folds = self.target.folds(count, self.rng(count, *purpose), self.people)
        # With one person there is no splitting by person.
        return folds if folds.any() else self.target.folds(count, self.rng(count, *purpose))

    @cached_property
    def folds(self) -> np.ndarray:
        return self.split(FOLDS)

    @cached_property
    def varies(self) -> np.ndarray:
        """Whether each feature takes two values, counting missing as one."""
        values = self.table.values
        differs = np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)
        missing = np.isnan(values[:, ~differs])
        differs[~differs] = missing.any(0) & ~missing.all(0)
        return differs

    @property
    def bins(self) -> int:
        """Few enough that a bin has rows to count: 3 at 60 rows, 8 at 1,000, 32 at 100,000."""
        return int(np.clip(round(len(self) ** 0.3), 3, _MOST_BINS))

    @cached_property
    def grid(self) -> Grid:
        return Grid.learn(self.table, self.bins, _MOST_CATEGORIES)

    def target_cells(self, bins: int) -> Cells:
        if self.target.classes:
            return Cells(self.target.classes + 1)
        return Cells.cut_at(cut_points(self.target.values, bins, least=1))

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The target as columns of numbers: itself, or one indicator a class (one for two)."""
        values, classes = self.target.values, self.target.classes
        if classes <= 2:
            return values.astype(float)[:, None]
        return (values[:, None] == np.arange(classes)).astype(float)

    @cached_property
    def outcome_variation(self) -> float:
        """The squared error of predicting the `outcomes` by their means."""
        return float(self.outcomes.var(0).sum() * len(self))

    def codes(self, j: int) -> tuple[np.ndarray, int]:
        """Number a column's categories from 0, missing being one more. Also count them."""
        codes = np.nan_to_num(self.table.values[:, j] + 1).astype(np.int64)
        numbers = np.cumsum(np.bincount(codes) > 0) - 1
        return numbers[codes], int(numbers[-1]) + 1

    def numbers(self, j: int) -> np.ndarray:
        """Return a feature as columns of numbers with none missing.

        A missing number takes the mean. Two categories are 0 and 1. More are target-encoded: each
        stands for its mean `outcomes` in the other folds, so that a row never sees its own target.
        """
        if not self.table.features[j].is_categorical:
            return filled(self.table.values[:, j])[:, None]
        groups, count = self.codes(j)
        if count <= 2:
            return groups.astype(float)[:, None]
        rows, sums = (by_fold.sum(0) - by_fold for by_fold in self.fold_sums(groups, count))
        overall = sums.sum(1, keepdims=True) / np.maximum(rows.sum(1), 1)[:, None, None]
        excess = (sums - rows[..., None] * overall) / (rows[..., None] + _SMOOTHING)
        return self.outcomes.mean(0) + excess[self.folds, groups]

    def fold_sums(self, cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return rows[fold, cell], and sums[fold, cell, outcome] of the `outcomes`."""
        indices = self.folds * size + cells
        rows = np.bincount(indices, minlength=FOLDS * size)
        sums = [np.bincount(indices, outcome, FOLDS * size) for outcome in self.outcomes.T]
        return rows.reshape(FOLDS, size), np.stack(sums, axis=-1).reshape(FOLDS, size, -1)


def side_by_side(blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Join blocks of columns, and say which block each column came from."""
    origins = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return np.vstack([block.T for block in blocks]).T, origins


def filled(values: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    if not missing.any():
        return values
    return np.where(missing, 0.0 if missing.all() else values[~missing].mean(), values)


def ranked(values: np.ndarray) -> np.ndarray:
    """Replace numbers by their ranks. A missing one stays missing."""
    # With SciPy's rankdata, `rank` by Spearman on 20,000 x 50 takes 2.1 times as long.
    present, ranks = ~np.isnan(values), np.full(len(values), np.nan)
    _, index, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    ranks[present] = (np.cumsum(counts) - (counts - 1) / 2)[index]
    return ranks
