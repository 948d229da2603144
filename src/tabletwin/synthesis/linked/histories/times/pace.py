"""The steps between a series' first and last time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.holders import are_enough, is_shared
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.synthesis.linked.histories.clock import Clock
from tabletwin.synthesis.linked.histories.columns import Columns, taken
from tabletwin.synthesis.linked.histories.parents import Parents
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.times.occasions import START, TIME, Occasions
from tabletwin.synthesis.linked.histories.trackers import Tracker
from tabletwin.tables.encoded import Feature
from tabletwin.tables.schema.columns import Kind

SPAN, STEP = "(span)", "(step)"
# The parent's tick by which times are best told, as a trial's visits are by its first day.
ORIGIN, FROM_ORIGIN = "(origin)", "(from the origin)"
_STEPS_AFTER, _LEFT, _USUAL = "(steps after)", "(time left)", "(usual step)"
_TICKS, _STRETCHES = Feature("", Kind.NUMBER, 1.0), 48


@dataclass(frozen=True)
class Pace(Tracker):
    """Knows the time that is left. The number of steps is settled, and the last takes the rest."""

    tag = "pace"
    clock: Clock
    # Stretches of the time from the origin, and the time that usually comes next after each.
    cuts: tuple[float, ...] = ()
    successors: tuple[float, ...] = ()

    @classmethod
    def learn(cls, clock: Clock, real: Occasions, above: Parents) -> Self:
        """A trial's visits keep to planned days, however late the one before was."""
        runs = real.of_parents
        now = real.ticks - above.columns[ORIGIN][runs.run]
        rows = np.flatnonzero((runs.after > 1) & ~np.isnan(now))
        now, then, people = now[rows], runs.following(now)[rows], above.people[runs.run[rows]]
        if not are_enough(people):
            return cls(STEP, clock)
        cuts = RealNumbers.of(_TICKS, now, people).cut_points(_STRETCHES)
        stretches = np.searchsorted(cuts, now, "right")
        middles = [np.median(then[stretches == at]).round() for at in range(len(cuts) + 1)]
        holders = [len(np.unique(people[then == middle])) for middle in middles]
        if not (is_usual := is_shared(holders)).any():
            return cls(STEP, clock)
        successors = np.array(middles)[is_usual][(np.cumsum(is_usual) - 1).clip(0)]
        return cls(STEP, clock, tuple(cuts.tolist()), tuple(successors.tolist()))

    @staticmethod
    def slots(runs: Runs, context: Columns) -> tuple[Runs, Columns]:
        """Return the steps that are drawn for these occasions, and what is known of each."""
        own = Runs(np.maximum(runs.sizes - 2, 0))
        place = {_STEPS_AFTER: own.after + 1.0, "(steps before)": own.before * 1.0}
        return own, taken(context, own.run) | place

    @property
    def needs(self) -> tuple[str, ...]:
        return START, SPAN, ORIGIN, _STEPS_AFTER

    def copies(self, feature: Feature) -> list[Feature]:
        return [replace(feature, name=name) for name in (TIME, _LEFT, FROM_ORIGIN, _USUAL)]

    def start(self, series: int) -> Columns:
        return {"passed": np.zeros(series)}

    def context(self, state: Columns, row: Columns) -> Columns:
        now, left = row[START] + state["passed"], row[SPAN] - state["passed"]
        found = {TIME: now, "(time passed)": now - row[START], FROM_ORIGIN: now - row[ORIGIN]}
        found |= {_LEFT: left, "(even step)": left / (row[_STEPS_AFTER] + 1)}
        if self.successors:
            stretches = np.searchsorted(self.cuts, found[FROM_ORIGIN], "right")
            found[_USUAL] = (np.array(self.successors)[stretches] - found[FROM_ORIGIN]).clip(1)
        return found | self.clock.calendar(now)

    def is_wrong(self, state: Columns, row: Columns, values: np.ndarray) -> np.ndarray:
        """A tick is left for each step that must still come."""
        return ~(values <= row[_LEFT] - row[_STEPS_AFTER])

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        # The first of so many points that fall evenly.
        instead = np.ceil((row[_LEFT] - row[_STEPS_AFTER]) * rng.beta(1, row[_STEPS_AFTER]))
        return np.where(self.is_wrong(state, row, values), instead, values).clip(1)

    def note(self, state: Columns, row: Columns) -> None:
        state["passed"] += row[self.column]
