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
from tabletwin.tables.values.cells import typed_cells, unreadable_cells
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
) -> pl.DataFrame:
    """Read every row of a file, or of a query at a database URL, into a typed Polars frame.

    The options are those of the command line, and each overrides a guess. To fit or audit a file
    that is larger than memory, pass its path to `fit` or `audit` instead.
    """
    options = ReadOptions(encoding, separator, sheet, query, dates, decimal, header)
    stored = open_source(path, None, options)
    rows = stored.whole()
    declared = declare(schema, stored.name, rows.columns)
    if stored.origin.is_untyped:
        learned = learn_columns(rows, stored.origin, declared, options, stored.name)
        typed = pl.DataFrame(
            [typed_cells(rows[one.column.name], one.reader.form) for one in learned]
        )
        if lost := [
            cells.name for cells in rows if len(unreadable_cells(cells, typed[cells.name]))
        ]:
            warn(
                f"{stored.name}: cells of another kind became gaps in {quoted(lost)}.", stacklevel=2
            )
        return typed
    return polars_frame(rows, [replace(form, source_name=None) for form in stored.origin.forms])
