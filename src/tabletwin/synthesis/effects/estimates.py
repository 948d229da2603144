"""A study's own estimates, as conditions that a sample's rows are to meet."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.analysis.formula import Analysis
from tabletwin.tables.encoded import Encoded

# Against a moment's weight of 1: these are what the user came for.
_WEIGHT = 8.0
_REDUNDANT = 1e-8
_ROWS_A_TERM = 5


@dataclass(frozen=True)
class KeptEstimates:
    """A table has the real coefficients if its rows' scores at those coefficients sum to zero."""

    analysis: Analysis
    values: tuple[float, ...]
    # Makes the real rows' scores uncorrelated and of one size, indexed [term][direction].
    whitening: tuple[tuple[float, ...], ...]

    @classmethod
    def learn(cls, analysis: Analysis, real: Encoded) -> Self | None:
        """None means that the real rows give no estimate."""
        estimates = analysis.estimate(real)
        return cls._at(analysis, real, estimates.values, estimates.is_known)

    @classmethod
    def learn_unasked(cls, analysis: Analysis, real: Encoded) -> Self | None:
        """For a model that the user did not name, and so may lack the libraries to fit."""
        rows, design = analysis.design(real)
        values = design.root() if len(rows) > _ROWS_A_TERM * len(analysis.terms) > 0 else None
        return None if values is None else cls._at(analysis, real, values, True)

    @classmethod
    def _at(
        cls, analysis: Analysis, real: Encoded, values: np.ndarray, is_known: np.ndarray | bool
    ) -> Self | None:
        scores = analysis.scores(real, values)
        spreads = scores.std(0)
        # To keep the ratio of a group with few events would be to publish their number.
        known = np.flatnonzero(is_known & (spreads > 0) & analysis.may_be_shown(real))
        if not len(known):
            return None
        standard = scores[:, known] / spreads[known]
        variances, directions = np.linalg.eigh(standard.T @ standard / len(real))
        is_used = variances > _REDUNDANT
        whitening = np.zeros((len(spreads), is_used.sum()))
        whitening[known] = directions[:, is_used] / variances[is_used] ** 0.5 / spreads[known, None]
        return cls(analysis, tuple(values.tolist()), tuple(map(tuple, whitening.tolist())))

    def misses(self, table: Encoded) -> np.ndarray:
        scores = self.analysis.scores(table, np.array(self.values))
        return (_WEIGHT * scores @ np.array(self.whitening)).astype(np.float32)
