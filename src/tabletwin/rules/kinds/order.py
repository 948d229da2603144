"""One column never exceeds another."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules import support
from tabletwin.rules.base import Rule
from tabletwin.rules.dials import LEAST_DEPARTURE, departure, dials
from tabletwin.rules.graph import Graph
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import RepairBatch, Step, coarse_quantiles
from tabletwin.rules.values import as_encoded, numbers
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cycles import HOUR, WEEK, Cycle
from tabletwin.tables.values.precision import DAY

# By the cycle and its cell, the median span from which an end's weekday, or hour, is its own.
_LEAST_SPANS = {(WEEK, DAY): 2 * WEEK, (DAY, HOUR): DAY / 3}


@dataclass(frozen=True)
class Order(Rule):
    tag = "order"
    # An order leaves open which values go together.
    implies_others = False
    low: str
    high: str
    is_time: bool = False
    # The least that `high - low` may be. Only declared rules set it.
    margin: float = 0.0
    # Whether a date is compared with the day of a timestamp.
    by_day: bool = False

    @classmethod
    def of_times(cls, table: Encoded, low: str, high: str) -> Self:
        first, second = table.feature(low), table.feature(high)
        by_day = first.step < DAY <= second.step and not first.period
        return cls(low, high, is_time=True, by_day=by_day)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.low, self.high

    @property
    def text(self) -> str:
        relation = "before the day of" if self.by_day else "before" if self.is_time else "less than"
        return f"{self.high} is never {relation} {self.low}"

    def start(self, table: Encoded) -> np.ndarray:
        if not self.by_day:
            return numbers(table, self.low)
        low = table.feature(self.low)
        return DAY * Cycle(DAY, low.step, low.zone).split(table[self.low])[0]

    def difference(self, table: Encoded) -> np.ndarray:
        return numbers(table, self.high) - self.start(table)

    def difference_feature(self, table: Encoded, name: str = "") -> Feature:
        step = DAY if self.by_day else min(table.feature(one).step for one in self.columns)
        return Feature(name, Kind.NUMBER, step)

    def real_differences(self, table: Encoded, where: np.ndarray | bool = True) -> RealNumbers:
        values = np.where(where, self.difference(table), np.nan)
        return RealNumbers.of(self.difference_feature(table), values, table.people)

    def broken(self, table: Encoded) -> np.ndarray:
        return self.difference(table) < self.margin - 1e-6 * abs(self.margin)

    def turn(self, table: Encoded) -> int:
        return 6

    @classmethod
    def plan_repairs(cls, rules: list[Self], planner: Planner) -> None:
        table = support.some_rows(planner.table, 20_000)
        spans = {r: r.real_differences(table, r.difference(table) >= r.margin) for r in rules}
        spans = {rule: real for rule, real in spans.items() if are_enough(real.people)}
        times = [rule for rule in spans if rule.is_time and rule.margin >= 0]
        times.sort(key=lambda rule: (planner.missing[rule.low], spans[rule].values.std()))
        for rule in times:
            high = rule.high
            if planner.is_free(high, rule) and _suits_duration(table[high], spans[rule].values):
                name, ends = planner.fresh_name(f"{high} - {rule.low}"), planner.quantiles(high)
                longest = rule.real_differences(planner.table).bounds[1]
                step = Duration(rule, name, ends, coarse_quantiles(spans[rule]), longest)
                planner.claim(rule, _in_cycles(step, planner) or step, high)
        above = Graph()
        for rule in spans:
            above.add(rule.low, rule.high)
        # From the top down, so that a column is settled before those below it move.
        for rule in sorted(spans, key=lambda rule: len(above.reach(rule.high))):
            # A duration's end moves, or else the column more often missing, or else the lower.
            movable = [n for n in rule.columns if isinstance(planner.owners.get(n), Duration)][-1:]
            if movable := movable or [n for n in rule.columns if planner.is_free(n, rule)]:
                column = max(movable, key=planner.missing.__getitem__)
                planner.add_repair(Reorder(rule, column, coarse_quantiles(spans[rule])), column)


@dataclass(frozen=True)
class Duration(Step):
    """The generator learns how long after the first datetime the second one comes."""

    tag = "duration"
    rule: Order
    name: str
    # For the rows that have an end but no start.
    ends: Quantiles
    # For the rows that another repair left with a longer span than real rows have.
    spans: Quantiles
    longest: float

    @property
    def hides(self) -> tuple[str, ...]:
        return (self.rule.high,)

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        feature, spans = self.rule.difference_feature(table, self.name), self.rule.difference(table)
        is_open = np.isnan(spans) & ~np.isnan(table[self.rule.high])
        if is_open.any():
            spans[is_open] = np.random.default_rng(0).choice(spans[~np.isnan(spans)], is_open.sum())
        return [(feature, feature.rounded(spans))]

    def rebuild(self, batch: RepairBatch, reduced: Encoded) -> None:
        high, spans = self.rule.high, reduced[self.name]
        ends = batch.table.feature(high).rounded(self._ends(batch, reduced))
        is_open = np.isnan(ends) & ~np.isnan(spans)
        ends[is_open] = batch.draw(high, self.ends, int(is_open.sum()))
        batch.table[high][:] = ends

    def repair(self, batch: RepairBatch) -> None:
        table, high = batch.table, batch.table.feature(self.rule.high)
        rows = np.flatnonzero(self.rule.difference(table) > self.longest + high.step)
        spans = self.spans.at(batch.rng.random(len(rows)))
        table[high.name][rows] = high.rounded(self.rule.start(table)[rows] + spans)

    def _ends(self, batch: RepairBatch, reduced: Encoded) -> np.ndarray:
        return self.rule.start(batch.table) + reduced[self.name]


@dataclass(frozen=True)
class DurationInCycles(Duration):
    """The generator learns how many days or weeks later the end comes, and when in that one."""

    tag = "duration-in-cycles"
    cycle: Cycle
    phase: str
    # For the rows that were drawn with a span and no phase.
    phases: Quantiles

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        ((_, spans),), high = super().substitutes(table), table.feature(self.rule.high)
        (last, phases), phase = self.cycle.split(table[high.name]), _phase(self.phase, high)
        cycles = last - self.cycle.split(self.rule.start(table))[0]
        cycles = np.where(np.isnan(cycles), np.rint(spans / self.cycle.length), cycles)
        return [(Feature(self.name, Kind.NUMBER, 1.0), cycles), (phase, phase.rounded(phases))]

    def _ends(self, batch: RepairBatch, reduced: Encoded) -> np.ndarray:
        first, phases = self.cycle.split(self.rule.start(batch.table))[0], reduced[self.phase]
        spare = _phase("", batch.table.feature(self.rule.high)).rounded(
            self.phases.at(batch.rng.random(len(phases)))
        )
        return self.cycle.join(
            first + reduced[self.name], np.where(np.isnan(phases), spare, phases)
        )


@dataclass(frozen=True)
class Reorder(Step):
    """Moves one column to the right side of the other, by a small difference as real rows have."""

    tag = "reorder"
    rule: Order
    column: str
    differences: Quantiles

    def repair(self, batch: RepairBatch) -> None:
        rows, part = batch.breaking(self.rule)
        side = 1 if self.column == self.rule.high else -1
        anchor = self.rule.start(part) if side > 0 else numbers(part, self.rule.high)
        feature = part.feature(self.column)
        room = np.abs(batch.number_range(self.column)[side > 0] - anchor)
        # A second try, after another rule moved the row, stays as close as it may.
        reach = np.minimum(self.differences.share_below(room), 0.5) * batch.is_first_pass
        difference = np.minimum(self.differences.at(reach * batch.rng.random(len(rows))), room)
        moved = as_encoded(feature, anchor + side * np.maximum(difference, self.rule.margin), side)
        batch.table[self.column][rows] = batch.clipped(self.column, moved)


def _phase(name: str, end: Feature) -> Feature:
    return Feature(name, Kind.DATETIME, DAY if end.period else end.step)


def _in_cycles(plain: Duration, planner: Planner) -> Duration | None:
    """Count whole weeks or days where the end keeps hours of its own, and spans are long enough."""
    table, rule = planner.table, plain.rule
    ends, spans, high = table[rule.high], rule.difference(table), table.feature(rule.high)
    for dial in dials(high, ends):
        cycle = dial.cycle
        if np.nanmedian(spans) < _LEAST_SPANS.get((cycle.length, dial.grain), np.inf):
            continue
        of_spans = replace(dial, cycle=replace(cycle, zone="UTC")).counts(spans)
        if departure(dial.counts(ends)) > max(departure(of_spans), LEAST_DEPARTURE):
            phase = _phase(planner.fresh_name(f"phase of {high.name}"), high)
            real = RealNumbers.of(phase, phase.rounded(cycle.split(ends)[1]), table.people)
            own = {one.name: getattr(plain, one.name) for one in fields(plain)}
            return DurationInCycles(
                **own, cycle=cycle, phase=phase.name, phases=coarse_quantiles(real)
            )
    return None


def _suits_duration(ends: np.ndarray, spans: np.ndarray) -> bool:
    """Not if the start says little about the end, or many rows end on one date, such as "never"."""
    ends = ends[~np.isnan(ends)]
    if len(spans) < 0.8 * len(ends) or spans.std() > ends.std():
        return False
    same_end, same_span = (np.unique(one, return_counts=True)[1].max() for one in (ends, spans))
    return same_end <= same_span + 0.05 * len(ends)
