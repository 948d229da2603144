"""Columns that hold another column's keys: a counterparty, a referrer, a mother."""

import numpy as np
import polars as pl

from tabletwin.privacy.people.columns import OLDEST, CodedColumn, is_uniform
from tabletwin.privacy.people.grouping import FEWEST
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.schema.headings import STAFF

# That a category is spelled like some key by accident.
_CHANCE_OF_TEXT = 0.01


def refers_to(one: CodedColumn, key: CodedColumn) -> bool:
    """Whether more of the column's values are the key's than chance explains."""
    is_open = one.column.kind in (Kind.CATEGORY, Kind.NUMBER) and not one.heading.is_measure
    if not is_open or one.is_fractional or len(one.distinct) < FEWEST:
        return False
    if one.numbers is None:
        found = key.distinct.cast(pl.String).is_in(one.distinct.implode()).sum()
        return _is_significant(int(found), _CHANCE_OF_TEXT * len(one.distinct))
    ours, known = one.numbers[one.numbers > 0], key.numeric_values
    if (found := _count_among(ours, known)) < max(len(ours) / 2, FEWEST):
        return False
    # The numbers beside ours are keys only by chance.
    expected = (_count_among(np.r_[ours - 1, ours + 1], known) + 0.1) / 2
    if expected < len(ours) / 3:
        return _is_significant(found, expected)
    # Any count lies among keys that count up from 1, but it is not spread evenly over them all.
    is_likely = known[0] >= 1000 or (one.heading.has(STAFF) and not one.is_dense)
    least = np.ptp(known) * (0.3 if is_likely else max(1 - 8 / len(ours), 0.5))
    return bool(
        found >= 0.95 * len(ours) and np.ptp(ours) >= max(least, OLDEST) and is_uniform(ours)
    )


def _count_among(values: np.ndarray, rising: np.ndarray) -> int:
    return int((rising.searchsorted(values, "right") > rising.searchsorted(values)).sum())


def _is_significant(found: float, expected: float) -> bool:
    """Whether Chernoff's bound on the binomial tail is below one in a million."""
    return bool(found and found * np.log(np.e * expected / found) < np.log(1e-6))
