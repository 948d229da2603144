"""A column spells part of a datetime: its year, its week, 202407 or 1359.

A lookup cannot hold these, since new rows bring values that it has not seen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabletwin.rules import support
from tabletwin.rules.dates.base import FromDates
from tabletwin.rules.values import is_numeric, number_matrix
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import from_seconds, to_seconds

_SCREENED_ROWS, _MOST_DATES = 200, 40


def _digits(*fields: pl.Series) -> pl.Series:
    """Join fields of two digits each."""
    total = fields[0].cast(pl.Int64)
    for field in fields[1:]:
        total = 100 * total + field
    return total


_PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "date": lambda times: to_seconds(times.dt.date()),
    "time of day": lambda times: to_seconds(times.dt.time()),
    "Monday of the week": lambda times: to_seconds(times.dt.date().dt.truncate("1w")),
    "first day of the month": lambda times: to_seconds(times.dt.date().dt.month_start()),
    "last day of the month": lambda times: to_seconds(times.dt.date().dt.month_end()),
    "year": lambda times: times.dt.year(),
    "year and month": lambda times: _digits(times.dt.year(), times.dt.month()),
    "week": lambda times: times.dt.week(),
    "day of the year": lambda times: times.dt.ordinal_day(),
    "hour and minute": lambda times: _digits(times.dt.hour(), times.dt.minute()),
    "minute": lambda times: times.dt.minute(),
}


@dataclass(frozen=True)
class DatePart(FromDates):
    tag = "date-part"
    source: str
    part: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source, self.target

    @property
    def text(self) -> str:
        return f"{self.target} is the {self.part} of {self.source}"

    def count(self, table: Encoded) -> np.ndarray:
        return _read(table, self.source, self.part)


def find(table: Encoded) -> Iterator[DatePart]:
    """The finest datetime comes first, so that each column is derived from what says most."""
    dates = sorted((f for f in table.features if f.kind is Kind.DATETIME), key=lambda f: f.step)
    names = [one.name for one in table.features if is_numeric(one)]
    sample, found = support.some_rows(table, 20_000), set[str]()
    for source in (one.name for one in dates[:_MOST_DATES]):
        rows = np.flatnonzero(~np.isnan(sample[source]))
        few = sample.take(rows[:: len(rows) // _SCREENED_ROWS + 1])
        values = number_matrix(few, names)
        for part in _PARTS if source not in found else ():
            read = _read(few, source, part)
            is_same = (values == read).sum(axis=1) > 0.9 * (~np.isnan(values)).sum(axis=1)
            for at in np.flatnonzero(is_same) if not np.array_equal(read, few[source]) else ():
                rule = DatePart(names[at], source, part)
                tests = len(dates) * len(names) * len(_PARTS)
                if rule.target not in {source, *found} and rule.is_supported(sample, tests):
                    found.add(rule.target)
                    yield rule


def _read(table: Encoded, source: str, part: str) -> np.ndarray:
    times = from_seconds(pl.Series(table[source], nan_to_null=True), table.feature(source).zone)
    return _PARTS[part](times).cast(pl.Float64).to_numpy()
