"""Rows that are copies of each other, in more detail than chance explains."""

import numpy as np
import polars as pl

from tabletwin.privacy.people import grouping
from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.tables.schema.columns import Role

_COLUMNS = 8
# A row singles out a person if the table is expected to hold at most this many others like it.
_CHANCE_MATCHES = 0.02
_FALSE_DISCOVERIES = 0.01


def find_copies(columns: list[CodedColumn]) -> np.ndarray:
    """Group the rows that are one person's copies. One key may differ between them."""
    modelled = [one for one in columns if one.column.kind.is_modelled]
    alone = np.full(len(columns[0].cells), -1)
    if len(modelled) < 2:
        return alone
    keys = (one for one in columns if one.column.role is Role.KEY)
    counter = max(keys, key=lambda one: one.cells.n_unique(), default=None)
    hashes = pl.DataFrame([one.cells for one in columns if one is not counter]).hash_rows()
    if hashes.n_unique() == len(hashes):
        return alone
    groups = np.unique(hashes.to_numpy(), return_inverse=True)[1]
    sizes = grouping.sizes(groups)
    detailed = sorted(modelled, key=lambda one: -one.cells.n_unique())[:_COLUMNS]
    if len(sizes) < grouping.MANY or _is_catalogue(detailed, sizes):
        return alone
    # A row that fills much of the table is its mode.
    repeated = np.flatnonzero((sizes > 1) & (sizes <= len(groups) / 3))
    copies = sizes[repeated]
    chance_matches = _expected_matches(detailed, grouping.first_rows(groups), repeated, copies)
    is_person = np.zeros(len(sizes), bool)
    is_person[repeated] = (chance_matches <= _CHANCE_MATCHES) & _are_significant(
        np.minimum(chance_matches, 1) ** (copies - 1), len(sizes)
    )
    return np.where(is_person[groups], groups, -1)


def _is_catalogue(columns: list[CodedColumn], sizes: np.ndarray) -> bool:
    """Whether the rows mostly repeat, and hold only a category and what follows from it."""
    if (sizes == 1).sum() >= (sizes.sum() - sizes.max()) / 2:
        return False
    finest = [one for one in columns if len(one.distinct) >= 0.9 * len(sizes)]
    is_named = any(one.is_words or one.is_headed_as_category for one in finest)
    return is_named or len(columns) < 3 + any(one.column.kind.is_categorical for one in finest)


def _expected_matches(
    columns: list[CodedColumn], distinct: np.ndarray, repeated: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """Estimate from the other rows how many rows like each repeated one chance would give.

    Each value counts at its likeliest given any one earlier column, so that columns that go
    together are not taken for separate coincidences.
    """
    rows, others = distinct[repeated], len(columns[0].cells) - copies
    expected = others.astype(float)
    for index, one in enumerate(columns):
        # Good and Turing's count for a value that no other row has.
        _, once, twice = np.bincount(np.bincount(one.codes[distinct] + 1), minlength=3)[:3]
        unseen = min((2 * twice + 1) / max(once, 1), 1)
        share = (_sharing(one.codes + 1, rows) - copies + unseen) / (others + 1)
        likeliest = share
        for earlier in columns[:index]:
            given = _sharing(earlier.codes + 1, rows) - copies
            both = _sharing(grouping.split(earlier.codes + 1, one.codes), rows) - copies
            likeliest = np.maximum(likeliest, (both + share) / (given + 1))
        cells = one.cells.gather(rows)
        is_blank = (cells == 0).fill_null(True) if one.column.kind.is_ordered else cells.is_null()
        expected *= np.where(is_blank.to_numpy(), 1, likeliest)
    return expected


def _sharing(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.bincount(codes)[codes[rows]]


def _are_significant(chances: np.ndarray, tests: int) -> np.ndarray:
    """Benjamini and Hochberg's rule, where the tests that are not listed found nothing."""
    ordered = np.sort(chances)
    passing = ordered[ordered <= _FALSE_DISCOVERIES * np.arange(1, len(ordered) + 1) / tests]
    return chances <= passing.max(initial=-1)
