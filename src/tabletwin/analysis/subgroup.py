"""The rows that a user asks for with `where` and `balance`, for sampling and auditing alike."""

import csv
import re
from calendar import monthrange
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from numbers import Number
from typing import Any

import numpy as np

from tabletwin.errors import InputError, unknown
from tabletwin.tables.alignment import read_value
from tabletwin.tables.encoded import Encoded, Feature, matches
from tabletwin.tables.origin import Form, Origin
from tabletwin.tables.schema.columns import Column, Kind, Schema
from tabletwin.tables.values.precision import DAY

Where = Mapping[Any, object]
Balance = str | Mapping[Any, Mapping[Any, float]]

_SINGLE = (str, Number, date, time, timedelta, np.generic, type(None))
_LAST_INSTANT = DAY - 1e-6
# Shares typed as 0.33, 0.33 and 0.33 are meant to be whole.
_ROUNDING = 0.015


@dataclass(frozen=True)
class Allowed:
    """Encoded values, of which NaN is the missing one, and ranges that include their ends."""

    values: tuple[float, ...] = ()
    ranges: tuple[tuple[float, float], ...] = ()

    @property
    def only(self) -> float | None:
        return self.values[0] if len(self.values) == 1 and not self.ranges else None

    def holds(self, column: np.ndarray) -> np.ndarray:
        is_held = np.isin(column, self.values)
        for missing in filter(np.isnan, self.values):
            is_held |= matches(column, missing)
        for low, high in self.ranges:
            is_held |= (low <= column) & (column <= high)
        return is_held


@dataclass(frozen=True)
class Subgroup:
    """Conditions by column, and the share of the rows that is to meet them."""

    conditions: dict[str, Allowed]
    share: float = 1.0

    def holds(self, table: Encoded) -> np.ndarray:
        marks = [allowed.holds(table[name]) for name, allowed in self.conditions.items()]
        return np.logical_and.reduce([np.ones(len(table), bool), *marks])


def apportion(rows: int, subgroups: list[Subgroup]) -> np.ndarray:
    """Share out `rows`. No subgroup's count falls as `rows` grows, so chunks can be subtracted."""
    shares, counts = [one.share for one in subgroups], []
    for index, share in enumerate(shares):
        counts.append(int(rows * (share / sum(shares[index:])) + 0.5))
        rows -= counts[-1]
    return np.array(counts)


@dataclass(frozen=True)
class SubgroupReader:
    """Reads conditions, as Python values or as typed text, in the terms of one table."""

    schema: Schema
    origin: Origin
    features: tuple[Feature, ...]

    def read(self, where: Where | None, balance: Balance | None) -> list[Subgroup]:
        """Return one subgroup, unless a column is balanced."""
        if not isinstance(where, Mapping | None):
            raise InputError("where takes a dict, such as {'age': (60, 80), 'ward': ['A', 'B']}.")
        given = {str(name): self._allowed(str(name), one) for name, one in (where or {}).items()}
        if balance is None:
            return [Subgroup(given)]
        asked = dict(balance) if isinstance(balance, Mapping) else {str(balance): {}}
        is_one = len(asked) == 1 and not isinstance(balance, list | tuple | set)
        if not is_one or not all(hasattr(shares, "items") for shares in asked.values()):
            raise InputError("balance takes one column, or its shares: {'ward': {'A': 0.3}}.")
        ((label, shares),) = asked.items()
        feature = self.feature(name := str(label))
        if not feature.is_categorical or not feature.categories:
            raise InputError(f"column {name!r} has no categories to balance. Choose a category.")
        codes = given[name].values if name in given else tuple(map(float, range(feature.other)))
        if name in given and len(codes) == 1:
            raise InputError(f"column {name!r} cannot be both fixed and balanced. Drop one.")
        parts = self._shares(name, shares, codes) or {(code,): 1 / len(codes) for code in codes}
        return [Subgroup(given | {name: Allowed(own)}, share) for own, share in parts.items()]

    def feature(self, name: str) -> Feature:
        column = self.schema[name]
        for feature in self.features:
            if feature.name == name:
                return feature
        raise InputError(
            f"column {name!r} holds made-up {column.kind} values, so it cannot be a condition."
        )

    def _shares(
        self, name: str, given: Mapping[Any, Any], codes: tuple[float, ...]
    ) -> dict[tuple[float, ...], float]:
        """The categories that are not named make up the rest, in their own proportions."""
        shares = {self._value(name, value): _share(name, one) for value, one in given.items()}
        if not shares:
            return {}
        if not Allowed((*codes, np.nan)).holds(np.array(list(shares))).all():
            raise InputError(f"column {name!r}: a share goes to a category that where rules out.")
        rest, others = 1 - sum(shares.values()), tuple(one for one in codes if one not in shares)
        if rest < -_ROUNDING or (rest > _ROUNDING and not others):
            raise InputError(f"column {name!r}: the shares add up to {1 - rest:g}. Make it 1.")
        parts = {(code,): share for code, share in shares.items()} | {others: rest * bool(others)}
        return {own: share for own, share in parts.items() if share > 1e-9}

    def _allowed(self, name: str, given: object) -> Allowed:
        feature = self.feature(name)
        numbers = feature.category_numbers
        is_ordered = numbers is not None or not feature.is_categorical
        values, ranges = [], []
        for part in self._parts(feature, given, is_ordered):
            if isinstance(part, str) and is_ordered and ".." in part:
                part = tuple(part.split(".."))
            if not isinstance(part, tuple):
                values.append(self._value(name, part))
            elif numbers is None:
                ranges.append(self._range(feature, part))
            else:
                inside = Allowed(ranges=(self._range(feature, part),)).holds(numbers)
                values += np.flatnonzero(inside).tolist()
        if not (values or ranges):
            raise InputError(f"column {name!r}: {given!r} leaves no value to choose. Widen it.")
        return Allowed(
            tuple(np.sort(np.unique(np.array(values, float).view(np.int64)).view(float)).tolist()),
            tuple(ranges),
        )

    def _parts(self, feature: Feature, given: object, is_ordered: bool) -> list[object]:
        """A tuple is a range, where the column has an order. A list holds values and ranges."""
        if isinstance(given, str):
            is_one = "," not in given or self._has_own_comma(feature, given)
            parts = csv.reader([" ".join(given.splitlines())], skipinitialspace=True)
            return [given] if is_one else list(next(parts))
        if isinstance(given, tuple) and is_ordered:
            return [given]
        return list(given) if np.iterable(given) else [given]

    def _has_own_comma(self, feature: Feature, text: str) -> bool:
        """Such as the category "Oslo, Norway", or 1,5 where the table writes numbers so."""
        numerals = self.origin.by_name.get(feature.name, Form(feature.name)).numerals
        if feature.kind is Kind.NUMBER and not (
            numerals and "," in (numerals.mark, numerals.group)
        ):
            return False
        if feature.category_numbers is not None and not (numerals and numerals.mark == ","):
            return False
        with suppress(InputError):
            return all(
                self._value(feature.name, end) is not None for end in text.split("..") if end
            )
        return False

    def _range(self, feature: Feature, ends: tuple[object, ...]) -> tuple[float, float]:
        name = feature.name
        if len(ends) != 2:
            raise InputError(f"column {name!r}: a range has two ends, as in 60..80 or (60, 80).")
        column = self.schema[name]
        if feature.is_categorical:
            column = Column(name, Kind.NUMBER)
        if feature.kind is Kind.DATETIME:
            ends = (_day_of_period(ends[0], is_last=False), _day_of_period(ends[1], is_last=True))
        low, high = (
            open_end
            if _is_missing(end) or end == open_end
            else float(read_value(end, column, self.origin, ()))
            for end, open_end in zip(ends, (-np.inf, np.inf), strict=True)
        )
        is_day = type(ends[1]) is date or (isinstance(ends[1], str) and ":" not in ends[1])
        high += _LAST_INSTANT * (is_day and feature.kind is Kind.DATETIME)
        if low > high:
            raise InputError(f"column {name!r}: the range runs backwards. Put its low end first.")
        return low, high

    def _value(self, name: str, value: object) -> float:
        feature, column = self.feature(name), self.schema[name]
        if _is_missing(value):
            if not column.missing:
                raise InputError(
                    f"column {name!r} has no missing values in the real table. Give it a value."
                )
            return np.nan
        found = read_value(value, column, self.origin, feature.categories)
        if not feature.is_categorical:
            return float(found)
        if found not in feature.categories:
            what = "category, common enough to be learned, that is called"
            raise unknown(what, value, feature.categories, f"column {name!r}")
        return float(feature.categories.index(str(found)))


def _day_of_period(end: object, *, is_last: bool) -> object:
    """A range of dates such as 2020..2021-06 runs from the first day of one to the other's last."""
    if not (found := re.fullmatch(r"([12]\d{3})(?:-(0[1-9]|1[0-2]))?", str(end).strip())):
        return end
    year, month = int(found[1]), int(found[2] or (12 if is_last else 1))
    return date(year, month, monthrange(year, month)[1] if is_last else 1)


def _is_missing(value: object) -> bool:
    if not isinstance(value, _SINGLE):
        raise InputError(f"{value!r} is no single value. Give values, a list of them or a range.")
    return value is None or value == "" or (isinstance(value, float) and np.isnan(value))


def _share(name: str, given: object) -> float:
    text = str(given).strip()
    with suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / (100 if "%" in text else 1)) <= 1:
            return share
    raise InputError(f"column {name!r}: a share is from 0 to 1, or a percentage, not {given!r}.")
