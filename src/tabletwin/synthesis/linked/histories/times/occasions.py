"""Rows of one parent at one time are an occasion."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from tabletwin.synthesis.linked.histories.clock import Clock
from tabletwin.synthesis.linked.histories.columns import Columns, taken
from tabletwin.synthesis.linked.histories.runs import Runs

START, TIME, SINCE_START = "(start)", "(time)", "(since the start)"
OCCASIONS, BEFORE, AFTER = "(occasions)", "(occasions before)", "(occasions after)"
SINCE, UNTIL = "(since the last time)", "(until the next time)"
# Each parent's first and last tick that is allowed.
Ends = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Occasions:
    # The occasions of each parent, the rows of each occasion, and each occasion's tick.
    of_parents: Runs
    rows: Runs
    ticks: np.ndarray
    # What the timeline knows of each row, such as the standing order that it is a part of.
    marks: Columns = field(default_factory=dict)

    @classmethod
    def of(cls, runs: Runs, ticks: np.ndarray, marks: Columns | None = None) -> Self:
        """`ticks` go by row."""
        rows = Runs.of_equal(runs.run, ticks)
        counts = np.bincount(runs.run[rows.starts], minlength=len(runs.sizes))
        return cls(Runs(counts), rows, ticks[rows.starts], marks or {})

    @classmethod
    def at(cls, parents: np.ndarray, ticks: np.ndarray, count: int) -> Self:
        """Return an occasion of one row for each distinct pair, of `count` parents in all."""
        order = np.lexsort((ticks, parents))
        firsts = order[Runs.of_equal(parents[order], ticks[order]).starts]
        runs = Runs(np.bincount(parents[firsts], minlength=count))
        return cls(runs, Runs(np.ones(len(firsts), np.int64)), ticks[firsts])

    @property
    def runs(self) -> Runs:
        """The rows of each parent."""
        parents = self.of_parents
        return Runs(np.bincount(parents.run, self.rows.sizes, len(parents.sizes)).astype(np.int64))

    def where(self, is_kept: np.ndarray) -> Self:
        """Keep the marked rows."""
        runs, rows = self.runs, np.flatnonzero(is_kept)
        kept = Runs(np.bincount(runs.run[rows], minlength=len(runs.sizes)))
        return self.of(kept, self.ticks[self.rows.run[rows]], taken(self.marks, rows))

    def is_among(self, other: "Occasions") -> np.ndarray:
        """Mark the occasions that the same parent has in `other` too."""
        own, theirs = (one.of_parents.run + 1j * one.ticks for one in (self, other))
        return np.isin(own, theirs)

    def described(self, clock: Clock | None) -> Columns:
        """Return each occasion's place in its series."""
        runs, ticks = self.of_parents, self.ticks
        found = {OCCASIONS: runs.sizes[runs.run], BEFORE: runs.before, AFTER: runs.after}
        if clock:
            found |= {TIME: ticks, START: runs.first(ticks)[runs.run]} | clock.calendar(ticks)
            found |= {SINCE: ticks - runs.previous(ticks), UNTIL: runs.following(ticks) - ticks}
            found[SINCE_START] = ticks - found[START]
            found["(until the end)"] = runs.last(ticks)[runs.run] - ticks
        return {name: values.astype(np.float64) for name, values in found.items()}
