"""Whether an estimate on synthetic rows leads to the conclusion that the real one does."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from scipy import special

from tabletwin.analysis.formula import Estimates
from tabletwin.auditing.thresholds import CONCLUSION_SHIFT
from tabletwin.stats.significance import Z95

_FRESH_SAMPLES = 500


class Conclusion(StrEnum):
    SAME = "same"
    # Significant in one table only, though the estimate has barely moved.
    BORDERLINE = "borderline"
    LOST = "lost"
    FLIPPED = "flipped"
    INVENTED = "invented"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class TermComparison:
    """Each term's two estimates and their errors. An error is NaN where a term is unknown."""

    real: np.ndarray
    real_errors: np.ndarray
    synthetic: np.ndarray
    synthetic_errors: np.ndarray
    # The standard error of the difference between two honest samples of these sizes.
    noise: np.ndarray

    @classmethod
    def of(cls, real: Estimates, synthetic: Estimates, terms: list[int]) -> Self:
        noise = np.hypot(*(np.maximum(one.errors, one.robust_errors) for one in (real, synthetic)))
        # More rows add no precision, so a longer table is read at the real table's size.
        errors = synthetic.errors * max(synthetic.rows / max(real.rows, 1), 1) ** 0.5
        parts = real.values, real.errors, synthetic.values, errors, noise
        return cls(*(part[terms] for part in parts))

    @property
    def shifts(self) -> np.ndarray:
        """The differences, in real standard errors."""
        shifts = (self.synthetic - self.real) / self.real_errors
        return np.where(np.isnan(self.noise), np.nan, shifts)

    @property
    def p_values(self) -> np.ndarray:
        return 2 * special.ndtr(-np.abs(self.synthetic - self.real) / self.noise)

    @property
    def conclusions(self) -> np.ndarray:
        ours = np.sign(self.real) * (np.abs(self.real) >= Z95 * self.real_errors)
        theirs = np.sign(self.synthetic) * (np.abs(self.synthetic) >= Z95 * self.synthetic_errors)
        cases = {
            Conclusion.UNKNOWN: np.isnan(self.shifts),
            Conclusion.FLIPPED: ours * theirs < 0,
            Conclusion.LOST: (theirs == 0) & (self.shifts * ours <= -CONCLUSION_SHIFT),
            Conclusion.INVENTED: (ours == 0) & (self.shifts * theirs >= CONCLUSION_SHIFT),
            Conclusion.BORDERLINE: ours != theirs,
        }
        return np.select(list(cases.values()), list(cases), Conclusion.SAME)

    def fresh(self, rng: np.random.Generator) -> Self:
        """Simulate what fresh real samples would estimate, one a row."""
        shape = _FRESH_SAMPLES, len(self.real)
        return replace(self, synthetic=self.real + self.noise * rng.normal(size=shape))
