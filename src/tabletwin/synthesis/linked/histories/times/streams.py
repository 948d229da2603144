"""What the rows of one stream have in common: a standing order's payee, and often its amount."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.synthesis.linked.histories.columns import Columns
from tabletwin.synthesis.linked.histories.row_rules import ROWS_BEFORE
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.times.recurrences import KIND, MOST_STREAMS, STREAM
from tabletwin.synthesis.linked.histories.trackers import Tracker
from tabletwin.tables.encoded import Encoded

_STEADY = 0.98


@dataclass(frozen=True)
class Steady(Tracker):
    tag = "steady"
    # The kinds whose streams keep their first value.
    kinds: tuple[int, ...]

    @property
    def needs(self) -> tuple[str, ...]:
        return ROWS_BEFORE, KIND, STREAM

    @property
    def text(self) -> str:
        return f"some rows that recur each month keep their {self.column}"

    def start(self, series: int) -> Columns:
        shape = series, MOST_STREAMS + 1
        return {"first": np.full(shape, np.nan), "has_begun": np.zeros(shape, bool)}

    def context(self, state: Columns, row: Columns) -> Columns:
        state["has_begun"][row[ROWS_BEFORE] == 0] = False
        return {}

    def mended(
        self, state: Columns, row: Columns, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        cells = _cells(row)
        is_due = state["has_begun"][cells] & np.isin(row[KIND], self.kinds)
        return np.where(is_due, state["first"][cells], values)

    def note(self, state: Columns, row: Columns) -> None:
        cells = _cells(row)
        first = np.where(state["has_begun"][cells], state["first"][cells], row[self.column])
        state["first"][cells], state["has_begun"][cells] = first, row[STREAM] < MOST_STREAMS


def find_steady(table: Encoded, runs: Runs, scene: Columns) -> Iterator[Steady]:
    if KIND not in scene:
        return
    order = np.lexsort((scene[STREAM], runs.run))
    streams = Runs.of_equal(runs.run[order], scene[STREAM][order])
    is_later = (streams.before > 0) & ~np.isnan(scene[KIND][order])
    rows, firsts = order[is_later], order[streams.starts[streams.run]][is_later]
    kinds = scene[KIND][rows].astype(np.int64)
    shown = [
        kind for kind in np.unique(kinds).tolist() if are_enough(table.people[rows[kinds == kind]])
    ]
    for name in table.names:
        values = np.nan_to_num(table[name], nan=np.inf)
        is_same = values[rows] == values[firsts]
        if steady := [kind for kind in shown if is_same[kinds == kind].mean() >= _STEADY]:
            yield Steady(name, tuple(steady))


def _cells(row: Columns) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(len(row[STREAM])), row[STREAM].astype(np.int64)
