"""Columns that are filled from other rows of the same subject: links, copies, counts and sums."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough
from tabletwin.rules import support
from tabletwin.synthesis.linked.family import Kin
from tabletwin.synthesis.linked.histories.parents import is_before_end
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.picking import as_canonical, gathered, numbers_in, pick_within
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import NO_ROW, through
from tabletwin.tables.linked.keys import Link
from tabletwin.tables.schema.columns import Kind

_AGREEING = 1 - support.MAX_BROKEN
# The share of real rows that a way of choosing must get right, or of parents whose rows count up.
_USUAL, _COUNTING = 0.8, 0.7
_MOST_FACTORS = 12


@dataclass(frozen=True)
class InheritedValue:
    """A column that repeats one of a table above."""

    column: str
    table: str
    source: str

    @property
    def text(self) -> str:
        return f"{self.column} is {self.source} of {self.table}"

    def values(self, family: Kin, name: str) -> pl.Series:
        rows = family.rows_in(name, self.table)
        return gathered(family.frames[self.table][self.source], rows, self.column)


def find_inherited(family: Kin, name: str, columns: list[str]) -> Iterator[InheritedValue]:
    people = family.subjects(name)
    rows = np.flatnonzero(people >= 0)[:: len(people) // 20_000 + 1]
    left = {column: family.frames[name][column][rows] for column in columns}
    for table in family.lineage(name)[1:] if left and len(rows) else ():
        above = family.frames[table][family.rows_in(name, table)[rows]]
        for own, theirs in product(list(left.values()), above.iter_columns()):
            if own.name in left and own.dtype == theirs.dtype:
                differs = own.ne_missing(theirs).to_numpy()
                if differs.mean() > support.MAX_BROKEN:
                    continue
                by_chance = own.ne_missing(theirs.shuffle(0)).to_numpy()
                is_shown = are_enough(people[rows][by_chance & own.is_not_null().to_numpy()])
                if is_shown and support.is_exact(differs, people[rows]):
                    yield InheritedValue(left.pop(own.name).name, table, theirs.name)


@dataclass(frozen=True)
class RowCounter:
    """A column that numbers the rows below one row of `table`, or only those of one time."""

    column: str
    table: str
    time: str
    first: int

    @property
    def text(self) -> str:
        return f"{self.column} counts the rows of each {self.time or f'row of {self.table}'}"

    def runs(self, owners: np.ndarray, frame: pl.DataFrame) -> Runs:
        """The rows must lie in order."""
        return Runs.of_equal(owners, *([numbers_in(frame, self.time)] if self.time else []))

    def values(self, owners: np.ndarray, frame: pl.DataFrame) -> np.ndarray:
        return self.runs(owners, frame).before + float(self.first)


def find_counters(
    family: Kin, name: str, columns: list[str], time: str | None
) -> Iterator[RowCounter]:
    frame, lineage, people = family.frames[name], family.lineage(name), family.subjects(name)
    scopes = [(table, "") for table in lineage[1:]] + [(lineage[1], time or "")] * bool(time)
    for column in columns:
        values = numbers_in(frame, column)
        if np.isnan(values).any() or (first := values.min(initial=2)) not in (0, 1):
            continue
        for table, within in scopes:
            counter, owners = (
                RowCounter(column, table, within, int(first)),
                family.rows_in(name, table),
            )
            order = np.lexsort((values, numbers_in(frame, within) if within else owners, owners))
            runs = counter.runs(owners[order], frame[order])
            is_counted = runs.means((values[order] == runs.before + first) * 1.0) == 1
            is_long = runs.sizes > 1
            is_shown = are_enough(people[order][(is_counted & is_long)[runs.run]])
            if is_shown and min(is_counted[is_long].mean(), is_counted.mean()) >= _COUNTING:
                yield counter
                break


@dataclass(frozen=True)
class ChildTotal:
    """A parent's column is the sum over its children of a product of `factors`, or their count."""

    column: str
    factors: tuple[str, ...]
    step: float

    def text(self, child: str) -> str:
        total = f"sum of {' * '.join(self.factors)} over" if self.factors else "number of"
        return f"{self.column} is the {total} its {child}"

    def values(self, family: Kin, name: str) -> np.ndarray:
        frame, owners = family.frames[name], family.parents[name]
        terms = np.ones(frame.height)
        for factor in self.factors:
            terms *= np.nan_to_num(numbers_in(frame, factor))
        sums = np.bincount(
            owners + 1, terms, family.frames[family.descents[name].parent].height + 1
        )
        return np.round(sums[1:], int(np.ceil(-np.log10(self.step)))) if self.step else sums[1:]

    def filled(self, family: Kin, name: str) -> pl.DataFrame:
        parent = family.frames[family.descents[name].parent]
        own = parent[self.column]
        return parent.with_columns(
            as_canonical(self.values(family, name), own).set(own.is_null(), None)
        )


def find_totals(dataset: Dataset, family: Kin, name: str) -> Iterator[ChildTotal]:
    parent = family.descents[name].parent

    def quantities(table: str) -> dict[str, float]:
        frame, columns = family.frames[table], dataset[table].schema.columns
        ordered = (one for one in columns if one.kind in (Kind.NUMBER, Kind.CATEGORY))
        steps = {one.name: one.step if one.kind is Kind.NUMBER else 1.0 for one in ordered}
        return {n: step for n, step in steps.items() if np.nansum(np.abs(numbers_in(frame, n)))}

    own, people = list(quantities(name)), family.subjects(parent)
    left = quantities(parent)
    for factors in [(), *zip(own), *combinations(own[:_MOST_FACTORS], 2)] if left else ():
        sums = ChildTotal("", factors, 0).values(family, name)
        for column, step in list(left.items()):
            values = numbers_in(family.frames[parent], column)
            slack = (
                step * (1 + np.bincount(family.parents[name] + 1, minlength=len(sums) + 1)[1:]) / 2
            )
            slack = (slack if len(factors) > 1 and step < 1 else step / 2) + 1e-9 * np.abs(sums)
            differs, by_chance = (np.abs(values - one) > slack for one in (sums, np.roll(sums, 7)))
            if support.is_supported(differs.sum(), by_chance.sum(), len(sums), len(own) ** 2 + 1):
                is_summed = np.bincount(family.parents[name] + 1, minlength=len(sums) + 1)[1:] > 1
                if are_enough(people[is_summed]):
                    yield ChildTotal(column, factors, left.pop(column))


@dataclass(frozen=True)
class SideLink:
    """A link to a row of the subjects' tables other than the parent."""

    link: Link
    # The nearest table above in which both rows hang from the same row, if any.
    scope: str
    # The row's own time and the target's, where the latest target that has begun is meant.
    times: tuple[str, ...] = ()
    # The target's end, where a row has a link just if its time lies within a target's.
    end: str = ""
    # The row's precision in time, to which the target's start is rounded down.
    step: float = 0.0
    # Of links within one table: whether it is the row before that is meant.
    is_previous: bool = False
    # With `end`: the columns that have a value just where the link has.
    fellows: tuple[str, ...] = ()
    # With `end`: the row's other times that are never after it, such as its own end.
    within: tuple[str, ...] = ()

    @classmethod
    def learn(cls, dataset: Dataset, family: Kin, name: str, link: Link) -> Self:
        rows, target = dataset.parent_rows(name, link), link.parent
        is_linked = rows != NO_ROW

        def agrees(found: np.ndarray, where: np.ndarray, share: float) -> bool:
            return bool(where.any() and found[where].mean() >= share)

        shared = [one for one in family.lineage(name)[1:] if one in family.lineage(target)]
        scopes = (
            one
            for one in shared
            if agrees(
                through(family.rows_in(target, one), rows) == family.rows_in(name, one),
                is_linked,
                _AGREEING,
            )
        )
        plain = cls(link, next(scopes, ""))
        if target == name:
            return replace(
                plain, is_previous=agrees(rows == np.arange(len(rows)) - 1, is_linked, 0.5)
            )
        times = dataset.keys[name].order, dataset.keys[target].order
        if not (plain.scope and times[0] and times[1]) or plain.scope == target:
            return plain
        own, columns = dataset[name].schema[times[0]], dataset[target].schema.columns
        if not own.kind.is_ordered or dataset[target].schema[times[1]].kind is not own.kind:
            return plain
        timed, rng = (
            replace(plain, times=(times[0], times[1]), step=own.step),
            np.random.default_rng(0),
        )
        ends = (replace(timed, end=one.name) for one in columns if one.kind is own.kind)
        for one in ends if not is_linked.all() else ():
            is_right = one.rows(family, name, rng) == rows
            if agrees(is_right, is_linked, _USUAL) and agrees(is_right, ~is_linked, 0.5):
                own_columns = dataset[name].frame.drop(link.columns).iter_columns()
                alike = {c.name: np.mean(c.is_null().to_numpy() != is_linked) for c in own_columns}
                last = through(numbers_in(family.frames[target], one.end), rows, np.nan)
                later = {
                    c.name: numbers_in(family.frames[name], c.name) > last
                    for c in dataset[name].schema.columns
                    if c.kind is own.kind and c.name != own.name
                }
                within = tuple(c for c in later if agrees(~later[c], is_linked, _AGREEING))
                fellows = tuple(c for c in alike if alike[c] >= _AGREEING)
                return replace(one, fellows=fellows, within=within)
        return timed if agrees(timed.rows(family, name, rng) == rows, is_linked, _USUAL) else plain

    def rows(self, family: Kin, name: str, rng: np.random.Generator) -> np.ndarray:
        """Choose a row of the target for each row, or -1 where there is none to choose."""
        target, count = self.link.parent, family.frames[name].height
        wanted, offered = (
            np.zeros(count, np.int64),
            np.zeros(family.frames[target].height, np.int64),
        )
        if self.scope:
            wanted, offered = (family.rows_in(one, self.scope) for one in (name, target))
        if target == name:
            # Only earlier rows are chosen, so that no chain of links comes round.
            before = Runs.of_equal(wanted).before
            back = 1 + (0 if self.is_previous else rng.random(count) * before)
            return np.where(before > 0, np.arange(count) - np.int64(back), NO_ROW)
        anywhere = pick_within(wanted, offered, rng)
        if not self.times:
            return anywhere
        now, begun = (
            numbers_in(family.frames[t], c) for t, c in zip((name, target), self.times, strict=True)
        )
        begun = np.floor(begun / self.step) * self.step if self.step else begun
        # Sorted together, each row follows the latest target that has begun.
        order = np.lexsort((np.r_[begun, now], np.r_[offered, wanted]))
        is_target = order < len(offered)
        latest = np.maximum.accumulate(np.where(is_target, np.arange(len(order)), NO_ROW))
        rows = np.empty(count, np.int64)
        rows[order[~is_target] - len(offered)] = through(order, latest)[~is_target]
        is_found = through(offered, rows) == wanted
        if not self.end:
            return np.where(is_found, rows, anywhere)
        ends = through(numbers_in(family.frames[target], self.end), rows, np.nan)
        for column in self.within:
            is_found &= ~(numbers_in(family.frames[name], column) > ends)
        return np.where(is_found & is_before_end(now, ends, self.step), rows, NO_ROW)
