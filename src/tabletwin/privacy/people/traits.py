"""What the columns that a group of rows has in common say about what the group is.

A person has several traits that do not follow from each other, such as a birth date and a sex.
A category has a name, a place in a hierarchy, and perhaps a price or a position.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.people.agreement import Agreement, Coded, one_row_each
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.schema.headings import Heading

# Fewer groups than this are more often sites or staff than a table's subjects.
MANY_GROUPS = 20
FEWEST_GROUPS = 10
_MOST_TRAITS = 12
_PERIOD = r"^(?:18|19|20)\d\d(?:\D{0,2}(?:[0-4]?\d|5[0-3])|-\d\d-\d\d)?$"
_GENERATION = 15 * 365 * 86_400


class Verdict(IntEnum):
    CATEGORY = 0
    DOUBT = 1
    PERSON = 2

    def lowered(self) -> "Verdict":
        return Verdict(max(self - 1, 0))


class Trait(Enum):
    # A date that few groups share, or from a span as long as birth dates have.
    OWN_DATE = auto()
    SHARED_DATE = auto()
    AGE = auto()
    TWO_VALUED = auto()
    CATEGORY = auto()
    MEASUREMENT = auto()


@dataclass(frozen=True)
class Traits:
    # The fixed columns that follow from no other, with one row for each group.
    columns: dict[Coded, Trait]
    # Whether each group has a name, a position or a price, as things do.
    is_named: bool
    # Whether each group is one step of a calendar.
    is_calendar: bool

    @classmethod
    def of(cls, groups: np.ndarray, fixed: Sequence[Coded], *, is_sorted: bool = False) -> Self:
        """Read the `fixed` columns. With `is_sorted`, groups are numbered in their key's order."""
        rows = one_row_each(groups)
        fixed = sorted(fixed, key=lambda one: one.column.kind is Kind.NUMBER)[:_MOST_TRAITS]
        columns = sorted((one.take(rows) for one in fixed), key=lambda one: -len(one.distinct))
        telling = [one for one in columns if len(one.distinct) >= 0.9 * len(rows)]
        names = [one for one in telling if one.column.kind is not Kind.IDENTIFIER and is_words(one)]
        is_calendar = any(
            _is_calendar(one) and len(one.distinct) >= 0.95 * len(rows) for one in telling
        )
        columns = [one for one in columns if one not in names and len(one.distinct) > 1]
        if is_sorted:
            columns = [one for one in columns if not _follows_order(one)]
        traits = {one: _trait(one) for one in _independent(columns)}
        is_placed = sum(map(_is_coordinate, telling)) >= 2
        return cls(traits, bool(names) or is_placed or any(map(_is_price, columns)), is_calendar)

    def __len__(self) -> int:
        return len(self.columns)

    def __contains__(self, trait: Trait) -> bool:
        return trait in self.columns.values()

    @property
    def has_date(self) -> bool:
        return Trait.OWN_DATE in self or Trait.SHARED_DATE in self

    @property
    def is_lifelong(self) -> bool:
        """Whether they are a person's rather than an admission's: a birth date, or age and sex."""
        spans = (
            np.ptp(one.distinct.to_numpy())
            for one, trait in self.columns.items()
            if trait is Trait.OWN_DATE
        )
        has_birth_date = any(span >= _GENERATION for span in spans)
        return has_birth_date or (Trait.AGE in self and Trait.TWO_VALUED in self)

    @property
    def has_fine_measurement(self) -> bool:
        """Whether one is given to five digits, like an income and unlike most prices."""
        return any(
            trait is Trait.MEASUREMENT
            and np.median(np.abs(one.distinct.to_numpy())) >= 10_000 * one.column.step
            for one, trait in self.columns.items()
        )

    @property
    def is_demographic(self) -> bool:
        """Whether they hold what looks like a birth date or an age, and more beside it."""
        if Trait.OWN_DATE in self:
            return Trait.TWO_VALUED in self or Trait.AGE in self or len(self) > 1 + self.is_named
        return Trait.AGE in self and Trait.TWO_VALUED in self


def is_words(one: Coded) -> bool:
    """Whether the values are mostly letters, where a code is mostly digits."""
    if one.numbers is not None:
        return False
    sample = spelled(one)
    is_phrase = sample.str.contains(r"\p{L}{3} \p{L}{3}|\p{L}{4} ")
    return bool((is_phrase | ~sample.str.contains(r"\d")).sum() > len(sample) / 2)


def is_dense(one: Coded) -> bool:
    """Whether most values have a neighbour one step away, as on a calendar or a counter."""
    if one.numbers is None or len(one.numbers) < 3:
        return False
    steps = np.diff(one.numbers)
    least = np.quantile(steps, 0.05, method="lower")
    # Months differ in length by a tenth.
    return bool((steps <= 1.15 * least).mean() >= 0.5)


def is_period(one: Coded) -> bool:
    """Whether the values are years, or parts of years: 2024, 202403, 2024-W09."""
    if one.column.kind is Kind.DATETIME or one.is_fractional:
        return False
    return spelled(one).str.contains(_PERIOD).all()


def spelled(one: Coded) -> pl.Series:
    """Return some of the distinct labels or whole numbers, as text."""
    sample = one.distinct.gather_every(len(one.distinct) // 200 + 1)
    return sample.cast(pl.String).str.strip_suffix(".0")


def names_a_category(header: Heading) -> bool:
    """Whether the heading is like "zipcode" or "product_id", and not like "patient_code"."""
    stem = Heading(header.words[:-1]) if header.is_numbered else header
    return stem.is_code and not stem.is_key and not header.is_person


def _trait(one: Coded) -> Trait:
    counts, numbers = np.sort(one.counts), one.numbers
    if counts[-2:].sum() >= 0.88 * counts.sum() and counts[-2] >= 0.05 * counts.sum():
        return Trait.TWO_VALUED
    if numbers is None or len(numbers) < 8 or not one.column.kind.is_ordered:
        return Trait.CATEGORY
    if one.column.kind is Kind.DATETIME:
        is_own = numbers[-1] - numbers[0] >= _GENERATION or not _is_calendar(one)
        return Trait.OWN_DATE if is_own else Trait.SHARED_DATE
    low, middle, high = np.quantile(numbers[one.codes[one.codes >= 0]], [0.02, 0.5, 0.98])
    is_day_of_month = low <= 2 and high <= 31
    is_age = low >= 0 and 15 <= middle <= 85 and high <= 105 and not is_day_of_month
    is_birth_year = low >= 1900 and high <= 2040
    is_whole = not one.is_fractional and high - low >= 20
    if (is_whole and (is_age or is_birth_year)) or one.header.has({"age"}):
        return Trait.AGE
    return Trait.MEASUREMENT


def _is_calendar(one: Coded) -> bool:
    """Whether the dates fill much of their span, which as many birth dates would not."""
    if one.column.kind is not Kind.DATETIME or one.numbers is None or len(one.numbers) < 3:
        return is_period(one)
    steps = np.diff(one.numbers)
    return is_dense(one) or bool(steps.mean() <= 5 * max(one.column.step, 1))


def _is_price(one: Coded) -> bool:
    """Whether most values end in 9 or 95, as only the prices in a catalogue do."""
    if one.column.step != 0.01 or one.numbers is None:
        return False
    cents = np.rint(one.numbers * 100) % 100
    return bool(((cents % 10 == 9) | (cents == 95)).mean() >= 0.6)


def _is_coordinate(one: Coded) -> bool:
    if not one.is_fractional or one.column.step > 0.01:
        return False
    return bool(one.cells.abs().le(180).all())


def _follows_order(one: Coded) -> bool:
    """Whether neighbouring keys have like values: a code's chapter, or an age's band."""
    codes = one.codes[one.codes >= 0]
    if one.column.kind is Kind.DATETIME and len(one.distinct) > len(codes) / 2:
        return False  # keys are handed out in the order of arrival
    if one.column.kind.is_ordered:
        rises = np.sign(np.diff(codes))
        if abs(rises.sum()) >= 0.9 * np.abs(rises).sum():
            return True
    chance = float(((one.counts / len(codes)) ** 2).sum())
    return bool((codes[1:] == codes[:-1]).mean() - chance >= 0.6 * (1 - chance))


def _move_together(one: Coded, other: Coded) -> bool:
    if not (one.column.kind.is_ordered and other.column.kind.is_ordered):
        return False
    is_known = (one.codes >= 0) & (other.codes >= 0)
    ours, theirs = one.codes[is_known], other.codes[is_known]
    if len(ours) < FEWEST_GROUPS or not (np.ptp(ours) and np.ptp(theirs)):
        return False
    return bool(abs(np.corrcoef(ours, theirs)[0, 1]) >= 0.85)


def _independent(columns: list[Coded]) -> list[Coded]:
    """Drop each column that follows from a finer one, as a state does from its county."""
    kept, rest = [], list(columns)
    while rest:
        kept.append(finer := rest.pop(0))
        rest = [one for one in rest if not _move_together(finer, one)]
        # Where the finer column hardly repeats, its repeats are slips or one person's.
        if len(finer.distinct) <= 0.7 * finer.cells.count():
            fixed = Agreement.within(finer.codes, rest).fixed
            rest = [one for one in rest if one not in fixed]
    return kept
