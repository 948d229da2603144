"""Linking the rows that have one profile, despite a slip or a missing value in some of them."""

from collections.abc import Sequence

import numpy as np

from tabletwin.privacy.people.agreement import (
    Coded,
    are_established,
    chance_of_match,
    grouped_by,
    one_row_each,
    sizes_of,
)


def link_profiles(columns: Sequence[Coded]) -> np.ndarray:
    """Group the rows that agree in all of `columns`, and add those that differ in one."""
    groups = grouped_by(columns[0].codes + 1, *(one.codes for one in columns[1:]))
    rows = one_row_each(groups)[are_established(sizes_of(groups))]
    chances = np.array([chance_of_match(one.take(rows)) for one in columns])
    # What is left of a profile with missing values may fit many people.
    is_missing = np.array([one.codes < 0 for one in columns])
    namesakes = len(rows) * np.exp(np.log(chances) @ ~is_missing)
    is_vague = is_missing.any(axis=0) & (namesakes > 0.2)
    groups = grouped_by(np.where(is_vague, len(groups) + np.arange(len(groups)), groups))

    rows, sizes = one_row_each(groups), sizes_of(groups)
    # Each group joins at most one larger one, so a slip never ties two people together.
    order = np.argsort(sizes, kind="stable")
    rows, sizes, rank = rows[order], sizes[order], np.argsort(order)
    joined = np.arange(len(rows))
    for index in range(len(columns)):
        rest = [one.codes[rows] for one in columns if one is not columns[index]]
        chance = float(np.delete(chances, index).prod())
        joined = np.maximum(joined, _larger_alike(grouped_by(*rest), sizes, chance))
    while (joined[joined] != joined).any():
        joined = joined[joined]
    return joined[rank[groups]]


def _larger_alike(alike: np.ndarray, sizes: np.ndarray, chance: float) -> np.ndarray:
    """Return for each group, of rising size, the largest that is `alike`, unless that is luck."""
    own = np.arange(len(sizes))
    largest = np.zeros(alike.max(initial=-1) + 2, int)
    np.maximum.at(largest, alike, own)
    target = np.where(alike >= 0, largest[alike], own)
    is_established = are_established(sizes)
    is_target = is_established & (sizes > 1)
    namesakes = is_target.sum() * chance
    # Where namesakes are likely, a group of some size is another person.
    is_rare = namesakes * is_established.sum() < 1
    is_open = is_rare | (sizes <= np.maximum(sizes[target] / 4, 1))
    joins = (target > own) & is_target[target] & is_open
    is_clear = joins.sum() >= 1.5 + 2 * namesakes * (is_open & is_established).sum()
    return np.where(joins, target, own) if is_clear and namesakes < 0.5 else own
