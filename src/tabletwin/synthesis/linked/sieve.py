"""Leaving out a long table's rows that break a rule, without moving any column's shares."""

import math
from dataclasses import dataclass

import numpy as np

from tabletwin.rules.kinds.empty_region import ForbiddenRegion
from tabletwin.synthesis.decoder import Decoder
from tabletwin.synthesis.effects.raking import LEAST_LOST, binned, cuts_of, raked
from tabletwin.synthesis.effects.selection import draw
from tabletwin.tables.encoded import Encoded

# Fewer people cannot make up for a loss of rows.
_LEAST_PEOPLE = 200
_RATE, _RAKINGS, _LONG_HISTORY = 0.6, 6, 8


@dataclass(frozen=True)
class Sieve:
    """The regions are those that whole histories stray into. Single rows have others."""

    regions: tuple[ForbiddenRegion, ...] = ()
    # The share of a trial sample's rows that were left out.
    lost: float = 0.0

    def people_to_draw(self, people: int) -> int:
        is_raked = self.lost >= LEAST_LOST and people >= _LEAST_PEOPLE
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
    sizes, codes = np.bincount(whose), binned(rows.values, cuts_of(rows))
    lengths = (np.bincount(one)[one].clip(0, _LONG_HISTORY) for one in (whose, person))
    own, like = map(np.column_stack, zip((codes[is_valid], codes), lengths, strict=True))

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(whose, values) / sizes

    start = np.full(len(whose), np.log(_RATE / (1 - _RATE)))
    logits, _ = raked(start, own, like, _RATE, _RAKINGS, lambda steps: means(steps)[whose])
    is_kept = is_valid.copy()
    is_kept[is_valid] = draw(means(logits), round(_RATE * len(sizes)), rng)[whose]
    return is_kept
