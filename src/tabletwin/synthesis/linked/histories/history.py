"""The model of one child table: its timeline, and then its rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.kinds.missing import Predicate
from tabletwin.synthesis.linked.histories.anchors import Window
from tabletwin.synthesis.linked.histories.childless import find_childless, may_have_rows
from tabletwin.synthesis.linked.histories.clock import Clock
from tabletwin.synthesis.linked.histories.columns import (
    Columns,
    as_table,
    by_name,
    columns_of,
    taken,
)
from tabletwin.synthesis.linked.histories.parents import Companion, Parents, Stay
from tabletwin.synthesis.linked.histories.row_rules import RANK, ROWS_BEFORE
from tabletwin.synthesis.linked.histories.rows import RowModel
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.scene import Scene
from tabletwin.synthesis.linked.histories.series import Series, memories
from tabletwin.synthesis.linked.histories.times.occasions import Occasions
from tabletwin.synthesis.linked.histories.times.recurrences import find_streams
from tabletwin.synthesis.linked.histories.times.schedule import Counts
from tabletwin.synthesis.linked.histories.times.timeline import Setting, Timeline
from tabletwin.synthesis.pipeline import Pipeline
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

# Past these, more rows cost time and teach little. Few people are all needed, however long.
_MAX_ROWS, _MAX_CELLS, _LEAST_PEOPLE = 100_000, 1_000_000, 200
# Each row of a history is a step of its own when drawing, of some milliseconds.
LONGEST_HISTORY = 5000
_UNDATED = Feature("(undated)", Kind.BOOLEAN, categories=("no", "yes"))
_TIME_OF_DAY, _PARENT, _IS_BROKEN = "(time of day)", "(parent)", "(is broken)"
# Histories that miss an aim are drawn again, in several copies where they are few.
_ROUNDS, _MOST_TURNS, _MOST_COPIES, _SPARE_ROWS = 3, 400, 12, 30_000
_FEW_FAULTS, _LENGTH_PRICE = 0.003, 0.4


@dataclass(frozen=True)
class History:
    features: tuple[Feature, ...]
    most_rows: int
    # A table has the one or, if it has no order, the other.
    timeline: Timeline | None
    counts: Counts | None
    # Where the timeline counts days, and the rows have a time of day too.
    times_of_day: Series | None
    stays: tuple[Stay, ...]
    rows: RowModel
    childless: tuple[Predicate, ...]

    @classmethod
    def fit(
        cls,
        pipeline: Pipeline,
        real: Encoded,
        owners: np.ndarray,
        time: str | None,
        above: Parents,
        stays: tuple[Stay, ...],
        is_counted: bool,
    ) -> Self:
        """`owners` holds each row's parent, or -1. Rows of one time keep their order."""
        rng, features = pipeline.rng, real.features
        ordered = np.lexsort((real[time] if time else 0 * owners, owners))[(owners < 0).sum() :]
        every = Runs(np.bincount(owners[ordered], minlength=len(above.people)))
        childless = find_childless(every.sizes, above)
        above = replace(above, order=above.order[may_have_rows(childless, above)[above.order]])
        parents, sizes = _chosen(every.sizes, above, len(features), rng)
        runs, above = Runs(sizes), above.take(parents)
        real = real.take(ordered[every.starts[parents][runs.run] + runs.before])
        columns, known = columns_of(real), dict(above.features)
        timeline, counts, times_of_day, own = None, None, None, []
        series, occasions = Runs.of_equal(real.people), Occasions.of(runs, runs.before * 1.0)
        if time is None:
            counts, scene = Counts.fit(runs, above, {}, {}, rng), _scene(None, occasions, above)
        else:
            values, stated = columns.pop(time), {one: known[one] for one in above.stated}
            scene = taken({name: above.columns[name] for name in stated}, runs.run)
            clock = Clock.learn(real.feature(time), values, real.people, _gaps(values, runs, scene))
            window = Window.learn(clock.feature, values, scene, stated, real.people)
            # Rows without a time come last, and stand at the last time that is known.
            times = runs.latest_present(values)
            times[np.isnan(times)] = np.nanquantile(times, 0.5, method="lower")
            if np.isnan(values).any():
                columns[_UNDATED.name] = np.isnan(values) * 1.0
            occasions = Occasions.of(runs, clock.ticks(times))
            occasions = replace(occasions, marks=find_streams(real, occasions, clock))
            companion = Companion.choose(above.siblings, real, runs.run, clock)
            setting = Setting.learn(occasions, clock, window, companion, above)
            timeline = Timeline.fit(occasions, setting, above, rng)
            own, scene = [time, _next(clock)], _scene(timeline, occasions, above)
            known |= by_name(replace(clock.feature, name=name) for name in own)
            known |= timeline.features(above)
            if clock.has_time_of_day:
                feature = Feature(_TIME_OF_DAY, Kind.NUMBER, clock.feature.step)
                table = as_table({feature.name: times % DAY}, by_name([feature]), real.people)
                times_of_day = Series.fit(table, series, scene, known, memories(table), rng)
            scene |= _timed(clock, times, runs, stays, above)
            known |= by_name(one.feature for one in stays)
        table = as_table(columns, by_name([*features, _UNDATED]), real.people)
        columns_above = [*(one.feature.name for one in stays), *above.stated]
        seen = Scene(occasions, series, scene, known, own, columns_above, is_counted)
        rows = RowModel.fit(pipeline, table, seen)
        most = int(sizes.max())
        return cls(features, most, timeline, counts, times_of_day, stays, rows, childless)

    @property
    def time(self) -> str | None:
        return self.timeline.setting.clock.feature.name if self.timeline else None

    @property
    def texts(self) -> list[str]:
        window = self.timeline.setting.window.texts if self.timeline else ()
        absent = (f"there are no rows where {one.text}" for one in self.childless)
        return [*window, *absent, *self.rows.texts]

    def draw(
        self, above: Parents, rng: np.random.Generator, *, keeps_all: bool = False
    ) -> tuple[Encoded, np.ndarray]:
        """Return rows in the order of their parents and times, and each one's parent."""
        parents = np.flatnonzero(may_have_rows(self.childless, above))
        if not len(parents):
            return Encoded(self.features, np.empty((0, len(self.features))), parents), parents
        above = above.take(parents) if self.childless else above
        drawn, missed = self._attempt(above, rng)
        is_often = self.rows.often_missed(missed)
        faults = missed[is_often].any(axis=0)
        # A round takes a turn for each row of the longest history, however few people it is for.
        for _ in range(min(_MOST_TURNS // self.most_rows, _ROUNDS)):
            if faults.sum() <= _FEW_FAULTS * len(faults):
                break
            drawn, faults = self._bettered(drawn, faults, is_often, above, rng)
        rows = taken(drawn, np.flatnonzero(~drawn[_IS_BROKEN] | keeps_all))
        rows = self.rows.recounted(rows, Runs.of_equal(rows[_PARENT]))
        columns = {feature.name: rows[feature.name] for feature in self.features}
        owners = parents[rows[_PARENT]]
        return as_table(columns, by_name(self.features), owners), owners

    def _bettered(
        self,
        drawn: Columns,
        faults: np.ndarray,
        is_often: np.ndarray,
        above: Parents,
        rng: np.random.Generator,
    ) -> tuple[Columns, np.ndarray]:
        """Draw whole histories again for the people with a faulty row, and keep each one's best."""
        whose, count = above.people[drawn[_PARENT]], above.people.max() + 1
        parents = np.flatnonzero(np.isin(above.people, whose[faults]))
        copies = int(np.clip(_SPARE_ROWS // np.isin(whose, whose[faults]).sum(), 1, _MOST_COPIES))
        copy, parents = np.repeat(np.arange(1, copies + 1), len(parents)), np.tile(parents, copies)
        people = copy * count + above.people[parents]
        more, missed = self._attempt(replace(above.take(parents), people=people), rng)
        whose, more[_PARENT] = np.append(whose, people[more[_PARENT]]), parents[more[_PARENT]]
        drawn = {name: np.append(values, more[name]) for name, values in drawn.items()}
        faults = np.append(faults, missed[is_often].any(axis=0))
        sizes, wrong = (
            np.bincount(whose, one, (copies + 1) * count).reshape(-1, count)
            for one in (None, faults)
        )
        # An empty history breaks no rule, so another length has its price.
        best = (wrong + _LENGTH_PRICE * np.abs(sizes - sizes[0])).argmin(axis=0)
        rows = np.flatnonzero(best[whose % count] == whose // count)
        rows = rows[np.argsort(drawn[_PARENT][rows], kind="stable")]
        return taken(drawn, rows), faults[rows]

    def _attempt(self, above: Parents, rng: np.random.Generator) -> tuple[Columns, np.ndarray]:
        """Return rows with their parents, and which of them miss each aim."""
        occasions, plan = self._occasions(above, rng), self.timeline and self.timeline.setting
        runs, scene = occasions.runs, _scene(self.timeline, occasions, above)
        series = Runs.of_equal(above.people[runs.run])
        if plan:
            times = plan.clock.times(occasions.ticks)[occasions.rows.run]
            if self.times_of_day:
                times += np.nan_to_num(self.times_of_day.draw(series, scene, rng)[_TIME_OF_DAY])
                times = times[np.lexsort((times, runs.run))]
                low, high = plan.window.ends(scene, len(times))
                times = np.maximum(np.minimum(times, high), low)
            scene |= _timed(plan.clock, times, runs, self.stays, above)
        rows, is_broken = self.rows.draw(series, scene, rng)
        if self.time:
            rows[self.time] = np.where(rows.get(_UNDATED.name, 0) == 1, np.nan, scene[self.time])
        return rows | {_PARENT: runs.run, _IS_BROKEN: is_broken}, self.rows.missed(
            scene | rows, is_broken
        )

    def _occasions(self, above: Parents, rng: np.random.Generator) -> Occasions:
        if self.timeline:
            return self.timeline.draw(above, self.most_rows, rng)
        assert self.counts
        few = self.counts.draw_few(above, {}, rng)
        runs = self.counts.draw(above.columns, few, np.full(len(few), self.most_rows), rng)
        return Occasions.of(runs, runs.before * 1.0)


def _chosen(
    sizes: np.ndarray, above: Parents, width: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the parents to learn from, and how many of each one's first rows."""
    parents, people = above.order, above.people[above.order]
    rows = np.bincount(people, sizes[parents])
    shuffled, most = rng.permutation(len(rows)), min(_MAX_ROWS, _MAX_CELLS // max(width, 1))
    is_taken = np.empty(len(rows), bool)
    is_taken[shuffled] = np.cumsum(rows[shuffled] + 0.5) <= most
    is_taken[shuffled] |= np.cumsum(rows[shuffled] > 0) <= _LEAST_PEOPLE
    parents, people = parents[is_taken[people]], people[is_taken[people]]
    # A very long history is an extreme like any other.
    lengths = RealNumbers.of(Feature("", Kind.NUMBER, 1.0), sizes[parents] * 1.0, people)
    return parents, np.minimum(sizes[parents], int(np.clip(lengths.bounds[1], 1, LONGEST_HISTORY)))


def _gaps(times: np.ndarray, runs: Runs, above: Columns) -> np.ndarray:
    """Return how far each row lies from the one before, or a first one from its parent's times."""
    nearest = np.fmin.reduce([np.inf + 0 * times, *(np.abs(times - one) for one in above.values())])
    return np.where(runs.before > 0, times - runs.previous(times), nearest)


def _next(clock: Clock) -> str:
    return f"the next {clock.feature.name}"


def _timed(
    clock: Clock, times: np.ndarray, runs: Runs, stays: tuple[Stay, ...], above: Parents
) -> Columns:
    moments = Occasions.of(runs, times)
    following = moments.of_parents.following(moments.ticks)[moments.rows.run]
    found = {clock.feature.name: times, _next(clock): following}
    for stay in stays:
        found |= stay.context(above.siblings[stay.table], runs.run, times, clock)
    return found | ({_TIME_OF_DAY: times % DAY} if clock.has_time_of_day else {})


def _scene(timeline: Timeline | None, occasions: Occasions, above: Parents) -> Columns:
    runs, rows = occasions.runs, occasions.rows
    found = {ROWS_BEFORE: runs.before * 1.0}
    if timeline is None:
        return taken(above.columns, runs.run) | found | occasions.described(None)
    found |= {RANK: rows.before * 1.0, "(rows after at this time)": rows.after * 1.0}
    return timeline.context(occasions, above) | found | {"(rows)": runs.sizes[runs.run] * 1.0}
