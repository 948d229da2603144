"""Deciding who a table's people are: by a key, by a profile, or as copies of a row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabletwin.privacy.people.agreement import (
    Agreement,
    Coded,
    are_established,
    one_row_each,
    sizes_of,
    witnesses_among,
)
from tabletwin.privacy.people.keys import Key, choose_key, names_each_row, other_keys, weigh_keys
from tabletwin.privacy.people.numbering import coded_columns, number_people
from tabletwin.privacy.people.profiles import Profile, find_profile
from tabletwin.privacy.people.sparse_keys import weigh_sparse_key
from tabletwin.privacy.people.traits import Verdict
from tabletwin.tables.loading import ParsedTable
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.table import Unit
from tabletwin.wording import quoted

_REMEDY = (
    "Give --entity COLUMN to name the column that says whose a row is, "
    "or --entity none if each row is another person's."
)


@dataclass(frozen=True)
class Found:
    unit: Unit
    people: np.ndarray
    # The columns that turned out to be keys, each with the reason.
    keys: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    doubt: str | None = None


@dataclass(frozen=True)
class _Entity:
    coded: Coded
    verdict: Verdict
    is_sparse: bool = False


def find_people(draft: ParsedTable) -> Found:
    """Find the people. Where the evidence leaves doubt, take the reading that protects them."""
    columns, declared = coded_columns(draft), draft.declared
    if declared.independent_rows:
        return Found(Unit(), number_people(columns, Unit()))
    witnesses = witnesses_among(columns)
    # What a schema calls a number or a category is not made a key.
    open_columns = [
        one
        for one in columns
        if one.name not in declared.columns or one.column.kind is Kind.IDENTIFIER
    ]
    keys = weigh_keys(open_columns, witnesses)
    if declared.sets_entity:
        entity = _given_entity(declared.entity, columns, witnesses)
    else:
        entity = _find_entity(keys, open_columns, witnesses)
    entity, profile = _with_profile(entity, witnesses)

    unit = Unit(
        key=entity.coded.name if entity else None,
        is_key_sparse=bool(entity and entity.is_sparse),
        profile=profile.columns if profile else (),
        joins_copies=entity is None,
    )
    people = number_people(columns, unit)
    notes = _notes(unit, people, is_key_given=declared.sets_entity)
    found = Found(unit, people, _reasons(entity, keys), notes)
    if entity and entity.verdict is Verdict.DOUBT:
        return _doubted(found, draft, [entity.coded.name])
    if profile and profile.verdict is Verdict.DOUBT:
        return _doubted(found, draft, list(profile.columns))
    return found


def _given_entity(
    name: str | None, columns: Sequence[Coded], witnesses: Sequence[Coded]
) -> _Entity | None:
    if name is None:
        return None
    (one,) = (one for one in columns if one.name == name)
    return _Entity(one, Verdict.PERSON, weigh_sparse_key(one, witnesses) > Verdict.CATEGORY)


def _find_entity(
    keys: Sequence[Key], columns: Sequence[Coded], witnesses: Sequence[Coded]
) -> _Entity | None:
    found = []
    if chosen := choose_key(keys, columns):
        key, verdict = chosen
        is_sparse = weigh_sparse_key(key.coded, witnesses) > Verdict.CATEGORY
        found.append(_Entity(key.coded, verdict, is_sparse))
    for one in sorted(columns, key=lambda one: one.column.kind is not Kind.IDENTIFIER):
        if (verdict := weigh_sparse_key(one, witnesses)) > Verdict.CATEGORY:
            found.append(_Entity(one, verdict, is_sparse=True))
    return max(found, key=lambda entity: entity.verdict, default=None)


def _with_profile(
    entity: _Entity | None, witnesses: Sequence[Coded]
) -> tuple[_Entity | None, Profile | None]:
    """Look for a profile in the place of a key, or one that ties several keys to one person."""
    if entity is None:
        profile = find_profile(witnesses)
        is_overruled = profile and not profile.is_demographic and names_each_row(witnesses)
        return None, None if is_overruled else profile
    if not entity.is_sparse and (profile := _better_profile(entity, witnesses)):
        return None, profile
    groups = number_people([entity.coded], Unit(entity.coded.name, entity.is_sparse))
    modelled = [one for one in witnesses if one.column.kind.is_modelled and one is not entity.coded]
    rows = one_row_each(groups)
    profile = find_profile([one.take(rows) for one in Agreement.within(groups, modelled).fixed])
    return entity, profile if profile and profile.is_plainly_personal else None


def _better_profile(entity: _Entity, witnesses: Sequence[Coded]) -> Profile | None:
    """Return the profile that settles a doubt, or shows a "key" to be a shared postcode."""
    key, is_doubted = entity.coded, entity.verdict is Verdict.DOUBT
    # Only categories are passed over like this, as rare ones are hidden anyway.
    if not is_doubted and (key.column.kind is not Kind.CATEGORY or key.header.is_numbered):
        return None
    others = [one for one in witnesses if one is not key]
    columns = [key, *(others if is_doubted else Agreement.within(key.codes, others).fixed)]
    profile = find_profile(columns)
    if profile is None or not profile.is_plainly_personal:
        return None
    people = number_people(columns, Unit(profile=profile.columns))
    # Slips make a few rows stand apart, so count only groups of some size.
    ours, theirs = (
        (are_established(sizes) & (sizes > 2)).sum() for sizes in (key.counts, sizes_of(people))
    )
    return profile if is_doubted or theirs > 1.01 * ours else None


def _reasons(entity: _Entity | None, keys: Sequence[Key]) -> dict[str, str]:
    if entity is None:
        return {}
    others = other_keys(keys, entity.coded)
    reasons = {key.coded.name: "a key that repeats, beside the entity" for key in others}
    if entity.coded.column.kind is not Kind.IDENTIFIER:
        reasons[entity.coded.name] = "rows that share a value look like one person's"
    return reasons


def _notes(unit: Unit, people: np.ndarray, is_key_given: bool) -> tuple[str, ...]:
    count = int(people.max()) + 1
    ties = []
    if unit.key is not None and (unit.is_key_sparse or unit.profile or not is_key_given):
        below = ", and those left blank below it," * unit.is_key_sparse
        ties.append(f"rows with the same {unit.key!r}{below}")
    if unit.profile:
        ties.append(f"rows that agree in {quoted(list(unit.profile))}")
    if not ties and unit.joins_copies and count < len(people):
        ties.append("copies of a detailed row")
    if not ties:
        return ()
    subject = " and ".join(ties)
    return (
        f"{subject[0].upper()}{subject[1:]} are taken for one person's: {count:,} people in "
        f"{len(people):,} rows. To change that, give --entity COLUMN or --entity none.",
    )


def _doubted(found: Found, draft: ParsedTable, names: list[str]) -> Found:
    question = f"rows with the same {quoted(names)} may be one person's, or may share a category"
    note = f"It is unclear who the people are: {question}. `synth` and `fit` need --entity."
    doubt = f"{draft.stored.name}: {question}. {_REMEDY}"
    return replace(found, notes=(*found.notes, note), doubt=doubt)
