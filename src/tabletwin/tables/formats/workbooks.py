"""Spreadsheets: Excel and OpenDocument in, .xlsx out."""

import datetime as dt
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tabletwin.errors import InputError, unknown
from tabletwin.tables.formats.layout import HEAD_ROWS, data_rows, find_layout, trimmed
from tabletwin.tables.options import MAX_WORKBOOK_BYTES, ReadOptions
from tabletwin.tables.origin import Container, Dialect, Form, Origin, type_name
from tabletwin.tables.raw_table import RawTable, in_memory
from tabletwin.tables.values.cells import plain_text
from tabletwin.wording import quoted

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_576, 16_384, 32_767
_DATE_FORMATS = {dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss"}


def open_workbook(path: Path, name: str, options: ReadOptions) -> RawTable:
    import fastexcel

    try:
        _check_size(path, name)
        book = fastexcel.read_excel(path.read_bytes())
        sheet, text = _choose_sheet(book, options.sheet, name)
        top = text.head((options.skip_rows or 0) + HEAD_ROWS)
        head = [[cell or "" for cell in row] for row in top.iter_rows()]
        layout = find_layout(head, options.header, name, options.skip_rows)
        notes = [f"Read the sheet {sheet!r}."] * (len(book.sheet_names) > 1) + layout.notes
        body = pl.DataFrame(list(map(trimmed, text.slice(layout.start))))
        [body] = data_rows(iter([body.with_columns(row=pl.int_range(pl.len()))]), layout, notes)
        # As text, floats lose digits. Where a column's cells are of one type, that is read.
        rows = body["row"]
        span = rows[-1] + 1 if len(rows) else 0
        loaded = book.load_sheet(
            sheet, header_row=None, skip_rows=layout.start, n_rows=span, schema_sample_rows=None
        )
        typed = pl.DataFrame(loaded)[rows] if 0 < loaded.height == span else pl.DataFrame()
    except (fastexcel.FastExcelError, zipfile.BadZipFile):
        raise InputError(
            f"{name}: this is no workbook, or it is damaged or has a password. "
            "Unpack it, or save it again as .xlsx or CSV."
        ) from None
    forms, columns = [], []
    for index, form in layout.forms([column.count() > 0 for column in body], name).items():
        column = body.to_series(index)
        own = typed.get_column(column.name, default=column)
        if own.dtype not in (pl.String, pl.Null) and own.count() == column.count():
            column = _narrowed(own)
        columns.append(column.alias(form.name))
        is_text = column.dtype == pl.String
        forms.append(replace(form, dtype=type_name(column.dtype), is_text=is_text))
    dialect = Dialect(header=layout.header is not None)
    origin = Origin(Container.WORKBOOK, ".xlsx", tuple(forms), dialect, sheet)
    return in_memory(name, origin, pl.DataFrame(columns), notes)


def write_workbook(
    chunks: Iterable[pl.DataFrame], forms: list[Form], origin: Origin, path: Path, name: str
) -> None:
    """Write typed chunks. Text is written as text, so nothing becomes a formula or a hyperlink."""
    import xlsxwriter

    if len(forms) > _MOST_COLUMNS:
        raise _too_large(name, f"{_MOST_COLUMNS:,} columns")
    with TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch})
        title = re.sub(r"[\[\]:*?/\\]", "_", origin.sheet)[:31].strip("'")
        sheet = book.add_worksheet(title or None)
        styles = {kind: book.add_format({"num_format": how}) for kind, how in _DATE_FORMATS.items()}
        for index, form in enumerate(forms):
            sheet.set_column(index, index, 19 if form.dtype.startswith("Date") else 12)
        has_header = origin.dialect is None or origin.dialect.header
        header = [[None if form.heading == "" else form.heading for form in forms]] * has_header
        try:
            for row, cells in enumerate(chain(header, _rows(chunks, forms, name))):
                for index, cell in enumerate(cells):
                    _write_cell(sheet, row, index, cell, styles, name)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _rows(chunks: Iterable[pl.DataFrame], forms: list[Form], name: str) -> Iterator[list[Any]]:
    markers = [form.missing_marker if form.is_text else None for form in forms]
    rows = 1
    for chunk in chunks:
        rows += chunk.height
        if rows > _MOST_ROWS:
            raise _too_large(name, f"{_MOST_ROWS:,} rows")
        for cells in zip(*map(_storable, chunk), strict=True):
            yield [na if cell is None else cell for cell, na in zip(cells, markers, strict=True)]


def _write_cell(sheet: Any, row: int, index: int, cell: Any, styles: dict, name: str) -> None:
    if isinstance(cell, str):
        if len(cell) > _LONGEST_TEXT:
            raise _too_large(name, f"{_LONGEST_TEXT:,} characters in a cell")
        if cell.startswith("<r>") and cell.endswith("</r>"):
            # XlsxWriter would take this for its own markup. In two runs it is escaped.
            sheet.write_rich_string(row, index, cell[:1], cell[1:2], cell[2:])
        else:
            sheet.write_string(row, index, cell)
    elif cell is not None:
        sheet.write(row, index, cell, styles.get(type(cell)))


def _storable(column: pl.Series) -> pl.Series:
    """Spell out what a cell cannot hold: zones, dates before 1900 and integers of 16 digits."""
    dtype = column.dtype
    if dtype.is_float():
        column = column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)
        return column.set(~column.is_finite().fill_null(True), None)
    if dtype.is_integer():
        fits = (column.cast(pl.Float64).abs() < 1e15).all()
    elif dtype in (pl.Date, pl.Datetime):
        fits = not getattr(dtype, "time_zone", None) and (column.dt.year() > 1900).all()
    else:
        fits = dtype not in (pl.Binary, pl.Duration)
    return column if fits else plain_text(column)


def _choose_sheet(book: Any, wanted: str | int | None, name: str) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(index + 1): sheet for index, sheet in enumerate(names)}
        if str(wanted) not in (*names, *numbered):
            raise unknown("sheet", wanted, names, name)
        names = [str(wanted) if str(wanted) in names else numbered[str(wanted)]]
    sheets = {n: book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in names}
    used = [key for key, sheet in sheets.items() if sheet.height and sheet.visible == "visible"]
    # A cover sheet or a page of notes is no table.
    tables = [key for key in used if sheets[key].width > 1 and sheets[key].height > 1] or used
    if len(tables) > 1:
        listed = quoted(tables, 12)
        raise InputError(f"{name}: there are several sheets ({listed}). Choose one with --sheet.")
    sheet = (tables or names)[0]
    return sheet, pl.DataFrame(sheets[sheet]) if sheets[sheet].height else pl.DataFrame()


def _narrowed(column: pl.Series) -> pl.Series:
    """A workbook has only floats and datetimes. Find the integers, dates and times of day."""
    if column.dtype == pl.Float64 and ((column == column.round()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if column.dtype != pl.Datetime:
        return column
    if (column.dt.year() < 1900).all():
        return column.dt.time()
    return column.dt.date() if (column.dt.time() == dt.time()).all() else column


def _check_size(path: Path, name: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{name}: unpacked, it is over the limit of {MAX_WORKBOOK_BYTES >> 30} GiB. "
                    "Save the sheet as CSV."
                )


def _too_large(name: str, limit: str) -> InputError:
    return InputError(f"{name}: a workbook holds at most {limit}. Write .csv or .parquet instead.")
