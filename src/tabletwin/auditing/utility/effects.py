"""Each column's effect on a target, alone, adjusted and in interactions, by least squares."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView, design_effect
from tabletwin.auditing.utility.conclusions import TermComparison
from tabletwin.privacy.holders import are_enough
from tabletwin.stats.significance import most_dispersion

_ROWS, _CELLS = 20_000, 1_500_000
# How many of a column's categories are tested: against a named target, and against a stand-in.
_LEVELS, _STAND_IN_LEVELS = 25, 6
# For each of the columns that stand in for a target.
_STAND_IN_ROWS = 7000
_ADJUSTERS, _ROWS_A_TERM = 24, 20
# A term is not adjusted for, nor adjusted, if the stronger ones explain more of it than this.
_COLLINEAR = 0.8
# An interaction must rest on so many people, or a few would decide it and be shown by it.
_INTERACTING_PEOPLE = 20
# Nor is a product tested if the adjusters leave less of its variance than this.
_LEAST_LEFT = 0.04
_PRODUCTS_AT_ONCE = 32


class EffectKind(IntEnum):
    MARGINAL = 0
    ADJUSTED = 1
    # The product of two terms, or a number's square, beyond the adjusters.
    INTERACTION = 2


class EffectTerm(NamedTuple):
    """A number, one of a column's categories, or its being missing (a `code` of NaN)."""

    name: str
    column: int
    code: float | None = None
    # The other column of an interaction.
    partner: int | None = None

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,) if self.partner is None else (self.column, self.partner)

    def times(self, other: "EffectTerm") -> "EffectTerm":
        name = f"{self.name} squared" if self is other else f"{self.name} with {other.name}"
        return EffectTerm(name, self.column, partner=other.column)

    def of(self, values: np.ndarray) -> np.ndarray:
        column = values[:, self.column]
        if self.code is None:
            return column
        return np.isnan(column) if np.isnan(self.code) else column == self.code


def terms_of(evidence: Evidence, name: str, with_missing: bool = True) -> list[EffectTerm]:
    """Return a column's terms. The commonest category is the reference, and has none."""
    real, j = evidence.real, evidence.names.index(name)
    feature, terms = real.protected.features[j], [EffectTerm(name, j)]
    if feature.is_categorical:
        is_cause = evidence.reference.target not in (None, name)
        most = _LEVELS if is_cause else _STAND_IN_LEVELS
        kept = feature.categories[: min(evidence.encoding.fine.cells[j].size - 2, most)]
        terms = [EffectTerm(f"{name} = {one}", j, code) for code, one in enumerate(kept)]
        terms = terms[1:] or terms
    terms += [EffectTerm(f"no {name}", j, np.nan)] * with_missing

    def may_be_shown(term: EffectTerm) -> bool:
        values = term.of(real.protected.values)
        sides = (~np.isnan(values),) if term.code is None else (values, ~values)
        return all(are_enough(real.people[side]) for side in sides)

    return list(filter(may_be_shown, terms))


class _Sample(NamedTuple):
    """Centred terms and outcome, in units of the real rows' standard deviations."""

    x: np.ndarray
    y: np.ndarray
    design_effect: float

    @property
    def worth(self) -> float:
        return len(self.y) / self.design_effect


@dataclass(frozen=True)
class Effects:
    """Every term's marginal effect, then the adjusted ones, then a named target's interactions."""

    terms: list[EffectTerm]
    kinds: np.ndarray
    compared: TermComparison
    # What turns a difference into its size: a standardised coefficient or, where that is
    # smaller, a partial correlation.
    units: np.ndarray
    # The one effect of the linear predictor that fits both tables best.
    together: TermComparison
    rows: tuple[int, int]

    @classmethod
    def of(cls, evidence: Evidence, outcome: EffectTerm, terms: list[EffectTerm]) -> Self | None:
        samples = _samples(evidence, outcome, terms)
        if not samples:
            return None
        # Both tables have a say in every choice, so that none makes them look more different.
        adjusters = _adjusters(samples)
        marginal = [_slopes(one.x, one.y[:, None], one.design_effect) for one in samples]
        adjusted = [_adjusted(one, adjusters) for one in samples]
        is_kept = np.append(marginal[0][2] > 0, adjusted[0][2] > 1 - _COLLINEAR)
        is_kept[len(terms) :] &= len(adjusters) > 1
        pairs = _pairs(terms, adjusters) if evidence.reference.target else []
        products, are_sound = _interactions(samples, adjusters, pairs)
        is_kept = np.append(is_kept, are_sound)
        both = [
            np.hstack(one)[:, is_kept] for one in zip(marginal, adjusted, products, strict=True)
        ]
        compared = _compared(both, samples)
        x, y = (
            np.vstack([one.x[:, adjusters] for one in samples]),
            np.hstack([s.y for s in samples]),
        )
        weights = np.linalg.lstsq(x.T @ x, y @ x, rcond=None)[0]
        weights /= (x @ weights).std() or 1
        overall = [
            _slopes((one.x[:, adjusters] @ weights)[:, None], one.y[:, None], one.design_effect)
            for one in samples
        ]
        tested = 2 * terms + [terms[i].times(terms[j]) for i, j in pairs]
        return cls(
            [term for term, kept in zip(tested, is_kept, strict=True) if kept],
            np.repeat(list(EffectKind), [len(terms), len(terms), len(pairs)])[is_kept],
            compared,
            np.maximum(compared.noise / np.sqrt(sum(1 / one.worth for one in samples)), 1),
            _compared(overall, samples),
            (len(samples[0].y), len(samples[1].y)),
        )

    @property
    def is_main(self) -> np.ndarray:
        return self.kinds != EffectKind.INTERACTION

    def dispersion(self, kind: EffectKind) -> float:
        """A twin may keep main effects more closely than interactions."""
        z = (self.compared.synthetic - self.compared.real) / self.compared.noise
        # A term's two main effects tell much the same.
        freedom = int(np.count_nonzero(self.kinds == kind))
        z = z[self.is_main == (kind != EffectKind.INTERACTION)]
        return most_dispersion(np.mean(z**2) * freedom, freedom) if freedom else 1.0


def _samples(evidence: Evidence, outcome: EffectTerm, terms: list[EffectTerm]) -> list[_Sample]:
    def design(view: TableView) -> tuple[np.ndarray, float]:
        most = _ROWS if evidence.reference.target else _STAND_IN_ROWS
        most = min(most, max(_CELLS // len(terms), 1000))
        rows = np.sort(view.sample(most, evidence.rng("coefficients")))
        rows = rows[~np.isnan(view.protected.values[rows, outcome.column])]
        values = view.protected.take(rows).values
        columns = np.array([term.of(values) for term in (*terms, outcome)], dtype=float)
        is_present = ~np.isnan(columns)
        columns[~is_present] = 0
        columns -= columns.sum(1, keepdims=True) / np.maximum(is_present.sum(1, keepdims=True), 1)
        return (columns * is_present).T, design_effect(view.people[rows])

    designs = [design(view) for view in (evidence.real, evidence.synthetic)]
    spread = designs[0][0].std(0) if min(len(one) for one, _ in designs) >= _ROWS_A_TERM else [0]
    if not spread[-1] or not np.any(spread[:-1]):
        return []
    scaled = [(one / np.where(spread, spread, np.inf), effect) for one, effect in designs]
    return [_Sample(one[:, :-1], one[:, -1], effect) for one, effect in scaled]


def _adjusters(samples: list[_Sample]) -> list[int]:
    """Choose the terms most correlated with the outcome that do not repeat each other."""
    most = min(_ADJUSTERS, min(len(one.y) for one in samples) // _ROWS_A_TERM)
    strengths = np.abs(sum(one.y @ one.x for one in samples))
    candidates = np.argsort(-strengths, kind="stable")[: 4 * most]
    # A term must stand apart in the real rows, where its effect is to be believed.
    left = samples[0].x[:, candidates].T @ samples[0].x[:, candidates]
    whole, chosen = left.diagonal().copy(), list[int]()
    for k, j in enumerate(candidates.tolist()):
        if len(chosen) < most and left[k, k] > (1 - _COLLINEAR) * whole[k]:
            chosen.append(j)
            left = left - np.outer(left[k], left[k]) / left[k, k]
    return chosen


def _slopes(x: np.ndarray, y: np.ndarray, design_effect: float, spent: int = 1) -> np.ndarray:
    """Regress `y` on each column alone. Return the slopes, their errors and the mean squares.

    An error is the larger of the usual one and White's, which is zero in a group without events.
    """
    squares = x**2
    sums = squares.sum(0)
    safe = np.where(sums > 1e-9 * len(x), sums, np.inf)
    slopes = np.einsum("ij,ij->j", x, y) / safe
    left = np.square(y - x * slopes)
    variances = np.maximum(left.mean(0) / safe, np.einsum("ij,ij->j", left, squares) / safe**2)
    variances *= design_effect * len(x) / max(len(x) - spent - 1, 1)
    return np.array([slopes, np.sqrt(variances), sums / len(x)])


def _adjusted(sample: _Sample, adjusters: list[int]) -> np.ndarray:
    """Give each term the effect that it has beside the adjusters (Frisch, Waugh and Lovell)."""
    z = sample.x[:, adjusters]
    inverse = np.linalg.pinv(z.T @ z, hermitian=True)
    weights = z @ inverse
    coefficients = sample.y @ weights
    x = (sample.x.T - (sample.x.T @ weights) @ z.T).T
    y = np.repeat((sample.y - z @ coefficients)[None], x.shape[1], axis=0).T
    # An adjuster itself is adjusted for the others.
    x[:, adjusters] = weights / np.where(inverse.diagonal() > 0, inverse.diagonal(), np.inf)
    y[:, adjusters] += x[:, adjusters] * coefficients
    return _slopes(x, y, sample.design_effect, len(adjusters))


def _pairs(terms: list[EffectTerm], adjusters: list[int]) -> list[tuple[int, int]]:
    """Pair the terms of different columns, and each number with itself."""
    return [
        (i, j)
        for i, j in combinations_with_replacement(adjusters, 2)
        if terms[i].column != terms[j].column or (i == j and terms[i].code is None)
    ]


def _interactions(
    samples: list[_Sample], adjusters: list[int], pairs: list[tuple[int, int]]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Fit each pair's product beside the adjusters. Also mark those that enough people decide."""
    fits, is_sound = np.zeros((2, 3, len(pairs))), np.ones(len(pairs), dtype=bool)
    for sample, fit in zip(samples, fits, strict=True) if pairs else ():
        z = np.column_stack([sample.x[:, adjusters], np.ones(len(sample.y))])
        weights = z @ np.linalg.pinv(z.T @ z, hermitian=True)
        y = sample.y - z @ (sample.y @ weights)
        for start in range(0, len(pairs), _PRODUCTS_AT_ONCE):
            part = slice(start, start + _PRODUCTS_AT_ONCE)
            first, second = np.transpose(pairs[part])
            whole = sample.x[:, first] * sample.x[:, second]
            x = (whole.T - (whole.T @ weights) @ z.T).T
            fit[:, part] = _slopes(x, y[:, None], sample.design_effect, len(adjusters) + 1)
            # Both tables have a say, as a product that one lacks has no slope there.
            people = (x**2).sum(0) ** 2 / np.square(x**2).sum(0) / sample.design_effect
            is_apart = fit[2, part] > _LEAST_LEFT * whole.var(0) + 1e-9
            is_sound[part] &= is_apart & (people >= _INTERACTING_PEOPLE)
    fits[:, :2] *= np.sqrt(fits[0, 2])
    return list(fits), is_sound


def _compared(fits: list[np.ndarray], samples: list[_Sample]) -> TermComparison:
    """Without a fault both tables have the same spread, so the larger estimate serves for both."""
    (real, real_errors, _), (synthetic, errors, _) = fits
    ours, theirs = (one.worth for one in samples)
    # On few rows a close fit may be luck, and then its own errors are far too small.
    spread = np.maximum(real_errors * np.sqrt(ours), errors * np.sqrt(theirs))
    spread = np.maximum(spread, 3 / np.sqrt(min(ours, theirs)))
    # More rows add no precision, so a longer table is read at the real table's size.
    errors = np.where(errors > 0, errors * np.sqrt(max(theirs / ours, 1)), real_errors)
    return TermComparison(
        real,
        # An exact fit is known only to within one row in so many.
        np.maximum(real_errors, 1 / ours),
        synthetic,
        errors,
        spread * np.sqrt(1 / ours + 1 / theirs),
    )
