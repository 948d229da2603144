"""Twins of the tables that are no subject's: what enough people refer to, and made-up rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabletwin.privacy.holders import ENOUGH_PEOPLE, are_enough
from tabletwin.privacy.links.third_parties import is_personal
from tabletwin.privacy.referrers import Referrers
from tabletwin.synthesis.linked.family import Kin
from tabletwin.synthesis.linked.flat import FlatModel, LookupPipeline
from tabletwin.synthesis.linked.picking import gathered, joined, pick_alike
from tabletwin.synthesis.linked.references import LookupRows, Reference
from tabletwin.synthesis.linked.ties import Numbering, SurrogateSource, Ties
from tabletwin.synthesis.pipeline import MIN_PEOPLE
from tabletwin.tables.encoded import OTHER
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import NO_ROW, is_orphan

# Rows that children ask for are taken from a pool this many times as large.
_POOL_TIMES, _MOST_POOL = 16, 100_000
_FEW = 200


@dataclass
class LookupMaker:
    dataset: Dataset
    referrers: Mapping[str, Referrers]
    surrogates: SurrogateSource
    rng: np.random.Generator
    # For tables whose rows are identified by their children's columns: what drawn children hold.
    asked: dict[str, list[tuple[Reference, pl.DataFrame]]] = field(default_factory=dict)
    made: dict[str, LookupRows] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> dict[str, np.ndarray]:
        return {name: one.is_kept for name, one in self.referrers.items()}

    def make_all(self) -> dict[str, LookupRows]:
        for name in (name for name in self.dataset.keys.parents_first if name in self.referrers):
            real = self._real_rows(name)
            invented = (
                real.clear() if self.dataset.keys[name].public else self._invented(name, real)
            )
            self.made[name] = LookupRows(pl.concat([real, invented]), real.height)
        return self.made

    def _real_rows(self, name: str) -> pl.DataFrame:
        table, keys = self.dataset[name], self.dataset.keys[name]
        frame = table.frame.filter(self.kept[name])
        if not keys.public:
            tying = self.dataset.keys.key_columns(name)
            columns = [one for one in table.schema.columns if one.name not in tying]
            personal = [one.name for one in columns if is_personal(one, table.frame[one.name])]
            # These take other serial numbers than the made-up rows.
            made = (one.draw(0, frame.height, 1) for one in self.surrogates(name, personal))
            frame = frame.with_columns(one.set(frame[one.name].is_null(), None) for one in made)
        for link in keys.links:
            # A row that is kept may refer to one that is not, such as a member of staff.
            parent = frame if link.parent == name else self.made[link.parent].frame
            if (is_cut := is_orphan(frame, parent, link)).any():
                rows = self.rng.integers(max(parent.height, 1), size=frame.height)
                is_optional = table.frame[link.columns[-1]].has_nulls() and link.parent == name
                rows = np.where(is_optional or not parent.height, NO_ROW, rows)
                frame = frame.with_columns(
                    gathered(parent[theirs], rows, own).zip_with(pl.Series(is_cut), frame[own])
                    for own, theirs in zip(link.columns, link.parent_columns, strict=True)
                )
        return frame.unique(keys.key, maintain_order=True) if keys.key else frame

    def _invented(self, name: str, real: pl.DataFrame) -> pl.DataFrame:
        dataset, referrers, rng = self.dataset, self.referrers[name], self.rng
        rows, people = referrers.rare_rows(MIN_PEOPLE)
        self._note(name, real.height, bool(len(rows)))
        if not len(rows) or (real.height and not are_enough(people[rows])):
            return real.clear()
        family = Kin({}, {name: dataset[name].frame})
        ties = Ties.learn(dataset, family, name, self.kept, self.surrogates)
        # Where the rare rows are too few to show what a row is like, the kept ones help.
        is_helped = len(rows) < _FEW or name in self.asked
        taught = np.union1d(rows, np.flatnonzero(referrers.is_kept & is_helped))
        table = replace(ties.learned(dataset, family, self.kept), owners=people).take(taught)
        model = FlatModel.fit(LookupPipeline(table, table, rng))
        # The count is a statistic like any other, and is blurred as one.
        learned = model.draw(round(float(f"{len(rows):.2g}")), rng)
        if name in self.asked:
            learned = self._as_asked(model, self.asked[name][0][0], real)
        ties.fill(learned, family, self.made, Numbering(0), rng)
        frame, key = family.frames[name], dataset.keys[name].key
        # Too few people leave nothing to learn, but a database may still demand a value.
        needed = (one for one in dataset[name].schema.columns if not one.missing)
        frame = frame.with_columns(
            pl.col(one.name).fill_null(0.0 if one.kind.is_ordered else OTHER) for one in needed
        )
        return (
            frame.filter(~joined(frame, key).is_in(joined(real, key).implode())) if key else frame
        )

    def _as_asked(self, model: FlatModel, first: Reference, real: pl.DataFrame) -> pl.DataFrame:
        """Make a row for each combination that drawn children hold, and no kept row does."""
        named = [first.mirrors[own] for own in first.identifying]
        parts = [
            frame.select(pl.col(own).alias(one.mirrors[own]) for own in one.mirrors if own in frame)
            for one, frame in self.asked[first.link.parent]
        ]
        wanted = pl.concat(one for one in parts if one.columns == parts[0].columns)
        wanted = wanted.drop_nulls(named).unique(named, maintain_order=True)
        wanted = wanted.join(real, on=named, how="anti", maintain_order="left")
        pool = model.draw(min(_POOL_TIMES * wanted.height, _MOST_POOL), self.rng)
        shared = [name for name in wanted.columns if name in pool.columns]
        if not shared or not wanted.height:
            return pool.head(wanted.height)
        picks = pick_alike(wanted[shared], pool[shared], pool.height, 0, self.rng)
        return pool[picks].with_columns(wanted[shared])

    def _note(self, name: str, kept: int, has_rare: bool) -> None:
        remedy = ' To copy it whole, declare it "public" in a schema file.'
        if not kept:
            remedy *= not self.dataset.keys.is_of_other_people(name)
            self.notes.append(f"{name!r} keeps no real row: all of its rows are made up.{remedy}")
        elif kept < self.dataset[name].frame.height:
            others = ", and made-up rows stand for the rare ones" * has_rare
            self.notes.append(
                f"{name!r} keeps only the rows that {ENOUGH_PEOPLE} refer to{others}.{remedy}"
            )
