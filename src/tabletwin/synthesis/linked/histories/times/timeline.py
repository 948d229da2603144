"""The times of a table that has an order.

A parent first takes some of the occasions on offer: a leading sibling table's, and a landmark.
Then come its own, and then those that recur each month.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.synthesis.linked.histories.anchors import Anchor, Window, anchors_for, best_anchor
from tabletwin.synthesis.linked.histories.clock import Clock
from tabletwin.synthesis.linked.histories.columns import (
    Columns,
    Features,
    as_table,
    taken,
    whole_numbers,
)
from tabletwin.synthesis.linked.histories.parents import Companion, Parents
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.series import Series, memories
from tabletwin.synthesis.linked.histories.times.occasions import (
    AFTER,
    BEFORE,
    OCCASIONS,
    SINCE,
    START,
    TIME,
    UNTIL,
    Ends,
    Occasions,
)
from tabletwin.synthesis.linked.histories.times.pace import FROM_ORIGIN, ORIGIN
from tabletwin.synthesis.linked.histories.times.recurrences import KIND, Recurrences, kind_feature
from tabletwin.synthesis.linked.histories.times.schedule import Schedule, in_ticks
from tabletwin.synthesis.linked.histories.times.weekdays import Weekdays

_SIZE, _ROUND = "(rows at this time)", "(on a round time)"
_SHARED, ON_LANDMARK = "(at the companion's time)", "(on the landmark)"
_COUNTS = whole_numbers(
    _SIZE, _ROUND, _SHARED, OCCASIONS, BEFORE, AFTER, TIME, SINCE, UNTIL, START, FROM_ORIGIN
)
# In nats a row, and as a share of the rows.
_LEAST_GAIN, _LEAST_PRESENT = 0.2, 0.5
# A landmark holds this share of all occasions, and that of those within so many ticks of it.
_OFTEN, _PEAK, _NEAR = 0.04, 0.7, 3


@dataclass(frozen=True)
class Setting:
    """What a table's times are told by."""

    clock: Clock
    window: Window
    origin: Anchor | None
    companion: Companion | None
    # A time from the origin that many parents have a row at, with others before and after it.
    landmark: float | None = None

    @classmethod
    def learn(
        cls,
        real: Occasions,
        clock: Clock,
        window: Window,
        companion: Companion | None,
        above: Parents,
    ) -> Self:
        def at(anchor: Anchor, rows: np.ndarray) -> np.ndarray:
            return in_ticks(clock, anchor, above.columns)[real.of_parents.run[rows]]

        anchors = anchors_for(clock.feature, {name: above.features[name] for name in above.stated})
        origin = best_anchor(real.ticks, anchors, at, 1, _LEAST_GAIN, _LEAST_PRESENT)
        found, runs = cls(clock, window, origin, companion), real.of_parents
        ticks = real.ticks - found._zero(above)[runs.run]
        distinct, counts = np.unique(ticks[~np.isnan(ticks)], return_counts=True)
        apart = np.abs(ticks - distinct[counts.argmax()])
        is_peak = counts.max() >= max(_OFTEN * len(ticks), _PEAK * (apart <= _NEAR).sum())
        is_within = min((one[apart == 0] > 0).mean() for one in (runs.before, runs.after)) >= _OFTEN
        if is_peak and is_within and are_enough(above.people[runs.run[apart == 0]]):
            return replace(found, landmark=float(distinct[counts.argmax()]))
        return found

    def _zero(self, above: Parents) -> np.ndarray:
        if self.origin:
            return in_ticks(self.clock, self.origin, above.columns)
        return np.zeros(len(above.people))

    def ends(self, above: Parents) -> Ends:
        """A parent's times count for more than the column's range."""
        clock, (low, high) = self.clock, self.window.ends(above.columns, len(above.people))
        low, high = (
            np.fmax(low, np.fmin(clock.low, high)),
            np.fmin(high, np.fmax(clock.high, low)),
        )
        return clock.ticks(low, up=not clock.has_time_of_day), clock.ticks(high)

    def features(self, above: Parents) -> Features:
        found = (
            self.companion.features(above.siblings[self.companion.table]) if self.companion else {}
        )
        return {**above.features, **found, **_COUNTS}

    def context(self, occasions: Occasions, above: Parents) -> Columns:
        """Return what is known of each occasion."""
        parents, ticks, clock = occasions.of_parents.run, occasions.ticks, self.clock
        found = taken(above.columns, parents) | occasions.described(clock)
        for bound in (one for one in self.window.bounds if one.is_near):
            found[f"(from {bound.anchor.text})"] = ticks - in_ticks(clock, bound.anchor, found)
        if self.origin:
            found[FROM_ORIGIN] = ticks - in_ticks(clock, self.origin, found)
        if self.landmark is not None:
            found[ON_LANDMARK] = (ticks == self._zero(above)[parents] + self.landmark) * 1.0
        if self.companion:
            found |= self.companion.context(
                above.siblings[self.companion.table], parents, ticks, clock
            )
        return found

    def offered(self, above: Parents, ends: Ends) -> Occasions:
        """Return the landmark and a leading companion's occasions, between each parent's ends."""
        parents, ticks = np.arange(0), np.empty(0)
        if self.companion and self.companion.is_leading:
            sibling = above.siblings[self.companion.table]
            parents, ticks = sibling.parents, self.clock.ticks(sibling.rows[sibling.time])
        if self.landmark is not None:
            parents = np.append(parents, np.arange(len(above.people)))
            ticks = np.append(ticks, self._zero(above) + self.landmark)
        low, high = (end[parents] for end in ends)
        is_within = (low <= ticks) & (ticks <= high)
        return Occasions.at(parents[is_within], ticks[is_within], len(above.people))

    def beside(self, shared: Occasions, above: Parents) -> Parents:
        """Tell the parents their origin, and the occasions that they share with the companion."""
        runs, (low, high), unknown = shared.of_parents, self.ends(above), np.nan * above.people
        found = {
            ORIGIN: in_ticks(self.clock, self.origin, above.columns) if self.origin else unknown,
            "(shared occasions)": runs.sizes * 1.0,
            "(before the first shared)": runs.first(shared.ticks) - low,
            "(after the last shared)": high - runs.last(shared.ticks),
        }
        return replace(above, columns=above.columns | found)

    def attractions(self, occasions: Occasions, above: Parents) -> Columns:
        """Return, for each kind of time that occasions are drawn to, the nearest such tick."""
        found, clock, ticks = {}, self.clock, occasions.ticks
        if clock.grain:
            found[_ROUND] = clock.ticks(np.rint(clock.times(ticks) / clock.grain) * clock.grain)
        if self.companion and not self.companion.is_leading:
            sibling = above.siblings[self.companion.table]
            found[_SHARED] = sibling.nearest(occasions.of_parents.run, ticks, clock)
        return found


@dataclass(frozen=True)
class Timeline:
    setting: Setting
    # Whether each of the offered occasions is taken.
    sharing: Series | None
    schedule: Schedule
    # Each occasion's number of rows, and whether it falls on a round time or the companion's.
    occasions: Series
    recurrences: Recurrences | None
    weekdays: Weekdays | None = None

    @classmethod
    def fit(
        cls, real: Occasions, setting: Setting, above: Parents, rng: np.random.Generator
    ) -> Self:
        clock, ends, known = setting.clock, setting.ends(above), setting.features(above)

        def fit(occasions: Occasions, columns: Columns) -> Series:
            runs = occasions.of_parents
            table = as_table(columns, known, above.people[runs.run])
            scene = setting.context(occasions, above)
            return Series.fit(table, runs, scene, known, memories(table), rng)

        recurrences = Recurrences.fit(real, clock, above, ends, rng) if real.marks else None
        real = real.where(np.isnan(real.marks[KIND])) if real.marks else real
        # A real time beyond the ends is still the companion's.
        offered = setting.offered(above, (ends[0] - np.inf, ends[1] + np.inf))
        is_shared = offered.is_among(real)
        sharing = fit(offered, {_SHARED: is_shared * 1.0}) if len(is_shared) else None
        own = real.where(~real.is_among(offered)[real.rows.run])
        schedule = Schedule.fit(
            own, clock, setting.beside(offered.where(is_shared), above), ends, rng
        )
        marks = setting.attractions(real, above)
        columns = {_SIZE: real.rows.sizes} | {n: one == real.ticks for n, one in marks.items()}
        found = cls(setting, sharing, schedule, fit(real, columns), None)

        def trial() -> np.ndarray:
            return found.draw(above, int(real.runs.sizes.max()), rng).ticks

        weekdays = Weekdays.learn(clock, real.ticks, above.people[real.of_parents.run], trial)
        return replace(found, recurrences=recurrences, weekdays=weekdays)

    def draw(self, above: Parents, most: int, rng: np.random.Generator) -> Occasions:
        setting, clock, ends = self.setting, self.setting.clock, self.setting.ends(above)

        def draw(series: Series, occasions: Occasions) -> Columns:
            return series.draw(occasions.of_parents, setting.context(occasions, above), rng)

        shared = setting.offered(above, ends)
        is_shared = draw(self.sharing, shared)[_SHARED] if self.sharing else 0 * shared.ticks
        shared = shared.where(is_shared == 1)
        both = shared, self.schedule.draw(clock, setting.beside(shared, above), ends, most, rng)
        parents, ticks = np.hstack([[one.of_parents.run, one.ticks] for one in both])
        found = Occasions.at(parents.astype(np.int64), ticks, len(above.people))
        drawn, runs, ticks = draw(self.occasions, found), found.of_parents, found.ticks
        moves = [(drawn[n] == 1, to) for n, to in setting.attractions(found, above).items()]
        moves += [self.weekdays.moves(clock, ticks, rng)] if self.weekdays else []
        for is_moving, wanted in moves:
            # An occasion moves only as far as leaves the order as it is.
            low = np.fmax(runs.previous(ticks) + 1, ends[0][runs.run])
            high = np.fmin(runs.following(ticks) - 1, ends[1][runs.run])
            is_free = is_moving & ~found.is_among(shared)
            moved = np.where(is_free & (low <= wanted) & (wanted <= high), wanted, ticks)
            ticks = np.where(moved <= runs.previous(moved), ticks, moved)
        found = Occasions(runs, Runs(np.fmax(drawn[_SIZE], 1).astype(np.int64)), ticks)
        if self.recurrences:
            found = self.recurrences.added(found, clock, above, ends, rng)
        # No history is longer than the longest that was learned from.
        runs = found.of_parents
        is_kept = (runs.running_sums(found.rows.sizes) <= most) | (runs.before == 0)
        return found.where(is_kept[found.rows.run])

    def features(self, above: Parents) -> Features:
        """Describe those columns of `context` that a row's own may be tied to."""
        found = {n: one for n, one in self.setting.features(above).items() if n not in _COUNTS}
        return {**found, **(kind_feature(len(self.recurrences.rates)) if self.recurrences else {})}

    def context(self, occasions: Occasions, above: Parents) -> Columns:
        """Return what is known of each row."""
        found = taken(self.setting.context(occasions, above), occasions.rows.run)
        return found | (self.recurrences.context(occasions) if self.recurrences else {})
