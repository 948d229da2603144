"""Choosing one of a column's symbols by a binary tree of yes/no choices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tabletwin.stats.compiling import kernel
from tabletwin.synthesis.generators.trees.smooth.mixture import Mixture

# The share of a smooth distribution that is given over to the column's own, so that no symbol is
# left with nothing but rounding error.
_FLOOR = 2e-6


@dataclass(frozen=True)
class SymbolTree:
    """Each branch parts a span of symbols at `middles[q]`: yes means that symbol or a later one.

    `follows[q, answer]` is the next branch, or `~symbol` once that is settled.
    """

    follows: np.ndarray
    masses: np.ndarray  # [branch, answer]: shares of the real rows
    spans: np.ndarray  # [branch, (first symbol, middle, end)]

    @classmethod
    def halving(cls, counts: np.ndarray, apart: int) -> Self:
        """Ask about the first `apart` symbols one by one, then halve the remaining mass."""
        before = np.append(0, np.cumsum(counts)) / counts.sum()
        pending = [(0, len(counts))] if len(counts) > 1 else []
        spans, follows = [], []
        for low, high in pending:
            middle = low + 1
            if low >= apart:
                half = (before[low] + before[high]) / 2
                middle += int(np.abs(before[low + 1 : high] - half).argmin())
            spans.append((low, middle, high))
            for start, end in ((low, middle), (middle, high)):
                follows.append(len(pending) if end - start > 1 else ~start)
                if end - start > 1:
                    pending.append((start, end))
        table = np.array(spans, np.int64).reshape(-1, 3)
        return cls(np.array(follows, np.int64).reshape(-1, 2), np.diff(before[table]), table)

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def middles(self) -> np.ndarray:
        return self.spans[:, 1].copy()

    @cached_property
    def shares(self) -> np.ndarray:
        """Each branch's share of yes among the real rows."""
        return self.masses[:, 1] / self.masses.sum(axis=1)

    @cached_property
    def floors(self) -> np.ndarray:
        return (_FLOOR * np.sqrt(self.masses)).astype(np.float32)


class TreeWalk:
    """Rows on their way down the branches, a level at a time, sorted by the branch at hand.

    `edges` holds the normal score at which each symbol starts, or NaN where it has none.
    """

    def __init__(
        self, branches: SymbolTree, rows: np.ndarray, mixture: Mixture | None, edges: np.ndarray
    ) -> None:
        self._branches, self._mixture = branches, mixture
        self._cuts = edges[branches.middles].astype(np.float32)
        self.rows = rows if len(branches) else rows[:0]
        self.at_branch = np.zeros(len(self.rows), np.int64)
        # Where the rows of each branch at hand start, and where the last one's end.
        self._bounds = np.array([0, len(self.rows)], np.uint64)
        # The mixture's mass below the start and below the end of each row's span.
        self._start = self._middle = np.zeros(len(self.rows), np.float32)
        self._end = np.ones(len(self.rows), np.float32)

    def spread(self, by_branch: np.ndarray) -> np.ndarray:
        """Give each row its branch's value."""
        bounds = self._bounds.view(np.int64)
        return by_branch[self.at_branch[bounds[:-1]]].astype(np.float32).repeat(np.diff(bounds))

    def smooth_odds(self) -> np.ndarray:
        """Return the odds of yes before any tree has its say. Call it once a level."""
        if self._mixture is None or np.isnan(self._cuts[self.at_branch[0]]):
            no, yes = self._branches.masses.T
            self._middle = self._start
            return self.spread(yes / no)
        self._middle = self._mixture.below(self.rows, self.spread(self._cuts))
        spans = self._start, self._middle, self._end
        return _odds(self._bounds, self.at_branch, self._branches.floors, *spans)

    def shift(self, odds: np.ndarray, damping: float) -> np.ndarray:
        """Move each branch's odds a Newton step towards its share. Return the steps, in logits."""
        steps = np.zeros(len(self._branches))
        _shift(self._bounds, self.at_branch, self._branches.shares, float(damping), odds, steps)
        return steps

    def advance(self, answers: np.ndarray, found: np.ndarray | None = None) -> None:
        """Go down a level. The rows that are thereby settled get their symbols in `found`."""
        level = self._bounds, self.at_branch, self.rows, self._start, self._middle, self._end
        found = np.empty(0, np.int64) if found is None else found
        self._bounds, self.at_branch, self.rows, self._start, self._end = _advance(
            *level, self._branches.follows, answers, found
        )


@kernel(fastmath=True, error_model="numpy")
def _odds(
    bounds: np.ndarray,
    at_branch: np.ndarray,
    floors: np.ndarray,
    start: np.ndarray,
    middle: np.ndarray,
    end: np.ndarray,
) -> np.ndarray:
    odds = np.empty(len(middle), np.float32)
    for run in range(len(bounds) - 1):
        branch = at_branch[bounds[run]]
        no, yes = floors[branch, 0], floors[branch, 1]
        for i in range(bounds[run], bounds[run + 1]):
            middle[i] = min(max(middle[i], start[i]), end[i])
            odds[i] = max(end[i] - middle[i], np.float32(0)) + yes
            odds[i] /= max(middle[i] - start[i], np.float32(0)) + no
    return odds


@kernel(fastmath=True, error_model="numpy")
def _shift(
    bounds: np.ndarray,
    at_branch: np.ndarray,
    shares: np.ndarray,
    damping: float,
    odds: np.ndarray,
    steps: np.ndarray,
) -> None:
    for run in range(len(bounds) - 1):
        branch, short, curvature = at_branch[bounds[run]], 0.0, damping
        for i in range(bounds[run], bounds[run + 1]):
            chance = odds[i] / (np.float32(1) + odds[i])
            short += shares[branch] - chance
            curvature += chance * (1.0 - chance)
        steps[branch] = min(max(short / curvature, -2.0), 2.0)
        factor = np.float32(np.exp(steps[branch]))
        for i in range(bounds[run], bounds[run + 1]):
            odds[i] *= factor


@kernel()
def _advance(
    bounds: np.ndarray,
    at_branch: np.ndarray,
    rows: np.ndarray,
    start: np.ndarray,
    middle: np.ndarray,
    end: np.ndarray,
    follows: np.ndarray,
    answers: np.ndarray,
    found: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Part each branch's rows by their answers. Children are numbered in their parents' order."""
    size, runs = len(rows), 0
    new_bounds, picked = np.zeros(2 * len(bounds), np.uint64), np.empty(size + 1, np.uint32)
    new_branch, new_rows = np.empty(size, np.int64), np.empty(size, np.int64)
    new_start, new_end = np.empty(size, np.float32), np.empty(size, np.float32)
    for run in range(len(bounds) - 1):
        for answer in range(2):
            first = last = new_bounds[runs]
            for i in range(bounds[run], bounds[run + 1]):
                picked[last] = i
                last += np.uint64(answers[i] == answer)
            child = follows[at_branch[bounds[run]], answer]
            if child < 0:
                for at in range(first, last if len(found) else first):
                    found[rows[picked[at]]] = ~child
            elif first < last:
                lows, highs = (middle, end) if answer else (start, middle)
                for at in range(first, last):
                    i = picked[at]
                    new_branch[at], new_rows[at] = child, rows[i]
                    new_start[at], new_end[at] = lows[i], highs[i]
                runs += 1
                new_bounds[runs] = last
    going = slice(new_bounds[runs])
    return (
        new_bounds[: runs + 1],
        new_branch[going],
        new_rows[going],
        new_start[going],
        new_end[going],
    )
