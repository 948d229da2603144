"""Deciding who the people in a table are."""

from dataclasses import dataclass, field

import numpy as np

from tabletwin.privacy.threshold import MIN_HOLDERS
from tabletwin.tables.headers import Header
from tabletwin.tables.inference import Learned
from tabletwin.tables.loading import Draft
from tabletwin.tables.schema import Kind
from tabletwin.tables.table import Unit, number_by


@dataclass(frozen=True)
class Found:
    unit: Unit
    people: np.ndarray
    # The columns that turned out to be keys, each with the reason.
    keys: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    doubt: str | None = None


def find_people(draft: Draft) -> Found:
    declared = draft.declared
    is_open = not (declared.sets_entity or declared.independent_rows)
    unit = Unit(_find_entity(draft.learned) if is_open else declared.entity)
    notes = []
    if unit.key is not None and is_open:
        notes.append(
            f"Rows with the same {unit.key!r} are taken for one person's. "
            "To change that, give --entity COLUMN or --entity none."
        )
    return Found(unit, number_people(draft, unit), notes=tuple(notes))


def number_people(draft: Draft, unit: Unit) -> np.ndarray:
    return np.arange(draft.frame.height) if unit.key is None else number_by(draft.frame[unit.key])


def _find_entity(learned: list[Learned]) -> str | None:
    """Return the identifier that plainly names a person who has several rows."""
    found = []
    for one in learned:
        if one.column.kind is not Kind.IDENTIFIER:
            continue
        header = Header.of(one.column.name)
        if header.is_person or header.words in (("email",), ("e", "mail"), ("username",)):
            people = one.canonical.drop_nulls().n_unique()
            if people >= 2 * MIN_HOLDERS:
                found.append((people < one.canonical.count(), header.is_person, people, one))
    # Where a person's key never repeats, a shared e-mail address is no second entity.
    keys = [entry for entry in found if entry[1]] or found
    repeating = [entry for entry in keys if entry[0]]
    return max(repeating, key=lambda entry: entry[2])[3].column.name if repeating else None
