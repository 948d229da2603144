"""The tables that are drawn subject by subject, and what each row knows of those above it."""

from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

import numpy as np
import polars as pl

from tabletwin.synthesis.linked.histories.columns import Columns
from tabletwin.synthesis.linked.histories.parents import Parents, Sibling
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import NO_ROW, through
from tabletwin.tables.linked.keys import Link
from tabletwin.tables.schema.columns import Kind

# A link that this share of the rows has may carry them all.
_NEARLY_ALL = 0.98
# A table is part of the rows that refer to it if this share of them each have one of their own.
_OWN_ROWS = 0.9
_SUMMARISED, _SHARES = 4, 12


@dataclass(frozen=True)
class Descent:
    """How a table hangs from its parent."""

    parent: str
    link: Link
    # Whether the link is the parent's: each of its rows refers to a row of its own here.
    is_inverted: bool = False


def find_descents(dataset: Dataset) -> dict[str, Descent]:
    """Return the tables below the subjects', in the order in which they are drawn."""
    keys, found = dataset.keys, dict[str, Descent]()
    depths, referred = {keys.subject: 0}, set[str]()

    def filled(name: str, link: Link) -> float:
        rows = dataset.parent_rows(name, link)
        return float((rows != NO_ROW).mean()) if len(rows) else 1.0

    pending = [keys.subject]
    for name in pending:
        for link in keys[name].links:
            if link.parent not in {*referred, *depths, *keys.owned} and _is_own(
                dataset, name, link
            ):
                found[link.parent], depths[link.parent] = (
                    Descent(name, link, True),
                    depths[name] + 1,
                )
                pending.append(link.parent)
            referred.add(link.parent)
        for child, _ in keys.children(name):
            links = [one for one in keys[child].links if one.parent != child]
            is_waiting = any(one.parent in keys.owned and one.parent not in depths for one in links)
            if child not in depths and not is_waiting:
                link = max(
                    (one for one in links if one.parent in depths),
                    key=lambda one: (min(filled(child, one), _NEARLY_ALL), depths[one.parent]),
                )
                found[child], depths[child] = Descent(link.parent, link), depths[link.parent] + 1
                pending.append(child)
    return {name: found[name] for name in _drawing_order(dataset, found, pending)}


def _is_own(dataset: Dataset, name: str, link: Link) -> bool:
    rows = dataset.parent_rows(name, link)
    counts = np.bincount(rows[rows != NO_ROW])
    return not dataset.keys[link.parent].public and (counts == 1).sum() > _OWN_ROWS * counts.sum()


def _drawing_order(dataset: Dataset, found: dict[str, Descent], met: list[str]) -> list[str]:
    """Tables that more of their parents have rows in come first, and then the shorter ones."""
    needs = {}
    for name, descent in found.items():
        earlier = met[: met.index(name)]
        linked = (link.parent for link in dataset.keys[name].links if link.parent in earlier)
        needs[name] = {descent.parent, *linked} - {dataset.keys.subject}

    def turn(name: str) -> tuple[float, int]:
        rows = parent_rows(dataset, name, found[name])
        covered = len(np.unique(rows)) / max(dataset[found[name].parent].frame.height, 1)
        return -round(covered, 1), len(rows)

    sorter, ready, order = TopologicalSorter(needs), list[str](), []
    turns = {name: turn(name) for name in found}
    sorter.prepare()
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=lambda name: (turns[name], name))
        order.append(ready.pop(0))
        sorter.done(order[-1])
    return order


def parent_rows(dataset: Dataset, name: str, descent: Descent) -> np.ndarray:
    if not descent.is_inverted:
        return dataset.parent_rows(name, descent.link)
    rows = dataset.parent_rows(descent.parent, descent.link)
    parents = np.full(dataset[name].frame.height + 1, NO_ROW)
    parents[rows] = np.arange(len(rows))
    return parents[:-1]


@dataclass
class Kin:
    """Real or drawn rows, which are added parents first."""

    descents: dict[str, Descent]
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    parents: dict[str, np.ndarray] = field(default_factory=dict)
    _context: dict[str, Columns] = field(default_factory=dict)
    _features: dict[str, Feature] = field(default_factory=dict)
    _stated: set[str] = field(default_factory=set)
    _siblings: dict[str, dict[str, Sibling]] = field(default_factory=dict)

    def lineage(self, name: str) -> list[str]:
        """Return a table and those above it, the nearest first."""
        return (
            [name, *self.lineage(self.descents[name].parent)] if name in self.descents else [name]
        )

    def rows_in(self, name: str, ancestor: str) -> np.ndarray:
        """Return the row of `ancestor` that each row hangs from, or -1."""
        if name == ancestor:
            return np.arange(self.frames[name].height)
        return through(self.rows_in(self.descents[name].parent, ancestor), self.parents[name])

    def subjects(self, name: str) -> np.ndarray:
        return self.rows_in(name, self.lineage(name)[-1])

    def describe(self, name: str, rows: Encoded, time: str | None) -> None:
        """Take a table's learned columns in, as context for its children and later siblings."""
        own = self._context[name] = {}
        for feature, values in zip(rows.features, rows.values.T, strict=True):
            self._stated.add(self._add(own, feature, f"{feature.name} of {name}", values))
        if name not in self.descents:
            return
        parent, owners = self.descents[name].parent, self.parents[name]
        order = np.lexsort((rows[time] if time else 0 * owners, owners))[(owners < 0).sum() :]
        runs = Runs(np.bincount(owners[order], minlength=self.frames[parent].height))
        above = self._context[parent]
        count = Feature("", Kind.NUMBER, 1.0)
        self._add(above, count, f"the number of {name}", runs.sizes * 1.0)
        places = {"rows before": runs.before * 1.0, "rows after": runs.after * 1.0}
        if time:
            feature, values = rows.feature(time), rows[time][order]
            self._add(above, feature, f"the first {time} of {name}", runs.first(values))
            self._add(above, feature, f"the last {time} of {name}", runs.last(values))
            sibling = Sibling(rows.take(order), owners[order], time)
            self._siblings.setdefault(parent, {})[name] = sibling
            places["until the next"] = runs.following(values) - values
        for place, values in places.items():
            own[f"({place} in {name})"] = np.full(len(rows), np.nan)
            own[f"({place} in {name})"][order] = values
        self._summarise(name, rows, [column for column in rows.names if column != time])

    def _summarise(self, name: str, rows: Encoded, names: list[str]) -> None:
        """Give every table above the means of these rows, so that an account knows its clients."""
        numbers = [n for n in names if rows.feature(n).kind.is_ordered][:_SUMMARISED]
        categories = [n for n in names if rows.feature(n).other > 1][:_SUMMARISED]
        columns = {f"(mean {n} of {name})": rows[n] for n in numbers}
        for column in categories:
            for code in range(min(rows.feature(column).other, _SHARES // len(categories))):
                columns[f"(share {code} in {column} of {name})"] = rows[column] == code
        for ancestor in self.lineage(name)[1:]:
            owners = self.rows_in(name, ancestor)
            order = np.argsort(owners, kind="stable")[(owners < 0).sum() :]
            runs = Runs(np.bincount(owners[order], minlength=self.frames[ancestor].height))
            self._context[ancestor] |= {n: runs.means(one[order]) for n, one in columns.items()}

    def context(self, name: str) -> Parents:
        """Return all that is known of a table's rows, for drawing their children."""
        columns = dict(self._context[name])
        for ancestor in self.lineage(name)[1:]:
            rows = self.rows_in(name, ancestor)
            columns |= {n: through(v, rows, np.nan) for n, v in self._context[ancestor].items()}
        features = {n: self._features[n] for n in columns if n in self._features}
        stated = [n for n in columns if n in self._stated]
        people = self.subjects(name)
        places = [columns[f"(rows before in {table})"] for table in self.lineage(name)[:-1]]
        order = np.lexsort((*places, people))[(people < 0).sum() :]
        return Parents(
            columns, features, stated, people, order, self._siblings.get(name, {}).copy()
        )

    def _add(self, columns: Columns, feature: Feature, name: str, values: np.ndarray) -> str:
        columns[name], self._features[name] = values, replace(feature, name=name)
        return name
