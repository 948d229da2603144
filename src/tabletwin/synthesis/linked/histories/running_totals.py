"""A total that is the one before plus the row's amounts, as a balance is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.synthesis.linked.histories.columns import Columns
from tabletwin.synthesis.linked.histories.row_rules import ROWS_BEFORE, restarted
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.trackers import Tracker, codes_of
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

# Rows of one day are often stored out of turn, which hides that their balance runs.
_LEAST_RUNNING = 0.6
_LEAST_AMOUNTS, _MOST_SIGNS, _SCREENED_ROWS = 10, 50, 2000
# In steps.
_ROUNDING = 10
_FLOOR_BINS = 100


@dataclass(frozen=True)
class RunningTotal(Tracker):
    """`total` is the one before plus the row's amounts, as a balance is.

    It follows the last amount, which must not take the total out of its range.
    """

    tag = "running total"
    total: Feature
    # An amount that is subtracted, such as a debit beside a credit.
    less: str
    # The category that says whether the amount is added or subtracted, and each code's sign.
    by: str
    signs: tuple[float, ...]
    low: float
    high: float
    # Few later totals lie below this, though they may.
    floor: float = 0.0

    @property
    def text(self) -> str:
        how = f"plus or less {self.column}, by {self.by}" if self.by else f"plus {self.column}"
        how = f"less {self.column}" if self.signs == (-1,) else how
        return f"{self.total.name} is the one before {how}{f' less {self.less}' * bool(self.less)}"

    @property
    def columns(self) -> list[str]:
        """In the order in which they are drawn."""
        return [name for name in (self.by, self.less, self.column, self.total.name) if name]

    @property
    def needs(self) -> tuple[str, ...]:
        return ROWS_BEFORE, *self.columns

    def copies(self, feature: Feature) -> list[Feature]:
        return [replace(feature, name=f"{self.column} (in hand)")]

    def context(self, state: Columns, row: Columns) -> Columns:
        """What is taken out follows what there is."""
        restarted(state, row)
        is_taken = self.change(row | {self.column: np.ones(len(state["last"]))}) < 0
        return {f"{self.column} (in hand)": np.where(is_taken, state["last"].clip(0), np.nan)}

    def change(self, row: Columns) -> np.ndarray:
        signs = np.array(self.signs)[codes_of(row[self.by], len(self.signs)) if self.by else 0]
        less = np.nan_to_num(row[self.less]) if self.less else 0
        return signs * np.nan_to_num(row[self.column]) - less

    def restated(self, rows: Columns, runs: Runs) -> Columns:
        if not rows.keys() >= set(self.columns):
            return {}
        changes = np.where(runs.before > 0, self.change(rows), np.nan_to_num(rows[self.total.name]))
        return {self.total.name: self.total.on_step(runs.running_sums(changes))}

    def strays(self, rows: Columns, is_lost: np.ndarray) -> np.ndarray:
        """Mark the totals that lie well out of range, once the lost rows are left out."""
        runs = Runs.of_equal(np.cumsum(rows[ROWS_BEFORE] == 0))
        amounts = {name: rows[name] * ~is_lost for name in (self.column, self.less) if name}
        totals, margin = (
            self.restated(rows | amounts, runs)[self.total.name],
            (self.high - self.low) / 20,
        )
        return (totals < self.low - margin) | (totals > self.high + margin)

    def start(self, series: int) -> Columns:
        return {"last": np.full(series, np.nan)}

    def is_wrong(self, state: Columns, row: Columns, values: np.ndarray) -> np.ndarray:
        return self._leaves(state, row, values, self.floor)

    def _leaves(self, state: Columns, row: Columns, values: np.ndarray, low: float) -> np.ndarray:
        change = self.change(row | {self.column: values})
        due = state["last"] + change
        return ((due < low) & (change < 0)) | ((due > self.high) & (change > 0))

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """An amount that keeps going out of range takes a part of what room there is."""
        change = self.change(row | {self.column: values})
        room = np.where(change < 0, state["last"] - self.low, self.high - state["last"])
        smaller = self.total.on_step(np.sign(values) * room * rng.uniform(0.1, 0.6, len(values)))
        is_mended = self._leaves(state, row, values, self.low) & (room > 0) & (smaller != 0)
        return np.where(is_mended & (np.abs(smaller) < np.abs(values)), smaller, values)

    def note(self, state: Columns, row: Columns) -> None:
        state["last"][:] = row[self.total.name]


@dataclass(frozen=True)
class CarriedTotal(Tracker):
    """Sets the total of a `RunningTotal`. A first row's is drawn, and may be its own amount."""

    tag = "carried total"
    rule: RunningTotal

    @property
    def needs(self) -> tuple[str, ...]:
        return self.rule.needs

    def copies(self, feature: Feature) -> list[Feature]:
        return [replace(feature, name=f"{self.column} (due)")]

    def start(self, series: int) -> Columns:
        return self.rule.start(series)

    def context(self, state: Columns, row: Columns) -> Columns:
        restarted(state, row)
        return {f"{self.column} (due)": np.nan_to_num(state["last"]) + self.rule.change(row)}

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        due = self.rule.total.on_step(state["last"] + self.rule.change(row))
        return np.where(np.isnan(due), values, due)

    def note(self, state: Columns, row: Columns) -> None:
        self.rule.note(state, row)


def find_running_totals(table: Encoded, runs: Runs) -> Iterator[RunningTotal]:
    later = np.flatnonzero(runs.before > 0)
    rows = later[:: len(later) // _SCREENED_ROWS + 1]
    now = dict(zip(table.names, table.values[rows].T, strict=True))
    numbers = [one for one in table.features if one.kind is Kind.NUMBER]
    used: set[str] = set()
    for total in numbers if len(rows) and are_enough(table.people[rows]) else ():
        changes = now[total.name] - table[total.name][rows - 1]
        is_moved = np.abs(changes) > 0
        if len(np.unique(changes[is_moved])) < _LEAST_AMOUNTS or np.isnan(table[total.name]).any():
            continue
        # Amounts are often rounded apart from their total, which only large ones can bear.
        size = float(np.median(np.abs(changes[is_moved])))
        tolerance = max(total.step / 2, min(_ROUNDING * total.step, size / 500), 1e-6 * size)
        matched = {
            one.name: np.abs(np.abs(changes) - np.abs(now[one.name]))[is_moved] <= tolerance
            for one in numbers
            if one is not total and one.name not in used
        }
        amounts = [name for name, hits in matched.items() if hits.mean() > 0.05]
        ends = RealNumbers.in_table(table, total.name).bounds
        cuts = RealNumbers.in_table(table.take(later), total.name).cut_points(_FLOOR_BINS)
        offers = [RunningTotal(a, total, b, "", (1.0,), *ends) for a, b in permutations(amounts, 2)]
        for name in amounts:
            offers += [RunningTotal(name, total, "", "", (sign,), *ends) for sign in (1.0, -1.0)]
            votes = np.nan_to_num(np.sign(changes * now[name]))
            for by in (one for one in table.features if 0 < one.other <= _MOST_SIGNS):
                sums = np.bincount(codes_of(now[by.name], by.other + 2), votes, by.other + 2)
                signs = tuple(np.where(sums < 0, -1.0, 1.0).tolist())
                offers.append(RunningTotal(name, total, "", by.name, signs, *ends))
        shares = [
            (np.abs(one.change(now) - changes) <= tolerance)[is_moved].mean() for one in offers
        ]
        if offers and max(shares) >= _LEAST_RUNNING:
            used.add(total.name)
            yield replace(offers[int(np.argmax(shares))], floor=float(next(iter(cuts), ends[0])))
