"""A study's own regression, given as a formula, and its estimates on any table."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Self

import numpy as np

from tabletwin.analysis.factors import Factor
from tabletwin.analysis.models import DesignMatrix, Family
from tabletwin.analysis.syntax import read_formula
from tabletwin.errors import InputError
from tabletwin.privacy.holders import are_enough, count_holders, has_repeats, is_shared
from tabletwin.tables.encoded import Encoded, Feature

_MOST_TERMS = 200
NO_ROWS, TOO_FEW = "no rows", "too few complete rows or events"
ALIASED = "collinear, or its reference group is empty"
SEPARATED = "no finite estimate (separation)"


@dataclass(frozen=True)
class Regressor:
    """A product of factors, where a categorical one is the flag of one of its levels."""

    factors: tuple[Factor, ...]
    codes: tuple[int | None, ...]

    @property
    def name(self) -> str:
        parts = (
            factor.name if code is None else f"{factor.name}[{factor.levels[code]}]"
            for factor, code in zip(self.factors, self.codes, strict=True)
        )
        return ":".join(parts) or "Intercept"


@dataclass(frozen=True)
class Estimates:
    """Coefficients. A term that cannot be estimated has a reason, and NaN for its errors.

    Its value then means nothing alone, but is finite, so that the scores still sum to zero.
    """

    terms: tuple[str, ...]
    values: np.ndarray
    # The model's own errors or, where people have several rows, the robust ones.
    errors: np.ndarray
    # Sandwich errors, clustered by person. They hold even if the model is wrong.
    robust_errors: np.ndarray
    reasons: tuple[str, ...]
    rows: int

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.errors)


@dataclass(frozen=True)
class Analysis:
    """Plain data, which names columns and categories and so applies to any encoding of them."""

    formula: str
    family: Family
    # For a logistic or a Cox model, 1 is the event.
    outcome: Factor
    time: Factor | None
    strata: tuple[Factor, ...]
    regressors: tuple[Regressor, ...]

    @classmethod
    def parse(
        cls, formula: str, features: tuple[Feature, ...], real: Encoded | None = None
    ) -> Self:
        """`real` is needed where a column of numbers serves as categories or as an event."""
        try:
            if not isinstance(formula, str):
                raise InputError('give a formula as text, like "died ~ arm + age".')
            family, outcome, time, strata, products = read_formula(formula, tuple(features), real)
            regressors = _regressors(products, has_baseline=family is Family.COX)
        except (InputError, OverflowError) as error:
            raise InputError(f"analysis {formula!r}: {error}") from None
        return cls(formula, family, outcome, time, strata, regressors)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(regressor.name for regressor in self.regressors)

    @property
    def covariates(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys(one for term in self.regressors for one in term.factors))

    @property
    def columns(self) -> tuple[str, ...]:
        """The outcome's column comes first."""
        return tuple(dict.fromkeys(factor.column for factor in self._factors))

    def estimate(self, table: Encoded) -> Estimates:
        rows, design = self.design(table)
        people = rows if table.owners is None else table.people[rows]
        width, y = len(self.regressors), design.y
        is_used = design.x.any(0)
        unknown = np.full(width, np.nan)
        nothing = Estimates(self.terms, np.zeros(width), unknown, unknown, (TOO_FEW,) * width, 0)
        groups = {Family.LINEAR: [y == y], Family.LOGISTIC: [y == 0, y == 1], Family.COX: [y == 1]}
        if len(np.unique(people)) < 2 * is_used.sum() or not all(
            are_enough(people[group]) for group in groups[self.family]
        ):
            return nothing
        try:
            fit = design.fit()
        except ValueError:  # a singular matrix, or nothing left to fit
            reason = SEPARATED if np.ptp(design.x, axis=0).any() else ALIASED
            return Estimates(self.terms, np.zeros(width), unknown, unknown, (reason,) * width, 0)
        totals = np.zeros((people.max() + 1, width))
        np.add.at(totals, people, design.scores(fit.values))
        robust = np.sqrt(((totals @ fit.bread) ** 2).sum(0))
        errors = robust if has_repeats(people) else np.sqrt(np.abs(fit.covariance.diagonal()))
        reasons = np.select(
            [~is_used, fit.is_aliased, fit.diverges], [NO_ROWS, ALIASED, SEPARATED], ""
        )
        errors, robust = (np.where(reasons == "", one, np.nan) for one in (errors, robust))
        return Estimates(self.terms, fit.values, errors, robust, tuple(reasons.tolist()), len(rows))

    def scores(
        self, table: Encoded, values: np.ndarray, among: Encoded | None = None
    ) -> np.ndarray:
        """Return each row's part in the estimating equations. At the estimates they sum to zero.

        With `among`, it is the part that the row would have in that other table's.
        """
        own = len(table)
        if among is not None:
            table = Encoded(table.features, np.vstack([table.values, among.values]))
        rows, design = self.design(table)
        scores = np.zeros((len(table), len(self.regressors)))
        scores[rows] = design.scores(np.asarray(values, dtype=float), among is None or rows >= own)
        return scores[:own]

    def may_be_shown(self, table: Encoded) -> np.ndarray:
        """Mark the terms whose groups all have enough people with the event, and without it.

        From the odds ratio of any other, the count of those few could be worked out.
        """
        rows, design = self.design(table)
        if self.family is Family.LINEAR or not len(rows):
            return np.ones(len(self.regressors), dtype=bool)
        groups = {one: grouping(one, one.of(table)[rows]) for one in self.covariates}
        outcomes = [design.y == 1] + [design.y == 0] * (self.family is Family.LOGISTIC)
        people, is_shown = table.people[rows], []
        for term in self.regressors:
            # A main effect is that among those at the reference of whatever it interacts with.
            wider = (one for one in self.regressors if set(term.factors) <= set(one.factors))
            factors = {factor for one in wider for factor in one.factors}
            codes = dict(zip(term.factors, term.codes, strict=True))
            is_in = np.ones(len(rows), dtype=bool)
            for factor in filter(lambda one: one.is_categorical, factors):
                is_in &= np.isin(groups[factor], (0, codes.get(factor) or 0))
            cells = _cells([groups[factor] for factor in factors], len(rows))
            size = cells.max() + 1
            holders = [count_holders(cells[y], size, people[y]) for y in outcomes]
            is_shown.append(is_shared(holders)[:, np.unique(cells[is_in])].all())
        return np.array(is_shown)

    def design(self, table: Encoded) -> tuple[np.ndarray, DesignMatrix]:
        """Return the rows that the model is fitted on, and their arrays."""
        values = {factor: factor.of(table) for factor in self._factors}
        is_complete = ~np.isnan(list(values.values())).any(0)
        time = values[self.time] if self.time else np.zeros(len(table))
        rows = np.flatnonzero(is_complete & (time >= 0))
        if table.owners is not None:
            rows = self._in_shared_cells(rows, values, table.people)
        values = {factor: column[rows] for factor, column in values.items()}
        x = np.ones((len(rows), len(self.regressors)), order="F")
        for j, term in enumerate(self.regressors):
            for factor, code in zip(term.factors, term.codes, strict=True):
                x[:, j] *= values[factor] if code is None else values[factor] == code
        strata = _cells([values[factor] for factor in self.strata], len(rows))
        return rows, DesignMatrix(self.family, x, values[self.outcome], time[rows], strata)

    @property
    def _factors(self) -> list[Factor]:
        return [one for one in (self.outcome, self.time, *self.covariates, *self.strata) if one]

    def _in_shared_cells(
        self, rows: np.ndarray, values: dict[Factor, np.ndarray], people: np.ndarray
    ) -> np.ndarray:
        """Leave out each group of too few people whose own coefficient would give their outcome."""
        while len(rows):
            groups = {one: grouping(one, values[one][rows]) for one in self.covariates}
            is_kept = np.ones(len(rows), dtype=bool)
            for factors in {term.factors for term in self.regressors}:
                cells = _cells([groups[factor] for factor in factors], len(rows))
                is_kept &= is_shared(count_holders(cells, cells.max() + 1, people[rows]))[cells]
            if is_kept.all():
                break
            rows = rows[is_kept]
        return rows


def grouping(factor: Factor, values: np.ndarray) -> np.ndarray:
    """Return the groups that a factor sets apart. A number does so if most rows hold one value."""
    if factor.is_categorical:
        return values
    differs = values != np.sort(values)[len(values) // 2]
    return differs * (differs.mean() <= 0.5)


def _cells(groups: list[np.ndarray], rows: int) -> np.ndarray:
    cells = np.zeros(rows, dtype=np.int64)
    for codes in groups:
        cells = np.unique(cells * (codes.max(initial=0) + 1) + codes, return_inverse=True)[1]
    return cells


def _regressors(products: list[tuple[Factor, ...]], has_baseline: bool) -> tuple[Regressor, ...]:
    """Use treatment coding by R's rule: a reference is dropped if the term without it is there."""
    present = {frozenset(factors) for factors in products}
    if has_baseline:
        present.add(frozenset())
    regressors: list[Regressor] = []
    for factors in filter(lambda factors: factors or not has_baseline, products):
        codes = [
            range(frozenset(factors) - {one} in present, len(one.levels))
            if one.is_categorical
            else [None]
            for one in factors
        ]
        if len(regressors) + prod(map(len, codes)) > _MOST_TERMS:
            raise InputError(f"it has over {_MOST_TERMS} terms. Leave out some interactions.")
        regressors += [Regressor(factors, chosen) for chosen in product(*codes)]
        if len(factors) == 1 and factors[0].is_categorical:
            present.add(frozenset())
    return tuple(regressors)
