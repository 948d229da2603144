"""Ruling symbols out as a column is drawn, by the rules that tie it to an earlier one.

To reject a whole row would also bend every column that was drawn before.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from tabletwin.rules.base import Rule
from tabletwin.stats.compiling import kernel
from tabletwin.synthesis.generators.trees.symbols import Symbols
from tabletwin.tables.encoded import Encoded

_CERTAIN = 1e20


@dataclass(frozen=True)
class Exclusion:
    # The earlier column's position.
    earlier: int
    # For each of its bins, and last for missing, a bit for each symbol that may go with it.
    allowed: np.ndarray

    @classmethod
    def of(cls, rule: Rule, position: int, earlier: Symbols, own: Symbols) -> Self:
        """Two bins are kept apart if the rule is broken at all four corners."""
        is_broken = np.ones((len(earlier.bins) + 1, len(own.bins) + 1), dtype=bool)
        for down, across in product(_ends(earlier), _ends(own)):
            values = np.array([down.repeat(len(across)), np.tile(across, len(down))]).T
            corners = Encoded((earlier.feature, own.feature), values)
            is_broken &= rule.broken(corners).reshape(is_broken.shape)
        is_allowed = np.ones((len(is_broken), len(own.counts)), dtype=bool)
        is_allowed[:, own.apart :] = ~is_broken[:, :-1]
        if own.apart > len(own.repeats):
            is_allowed[:, 0] = ~is_broken[:, -1]
        return cls(position, as_bits(is_allowed))


def as_bits(marks: np.ndarray) -> np.ndarray:
    """Pack the last axis into 64-bit words."""
    padding = [(0, 0)] * (marks.ndim - 1) + [(0, -marks.shape[-1] % 64)]
    return np.packbits(np.pad(marks, padding), axis=-1, bitorder="little").view("<u8")


def is_set(bits: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    """Mark the rows that have their own symbol's bit."""
    words = bits[np.arange(len(symbols)), symbols // 64]
    return (words >> (symbols % 64).astype(np.uint64)) & np.uint64(1) > 0


@kernel()
def rule_out(
    odds: np.ndarray,
    rows: np.ndarray,
    at_branch: np.ndarray,
    spans: np.ndarray,
    allowed: np.ndarray,
) -> None:
    """Settle a row's answer where only one side of its branch has a symbol that it may take."""
    for i in range(len(rows)):
        first, middle, end = spans[at_branch[i]]
        may_be_yes = _any_set(allowed, rows[i], middle, end)
        if may_be_yes != _any_set(allowed, rows[i], first, middle):
            odds[i] = _CERTAIN if may_be_yes else 0


@kernel(inline="always")
def _any_set(bits: np.ndarray, row: int, start: int, end: int) -> bool:
    while start < end:
        width = min(64 - start % 64, end - start)
        if (bits[row, start // 64] >> np.uint64(start % 64)) << np.uint64(64 - width):
            return True
        start += width
    return False


def _ends(symbols: Symbols) -> list[np.ndarray]:
    bins = symbols.bins
    ends = [bins.lows] if (bins.lows == bins.highs).all() else [bins.lows, bins.highs]
    return [np.append(end, np.nan) for end in ends]
