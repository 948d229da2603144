"""One long table as two linked ones: its people with their fixed columns, and their rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.analysis.subgroup import Subgroup, apportion
from tabletwin.errors import InputError
from tabletwin.privacy.holders import are_enough, capped_rows
from tabletwin.rules.kinds import empty_region
from tabletwin.rules.kinds.declared import declared
from tabletwin.rules.support import MAX_BROKEN, is_exact
from tabletwin.synthesis.decoder import Decoder
from tabletwin.synthesis.linked.learning import Learner
from tabletwin.synthesis.linked.sieve import Sieve, kept_rows
from tabletwin.synthesis.linked.subjects import Subjects
from tabletwin.synthesis.linked.ties import Numbering
from tabletwin.synthesis.pipeline import MIN_PEOPLE, Pipeline, subsample, trial_rows
from tabletwin.synthesis.sampling import drawn_in_order
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.tables.encoded import Encoded, encode
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.keys import Keys, Link, TableKeys
from tabletwin.tables.table import Table

PEOPLE, ROWS = "the person", "the rows"
_NEVER_SAMPLED, _MOST_ROWS = 10_000, 300_000
_SINGLE_ROWS, _ROWS_A_CATEGORY = 6000, 30
_BARREN_BATCHES, _POOL_CHUNKS = 8, 1.5


class SingleRowPipeline(Pipeline):
    """Beside histories, single rows are drawn only for trials and rare conditions."""

    def prepare(self, *arguments: Any) -> tuple[Decoder, Encoded]:  # type: ignore[override]
        """The generator learns from some of the rows, with enough of every category."""
        decoder, training = super().prepare(*arguments)
        order = self.rng.permutation(len(training))
        is_taken = np.arange(len(order)) < _SINGLE_ROWS
        for codes in training.values[order][:, training.is_categorical].T:
            ranks = pl.DataFrame({"code": codes}).select(pl.int_range(pl.len()).over("code"))
            is_taken |= ranks.to_numpy()[:, 0] < _ROWS_A_CATEGORY
        return decoder, training.take(np.sort(order[is_taken]))


def has_histories(table: Table) -> bool:
    """Whether a key says whose the rows are, and enough people have several."""
    entity, people = table.schema.entity, table.people()
    if entity is None or table.schema[entity].kind.is_modelled:
        return False
    return are_enough(people[np.bincount(people)[people] > 1])


def fit_histories(
    table: Table, whole: Table, decoder: Decoder, rng: np.random.Generator
) -> tuple[Subjects, list[str]]:
    """`decoder` is that of the table's rows taken singly, and has the surrogates.

    Also return notes on what the twin lacks.
    """

    def surrogates(name: str, columns: Sequence[str]) -> list[Surrogate]:
        return [one for one in decoder.surrogates if one.name in columns]

    learner = Learner(_as_dataset(_unthinned(table, whole, rng), decoder), surrogates, rng)
    subjects = learner.run()
    with progress.task("Trying the histories out"):
        sieve = _sieve(subjects, subsample(table, rng), decoder, rng)
    return replace(subjects, sieve=sieve), learner.losses


def _sieve(subjects: Subjects, table: Table, decoder: Decoder, rng: np.random.Generator) -> Sieve:
    table = table.take(capped_rows(table.people()))
    real = decoder.codes.split(encode(table.frame, decoder.features, table.people()))
    people = math.ceil(trial_rows(real) / max(subjects.children[ROWS].rows_a_subject, 1))
    _, drawn = _joined(subjects, decoder, people, Subgroup({}), Numbering(0, 0, 1), rng)
    valid = drawn.take(np.flatnonzero(~Sieve().broken(decoder, drawn)))
    sieve = Sieve(tuple(empty_region.find(real, valid)))
    return replace(sieve, lost=float(sieve.broken(decoder, drawn).sum() / (len(drawn) + 1)))


def _unthinned(table: Table, whole: Table, rng: np.random.Generator) -> Table:
    """A large table comes as a sample of its rows. Fetch all the rows of some of those people."""
    entity, unit = str(table.schema.entity), table.unit
    if whole.rows <= max(table.frame.height, _NEVER_SAMPLED) or unit.scope or unit.is_key_sparse:
        return table
    is_taken = rng.random(table.people().max() + 1) < _MOST_ROWS / whole.rows
    keys = pl.DataFrame({"key": table.frame[entity], "person": table.people()})
    keys = keys.filter(is_taken[table.people()]).drop_nulls().unique("key", maintain_order=True)
    frame = pl.concat(whole.map(partial(_with_keys, entity, keys["key"])))
    people = frame[entity].replace_strict(keys["key"], keys["person"]).to_numpy()
    fetched = replace(table, frame=frame, owners=people, source=None, raw=None)
    return fetched if len(np.unique(people)) >= MIN_PEOPLE else table


def _with_keys(entity: str, keys: pl.Series, chunk: pl.DataFrame) -> pl.DataFrame:
    return chunk.filter(chunk[entity].is_in(keys.implode()))


def varying_columns(subjects: Subjects, subgroups: list[Subgroup]) -> list[str]:
    """Return those of the conditions' columns that are not fixed for a person."""
    named = dict.fromkeys(name for one in subgroups for name in one.conditions)
    return [name for name in named if name not in subjects.ties.columns]


def _as_dataset(table: Table, decoder: Decoder) -> Dataset:
    schema, people, entity = table.schema, table.people(), str(table.schema.entity)
    frame = table.frame.with_columns(pl.Series(entity, people).cast(pl.String))
    firsts = np.unique(people, return_index=True)[1]
    is_later = np.bincount(people)[people] > 1
    is_later[firsts] = False

    def is_fixed(column: pl.Series) -> bool:
        differs = column.ne_missing(column[firsts[people]]).to_numpy()
        is_seldom = differs[is_later].mean() <= MAX_BROKEN * column.is_not_null().to_numpy().mean()
        return bool(is_seldom and is_exact(differs, people))

    fixed = [one.name for one in frame.iter_columns() if one.name != schema.order and is_fixed(one)]
    varying = [name for name in schema.names if name == entity or name not in fixed]
    rules = declared(schema.rules, decoder.features)

    def part(name: str, rows: pl.DataFrame) -> Table:
        own = tuple(rule.text for rule in rules if set(rule.columns) <= set(rows.columns))
        columns = tuple(schema[one] for one in rows.columns)
        described = replace(schema, columns=columns, entity=None, order=None, rules=own)
        return Table(table.name, described, rows, origin=table.origin)

    link = Link((entity,), PEOPLE, (entity,))
    keys = Keys(PEOPLE, {PEOPLE: TableKeys((entity,)), ROWS: TableKeys((), schema.order, (link,))})
    tables = {PEOPLE: part(PEOPLE, frame[fixed][firsts]), ROWS: part(ROWS, frame[varying])}
    return Dataset(table.name, tables, keys).with_owners()


@dataclass(frozen=True)
class HistorySampler:
    """Like a `Sampler`, but each chunk holds whole histories. Only a last one may be cut short."""

    decoder: Decoder
    subjects: Subjects
    # On fixed columns.
    subgroups: list[Subgroup]
    count: int
    counts_people: bool
    seed: int

    @property
    def _rows_a_person(self) -> float:
        return max(self.subjects.children[ROWS].rows_a_subject, 1)

    @property
    def _chunk_size(self) -> int:
        return int(self.subjects.chunk_size * (1 if self.counts_people else self._rows_a_person))

    @property
    def chunks(self) -> int:
        return max(-(-self.count // self._chunk_size), 1)

    def in_order(self) -> Iterator[pl.DataFrame]:
        return drawn_in_order("Drawing histories", self.chunk, self.chunks)

    def chunk(self, number: int) -> pl.DataFrame:
        first = number * self._chunk_size
        last = min(first + self._chunk_size, self.count)
        rng = np.random.default_rng([self.seed, number])
        numbering = Numbering(self.seed, number, self.chunks)
        parts = [pl.DataFrame(schema=self.decoder.schema.canonical_types)]
        dues = apportion(last, self.subgroups) - apportion(first, self.subgroups)
        for subgroup, due in zip(self.subgroups, dues.tolist(), strict=True):
            barren = 0
            while due:
                people = due if self.counts_people else int(1.1 * due / self._rows_a_person) + 2
                if subgroup.conditions or not (rows := self._chosen(due, numbering, rng)).height:
                    rows = self._batch(
                        people << barren, Subgroup(subgroup.conditions), numbering, rng
                    )
                person = rows[str(self.decoder.schema.entity)].rle_id().to_numpy()
                taken = (person if self.counts_people else np.arange(len(person))) < due
                parts.append(rows.filter(taken))
                due -= len(np.unique(person[taken])) if self.counts_people else int(taken.sum())
                if (barren := barren + (not rows.height)) == _BARREN_BATCHES:
                    raise InputError(
                        "next to no drawn history obeys all the rules. Drop a rule from the schema "
                        "file, or give --entity none."
                    )
        return pl.concat(parts)

    def _chosen(self, due: int, numbering: Numbering, rng: np.random.Generator) -> pl.DataFrame:
        """Draw more people than are due, and keep those among whom the real effects hold.

        There are no rows where that cannot be done.
        """
        calibration, entity = self.decoder.calibration, str(self.decoder.schema.entity)
        people = due if self.counts_people else round(due / self._rows_a_person)
        if calibration is None or (wanted := calibration.people_to_draw(people)) <= people:
            return pl.DataFrame()
        wanted = min(wanted, max(2 * people, int(_POOL_CHUNKS * self.subjects.chunk_size)))
        pool = self._batch(wanted, Subgroup({}), numbering, rng)
        person = pool[entity].rle_id().to_numpy().astype(int)
        if pool[entity].n_unique() <= people:
            return pool
        encoded, rows = encode(pool, self.decoder.features), 0 if self.counts_people else due
        chosen = calibration.choose_people(encoded, person, people, rows, rng)
        return _renumbered(pool, np.isin(person, chosen), entity)

    def _batch(
        self, people: int, subgroup: Subgroup, numbering: Numbering, rng: np.random.Generator
    ) -> pl.DataFrame:
        """Draw the rows of about so many people, less those that break a rule of the table."""
        sieve, entity = self.subjects.sieve, str(self.decoder.schema.entity)
        drawn = sieve.people_to_draw(people)
        rows, encoded = _joined(self.subjects, self.decoder, drawn, subgroup, numbering, rng)
        is_valid = ~sieve.broken(self.decoder, encoded)
        if drawn == people or not is_valid.any():
            return rows.filter(is_valid)
        person = rows[entity].rle_id().to_numpy().astype(int)
        return _renumbered(rows, kept_rows(encoded, person, is_valid, rng), entity)


def _joined(
    subjects: Subjects,
    decoder: Decoder,
    people: int,
    subgroup: Subgroup,
    numbering: Numbering,
    rng: np.random.Generator,
) -> tuple[pl.DataFrame, Encoded]:
    """Draw so many people's rows. Also return them as the table's rules see them."""
    family = subjects.draw(people, numbering, rng, [subgroup])
    own, fixed = family.frames[ROWS], family.frames[PEOPLE][family.parents[ROWS]]
    rows = own.with_columns(fixed).select(decoder.schema.names)
    return rows, decoder.codes.split(encode(rows, decoder.features))


def _renumbered(rows: pl.DataFrame, is_kept: np.ndarray, entity: str) -> pl.DataFrame:
    """Give the people who are kept the first keys, which are those that fit the real layout."""
    keys, kept = rows[entity].unique(maintain_order=True), rows.filter(is_kept)
    return kept.with_columns(keys.gather(kept[entity].rle_id()))
