"""Deciding who a table's people are: by a key, by a profile, or as copies of a row."""

from dataclasses import dataclass, field, replace

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.people import grouping
from tabletwin.privacy.people.agreement import Agreement, comparison_columns
from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.privacy.people.foreign_keys import refers_to
from tabletwin.privacy.people.keys import choose_key, is_everyones_own, is_other_key, weigh_keys
from tabletwin.privacy.people.numbering import coded_columns, number_people
from tabletwin.privacy.people.profiles import Profile, find_profile
from tabletwin.privacy.people.sparse_keys import weigh_sparse_key
from tabletwin.privacy.people.traits import Traits, Verdict
from tabletwin.tables.loading import ParsedTable
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.table import Unit
from tabletwin.wording import quoted

_QUESTION = "rows with the same {} may be one person's, or may share a category"
_REMEDY = (
    "Give --entity COLUMN to name the column that says whose a row is, "
    "or --entity none if each row is another person's."
)
_DECIDED = "{} are taken for one person's. To change that, give --entity COLUMN or --entity none."
_UNCLEAR = "It is unclear who the people are: {}. `synth` and `fit` need --entity."


@dataclass(frozen=True)
class People:
    unit: Unit
    owners: np.ndarray
    # The columns that turned out to be keys, each with the reason.
    keys: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    doubt: str | None = None


def find_people(table: ParsedTable) -> People:
    """Find the people. Where the evidence leaves doubt, take the reading that protects them."""
    columns, declared = coded_columns(table), table.declared
    if declared.independent_rows:
        return People(Unit(), number_people(columns, Unit()))
    compared = comparison_columns(columns)
    # What a schema calls a number or a category is not made a key.
    free = [one for one in columns if one.is_identifier or one.name not in declared.columns]
    keys = weigh_keys(free, compared)
    if declared.sets_entity:
        found = {one: Verdict.PERSON for one in columns if one.name == declared.entity}
    else:
        found = {key.coded: key.verdict} if (key := choose_key(keys, free)) else {}
        for one in sorted(free, key=lambda one: not one.is_identifier):
            if verdict := weigh_sparse_key(one, compared):
                found[one] = max(verdict, found.get(one, verdict))
    entity = max(found, key=found.__getitem__, default=None)
    doubted = [entity.name] if entity and found[entity] is Verdict.DOUBT else []

    unit, profile = _find_unit(entity, bool(doubted), compared)
    unit, reasons = replace(unit, profile=profile.columns if profile else ()), {}
    if entity and unit.key is not None:
        others = (key.coded.name for key in keys if is_other_key(key, entity))
        reasons = dict.fromkeys(others, "a key that repeats, beside the entity")
        if not entity.is_identifier:
            reasons[entity.name] = "rows that share a value look like one person's"
    else:
        doubted = list(profile.columns) if profile and profile.verdict is Verdict.DOUBT else []
    for known in [one for one in columns if one.is_identifier or one.name in reasons]:
        referring = (one.name for one in free if one.name not in reasons and refers_to(one, known))
        reasons |= dict.fromkeys(referring, "holds the values of a key")

    owners, question = number_people(columns, unit), _QUESTION.format(quoted(doubted))
    ties = _ties(unit, owners, columns, declared.sets_entity)
    notes = [_DECIDED.format(ties[0].upper() + ties[1:])] if ties else []
    notes += [_UNCLEAR.format(question)] if ties and doubted else []
    doubt = f"{table.stored.name}: {question}. {_REMEDY}" if doubted else None
    return People(unit, owners, reasons, tuple(notes), doubt)


def _find_unit(
    key: CodedColumn | None, is_doubted: bool, compared: list[CodedColumn]
) -> tuple[Unit, Profile | None]:
    """Complete the key, and look for a profile instead of it or one that ties several keys."""
    if key is None:
        profile = find_profile(compared)
        is_moot = any(map(is_everyones_own, compared)) and profile and not profile.is_demographic
        return Unit(joins_copies=True), None if is_moot else profile
    unit = Unit(key.name, is_key_sparse=bool(weigh_sparse_key(key, compared)))
    fixed = Agreement.within(key.codes, compared, key).fixed
    rivals = [key, *(one for one in compared if one is not key and (is_doubted or one in fixed))]
    if not unit.is_key_sparse and (profile := _better_profile(rivals, is_doubted)):
        return Unit(joins_copies=True), profile
    scope = None if fixed or unit.is_key_sparse else _find_scope(key, compared)
    unit = replace(unit, scope=scope.name if scope else None)
    groups = number_people([key, *compared], unit)
    fixed = Agreement.within(groups, compared, key).fixed
    # Where only the rows without a key repeat, the key shows nothing of what is fixed.
    rows, traits = grouping.first_rows(groups), fixed or compared * key.cells.has_nulls()
    profile = find_profile([one.take(rows) for one in traits if one.column.kind.is_modelled])
    unit = replace(unit, fixed=tuple(one.name for one in fixed))
    return unit, profile if profile and profile.is_plainly_personal else None


def _better_profile(columns: list[CodedColumn], is_doubted: bool) -> Profile | None:
    """Return the profile that settles a doubt, or shows a "key" to be a shared postcode."""
    key = columns[0]
    # Only categories are passed over like this, as rare ones are hidden anyway.
    if not is_doubted and (key.column.kind is not Kind.CATEGORY or key.heading.is_numbered):
        return None
    if (profile := find_profile(columns)) is None or not profile.is_plainly_personal:
        return None
    sizes = key.counts, grouping.sizes(number_people(columns, Unit(profile=profile.columns)))
    # Typing errors make a few rows stand apart, so count only groups of some size.
    ours, theirs = ((grouping.are_established(part) & (part > 2)).sum() for part in sizes)
    return profile if is_doubted or theirs > 1.01 * ours else None


def _find_scope(key: CodedColumn, compared: list[CodedColumn]) -> CodedColumn | None:
    """Return the column within which a short key starts again, as subject 1 does at each site."""
    # A birth date would split the people too, so the coarsest columns are tried first.
    scopes = sorted((one for one in compared if one is not key), key=lambda one: len(one.distinct))
    for scope in scopes[:8] if len(key.distinct) <= 1000 else []:
        groups = grouping.split(key.codes, scope.codes)
        traits = Traits.of(groups, Agreement.within(groups, compared, key, scope).fixed)
        if traits.is_lifelong and len(traits) > 1:
            return scope
    return None


def _ties(unit: Unit, owners: np.ndarray, columns: list[CodedColumn], is_key_given: bool) -> str:
    """Say what ties rows together. Notes are handed on, so a few people's rows go unmentioned."""
    sizes, ties = np.bincount(owners)[owners], []
    if not are_enough(owners[sizes > 1]):
        return ""
    if unit.key is not None and (unit.is_key_sparse or unit.scope or not is_key_given):
        below = ", and those left blank below it," * unit.is_key_sparse
        ties.append(f"rows with the same {quoted(filter(None, (unit.scope, unit.key)))}{below}")
    if unit.profile:
        apart = number_people(columns, replace(unit, profile=(), joins_copies=False))
        if are_enough(owners[sizes > np.bincount(apart)[apart]]):
            ties.append(f"rows that agree in {quoted(unit.profile)}")
    return " and ".join(ties) or "copies of a detailed row" * unit.joins_copies
