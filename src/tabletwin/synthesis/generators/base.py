"""What a generator is: it learns encoded rows and draws more.

Everything else (protection, rules, identifiers, precision, files) is the pipeline's job, and so
is the same for all generators.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel

from tabletwin.rules.base import Rule
from tabletwin.synthesis.pipeline import Pipeline
from tabletwin.tables.encoded import Encoded, Feature, matches

_NEAR_SHARE = 0.005
# Gives so many rows, and marks those that obey the rules.
CheckedDraw = Callable[[int], tuple[np.ndarray, np.ndarray]]


class GeneratorOptions(BaseModel, frozen=True, extra="forbid"):
    """What users may set, each with a default. Values may be text, as it was typed."""


@dataclass(frozen=True)
class State:
    """All that a fitted generator knows, as JSON and named arrays."""

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Generator(ABC):
    Options: ClassVar[type[GeneratorOptions]] = GeneratorOptions
    pipeline: ClassVar[type[Pipeline]] = Pipeline
    # Whether `sample` keeps to one core, so that chunks are best drawn side by side.
    draws_in_one_thread: ClassVar[bool] = False
    # Whether its samples are calibrated even where no analysis is named. That needs quick draws.
    keeps_effects: ClassVar[bool] = False
    # Whether it rounds numbers as often as people did, so that they need no part for that.
    keeps_heaping: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(
        cls, table: Encoded, target: str | None, options: Any, rng: np.random.Generator
    ) -> Self:
        """Learn protected rows, which have at least one column and no constant one."""

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw encoded rows, with no missing value or category code that the training rows lack."""

    def propose(
        self,
        rows: int,
        given: dict[int, float],
        features: tuple[Feature, ...],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Draw `rows` rows and return those that hold the `given` values, by feature number.

        A number that is seldom hit exactly counts as hit by the rows nearest to it.
        """
        values = self.sample(rows, rng)
        is_kept = np.ones(rows, dtype=bool)
        for column, value in given.items():
            is_hit = matches(values[:, column], value)
            if not features[column].is_categorical and not np.isnan(value):
                distances = np.nan_to_num(np.abs(values[:, column] - value), nan=np.inf)
                reach = np.quantile(distances, _NEAR_SHARE, method="lower")
                is_hit = distances <= max(reach, features[column].step / 2)
            is_kept &= is_hit
            values[:, column] = value
        return values[is_kept]

    def avoiding(self, rules: Sequence[Rule]) -> Self:
        """Return one that keeps out of the cells which `rules` forbid, if it knows how."""
        return self

    def refined(self, table: Encoded, draw: CheckedDraw, rng: np.random.Generator) -> Self:
        """Return one that has learned from its own rows beside the `table` it was fitted to."""
        return self

    def in_bulk(self) -> Self:
        """Return one that takes no pains over sampling noise, if that makes it quicker."""
        return self

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, features: tuple[Feature, ...], state: State) -> Self:
        """Rebuild from a file's state, which may be damaged: raise ValueError if it is."""

    @property
    def guarantee(self) -> dict[str, Any] | None:
        """The statement of differential privacy, if the fit has earned one."""
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about how fitting went."""
        return ()
