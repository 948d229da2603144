"""Leaving out a long table's rows that break a rule, without moving any column's shares."""

import math
from dataclasses import dataclass

import numpy as np

from tabletwin.rules.kinds.empty_region import ForbiddenRegion
from tabletwin.synthesis.decoder import Decoder
from tabletwin.synthesis.effects.raking import raked
from tabletwin.synthesis.effects.selection import draw
from tabletwin.tables.encoded import Encoded

# A smaller loss of rows moves no share visibly, and fewer people cannot make up for one.
_LEAST_LOST, _LEAST_PEOPLE = 0.03, 200
_RATE, _RAKINGS, _BINS, _LONG_HISTORY = 0.6, 6, 16, 8


@dataclass(frozen=True)
class Sieve:
    """The regions are those that whole histories stray into. Single rows have others."""

    regions: tuple[ForbiddenRegion, ...] = ()
    # The share of a trial sample's rows that were left out.
    lost: float = 0.0

    def people_to_draw(self, people: int) -> int:
        is_raked = self.lost >= _LEAST_LOST and people >= _LEAST_PEOPLE
        return math.ceil(people / _RATE / (1 - self.lost)) if is_raked else people

    def broken(self, decoder: Decoder, rows: Encoded) -> np.ndarray:
        """The rows have their codes set aside."""
        rules = (*decoder.enforcer.without_regions().rules, *self.regions)
        marks = (rule.broken(rows) for rule in rules if rule.exact)
        return np.any([np.zeros(len(rows), bool), *marks], axis=0)


def kept_rows(
    rows: Encoded, person: np.ndarray, is_valid: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Mark the valid rows of some people, among whom shares and lengths are those of all rows."""
    whose = np.unique(person[is_valid], return_inverse=True)[1]
    sizes, codes = np.bincount(whose), _codes(rows)
    lengths = (np.bincount(one)[one].clip(0, _LONG_HISTORY) for one in (whose, person))
    own, like = map(np.column_stack, zip((codes[is_valid], codes), lengths, strict=True))

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(whose, values) / sizes

    start = np.full(len(whose), np.log(_RATE / (1 - _RATE)))
    logits, _ = raked(start, own, like, _RATE, _RAKINGS, lambda steps: means(steps)[whose])
    is_kept = is_valid.copy()
    is_kept[is_valid] = draw(means(logits), round(_RATE * len(sizes)), rng)[whose]
    return is_kept


def _codes(rows: Encoded) -> np.ndarray:
    """Number each column's categories or quantile bins. Zero is for a missing value."""
    codes = np.zeros(rows.values.shape, np.int64)
    for own, values, is_categorical in zip(
        codes.T, rows.values.T, rows.is_categorical, strict=True
    ):
        present = values[is_present := ~np.isnan(values)]
        if len(present) and not is_categorical:
            present = np.searchsorted(np.quantile(present, np.arange(1, _BINS) / _BINS), present)
        own[is_present] = present + 1
    return codes
