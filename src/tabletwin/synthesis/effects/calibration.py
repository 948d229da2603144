"""The moments that a sample is to have, and choosing the rows that have them."""

from dataclasses import dataclass

import numpy as np

from tabletwin.analysis.terms import Term
from tabletwin.synthesis.effects.estimates import KeptEstimates
from tabletwin.synthesis.effects.selection import draw, rebalanced
from tabletwin.tables.encoded import Encoded

# With fewer rows than this for each moment, matching them would leave only average rows.
_ROWS_A_MOMENT = 1.5
_LEAST_POOL = 64
_CORRECTIONS = 2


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
    # How much a miss counts.
    weight: float


@dataclass(frozen=True)
class Calibration:
    basis: Basis
    moments: tuple[Moment, ...]
    estimates: tuple[KeptEstimates, ...]
    # How much each column of `misses` raises a row's logit of being kept.
    slopes: tuple[float, ...] = ()
    # The share of the drawn rows that is kept.
    rate: float = 1.0

    def __post_init__(self) -> None:
        if not 0.01 <= self.rate <= 1:
            raise ValueError("the share of rows to keep is out of range")

    def pool_size(self, rows: int) -> int:
        return max(round(rows / self.rate), _LEAST_POOL)

    def misses(self, table: Encoded) -> np.ndarray:
        """Return how far each row is from each moment and estimate, indexed [row, condition]."""
        variables = self.basis.of(table)
        found = np.empty((len(self.moments), len(table)), np.float32)
        for row, one in zip(found, self.moments, strict=True):
            row[:] = (variables[one.first] * variables[one.second] - one.mean) * one.weight
        return np.hstack([found.T, *(one.misses(table) for one in self.estimates)])

    def choose(
        self, pool: Encoded, rows: int, rng: np.random.Generator, *, is_whole: bool
    ) -> np.ndarray:
        """Return rows of the pool. One that is not whole meets a condition, so its means differ."""
        misses = self.misses(pool)
        logits = misses @ np.array(self.slopes, np.float32)
        is_kept = draw(logits, rows, rng)
        if not is_whole or rows < _ROWS_A_MOMENT * len(self.moments):
            return np.flatnonzero(is_kept)
        kept = rebalanced(misses, is_kept, logits, rng)
        # A Cox model's scores depend on who else is at risk, so the pool's are a little off.
        for _ in range(_CORRECTIONS * any(one.analysis.time for one in self.estimates)):
            misses += self.misses(pool.take(kept)).mean(0) - misses[kept].mean(0)
            kept = rebalanced(misses, np.isin(np.arange(len(pool)), kept), logits, rng)
        return kept
