"""Writing an .xlsx workbook."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.workbooks.cell_formats import (
    ELAPSED,
    HOURS,
    ZERO_PADDED,
    built_in,
)
from tabletwin.tables.formats.workbooks.trial import MOST_COLUMNS
from tabletwin.tables.origin import Container, Form, Origin
from tabletwin.tables.values.cells import as_doubles, as_mixed, plain_text
from tabletwin.tables.values.precision import DAY

_MOST_ROWS, _LONGEST_TEXT = 1_048_576, 32_767
_FORMATS = {
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.date: "yyyy-mm-dd",
    dt.time: "hh:mm:ss",
    dt.timedelta: HOURS,
}
_FIRST_DAY = dt.date(1900, 1, 1)

# Typed chunks, with their forms and their origin.
Sheet = tuple[Iterable[pl.DataFrame], list[Form], Origin]


def write_sheets(sheets: Iterable[Sheet], path: Path, name: str) -> None:
    """Write typed chunks. Text is written as text, so nothing becomes a formula or a hyperlink."""
    import xlsxwriter

    with TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch})
        style = cache(lambda code: book.add_format({"num_format": built_in(code)}))
        try:
            for chunks, forms, origin in sheets:
                title = re.sub(r"[\[\]:*?/\\]", "_", origin.sheet)[:31].strip("'")
                _write_sheet(book.add_worksheet(title or None), chunks, forms, origin, style, name)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        except xlsxwriter.exceptions.DuplicateWorksheetName:
            raise InputError(f"{name}: two sheets would have one name. Rename a table.") from None
        finally:
            for sheet in book.worksheets():
                sheet.row_data_fh.close()


def _write_sheet(
    sheet: Any,
    chunks: Iterable[pl.DataFrame],
    forms: list[Form],
    origin: Origin,
    style: Callable,
    name: str,
) -> None:
    if len(forms) > MOST_COLUMNS:
        raise _too_large(name, f"{MOST_COLUMNS:,} columns")
    is_own = origin.container is Container.WORKBOOK
    for index, form in enumerate(forms):
        sheet.set_column(index, index, 19 if form.dtype.startswith("Date") else 12)
    has_header = origin.dialect is None or origin.dialect.header
    header = [[None if form.heading == "" else form.heading for form in forms]] * has_header
    for row, cells in enumerate(chain(header, _rows(chunks, forms, name))):
        for index, cell in enumerate(cells):
            display = forms[index].display if is_own and row >= has_header else ""
            _write_cell(sheet, row, index, cell, display, style, name)


def _rows(chunks: Iterable[pl.DataFrame], forms: list[Form], name: str) -> Iterator[list[Any]]:
    markers = [form.missing_marker if form.is_text else None for form in forms]
    rows = 1
    for chunk in chunks:
        rows += chunk.height
        if rows > _MOST_ROWS:
            raise _too_large(name, f"{_MOST_ROWS:,} rows")
        chunk = chunk.with_columns(as_mixed(chunk[one.name], one) for one in forms if one.words)
        for cells in zip(*map(_storable, chunk), strict=True):
            yield [na if cell is None else cell for cell, na in zip(cells, markers, strict=True)]


def _write_cell(
    sheet: Any, row: int, index: int, cell: Any, display: str, style: Callable, name: str
) -> None:
    if display:
        cell = _as_stored(cell, display)
    if isinstance(cell, str):
        if len(cell) > _LONGEST_TEXT:
            raise _too_large(name, f"{_LONGEST_TEXT:,} characters in a cell")
        if cell.startswith("<r>") and cell.endswith("</r>"):
            # XlsxWriter would take this for its own markup. In two runs it is escaped.
            sheet.write_rich_string(row, index, cell[:1], cell[1:2], cell[2:])
        else:
            sheet.write_string(row, index, cell)
    elif cell is not None:
        code = display or _FORMATS.get(type(cell))
        if isinstance(cell, dt.datetime) and cell.date() == _FIRST_DAY:
            # XlsxWriter would take it for a bare time of day.
            cell = 1 + (cell - dt.datetime.combine(_FIRST_DAY, dt.time())) / dt.timedelta(1)
        sheet.write(row, index, cell, style(code) if code else None)


def _as_stored(cell: Any, display: str) -> Any:
    """Undo the reading of zero-padded numbers as text, and of durations among words as seconds."""
    if isinstance(cell, str):
        is_padded = ZERO_PADDED.fullmatch(display) and re.fullmatch("[0-9]{1,15}", cell)
        return int(cell) if is_padded and str(int(cell)).zfill(len(display)) == cell else cell
    return cell / DAY if isinstance(cell, int | float) and ELAPSED.search(display) else cell


def _storable(column: pl.Series) -> pl.Series:
    """Spell out what a cell cannot hold: zones, dates before 1900 and integers of 16 digits."""
    if column.dtype in (pl.Date, pl.Datetime):
        fits = not getattr(column.dtype, "time_zone", None) and (column.dt.year() >= 1900).all()
    else:
        fits = column.dtype != pl.Binary
    return as_doubles(column, 1e15) if fits else plain_text(column)


def _too_large(name: str, limit: str) -> InputError:
    return InputError(f"{name}: a workbook holds at most {limit}. Write .csv or .parquet instead.")
