"""Mutual information in nats: by nearest neighbours for numbers, and by counts for labels.

Number and label follow Ross (2014); two numbers follow Kraskov, Stoegbauer and Grassberger (2004).
Sorting each column once replaces the search trees.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit

from tabletwin.ranking.measures.base import Measure, Takes
from tabletwin.ranking.problem import Problem
from tabletwin.ranking.spread import over_features
from tabletwin.stats.counts import joint_counts
from tabletwin.stats.information import net_information

# A number with so few values, each repeated, is counted as if they were labels.
_FEW_VALUES = 32
_ROWS_A_VALUE = 4


@dataclass(frozen=True)
class _Labels:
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

    target: _Labels | _Sorted
    noise: np.ndarray
    digamma: np.ndarray

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray | slice = slice(None)) -> Self:
        values, classes = problem.target.values[rows], problem.target.classes
        noise = problem.rng().random((2, len(values)))
        target = _Labels(values, classes) if classes else _prepared(values, noise[1])
        harmonic = np.cumsum(1 / np.arange(1, len(values) + 1))
        return cls(target, noise[0], np.r_[np.nan, 0, harmonic] - np.euler_gamma)

    def shared(self, feature: _Labels | _Sorted) -> float:
        target = self.target
        if isinstance(feature, _Labels):
            feature, target = target, feature
        if isinstance(target, _Sorted):
            assert isinstance(feature, _Sorted)
            return _kraskov(feature.scaled, feature.rows, target.scaled, target.rows, self.digamma)
        if isinstance(feature, _Sorted):
            return _ross(feature.values, feature.rows, target.codes, target.size, self.digamma)
        joint = joint_counts(feature.codes, feature.size, target.codes, target.size)
        return float(net_information(joint))

    def with_number(self, values: np.ndarray) -> float:
        return max(self.shared(_prepared(values, self.noise)), 0.0)


def _prepared(values: np.ndarray, noise: np.ndarray) -> _Labels | _Sorted:
    rows = values.argsort()
    ascending = values[rows]
    is_new = ascending[1:] != ascending[:-1]
    if is_new.all():
        return _Sorted(ascending, rows)
    codes = np.empty(len(values), dtype=np.int64)
    codes[rows] = np.r_[0, np.cumsum(is_new)]
    counts = np.bincount(codes)
    if len(counts) <= min(_FEW_VALUES, len(values) / _ROWS_A_VALUE) or len(counts) == 1:
        return _Labels(codes, len(counts))
    # Spread each value's rows at random over its ranks, which leaves the information unchanged.
    spread = np.cumsum(counts)[codes] - counts[codes] * noise
    rows = spread.argsort()
    return _Sorted(spread[rows], rows)


def _mutual_information(problem: Problem) -> np.ndarray:
    estimator = _Estimator.of(problem)

    def score(j: int) -> float:
        if problem.table.features[j].is_label:
            return max(estimator.shared(_Labels(*problem.groups(j))), 0.0)
        values = problem.table.values[:, j]
        gaps = np.isnan(values)
        if not gaps.any():
            return estimator.with_number(values)
        # The chain rule: what a gap says, and then what the number says where there is one.
        shared = max(estimator.shared(_Labels(gaps.astype(np.int64), 2)), 0.0)
        if np.count_nonzero(~gaps) > _ROWS_A_VALUE:
            shared += np.mean(~gaps) * _Estimator.of(problem, ~gaps).with_number(values[~gaps])
        return shared

    return over_features(score, problem)


@njit(cache=True, nogil=True)
def _ross(
    values: np.ndarray, rows: np.ndarray, labels: np.ndarray, size: int, digamma: np.ndarray
) -> float:
    """Three neighbours, or as many as a label has. Rows alone in their label are left out."""
    counts = np.zeros(size, np.int64)
    for label in labels:
        counts[label] += 1
    # Each label's values lie together in `own`, with three infinities on either side.
    ends, end = np.empty(size, np.int64), 3
    for label in range(size):
        ends[label] = end
        end += counts[label] + 3
    own, places = np.full(end, np.inf), np.empty(end, np.int64)
    every, kept = np.full(len(values) + 2, np.inf), 0
    for i in range(len(values)):
        label = labels[rows[i]]
        if counts[label] > 1:
            kept += 1
            every[kept] = own[ends[label]] = values[i]
            places[ends[label]] = kept
            ends[label] += 1
    total = 0.0
    for label in range(size):
        count = counts[label]
        if count < 2:
            continue
        neighbours = min(3, count - 1)
        total += count * (digamma[neighbours] - digamma[count])
        for i in range(ends[label] - count, ends[label]):
            value, radius = own[i], np.inf
            for below in range(neighbours + 1):
                low, high = own[i - below], own[i + neighbours - below]
                radius = min(radius, max(abs(value - low), abs(high - value)))
            total -= digamma[_within(every, places[i], radius, kept + 1)]
    return digamma[kept] + total / kept if kept else 0.0


@njit(cache=True, nogil=True, inline="always")
def _within(ascending: np.ndarray, place: int, radius: float, last: int) -> int:
    """Count the values nearer than `radius` to the one at `place`, itself included.

    The values at 0 and at `last` are infinite.
    """
    value, step = ascending[place], 8
    while (
        abs(value - ascending[max(place - step, 0)]) < radius
        or ascending[min(place + step, last)] - value < radius
    ):
        step *= 4
    # Bisecting with arithmetic in place of branches is what makes this quick.
    low = high = place
    while step > 1:
        step >>= 1
        low -= step * (abs(value - ascending[max(low - step, 0)]) < radius)
        high += step * (ascending[min(high + step, last)] - value < radius)
    return high - low + 1


@njit(cache=True, nogil=True)
def _kraskov(
    x: np.ndarray, x_rows: np.ndarray, y: np.ndarray, y_rows: np.ndarray, digamma: np.ndarray
) -> float:
    """Three neighbours, sought outwards through strips of x whose points are in order of y."""
    count = len(x)
    if count < 4:
        return 0.0
    width = int(2 * np.sqrt(count))
    strips = (count + width - 1) // width
    x_places = np.empty(count, np.int64)
    padded_x, padded_y = np.full(count + 2, np.inf), np.full(count + 2, np.inf)
    for i in range(count):
        x_places[x_rows[i]] = i
        padded_x[i + 1], padded_y[i + 1] = x[i], y[i]
    strip_x, strip_y = np.full((strips, width + 2), np.inf), np.full((strips, width + 2), np.inf)
    passed = np.zeros(strips, np.int64)
    for i in range(count):
        place = x_places[y_rows[i]]
        strip = place // width
        passed[strip] += 1
        strip_x[strip, passed[strip]], strip_y[strip, passed[strip]] = x[place], y[i]
    passed[:] = 0
    total = 0.0
    for i in range(count):
        place = x_places[y_rows[i]]
        home, here_x, here_y = place // width, x[place], y[i]
        passed[home] += 1
        first = second = third = np.inf
        for direction in (-1, 1):
            strip = home if direction < 0 else home + 1
            while 0 <= strip < strips:
                edge = strip * width + (width - 1) * (direction < 0)
                if strip != home and abs(x[edge] - here_x) >= third:
                    break
                for step in (-1, 1):
                    at = passed[strip] + 1 if step > 0 else passed[strip] - (strip == home)
                    while abs(strip_y[strip, at] - here_y) < third:
                        gap = max(
                            abs(strip_y[strip, at] - here_y), abs(strip_x[strip, at] - here_x)
                        )
                        third = min(third, max(second, gap))
                        second = min(second, max(first, gap))
                        first = min(first, gap)
                        at += step
                strip += direction
        total += digamma[_within(padded_x, place + 1, third, count + 1)]
        total += digamma[_within(padded_y, i + 1, third, count + 1)]
    return digamma[count] + digamma[3] - total / count


MUTUAL_INFORMATION = Measure(Takes.TABLE, _mutual_information)
