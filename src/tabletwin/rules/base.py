"""What every rule is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from tabletwin.records import Tagged
from tabletwin.tables.encoded import Encoded


@dataclass(frozen=True)
class Rule(Tagged, ABC):
    """Its `tag` is also its code in the audit."""

    # Whether the rule is to hold in every row, or real rows break it at a rate of their own.
    exact: bool = field(default=True, kw_only=True)

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def text(self) -> str:
        """The rule as a clause, in plain words."""

    @abstractmethod
    def broken(self, table: Encoded) -> np.ndarray:
        """Mark the rows that break the rule. A row that leaves it undecided does not."""


@dataclass(frozen=True)
class Solvable(Rule):
    """A rule by which one column follows from the others."""

    @abstractmethod
    def solve(self, table: Encoded, column: str) -> np.ndarray:
        """Return the encoded values that `column` should have; NaN where the rule is silent."""
