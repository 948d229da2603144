"""A date held in several columns: no 30 February, and a weekday that fits."""

import calendar
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.rules import support
from tabletwin.rules.base import Rule
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import RepairBatch, Step
from tabletwin.rules.values import YEARS, as_encoded, is_numeric, numbers, unpooled
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.values.cycles import MONTH, Cycle
from tabletwin.tables.values.precision import DAY
from tabletwin.wording import listed

_MONTHS = Cycle(MONTH, DAY, "UTC")
_MONTH_NAMES = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
# Without a year, 29 February is allowed.
_LEAP_YEAR = 2000
# Columns of 1 to 12 and of 1 to 31 are likely a date, so few rows need show that they are.
_LEAST_EXPECTED = 3
_TRIES = 8


@dataclass(frozen=True)
class CalendarDate(Rule):
    tag = "date"
    implies_others = may_be_implied = False
    day: str
    month: str
    year: str | None = None
    # The weekdays on which dates fall, from 0 for Monday.
    weekdays: tuple[int, ...] = tuple(range(7))
    # A column that names the weekday, and its encoded value for each of `weekdays`.
    weekday: str | None = None
    names: tuple[float, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.year, self.month, self.day, self.weekday)))

    @property
    def text(self) -> str:
        days = listed((calendar.day_name[day] for day in self.weekdays), last="or")
        return (
            f"{listed(filter(None, (self.year, self.month, self.day)))} make a date"
            + f" on a {days}" * (len(self.weekdays) < 7)
            + f" that fits {self.weekday}" * bool(self.weekday)
        )

    def days(self, table: Encoded) -> tuple[np.ndarray, np.ndarray]:
        """Return each date, and the last of its month, in days since 1970."""
        years = numbers(table, self.year) if self.year else _LEAP_YEAR
        months = (years - 1970) * 12 + _months(table, self.month) - 1
        starts, ends = (_MONTHS.join(months + more, np.zeros(1)) / DAY for more in (0, 1))
        return starts + numbers(table, self.day) - 1, ends - 1

    def read(self, table: Encoded) -> tuple[np.ndarray, np.ndarray]:
        """Mark the days past the end of their month, and return each date's weekday."""
        days, lasts = self.days(table)
        return days > lasts, (days + 3) % 7

    def is_impossible(self, table: Encoded) -> np.ndarray:
        is_late, weekdays = self.read(table)
        return is_late | ~(np.isin(weekdays, self.weekdays) | np.isnan(weekdays))

    def due_names(self, table: Encoded) -> np.ndarray:
        names = np.full(8, np.nan)
        names[list(self.weekdays)] = self.names
        return names[np.nan_to_num(self.read(table)[1], nan=7).astype(int)]

    def broken(self, table: Encoded) -> np.ndarray:
        if not self.weekday:
            return self.is_impossible(table)
        is_misnamed = np.abs(unpooled(table, self.weekday) - self.due_names(table)) > 0
        return self.is_impossible(table) | is_misnamed

    def turn(self, table: Encoded) -> int:
        return 1

    def plan_derivation(self, planner: Planner) -> None:
        moved = tuple(filter(None, (self.day, self.weekday)))
        if all(name not in planner.owners for name in moved):
            planner.claim(self, step := MoveDay(self), *moved)
            planner.writes[step] = self.columns


@dataclass(frozen=True)
class MoveDay(Step):
    """Moves to the nearest date that exists, and has the weekday that was drawn.

    That may lie in the next month. Staying within one would thin out its first and last days.
    """

    tag = "move-day"
    rule: CalendarDate

    def repair(self, batch: RepairBatch) -> None:
        rule = self.rule
        rows, part = batch.breaking(rule)
        drawn, way = np.fmin(*rule.days(part)), batch.rng.choice([-1, 1], len(rows))
        fields = [name for name in (rule.day, rule.month, rule.year) if name]
        for turn in range(1, 2 * _TRIES):
            months, phases = _MONTHS.split(DAY * (drawn + turn // 2 * way * (-1) ** turn))
            date, is_broken = (
                (phases / DAY + 1, months % 12 + 1, months // 12 + 1970),
                rule.broken(part),
            )
            for name, due in zip(fields, date, strict=False):
                moved = batch.clipped(name, _as_field(part.feature(name), due))
                np.copyto(part[name], moved, where=is_broken)
        for name in fields:
            batch.table[name][rows] = part[name]


def find(table: Encoded) -> Iterator[CalendarDate]:
    """Each column of days goes with the nearest months and years that its rows bear out."""
    table = support.some_rows(table, 20_000)
    ends = {one.name: _ends(table, one) for one in table.features}
    months = [name for name, (low, high) in ends.items() if 1 <= low < high <= 12]
    years = [name for name, (low, high) in ends.items() if YEARS[0] <= low <= high <= YEARS[1]]
    for day in (name for name, (low, high) in ends.items() if low == 1 and high in (30, 31)):

        def distance(name: str, day: str = day) -> int:
            return abs(table.names.index(name) - table.names.index(day))

        for month in sorted(months, key=distance)[:2]:
            offers = (CalendarDate(day, month, y) for y in [*sorted(years, key=distance)[:2], None])
            rule = next((one for one in offers if _fits(one, table)), None)
            if rule and _is_date(rule := _with_weekdays(rule, table), table):
                yield rule
                break


def _months(table: Encoded, name: str) -> np.ndarray:
    feature = table.feature(name)
    if is_numeric(feature):
        return numbers(table, name)
    return np.append(_named(feature), np.nan)[np.fmin(table[name], feature.other).astype(int)]


def _named(feature: Feature) -> np.ndarray:
    return np.array([_MONTH_NAMES.get(word[:3].lower(), np.nan) for word in feature.categories])


def _as_field(feature: Feature, due: np.ndarray) -> np.ndarray:
    """Encode the nearest days, months or years that a column holds."""
    if is_numeric(feature):
        return as_encoded(feature, due)
    return np.abs(due[:, None] - _named(feature)).argmin(axis=1).astype(float)


def _ends(table: Encoded, feature: Feature) -> tuple[float, float]:
    """The least and the greatest of whole numbers or named months; NaN for any other column."""
    is_named = all(word[:3].lower() in _MONTH_NAMES for word in feature.categories)
    if not (is_numeric(feature) or is_named):
        return np.nan, np.nan
    values = _months(table, feature.name)
    if (values % 1 > 0).any():
        return np.nan, np.nan
    return np.fmin.reduce(values), np.fmax.reduce(values)


def _fits(rule: CalendarDate, table: Encoded) -> bool:
    return support.is_exact(rule.broken(table), table.people)


def _is_date(rule: CalendarDate, table: Encoded) -> bool:
    own = table.select(rule.columns)
    mixed = np.random.default_rng(0).permuted(np.tile(own.values, (5, 1)), axis=0)
    expected = rule.broken(Encoded(own.features, mixed)).sum() / 5
    return bool(support.evidence(rule.broken(own).sum(), expected) >= _LEAST_EXPECTED)


def _with_weekdays(rule: CalendarDate, table: Encoded) -> CalendarDate:
    weekdays = rule.read(table)[1]
    is_dated = ~np.isnan(weekdays)
    days = np.unique(table.select(rule.columns).values[is_dated], axis=0)
    # A few dozen different dates leave no weekday out by chance.
    if not rule.year or len(days) < 60:
        return rule
    table, weekdays = table.take(is_dated), weekdays[is_dated].astype(int)
    used = np.flatnonzero(is_shared(count_holders(weekdays, 7, table.people)))
    if np.isin(weekdays, used).mean() < 0.99:
        return rule
    rule = replace(rule, weekdays=tuple(used.tolist()))
    for name in (name for name in table.names if name not in rule.columns):
        names = [np.median(unpooled(table, name)[weekdays == day]) for day in used]
        named = replace(rule, weekday=name, names=tuple(map(float, names)))
        if len(set(names)) == len(used) > 1 and not np.isnan(names).any() and _fits(named, table):
            return named
    return rule
