"""How much evidence makes a pattern a rule."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tabletwin.privacy.holders import are_enough
from tabletwin.tables.encoded import Encoded

# Real rows may break a rule at up to this rate,
MAX_BROKEN = 0.04
# and it still counts as exact at up to this one.
MAX_BROKEN_IF_EXACT = 0.0005
# Unrelated columns would break a rule at least this many times as often as the real rows do.
MIN_CONTRAST = 10
# A search of noise finds a rule with a chance of about exp(-this).
_CONFIDENCE = 8.0


def evidence_needed(tests: int) -> float:
    """The log-likelihood ratio that the best of so many candidates must reach."""
    return math.log(max(tests, 1)) + _CONFIDENCE


def evidence(seen: ArrayLike, expected: ArrayLike) -> np.ndarray:
    """The Poisson log-likelihood ratio for seeing so few violations; zero if they are not few."""
    seen, expected = np.asarray(seen), np.asarray(expected, dtype=float)
    return np.where(seen < expected, expected - seen + _times_log(seen, expected), 0.0)


def split_evidence(
    seen: ArrayLike, inside: ArrayLike, events: ArrayLike, rows: ArrayLike
) -> np.ndarray:
    """The log-likelihood ratio for `inside` of the `rows` holding only `seen` of the `events`."""
    seen, inside, events, rows = (np.asarray(n, dtype=float) for n in (seen, inside, events, rows))
    apart = _likelihood(seen, inside) + _likelihood(events - seen, rows - inside)
    gain = apart - _likelihood(events, rows)
    return np.where(seen * rows < inside * events, gain, 0.0)


def is_supported(seen: int, expected: float, rows: int, tests: int) -> bool:
    is_few = seen <= MAX_BROKEN * rows and seen * MIN_CONTRAST <= expected
    return bool(is_few and evidence(seen, expected) >= evidence_needed(tests))


def is_exact(broken: np.ndarray, people: np.ndarray) -> bool:
    """Whether a rule's exceptions are too few to keep. One person must not lift a rule."""
    return broken.sum() <= MAX_BROKEN_IF_EXACT * len(broken) or not are_enough(people[broken])


def some_rows(table: Encoded, most: int) -> Encoded:
    """Return at most `most` rows, the same ones every time."""
    if len(table) <= most:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), most, replace=False)))


def screening_rows(columns: int, most: int) -> int:
    """How many rows a first look at every pair of columns can afford."""
    return min(max(400_000_000 // max(columns, 1) ** 2, 128), most)


def _likelihood(events: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _times_log(events, rows) + _times_log(rows - events, rows)


def _times_log(count: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return count * np.log(np.maximum(count, 1e-9, dtype=float) / np.maximum(whole, 1e-9))
