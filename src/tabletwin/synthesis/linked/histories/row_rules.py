"""Rules that tie a row to the rows before it, and are kept while the series is drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough, count_holders, is_shared
from tabletwin.rules import support
from tabletwin.synthesis.linked.histories.columns import Columns
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.trackers import Tracker, codes_of
from tabletwin.tables.encoded import Encoded, Feature

# How many rows of the same time come before a row.
RANK = "(rank at this time)"
# How many rows of the same parent do. A series goes on through all of a person's parents.
ROWS_BEFORE = "(rows before)"
_MOST_UNIQUE_CODES = 5000
# Two visits on one day are rarer than the slips that a series of many rows would make.
_MOST_DIFFERING = 0.002
_OFTEN_REPEATED = 0.3
_MANY, _MOST_PARTNER_CODES, _LEAST_PARTNERED = 10, 2000, 0.15


@dataclass(frozen=True)
class Monotone(Tracker):
    """A column never falls (1), never rises (-1) or never changes (0) within a series."""

    tag = "trend"
    direction: int
    # Whether it also never stays as it is.
    is_strict: bool = False

    @property
    def text(self) -> str:
        verb = ("changes", "falls", "rises")[self.direction]
        return f"{self.column} never {verb} from row to row"

    @property
    def needs(self) -> tuple[str, ...]:
        return (ROWS_BEFORE,)

    def context(self, state: Columns, row: Columns) -> Columns:
        return restarted(state, row)

    def start(self, series: int) -> Columns:
        return {"last": np.full(series, np.nan)}

    def is_wrong(self, state: Columns, row: Columns, values: np.ndarray) -> np.ndarray:
        changes = (values - state["last"]) * self.direction
        return changes <= 0 if self.is_strict else changes < 0

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.where(_against(values - state["last"], self.direction), state["last"], values)

    def note(self, state: Columns, row: Columns) -> None:
        np.copyto(state["last"], row[self.column], where=~np.isnan(row[self.column]))

    def restated(self, rows: Columns, runs: Runs) -> Columns:
        if not self.direction:
            return {}
        values = pl.Series(rows[self.column] * self.direction, nan_to_null=True)
        highest = pl.DataFrame({"value": values, "run": runs.run})
        found = highest.select(pl.col("value").cum_max().over("run")).to_numpy()[:, 0]
        return {self.column: np.where(np.isnan(found), rows[self.column], found * self.direction)}

    def broken(self, rows: Columns, scene: Columns) -> np.ndarray:
        due = self.restated(rows, _runs(scene[ROWS_BEFORE])).get(self.column, rows[self.column])
        return np.abs(due - rows[self.column]) > 0


@dataclass(frozen=True)
class SameAtOneTime(Tracker):
    """A column, such as a visit's name, that all rows of one time share."""

    tag = "same at one time"

    @property
    def needs(self) -> tuple[str, ...]:
        return (RANK,)

    @property
    def text(self) -> str:
        return f"rows of one time have the same {self.column}"

    def start(self, series: int) -> Columns:
        return {"last": np.full(series, np.nan)}

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.where(row[RANK] > 0, state["last"], values)

    def note(self, state: Columns, row: Columns) -> None:
        state["last"][:] = row[self.column]


@dataclass(frozen=True)
class Unique(Tracker):
    """No category occurs twice in a series, or twice at one time."""

    tag = "unique"
    at_one_time: bool
    # Each category's share of the rows. Pooled and missing ones may repeat.
    shares: tuple[float, ...]
    # The codes that may too.
    repeatable: tuple[int, ...] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return (RANK if self.at_one_time else ROWS_BEFORE,)

    @property
    def text(self) -> str:
        which = "some values of {} never occur" if self.repeatable else "no {} occurs"
        return (
            f"{which.format(self.column)} twice {'at one time ' * self.at_one_time}for one parent"
        )

    def start(self, series: int) -> Columns:
        return {"seen": np.zeros((series, len(self.shares) + 1), bool)}

    def context(self, state: Columns, row: Columns) -> Columns:
        state["seen"][row[self.needs[0]] == 0] = False
        return {}

    def is_wrong(self, state: Columns, row: Columns, values: np.ndarray) -> np.ndarray:
        return state["seen"][np.arange(len(values)), codes_of(values, len(self.shares) + 1)]

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        rows = np.flatnonzero(self.is_wrong(state, row, values))
        weights = np.array(self.shares) * ~state["seen"][rows, :-1]
        values[rows] = (weights / rng.exponential(size=weights.shape)).argmax(axis=1)
        return values

    def note(self, state: Columns, row: Columns) -> None:
        codes = codes_of(row[self.column], len(self.shares) + 1)
        state["seen"][np.arange(len(codes)), codes] = True
        state["seen"][:, [*self.repeatable, -1]] = False

    def broken(self, rows: Columns, scene: Columns) -> np.ndarray:
        codes = codes_of(rows[self.column], len(self.shares) + 1)
        is_repeated = _is_repeated(codes, _runs(scene[self.needs[0]]), len(self.shares))
        return is_repeated & ~np.isin(codes, self.repeatable)


@dataclass(frozen=True)
class Partner(Tracker):
    """The category that usually goes with an earlier column's, as a code goes with a drug.

    Trees would need a split for each pair, where this needs one choice: to copy it or not.
    """

    tag = "partner"
    source: str
    # For each of the source's codes, the column's; -1 where too few people have any one pair.
    codes: tuple[int, ...]

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.source,)

    def copies(self, feature: Feature) -> list[Feature]:
        return [replace(feature, name=f"{self.column} (usual for {self.source})")]

    def context(self, state: Columns, row: Columns) -> Columns:
        codes = np.array(self.codes)[codes_of(row[self.source], len(self.codes))]
        return {f"{self.column} (usual for {self.source})": np.where(codes < 0, np.nan, codes)}


def find_partners(table: Encoded) -> Iterator[Partner]:
    """The table's columns are in the order of drawing."""
    many = [one for one in table.features if _MANY <= one.other <= _MOST_PARTNER_CODES]
    for at, feature in enumerate(many):
        size, offers = feature.other + 2, {}
        own = codes_of(table[feature.name], size)
        for source in many[:at]:
            theirs = codes_of(table[source.name], source.other + 2)
            holders = count_holders(theirs * size + own, (source.other + 2) * size, table.people)
            holders = holders.reshape(-1, size)[:, :-1]
            codes = np.where(is_shared(holders.max(axis=1)), holders.argmax(axis=1), -1)
            partner = Partner(feature.name, source.name, tuple(codes.tolist()))
            offers[partner] = np.mean((codes[theirs] == own) & (own != np.bincount(own).argmax()))
        best = sorted(offers, key=offers.__getitem__, reverse=True)[:2]
        yield from (one for one in best if offers[one] >= _LEAST_PARTNERED)


def find_repeating(table: Encoded, groups: np.ndarray) -> Iterator[str]:
    """Yield the numbers that often are exactly the one before in their group, as a rent is."""
    order = np.argsort(groups, kind="stable")
    later = np.flatnonzero(np.diff(groups[order]) == 0)
    rows, earlier = order[later + 1], order[later]
    for name in (one.name for one in table.features if len(rows) and not one.is_categorical):
        values = table[name]
        same, by_chance = (np.mean(values[rows] == values[one]) for one in (earlier, earlier[::-1]))
        if same >= max(_OFTEN_REPEATED, support.MIN_CONTRAST * by_chance):
            yield name


def find_monotone(table: Encoded, runs: Runs) -> Iterator[Monotone]:
    shuffled = np.random.default_rng(0).permutation(len(table))
    for feature in table.features:
        values = table[feature.name]
        last = runs.previous(runs.latest_present(values))
        # Unrelated values would keep changing, and those of one series would go both ways.
        changes = values - last
        by_chance = {0: np.abs(values[shuffled] - last) > 0, 1: changes > 0, -1: changes < 0}
        for direction in (0, 1, -1)[: 1 if feature.other > 2 else 3]:
            if _is_rule(_against(changes, direction), by_chance[direction], table):
                is_strict = direction and support.is_exact(changes == 0, table.people)
                yield Monotone(feature.name, direction, bool(is_strict))
                break


def find_same_at_one_time(table: Encoded, occasions: Runs) -> Iterator[SameAtOneTime]:
    rows = np.flatnonzero(occasions.before > 0)
    for name in table.names if are_enough(table.people[rows]) else ():
        values = np.nan_to_num(table[name], nan=np.inf)
        seen = int((values[rows] != values[rows - 1]).sum())
        expected = (values[rows] != np.random.default_rng(0).choice(values, len(rows))).sum()
        is_evident = support.is_supported(seen, expected, len(rows), len(table.names))
        if is_evident and seen <= _MOST_DIFFERING * len(rows):
            yield SameAtOneTime(name)


def find_unique(table: Encoded, runs: Runs, occasions: Runs) -> Iterator[Unique]:
    rng = np.random.default_rng(0)
    for feature in (one for one in table.features if 1 < one.other <= _MOST_UNIQUE_CODES):
        codes = codes_of(table[feature.name], feature.other + 1)
        shares = np.bincount(codes, minlength=feature.other + 1)[:-1] / len(codes)
        for groups in (runs, occasions)[: 1 + (len(occasions.sizes) < len(table))]:
            shuffled = rng.permutation(codes)
            seen, by_chance = (
                _is_repeated(one, groups, feature.other) for one in (codes, shuffled)
            )
            rule = Unique(feature.name, groups is occasions, tuple(shares.round(6).tolist()))
            if _is_rule(seen, by_chance, table):
                yield rule
                break
            # A diagnosis is made once, where an infarction may recur.
            is_once = ~is_shared(count_holders(codes[seen], len(shares) + 1, table.people[seen]))
            expected = np.bincount(shuffled[by_chance], minlength=len(is_once))
            counts = np.bincount(codes[seen], minlength=len(is_once))
            is_once &= support.evidence(counts, expected) >= support.evidence_needed(len(shares))
            is_once &= support.MIN_CONTRAST * counts <= expected
            if groups is runs and is_once.any():
                yield replace(rule, repeatable=tuple(np.flatnonzero(~is_once[:-1]).tolist()))


def _runs(before: np.ndarray) -> Runs:
    return Runs.of_equal(np.cumsum(before == 0))


def restarted(state: Columns, row: Columns) -> Columns:
    """A rule holds within one parent's rows."""
    state["last"][row[ROWS_BEFORE] == 0] = np.nan
    return {}


def _against(changes: np.ndarray, direction: int) -> np.ndarray:
    return changes * direction < 0 if direction else np.abs(changes) > 0


def _is_repeated(codes: np.ndarray, groups: Runs, free: int) -> np.ndarray:
    """Mark the rows whose code, unless it is the `free` one, came earlier in their group."""
    is_repeated = np.ones(len(codes), bool)
    is_repeated[np.unique(groups.run * (free + 1) + codes, return_index=True)[1]] = False
    return is_repeated & (codes != free)


def _is_rule(is_broken: np.ndarray, by_chance: np.ndarray, table: Encoded) -> bool:
    seen, expected, tests = int(is_broken.sum()), by_chance.sum(), len(table.features)
    is_evident = support.is_supported(seen, expected, len(table), tests)
    is_shown = are_enough(table.people[by_chance])
    return is_evident and is_shown and support.is_exact(is_broken, table.people)
