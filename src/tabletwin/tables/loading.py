"""Reading a file, a frame or a query. `privacy.intake` says whose the rows are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import polars as pl

from tabletwin import progress
from tabletwin.errors import unknown
from tabletwin.tables.alignment import align_columns
from tabletwin.tables.formats.opening import open_source
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Form
from tabletwin.tables.schema.columns import Schema
from tabletwin.tables.schema.file import NO_ENTITY, SchemaLike, UserSchema, declare
from tabletwin.tables.schema.inference import ParsedColumn, learn_columns, learn_key
from tabletwin.tables.stored import CHUNK_CELLS, RawTable, in_memory
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import TableReader, unreadable_cells
from tabletwin.tables.values.dates import SERIAL_DAYS, SERIAL_TIMES
from tabletwin.wording import quoted

Result = TypeVar("Result")


@dataclass(frozen=True)
class ParsedTable:
    """A table that has been read, before anybody knows whose its rows are."""

    stored: RawTable
    # The stored rows at hand: all of them, or a sample.
    held: pl.DataFrame
    rows: int
    learned: list[ParsedColumn]
    declared: UserSchema
    notes: tuple[str, ...]

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([one.canonical for one in self.learned])

    def with_keys(self, reasons: Mapping[str, str]) -> Self:
        """Read these columns as identifiers, each for its reason."""
        forms = self.stored.origin.by_name
        learned = [
            learn_key(self.held[name], forms[name], reasons[name])
            if (name := one.column.name) in reasons
            else one
            for one in self.learned
        ]
        return replace(self, learned=learned) if reasons else self


def read_table(
    source: Any,
    schema: SchemaLike | None,
    entity: str | None,
    options: ReadOptions,
    name: str | None,
    seed: int,
) -> ParsedTable:
    """Read a path, a database URL or a frame, and infer the kinds that `schema` leaves open."""
    stored = open_source(source, name, options)
    names = list(stored.origin.by_name)
    declared = declare(schema, stored.name, names)
    if entity is not None:
        if entity not in (NO_ENTITY, *names):
            raise unknown("column", entity, [NO_ENTITY, *names], f"--entity for {stored.name}")
        declared = declared.with_entity(entity)
    held, rows = stored.take(seed)
    learned = learn_columns(held, stored.origin, declared, options, stored.name)
    return ParsedTable(stored, held, rows, learned, declared, declared.notes)


def read_like(source: Any, real: Table, options: ReadOptions, name: str | None) -> ParsedTable:
    """Read a table with the columns, kinds and labels of `real`. Those it lacks are left out."""
    stored = open_source(source, name, options)
    # Another seed than the real table's, or a copy of a large table would give the same sample.
    held, rows = stored.take(seed=2**31 - 1)
    learned, notes = align_columns(held, stored.origin, real, options, stored.name)
    declared = UserSchema(
        {}, {}, independent_rows=real.schema.independent_rows, rules=real.schema.rules
    )
    return ParsedTable(stored, held, rows, learned, declared, tuple(notes))


def build_table(draft: ParsedTable, entity: str | None, forms: list[Form]) -> Table:
    """Finish a draft. `forms` are its columns' forms, less what may not be shown."""
    stored, held, rows, learned = draft.stored, draft.held, draft.rows, draft.learned
    notes = [*_spelling_notes(learned, forms), *draft.notes]
    reading = TableReader(tuple(one.reader for one in learned))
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
        unreadable = _count_unreadable(reading, held, draft.frame)
    if unreadable:
        notes.append(
            f"Read as gaps, being no finite number or date: {unreadable.total():,} of the cells "
            f"in {quoted(list(unreadable))}."
        )
    if not is_sample and held.height * held.width <= CHUNK_CELLS and not stored.origin.is_spark:
        stored = in_memory(stored.name, stored.origin, held, stored.notes)
    every_form = stored.origin.by_name | {form.name: form for form in forms}
    origin = replace(stored.origin, forms=tuple(every_form.values()))
    declared = draft.declared
    return Table(
        stored.name,
        Schema(tuple(columns), rows, entity, declared.rules, declared.independent_rows),
        draft.frame,
        (*stored.notes, *notes),
        _Chunks(stored, reading, rows) if is_sample or origin.is_spark else None,
        origin,
        dict(unreadable),
        partial(_reread, stored, reading),
        {one.reader.form.name: one.reader.form for one in learned},
    )


@dataclass(frozen=True)
class _Chunks:
    """The `Source` of a table that is not held whole."""

    stored: RawTable
    reading: TableReader
    rows: int

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return self.stored.map(partial(_read_then, self.reading, work))


def _read_then(
    reading: TableReader, work: Callable[[pl.DataFrame], Result], chunk: pl.DataFrame
) -> Result:
    return work(reading(chunk))


def _reread(stored: RawTable, reading: TableReader) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    return ((chunk, reading(chunk)) for chunk in stored.chunks())


def _spelling_notes(learned: list[ParsedColumn], forms: list[Form]) -> list[str]:
    """Say what was decided where another reading is common."""
    found = defaultdict(list)
    for one, form in zip(learned, forms, strict=True):
        dates, numerals = form.dates, form.numerals
        if dates and dates.is_day_first is not None:
            found[f"{'day' if dates.is_day_first else 'month'}-first dates"].append(one.column.name)
        elif dates and dates.formats[0] in (SERIAL_DAYS, SERIAL_TIMES):
            found["a spreadsheet's day numbers"].append(one.column.name)
        elif numerals and numerals.mark == ",":
            found["numbers with a decimal comma"].append(one.column.name)
    return [f"Read as {what}: {quoted(names)}." for what, names in found.items()]


def _count_all(
    stored: RawTable, reading: TableReader, rows: int
) -> tuple[Counter[str], Counter[str]]:
    """Count the gaps and the unreadable cells, of which a sample may hold none."""
    gaps: Counter[str] = Counter()
    unreadable: Counter[str] = Counter()
    with progress.task(f"Checking {stored.name}", rows) as advance:
        for height, more_missing, more_unreadable in stored.map(partial(_count_chunk, reading)):
            gaps += more_missing
            unreadable += more_unreadable
            advance(height)
    return gaps, unreadable


def _count_chunk(
    reading: TableReader, chunk: pl.DataFrame
) -> tuple[int, Counter[str], Counter[str]]:
    frame = reading(chunk)
    gaps = Counter({column.name: column.null_count() for column in frame})
    return chunk.height, gaps, _count_unreadable(reading, chunk, frame)


def _count_unreadable(
    reading: TableReader, chunk: pl.DataFrame, frame: pl.DataFrame
) -> Counter[str]:
    ordered = (reader for reader in reading.readers if reader.kind.is_ordered)
    return +Counter(
        {r.name: len(unreadable_cells(chunk[r.form.name], frame[r.name])) for r in ordered}
    )
