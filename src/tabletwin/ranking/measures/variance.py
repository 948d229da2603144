"""Measures that follow from the share of variance that one column explains in another."""

from dataclasses import dataclass

import numpy as np

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem, filled, ranked
from tabletwin.stats.associations import correlation_ratio, standardised
from tabletwin.stats.counts import joint_counts
from tabletwin.stats.targets import Target

# Keeps the odds of a perfect fit finite.
_LEAST_UNEXPLAINED = 1e-12


@dataclass(frozen=True)
class _Fit:
    explained: float
    freedom: int
    rows: int
    # Whether the degrees of freedom are the feature's own categories, which must earn it nothing.
    is_by_category: bool = False

    @property
    def adjusted(self) -> float:
        """The explained share, adjusted to what a single degree of freedom would give."""
        if not self.is_by_category:
            return self.explained
        if self.rows <= self.freedom + 1:
            return np.nan
        return max(1 - (1 - self.explained) * (self.rows - 2) / (self.rows - self.freedom - 1), 0)


def _fit(problem: Problem, j: int, in_ranks: bool = False) -> _Fit:
    target = problem.target
    if in_ranks and not target.classes:
        target = Target(ranked(target.values))
    if problem.table.features[j].is_categorical:
        return _fit_groups(problem.codes(j)[0], target)
    values = problem.table.values[:, j]
    values = standardised(filled(ranked(values) if in_ranks else values))
    if not values.any():
        return _Fit(np.nan, 1, len(target))
    if not target.classes:
        return _Fit(np.mean(values * standardised(target.values)) ** 2, 1, len(target))
    classes = int(np.count_nonzero(np.bincount(target.values)))
    return _Fit(correlation_ratio(target.values, values) ** 2, classes - 1, len(target))


def _fit_groups(groups: np.ndarray, target: Target) -> _Fit:
    if not target.classes:
        explained = correlation_ratio(groups, target.values) ** 2
    else:
        # Goodman and Kruskal's tau: the same share, over the indicators of all classes.
        joint = joint_counts(groups, int(groups.max()) + 1, target.values, target.classes)
        agreement = ((joint.sum(0) / len(target)) ** 2).sum()
        within = ((joint**2).sum(1) / np.maximum(joint.sum(1), 1)).sum() / len(target)
        explained = max(within - agreement, 0) / (1 - agreement)
    freedom = int(np.count_nonzero(np.bincount(groups))) - 1
    return _Fit(explained if freedom else np.nan, freedom, len(target), is_by_category=True)


def _odds(share: float) -> float:
    return share / max(1 - share, _LEAST_UNEXPLAINED)


def _anova_f(problem: Problem, j: int) -> float:
    fit = _fit(problem, j)
    return _odds(fit.explained) * (fit.rows - fit.freedom - 1) / max(fit.freedom, 1)


def _correlation_ratio(problem: Problem, j: int) -> float:
    """Between two numbers, the feature's bins are the groups, so a curve is seen too."""
    if problem.target.classes or problem.table.features[j].is_categorical:
        return _fit(problem, j).adjusted ** 0.5
    bins = problem.grid.cells[j].of(problem.table.values[:, j])
    return _fit_groups(bins.astype(np.int64), problem.target).adjusted ** 0.5


PEARSON = Measure(Input.COLUMN, lambda problem, j: _fit(problem, j).adjusted ** 0.5)
SPEARMAN = Measure(Input.COLUMN, lambda problem, j: _fit(problem, j, True).adjusted ** 0.5)
FISHER_SCORE = Measure(Input.COLUMN, lambda problem, j: _odds(_fit(problem, j).adjusted))
ANOVA_F = Measure(Input.COLUMN, _anova_f)
CORRELATION_RATIO = Measure(Input.COLUMN, _correlation_ratio)
