"""Takes rare labels and lone extremes out of the rows before any generator sees them."""

from collections.abc import Iterable

import numpy as np

from tabletwin.tables.encode import MIN_HOLDERS, OTHER, Encoded, safe_range
from tabletwin.tables.schema import Schema

# Below this share of rows, a stand-in label would stand out more than it tells.
_POOLED_SHARE = 0.005
_DONORS = 64
_MOST_NAMES, _EXAMPLES = 50, 10


def protect(
    table: Encoded, people: np.ndarray | None, schema: Schema, rng: np.random.Generator
) -> Encoded:
    """Clip every number. Rare labels stay pooled where they are many, and else give way."""
    values = table.values.copy(order="F")
    takes_text = {column.name for column in schema.columns if column.takes_any_text}
    for j, feature in enumerate(table.features):
        column = values[:, j]
        if not feature.is_label:
            np.clip(column, *safe_range(column, people), out=column)
            continue
        rare = np.flatnonzero(column == feature.other)
        is_many = len(rare) >= max(MIN_HOLDERS, _POOLED_SHARE * len(column))
        if feature.labels and len(rare) and not (is_many and feature.name in takes_text):
            column[rare] = _borrowed(table, j, rare, rng)
    return Encoded(table.features, values)


def protection_notes(
    real: Encoded, protected: Encoded, ranges: dict[str, tuple[float, float]], schema: Schema
) -> list[str]:
    """Say which of the table's own columns were changed, and how."""
    pooled, folded, capped, emptied = [], [], [], []
    for feature in real.features:
        name, values = feature.name, real[feature.name]
        if feature.is_label:
            if name in protected.names and (protected[name] == feature.other).any():
                pooled.append(name)
            elif (values == feature.other).any():
                folded.append(name)
        elif name in ranges:
            if (values < ranges[name][0]).any() or (values > ranges[name][1]).any():
                capped.append(name)
        elif not np.isnan(values).all():
            emptied.append(name)
    few = f"fewer than {MIN_HOLDERS} {'people' if schema.entity else 'rows'}"
    return [
        *note_on(pooled, f"Labels held by {few} become {OTHER!r} in {{}}."),
        *note_on(folded, f"Labels held by {few} give way to common ones in {{}}."),
        *note_on(capped, f"Extremes reached by {few} are cut back in {{}}."),
        *note_on(emptied, f"Left empty, since {few} have a value: {{}}."),
    ]


def note_on(columns: Iterable[str], sentence: str) -> list[str]:
    """Put the columns' names into the sentence; with no columns there is nothing to say."""
    names = [repr(name) for name in columns]
    if len(names) > _MOST_NAMES:
        names[_EXAMPLES:] = [f"{len(names) - _EXAMPLES} more columns"]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return [sentence.format(listed)] if names else []


def _borrowed(
    table: Encoded, column: int, rare: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each rare row the label of a row much like it, so that no odd pair is made."""
    feature = table.features[column]
    labels = table.values[:, column]
    donors = rng.choice(np.flatnonzero(labels < feature.other), (len(rare), _DONORS))
    likeness = np.zeros(donors.shape, np.int32)
    for values in table.values.T[table.is_label]:
        likeness += values[donors] == values[rare, None]
    return labels[donors[np.arange(len(rare)), likeness.argmax(axis=1)]]
