"""What rules share that compute one column, and can compute no other, from dates."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from tabletwin.rules import support
from tabletwin.rules.base import Solvable
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import Compute
from tabletwin.rules.values import as_encoded, numbers
from tabletwin.tables.encoded import Encoded


@dataclass(frozen=True)
class FromDates(Solvable):
    target: str

    @abstractmethod
    def count(self, table: Encoded) -> np.ndarray:
        """Return the numbers that the target should be."""

    def solve(self, table: Encoded, column: str) -> np.ndarray:
        return as_encoded(table.feature(column), self.count(table))

    def broken(self, table: Encoded) -> np.ndarray:
        return np.abs(numbers(table, self.target) - self.count(table)) > 0.5

    def turn(self, table: Encoded) -> int:
        return 0

    def plan_derivation(self, planner: Planner) -> None:
        if planner.is_free(self.target, self):
            step = Compute(self, self.target, planner.can_hide(self, self.target))
            planner.claim(self, step, self.target)

    def is_supported(self, table: Encoded, tests: int) -> bool:
        real = table.select(self.columns)
        real = real.take(~np.isnan(real.values).any(axis=1))
        mixed = replace(real, values=real.values.copy())
        mixed[self.target][:] = np.random.default_rng(0).permutation(real[self.target])
        seen, expected = (int(self.broken(one).sum()) for one in (real, mixed))
        return support.is_supported(seen, expected, len(real), tests)
