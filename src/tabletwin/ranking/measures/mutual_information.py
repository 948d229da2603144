"""Mutual information in nats: by nearest neighbours for numbers, and by counts for categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem
from tabletwin.stats.counts import joint_counts
from tabletwin.stats.information import net_information
from tabletwin.stats.nearest_information import kraskov, ross

# A number with so few values, each repeated, is counted as if they were categories.
_FEW_VALUES = 32
_ROWS_A_VALUE = 4


@dataclass(frozen=True)
class _Codes:
    codes: np.ndarray
    size: int


@dataclass(frozen=True)
class _Sorted:
    """Numbers in ascending order, none tied, with the row that each came from."""

    values: np.ndarray
    rows: np.ndarray

    @cached_property
    def scaled(self) -> np.ndarray:
        return (self.values - self.values[len(self.values) // 2]) / self.values.std()


@dataclass(frozen=True)
class _Estimator:
    """A target made ready once, for any number of features."""

    target: _Codes | _Sorted
    noise: np.ndarray
    digamma: np.ndarray

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray | slice = slice(None)) -> Self:
        values, classes = problem.target.values[rows], problem.target.classes
        noise = problem.rng().random((2, len(values)))
        target = _Codes(values, classes) if classes else _prepared(values, noise[1])
        return cls(target, noise[0], digamma(np.arange(len(values) + 2)))

    def shared(self, feature: _Codes | _Sorted) -> float:
        target = self.target
        if isinstance(feature, _Codes):
            feature, target = target, feature
        if isinstance(target, _Sorted):
            assert isinstance(feature, _Sorted)
            return kraskov(feature.scaled, feature.rows, target.scaled, target.rows, self.digamma)
        if isinstance(feature, _Sorted):
            return ross(feature.values, feature.rows, target.codes, target.size, self.digamma)
        joint = joint_counts(feature.codes, feature.size, target.codes, target.size)
        return float(net_information(joint))

    def with_number(self, values: np.ndarray) -> float:
        return max(self.shared(_prepared(values, self.noise)), 0.0)


def _prepared(values: np.ndarray, noise: np.ndarray) -> _Codes | _Sorted:
    rows = values.argsort()
    ascending = values[rows]
    is_new = ascending[1:] != ascending[:-1]
    if is_new.all():
        return _Sorted(ascending, rows)
    codes = np.empty(len(values), dtype=np.int64)
    codes[rows] = np.r_[0, np.cumsum(is_new)]
    counts = np.bincount(codes)
    if len(counts) <= min(_FEW_VALUES, len(values) / _ROWS_A_VALUE) or len(counts) == 1:
        return _Codes(codes, len(counts))
    # Spread each value's rows at random over its ranks, which leaves the information unchanged.
    spread = np.cumsum(counts)[codes] - counts[codes] * noise
    rows = spread.argsort()
    return _Sorted(spread[rows], rows)


def _mutual_information(problem: Problem) -> np.ndarray:
    estimator = _Estimator.of(problem)

    def score(j: int) -> float:
        if problem.table.features[j].is_categorical:
            return max(estimator.shared(_Codes(*problem.codes(j))), 0.0)
        values = problem.table.values[:, j]
        missing = np.isnan(values)
        if not missing.any():
            return estimator.with_number(values)
        # The chain rule: what being missing says, and then what the number says where present.
        shared = max(estimator.shared(_Codes(missing.astype(np.int64), 2)), 0.0)
        if np.count_nonzero(~missing) > _ROWS_A_VALUE:
            shared += np.mean(~missing) * _Estimator.of(problem, ~missing).with_number(
                values[~missing]
            )
        return shared

    return problem.each_feature(score)


MUTUAL_INFORMATION = Measure(Input.TABLE, _mutual_information)
