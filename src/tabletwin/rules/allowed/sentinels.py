"""Codes far outside a column's true values: a weight of 999.9, an end date of 9999-12-31."""

import re
from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.privacy.rounding import round_value
from tabletwin.rules.allowed.base import AllowedValues
from tabletwin.rules.support import evidence_needed
from tabletwin.rules.values import shown
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.dates import YEAR_ENDS
from tabletwin.wording import listed

_MOST_BEYOND, _FEWEST_TRUE_VALUES = 8, 10
# The gap before a code, in ranges of the true values. A near one must also be so many times
# their last spacings, and only an unmistakable one may have any digits.
_NEAR, _FAR, _UNMISTAKABLE, _SPACINGS = 0.15, 0.75, 5, 5


@dataclass(frozen=True)
class Sentinels(AllowedValues):
    tag = "sentinels"
    codes: tuple[float, ...]
    # Where the true values end, and a value well past that, from which there are only codes.
    bound: float
    edge: float
    # The edge and the codes, as people write them.
    spelled: tuple[str, ...]

    @property
    def text(self) -> str:
        edge, *codes = self.spelled
        side = "beyond" if self.codes[0] > self.bound else "below"
        return f"{side} {edge}, {self.column} is only ever the code {listed(codes, last='or')}"

    def broken(self, table: Encoded) -> np.ndarray:
        values = table.feature(self.column).on_step(table[self.column])
        is_beyond = np.sign(self.codes[0] - self.bound) * (values - self.edge) > 0
        return is_beyond & ~np.isin(values, self.codes)

    def nearest(self, table: Encoded, rng: np.random.Generator, is_end: bool) -> np.ndarray:
        ends = np.array([self.bound, *self.codes])
        return ends[np.abs(table[self.column][:, None] - ends).argmin(axis=1)]


def search(numbers: RealNumbers) -> list[Sentinels]:
    return [rule for way in (-1, 1) if (rule := _at_end(numbers, way))]


def _at_end(numbers: RealNumbers, way: int) -> Sentinels | None:
    """Look above the true values if `way` is 1, and below them if it is -1."""
    values, counts = way * numbers.distinct[::way], numbers.counts[::way]
    is_common = is_shared(numbers.holders[::way])
    for first in range(max(len(values) - _MOST_BEYOND, _FEWEST_TRUE_VALUES), len(values)):
        # The other end may have codes too.
        width = values[first - 1] - values[max(first // 10, 2)]
        is_code, beyond = is_common[first:], counts[first:]
        gap, usual = (
            values[first] - values[first - 1],
            np.median(np.diff(values[first - 6 : first])),
        )
        is_apart = gap >= _FAR * width or (gap >= _NEAR * width and gap >= _SPACINGS * usual)
        # Few values leave wide gaps by chance.
        is_apart = is_apart and first * np.log1p(gap / width) >= evidence_needed(1)
        if is_apart and gap < _UNMISTAKABLE * width:
            is_code = is_code & [
                _looks_chosen(numbers.feature, way * one) for one in values[first:]
            ]
        if is_apart and beyond[is_code].sum() > 2 * beyond[~is_code].sum():
            bounds = numbers.take(way * numbers.values < values[first]).bounds
            codes = way * values[first:][is_code] + 0.0
            return None if np.isnan(bounds[0]) else _rule(numbers.feature, codes, *bounds[::way])
    return None


def _looks_chosen(feature: Feature, value: float) -> bool:
    """As 0, -200, 999.9 and 9998 do, and the first or last day of a year."""
    text = shown(feature, value)
    if feature.kind is Kind.DATETIME:
        return text[5:10] in YEAR_ENDS
    return bool(re.fullmatch(r"-?(\d0*|(\d)\2+\d?)", text.replace(".", "")))


def _rule(feature: Feature, codes: np.ndarray, start: float, bound: float) -> Sentinels:
    reach = np.sign(codes[0] - bound) * min(abs(codes[0] - bound) / 2, 2 * abs(bound - start))
    low, high = sorted([bound + reach, bound + 1.3 * reach])
    edge = float(round_value(feature, low, high, bound + reach))
    spelled = tuple(shown(feature, value) for value in (edge, *codes))
    return Sentinels(feature.name, tuple(codes.tolist()), bound, edge, spelled)
