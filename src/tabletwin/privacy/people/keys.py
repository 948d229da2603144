"""Columns whose repeated values are keys, and which of them is the person's."""

from dataclasses import dataclass, replace

import numpy as np

from tabletwin.privacy.people import grouping
from tabletwin.privacy.people.agreement import Agreement, most_promising
from tabletwin.privacy.people.columns import OLDEST, CodedColumn
from tabletwin.privacy.people.traits import Trait, Traits, Verdict, tempered
from tabletwin.tables.schema.columns import Kind, Role
from tabletwin.tables.schema.headings import STAFF

# A person has a few admissions or policies. A doctor has many patients.
_MOST_EPISODES = 8


@dataclass(frozen=True)
class Key:
    """A column whose values repeat, and the evidence on what they stand for."""

    coded: CodedColumn
    fixed: list[CodedColumn]
    traits: Traits
    # What the structure says. An identifier may be the person's although that says nothing.
    verdict: Verdict

    @property
    def groups(self) -> int:
        return len(self.coded.distinct)

    @property
    def is_staff(self) -> bool:
        return self.coded.heading.has(STAFF)

    @property
    def is_plainly_personal(self) -> bool:
        return self.verdict is Verdict.PERSON and self.traits.is_demographic

    @property
    def could_be_the_subjects(self) -> bool:
        """Whether it is an identifier that different people do not share by its very nature."""
        role, codes = self.coded.column.role, self.coded.codes
        if self.is_staff or self.coded.is_headed_as_category or self.groups < grouping.MANY:
            return False
        if role in (Role.NAME, Role.ADDRESS) and not grouping.is_concentrated(codes):
            return bool(self.fixed) or grouping.is_contiguous(codes)
        return role in (Role.KEY, Role.EMAIL, Role.PHONE)


def weigh_keys(columns: list[CodedColumn], compared: list[CodedColumn]) -> list[Key]:
    """Weigh each column that repeats and is spelled as a key could be."""
    repeating = [
        one
        for one in columns
        if one.column.role not in (Role.FIRST_NAME, Role.LAST_NAME, Role.PLACE)
        and grouping.FEWEST <= len(one.distinct) < one.cells.count()
        and (len(one.distinct) >= 10 or grouping.is_contiguous(one.codes) or one.is_opaque)
        and one.could_be_a_key
    ]
    chosen = most_promising([one for one in repeating if not one.is_identifier], compared)
    keys = []
    for one in repeating:
        if one.is_identifier or one in chosen:
            agreement = Agreement.within(one.codes, compared, one)
            if not _repeats_only_in_copies(one, agreement):
                keys.append(_weigh(one, agreement))
    return [key for key in keys if not any(_measures(key, other) for other in keys)]


def choose_key(keys: list[Key], columns: list[CodedColumn]) -> Key | None:
    """Return the key that is most likely the person's. Its verdict says how sure that is."""
    if named := [key for key in keys if key.coded.is_identifier and key.coded.heading.is_person]:
        return replace(max(named, key=_preference), verdict=Verdict.PERSON)
    sure, doubtful = (
        [key for key in keys if key.verdict is one] for one in (Verdict.PERSON, Verdict.DOUBT)
    )
    best = [key for key in sure if not key.is_staff]
    if any(map(is_everyones_own, columns)):
        # The rows are different people, who share a ticket, an address or a doctor.
        best, doubtful = [key for key in best if key.traits.is_demographic], []
    else:
        best = best or [key for key in keys if key.could_be_the_subjects] or sure
    if best:
        return replace(_coarsest(max(best, key=_preference), keys), verdict=Verdict.PERSON)
    return max(doubtful, key=lambda key: (len(key.traits), _preference(key)), default=None)


def is_other_key(key: Key, entity: CodedColumn) -> bool:
    """Whether it is a key beside the entity, to be replaced: an admission, a policy, a doctor."""
    one, share = key.coded, key.groups / len(entity.distinct)
    is_finer = share > 1.02 and not one.is_words
    if one.is_identifier or one is entity or not (is_finer or one.is_plainly_a_key):
        return False
    # Fewer values than people, and each person keeps one: a postcode or a diagnosis.
    if share < 0.98 and not one.heading.is_numbered and Agreement.within(entity.codes, [one]).fixed:
        return False
    return key.is_plainly_personal or bool(Agreement.within(one.codes, [entity]).fixed)


def is_everyones_own(one: CodedColumn) -> bool:
    """Whether it is a name or a person's key, and says that no two rows are the same person's."""
    if not one.is_identifier or one.heading.has(STAFF):
        return False
    if one.heading.is_person:
        return len(one.distinct) == one.cells.count() > len(one.cells) / 2
    # Some people have the same name.
    return one.column.role is Role.NAME and len(one.distinct) >= 0.97 * len(one.cells)


def _weigh(one: CodedColumn, agreement: Agreement) -> Key:
    own = [other for other in agreement.fixed if not _is_its_minute(one, other)]
    traits = Traits.of(one.codes, own, is_sorted=True)
    if traits.is_calendar and Trait.OWN_DATE not in traits and one.is_dense:
        # A count of days fixes the date, and perhaps the weather.
        verdict = Verdict.DOUBT if traits.is_demographic else Verdict.CATEGORY
    elif traits.is_named or (one.is_words and not one.is_identifier):
        verdict = _verdict_on_named(one, traits, agreement.is_panel)
    else:
        verdict = _verdict_on_code(one, traits, agreement.is_panel)
    if one.heading.has(STAFF) and not traits.is_lifelong:
        verdict = verdict.lowered()
    return Key(one, agreement.fixed, traits, tempered(verdict, [one], traits, agreement.columns))


def _is_its_minute(key: CodedColumn, other: CodedColumn) -> bool:
    """A clock time such as 1359 fixes its own last digits, which are nobody's age."""
    if {key.column.kind, other.column.kind} != {Kind.NUMBER} or key.numeric_values[-1] > 2400:
        return False
    return bool((key.cells % 100 == other.cells).all())


def _verdict_on_named(one: CodedColumn, traits: Traits, is_panel: bool) -> Verdict:
    """Groups with a name of their own are things, unless their traits are a person's."""
    is_history = is_panel or grouping.is_contiguous(one.codes)
    if traits.is_demographic:
        is_sure = Trait.OWN_DATE in traits or is_history or not one.is_words
        return Verdict.PERSON if is_sure else Verdict.DOUBT
    is_coded_with_sex = not one.is_words and Trait.TWO_VALUED in traits and len(traits) > 1
    is_open = traits.has_date or is_coded_with_sex or (Trait.AGE in traits and is_history)
    return Verdict.DOUBT if is_open else Verdict.CATEGORY


def _verdict_on_code(one: CodedColumn, traits: Traits, is_panel: bool) -> Verdict:
    """Groups known only by a code are people if they have traits, or a history each."""
    has_sex, is_run = Trait.TWO_VALUED in traits, grouping.is_contiguous(one.codes)
    is_hinted = one.heading.is_key and not one.heading.has(STAFF)
    if traits.has_date or Trait.AGE in traits or traits.has_fine_measurement:
        return Verdict.PERSON
    if len(traits) + is_panel > 1 and (has_sex or is_run or is_panel):
        return Verdict.PERSON
    if has_sex or Trait.MEASUREMENT in traits or len(traits) > 1:
        return Verdict.DOUBT
    # They fix next to nothing, which leaves how they are arranged and spelled.
    usual = np.median(one.counts)
    if (usual <= grouping.MOST_ROWS or is_panel) and not grouping.is_concentrated(one.codes):
        if (is_panel and is_run and one.numbers is None) or (is_hinted and (is_panel or is_run)):
            return Verdict.PERSON
        # Chance never makes many groups nearly all of one size.
        is_balanced = len(one.counts) >= 50 and (one.counts == max(usual, 2)).mean() >= 0.8
        # A small counter may as well count days, or years of age.
        is_counter = one.numbers is not None and one.numbers[-1] <= OLDEST
        if is_panel or is_hinted or ((is_run or is_balanced) and not is_counter):
            return Verdict.DOUBT
    return Verdict.DOUBT if usual > 1 and one.is_opaque else Verdict.CATEGORY


def _measures(key: Key, other: Key) -> bool:
    """Whether a number repeats only because it is the size or the fee of what `other` names."""
    one, name = key.coded, other.coded
    if one.column.kind is not Kind.NUMBER or one not in other.fixed or name not in key.fixed:
        return False
    is_name = name.column.kind is not Kind.NUMBER or name.is_opaque
    return is_name and not (one.is_plainly_a_key or one.is_opaque)


def _repeats_only_in_copies(one: CodedColumn, agreement: Agreement) -> bool:
    """A few copied rows make every fine column seem to fix all the others."""
    is_sporadic = one.column.kind is Kind.NUMBER and len(one.distinct) > 0.7 * one.cells.count()
    is_modelled = np.array([other.column.kind.is_modelled for other in agreement.columns], bool)
    return is_sporadic and bool((agreement.agreeing >= 0.75 * agreement.pairs)[is_modelled].all())


def _preference(key: Key) -> tuple[bool, bool, bool, int]:
    """Of keys that cross, the one with more values is the subject's: patients outnumber staff."""
    one = key.coded
    is_key = one.column.role in (None, Role.KEY) and (one.is_plainly_a_key or one.is_opaque)
    is_whole = one.cells.null_count() < len(one.cells) / 2
    return is_whole, key.traits.is_demographic, is_key, key.groups


def _coarsest(key: Key, keys: list[Key]) -> Key:
    """Go up from an admission to its patient, but not on to the patient's doctor or site."""
    owners = [other for other in keys if other.coded in key.fixed and _owns(other, key)]
    return _coarsest(max(owners, key=_preference), keys) if owners else key


def _owns(coarser: Key, key: Key) -> bool:
    one = coarser.coded
    is_code = one.column.role is Role.KEY or not (one.is_identifier or one.is_words)
    if coarser.is_staff or not is_code or not grouping.MANY <= coarser.groups < 0.98 * key.groups:
        return False
    # A postcode fixes a birth date over one person's rows, but not from one person to the next.
    rows = grouping.first_rows(key.coded.codes)
    one, fixed = one.take(rows), [other.take(rows) for other in coarser.fixed]
    coarser = _weigh(one, Agreement.within(one.codes, fixed))
    if coarser.is_plainly_personal or (key.traits.is_lifelong and not coarser.fixed):
        return coarser.is_plainly_personal
    has_sex = coarser.verdict is Verdict.DOUBT and Trait.TWO_VALUED in coarser.traits
    is_long = one.numbers is not None and one.numbers[0] >= 1e4 and one.is_plainly_a_key
    is_likely = (has_sex or is_long) and not one.is_headed_as_category
    is_likely |= coarser.verdict is Verdict.PERSON or coarser.could_be_the_subjects
    return bool(is_likely) and key.groups <= _MOST_EPISODES * coarser.groups
