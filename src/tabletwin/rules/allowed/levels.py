"""A number takes only certain values, with none between: codes, doses, a district's population."""

from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.holders import is_borderline, is_shared
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.allowed.base import AllowedValues, borderline_rows, nearest_of
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind

# The share of rows that may have rare values: in any column, and in one that looks like codes.
_MOST_RARE, _MOST_RARE_CODES = 0.002, 0.5
# This share of neighbouring values must have room for another between them.
_LEAST_GAPS = 0.3
_MOST_EVEN = 0.6
_FEWEST_VALUES, _FEWEST_CODES, _MOST_VALUES = 3, 8, 20_000
# A float32 that stands for a level is this near to it.
_FLOAT_ERROR = 2e-7
# A chi-square of one degree of freedom, whose median by chance is 0.45.
_LEAST_CONTRAST = 2.0


@dataclass(frozen=True)
class Levels(AllowedValues):
    tag = "levels"
    values: tuple[float, ...]
    # Whether they look like labels, whose order means nothing.
    are_codes: bool = False

    @property
    def text(self) -> str:
        return f"{self.column} is one of {len(self.values):,} values, with none between"

    def broken(self, table: Encoded) -> np.ndarray:
        due, step = self._nearest(table), table.feature(self.column).step
        return np.abs(table[self.column] - due) > np.maximum(step / 2, _FLOAT_ERROR * np.abs(due))

    def luck(self, real: Encoded) -> float:
        numbers = RealNumbers.in_table(real, self.column)
        return 1 + borderline_rows(numbers.counts, numbers.holders)

    def nearest(self, table: Encoded, rng: np.random.Generator, is_end: bool) -> np.ndarray:
        return self._nearest(table)

    def _nearest(self, table: Encoded) -> np.ndarray:
        values = np.array(self.values)
        return values[nearest_of(values, table[self.column])]


def search(numbers: RealNumbers) -> list[Levels]:
    feature, is_common = numbers.feature, is_shared(numbers.holders)
    values, counts = numbers.distinct[is_common], numbers.counts[is_common]
    if feature.kind is not Kind.NUMBER or not _FEWEST_VALUES <= len(values) <= _MOST_VALUES:
        return []
    gaps = np.rint(np.diff(values) / (feature.step or 1e-9 * np.ptp(values)))
    if np.mean(gaps > 1) < _LEAST_GAPS:
        return []
    # One very common value, such as zero, says nothing about the others.
    rare = numbers.shared_rows(~is_common) / (len(numbers.values) - counts.max())
    # Evenly spaced values are a coarse measurement, whose tails go on past the shared ones.
    if rare and np.unique(gaps, return_counts=True)[1].max() > _MOST_EVEN * len(gaps):
        return []
    is_coded = rare <= _MOST_RARE_CODES and feature.step == 1 and _are_codes(values, counts)
    is_coded = is_coded and _stand_out(numbers, is_common)
    # Amounts that are mostly zero may take few values too.
    rule = Levels(feature.name, tuple(values.tolist()), bool(is_coded and values[0] > 0))
    return [rule] if rare <= _MOST_RARE or is_coded else []


def search_closed(numbers: RealNumbers) -> list[Levels]:
    """Only among codes, or in a list that no new value joins, is any other value impossible."""
    is_rare = ~is_shared(numbers.holders) | is_borderline(numbers.holders)
    return [rule for rule in search(numbers) if rule.are_codes or not numbers.shared_rows(is_rare)]


def _are_codes(values: np.ndarray, counts: np.ndarray) -> bool:
    """A quantity that repeats is round, or close to its neighbours and about as common."""
    if len(values) < _FEWEST_CODES or np.mean(values % 5 == 0) > 0.5:
        return False
    gaps, sizes = np.diff(values), np.log(counts) - np.log(counts).mean()
    is_smooth = sizes[1:] @ sizes[:-1] > 0.5 * sizes @ sizes
    return not is_smooth and gaps.mean() >= 3 and gaps.std() > 0.5 * gaps.mean()


def _stand_out(numbers: RealNumbers, is_common: np.ndarray) -> bool:
    """Among many values of a few rows each, some are common by chance, as the next nearly is."""
    is_adjacent = np.append(np.diff(numbers.distinct) == 1, False)
    own, following = numbers.counts, np.roll(numbers.counts, -1) * is_adjacent
    return np.median(((own - following) ** 2 / (own + following))[is_common]) >= _LEAST_CONTRAST
