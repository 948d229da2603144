"""All of a table's columns that are filled in rather than learned, and how."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough
from tabletwin.rules import support
from tabletwin.synthesis.linked.family import Kin
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.synthesis.linked.picking import as_canonical, gathered, joined
from tabletwin.synthesis.linked.references import LookupRows, LookupRules, Reference
from tabletwin.synthesis.linked.relatives import (
    InheritedValue,
    RowCounter,
    SideLink,
    find_counters,
    find_inherited,
)
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import NO_ROW, is_filled, is_orphan
from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.tables.table import Table

# What is learned of a column that is filled in: that it has a value, or the one before again.
_PRESENT, _AGAIN = "present", "again"
_PICKS = 8
SurrogateSource = Callable[[str, Sequence[str]], Sequence[Surrogate]]


@dataclass
class Numbering:
    """Which serial numbers a chunk's rows take. Chunks take turns, so that none need be counted."""

    seed: int
    chunk: int = 0
    chunks: int = 1
    # How many rows of each table the chunk has had.
    used: Counter[str] = field(default_factory=Counter)

    def take(self, name: str, rows: int) -> np.ndarray:
        self.used[name] += rows
        return np.arange(self.used[name] - rows, self.used[name]) * self.chunks + self.chunk


@dataclass(frozen=True)
class Ties:
    name: str
    # Every column, and whether it is one of numbers in canonical form.
    columns: dict[str, bool]
    inherited: tuple[InheritedValue, ...]
    side_links: tuple[SideLink, ...]
    references: tuple[Reference, ...]
    lookup_rules: tuple[LookupRules, ...]
    counters: tuple[RowCounter, ...]
    surrogates: tuple[Surrogate, ...]
    # A part of the subjects' key that nothing else would make unique.
    serial: str
    unique: tuple[tuple[str, ...], ...]

    @classmethod
    def learn(
        cls,
        dataset: Dataset,
        family: Kin,
        name: str,
        kept: Mapping[str, np.ndarray],
        surrogates: SurrogateSource,
    ) -> Self:
        """`kept` marks the rows of each lookup table that may be shown."""
        table, keys, descent = dataset[name], dataset.keys[name], family.descents.get(name)
        parents = family.parents.get(name, np.arange(table.frame.height))
        below = [
            one.link for one in family.descents.values() if one.parent == name and one.is_inverted
        ]
        inherited, side_links, references = list[InheritedValue](), [], []
        for link in (one for one in keys.links if one not in below):
            if descent and link == descent.link:
                pairs = zip(link.columns, link.parent_columns, strict=True)
                inherited += [InheritedValue(own, link.parent, theirs) for own, theirs in pairs]
            elif link.parent == name or link.parent not in kept:
                side_links.append(SideLink.learn(dataset, family, name, link))
            else:
                references.append(Reference.learn(dataset, name, link, parents, kept[link.parent]))
        mirrors = {own for one in references for own in one.mirrors}
        taken = {*keys.link_columns, *mirrors}
        free = [one for one in table.schema.names if one not in taken]
        counters = []
        if descent:
            loose = [one for one in free if one not in dataset.keys.key_columns(name)]
            inherited += find_inherited(family, name, [one for one in loose if one != keys.order])
            loose = [one for one in loose if one not in {one.column for one in inherited}]
            counters = list(find_counters(family, name, loose, keys.order))
        filled = {one.column for one in inherited} | {one.column for one in counters}
        made_up = [n for n in free if n not in filled and not table.schema[n].kind.is_modelled]
        serial = ""
        if name == dataset.keys.subject and keys.key and set(keys.key).isdisjoint(made_up):
            serial = max(keys.key, key=lambda one: (one in free, table.frame[one].n_unique()))
        wanted = [keys.key, *(link.parent_columns for _, link in dataset.keys.children(name))]
        wanted += _unique_links(table, [one.columns for one in keys.links])
        unique = (one for one in wanted if one and set(one).isdisjoint([*made_up, serial]))
        checked = references if descent and not descent.is_inverted else []
        return cls(
            name,
            {one.name: one.kind.is_ordered for one in table.schema.columns},
            tuple(inherited),
            tuple(side_links),
            tuple(references),
            tuple(filter(None, (LookupRules.learn(dataset, name, one) for one in checked))),
            tuple(counters),
            tuple(surrogates(name, made_up)),
            serial,
            tuple(dict.fromkeys(unique)),
        )

    @property
    def texts(self) -> list[str]:
        found = [one.text for one in self.counters]
        found += [one.text for one in self.inherited if one.column != one.source]
        for one in self.references:
            found += [f"{a} is {b} of its {one.link.parent}" for a, b in one.mirrors.items()]
        return found + [f"no {' and '.join(columns)} occur twice" for columns in self.unique]

    def learned(self, dataset: Dataset, family: Kin, kept: Mapping[str, np.ndarray]) -> Table:
        """Return the real table as the generator sees it."""
        table, name = dataset[self.name], self.name
        parents = family.parents.get(name, np.arange(table.frame.height))
        filled = {one.column for one in self.inherited} | {one.column for one in self.counters}
        filled.add(self.serial)
        filled |= {n for one in dataset.keys[name].links for n in one.columns}
        filled |= {own for one in self.references for own in one.mirrors}
        filled -= {own for one in self.references for own in one.learned_mirrors}
        columns = [one for one in table.schema.columns if one.kind.is_modelled]
        columns = [one for one in columns if one.name not in filled]
        added = [
            one.learned(dataset, name, kept[one.link.parent])
            for one in self.references
            if one.column
        ]
        added += [_use(table.frame[one.name], parents, table.people()) for one in self.surrogates]
        for side in (one for one in self.side_links if not one.end):
            is_linked = pl.Series(side.link.columns[-1], is_filled(table.frame, side.link.columns))
            added.append(is_linked.replace_strict({True: _PRESENT}, default=None))
        added = [one for one in added if one.has_nulls() or (one != _PRESENT).any()]
        pooled = {one.column for one in self.references}
        described = [
            Column(
                one.name, Kind.CATEGORY, missing=one.null_count(), takes_any_text=one.name in pooled
            )
            for one in added
        ]
        frame = table.frame.with_columns(added)
        schema = replace(table.schema, columns=(*columns, *described))
        return replace(table, schema=schema, frame=frame)

    def fill(
        self,
        learned: pl.DataFrame,
        family: Kin,
        lookups: Mapping[str, LookupRows],
        numbering: Numbering,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Put whole rows into the family, which has their parents. Return those that were kept."""
        name, count = self.name, learned.height
        parents = family.parents.get(name, np.arange(count))
        frame = family.frames[name] = learned
        is_lost, serials = np.zeros(count, bool), numbering.take(name, count)
        for reference in self.references:
            frame, is_unmet = self._referred(reference, frame, parents, lookups, rng)
            is_lost |= is_unmet
        frame = frame.with_columns(one.values(family, name) for one in self.inherited)
        for surrogate in self.surrogates:
            rows, uses = np.arange(count), frame.get_column(surrogate.name, default=None)
            if uses is not None:
                is_new = (uses == _PRESENT).fill_null(False).to_numpy()
                rows = Runs.of_equal(parents).latest_present(np.where(is_new, rows, np.nan))
                rows = np.where(np.isnan(rows), np.arange(count), rows).astype(np.int64)
            made = surrogate.at(serials[rows], numbering.seed)
            frame = frame.with_columns(made if uses is None else made.set(uses.is_null(), None))
        types = {n: pl.Float64 if is_number else pl.String for n, is_number in self.columns.items()}
        blanks = (
            pl.lit(None, kind).alias(n) for n, kind in types.items() if n not in frame.columns
        )
        frame = frame.with_columns(blanks)
        if self.serial:
            frame = frame.with_columns(as_canonical(serials + 1.0, frame[self.serial]))
        family.frames[name] = frame = self._counted(frame, family)
        for side in (one for one in self.side_links if one.link.parent != name):
            frame, is_unmet = self._linked(side, frame, learned, family, rng)
            is_lost |= is_unmet
        for rules in self.lookup_rules:
            is_lost |= rules.broken(frame, lookups[rules.link.parent])
        for columns in self.unique:
            is_first = joined(frame, columns).set(pl.Series(is_lost), None).is_first_distinct()
            is_lost |= ~is_first.to_numpy() & is_filled(frame, columns)

        kept = np.flatnonzero(~is_lost)
        if name in family.parents:
            family.parents[name] = parents[kept]
        family.frames[name] = frame = self._counted(frame[kept], family)
        for side in (one for one in self.side_links if one.link.parent == name):
            frame = self._linked(side, frame, learned[kept], family, rng)[0]
        family.frames[name] = frame.select(list(self.columns))
        return kept

    def _referred(
        self,
        reference: Reference,
        learned: pl.DataFrame,
        parents: np.ndarray,
        lookups: Mapping[str, LookupRows],
        rng: np.random.Generator,
    ) -> tuple[pl.DataFrame, np.ndarray]:
        """A rare row is picked at random, and so again where it does not fit the row."""
        lookup = lookups[reference.link.parent]
        frame, is_unmet = reference.filled(learned, parents, lookup, rng)
        for rules in (one for one in self.lookup_rules if one.link == reference.link):
            for _ in range(_PICKS if rules.can_judge(frame) else 0):
                is_wrong = pl.Series(rules.broken(frame, lookup, most_lost=1))
                if not is_wrong.any():
                    break
                again = reference.filled(learned, parents, lookup, rng)[0]
                frame = frame.with_columns(one.zip_with(is_wrong, frame[one.name]) for one in again)
        return frame, is_unmet

    def _counted(self, frame: pl.DataFrame, family: Kin) -> pl.DataFrame:
        return frame.with_columns(
            as_canonical(one.values(family.rows_in(self.name, one.table), frame), frame[one.column])
            for one in self.counters
        )

    def _linked(
        self,
        side: SideLink,
        frame: pl.DataFrame,
        learned: pl.DataFrame,
        family: Kin,
        rng: np.random.Generator,
    ) -> tuple[pl.DataFrame, np.ndarray]:
        """Return the rows with one more link, and mark those that must have it and cannot."""
        link, rows = side.link, side.rows(family, self.name, rng)
        is_optional = bool(side.end) or link.columns[-1] in learned.columns
        if link.columns[-1] in learned.columns:
            rows = np.where(learned[link.columns[-1]].is_null().to_numpy(), NO_ROW, rows)
        elif link.parent == self.name:
            rows = np.where(rows == NO_ROW, np.arange(len(rows)), rows)
        if side.fellows:
            rows = np.where(is_filled(frame, side.fellows), rows, NO_ROW)
            frame = frame.with_columns(
                frame[n].set(pl.Series(rows < 0), None) for n in side.fellows
            )
        target, inherited = family.frames[link.parent], {one.column for one in self.inherited}
        pairs = zip(link.columns, link.parent_columns, strict=True)
        frame = frame.with_columns(
            gathered(target[b], rows, a) for a, b in pairs if a not in inherited
        )
        is_unmet = (rows == NO_ROW) & (not is_optional)
        return frame, is_unmet | is_orphan(frame, target, link) if len(
            link.columns
        ) > 1 else is_unmet


def _use(values: pl.Series, parents: np.ndarray, people: np.ndarray) -> pl.Series:
    """Say of each value whether it is the last one that its parent had, such as a ward stay's."""
    rows = pl.DataFrame({"value": values, "parent": parents})
    last = rows.select(pl.col("value").forward_fill().shift().over("parent")).to_series()
    is_again = (values == last).fill_null(False)
    uses = values.str.replace(r"(?s)^.*$", _PRESENT)
    return uses.set(is_again, _AGAIN) if are_enough(people[is_again.to_numpy()]) else uses


def _unique_links(table: Table, links: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Return the pairs of links that no two rows share, though chance would have them do so."""
    found = []
    for first, second in combinations(links, 2):
        columns = tuple(dict.fromkeys(first + second))
        frame = table.frame[list(columns)].drop_nulls()
        if frame.height and frame.is_unique().all():
            shuffled = frame.with_columns(pl.col(second).shuffle(0))
            if support.is_supported(0, frame.height - shuffled.n_unique(), frame.height, 1):
                found.append(columns)
    return found
