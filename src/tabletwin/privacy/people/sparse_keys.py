"""A key that is written on a person's first row and left blank below, as in a spreadsheet."""

import numpy as np

from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.privacy.people.traits import Trait, Traits, Verdict

# How many standard errors a difference must span.
_CLEAR = 4.5
_FEWEST = 10


def weigh_sparse_key(one: CodedColumn, compared: list[CodedColumn]) -> Verdict:
    """Tell such a key from an identifier that some people merely lack."""
    written, rows = one.cells.count(), len(one.cells)
    is_sparse = _FEWEST <= written <= rows - _FEWEST and len(one.distinct) >= 0.95 * written
    if not (is_sparse and one.could_be_a_key):
        return Verdict.CATEGORY
    starts = one.codes >= 0
    others = [other for other in compared if other is not one]
    if any(_restarts(other, starts) for other in others):
        return Verdict.PERSON
    if not starts[0] or written > 0.7 * rows:
        return Verdict.CATEGORY
    if _are_evenly_spaced(starts):
        return Verdict.PERSON
    beside = [other for other in others if ((other.codes >= 0) == starts).mean() >= 0.97]
    traits = Traits.of(one.codes, beside)
    if traits.is_demographic and Trait.TWO_VALUED in traits:
        return Verdict.PERSON
    return Verdict.DOUBT if traits.is_demographic or one.heading.is_person else Verdict.CATEGORY


def _restarts(other: CodedColumn, starts: np.ndarray) -> bool:
    """Whether a column stays or rises from row to row, except where the key is written."""
    before, after = other.codes[:-1], other.codes[1:]
    is_known = (before >= 0) & (after >= 0)
    inside, across = is_known & ~starts[1:], is_known & starts[1:]
    if min(inside.sum(), across.sum()) < _FEWEST - 1:
        return False
    for goes_on in (after == before, after > before)[: 1 + (other.numbers is not None)]:
        share = goes_on[is_known].mean()
        error = np.sqrt(share * (1 - share) * (1 / inside.sum() + 1 / across.sum()))
        within = goes_on[inside].mean()
        if within >= 0.85 and within - goes_on[across].mean() > max(_CLEAR * error, 0.2):
            return True
    return False


def _are_evenly_spaced(starts: np.ndarray) -> bool:
    """Whether the runs vary far less in length than cells missing at random would make them."""
    runs = np.diff(np.flatnonzero(starts), append=len(starts))
    geometric = runs.mean() * (runs.mean() - 1)
    return bool(runs.var() < geometric * np.exp(-_CLEAR * np.sqrt(8 / len(runs))) * 0.8)
