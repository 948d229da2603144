"""Takes what too few people have out of the rows, before any generator sees them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tabletwin.privacy.holders import FEW_PEOPLE, are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.tables.encoded import OTHER, Encoded
from tabletwin.tables.schema.columns import Schema
from tabletwin.wording import quoted

# Below this share of rows, a pooled category would stand out more than it tells.
_POOLED_SHARE = 0.005
_DONORS = 64
_MOST_NAMES, _EXAMPLES = 50, 10


def protect(table: Encoded, schema: Schema, rng: np.random.Generator) -> Encoded:
    """Cap every number, and pool or replace rare categories. A missing value can be rare too."""
    values, people = table.values.copy(order="F"), table.people
    takes_text = {column.name for column in schema.columns if column.takes_any_text}
    for feature, column in zip(table.features, values.T, strict=True):
        is_missing, is_rare = np.isnan(column), np.zeros(len(column), dtype=bool)
        if not are_enough(people[~is_missing]):
            column[:] = np.nan
            continue
        if not feature.is_categorical:
            np.clip(column, *RealNumbers.of(feature, column, people).bounds, out=column)
        elif feature.categories:
            is_rare = column == feature.other
            is_many = is_rare.mean() >= _POOLED_SHARE and are_enough(people[is_rare])
            is_rare &= not (is_many and feature.name in takes_text)
        rows = np.flatnonzero(is_rare if are_enough(people[is_missing]) else is_rare | is_missing)
        if len(rows):
            column[rows] = column[_donors(table, rows, ~is_missing & ~is_rare, rng)]
    return replace(table, values=values)


def protection_notes(real: Encoded, protected: Encoded) -> list[str]:
    """Say what was changed. A column is not named for the sake of a few people's values."""
    pooled, replaced, empty = list[str](), list[str](), list[str]()
    for feature in real.features:
        name, values = feature.name, real[feature.name]
        if not are_enough(real.people[~np.isnan(values)]):
            empty.append(name)
        elif feature.is_categorical and are_enough(real.people[values == feature.other]):
            is_pooled = name in protected.names and (protected[name] == feature.other).any()
            (pooled if is_pooled else replaced).append(name)
    return [
        f"Categories that {FEW_PEOPLE} hold never appear, and numbers and dates are capped "
        "(winsorised) at round values.",
        *note_on(pooled, f"Rare categories are pooled as {OTHER!r} in {{}}."),
        *note_on(replaced, "Rare categories are replaced by common ones in {}."),
        *note_on(empty, f"Empty, since {FEW_PEOPLE} have a value: {{}}."),
    ]


def note_on(columns: Iterable[str], sentence: str) -> list[str]:
    """Put the columns' names into the sentence; with no columns there is nothing to say."""
    names = list(columns)
    most = _EXAMPLES if len(names) > _MOST_NAMES else _MOST_NAMES
    return [sentence.format(quoted(names, most))] if names else []


def _donors(
    table: Encoded, rows: np.ndarray, may_give: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Find for each row another much like it, so that taking its value makes no odd pair."""
    donors = rng.choice(np.flatnonzero(may_give), (len(rows), _DONORS))
    likeness = np.zeros(donors.shape, np.int32)
    for j in np.flatnonzero(table.is_categorical):
        likeness += table.values[donors, j] == table.values[rows, j, None]
    return donors[np.arange(len(rows)), likeness.argmax(axis=1)]
