"""Reading a file as tabletwin reads it."""

from dataclasses import replace

import polars as pl

from tabletwin.files import PathLike
from tabletwin.tables.formats.frames import polars_frame
from tabletwin.tables.loading import ReadOptions, load_table
from tabletwin.tables.opening import open_source
from tabletwin.tables.schema_file import SchemaLike
from tabletwin.tables.writing import typed_rows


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
) -> pl.DataFrame:
    """Read every row of a file, or of a query at a database URL, into a typed Polars frame.

    The options are those of the command line, and each overrides a guess. To fit or audit a file
    that is larger than memory, pass its path to `fit` or `audit` instead.
    """
    options = ReadOptions(encoding, separator, sheet, query, dates, decimal, header)
    stored = open_source(path, None, options)
    table = load_table(stored, schema=schema, options=options)
    assert table.reread is not None
    frame = pl.concat(typed_rows(chunk, table) for chunk, _ in table.reread())
    # The table's own origin has lost its rare levels, and these rows are the real ones.
    return polars_frame(frame, [replace(form, label=None) for form in stored.origin.forms])
