"""The columns of a child's rows, given their parent, their time and the rows before them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.rules.base import Rule, Solvable
from tabletwin.rules.discovery import discover
from tabletwin.rules.kinds.declared import declared
from tabletwin.rules.kinds.dependency import Dependency
from tabletwin.rules.support import MAX_BROKEN, some_rows
from tabletwin.synthesis.decoder import Decoder, rule_texts
from tabletwin.synthesis.linked.histories.columns import (
    Columns,
    as_table,
    by_name,
    columns_of,
    taken,
    whole_numbers,
)
from tabletwin.synthesis.linked.histories.effects import Shift, learn_shifts
from tabletwin.synthesis.linked.histories.offsets import Offset, learn_offsets
from tabletwin.synthesis.linked.histories.parents import LATEST
from tabletwin.synthesis.linked.histories.row_rules import (
    ROWS_BEFORE,
    Monotone,
    Unique,
    find_monotone,
    find_repeating,
    find_unique,
)
from tabletwin.synthesis.linked.histories.running_totals import RunningTotal, find_running_totals
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.scene import (
    Echo,
    Scene,
    derived_context,
    find_echoes,
    fit_series,
)
from tabletwin.synthesis.linked.histories.series import Series
from tabletwin.synthesis.linked.histories.times.occasions import (
    SINCE_START,
)
from tabletwin.synthesis.linked.histories.times.recurrences import STREAM
from tabletwin.synthesis.pipeline import Pipeline
from tabletwin.tables.encoded import Encoded, Feature

_REDRAWS = 6
_CHECKED_ROWS, _CHECKED_COLUMNS = 8000, 24
# A rule that more rows than this still break after their redraws is given up.
_MOST_LOST = 0.03
_MOST_MISSED = 0.004
_MOST_LEFT_OUT, _FEW_ROWS = 0.2, 20


@dataclass(frozen=True)
class RowModel:
    features: tuple[Feature, ...]
    offsets: tuple[Offset, ...]
    decoder: Decoder
    series: Series
    echoes: tuple[Echo, ...]
    # Rules that also name the scene's columns, or those that are learned as offsets.
    checks: tuple[Rule, ...]
    checked: tuple[Feature, ...]
    # Those across rows, in the table's own columns. The generator may not see these as they are.
    trends: tuple[Monotone, ...]
    unique: tuple[Unique, ...]
    shifts: tuple[Shift, ...] = ()
    # Rules that have exceptions, or that a row cannot keep alone. They choose among histories.
    aims: tuple[Rule, ...] = ()

    @classmethod
    def fit(cls, pipeline: Pipeline, real: Encoded, scene: Scene) -> Self:
        stated = scene.stated
        runs, rng, schema = scene.occasions.runs, pipeline.rng, pipeline.table.schema
        running = {name for one in find_running_totals(real, runs) for name in one.columns}
        free = real.select(name for name in real.names if name not in running)
        # A drawn row need not meet its companion's as a real one does, so it is no anchor.
        anchors = {name: one for name, one in scene.features.items() if not name.startswith(LATEST)}
        offsets = learn_offsets(free, scene.columns, anchors, scene.time, stated)
        learned, features = columns_of(real), by_name(real.features)
        for offset in (one for one in offsets if one.anchor):
            values = offset.of(learned.pop(offset.name), scene.columns | columns_of(real))
            if not offset.is_hidden:
                learned[offset.feature.name], features[offset.feature.name] = values, offset.feature
            learned |= offset.flags(real[offset.name], scene.columns | columns_of(real))
            features[offset.flag.name] = offset.flag

        outer = [scene.features[name] for name in [*scene.time[:1], *stated][:_CHECKED_COLUMNS]]
        outer += whole_numbers(*[ROWS_BEFORE] * scene.is_counted).values()
        joined = {one.name: scene.columns[one.name] for one in outer} | columns_of(real)
        whole = as_table(joined, by_name(outer) | features, real.people)
        rules = declared(schema.rules, whole.features)
        inner = tuple(rule.text for rule in rules if learned.keys() >= set(rule.columns))
        pipeline.table = replace(pipeline.table, schema=replace(schema, rules=inner))
        table = as_table(learned, features, real.people)
        # Rules across rows are kept as the generator draws, so it must see their columns whole.
        pipeline.unsplit = {*running, *(one.column for one in find_monotone(table, runs))}
        streams = scene.columns.get(STREAM, np.zeros(len(table)))
        pipeline.unsplit.update(find_repeating(table, runs.run + 1j * streams))
        decoder, training = pipeline.prepare(pipeline.table, table, ())
        checks = [rule for rule in rules if rule.text not in inner]
        found = _rules_with_scene(whole, real.names, learned, offsets)
        # No row can change its place, or a column that its time settles.
        settled = {ROWS_BEFORE, *(one.name for one in offsets if one.is_hidden)}
        checks += [rule for rule in found if rule.exact and settled.isdisjoint(rule.columns)]
        aims = tuple(rule for rule in found if rule not in checks)
        named = {name for rule in (*checks, *aims) for name in rule.columns}
        echoes = tuple(find_echoes(training, scene))
        series = fit_series(training, scene, echoes, offsets, rng)
        checked = tuple(one for one in whole.features if one.name in named)
        kept = {one.column for one in series.trackers if isinstance(one, Monotone)}
        kept -= _dependent_columns(decoder)
        trends = tuple(one for one in find_monotone(real, runs) if one.column not in kept)
        unique = tuple(find_unique(real, runs, scene.occasions.rows))
        model = cls(
            real.features, offsets, decoder, series, echoes, tuple(checks), checked, trends, unique
        )
        model = replace(model, shifts=model._learn_shifts(training, scene, rng), aims=aims)
        return model._without_hopeless_checks(scene, rng) if checks else model

    @property
    def texts(self) -> list[str]:
        found = [text for offset in self.offsets for text in offset.texts]
        own = by_name(self.features)
        found += [one.text for one in self.series.trackers if one.text and one.column in own]
        found += [rule.text for rule in self.checks]
        return list(dict.fromkeys(found + rule_texts(self.decoder.enforcer, self.decoder.codes)))

    def draw(
        self, runs: Runs, scene: Columns, rng: np.random.Generator
    ) -> tuple[Columns, np.ndarray]:
        """Return the rows, and mark those that still break a rule."""
        count, scene = len(runs.run), self._echoed(scene)
        drawn, rows = self.series.draw(runs, scene, rng), np.arange(count)
        within = rng.random(len(runs.sizes))[runs.run]
        for shift in self.shifts:
            drawn[shift.feature.name] = shift.applied(scene | drawn, within)
        full, is_broken, is_moved = self._restore(drawn, scene, count)
        for _ in range(_REDRAWS):
            if not len(rows := rows[(is_broken | is_moved)[rows]]):
                break
            part, given = taken(drawn, rows), taken(scene, rows)
            part |= self.series.redraw(given | part, runs.before[rows] == 0, rng)
            again, is_broken[rows], is_moved[rows] = self._restore(part, given, len(rows))
            for name, values in again.items():
                full[name][rows] = values
        rules: list[Monotone | Unique] = [*self.trends, *self.unique]
        for marks in (rule.broken(full, scene) for rule in rules):
            is_broken |= marks & (marks.sum() <= _MOST_LEFT_OUT * count + _FEW_ROWS)
        return full, is_broken

    def missed(self, known: Columns, is_broken: np.ndarray) -> np.ndarray:
        """Mark, for each of the aims and the rules across rows, the rows that miss it."""
        table = self._checked(known, len(known[ROWS_BEFORE]))
        rules: list[Monotone | Unique] = [*self.trends, *self.unique]
        marks = [one.broken(table) for one in self.aims] + [r.broken(known, known) for r in rules]
        totals = (one for one in self.series.trackers if isinstance(one, RunningTotal))
        marks += [one.strays(known, is_broken) for one in totals if set(one.columns) <= set(known)]
        return np.array(marks, bool).reshape(len(marks), len(table))

    def often_missed(self, missed: np.ndarray) -> np.ndarray:
        """Mark the lines of `missed` that have more misses than real rows would."""
        allowed = np.full(len(missed), _MOST_MISSED)
        allowed[: len(self.aims)] += [MAX_BROKEN / 2 * (not rule.exact) for rule in self.aims]
        return missed.sum(axis=1) > allowed * missed.shape[1]

    def recounted(self, rows: Columns, runs: Runs) -> Columns:
        """Make rules across rows hold again, since rows may have been repaired or left out."""
        # To move a column that another follows from would break that rule instead.
        free = rows.keys() - _dependent_columns(self.decoder)
        for tracker in (one for one in self.series.trackers if one.column in free):
            rows = rows | tracker.restated(rows, runs)
        return rows

    def _echoed(self, scene: Columns) -> Columns:
        return scene | derived_context(scene, self.echoes, self.offsets)

    def _learn_shifts(
        self, training: Encoded, scene: Scene, rng: np.random.Generator
    ) -> tuple[Shift, ...]:
        def draw(times: int) -> tuple[Columns, Runs]:
            given = {n: np.tile(one, times) for n, one in self._echoed(scene.columns).items()}
            runs = Runs(np.tile(scene.series.sizes, times))
            return given | self.series.draw(runs, given, rng), runs

        above = {name: scene.columns[name] for name in scene.stated}
        return learn_shifts(
            training.select(name for name in self.series.names if name not in self.series.tied),
            as_table(above, scene.features, training.people),
            {name: scene.columns[name] for name in (SINCE_START,) if name in scene.columns},
            self.series.later.copying,
            draw,
        )

    def _restore(
        self, drawn: Columns, scene: Columns, count: int
    ) -> tuple[Columns, np.ndarray, np.ndarray]:
        varying = [drawn[feature.name] for feature in self.decoder.varying]
        restored = self.decoder.restore(np.reshape(varying, (len(varying), count)).T)
        is_broken = self.decoder.broken(restored)
        known, is_moved = scene | columns_of(restored), np.zeros(count, bool)
        for offset in self.offsets:
            known[offset.name], moved = offset.values(known, known)
            is_moved |= moved
        full = {feature.name: known[feature.name].copy() for feature in self.features}
        table = self._checked(known, count)
        for rule in self.checks:
            if isinstance(rule, Solvable) and (column := _solved_column(rule, full)):
                due = rule.solve(table, column)
                np.copyto(table[column], due, where=rule.broken(table) & ~np.isnan(due))
                full[column] = table[column].copy()
            is_broken |= rule.broken(table)
        return full, is_broken, is_moved

    def _checked(self, known: Columns, count: int) -> Encoded:
        columns = {feature.name: known[feature.name] for feature in self.checked}
        return as_table(columns, by_name(self.checked), np.arange(count))

    def _without_hopeless_checks(self, scene: Scene, rng: np.random.Generator) -> Self:
        """Leaving out the rows that break such a rule would cost more than the rule gives."""
        runs = scene.series
        sizes = runs.sizes.clip(0, max(int(np.median(runs.sizes[runs.sizes > 0])), 5)).clip(0, 20)
        sizes = sizes * (np.cumsum(sizes) <= _CHECKED_ROWS // 4)
        given = taken(scene.columns, np.flatnonzero(runs.before < sizes[runs.run]))
        table = self._checked(given | self.draw(Runs(sizes), given, rng)[0], int(sizes.sum()))
        kept = [
            rule
            for rule in self.checks
            if rule.tag == "declared" or rule.broken(table).mean() <= _MOST_LOST
        ]
        aims = (*self.aims, *(rule for rule in self.checks if rule not in kept))
        return replace(self, checks=tuple(kept), aims=aims)


def _rules_with_scene(
    whole: Encoded, own: list[str], learned: Columns, offsets: Sequence[Offset]
) -> list[Rule]:
    """Find the rules that neither the pipeline nor the offsets have seen."""
    bounded = {(one.name, b.anchor.source) for one in offsets for b in one.window.bounds}
    return [
        rule
        for rule in discover(some_rows(whole, _CHECKED_ROWS), pairings=True)
        if not set(own).isdisjoint(rule.columns)
        and not learned.keys() >= set(rule.columns)
        and bounded.isdisjoint({rule.columns, rule.columns[::-1]})
    ]


def _dependent_columns(decoder: Decoder) -> set[str]:
    rules = (rule for rule in decoder.enforcer.rules if isinstance(rule, Dependency))
    return {name for rule in rules for name in rule.columns}


def _solved_column(rule: Solvable, own: Columns) -> str | None:
    if isinstance(rule, Dependency):
        return rule.target if rule.target in own and rule.source not in own else None
    return next((name for name in reversed(rule.columns) if name in own), None)
