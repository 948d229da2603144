"""A date lies some calendar months after another, or a clock time some minutes, past midnight too.

Neither is a sum: months differ in length, and 1359 is followed by 1400.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from tabletwin.rules import support
from tabletwin.rules.dates.base import FromDates
from tabletwin.rules.values import is_numeric, number_matrix, numbers
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cycles import MINUTE, MONTH, Cycle
from tabletwin.tables.values.precision import DAY
from tabletwin.wording import counted

_MONTHS_IN = {"month": 1, "year": 12}
_MINUTES_A_DAY = 1440
_SCREENED_ROWS, _MOST_TIMES = 100, 20


@dataclass(frozen=True)
class MonthsLater(FromDates):
    tag = "months-later"
    start: str
    # A column, or one number for all rows.
    amount: str | float
    unit: str
    # Whether it is the last day within those months, as a policy's end is.
    is_eve: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.target, self.start, *([self.amount] if isinstance(self.amount, str) else [])

    @property
    def text(self) -> str:
        amount, unit = self.amount, self.unit
        span = f"{amount} (in {unit}s)" if isinstance(amount, str) else counted(int(amount), unit)
        return f"{self.target} is {span} after {self.start}" + ", less a day" * self.is_eve

    def count(self, table: Encoded) -> np.ndarray:
        amount = numbers(table, self.amount) if isinstance(self.amount, str) else self.amount
        calendar = _calendar(table, self.start)
        months, phases = calendar.split(table[self.start])
        return calendar.join(months + amount * _MONTHS_IN[self.unit], phases) - DAY * self.is_eve


@dataclass(frozen=True)
class MinutesLater(FromDates):
    """Each clock time is a time of day, or an integer such as 1359."""

    tag = "minutes-later"
    start: str
    amount: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.target, self.start, self.amount

    @property
    def text(self) -> str:
        return f"{self.target} is {self.amount} (in minutes) after {self.start}, by the clock"

    def count(self, table: Encoded) -> np.ndarray:
        minutes = (_minutes(table, self.start) + numbers(table, self.amount)) % _MINUTES_A_DAY
        if table.feature(self.target).kind is Kind.DATETIME:
            return minutes * MINUTE
        return minutes // 60 * 100 + minutes % 60

    def broken(self, table: Encoded) -> np.ndarray:
        """Midnight may be 2400 as well as 0."""
        span = _minutes(table, self.target) - _minutes(table, self.start)
        return (span - numbers(table, self.amount) + 0.5) % _MINUTES_A_DAY > 1


def find(table: Encoded) -> Iterator[FromDates]:
    sample, found = support.some_rows(table, 20_000), set[str]()
    few = support.some_rows(sample, 10 * _SCREENED_ROWS)
    clocks = [one.name for one in few.features if _is_clock(one, few[one.name])][:_MOST_TIMES]
    dates = [one.name for one in few.features if one.kind is Kind.DATETIME and one.step == DAY]
    amounts = [one.name for one in few.features if is_numeric(one) and one.kind != Kind.DATETIME]
    for names, offers in ((dates[:_MOST_TIMES], _month_offers), (clocks, _minute_offers)):
        for start, end in permutations(names, 2):
            rows = np.flatnonzero(~np.isnan(few[start] + few[end]))[:_SCREENED_ROWS]
            for rule in offers(few.take(rows), start, end, amounts) if len(rows) else ():
                if end not in found and rule.is_supported(sample, len(table.features) ** 3):
                    found.add(end)
                    yield rule


def _month_offers(table: Encoded, start: str, end: str, amounts: list[str]) -> Iterator[FromDates]:
    calendar = _calendar(table, start)
    for is_eve in (False, True):
        months = calendar.split(table[end] + DAY * is_eve)[0] - calendar.split(table[start])[0]
        if (months > 0).mean() < 0.9:
            continue
        for unit, size in _MONTHS_IN.items():
            for name in _matching(table, amounts, months / size):
                yield MonthsLater(end, start, name, unit, is_eve)
        if (months == (usual := float(np.median(months)))).mean() > 0.9:
            yield MonthsLater(end, start, usual, "month", is_eve)


def _minute_offers(table: Encoded, start: str, end: str, amounts: list[str]) -> Iterator[FromDates]:
    spans = _minutes(table, end) - _minutes(table, start)
    # Times of day that never pass midnight are a plain sum, and so an identity.
    are_times = all(table.feature(name).kind is Kind.DATETIME for name in (start, end))
    for name in _matching(table, amounts, spans, _MINUTES_A_DAY):
        if name not in (start, end) and not (are_times and (table[name] == spans).all()):
            yield MinutesLater(end, start, name)


def _matching(table: Encoded, names: list[str], due: np.ndarray, cycle: float = 1e9) -> list[str]:
    """Name the columns that have the `due` values, or are whole cycles off, in nearly all rows."""
    values = number_matrix(table, names)
    same = np.count_nonzero((values - due) % cycle == 0, axis=1)
    return [names[at] for at in np.flatnonzero(same > 0.9 * np.isfinite(values).sum(axis=1))]


def _calendar(table: Encoded, name: str) -> Cycle:
    return Cycle(MONTH, DAY, table.feature(name).zone)


def _is_clock(feature: Feature, values: np.ndarray) -> bool:
    values = values[~np.isnan(values)]
    if feature.is_categorical or not len(values) or values.min() < 0:
        return False
    if feature.kind is Kind.DATETIME:
        return bool(values.max() < DAY)
    return bool(feature.step == 1 and 100 < values.max() <= 2400 and (values % 100 < 60).all())


def _minutes(table: Encoded, name: str) -> np.ndarray:
    values = table[name]
    is_time = table.feature(name).kind is Kind.DATETIME
    return values / MINUTE if is_time else values // 100 * 60 + values % 100
