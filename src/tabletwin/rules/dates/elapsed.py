"""A number counts the years, months or days between two dates, as an age or a stay does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.rules import support
from tabletwin.rules.base import Rule
from tabletwin.rules.dates.base import FromDates
from tabletwin.rules.kinds.order import Order
from tabletwin.rules.values import YEARS, is_numeric, number_matrix, numbers, shown
from tabletwin.stats.associations import standardised
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cycles import HOUR, MINUTE, MONTH, WEEK, YEAR, Cycle
from tabletwin.tables.values.precision import DAY

_MONTHS = Cycle(MONTH, 1.0, "UTC")
_DATE = Feature("", Kind.DATETIME)
_LEAST_CORRELATION = 0.3
_SCREENED_ROWS, _MOST_DATES = 300, 40
_HOPELESS = 0.2


def _completed(months: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    (first, first_day), (last, last_day) = _MONTHS.split(start), _MONTHS.split(end)
    return (last - first - (last_day // DAY < first_day // DAY)) // months


def _crossed(months: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return _MONTHS.split(end)[0] // months - _MONTHS.split(start)[0] // months


def _whole(seconds: float, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return (end - start) // seconds


def _exact(seconds: float, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return (end - start) / seconds


# Each way to count, with about the seconds in its unit. Of two that fit, the earlier is kept.
_COUNTS: dict[str, tuple[float, Callable[[np.ndarray, np.ndarray], np.ndarray]]] = {
    "completed years": (YEAR, partial(_completed, 12)),
    "calendar years": (YEAR, partial(_crossed, 12)),
    "whole years of 365.25 days": (YEAR, partial(_whole, YEAR)),
    "whole years of 365 days": (YEAR, partial(_whole, 365 * DAY)),
    "years of 365.25 days": (YEAR, partial(_exact, YEAR)),
    "years of 365 days": (YEAR, partial(_exact, 365 * DAY)),
    "completed months": (YEAR / 12, partial(_completed, 1)),
    "calendar months": (YEAR / 12, partial(_crossed, 1)),
    "whole months of 30 days": (YEAR / 12, partial(_whole, 30 * DAY)),
    "months of 30.4375 days": (YEAR / 12, partial(_exact, YEAR / 12)),
    "months of 30 days": (YEAR / 12, partial(_exact, 30 * DAY)),
    "whole weeks": (WEEK, partial(_whole, WEEK)),
    "calendar days": (DAY, lambda start, end: end // DAY - start // DAY),
    "whole days": (DAY, partial(_whole, DAY)),
    "whole hours": (HOUR, partial(_whole, HOUR)),
    "whole minutes": (MINUTE, partial(_whole, MINUTE)),
}


@dataclass(frozen=True)
class Elapsed(FromDates):
    tag = "elapsed"
    # A column of dates, or of years, such as those of birth.
    start: str
    # A column, or one date for all rows, such as that of a census.
    end: str | float
    unit: str
    # One, where the first day or year counts too.
    offset: float = 0.0
    # Where it is top-coded, as ages often are at 90.
    most: float | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.target, self.start, *([self.end] if isinstance(self.end, str) else [])

    @property
    def text(self) -> str:
        end = self.end if isinstance(self.end, str) else shown(_DATE, self.end)
        more = ", plus one" * bool(self.offset)
        more += "" if self.most is None else f", and at most {self.most:g}"
        return f"{self.target} is the {self.unit} from {self.start} to {end}{more}"

    def count(self, table: Encoded) -> np.ndarray:
        clock = Cycle(DAY, 1e-3, table.feature(self.start).zone)
        end = clock.local(table[self.end]) if isinstance(self.end, str) else np.array([self.end])
        counts = _COUNTS[self.unit][1](clock.local(_dates(table, self.start)), end) + self.offset
        return counts if self.most is None else np.minimum(counts, self.most)

    def broken(self, table: Encoded) -> np.ndarray:
        feature = table.feature(self.target)
        # An age with decimals may count from a timestamp's day, or from its moment.
        slack = (feature.step or feature.is_categorical) / 2 + min(
            DAY / _COUNTS[self.unit][0], 0.04
        )
        return np.abs(numbers(table, self.target) - self.count(table)) > slack

    def parts(self, table: Encoded) -> list[Rule]:
        """With the order, the generator learns the time between, and so what goes with it."""
        if not isinstance(self.end, str) or table.feature(self.start).kind is not Kind.DATETIME:
            return [self]
        order = Order.of_times(table, self.start, self.end)
        return [self, order] if support.is_exact(order.broken(table), table.people) else [self]


def find(table: Encoded) -> Iterator[Elapsed]:
    dates = [one.name for one in table.features if one.kind is Kind.DATETIME][:_MOST_DATES]
    counts = [one.name for one in table.features if is_numeric(one) and one.name not in dates]
    if not dates or not counts:
        return
    sample, found = support.some_rows(table, 20_000), set[str]()
    values = number_matrix(sample, counts)
    tops = np.fmax.reduce(values, axis=1)
    are_years = (np.fmin.reduce(values, axis=1) >= YEARS[0]) & (tops <= YEARS[1])
    years = [counts[at] for at in np.flatnonzero(are_years)][:_MOST_DATES]
    is_top = values == tops[:, None]
    values[is_top] = np.nan
    pairs = [*permutations(dates, 2), *product(years, dates), *product(dates, [None])]
    # Days between two dates are a plain difference, and so left to the search for identities. An
    # age misleads that search, so they get a second round here if one was found.
    for takes_plain, (start, end) in product((False, True), pairs):
        if takes_plain and not found:
            return
        spans = (sample[end] if end else 0) - _dates(sample, start)
        rows = np.flatnonzero(~np.isnan(spans))
        rows = rows[:: len(rows) // _SCREENED_ROWS + 1]
        for at, length in _in_step(spans[rows], values[:, rows], bool(end)):
            is_plain = bool(end and min(table.feature(one).step for one in (start, end)) >= length)
            is_due = is_plain == takes_plain and not (start in years and length < YEAR)
            if (target := counts[at]) in found or not is_due:
                continue
            own = sample.select(filter(None, (target, start, end)))
            own = own.take(~np.isnan(own.values).any(axis=1))
            # Dates of a single year are within a unit of any column that hardly varies.
            lengths = (own[end] if end else 0) - _dates(own, start)
            scores = standardised(np.column_stack([numbers(own, target), lengths]))
            if scores.prod(axis=1).mean() < _LEAST_CORRELATION:
                continue
            units = (unit for unit, (seconds, _) in _COUNTS.items() if seconds == length)
            offers = [rule for unit in units for rule in _offers(own, target, start, end, unit)]
            if are_enough(sample.people[is_top[at]]):
                offers += [replace(rule, most=float(tops[at])) for rule in offers]
            rule = _best(offers, own)
            if rule.is_supported(own, len(dates) ** 2 * len(counts) * len(offers)):
                found.add(target)
                yield rule


def _best(offers: list[Elapsed], table: Encoded) -> Elapsed:
    """Where even the best breaks in many of a few rows, the others need not be counted."""
    for rows in (support.some_rows(table, _SCREENED_ROWS), table):
        shares = [one.broken(rows).mean() for one in offers]
        if min(shares) > _HOPELESS:
            break
    return offers[int(np.argmin(shares))]


def _dates(table: Encoded, name: str) -> np.ndarray:
    """A year stands for its first day."""
    if table.feature(name).kind is Kind.DATETIME:
        return table[name]
    return _MONTHS.join((numbers(table, name) - 1970) * 12, np.zeros(1))


def _in_step(spans: np.ndarray, values: np.ndarray, has_end: bool) -> list[tuple[int, float]]:
    """Return the columns that stay within a unit or so of the spans, each with that unit."""
    rows, found = np.count_nonzero(~np.isnan(values), axis=1), []
    for length in dict.fromkeys(seconds for seconds, _ in _COUNTS.values()):
        if not len(spans) or (length < DAY and not has_end):
            continue
        misses = np.abs(values - spans / length)
        if not has_end:
            middles = np.sort(misses, axis=1)[np.arange(len(values)), rows // 2 % len(spans)]
            misses = np.abs(misses - middles[:, None])
        near = np.count_nonzero(misses < 1.5 + 0.02 * np.abs(values) * has_end, axis=1)
        found += [(int(at), length) for at in np.flatnonzero(near > 0.9 * np.maximum(rows, 10))]
    return found


def _offers(table: Encoded, target: str, start: str, end: str | None, unit: str) -> list[Elapsed]:
    if end:
        return [Elapsed(target, start, end, unit, offset) for offset in (0.0, 1.0)]
    # The exact day would hang on two people's birthdays, so the roundest that fits comes first.
    length, count = _COUNTS[unit]
    is_floored = count(np.zeros(1), np.ones(1)) == 0
    guesses = table[start] + numbers(table, target) * length
    middle = np.median(guesses + is_floored * length / 2) // DAY * DAY
    days = middle + DAY * np.arange(-32, 33)
    months, phases = _MONTHS.split(np.append(days, days[-1] + DAY))
    roundness = (phases == 0) * (1 + (months % 12 == 0))
    roundness = np.maximum(roundness[:-1], roundness[1:])
    ranked = days[np.lexsort((np.abs(days - middle), -roundness))]
    return [Elapsed(target, start, day, unit) for day in ranked.tolist()]
