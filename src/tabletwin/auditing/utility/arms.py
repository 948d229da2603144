"""A study's arms, with the two displays that every trial report has: Table 1, and survival."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.analysis.factors import Factor
from tabletwin.analysis.formula import Analysis
from tabletwin.auditing.results import DetailTable, Lines
from tabletwin.privacy.features import shared_codes
from tabletwin.privacy.holders import FEW_PEOPLE, are_enough, is_shared, one_row_each
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

_MOST_ARMS, _MOST_COLUMNS, _MOST_CATEGORIES, _TIME_BINS = 6, 30, 8, 60
_SIDES = "real", "synthetic"
_HIDDEN = "few"


@dataclass(frozen=True)
class Arms:
    """The groups of a formula's first column that has few values, or else one group of all."""

    factor: Factor | None
    # Each arm's name, by the factor's value.
    names: dict[float, str]

    @classmethod
    def learn(cls, analysis: Analysis, real: Encoded) -> Self:
        for factor in analysis.covariates:
            numbers = RealNumbers.of(real.feature(factor.column), factor.of(real), real.people)
            shared = numbers.distinct[is_shared(numbers.holders)].tolist()
            if len(shared) >= 2 and len(numbers.distinct) <= _MOST_ARMS:
                return cls(factor, {value: _arm_name(factor, value) for value in shared})
        return cls(None, {0.0: "all"})

    @property
    def by(self) -> str:
        return f" by {self.factor.column}" if self.factor else ""

    def split(self, real: Encoded, synthetic: Encoded) -> dict[str, Encoded]:
        """Return each arm's real rows, and then its synthetic ones."""
        return {
            f"{name}, {side}": table.take(self.factor.of(table) == value) if self.factor else table
            for value, name in self.names.items()
            for side, table in zip(_SIDES, (real, synthetic), strict=True)
        }


def _arm_name(factor: Factor, value: float) -> str:
    return factor.levels[int(value)] if factor.is_categorical else f"{factor.name} = {value:g}"


def survival_curves(
    chart_id: str, analysis: Analysis, arms: Arms, real: Encoded, synthetic: Encoded
) -> Iterator[Lines]:
    """Read Kaplan-Meier curves at round times, so that no step is one person's event."""
    if not (time := analysis.time):
        return
    feature = real.feature(time.column) if not time.operation else Feature("", Kind.NUMBER)
    ended = np.where(analysis.outcome.of(real) == 1, time.of(real), np.nan)
    numbers = RealNumbers.of(feature, ended, real.people)
    grid = np.unique([*numbers.cut_points(_TIME_BINS), numbers.bounds[1]])
    grid = grid[grid > 0]
    series = {
        name: np.append(1, _survival(time.of(part), analysis.outcome.of(part), part.people, grid))
        for name, part in arms.split(real, synthetic).items()
    }
    title, share = f"Kaplan-Meier curves{arms.by}", f"share without {analysis.outcome.name}"
    if any(np.isfinite(curve[1:]).any() for curve in series.values()):
        yield Lines(chart_id, title, np.append(0, grid), series, time.name, share, is_paired=True)


def _survival(
    times: np.ndarray, events: np.ndarray, people: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    """Return survival just before each time; NaN where too few had an event or remain at risk."""
    from statsmodels.duration.survfunc import SurvfuncRight

    rows = (times >= 0) & ~np.isnan(events)
    times, is_event, people = times[rows], events[rows] == 1, people[rows]
    shown, last = np.full(len(grid), np.nan), 0.0
    if not is_event.any():
        return shown
    curve = SurvfuncRight(times, is_event)
    for k, time in enumerate(grid):
        stepped = is_event & (last <= times) & (times < time)
        if are_enough(people[stepped]) and are_enough(people[times >= time]):
            shown[k], last = curve.surv_prob[np.searchsorted(curve.surv_times, time) - 1], time
    return shown.round(3)


def baseline_table(
    analysis: Analysis, arms: Arms, real: Encoded, synthetic: Encoded
) -> DetailTable:
    """Describe each arm's people, by a row of each. The formula's columns come first."""
    parts = arms.split(*(table.take(one_row_each(table.people)) for table in (real, synthetic)))
    left_out = {one.column for one in (analysis.outcome, analysis.time, arms.factor) if one}
    names = [
        name for name in dict.fromkeys([*analysis.columns, *real.names]) if name not in left_out
    ]
    sizes = (f"{len(part):,}" if are_enough(part.people) else _HIDDEN for part in parts.values())
    rows = [("people", *sizes)]
    for feature in map(real.feature, names[:_MOST_COLUMNS]):
        if feature.is_categorical:
            shares = np.array([_shares(part, feature) for part in parts.values()])
            listed = sorted(
                (name, k) for k, name in enumerate(feature.categories[:_MOST_CATEGORIES])
            )
            # Of two categories, one says it all.
            for name, k in listed[len(listed) == 2 :]:
                rows.append((f"{feature.name} = {name}", *shares[:, k].tolist()))
        elif feature.kind is Kind.NUMBER:
            bounds = RealNumbers.in_table(real, feature.name).bounds
            means = (_mean(part, feature, bounds) for part in parts.values())
            rows.append((f"{feature.name}, mean (SD)", *means))
    title = f'Baseline table{arms.by} ("{_HIDDEN}" is none, or {FEW_PEOPLE})'
    return DetailTable(title, ("characteristic", *parts), rows)


def _shares(part: Encoded, feature: Feature) -> list[str]:
    """Too few people count as the commonest category, so that the shares leave no remainder."""
    is_present = ~np.isnan(part[feature.name])
    codes, people = part[feature.name][is_present].astype(np.int64), part.people[is_present]
    size = feature.other + 1
    counts = np.bincount(shared_codes(codes, size, people), minlength=size)
    is_shown = is_shared(np.bincount(codes, minlength=size))
    return [
        f"{count / len(codes):.0%}" if shown else _HIDDEN
        for count, shown in zip(counts, is_shown, strict=True)
    ]


def _mean(part: Encoded, feature: Feature, bounds: tuple[float, float]) -> str:
    """The real bounds apply too, as a synthetic table may repeat one real person's extreme."""
    values = RealNumbers.in_table(part, feature.name).capped().values.clip(*bounds)
    values = values[~np.isnan(values)]
    return f"{figures(values.mean())} ({figures(values.std(ddof=1))})" if len(values) else _HIDDEN


def figures(value: float, digits: int = 3) -> str:
    """Round to significant figures, without an exponent for an ordinary large number."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"
