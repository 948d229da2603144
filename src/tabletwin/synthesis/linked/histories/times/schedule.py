"""The times that follow no other table and no calendar.

First come the number of occasions and the first and last time, and then the steps between them.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tabletwin.synthesis.linked.histories.anchors import Anchor, anchors_for
from tabletwin.synthesis.linked.histories.clock import Clock
from tabletwin.synthesis.linked.histories.columns import Columns, as_table, whole_numbers
from tabletwin.synthesis.linked.histories.parents import Parents
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.series import Series, memories
from tabletwin.synthesis.linked.histories.times.anchored_numbers import AnchoredNumber, Reading
from tabletwin.synthesis.linked.histories.times.occasions import START, Ends, Occasions
from tabletwin.synthesis.linked.histories.times.pace import SPAN, STEP, Pace

_FEW, _ROOM = "(none, one or more)", "(room)"
_COUNTS = whole_numbers(_FEW, _ROOM, START, SPAN, STEP)


@dataclass(frozen=True)
class Counts:
    """How many occasions each parent has: none, one or more, and then how many more."""

    few: AnchoredNumber
    several: AnchoredNumber

    @classmethod
    def fit(
        cls, runs: Runs, above: Parents, room: Columns, given: Columns, rng: np.random.Generator
    ) -> Self:
        """`room` is known before all else, and `given` once the first and last time are."""
        counts = runs.sizes.astype(np.float64)
        anchors = [Anchor(SPAN)] * (SPAN in given) + list(
            anchors_for(_COUNTS[_FEW], above.features)
        )
        several = np.where(counts > 1, counts, np.nan)
        return cls(
            _fit(counts.clip(0, 2), [], _rounded, room, above, rng),
            _fit(several, anchors, _rounded, given, above, rng),
        )

    def draw_few(self, above: Parents, room: Columns, rng: np.random.Generator) -> np.ndarray:
        one = np.ones(len(above.people))
        drawn = self.few.draw(_rounded, above.columns | room, one > 0, (0 * one, 2 * one), rng)
        return np.nan_to_num(drawn)

    def draw(
        self, context: Columns, few: np.ndarray, most: np.ndarray, rng: np.random.Generator
    ) -> Runs:
        drawn = self.several.draw(_rounded, context, few > 1, (np.full(len(few), 2), most), rng)
        return Runs(np.where(np.isnan(drawn), np.minimum(few, most), drawn).astype(np.int64))


@dataclass(frozen=True)
class Schedule:
    counts: Counts
    start: AnchoredNumber
    end: AnchoredNumber
    steps: Series

    @classmethod
    def fit(
        cls, real: Occasions, clock: Clock, above: Parents, ends: Ends, rng: np.random.Generator
    ) -> Self:
        runs, (low, high), read = real.of_parents, ends, partial(in_ticks, clock)
        first, last = runs.first(real.ticks), runs.last(real.ticks)
        times = list(anchors_for(clock.feature, above.features))
        given = {_ROOM: high - low, _FEW: runs.sizes.clip(0, 2) * 1.0}
        start = _fit(first, times, read, given, above, rng)
        given = {START: first, _ROOM: high - first}
        later = np.where(runs.sizes > 1, last, np.nan)
        end = _fit(later, [Anchor(START), *times], read, given, above, rng)
        given[SPAN] = last - first
        counts = Counts.fit(runs, above, _room(clock, start, end, above, ends), given, rng)
        slots, scene = Pace.slots(runs, above.columns | given)
        steps, known = runs.following(real.ticks) - real.ticks, {**above.features, **_COUNTS}
        table = as_table({STEP: steps[runs.after > 1]}, known, above.people[slots.run])
        trackers = [*memories(table), Pace.learn(clock, real, above)]
        return cls(counts, start, end, Series.fit(table, slots, scene, known, trackers, rng))

    def draw(
        self, clock: Clock, above: Parents, ends: Ends, most: int, rng: np.random.Generator
    ) -> Occasions:
        context, (low, high), read = above.columns, ends, partial(in_ticks, clock)
        few = self.counts.draw_few(above, _room(clock, self.start, self.end, above, ends), rng)
        first = self.start.draw(read, context | {_ROOM: high - low, _FEW: few}, few > 0, ends, rng)
        context = context | {START: first, _ROOM: high - first}
        last = self.end.draw(read, context, few > 1, (first + 1, high), rng)
        span = context[SPAN] = last - first
        # Either time is missing where a parent has no room for it.
        few = 2.0 - np.isnan(first) - np.isnan(last)
        runs = self.counts.draw(context, few, np.fmin(span + 1, most), rng)
        slots, scene = Pace.slots(runs, context)
        ticks = np.where(runs.before > 0, span[runs.run], 0)
        steps = self.steps.draw(slots, scene, rng)[STEP]
        ticks[(runs.before > 0) & (runs.after > 0)] = slots.running_sums(steps)
        return Occasions.of(runs, ticks + first[runs.run])


def in_ticks(clock: Clock, anchor: Anchor, context: Columns) -> np.ndarray:
    return context[START] if anchor.source == START else clock.ticks(anchor.at(context))


def _rounded(anchor: Anchor, context: Columns) -> np.ndarray:
    return np.rint(anchor.at(context))


def _fit(
    values: np.ndarray,
    anchors: list[Anchor],
    read: Reading,
    given: Columns,
    above: Parents,
    rng: np.random.Generator,
) -> AnchoredNumber:
    known = {**above.features, **_COUNTS}
    return AnchoredNumber.fit(
        values, anchors, read, above.columns | given, given, known, above, rng
    )


def _room(
    clock: Clock, start: AnchoredNumber, end: AnchoredNumber, above: Parents, ends: Ends
) -> Columns:
    """Say how much time a parent has for rows, which decides whether it has several."""
    found = {_ROOM: ends[1] - ends[0]}
    if start.anchor and end.anchor and end.anchor.source != START:
        first, last = (in_ticks(clock, one, above.columns) for one in (start.anchor, end.anchor))
        found[SPAN] = last - first
    return found
