"""Keeping a child column's clear effects, such as that of a trial's arm, at their real size.

Each column's model shrinks a modest effect, and a series repeats the loss from row to row. So a
trial sample is measured, and drawn values are moved along their own distribution by what it lacks.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from tabletwin.analysis.terms import Term, learn_terms
from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.steps import coarse_quantiles
from tabletwin.stats.normal_scores import EDGE
from tabletwin.synthesis.linked.histories.columns import Columns, columns_of
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.tables.encoded import Encoded, Feature

# In standard errors that count people. Every kept effect says a little about each of them.
_CLEAR, _PEOPLE_AN_EFFECT, _PEOPLE_A_TERM = 2.0, 25, 6
_MOST_CATEGORIES, _MOST_TERMS, _ROUNDS, _RIDGE = 6, 60, 4, 0.01
# The trial sample has the real people so many times, or is not worth its noise.
_TIMES, _MOST_TRIAL_CELLS = (3, 6), 300_000


@dataclass(frozen=True)
class ShiftTerm:
    """A term, or its product with the time that has passed. Each is taken from its mean."""

    term: Term
    feature: Feature
    time: str = ""
    centre: float = 0.0
    time_centre: float = 0.0

    def centred(self, columns: Columns) -> "ShiftTerm":
        centre = float(replace(self, time="", centre=0.0).of(columns).mean())
        middle = float(columns[self.time].mean()) if self.time else 0.0
        return replace(self, centre=centre, time_centre=middle)

    def of(self, columns: Columns) -> np.ndarray:
        own = columns[self.feature.name]
        values = self.term.of(Encoded((self.feature,), own[:, None])).astype(np.float64)
        return (values - self.centre) * (columns[self.time] - self.time_centre if self.time else 1)


@dataclass(frozen=True)
class Shift:
    feature: Feature
    quantiles: Quantiles
    regressors: tuple[ShiftTerm, ...]
    # In normal scores.
    slopes: tuple[float, ...]

    def applied(self, columns: Columns, within: np.ndarray) -> np.ndarray:
        """`within` says where each row stands among those of its value, from 0 to 1."""
        values, reach = columns[self.feature.name], 0.499 * self._step
        low, high = (self.quantiles.share_below(values + way * reach) for way in (-1, 1))
        scores = ndtri((low + within * (high - low)).clip(EDGE, 1 - EDGE))
        scores += np.array(self.slopes) @ [one.of(columns) for one in self.regressors]
        moved = self.quantiles.at(ndtr(scores))
        moved = np.rint(moved) if self.feature.is_categorical else self.feature.rounded(moved)
        # The quantiles are coarse, and would cut the tails off.
        is_within = (self.quantiles.values[0] <= values) & (values <= self.quantiles.values[-1])
        return np.where(is_within, moved, values)

    @property
    def _step(self) -> float:
        return self.feature.step or (1.0 if self.feature.is_categorical else 1e-9)


def learn_shifts(
    real: Encoded,
    above: Encoded,
    time: Columns,
    steady: Collection[str],
    draw: Callable[[int], tuple[Columns, Runs]],
) -> tuple[Shift, ...]:
    """`real` has the columns in the order of drawing, and `above` those of the rows' parents.

    A `steady` column repeats its values, so all of a series' rows must move alike. `draw` gives
    the real series so many times over, with their context.
    """
    people = len(np.unique(real.people))
    times = min(_MOST_TRIAL_CELLS // max(real.values.size, 1), _TIMES[1])
    if times < _TIMES[0]:
        return ()
    columns, most = columns_of(above) | columns_of(real) | time, people // _PEOPLE_A_TERM
    fixed = _regressors(above, above.features)[: min(most, _MOST_TERMS)]
    timed = [replace(one, time=name).centred(columns) for name in time for one in fixed]
    wanted = {}
    for at, feature in enumerate(real.features):
        if _can_shift(real, feature):
            own = _regressors(real, real.features[:at])[: min(most, _MOST_TERMS)]
            offers = [fixed] if feature.name in steady else [fixed, fixed + timed, fixed + own]
            if clear := _clear(real, feature.name, columns, offers, list(time), people):
                wanted[feature] = clear
    if not wanted:
        return ()
    (trial, series), shifts = draw(times), []
    within = np.random.default_rng(0).random(len(series.sizes))[series.run]
    for feature, regressors in wanted.items():
        quantiles = coarse_quantiles(RealNumbers.in_table(real, feature.name))
        shift = Shift(feature, quantiles, tuple(regressors), (0.0,) * len(regressors))
        shifts.append(_matched(shift, columns, trial, within))
        trial[feature.name] = shifts[-1].applied(trial, within)
    return tuple(shifts)


def _can_shift(real: Encoded, feature: Feature) -> bool:
    """Numbers can, and categories that have an order, as any two have."""
    is_ordered = feature.other == 2 or feature.category_numbers is not None
    is_pooled = (real[feature.name] == feature.other).any()
    return not feature.is_categorical or (is_ordered and not is_pooled)


def _regressors(table: Encoded, features: Sequence[Feature]) -> list[ShiftTerm]:
    found = ((term, one) for one in features for term in learn_terms(table, one, _MOST_CATEGORIES))
    return [ShiftTerm(term, feature).centred(columns_of(table)) for term, feature in found]


def _clear(
    real: Encoded,
    name: str,
    columns: Columns,
    offers: list[list[ShiftTerm]],
    time: list[str],
    people: int,
) -> list[ShiftTerm]:
    """Return the regressors whose effect is clear beside the others of any one offer."""
    rows, strengths = np.flatnonzero(~np.isnan(real[name])), dict[ShiftTerm, float]()
    values = {one: one.of(columns) for offer in offers for one in offer}
    persons = Runs.of_equal(real.people[rows]).starts
    for offer in filter(None, offers):
        design = np.array([*(values[one] for one in offer), *(columns[one] for one in time)])
        design, outcome = _standardised(design[:, rows]), _standardised(real[name][None, rows])[0]
        inverse = np.linalg.inv(design @ design.T + _RIDGE * len(rows) * np.eye(len(design)))
        slopes = inverse @ design @ outcome
        pulls = inverse @ np.add.reduceat(design * (outcome - slopes @ design), persons, axis=1)
        z = np.abs(slopes) / (np.linalg.norm(pulls, axis=1) + 1e-12)
        strengths |= {one: max(z[at], strengths.get(one, 0)) for at, one in enumerate(offer)}
    clear = sorted(
        (one for one in strengths if strengths[one] >= _CLEAR), key=strengths.__getitem__
    )
    return clear[::-1][: max(people // _PEOPLE_AN_EFFECT, 2)]


def _matched(shift: Shift, real: Columns, trial: Columns, within: np.ndarray) -> Shift:
    """Find the slopes by Newton's method, as if the column were normal."""
    name = shift.feature.name
    spread = float(np.nanstd(real[name])) or 1.0

    def effects(columns: Columns, outcome: np.ndarray) -> np.ndarray:
        rows = ~np.isnan(outcome)
        design = np.array([one.of(columns)[rows] for one in shift.regressors])
        design -= design.mean(axis=1, keepdims=True)
        products = design @ design.T
        ridge = np.diag(_RIDGE * products.diagonal() + 1e-9)
        return np.linalg.solve(products + ridge, design @ outcome[rows]) / spread

    wanted = effects(real, real[name])
    if np.isnan(trial[name]).all():
        return shift
    for _ in range(_ROUNDS):
        slopes = np.array(shift.slopes) + wanted - effects(trial, shift.applied(trial, within))
        shift = replace(shift, slopes=tuple(slopes.tolist()))
    return shift


def _standardised(design: np.ndarray) -> np.ndarray:
    centred = design - design.mean(axis=1, keepdims=True)
    return centred / (centred.std(axis=1, keepdims=True) + 1e-12)
