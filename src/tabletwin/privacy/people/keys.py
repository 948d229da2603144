"""Columns whose repeated values are keys, and which of them is the person's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.people.agreement import (
    MOST_ROWS,
    Agreement,
    Coded,
    is_concentrated,
    is_contiguous,
    most_promising,
    one_row_each,
)
from tabletwin.privacy.people.traits import (
    FEWEST_GROUPS,
    MANY_GROUPS,
    Trait,
    Traits,
    Verdict,
    is_dense,
    is_period,
    is_words,
    names_a_category,
    spelled,
)
from tabletwin.tables.schema.columns import Kind, Role
from tabletwin.tables.schema.headings import STAFF

# A person has a few admissions or policies. A doctor has many patients.
_MOST_EPISODES = 8
_LONG_NUMBER = 100_000
_OLDEST = 120
_MOST_CANDIDATES = 40


@dataclass(frozen=True)
class Key:
    """A column whose values repeat, and the evidence on what they stand for."""

    coded: Coded
    fixed: list[Coded]
    traits: Traits
    # What the structure says. An identifier may be the person's although that says nothing.
    verdict: Verdict

    @property
    def groups(self) -> int:
        return len(self.coded.distinct)

    @property
    def is_identifier(self) -> bool:
        return self.coded.column.kind is Kind.IDENTIFIER

    @property
    def is_named_for_a_person(self) -> bool:
        return self.is_identifier and self.coded.header.is_person

    @property
    def could_be_the_subjects(self) -> bool:
        """Whether it is an identifier that different people do not share by its very nature."""
        header, role = self.coded.header, self.coded.column.role
        is_own = role in (Role.KEY, Role.EMAIL, Role.PHONE) or (
            role in (Role.NAME, Role.ADDRESS)
            and (self.fixed or is_contiguous(self.coded.codes))
            and not is_concentrated(self.coded.codes)
        )
        is_shared = header.has(STAFF) or names_a_category(header) or self.groups < MANY_GROUPS
        return bool(is_own) and not is_shared


def weigh_keys(columns: Sequence[Coded], witnesses: Sequence[Coded]) -> list[Key]:
    """Weigh each column that repeats and is spelled as a key could be."""
    repeating = [
        one
        for one in columns
        if one.column.role not in (Role.FIRST_NAME, Role.LAST_NAME)
        and could_be_a_key(one)
        and FEWEST_GROUPS <= len(one.distinct) < one.cells.count()
    ]
    modelled = [one for one in repeating if one.column.kind is not Kind.IDENTIFIER]
    passed_over = set(modelled) - set(most_promising(modelled, witnesses, _MOST_CANDIDATES))
    keys = []
    for one in repeating:
        if one not in passed_over:
            others = [other for other in witnesses if other is not one]
            agreement = Agreement.within(one.codes, others)
            if not _repeats_only_in_copies(one, agreement):
                keys.append(_weigh(one, agreement))
    return keys


def choose_key(keys: Sequence[Key], columns: Sequence[Coded]) -> tuple[Key, Verdict] | None:
    """Return the key that is most likely the person's, and how sure that is."""
    named = [key for key in keys if key.is_named_for_a_person]
    if named:
        return max(named, key=_preference), Verdict.PERSON
    sure = [key for key in keys if key.verdict is Verdict.PERSON]
    if names_each_row(columns):
        # The rows are different people, who share a ticket, an address or a doctor.
        sure = [key for key in sure if key.traits.is_demographic and not _is_staff(key)]
        return (_coarsest(max(sure, key=_preference), keys), Verdict.PERSON) if sure else None
    subjects = [key for key in sure if not _is_staff(key)]
    if best := subjects or [key for key in keys if key.could_be_the_subjects] or sure:
        return _coarsest(max(best, key=_preference), keys), Verdict.PERSON
    doubtful = [key for key in keys if key.verdict is Verdict.DOUBT]
    if doubtful:
        return max(doubtful, key=lambda key: (len(key.traits), _preference(key))), Verdict.DOUBT
    return None


def other_keys(keys: Sequence[Key], entity: Coded) -> list[Key]:
    """Return the keys beside the entity that must be replaced: admissions, policies, staff."""
    found = []
    for key in keys:
        is_finer = key.groups > 1.02 * len(entity.distinct) and not is_words(key.coded)
        if key.is_identifier or key.coded is entity:
            continue
        if not (is_finer or _is_plainly_a_key(key.coded)):
            continue
        is_nested = bool(Agreement.within(key.coded.codes, [entity]).fixed)
        # Fewer values than people, and each person keeps one: a postcode or a diagnosis.
        is_trait = key.groups < 0.98 * len(entity.distinct) and not key.coded.header.is_numbered
        if is_trait and Agreement.within(entity.codes, [key.coded]).fixed:
            continue
        if is_nested or (key.verdict is Verdict.PERSON and key.traits.is_demographic):
            found.append(key)
    return found


def names_each_row(columns: Sequence[Coded]) -> bool:
    """Whether a name or a person's key says that no two rows are the same person's."""
    return any(map(_is_everyones_own, columns))


def could_be_a_key(one: Coded) -> bool:
    """Whether the values could be labels of something, rather than amounts of it."""
    kind = one.column.kind
    if kind is Kind.IDENTIFIER:
        return True
    if kind is not Kind.NUMBER:
        return kind in (Kind.CATEGORY, Kind.TEXT) and not is_period(one)
    if one.is_fractional or one.header.is_measure or (numbers := one.numbers) is None:
        return False
    if len(numbers) < FEWEST_GROUPS or numbers[0] < -1:
        return False
    if one.header.is_numbered:
        return True
    if _is_bell_shaped(one.counts) or one.is_zero_inflated or is_period(one):
        return False
    if (numbers % 10 == 0).mean() > 0.5:
        return False
    # Among a few people, ages hardly repeat either. Small keys count up from 1 or 101.
    if numbers[-1] <= _OLDEST:
        return bool(numbers[0] <= 5 or numbers[0] >= 100) and is_dense(one)
    is_long = np.median(numbers) >= 100 * _LONG_NUMBER
    is_spread = is_dense(one) or _is_uniform(numbers) or _has_blocks(numbers)
    return bool(is_long or is_spread or one.cells.is_sorted())


def _weigh(one: Coded, agreement: Agreement) -> Key:
    fixed = agreement.fixed
    traits = Traits.of(one.codes, fixed, is_sorted=True)
    is_panel = agreement.is_panel
    if traits.is_calendar and Trait.OWN_DATE not in traits and _counts_days(one, fixed):
        verdict = Verdict.DOUBT if traits.is_demographic else Verdict.CATEGORY
    elif traits.is_named or (is_words(one) and one.column.kind is not Kind.IDENTIFIER):
        verdict = _verdict_on_named(one, traits, is_panel)
    else:
        verdict = _verdict_on_code(one, traits, is_panel)
    if not traits.is_demographic and is_concentrated(one.codes):
        verdict = verdict.lowered()
    if names_a_category(one.header) or (one.header.has(STAFF) and not traits.is_lifelong):
        verdict = verdict.lowered()
    if len(one.distinct) < MANY_GROUPS:
        verdict = min(verdict, Verdict.DOUBT if traits.is_demographic else Verdict.CATEGORY)
    return Key(one, fixed, traits, verdict)


def _verdict_on_named(one: Coded, traits: Traits, is_panel: bool) -> Verdict:
    """Groups with a name of their own are things, unless their traits are a person's."""
    is_history = is_panel or is_contiguous(one.codes)
    if traits.is_demographic:
        is_sure = Trait.OWN_DATE in traits or is_history or not is_words(one)
        return Verdict.PERSON if is_sure else Verdict.DOUBT
    is_coded_with_sex = not is_words(one) and Trait.TWO_VALUED in traits and len(traits) > 1
    if traits.has_date or is_coded_with_sex or (Trait.AGE in traits and is_history):
        return Verdict.DOUBT
    return Verdict.CATEGORY


def _verdict_on_code(one: Coded, traits: Traits, is_panel: bool) -> Verdict:
    """Groups known only by a code are people if they have traits, or a history each."""
    has_sex = Trait.TWO_VALUED in traits
    if traits.has_date or Trait.AGE in traits or (has_sex and len(traits) > 1):
        return Verdict.PERSON
    if traits.has_fine_measurement:
        return Verdict.PERSON
    is_run = is_contiguous(one.codes)
    if len(traits) and (is_panel or (is_run and len(traits) > 1)):
        return Verdict.PERSON
    if has_sex or Trait.MEASUREMENT in traits or len(traits) > 1:
        return Verdict.DOUBT
    if np.median(one.counts) > MOST_ROWS and not is_panel:
        return Verdict.CATEGORY
    # A small counter may as well count days, or years of age.
    is_counter = one.numbers is not None and one.numbers[-1] <= _OLDEST
    is_hinted = one.header.is_key and not one.header.has(STAFF)
    if (is_panel and is_run and one.numbers is None) or (is_hinted and (is_panel or is_run)):
        return Verdict.PERSON
    is_arranged = not is_counter and (is_run or _is_balanced(one))
    if is_panel or is_hinted or is_arranged or _is_long_and_shared(one):
        return Verdict.DOUBT
    return Verdict.CATEGORY


def _counts_days(one: Coded, fixed: Sequence[Coded]) -> bool:
    """Whether a date rises with each step of the column."""
    rows = one_row_each(one.codes)
    dates = (other.codes[rows] for other in fixed if other.column.kind is not Kind.IDENTIFIER)
    return one.numbers is not None and any((np.diff(codes) > 0).all() for codes in dates)


def _repeats_only_in_copies(one: Coded, agreement: Agreement) -> bool:
    """A few copied rows make every fine column seem to fix all the others."""
    is_sporadic = one.column.kind is Kind.NUMBER and len(one.distinct) > 0.7 * one.cells.count()
    is_modelled = np.array([other.column.kind.is_modelled for other in agreement.columns], bool)
    is_same = agreement.agreeing >= 0.75 * agreement.pairs
    return is_sporadic and bool(is_same[is_modelled].all())


def _is_long_and_shared(one: Coded) -> bool:
    """Whether values are long enough to number a population, and yet most of them repeat."""
    digits = spelled(one).str.count_matches(r"\d").to_numpy()
    return bool(np.median(digits) >= 6 and np.median(one.counts) > 1)


def _is_bell_shaped(counts: np.ndarray) -> bool:
    low, _, middle, _, high = map(np.median, np.array_split(counts, 5))
    return bool(len(counts) >= 2 * MANY_GROUPS and middle > 4 * max(low, high))


def _is_balanced(one: Coded) -> bool:
    """Whether many groups are nearly all of one size, which chance never makes them."""
    sizes = np.bincount(one.counts)
    return bool(len(one.counts) >= 50 and sizes[2:].max(initial=0) >= 0.8 * len(one.counts))


def _is_uniform(numbers: np.ndarray) -> bool:
    """Keys are spread evenly over their range. Amounts thin out towards its ends."""
    shares = (numbers - numbers[0]) / (numbers[-1] - numbers[0])
    distance = np.abs(shares - np.linspace(0, 1, len(numbers))).max()
    return bool(distance <= max(1.7 / len(numbers) ** 0.5, 0.05))


def _has_blocks(numbers: np.ndarray) -> bool:
    """Whether there is a wide hole among the middle values, as between two sites' numbers."""
    steps = np.diff(numbers)
    fifth = len(steps) // 5
    return bool(len(numbers) >= MANY_GROUPS and (steps[fifth:-fifth] > 0.25 * steps.sum()).any())


def _is_plainly_a_key(one: Coded) -> bool:
    """Beside an entity, a salary or a postcode is also one person's. It is still no key."""
    if one.header.is_numbered and not names_a_category(one.header):
        return True
    if one.numbers is None:
        return not is_words(one) and not names_a_category(one.header)
    return is_dense(one) or _has_blocks(one.numbers) or bool(one.numbers[0] >= _LONG_NUMBER)


def _is_everyones_own(one: Coded) -> bool:
    if one.column.kind is not Kind.IDENTIFIER or one.header.has(STAFF):
        return False
    if one.header.is_person:
        return len(one.distinct) == one.cells.count() > len(one.cells) / 2
    # Some people have the same name.
    return one.column.role is Role.NAME and len(one.distinct) >= 0.97 * len(one.cells)


def _is_staff(key: Key) -> bool:
    return key.coded.header.has(STAFF)


def _preference(key: Key) -> tuple[bool, bool, bool, int]:
    """Of keys that cross, the one with more values is the subject's: patients outnumber staff."""
    is_key = key.coded.column.role in (None, Role.KEY) and _is_plainly_a_key(key.coded)
    is_whole = key.coded.cells.null_count() < len(key.coded.cells) / 2
    return is_whole, key.traits.is_demographic, is_key, key.groups


def _coarsest(key: Key, keys: Sequence[Key]) -> Key:
    """Go up from an admission to its patient, but not on to the patient's doctor or site."""
    owners = [
        other
        for other in keys
        if other.coded in key.fixed
        and MANY_GROUPS <= other.groups < 0.98 * key.groups
        and other.coded.column.role in (None, Role.KEY)
        and _owns(other, key)
    ]
    return _coarsest(max(owners, key=_preference), keys) if owners else key


def _owns(coarser: Key, key: Key) -> bool:
    if _is_staff(coarser) or (is_words(coarser.coded) and not coarser.is_identifier):
        return False
    # A postcode fixes a birth date over one person's rows, but not from one person to the next.
    rows = one_row_each(key.coded.codes)
    coded, fixed = coarser.coded.take(rows), [one.take(rows) for one in coarser.fixed]
    coarser = _weigh(coded, Agreement.within(coded.codes, fixed))
    if coarser.verdict is Verdict.PERSON and coarser.traits.is_demographic:
        return True
    if key.traits.is_lifelong and not coarser.fixed:
        return False
    is_likely = coarser.verdict is Verdict.PERSON or coarser.could_be_the_subjects
    has_sex = coarser.verdict is Verdict.DOUBT and Trait.TWO_VALUED in coarser.traits
    has_sex = has_sex and not names_a_category(coarser.coded.header)
    return (is_likely or has_sex) and key.groups <= _MOST_EPISODES * coarser.groups
