"""Survival outcomes: an event, and the time that each person was followed until it or censoring."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from tabletwin.analysis.factors import Factor
from tabletwin.analysis.formula import Analysis, Regressor
from tabletwin.analysis.models import Family
from tabletwin.analysis.terms import Term
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.tables.encoded import OTHER, Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cells import TRUTH

_MOST_STATES, _FEWEST_TIMES, _HAZARD_KNOTS = 3, 10, 24
_MOST_COVARIATES, _MOST_TIED, _LEAST_UNEXPLAINED = 12, 0.25, 0.2
_TIME_WORDS = re.compile(
    r"time|days?\b|weeks?\b|months?\b|years?\b|follow|surv|duration|tenure|^(os|pfs|dfs|rfs|aval|t)$"
)
# The rank correlation of a time with its event: the least, and the least where no heading helps.
_LEAST_IF_NAMED, _LEAST_IF_NOT = 0.1, 0.2


def follow_up_times(real: Encoded, event: str, *, named: bool = False) -> list[str]:
    """Name the columns that may be the follow-up time of `event`, the likeliest first.

    Follow-up ends at the event, so it is shorter with one, and it reaches down to about zero.
    With `named`, its heading must also speak of time.
    """
    states = real[event]
    if not real.feature(event).is_categorical or not 2 <= real.feature(event).other <= _MOST_STATES:
        return []
    found = []
    for feature in real.features:
        times = real[feature.name]
        if feature.kind is not Kind.NUMBER or not _is_nearly_complete(times):
            continue
        low, middle = np.nanquantile(times, [0.02, 0.5])
        if np.nanmin(times) < 0 or low > middle / 3 or len(np.unique(times)) < _FEWEST_TIMES:
            continue
        # Only the end of a study stops many people's follow-up at one time.
        if np.unique(times, return_counts=True)[1][:-1].max() > _MOST_TIED * len(times):
            continue
        is_named = bool(_TIME_WORDS.search(re.sub(r"[\W_]+", " ", feature.name.casefold())))
        ranks = np.argsort(np.argsort(times, kind="stable"))
        code = event_code(real, feature.name, event)
        state = real.feature(event).categories[int(code)].casefold()
        if (named and not is_named) or state == "0" or TRUTH.get(state) is False:
            continue
        happened = states == code
        strength = abs(np.corrcoef(ranks, happened)[0, 1])
        if strength >= (_LEAST_IF_NAMED if is_named else _LEAST_IF_NOT):
            found.append((is_named, strength, feature.name))
    return [name for *_, name in sorted(found, reverse=True)]


def event_code(real: Encoded, time: str, event: str) -> float:
    """Return the state that ends follow-up soonest. Those who are censored are followed longer."""
    states, times = real[event], real[time]
    shortfalls = np.nan_to_num(times - np.nanmean(times))
    return float(
        np.argmin([shortfalls[states == code].sum() for code in range(real.feature(event).other)])
    )


def cumulative_hazard(real: Encoded, time: str, event: str) -> Term:
    """Return the Nelson-Aalen estimate as a term: a group's events over its sum is a hazard."""
    numbers = RealNumbers.in_table(real, time)
    knots = np.unique([*numbers.bounds, *numbers.cut_points(_HAZARD_KNOTS)])
    times = real[time]
    ends = np.sort(times[(real[event] == event_code(real, time, event)) & ~np.isnan(times)])
    at_risk = len(numbers.values) - np.searchsorted(numbers.values, ends)
    hazard = np.append(0, np.cumsum(1 / at_risk))[np.searchsorted(ends, knots, side="right")]
    return Term(time, None, tuple(knots.tolist()), tuple(hazard.round(3).tolist()))


def cox_model(real: Encoded, time: str, event: str, terms: list[Term]) -> Analysis:
    """Return the model that a study would fit, adjusted for those terms that most rows have."""

    def factor(name: str) -> Factor:
        feature = real.feature(name)
        return Factor(name, name, (*feature.categories, OTHER) * feature.is_categorical)

    usable = (
        term
        for term in terms
        if (term.knots or term.code is not None) and _is_nearly_complete(real[term.column])
    )
    regressors = [
        Regressor((Factor(term.column, term.column),), (None,))
        if term.code is None
        else Regressor((factor(term.column),), (int(term.code),))
        for term in islice(_short_of_the_time(real, time, usable), _MOST_COVARIATES)
    ]
    outcome = replace(factor(event), operation="equal", operands=(event_code(real, time, event),))
    return Analysis("", Family.COX, outcome, factor(time), (), tuple(regressors))


def _short_of_the_time(real: Encoded, time: str, terms: Iterable[Term]) -> Iterator[Term]:
    """Leave out a term that gives the time away, as the age at exit does beside that at entry."""
    rows = ~np.isnan(real[time])
    times, design = real[time][rows], [np.ones(rows.sum())]
    for term in terms:
        wider = np.column_stack([*design, term.of(real)[rows]])
        left = times - wider @ np.linalg.lstsq(wider, times, rcond=None)[0]
        if left.var() > _LEAST_UNEXPLAINED * times.var():
            design.append(wider[:, -1])
            yield term


def _is_nearly_complete(values: np.ndarray) -> bool:
    return bool(np.isnan(values).mean() <= 0.05)
