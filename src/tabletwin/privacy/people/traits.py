"""What the columns that a group of rows has in common say about what the group is.

A person has several traits that do not follow from each other, such as a birth date and a sex.
A category has a name, a parent in a hierarchy, and perhaps a price or a position.
"""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Self

import numpy as np

from tabletwin.privacy.people import grouping
from tabletwin.privacy.people.agreement import Agreement
from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cycles import YEAR

_MOST_TRAITS = 12
_GENERATION = 15 * YEAR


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
    groups: np.ndarray
    # The fixed columns that follow from no other, with one row for each group.
    columns: dict[CodedColumn, Trait]
    # Whether each group has a name, a position or a price, as things do.
    is_named: bool
    # Whether each group is one step of a calendar.
    is_calendar: bool

    @classmethod
    def of(cls, groups: np.ndarray, fixed: list[CodedColumn], *, is_sorted: bool = False) -> Self:
        """Read the `fixed` columns. With `is_sorted`, groups are numbered in their key's order."""
        rows = grouping.first_rows(groups)
        fixed = sorted(fixed, key=lambda one: one.column.kind is Kind.NUMBER)[:_MOST_TRAITS]
        columns = sorted((one.take(rows) for one in fixed), key=lambda one: -len(one.distinct))
        telling = [one for one in columns if len(one.distinct) >= 0.9 * len(rows)]
        names = [one for one in telling if not one.is_identifier and one.is_words]
        is_calendar = any(map(_is_calendar, telling))
        columns = [one for one in columns if one not in names and len(one.distinct) > 1]
        if is_sorted:
            columns = [one for one in columns if not _follows_order(one)]
        traits = {one: _trait(one) for one in _independent(columns)}
        degrees = [one for one in telling if one.is_fractional and one.column.step <= 0.01]
        has_position = sum(one.cells.abs().le(180).all() for one in degrees) >= 2
        is_named = names or has_position or any(map(_is_price, columns))
        return cls(groups, traits, bool(is_named), is_calendar)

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
        dates = (one for one, trait in self.columns.items() if trait is Trait.OWN_DATE)
        has_birth_date = any(np.ptp(one.numeric_values) >= _GENERATION for one in dates)
        return has_birth_date or (Trait.AGE in self and Trait.TWO_VALUED in self)

    @property
    def has_fine_measurement(self) -> bool:
        """Whether one is given to five digits, like an income and unlike most prices."""
        amounts = (one for one, trait in self.columns.items() if trait is Trait.MEASUREMENT)
        return any(np.median(abs(one.numeric_values)) >= 1e4 * one.column.step for one in amounts)

    @property
    def is_demographic(self) -> bool:
        """Whether they hold what looks like a birth date or an age, and more beside it."""
        if Trait.OWN_DATE in self:
            return Trait.TWO_VALUED in self or Trait.AGE in self or len(self) > 1 + self.is_named
        return Trait.AGE in self and Trait.TWO_VALUED in self


def tempered(
    verdict: Verdict, names: list[CodedColumn], traits: Traits, others: list[CodedColumn]
) -> Verdict:
    """Weigh what speaks against people. `names` are the columns with a value for each group."""
    groups = traits.groups
    if (count := np.count_nonzero(grouping.sizes(groups))) < grouping.MANY:
        is_run = verdict is Verdict.PERSON and grouping.is_contiguous(groups)
        is_opaque = (count >= 10 or len(traits) > 1) and any(one.is_opaque for one in names)
        is_code = any(one.is_plainly_a_key or (count >= 10 and one.could_be_a_key) for one in names)
        if not (traits.is_demographic or (is_code and (is_run or is_opaque))):
            return Verdict.CATEGORY
        verdict = min(verdict, Verdict.DOUBT)
    is_listed = any(one.heading.is_code_of_things or one.heading.is_institution for one in names)
    is_category = is_listed or any(one.is_headed_as_category for one in names)
    if verdict is Verdict.CATEGORY or (traits.is_lifelong and Trait.TWO_VALUED in traits):
        return verdict.lowered() if is_category else verdict
    ages = [one for one in others if _is_everyones_age(one, groups)]
    # The values may raise a doubt, but only a heading takes it away.
    if not is_category:
        return min(verdict, Verdict.DOUBT) if ages or grouping.is_concentrated(groups) else verdict
    has_ages = any(one.heading.has({"age"}) for one in ages)
    is_sure = has_ages or (is_listed and not traits.is_lifelong)
    return Verdict.CATEGORY if is_sure else verdict.lowered()


def _is_everyones_age(one: CodedColumn, groups: np.ndarray) -> bool:
    """Whether it spans the ages of adults, as widely within a group as between the groups."""
    if one.column.kind is not Kind.NUMBER or one.is_fractional or one.numbers is None:
        return False
    is_known = (one.codes >= 0) & (groups >= 0)
    ages, groups = one.numeric_values[one.codes[is_known]], groups[is_known]
    if len(ages) < grouping.MANY or not (10 <= ages.min() <= 30 and 55 <= ages.max() <= 105):
        return False
    sizes = np.bincount(groups)
    within = ages - (np.bincount(groups, ages) / np.maximum(sizes, 1))[groups]
    return bool(within @ within > 0.8 * ages.var() * (len(ages) - np.count_nonzero(sizes)))


def _trait(one: CodedColumn) -> Trait:
    counts, numbers = np.sort(one.counts), one.numbers
    if counts[-2:].sum() >= 0.88 * counts.sum() and counts[-2] >= 0.05 * counts.sum():
        return Trait.TWO_VALUED
    is_varied = len(counts) >= min(8, len(one.cells) - 1)
    if numbers is None or not is_varied or not one.column.kind.is_ordered:
        return Trait.CATEGORY
    if one.column.kind is Kind.DATETIME:
        is_own = numbers[-1] - numbers[0] >= _GENERATION or not _is_calendar(one)
        return Trait.OWN_DATE if is_own else Trait.SHARED_DATE
    low, middle, high = np.quantile(numbers[one.codes[one.codes >= 0]], [0.02, 0.5, 0.98])
    is_day_of_month = low <= 2 and high <= 31
    is_age = low >= 0 and 15 <= middle <= 85 and high <= 105 and not is_day_of_month
    is_birth_year = low >= 1900 and high <= 2040
    is_whole = not one.is_fractional and high - low >= 20
    if (is_whole and (is_age or is_birth_year)) or one.heading.has({"age"}):
        return Trait.AGE
    return Trait.MEASUREMENT


def _is_calendar(one: CodedColumn) -> bool:
    """Whether the dates fill much of their span, which as many birth dates would not."""
    if one.column.kind is not Kind.DATETIME or one.numbers is None or len(one.numbers) < 3:
        return one.is_period
    return one.is_dense or bool(np.diff(one.numbers).mean() <= 5 * max(one.column.step, 1))


def _is_price(one: CodedColumn) -> bool:
    """Whether most values end in 9 or 95, as only the prices in a catalogue do."""
    if one.column.step != 0.01 or one.numbers is None:
        return False
    cents = np.rint(one.numbers * 100) % 100
    return bool(((cents % 10 == 9) | (cents == 95)).mean() >= 0.6)


def _follows_order(one: CodedColumn) -> bool:
    """Whether neighbouring keys have like values: a code's chapter, or an age's band."""
    codes = one.codes[one.codes >= 0]
    if one.column.kind is Kind.DATETIME and len(one.distinct) > len(codes) / 2:
        return False  # keys are handed out in the order of arrival
    rises = np.sign(np.diff(codes))
    if one.column.kind.is_ordered and abs(rises.sum()) >= 0.9 * np.abs(rises).sum():
        return True
    chance = float(((one.counts / len(codes)) ** 2).sum())
    return bool((codes[1:] == codes[:-1]).mean() - chance >= 0.6 * (1 - chance))


def _move_together(one: CodedColumn, other: CodedColumn) -> bool:
    ours, theirs = (part.codes[(one.codes >= 0) & (other.codes >= 0)] for part in (one, other))
    is_ordered = one.column.kind.is_ordered and other.column.kind.is_ordered
    if not (is_ordered and len(ours) >= 10 and np.ptp(ours) and np.ptp(theirs)):
        return False
    return bool(abs(np.corrcoef(ours, theirs)[0, 1]) >= 0.85)


def _independent(columns: list[CodedColumn]) -> list[CodedColumn]:
    """Drop each column that follows from a finer one, as a state does from its county."""
    kept, rest = [], list(columns)
    while rest:
        kept.append(finer := rest.pop(0))
        rest = [one for one in rest if not _move_together(finer, one)]
        # Where the finer column hardly repeats, its repeats are errors or one person's.
        if len(finer.distinct) <= 0.7 * finer.cells.count():
            fixed = Agreement.within(finer.codes, rest).fixed
            rest = [one for one in rest if one not in fixed]
    return kept
