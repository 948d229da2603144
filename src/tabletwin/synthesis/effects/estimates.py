"""A study's own estimates, as conditions that a sample's rows are to meet."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.analysis.formula import Analysis
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.tables.encoded import Encoded

# Against a moment's weight of 1: these are what the user came for.
_WEIGHT = 8.0
_REDUNDANT = 1e-8
_ROWS_A_TERM = 5
_MOST_FREE = 0.2
# An outcome counts up to this share of its range beyond the caps, which takes in a normal tail.
_TAIL_ROOM = 0.25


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
        real = _capped(real, (analysis.outcome.column,), _TAIL_ROOM)
        estimates = analysis.estimate(real)
        return cls._at(analysis, real, estimates.values, estimates.is_known)

    @classmethod
    def learn_unasked(cls, analysis: Analysis, real: Encoded) -> Self | None:
        """For a model that the user did not name, and so may lack the libraries to fit."""
        real = _capped(real, analysis.columns)
        rows, design = analysis.design(real)
        if not len(rows) > _ROWS_A_TERM * len(analysis.terms) > 0:
            return None
        values, is_shown = design.root(), analysis.may_be_shown(real)
        if values is None or not is_shown.any() or design.is_separated(values, is_shown):
            return None
        return cls._at(analysis, real, values, True)

    @classmethod
    def _at(
        cls, analysis: Analysis, real: Encoded, values: np.ndarray, is_known: np.ndarray | bool
    ) -> Self | None:
        scores = analysis.scores(real, values)
        spreads = scores.std(0)
        # To keep the ratio of a group with few events would be to publish their number.
        is_hidden = ~analysis.may_be_shown(real) & is_known
        known = np.flatnonzero(is_known & (spreads > 0) & ~is_hidden)
        # The other coefficients are those of the real rows only if little is left free.
        x = analysis.design(real)[1].x
        free = np.count_nonzero(x[:, is_hidden & ~(x == 1).all(0)].any(1))
        if not len(known) or free > _MOST_FREE * len(real):
            return None
        standard = scores[:, known] / spreads[known]
        variances, directions = np.linalg.eigh(standard.T @ standard / len(real))
        is_used = variances > _REDUNDANT
        whitening = np.zeros((len(spreads), is_used.sum()))
        whitening[known] = directions[:, is_used] / variances[is_used] ** 0.5 / spreads[known, None]
        return cls(analysis, tuple(values.tolist()), tuple(map(tuple, whitening.tolist())))

    def misses(self, table: Encoded, among: Encoded | None = None) -> np.ndarray:
        scores = self.analysis.scores(table, np.array(self.values), among)
        return (_WEIGHT * scores @ np.array(self.whitening)).astype(np.float32)


def _capped(real: Encoded, columns: tuple[str, ...], room: float = 0.0) -> Encoded:
    """A twin has no lone extreme, and to make up for one's pull would bend its other rows."""
    capped = replace(real, values=real.values.copy(order="F"))
    for name in (name for name in columns if not real.feature(name).is_categorical):
        low, high = RealNumbers.in_table(real, name).bounds
        capped[name][:] = real[name].clip(low - room * (high - low), high + room * (high - low))
    return capped
