"""A column as integer codes, and what its values look like: words, amounts, periods or keys."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.people import grouping
from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.tables.schema.headings import Heading
from tabletwin.tables.values.cells import present_values

OLDEST = 120
# Short code lists fill a smaller space than this: A00 to Z99 makes 2,600.
_LARGE_SPACE = 5000
_RANGE = r"^\D*(\d+(?:\.\d+)?)\D+(\d+(?:\.\d+)?)\D*$"
_PERIOD = r"^(?:18|19|20)\d\d(?:\D{0,2}(?:[0-4]?\d|5[0-3])|-\d\d-\d\d)?$"


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """A column with its values numbered in their order, and -1 for a missing one."""

    column: Column
    cells: pl.Series

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.column, self.cells.gather(rows))

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def heading(self) -> Heading:
        return Heading.of(self.name)

    @cached_property
    def distinct(self) -> pl.Series:
        if self.column.kind.is_ordered:
            # NumPy sorts floats several times faster than Polars hashes them.
            return pl.Series(np.unique(present_values(self.cells)))
        distinct = self.cells.unique().drop_nulls().sort()
        numbers = distinct.cast(pl.Float64, strict=False)
        return distinct if numbers.has_nulls() else distinct.gather(numbers.arg_sort())

    @cached_property
    def numeric_values(self) -> np.ndarray:
        numbers = self.distinct.cast(pl.Float64, strict=False).to_numpy()
        return np.sort(numbers[np.isfinite(numbers)])

    @property
    def numbers(self) -> np.ndarray | None:
        """The distinct values, if they are all numbers or dates."""
        return self.numeric_values if len(self.numeric_values) == len(self.distinct) else None

    @cached_property
    def texts(self) -> pl.Series:
        """Up to 200 of the distinct values, as text."""
        sample = self.distinct.gather_every(len(self.distinct) // 200 + 1)
        return sample.cast(pl.String).str.strip_suffix(".0")

    @cached_property
    def codes(self) -> np.ndarray:
        if self.column.kind.is_ordered:
            codes = self.cells.rank("dense").cast(pl.Int32) - 1
        else:
            codes = self.cells.cast(pl.Enum(self.distinct)).to_physical().cast(pl.Int32)
        return codes.fill_null(-1).to_numpy()

    @cached_property
    def counts(self) -> np.ndarray:
        return grouping.sizes(self.codes)

    @property
    def chance_of_match(self) -> float:
        """The chance that two rows have the same value."""
        count = self.cells.count()
        matches, pairs = grouping.matching_pairs(self.counts), max(count * (count - 1) / 2, 1)
        if not (self.column.step and len(self.numeric_values)):
            return min((matches + 1) / pairs, 1.0)
        # A few rows may all differ by luck, where there are only so many values to have.
        return float(max(matches / pairs, 1 / (1 + np.ptp(self.numeric_values) / self.column.step)))

    @property
    def is_identifier(self) -> bool:
        return self.column.kind is Kind.IDENTIFIER

    @property
    def is_fractional(self) -> bool:
        return self.column.kind is Kind.NUMBER and self.column.step < 1

    @property
    def is_zero_inflated(self) -> bool:
        """Whether it is an amount that many rows have none of. Those rows share nothing."""
        return self.column.kind is Kind.NUMBER and (self.cells == 0).sum() > len(self.cells) / 8

    @cached_property
    def is_words(self) -> bool:
        """Whether the values are mostly letters, where a code is mostly digits."""
        is_phrase = self.texts.str.contains(r"\p{L}{3} \p{L}{3}|\p{L}{4} |^\D*$")
        return self.numbers is None and bool(is_phrase.sum() > len(self.texts) / 2)

    @cached_property
    def is_dense(self) -> bool:
        """Whether most values have a neighbour one step away, as on a calendar or a counter."""
        if self.numbers is None or len(steps := np.diff(self.numbers)) < 2:
            return False
        # Months differ in length by a tenth.
        return bool((steps <= 1.15 * np.quantile(steps, 0.05, method="lower")).mean() >= 0.5)

    @property
    def is_period(self) -> bool:
        """Whether the values are years, or parts of years: 2024, 202403, 2024-W09."""
        is_whole = self.column.kind is not Kind.DATETIME and not self.is_fractional
        return is_whole and self.texts.str.contains(_PERIOD).all()

    @cached_property
    def is_banded(self) -> bool:
        """Whether most values are ranges, such as 20-29, that each start where the last ended."""
        plain = self.texts.str.replace_all(r"(\d)[,.' ](\d{3})", "$1$2")
        ends = plain.str.extract_groups(_RANGE).struct.unnest().cast(pl.Float64, strict=False)
        lows, highs = ends.drop_nulls().sort(pl.all()).to_numpy().T
        gaps = lows[1:] - highs[:-1]
        follows = (gaps >= 0) & (gaps <= 1) & (lows < highs)[1:]
        return bool(follows.any() and follows.sum() + 1 >= len(self.texts) / 2)

    @cached_property
    def is_opaque(self) -> bool:
        """Whether the values are very long, or of one length and spread evenly over a large space.

        Keys are drawn at random or counted up. The codes in use from a real list cluster.
        """
        if self.is_banded:
            return False
        digits = np.median(self.texts.str.count_matches(r"\d").to_numpy())
        lengths = self.texts.str.len_chars()
        alike = self.texts.filter(lengths == lengths.median())
        if digits >= 6 or len(alike) < 0.75 * len(lengths):
            return bool(digits >= 6)
        ranks, space = np.zeros(len(alike)), 1.0
        for signs in np.array([list(value[:20]) for value in alike]).T:
            alphabet, rank = np.unique(signs, return_inverse=True)
            ranks, space = ranks * len(alphabet) + rank, space * len(alphabet)
        is_serial = digits >= 4 and self.numbers is None
        if not is_serial and space < max(_LARGE_SPACE, 10 * len(self.distinct)):
            return False
        steps = np.diff(ranks := np.sort(ranks))
        return is_uniform(ranks) and bool(np.median(steps) > steps.mean() / 4)

    @property
    def is_headed_as_category(self) -> bool:
        """Whether the heading is like "zipcode" or "product_id", and not like "patient_code"."""
        stem = Heading(self.heading.words[:-1]) if self.heading.is_numbered else self.heading
        return stem.is_code and not stem.is_key and not self.heading.is_person

    @cached_property
    def could_be_a_key(self) -> bool:
        """Whether the values could name things, rather than measure them."""
        if (kind := self.column.kind) is not Kind.NUMBER:
            is_text = kind in (Kind.CATEGORY, Kind.TEXT)
            return self.is_identifier or (is_text and not (self.is_period or self.is_banded))
        if self.is_fractional or self.heading.is_measure or (numbers := self.numbers) is None:
            return False
        if len(numbers) < grouping.FEWEST or numbers[0] < -1:
            return False
        if self.heading.is_numbered:
            return True
        # Beside long numbers, a zero stands for a missing key.
        is_amount = (self.is_zero_inflated and numbers[1] < 1e4) or (numbers % 10 == 0).mean() > 0.5
        if is_amount or _is_bell_shaped(self.counts) or self.is_period:
            return False
        # Among a few people, ages hardly repeat either. Small keys count up from 1 or 101.
        if numbers[-1] <= OLDEST:
            return bool(numbers[0] <= 5 or numbers[0] >= 100) and self.is_dense
        is_spread = self.is_dense or is_uniform(numbers[numbers > 0]) or _has_blocks(numbers)
        return bool(is_spread or np.median(numbers) >= 1e7 or self.cells.is_sorted())

    @property
    def is_plainly_a_key(self) -> bool:
        """Beside an entity, a salary or a postcode is also one person's. It is still no key."""
        if self.heading.is_numbered and not self.is_headed_as_category:
            return True
        if self.numbers is None:
            return not self.is_words and not self.is_headed_as_category
        return self.is_dense or _has_blocks(self.numbers) or bool(self.numbers[0] >= 1e5)


def is_uniform(numbers: np.ndarray) -> bool:
    """Kolmogorov's test on rising numbers. Amounts, unlike keys, thin out towards the ends."""
    shares = (numbers - numbers[0]) / max(numbers[-1] - numbers[0], 1)
    distance = np.abs(shares - np.linspace(0, 1, len(numbers))).max()
    return bool(distance <= max(1.95 / len(numbers) ** 0.5, 0.05))


def _is_bell_shaped(counts: np.ndarray) -> bool:
    low, _, middle, _, high = np.array_split(counts, 5)
    return len(counts) >= 40 and bool(np.median(middle) > 4 * max(np.median(low), np.median(high)))


def _has_blocks(numbers: np.ndarray) -> bool:
    """Whether there is a wide hole among the middle values, as between two sites' numbers."""
    steps, fifth = np.diff(numbers), (len(numbers) - 1) // 5
    return len(numbers) >= grouping.MANY and bool(steps[fifth:-fifth].max() > steps.sum() / 4)
