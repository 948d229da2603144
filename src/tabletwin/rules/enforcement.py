"""Makes rules hold in every synthetic row, whichever generator drew it.

The generator learns `reduce(real)`. Its rows go through `restore`, and those that are still
`broken` are drawn again.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from tabletwin.records import from_data, to_data
from tabletwin.rules.base import Rule
from tabletwin.rules.exceptions import Exceptions
from tabletwin.rules.kinds.empty_region import ForbiddenRegion
from tabletwin.rules.kinds.registry import TRIAL_SEARCHES
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import Limits, RepairBatch, Step
from tabletwin.tables.encoded import Encoded, Feature

_PASSES = 6


@dataclass(frozen=True)
class Enforcer:
    features: tuple[Feature, ...]
    # Exact rules hold in every row; the others are broken no more often than in the real rows.
    rules: tuple[Rule, ...]
    steps: tuple[Step, ...]
    limits: tuple[Limits, ...]
    exceptions: Exceptions

    @classmethod
    def plan(cls, table: Encoded, rules: Sequence[Rule]) -> Self:
        """Work out how to enforce `rules`, from the real rows."""
        named = {name for rule in rules for name in rule.columns}
        limits = {name: found for name in named if (found := Limits.learn(table, name))}
        disputed = {name for rule in rules for name in rule.disputed_columns(table)}
        rules = [rule for rule in rules if not rule.is_overruled(disputed)]
        parts = [part for rule in rules for part in rule.parts(table)]
        # A column that too few people have a value in comes out empty, and so decides nothing.
        idle = [part for part in parts if not limits.keys() >= set(part.columns)]
        planner = Planner(table, [part for part in parts if part not in idle], limits)
        steps = planner.steps()
        kept = tuple(rule for rule in rules if rule not in (*idle, *planner.given_up))
        written = dict.fromkeys(name for step in steps for name in planner.writes[step])
        exceptions = Exceptions.learn(table, kept, planner.fresh_name("(rule exceptions)"))
        return cls(table.features, kept, steps, tuple(limits[name] for name in written), exceptions)

    def avoiding(self, real: Encoded, drawn: Encoded) -> Self:
        """Also forbid the empty regions of the real rows that the restored `drawn` rows enter."""
        found = [rule for search in TRIAL_SEARCHES for rule in search(real, drawn)]
        return replace(self, rules=(*self.rules, *found))

    def without_regions(self) -> Self:
        """Drop what `avoiding` has added, which concerns only the generator that was tried."""
        return replace(self, rules=tuple(r for r in self.rules if r.tag != ForbiddenRegion.tag))

    @cached_property
    def _hidden(self) -> set[str]:
        return {name for step in self.steps for name in step.hides}

    def reduce(self, table: Encoded) -> Encoded:
        """Return what a generator has to learn of the same rows."""
        columns = [(f, table[f.name]) for f in self.features if f.name not in self._hidden]
        columns += [column for step in self.steps for column in step.substitutes(table)]
        columns += self.exceptions.columns(table, self.rules)
        values = np.array([values for _, values in columns]).reshape(len(columns), len(table))
        return Encoded(tuple(feature for feature, _ in columns), values.T, table.owners)

    def restore(self, reduced: Encoded) -> Encoded:
        """Rebuild and repair full rows. The same rows in give the same rows out."""
        values = np.full((len(reduced), len(self.features)), np.nan, order="F")
        for index, feature in enumerate(self.features):
            if feature.name not in self._hidden:
                values[:, index] = reduced[feature.name]
        full, rows = Encoded(self.features, values), np.arange(len(reduced))
        rng = np.random.default_rng(zlib.crc32(np.nan_to_num(reduced.values[:1000]).tobytes()))
        limits = {limits.name: limits for limits in self.limits}
        batch = RepairBatch(full, limits, rng, self.exceptions.excused(reduced, self.rules))
        for step in self.steps:
            step.rebuild(batch, reduced)
        repairable = [rule for rule in self.rules if rule.is_repairable]
        # One repair can undo another, so the rows that are still wrong go round again.
        for _ in range(_PASSES if self.steps else 0):
            for step in self.steps:
                step.repair(batch)
            if not batch.is_first_pass:
                full.values[rows] = batch.table.values
            is_wrong = np.zeros(len(rows), dtype=bool)
            for rule in repairable:
                is_wrong |= batch.held_to(rule, rule.broken(batch.table))
            if not is_wrong.any():
                break
            rows = rows[is_wrong]
            excused = {rule: marks[is_wrong] for rule, marks in batch.excused.items()}
            batch = replace(batch, table=full.take(rows), excused=excused, is_first_pass=False)
        return full

    def broken(self, full: Encoded) -> np.ndarray:
        """Mark the rows that must be drawn again."""
        is_broken = np.zeros(len(full), dtype=bool)
        checks: list[Rule | Limits] = [*(rule for rule in self.rules if rule.exact), *self.limits]
        for check in checks:
            is_broken |= check.broken(full)
        return is_broken

    def to_dict(self) -> dict[str, Any]:
        return {key: part for key, part in to_data(self).items() if key != "features"}

    @classmethod
    def from_dict(cls, data: Any, features: tuple[Feature, ...]) -> Self:
        """Rebuild from a model file, for the full table's `features`. Damage raises ValueError."""
        try:
            enforcer = replace(from_data(cls, data | {"features": []}, "rules"), features=features)
            # Whatever does not fit together shows in a trial run.
            trial = np.random.default_rng(0).integers(2, size=(16, len(features))).astype(float)
            with np.errstate(all="ignore"):
                reduced = enforcer.reduce(Encoded(features, trial, np.arange(len(trial))))
                enforcer.broken(enforcer.restore(reduced))
            for rule in enforcer.rules:
                _ = rule.text
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"its rules are damaged ({str(error)[:120]})") from None
        return enforcer
