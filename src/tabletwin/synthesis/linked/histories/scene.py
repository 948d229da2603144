"""What is known of a child's rows before they are drawn, and the series that is fitted on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabletwin.synthesis.generators.trees.ordering import column_order
from tabletwin.synthesis.linked.histories.columns import (
    Columns,
    Features,
)
from tabletwin.synthesis.linked.histories.offsets import Offset
from tabletwin.synthesis.linked.histories.parents import LATEST
from tabletwin.synthesis.linked.histories.row_rules import (
    RANK,
    find_monotone,
    find_partners,
    find_same_at_one_time,
    find_unique,
)
from tabletwin.synthesis.linked.histories.running_totals import CarriedTotal, find_running_totals
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.histories.seasons import find_seasons
from tabletwin.synthesis.linked.histories.series import Series, keyed_memories, memories
from tabletwin.synthesis.linked.histories.times.occasions import (
    AFTER,
    BEFORE,
    SINCE,
    Occasions,
)
from tabletwin.synthesis.linked.histories.times.recurrences import KIND, STREAM
from tabletwin.synthesis.linked.histories.times.streams import find_steady
from tabletwin.tables.encoded import Encoded

_LEAST_ECHO = 0.3


@dataclass(frozen=True)
class Scene:
    """What is known of each row before it is drawn."""

    occasions: Occasions
    # The rows of each person.
    series: Runs
    columns: Columns
    # Those columns that are times or quantities, or that the real tables have.
    features: Features
    # The row's own time and the next, if the table has an order.
    time: list[str]
    # The columns that the real tables have.
    stated: Sequence[str]
    # Whether a column numbers the rows, so that a rule may name a row's place.
    is_counted: bool


@dataclass(frozen=True)
class Echo:
    """A category of the parent that a column often shares, recoded as the column's own."""

    column: str
    source: str
    codes: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.column} (as {self.source})"

    def of(self, scene: Columns) -> np.ndarray:
        codes = np.where(np.array(self.codes) < 0, np.nan, self.codes)
        return np.append(codes, np.nan)[np.fmin(scene[self.source], len(codes)).astype(np.int64)]


def find_echoes(table: Encoded, scene: Scene) -> Iterator[Echo]:
    for feature in (one for one in table.features if one.other > 2):
        codes = {category: code for code, category in enumerate(feature.categories)}
        for source in scene.features.values():
            recoded = tuple(codes.get(category, -1) for category in source.categories)
            echo = Echo(feature.name, source.name, recoded)
            if recoded and (echo.of(scene.columns) == table[feature.name]).mean() >= _LEAST_ECHO:
                yield echo


def derived_context(scene: Columns, echoes: Sequence[Echo], offsets: Sequence[Offset]) -> Columns:
    """A column that the scene settles, such as a study day, is context for the others."""
    found = {one.name: one.of(scene) for one in echoes}
    for anchor in (one.anchor for one in offsets if one.constant is not None):
        if anchor and anchor.base in scene and anchor.source in scene:
            found[f"({anchor.text})"] = anchor.at(scene)
    return found


def fit_series(
    table: Encoded,
    scene: Scene,
    echoes: Sequence[Echo],
    offsets: Sequence[Offset],
    rng: np.random.Generator,
) -> Series:
    runs, context, features = scene.occasions.runs, dict(scene.columns), dict(scene.features)
    context |= derived_context(context, echoes, offsets)
    # These decide whether a value is repeated, which no correlation with the value shows.
    related = {name: [n for n in (KIND, RANK, SINCE) if n in context] for name in table.names}
    for echo in echoes:
        features[echo.name] = replace(table.feature(echo.column), name=echo.name)
        related.setdefault(echo.column, []).append(echo.name)
    for name in (name for name in context if name.startswith(LATEST)):
        related.setdefault(name.removeprefix(LATEST).rpartition(" of ")[0], []).append(name)
    given_keys = {name: context[name] for name in (RANK, STREAM) if name in context}
    first, trackers = keyed_memories(table, scene.series, given_keys)
    totals = list(find_running_totals(table, runs))
    for rule in totals:
        for name in rule.columns[:-1]:
            related.setdefault(name, []).append(f"{rule.total.name} (last)")
    carried = [rule.total.name for rule in totals]
    order = [name for name in column_order(table, None) if name not in first]
    last = [name for rule in totals for name in (rule.less, rule.column) if name] + carried
    order = list(dict.fromkeys([*first, *(name for name in order if name not in last), *last]))
    times = [*scene.time[:1], *(n for n in context if n.startswith("(from ")), BEFORE, AFTER]
    trackers += find_seasons(table, {name: context[name] for name in times}, features)
    trackers += find_steady(table, runs, context)
    trackers += [*memories(table), *find_unique(table, runs, scene.occasions.rows), *totals]
    trackers += [CarriedTotal(rule.total.name, rule) for rule in totals]
    trackers += [trend for trend in find_monotone(table, runs) if trend.column not in carried]
    trackers += find_same_at_one_time(table, scene.occasions.rows)
    trackers += find_partners(table.select(order))
    return Series.fit(table.select(order), scene.series, context, features, trackers, rng, related)
