"""What a generator is: it learns encoded rows and draws more.

Everything else (protection, rules, identifiers, precision, files) is `Model`'s job, and so is
the same for all generators.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from tabletwin.tables.encode import Encoded, Feature


@dataclass(frozen=True)
class Training:
    """Rows to learn from: at least one column, none constant, no lone extreme left."""

    table: Encoded
    people: np.ndarray
    target: str | None = None


@dataclass(frozen=True)
class State:
    """All that a fitted generator knows, as JSON and named arrays. It holds no real row."""

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Generator(ABC):
    # A frozen dataclass of the options that users may set, each with a default.
    Options: ClassVar[type]

    @classmethod
    @abstractmethod
    def fit(cls, training: Training, options: Any, rng: np.random.Generator) -> Self: ...

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw encoded rows, with no gap or label code that the training rows lack."""

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, features: tuple[Feature, ...], state: State) -> Self:
        """Rebuild from a file's state, which may be damaged: raise ValueError if it is."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about how fitting went."""
        return ()
