"""From a file, a frame or a query to a Table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import polars as pl

from tabletwin import progress
from tabletwin.tables.alignment import align_columns, listed
from tabletwin.tables.cells import Reading, strays
from tabletwin.tables.dates import SERIAL_DAYS, SERIAL_TIMES
from tabletwin.tables.inference import Learned, find_entity, learn_columns, shareable
from tabletwin.tables.opening import open_source
from tabletwin.tables.options import ReadOptions as ReadOptions
from tabletwin.tables.schema import Schema
from tabletwin.tables.schema_file import SchemaLike, declare
from tabletwin.tables.stored import CHUNK_CELLS, Stored, in_memory
from tabletwin.tables.table import Table

Result = TypeVar("Result")


def load_table(
    source: Any,
    *,
    schema: SchemaLike | None = None,
    options: ReadOptions | None = None,
    name: str | None = None,
    seed: int = 0,
) -> Table:
    """Read a path, a database URL or a frame, and infer what `schema` leaves open."""
    if isinstance(source, Table):
        return source
    options = options or ReadOptions()
    stored = open_source(source, name, options)
    declared = declare(schema, stored.name, list(stored.origin.by_name))
    held, rows = stored.take(seed)
    learned = learn_columns(held, stored.origin, declared, options, stored.name)
    entity = declared.entity if declared.sets_entity else find_entity(learned)
    notes = [*declared.notes]
    if entity is not None and not declared.sets_entity:
        notes.append(
            f"Rows with the same {entity!r} are taken for one person's. "
            'To change that, set "entity" in a schema file.'
        )
    return _build(stored, held, rows, learned, Schema((), rows, entity, declared.rules), notes)


def load_like(
    source: Any, real: Table, *, options: ReadOptions | None = None, name: str | None = None
) -> Table:
    """Read a table with the columns, kinds and labels of `real`. Those it lacks are left out."""
    if isinstance(source, Table):
        return source
    options = options or ReadOptions()
    stored = open_source(source, name, options)
    # Another seed than the real table's, or a copy of a large table would give the same sample.
    held, rows = stored.take(seed=2**31 - 1)
    learned, notes = align_columns(held, stored.origin, real, options, stored.name)
    has_entity = any(one.column.name == real.schema.entity for one in learned)
    about = Schema((), rows, real.schema.entity if has_entity else None, real.schema.rules)
    return _build(stored, held, rows, learned, about, notes)


@dataclass(frozen=True)
class _Chunks:
    """The `Source` of a table that is not held whole."""

    stored: Stored
    reading: Reading
    rows: int

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return self.stored.map(partial(_read_then, self.reading, work))


def _read_then(
    reading: Reading, work: Callable[[pl.DataFrame], Result], chunk: pl.DataFrame
) -> Result:
    return work(reading(chunk))


def _reread(stored: Stored, reading: Reading) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    return ((chunk, reading(chunk)) for chunk in stored.chunks())


def _build(
    stored: Stored,
    held: pl.DataFrame,
    rows: int,
    learned: list[Learned],
    about: Schema,
    notes: list[str],
) -> Table:
    frame = pl.DataFrame([one.canonical for one in learned])
    notes = [*_spelling_notes(learned), *notes]
    reading = Reading(tuple(one.reader for one in learned))
    is_sample = rows > held.height
    columns = [one.column for one in learned]
    if is_sample:
        gaps, unreadable = _count_all(stored, reading, rows)
        columns = [replace(column, missing=gaps[column.name]) for column in columns]
        notes.append(
            f"Counts cover all {rows:,} rows. Models and guesses use a seeded sample of "
            f"{held.height:,}."
        )
    else:
        unreadable = _count_unreadable(reading, held, frame)
    if unreadable:
        notes.append(
            f"Read as gaps, being no finite number or date: {unreadable.total():,} of the cells "
            f"in {listed(list(unreadable))}."
        )
    people = frame[about.entity] if about.entity is not None else None
    forms = {one.reader.form.name: shareable(one, people, is_sample) for one in learned}
    if not is_sample and held.height * held.width <= CHUNK_CELLS and not stored.origin.is_spark:
        stored = in_memory(stored.name, stored.origin, held, stored.notes)
    origin = replace(stored.origin, forms=tuple((stored.origin.by_name | forms).values()))
    return Table(
        stored.name,
        replace(about, columns=tuple(columns)),
        frame,
        (*stored.notes, *notes),
        _Chunks(stored, reading, rows) if is_sample or origin.is_spark else None,
        origin,
        dict(unreadable),
        partial(_reread, stored, reading),
    )


def _spelling_notes(learned: list[Learned]) -> list[str]:
    """Say what was decided where another reading is common."""
    found = defaultdict(list)
    for one in learned:
        dates, numerals = one.reader.form.dates, one.reader.form.numerals
        if dates and dates.is_day_first is not None:
            found[f"{'day' if dates.is_day_first else 'month'}-first dates"].append(one.column.name)
        elif dates and dates.formats[0] in (SERIAL_DAYS, SERIAL_TIMES):
            found["a spreadsheet's day numbers"].append(one.column.name)
        elif numerals and numerals.mark == ",":
            found["numbers with a decimal comma"].append(one.column.name)
    return [f"Read as {what}: {listed(names)}." for what, names in found.items()]


def _count_all(stored: Stored, reading: Reading, rows: int) -> tuple[Counter[str], Counter[str]]:
    """Count the gaps and the unreadable cells, of which a sample may hold none."""
    gaps: Counter[str] = Counter()
    unreadable: Counter[str] = Counter()
    with progress.task(f"Checking {stored.name}", rows) as advance:
        for height, more_gaps, more_unreadable in stored.map(partial(_count_chunk, reading)):
            gaps += more_gaps
            unreadable += more_unreadable
            advance(height)
    return gaps, unreadable


def _count_chunk(reading: Reading, chunk: pl.DataFrame) -> tuple[int, Counter[str], Counter[str]]:
    frame = reading(chunk)
    gaps = Counter({column.name: column.null_count() for column in frame})
    return chunk.height, gaps, _count_unreadable(reading, chunk, frame)


def _count_unreadable(reading: Reading, chunk: pl.DataFrame, frame: pl.DataFrame) -> Counter[str]:
    ordered = (reader for reader in reading.readers if reader.kind.is_ordered)
    return +Counter({r.name: len(strays(chunk[r.form.name], frame[r.name])) for r in ordered})
