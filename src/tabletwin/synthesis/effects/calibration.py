"""The moments that a sample is to have, and choosing the rows that have them."""

from dataclasses import dataclass

import numpy as np

from tabletwin.analysis.terms import Term
from tabletwin.stats.calibration import draw, rebalanced
from tabletwin.tables.encoded import Encoded

# With fewer rows than this for each moment, matching them would leave only average rows.
_ROWS_A_MOMENT = 1.5
_LEAST_POOL = 64


@dataclass(frozen=True)
class Basis:
    """The standardised terms; then the residuals of the first ones given each other; then 1.

    A product of two terms is a marginal effect, and one of their residuals is the adjusted effect.
    """

    terms: tuple[Term, ...]
    centres: tuple[float, ...]
    spreads: tuple[float, ...]
    residuals: tuple[tuple[float, ...], ...]

    def of(self, table: Encoded) -> np.ndarray:
        """Return the variables, indexed [variable, row]."""
        parts = zip(self.terms, self.centres, self.spreads, strict=True)
        standard = np.array([(term.of(table) - mean) / sd for term, mean, sd in parts], np.float32)
        residuals = np.array(self.residuals, np.float32) @ standard[: len(self.residuals)]
        return np.vstack([standard, residuals, np.ones(len(table), np.float32)])


@dataclass(frozen=True)
class Moment:
    """The mean of a product of two of the basis's variables."""

    first: int
    second: int
    mean: float
    # How much a miss counts, and how much the product raises a row's logit of being kept.
    weight: float
    slope: float = 0.0


@dataclass(frozen=True)
class Calibration:
    basis: Basis
    moments: tuple[Moment, ...]
    # The share of the drawn rows that is kept.
    rate: float = 1.0

    def __post_init__(self) -> None:
        if not 0.01 <= self.rate <= 1:
            raise ValueError("the share of rows to keep is out of range")

    def pool_size(self, rows: int) -> int:
        return max(round(rows / self.rate), _LEAST_POOL)

    def misses(self, table: Encoded) -> np.ndarray:
        """Return how far each row is from each moment, indexed [row, moment]."""
        variables = self.basis.of(table)
        found = np.empty((len(self.moments), len(table)), np.float32)
        for row, one in zip(found, self.moments, strict=True):
            row[:] = (variables[one.first] * variables[one.second] - one.mean) * one.weight
        return found.T

    def choose(
        self, pool: Encoded, rows: int, rng: np.random.Generator, *, is_whole: bool
    ) -> np.ndarray:
        """Return rows of the pool. One that is not whole meets a condition, so its means differ."""
        misses = self.misses(pool)
        logits = misses @ np.array([moment.slope for moment in self.moments], np.float32)
        is_kept = draw(logits, rows, rng)
        if is_whole and rows >= _ROWS_A_MOMENT * len(self.moments):
            return rebalanced(misses, is_kept, logits, rng)
        return np.flatnonzero(is_kept)
