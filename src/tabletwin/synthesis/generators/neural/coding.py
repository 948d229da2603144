"""How encoded rows become the numbers and classes that a network sees, and back."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtr

from tabletwin.stats.normal_scores import level_spans, random_scores
from tabletwin.synthesis.generators.margins import CategoryCounts, Margins, stored
from tabletwin.synthesis.generators.neural.modes import SCORES, Modes
from tabletwin.tables.encoded import Encoded

# A column with more categories than this shares classes among its less frequent ones.
_MOST_CATEGORIES = 256
_SHARED_CLASSES = 128
# Each mode widens the network, so a table with many numbers gets fewer for each.
_COMPONENTS_IN_ALL = 600
_COMPONENTS_A_COLUMN = (2, 10)

Columns = list[np.ndarray]


@dataclass(frozen=True)
class Coding(ABC):
    """Numbers and classes go column by column, each with an entry for every record."""

    margins: Margins

    @classmethod
    def learn(cls, margins: Margins) -> Self:
        return cls(margins)

    @classmethod
    def restore(cls, margins: Margins, arrays: dict[str, np.ndarray]) -> Self:
        return cls(margins)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.margins.arrays()

    @property
    def shares(self) -> list[np.ndarray]:
        """How common each class of each column is. The tallies' columns come first."""
        return [np.diff(edges) for edges in self._edges]

    @abstractmethod
    def encode(self, table: Encoded, rng: np.random.Generator) -> tuple[Columns, Columns]:
        """Return the numbers and the classes."""

    @abstractmethod
    def decode(
        self, numbers: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray: ...

    @cached_property
    def _edges(self) -> list[np.ndarray]:
        return [_class_edges(tally) for tally in self.margins.tallies.values()]

    def _classes(self, table: Encoded) -> list[np.ndarray]:
        tallies = self.margins.tallies.values()
        columns = zip(tallies, self._edges, self.margins.indices(table), strict=True)
        return [
            np.searchsorted(edges, tally.edges, "right")[indices] - 1
            for tally, edges, indices in columns
        ]

    def _levels(self, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a level within each class, which picks among its categories by their frequency."""
        levels = np.empty((len(self._edges), classes.shape[1]))
        for j, edges in enumerate(self._edges):
            levels[j] = rng.uniform(edges[classes[j]], edges[classes[j] + 1])
        return levels


class ScoreCoding(Coding):
    """A number goes in as the span of levels that it covers, and comes out as a normal score.

    The network draws a fresh score from the span for every batch. Low ends come first.
    """

    def encode(self, table: Encoded, rng: np.random.Generator) -> tuple[Columns, Columns]:
        spans = [level_spans(column) for column in self.margins.numbers(table)]
        ends = [low for low, _ in spans] + [high for _, high in spans]
        return ends, self._classes(table)

    def decode(
        self, numbers: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.margins.rows(self.margins.from_scores(numbers), self._levels(classes, rng))


@dataclass(frozen=True)
class ModeCoding(Coding):
    """A number is an offset, and one more column of classes for its mode."""

    # Whether the modes are those of the number's normal score.
    on_scores: ClassVar[bool] = False

    modes: tuple[Modes, ...]

    @classmethod
    def learn(cls, margins: Margins) -> Self:
        grids = margins.grids.values()
        components = int(np.clip(_COMPONENTS_IN_ALL // max(len(grids), 1), *_COMPONENTS_A_COLUMN))
        quantiles = (SCORES if cls.on_scores else grid.at(ndtr(SCORES)) for grid in grids)
        return cls(margins, tuple(Modes.learn(column, components) for column in quantiles))

    @classmethod
    def restore(cls, margins: Margins, arrays: dict[str, np.ndarray]) -> Self:
        mixtures = (stored(arrays, f"modes.{j}", np.float64, (3, None)) for j in margins.grids)
        return cls(margins, tuple(Modes(*mixture) for mixture in mixtures))

    def arrays(self) -> dict[str, np.ndarray]:
        pairs = zip(self.margins.grids, self.modes, strict=True)
        return super().arrays() | {f"modes.{j}": np.stack(astuple(modes)) for j, modes in pairs}

    @property
    def shares(self) -> list[np.ndarray]:
        return super().shares + [modes.shares for modes in self.modes]

    def encode(self, table: Encoded, rng: np.random.Generator) -> tuple[Columns, Columns]:
        complete = random_scores if self.on_scores else _filled
        columns = zip(self.modes, self.margins.numbers(table), strict=True)
        parts = [modes.split(complete(column, rng), rng) for modes, column in columns]
        classes = self._classes(table) + [chosen for _, chosen in parts]
        return [offsets for offsets, _ in parts], classes

    def decode(
        self, numbers: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        chosen = classes[len(self.margins.tallies) :]
        parts = zip(self.margins.grids.values(), self.modes, numbers, chosen, strict=True)
        joined = ((grid, modes.join(*pair)) for grid, modes, *pair in parts)
        if self.on_scores:
            columns = [grid.at(ndtr(scores)) for grid, scores in joined]
        else:
            columns = [values.clip(grid.values[0], grid.values[-1]) for grid, values in joined]
        return self.margins.rows(columns, self._levels(classes, rng))


class NormalModeCoding(ModeCoding):
    on_scores = True


def _filled(column: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill missing values with other rows' values: the column's tally says where they were."""
    is_missing = np.isnan(column)
    return np.where(is_missing, rng.choice(column[~is_missing], len(column)), column)


def _class_edges(tally: CategoryCounts) -> np.ndarray:
    """Return the levels at which classes meet. Neighbours in a tally keep similar company."""
    edges = tally.edges
    if len(tally.codes) <= _MOST_CATEGORIES:
        return edges
    is_frequent = np.diff(edges) * _SHARED_CLASSES >= 1
    is_first = is_frequent | (np.diff(np.floor(edges[:-1] * _SHARED_CLASSES), prepend=-1) > 0)
    return edges[np.append(is_first, True)]
