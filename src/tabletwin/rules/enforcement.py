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

from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.records import from_data, to_data
from tabletwin.rules.base import Rule
from tabletwin.rules.exceptions import Exceptions
from tabletwin.rules.gaps import Gap
from tabletwin.rules.kinds.declared import Declared, refusal
from tabletwin.rules.kinds.empty_region import ForbiddenRegion, find_forbidden_regions
from tabletwin.rules.planning import Planner
from tabletwin.rules.shapes import shapes
from tabletwin.rules.steps import Draft, Limits, Step
from tabletwin.rules.support import MAX_BROKEN_IF_EXACT
from tabletwin.rules.values import feature_of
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
        limits = {name: found for name in named if (found := _limits(table, name))}
        own = [rule for rule in rules if isinstance(rule, Declared)]
        # A declared rule that real rows break may contradict what was discovered in them.
        unkept = [rule for rule in own if _real_rate(rule, table) > MAX_BROKEN_IF_EXACT]
        overruled = {name for rule in unkept for name in rule.columns}
        discovered = [
            rule
            for rule in rules
            if not isinstance(rule, Declared)
            and not (isinstance(rule, Gap) and rule.column in overruled)
        ]
        parts = [part for rule in own for part in shapes(rule, table)]
        # A column that too few people have a value in comes out empty, and so decides nothing.
        parts, discovered = (
            [rule for rule in group if limits.keys() >= set(rule.columns)]
            for group in (parts, discovered)
        )
        planner = Planner(table, limits)
        steps = planner.steps([*parts, *discovered])
        kept = (*own, *(rule for rule in discovered if rule not in planner.given_up))
        written = dict.fromkeys(name for step in steps for name in step.writes)
        exceptions = Exceptions.learn(table, kept, planner.names)
        return cls(table.features, kept, steps, tuple(limits[name] for name in written), exceptions)

    def avoiding(self, real: Encoded, drawn: Encoded) -> Self:
        """Also forbid the empty regions of the real rows that the restored `drawn` rows enter."""
        return replace(self, rules=(*self.rules, *find_forbidden_regions(real, drawn)))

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
        """Rebuild and mend full rows. The same rows in give the same rows out."""
        values = np.full((len(reduced), len(self.features)), np.nan, order="F")
        for place, feature in enumerate(self.features):
            if feature.name not in self._hidden:
                values[:, place] = reduced[feature.name]
        draft = Draft(
            Encoded(self.features, values),
            {limits.name: limits for limits in self.limits},
            np.random.default_rng(zlib.crc32(np.nan_to_num(reduced.values[:1000]).tobytes())),
            self.exceptions.excused(reduced, self.rules),
        )
        for step in self.steps:
            step.rebuild(draft, reduced)
        full, rows = draft.table, np.arange(len(reduced))
        mendable = [rule for rule in self.rules if not isinstance(rule, ForbiddenRegion)]
        # One repair can undo another, so the rows that are still wrong go round again.
        for _ in range(_PASSES if self.steps else 0):
            for step in self.steps:
                step.mend(draft)
            if not draft.is_first_pass:
                full.values[rows] = draft.table.values
            is_wrong = np.zeros(len(rows), dtype=bool)
            for rule in mendable:
                is_wrong |= draft.held_to(rule, rule.broken(draft.table))
            if not is_wrong.any():
                break
            rows = rows[is_wrong]
            excused = {rule: marks[is_wrong] for rule, marks in draft.excused.items()}
            draft = replace(draft, table=full.take(rows), excused=excused, is_first_pass=False)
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


def _limits(table: Encoded, name: str) -> Limits | None:
    feature, is_missing = feature_of(table, name), np.isnan(table[name])
    if feature.is_categorical:
        low, high = 0.0, float(feature.other) if feature.categories else np.nan
    else:
        low, high = RealNumbers.in_table(table, name).bounds
    return Limits(name, low, high, are_enough(table.people[is_missing])) if low <= high else None


def _real_rate(rule: Declared, table: Encoded) -> float:
    """Return the share of real rows that break a rule. If most do, it is a mistake."""
    truth = rule.expression.truth(table)
    broken, kept = np.count_nonzero(truth == 0), np.count_nonzero(truth == 1)
    if broken > kept:
        raise refusal(
            rule.text,
            f"{broken:,} of the {broken + kept:,} real rows that it can judge break it. "
            "State what must hold, not what is forbidden, or remove the rule.",
        )
    return int(broken) / max(len(table), 1)
