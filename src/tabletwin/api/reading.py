"""Reading a file as tabletwin reads it."""

from dataclasses import replace
from warnings import warn

import polars as pl

from tabletwin.files import PathLike
from tabletwin.tables.formats.frames import polars_frame
from tabletwin.tables.formats.opening import open_source
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.schema.file import SchemaLike, declare
from tabletwin.tables.schema.inference import learn_columns
from tabletwin.tables.values.cells import (
    ColumnReader,
    typed_cells,
    unreadable_cells,
    with_aliases,
    without_codes,
)
from tabletwin.wording import quoted


def read(
    path: PathLike,
    *,
    schema: SchemaLike | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | int | None = None,
    query: str | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
) -> pl.DataFrame:
    """Read every row of a file, or of a query at a database URL, into a typed Polars frame.

    To fit, audit or rank a file that is larger than memory, pass its path instead.

    Parameters
    ----------
    path : str or path
        A file or a database URL.
    schema : path or dict, optional
        Column kinds and rules. What it leaves out is inferred.
    encoding, separator, decimal, dates : str, optional
        Each overrides a guess, as in "cp1252", ";", "," and "day-first" or "month-first".
    sheet : str or int, optional
        A workbook's sheet: its name, or its number from 1.
    query : str, optional
        The SQL query, for a database.
    header : bool, optional
        Whether the first row names the columns. Inferred by default.
    skip_rows : int, optional
        The number of rows above the header, empty ones too. Inferred by default.

    Examples
    --------
    >>> hospital(500).write_csv("patients.csv", separator=";")
    >>> tabletwin.read("patients.csv").schema["admitted"]
    Date
    """
    options = ReadOptions(encoding, separator, sheet, query, dates, decimal, header, skip_rows)
    stored = open_source(path, None, options)
    rows = stored.whole()
    declared = declare(schema, stored.name, rows.columns)
    if not stored.origin.is_untyped:
        rows = pl.DataFrame([without_codes(rows[one.name], one) for one in stored.origin.forms])
        return polars_frame(rows, [replace(one, source_name=None) for one in stored.origin.forms])
    learned = learn_columns(rows, stored, declared, options)
    typed = pl.DataFrame([_typed(rows[one.column.name], one.reader) for one in learned])
    if lost := [cells.name for cells in rows if len(unreadable_cells(cells, typed[cells.name]))]:
        warn(f"{stored.name}: unreadable cells are now missing in {quoted(lost)}.", stacklevel=2)
    return typed


def _typed(cells: pl.Series, reader: ColumnReader) -> pl.Series:
    if cells.dtype == pl.String:
        cells = with_aliases(cells, {old: None for old, new in reader.aliases.items() if not new})
    return typed_cells(cells, reader.form)
