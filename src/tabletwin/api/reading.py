"""Reading a table as tabletwin reads it."""

from dataclasses import replace
from typing import Any
from warnings import warn

import polars as pl

from tabletwin.api.inputs import Loader, reading_options
from tabletwin.files import PathLike
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.formats.frames import polars_frame
from tabletwin.tables.formats.opening import open_source
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.schema_file import dataset_to_dict
from tabletwin.tables.loading import unused_options
from tabletwin.tables.schema.file import SchemaLike, declare, schema_to_dict
from tabletwin.tables.schema.inference import learn_columns
from tabletwin.tables.schema.public import TableSchema
from tabletwin.tables.values.cells import (
    ColumnReader,
    typed_cells,
    unreadable_cells,
    with_aliases,
    without_codes,
)
from tabletwin.tables.values.words import FEW_WORDS
from tabletwin.wording import quoted


@works_after_fork
def read(path: PathLike, *, schema: SchemaLike | None = None, **reading: Any) -> pl.DataFrame:
    """Read every row of a file, or of a query at a database URL, into a typed Polars frame.

    To fit, audit or rank a file that is larger than memory, pass its path instead.

    Parameters
    ----------
    path : str or path
        A file or a database URL.
    schema : path or dict, optional
        Column kinds and rules. What it leaves out is inferred.
    **reading
        How to read files, such as `separator=";"`: the fields of `ReadOptions`.

    Examples
    --------
    >>> hospital(500).write_csv("patients.csv", separator=";")
    >>> tabletwin.read("patients.csv").schema["admitted"]
    Date
    """
    options = reading_options(reading)
    stored = open_source(path, None, options)
    rows = stored.whole()
    declared = declare(schema, stored.name, rows.columns)
    learned = learn_columns(rows, stored, declared, options) if stored.origin.is_untyped else []
    for note in unused_options(options, stored, learned):
        warn(note, stacklevel=2)
    if not stored.origin.is_untyped:
        rows = pl.DataFrame([without_codes(rows[one.name], one) for one in stored.origin.forms])
        return polars_frame(rows, [replace(one, source_name=None) for one in stored.origin.forms])
    typed = pl.DataFrame([_typed(rows[one.column.name], one.reader) for one in learned])
    if lost := [cells.name for cells in rows if len(unreadable_cells(cells, typed[cells.name]))]:
        warn(f"{stored.name}: unreadable cells are now missing in {quoted(lost)}.", stacklevel=2)
    return typed


@works_after_fork
def infer_schema(
    table: Any,
    *,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> TableSchema:
    """Say what each column is taken to be, and why.

    Parameters
    ----------
    table : path or frame
        A file, or a pandas, Polars, Arrow or Spark table; or linked tables, as for `fit`.
    schema, entity, seed, **reading
        As for `audit`.

    Examples
    --------
    >>> tabletwin.infer_schema(hospital(500)).kinds["admitted"]
    'datetime'
    """
    real = Loader.of(schema, entity, reading, seed).real_or_linked(table)
    data = (
        dataset_to_dict(real.schema) if isinstance(real, Dataset) else schema_to_dict(real.schema)
    )
    return TableSchema(data, real.name, real.notes)


def _typed(cells: pl.Series, reader: ColumnReader) -> pl.Series:
    if cells.dtype == pl.String:
        cells = with_aliases(cells, {old: None for old, new in reader.aliases.items() if not new})
    typed = typed_cells(cells, reader.form)
    # More than a marker or two is no slip: as text, the words can still be learned.
    lost = unreadable_cells(cells, typed)
    return cells if lost.n_unique() > 2 and len(lost) > FEW_WORDS * typed.count() else typed
