"""Rows that come each month on the same day, such as a salary or a standing order.

One parent's rows of one kind on one day of the month are a stream. A kind is a combination of
categories whose rows recur far more often after a month than after some days more or less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.synthesis.linked.histories.clock import Clock, month_start
from tabletwin.synthesis.linked.histories.columns import (
    Columns,
    Features,
    as_table,
    taken,
    whole_numbers,
)
from tabletwin.synthesis.linked.histories.parents import Parents
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.series import Series, memories
from tabletwin.synthesis.linked.histories.times.occasions import Ends, Occasions
from tabletwin.synthesis.linked.histories.trackers import codes_of
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

# A row's kind, and which of its parent's streams it is in. Both are missing outside of streams.
KIND, STREAM = "(recurring kind)", "(stream)"
_DAY, _WAITED, _LEFT_OVER = "(day of the stream)", "(months waited)", "(months left over)"
_MONTHS, _TO_FIRST, _FROM_LAST = "(months)", "(months to the first)", "(months from the last)"
_WHOLE = whole_numbers(_DAY, _WAITED, _LEFT_OVER, _MONTHS, _TO_FIRST, _FROM_LAST)
_MONTH_END, _MOST_KINDS, MOST_STREAMS = 30, 16, 40
# A column is part of a kind if this share of the rows that recur keep their category.
_STEADY = 0.93
_CONTRAST, _LEAST_SHARE, _LEAST_ROWS = 5, 0.02, 3
# If so many of a kind's rows recur, a lone one is a stream that began late or ended early.
_MOSTLY = 0.7


@dataclass(frozen=True)
class Recurrences:
    # For each kind, the share of its months that have a row.
    rates: tuple[float, ...]
    # Where each kind's rows stand among those of their day, from 0 to 1; last, all other rows.
    places: tuple[float, ...]
    counts: Series
    streams: Series

    @classmethod
    def fit(
        cls, real: Occasions, clock: Clock, above: Parents, ends: Ends, rng: np.random.Generator
    ) -> Self:
        """`real` has the marks of `find_streams`."""
        kinds, parents = real.marks[KIND], real.runs.run
        size, rows = int(np.nanmax(kinds)) + 1, np.flatnonzero(~np.isnan(kinds))
        rows = rows[np.lexsort((real.marks[STREAM][rows], parents[rows]))]
        spells = Runs.of_equal(parents[rows], real.marks[STREAM][rows])
        months, days = _month_and_day(_days(clock, real.ticks)[real.rows.run[rows]])
        owners, kind = parents[rows[spells.starts]], kinds[rows[spells.starts]].astype(np.int64)
        first, last, day = spells.first(months), spells.last(months), spells.first(days)
        inner = (np.bincount(kind, (n - 2).clip(0)) + 1 for n in (spells.sizes, last - first + 1))
        is_among, codes = real.rows.sizes[real.rows.run] > 1, codes_of(kinds, size + 1)
        ranks = real.rows.before / np.maximum(real.rows.before + real.rows.after, 1)
        places = (np.bincount(codes, ranks, size + 1) + 0.5) / (np.bincount(codes, is_among) + 1)

        counts = np.zeros((len(above.people), size))
        np.add.at(counts, (owners, kind), 1)
        context = _context(real.where(np.isnan(kinds)), clock, above, ends)
        tallies, known = _tallies(counts), {**above.features, **_WHOLE, **kind_feature(size)}
        table = as_table(tallies, whole_numbers(*tallies), above.people)
        alone, given = Runs(np.ones(len(counts), np.int64)), dict.fromkeys(tallies, (_MONTHS,))
        count_model = Series.fit(table, alone, context, known, [], rng, given)
        low, high = _due_months(clock, ends, owners, day)
        spans = {_DAY: day, _WAITED: (first - low).clip(0), _LEFT_OVER: (high - last).clip(0)}
        table = as_table(spans, known, above.people[owners])
        runs = Runs(np.bincount(owners, minlength=len(counts)))
        scene = taken(context | tallies, owners) | {KIND: kind * 1.0}
        related = {
            _DAY: [KIND],
            _WAITED: [KIND, _MONTHS, _TO_FIRST],
            _LEFT_OVER: [KIND, _MONTHS, _FROM_LAST],
        }
        return cls(
            tuple(np.divide(*inner).round(2).tolist()),
            tuple(places.round(1).tolist()),
            count_model,
            Series.fit(table, runs, scene, known, memories(table), rng, related),
        )

    def added(
        self, others: Occasions, clock: Clock, above: Parents, ends: Ends, rng: np.random.Generator
    ) -> Occasions:
        """Return the `others` with each parent's streams among them."""
        context, count = _context(others, clock, above, ends), len(above.people)
        tallies = self.counts.draw(Runs(np.ones(count, np.int64)), context, rng)
        counts = np.nan_to_num([tallies[name] for name in self.counts.names]).astype(np.int64).T
        runs = Runs(counts.sum(axis=1))
        kind = np.repeat(np.tile(np.arange(len(self.rates)), count), counts.ravel())
        drawn = self.streams.draw(
            runs, taken(context | tallies, runs.run) | {KIND: kind * 1.0}, rng
        )
        day, waited, left_over = (np.nan_to_num(drawn[one]) for one in (_DAY, _WAITED, _LEFT_OVER))
        low, high = _due_months(clock, ends, runs.run, day)
        first = np.minimum(low + waited, high)
        spells = Runs(((high - left_over - first).clip(0) + 1).astype(np.int64) * (low <= high))
        is_paid = rng.random(len(spells.run)) < np.array(self.rates)[kind[spells.run]]
        is_paid |= (spells.before == 0) | (spells.after == 0)
        own, months = spells.run[is_paid], (first[spells.run] + spells.before)[is_paid]

        lacking = np.full(len(others.rows.run), np.nan)
        parents = np.append(runs.run[own], others.runs.run)
        ticks = clock.ticks(_date(months, day[own]) * DAY)
        ticks = np.append(ticks, others.ticks[others.rows.run])
        marks = {KIND: np.append(kind[own], lacking), STREAM: np.append(runs.before[own], lacking)}
        places = np.array(self.places)[codes_of(marks[KIND], len(self.places))]
        places += rng.uniform(-1, 1, len(places)) * np.minimum(places, 1 - places)
        order = np.lexsort((places, ticks, parents))
        merged = Runs(np.bincount(parents, minlength=count))
        return Occasions.of(merged, ticks[order], taken(marks, order))

    def context(self, occasions: Occasions) -> Columns:
        """Say of each row which stream it is in, and how many of each kind its parent has."""
        parents, marks = occasions.runs.run, occasions.marks
        counts = np.zeros((len(occasions.of_parents.sizes), len(self.rates)))
        rows = np.flatnonzero(~np.isnan(marks[KIND]))
        rows = rows[np.unique(parents[rows] + 1j * marks[STREAM][rows], return_index=True)[1]]
        np.add.at(counts, (parents[rows], marks[KIND][rows].astype(np.int64)), 1)
        numbers = {STREAM: np.fmin(marks[STREAM], MOST_STREAMS)}
        return taken(_tallies(counts), parents) | marks | numbers


def kind_feature(size: int) -> Features:
    return {KIND: Feature(KIND, Kind.CATEGORY, categories=tuple(map(str, range(size))))}


def find_streams(real: Encoded, occasions: Occasions, clock: Clock) -> Columns:
    """Return each row's kind and stream; nothing, where too few rows recur."""
    if not clock.is_calendar or clock.step != DAY:
        return {}
    parents, days = occasions.runs.run, _days(clock, occasions.ticks)[occasions.rows.run]
    months, in_month = _month_and_day(days)
    around, width = [_date(months + way, in_month) for way in (-1, 1)], np.ptp(days) + 100

    def recurs(kinds: np.ndarray, shift: int = 0) -> list[np.ndarray]:
        """Mark the rows that have their like a month before, and a month after."""
        groups = np.unique(parents * (kinds.max() + 1) + kinds, return_inverse=True)[1] * width
        return [np.isin(groups + one + shift, groups + days) for one in around]

    def recurring(kinds: np.ndarray) -> np.ndarray:
        is_inner, size = np.logical_and(*recurs(kinds)), kinds.max() + 1
        # A shift of some days meets what is weekly or daily, and nothing that is monthly.
        by_chance = np.bincount(kinds, np.logical_and(*recurs(kinds, 3)), size)
        is_kind = np.bincount(kinds, is_inner, size) >= _CONTRAST * (by_chance + 1)
        is_kind &= is_shared(count_holders(kinds[is_inner], size, real.people[is_inner]))
        return is_inner & is_kind[kinds]

    kinds = np.zeros(len(days), np.int64)
    if (is_inner := np.logical_and(*recurs(kinds))).mean() < _LEAST_SHARE:
        return {}
    is_inner = recurring(kinds)
    for one in sorted((f for f in real.features if f.is_categorical), key=lambda f: f.other):
        finer = kinds * (one.other + 2) + codes_of(real[one.name], one.other + 2)
        is_kept = recurring(finer := np.unique(finer, return_inverse=True)[1])
        if is_kept.sum() >= _STEADY * is_inner.sum() and len(set(finer[is_kept])) <= _MOST_KINDS:
            kinds, is_inner = finer, is_kept
    if is_inner.mean() < _LEAST_SHARE:
        return {}
    # The commonest kinds come first, and a day's second row of one kind is in a second stream.
    counts = np.bincount(kinds, is_inner)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))[kinds]
    order, seconds = np.lexsort((days, ranks, parents)), np.empty(len(days))
    seconds[order] = Runs.of_equal(parents[order], ranks[order], days[order]).before
    order = np.lexsort((seconds, in_month, ranks, parents))
    spells = Runs.of_equal(*(one[order] for one in (parents, ranks, in_month, seconds)))
    is_mostly = np.bincount(kinds, np.logical_or(*recurs(kinds))) >= _MOSTLY * np.bincount(kinds)
    is_long = spells.means(is_inner[order] * 1.0)[spells.run] >= 1 / (2 * _LEAST_ROWS)
    rows = order[(is_long | is_mostly[kinds[order]]) & (counts[kinds[order]] > 0)]
    spells = Runs.of_equal(*(one[rows] for one in (parents, ranks, in_month, seconds)))
    marks = {name: np.full(len(days), np.nan) for name in (KIND, STREAM)}
    marks[KIND][rows] = np.unique(ranks[rows], return_inverse=True)[1]
    marks[STREAM][rows] = Runs.of_equal(parents[rows[spells.starts]]).before[spells.run]
    return marks if len(rows) else {}


def _tallies(counts: np.ndarray) -> Columns:
    return {f"(streams of kind {kind})": own for kind, own in enumerate(counts.T)}


def _context(others: Occasions, clock: Clock, above: Parents, ends: Ends) -> Columns:
    """Say how many months a parent has, and which of them its other rows span."""
    runs = others.of_parents
    ticks = (*ends, runs.first(others.ticks), runs.last(others.ticks))
    low, high, first, last = (
        _month_and_day(np.nan_to_num(_days(clock, one)))[0] + 0 * one for one in ticks
    )
    found = {_MONTHS: high - low + 1, _TO_FIRST: first - low, _FROM_LAST: high - last}
    found["(other rows a month)"] = others.runs.sizes / np.fmax(last - first + 1, 1)
    return above.columns | found


def _due_months(clock: Clock, ends: Ends, parents: np.ndarray, day: np.ndarray) -> Ends:
    """Return the first and the last month in which each stream's day lies between its ends."""
    low, high = (_days(clock, end[parents]) for end in ends)
    first, last = _month_and_day(low)[0], _month_and_day(high)[0]
    return first + (_date(first, day) < low), last - (_date(last, day) > high)


def _days(clock: Clock, ticks: np.ndarray) -> np.ndarray:
    return np.floor(clock.times(ticks) / DAY)


def _month_and_day(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Months count from 1970, and their days from 0. Every month's last day is the same one."""
    months = days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.float64)
    return months, np.where(days + 1 == month_start(days, 1), _MONTH_END, days - month_start(days))


def _date(months: np.ndarray, day: np.ndarray) -> np.ndarray:
    starts = months.astype(np.int64).astype("M8[M]").astype("M8[D]").astype(np.float64)
    return np.minimum(starts + day, month_start(starts, 1) - 1)
