"""Parsing an opened source into a table. `privacy.intake` says whose the rows are."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from tabletwin import progress
from tabletwin.errors import unknown
from tabletwin.tables.alignment import align_columns
from tabletwin.tables.options import DAY_FIRST, ReadOptions
from tabletwin.tables.origin import Container, Form
from tabletwin.tables.raw_table import CHUNK_CELLS, RawSource, RawTable, in_memory
from tabletwin.tables.schema.columns import Column, Schema
from tabletwin.tables.schema.file import NO_ENTITY, SchemaLike, UserSchema, declare
from tabletwin.tables.schema.inference import ParsedColumn, learn_columns, learn_key
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import ColumnReader, read_columns, unreadable_cells
from tabletwin.tables.values.dates import SERIAL_DAYS, SERIAL_TIMES
from tabletwin.tables.values.spelling import refuse_mixed_order
from tabletwin.wording import quoted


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
    options: ReadOptions

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([one.canonical for one in self.learned])

    def with_keys(self, reasons: Mapping[str, str]) -> Self:
        """Read these columns as identifiers, each for its reason."""
        forms = self.stored.origin.by_name
        learned = {one.column.name: one for one in self.learned}
        for name, reason in reasons.items():
            learned[name] = learn_key(self.held[name], forms[name], reason)
        return replace(self, learned=list(learned.values())) if reasons else self


def parse_table(
    stored: RawTable, schema: SchemaLike | None, entity: str | None, options: ReadOptions, seed: int
) -> ParsedTable:
    """Read the rows, and infer the kinds that `schema` leaves open."""
    names = list(stored.origin.by_name)
    declared = declare(schema, stored.name, names)
    if entity is not None:
        if entity not in (NO_ENTITY, *names):
            raise unknown("column", entity, [NO_ENTITY, *names], f"--entity for {stored.name}")
        key = None if entity == NO_ENTITY else entity
        declared = replace(declared, sets_entity=True, entity=key, independent_rows=key is None)
    held, rows = stored.take(seed)
    learned = learn_columns(held, stored, declared, options)
    notes = (*declared.notes, *unused_options(options, stored, learned))
    return ParsedTable(stored, held, rows, learned, declared, notes, options)


def parse_like(stored: RawTable, real: Table, options: ReadOptions) -> ParsedTable:
    """Read a table with the columns, kinds and categories of `real`, less those it lacks."""
    # Another seed than the real table's, or a copy of a large table would give the same sample.
    held, rows = stored.take(seed=2**31 - 1)
    learned, notes = align_columns(held, stored, real, options)
    declared = UserSchema(independent_rows=real.schema.independent_rows, rules=real.schema.rules)
    return ParsedTable(stored, held, rows, learned, declared, tuple(notes), options)


def build_table(parsed: ParsedTable, entity: str | None, forms: list[Form]) -> Table:
    """Finish a parsed table. `forms` are its columns' forms, less what may not be shown."""
    stored, held, rows, declared = parsed.stored, parsed.held, parsed.rows, parsed.declared
    columns = [one.column for one in parsed.learned]
    readers = tuple(one.reader for one in parsed.learned)
    notes = [*_spelling_notes(columns, forms), *_partial_date_notes(readers), *parsed.notes]
    if is_sample := rows > held.height:
        missing, unreadable = _count_all(RawSource(stored, readers, rows))
        for reader in readers:
            # The sample may hold no date of the other order.
            is_guessed = not (parsed.options.dates or reader.name in declared.formats)
            has_order = reader.form.dates and reader.form.dates.is_day_first is not None
            if has_order and is_guessed and unreadable[reader.name]:
                refuse_mixed_order(stored, reader.form)
        columns = [replace(column, missing=missing[column.name]) for column in columns]
        notes.append(
            f"Counts cover all {rows:,} rows. Models and guesses use a seeded sample of "
            f"{held.height:,}."
        )
    else:
        unreadable = _count_unreadable(readers, held, parsed.frame)
        if held.height * held.width <= CHUNK_CELLS and not stored.origin.is_spark:
            stored = in_memory(stored.name, stored.origin, held, stored.notes)
    if unreadable:
        notes.append(
            f"Read as missing, being no finite number or date: {unreadable.total():,} of the cells "
            f"in {quoted(unreadable)}."
        )
    every_form = stored.origin.by_name | {form.name: form for form in forms}
    origin = replace(stored.origin, forms=tuple(every_form.values()))
    schema = Schema(tuple(columns), rows, entity, declared.rules, declared.independent_rows)
    raw = RawSource(stored, readers, rows)
    source = raw if is_sample or origin.is_spark else None
    said = (*stored.notes, *notes)
    return Table(stored.name, schema, parsed.frame, said, source, origin, dict(unreadable), raw)


def unused_options(
    options: ReadOptions, stored: RawTable, learned: list[ParsedColumn]
) -> list[str]:
    """Say which options did nothing. That is no error: a command's other tables may need them."""
    origin, forms = stored.origin, [one.reader.form for one in learned]
    orders = {f.name: f.dates.is_day_first for f in forms if f.dates}
    marks = {f.name: f.numerals.mark for f in forms if f.numerals}
    lacks = {
        "separator": not origin.dialect and "is no delimited text",
        "sheet": origin.container is not Container.WORKBOOK and "is no workbook",
        "header": not origin.is_untyped and "names its own columns",
        "skip_rows": not origin.is_untyped and "names its own columns",
        "header_rows": not origin.is_untyped and "names its own columns",
        "dates": set(orders.values()) <= {None} and "has no dates written like 01/02/2003",
        "decimal": not marks and "has no numbers written as text",
    }
    notes = [
        f"--{name.replace('_', '-')} was not used, as {stored.name} {reason}."
        for name, reason in lacks.items()
        if reason and getattr(options, name) is not None
    ]
    other_order = [name for name, first in orders.items() if first == (options.dates != DAY_FIRST)]
    other_mark = [
        one.column.name
        for one in learned
        if marks.get(one.column.name, options.decimal) != options.decimal
        and one.column.kind.is_ordered
        and one.column.step < 1
    ]
    for name, columns in {"dates": other_order, "decimal": other_mark}.items():
        if columns and (given := getattr(options, name)):
            notes.append(
                f"--{name} {given} was not used where the cells rule it out: {quoted(columns)}."
            )
    return notes


def _spelling_notes(columns: list[Column], forms: list[Form]) -> list[str]:
    """Say what was decided where another reading is common."""
    found = defaultdict(list)
    for column, form in zip(columns, forms, strict=True):
        dates, numerals = form.dates, form.numerals
        if dates and dates.is_day_first is not None:
            found[f"{'day' if dates.is_day_first else 'month'}-first dates"].append(column.name)
        elif dates and dates.formats[0] in (SERIAL_DAYS, SERIAL_TIMES):
            found["a spreadsheet's day numbers"].append(column.name)
        elif numerals and numerals.mark == ",":
            found["numbers with a decimal comma"].append(column.name)
    return [f"Read as {what}: {quoted(names)}." for what, names in found.items()]


def _partial_date_notes(readers: tuple[ColumnReader, ...]) -> list[str]:
    names = [one.name for one in readers if one.form.dates and one.form.dates.partial]
    note = f"Partial dates were read as the first day of their month or year: {quoted(names)}."
    return [note] if names else []


def _count_all(source: RawSource) -> tuple[Counter[str], Counter[str]]:
    """Count the missing and the unreadable cells, of which a sample may hold none."""
    stored, readers = source.table, source.readers

    def count(chunk: pl.DataFrame) -> tuple[int, dict[str, int], Counter[str]]:
        frame = read_columns(readers, chunk)
        nulls = {column.name: column.null_count() for column in frame}
        return chunk.height, nulls, _count_unreadable(readers, chunk, frame)

    missing, unreadable = Counter[str](), Counter[str]()
    with progress.task(f"Checking {stored.name}", source.rows) as advance:
        for height, more_missing, more_unreadable in stored.map(count):
            missing.update(more_missing)
            unreadable.update(more_unreadable)
            advance(height)
    return missing, unreadable


def _count_unreadable(
    readers: tuple[ColumnReader, ...], chunk: pl.DataFrame, frame: pl.DataFrame
) -> Counter[str]:
    ordered = (reader for reader in readers if reader.kind.is_ordered)
    counts = {r.name: len(unreadable_cells(r.cells(chunk), frame[r.name])) for r in ordered}
    return +Counter(counts)
