"""One column fixes another by a table of values, as a ward fixes its building."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.rules.kinds.dependency import Dependency, Discrete, Screening, as_discrete
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import Compute, RepairBatch, Step
from tabletwin.rules.support import is_supported
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cycles import Cycle
from tabletwin.tables.values.precision import DAY

_CALENDAR = {
    "month": lambda times: times.astype("M8[M]").astype(int) % 12,
    "day of the month": lambda times: (times.astype("M8[D]") - times.astype("M8[M]")).astype(int),
    "weekday": lambda times: times.astype("M8[D]").astype(int) % 7,
    "hour": lambda times: times.astype("M8[h]").astype(int) % 24,
}


@dataclass(frozen=True)
class Lookup(Dependency):
    tag = "lookup"
    keys: tuple[float, ...]
    values: tuple[float, ...]
    # The part of a datetime source that is the key, if not all of it.
    part: str = ""

    @property
    def text(self) -> str:
        return f"{f'the {self.part} of ' if self.part else ''}{self.source} fixes {self.target}"

    def solve(self, table: Encoded, column: str) -> np.ndarray:
        keys, found = np.array(self.keys), _keys(table, self.source, self.part)
        nearest = np.searchsorted(keys[:-1], found)
        return np.where(keys[nearest] == found, np.array(self.values)[nearest], np.nan)

    def covers_source(self, table: Encoded) -> bool:
        return table.feature(self.source).is_categorical or bool(self.part)

    def turn(self, table: Encoded) -> int:
        return 1 if self.part else 2 if self.is_definition(table) else 4

    @classmethod
    def plan_repairs(cls, rules: list[Self], planner: Planner) -> None:
        for rule in rules:
            if not rule.part and planner.is_free(rule.source, rule):
                found, keys = np.sort(planner.table[rule.source]), rule.keys
                counts = np.searchsorted(found, keys, "right") - np.searchsorted(found, keys)
                shares = tuple((counts / len(found)).tolist())
                planner.add_repair(RedrawKey(rule, shares), rule.source)
            else:
                # What derives the target may leave room, as rounding does. If not, that wins.
                planner.add_repair(Compute(rule, rule.target, is_hidden=False), rule.target)


@dataclass(frozen=True)
class RedrawKey(Step):
    """Where another rule derives the target, draws a source value that goes with it."""

    tag = "repick"
    rule: Lookup
    # How common each of the rule's keys is.
    shares: tuple[float, ...]

    def repair(self, batch: RepairBatch) -> None:
        rows, part = batch.breaking(self.rule)
        order = np.argsort(self.rule.values, kind="stable")
        keys, values = np.array(self.rule.keys)[order], np.array(self.rule.values)[order]
        totals = np.append(0, np.cumsum(np.array(self.shares)[order]))
        first = np.searchsorted(values, part[self.rule.target], side="left")
        end = np.searchsorted(values, part[self.rule.target], side="right")
        picks = totals[1:-1].searchsorted(batch.rng.uniform(totals[first], totals[end]), "right")
        batch.table[self.rule.source][rows[end > first]] = keys[picks[end > first]]


def find(screening: Screening) -> Iterator[Lookup]:
    table = screening.table
    sources = [(column, "") for column in screening.targets] + [
        (column, part)
        for feature in table.features
        for part in (_CALENDAR if feature.kind is Kind.DATETIME else ())
        if (column := as_discrete(feature, _keys(table, feature.name, part)))
    ]
    for source, part in sources:
        order = np.argsort(source.codes[screening.rows], kind="stable")
        keys = source.codes[screening.rows[order]]
        repeats = np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] >= 0))
        for target in screening.agreeing(source.name, order, repeats):
            yield from _lookup(source, part, target, screening.tests)


def _keys(table: Encoded, name: str, part: str) -> np.ndarray:
    if not part:
        return table[name]
    values = Cycle(DAY, 1.0, table.feature(name).zone).local(table[name])
    times = np.floor(np.nan_to_num(values)).astype("M8[s]")
    return np.where(np.isnan(values), np.nan, _CALENDAR[part](times))


def _lookup(source: Discrete, part: str, target: Discrete, tests: int) -> Iterator[Lookup]:
    both, size = (source.codes >= 0) & (target.codes >= 0), len(target.values)
    cells = source.codes[both].astype(np.int64) * size + target.codes[both]
    cells, counts = np.unique(cells, return_counts=True)
    keys, values = np.divmod(cells, size)
    # Each key's most frequent value comes last in its run.
    order = np.lexsort((counts, keys))
    modes = order[np.append(np.diff(keys[order]) > 0, True)]
    rows, seen = int(counts.sum()), int(counts.sum() - counts[modes].sum())
    modes, expected = modes[is_shared(counts[modes])], rows - np.bincount(values, counts).max()
    if is_supported(seen, expected, rows, tests) and len(np.unique(values[modes])) > 1:
        known = tuple(source.values[keys[modes]].tolist())
        due = tuple(target.values[values[modes]].tolist())
        yield Lookup(source.name, target.name, known, due, part, exact=seen == 0)
