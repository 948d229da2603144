"""What is to be predicted: the task that a column sets, and folds that respect it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

# A model's cost grows with the classes, so the rarest beyond these are pooled into one.
MOST_CLASSES = 50


@dataclass(frozen=True)
class Target:
    """Class codes from 0 to `classes` - 1, or numbers where `classes` is 0. None is missing."""

    values: np.ndarray
    classes: int = 0

    def __len__(self) -> int:
        return len(self.values)

    @property
    def varies(self) -> bool:
        return len(self) > 0 and bool(self.values.min() < self.values.max())

    @property
    def prior(self) -> np.ndarray:
        """The prediction without features: the mean, or each class's share."""
        if not self.classes:
            return np.array(self.values.mean() if len(self) else 0.0)
        counts = np.bincount(self.values, minlength=self.classes) + 1e-9
        return counts / counts.sum()

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, values=self.values[rows])

    def folds(
        self, count: int, rng: np.random.Generator, people: np.ndarray | None = None
    ) -> np.ndarray:
        """Give each row a fold. Each gets its share of every class, or of the range of numbers.

        `people` numbers the rows by whose they are: a person's rows stay in one fold.
        """
        values, person = self.values, np.arange(len(self))
        if people is not None:
            _, first, person = np.unique(people, return_index=True, return_inverse=True)
            values = values[first]
        shuffled = rng.permutation(len(values))
        order = shuffled[np.argsort(values[shuffled], kind="stable")]
        folds = np.empty(len(values), dtype=np.int64)
        folds[order] = np.arange(len(values)) % count
        return folds[person]


@dataclass(frozen=True)
class Task:
    """How a column is predicted: learned from one table, and applied to any."""

    # The encoded value of each class, ascending; None for regression.
    known: np.ndarray | None = None
    pools_the_rest: bool = False

    @classmethod
    def infer(cls, is_categorical: bool, values: np.ndarray) -> Self:
        """Categories, and numbers with two values, are classes; other numbers are regressed."""
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if not is_categorical and len(distinct) != 2:
            return cls()
        if len(distinct) <= MOST_CLASSES:
            return cls(distinct)
        commonest = np.argsort(-counts, kind="stable")[: MOST_CLASSES - 1]
        return cls(distinct[np.sort(commonest)], pools_the_rest=True)

    @property
    def classes(self) -> int:
        return 0 if self.known is None else len(self.known) + self.pools_the_rest

    @property
    def name(self) -> str:
        if self.known is None:
            return "regression"
        return "binary classification" if self.classes == 2 else "many-class classification"

    def target(self, values: np.ndarray) -> tuple[np.ndarray, Target]:
        """Return the rows that have a target (not missing, no unknown class), and that target."""
        present = ~np.isnan(values)
        if self.known is None:
            return np.flatnonzero(present), Target(values[present])
        is_known = np.isin(values, self.known)
        codes = np.where(is_known, np.searchsorted(self.known, values), len(self.known))
        rows = np.flatnonzero(present if self.pools_the_rest else is_known)
        return rows, Target(codes[rows].astype(np.int64), self.classes)
