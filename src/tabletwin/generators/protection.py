"""Takes rare labels and lone extremes out of the rows before any generator sees them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tabletwin.tables.encode import MIN_HOLDERS, OTHER, Encoded, Feature, safe_range
from tabletwin.tables.schema import Schema

# Below this share of rows, a stand-in label would stand out more than it tells.
_POOLED_SHARE = 0.005
_DONORS = 64
_LISTED = 8


@dataclass(frozen=True)
class Protected:
    table: Encoded
    notes: tuple[str, ...]


def protect(
    table: Encoded, people: np.ndarray, schema: Schema, rng: np.random.Generator
) -> Protected:
    values = table.values.copy(order="F")
    pooled, folded, capped, emptied = [], [], [], []
    takes_text = {column.name for column in schema.columns if column.takes_any_text}
    shared = people if schema.entity else None
    for j, feature in enumerate(table.features):
        column = values[:, j]
        if feature.is_label:
            rare = np.flatnonzero(column == feature.other)
            if not len(rare):
                continue
            is_many = len(rare) >= max(MIN_HOLDERS, _POOLED_SHARE * len(column))
            if (column < feature.other).any() and not (is_many and feature.name in takes_text):
                column[rare] = _borrowed(table, j, rare, rng)
                folded.append(feature.name)
            else:
                pooled.append(feature.name)
        elif not np.isnan(column).all():
            low, high = safe_range(column, shared)
            if np.isnan(low):
                emptied.append(feature.name)
            elif (column < low).any() or (column > high).any():
                capped.append(feature.name)
            np.clip(column, low, high, out=column)
    few = f"fewer than {MIN_HOLDERS} {'people' if schema.entity else 'rows'}"
    notes = (
        *note_on(pooled, f"Labels held by {few} become {OTHER!r} in {{}}."),
        *note_on(folded, f"Labels held by {few} give way to common ones in {{}}."),
        *note_on(capped, f"Extremes reached by {few} are cut back in {{}}."),
        *note_on(emptied, f"Left empty, since {few} have a value: {{}}."),
    )
    return Protected(Encoded(table.features, values), notes)


def note_on(columns: Iterable[str], sentence: str) -> list[str]:
    """Put the columns' names into the sentence; with no columns there is nothing to say."""
    names = [repr(name) for name in columns]
    if len(names) > _LISTED + 1:
        names[_LISTED:] = [f"{len(names) - _LISTED} more columns"]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return [sentence.format(listed)] if names else []


def _borrowed(
    table: Encoded, column: int, rare: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each rare row the label of a row much like it, so that no odd pair is made."""
    feature: Feature = table.features[column]
    labels = table.values[:, column]
    donors = rng.choice(np.flatnonzero(labels < feature.other), (len(rare), _DONORS))
    likeness = np.zeros(donors.shape, np.int32)
    for values in table.values.T[table.is_label]:
        likeness += values[donors] == values[rare, None]
    return labels[donors[np.arange(len(rare)), likeness.argmax(axis=1)]]
