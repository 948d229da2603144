"""Reading a sheet of an Excel or OpenDocument workbook."""

import datetime as dt
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from tabletwin.errors import InputError, unknown
from tabletwin.processes import call_in_new_process
from tabletwin.tables.formats.grids.layout import HEAD_ROWS, data_rows, find_layout, trimmed
from tabletwin.tables.formats.text import holds_workbook, starts_with
from tabletwin.tables.formats.workbooks.cell_formats import (
    ELAPSED,
    HOURS,
    XLS_MARK,
    ZERO_PADDED,
    formats_and_merges,
    is_xlsx,
    wide_extent,
)
from tabletwin.tables.formats.workbooks.sheets import STAMP, holding_tables
from tabletwin.tables.formats.workbooks.trial import load_every_sheet
from tabletwin.tables.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, ReadOptions
from tabletwin.tables.origin import Container, Dialect, Origin, type_name
from tabletwin.tables.raw_table import RawTable, in_memory
from tabletwin.tables.values.cells import plain_text, to_strings
from tabletwin.tables.values.lone_cells import lone_text
from tabletwin.tables.values.precision import DAY, from_seconds, to_seconds
from tabletwin.wording import quoted

_LONGEST_DURATION = 366 * DAY
# What a damaged archive, or the XML in it, raises.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError, ChildProcessError)


def is_workbook(path: Path) -> bool:
    is_zipped = starts_with(path, b"PK\x03\x04")
    return starts_with(path, XLS_MARK) or (is_zipped and holds_workbook(path))


def list_sheets(path: Path, name: str) -> tuple[list[str], list[str]]:
    """Return the visible sheets that are in use, and those of them that plainly hold tables."""
    with _opened(path, name) as book:
        names = book.sheet_names
        return _survey(book, names)[1:] if len(names) > 1 else (names, names)


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Any]:
    import fastexcel

    try:
        _check_size(path, name)
        if not is_xlsx(path):
            _try_in_new_process(path, path.stat().st_mtime_ns)
        if not (book := fastexcel.read_excel(path.read_bytes())).sheet_names:
            raise zipfile.BadZipFile
        yield book
    except BaseException as error:
        # A damaged file can make fastexcel panic, with a class that cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, (fastexcel.FastExcelError, *_DAMAGE))):
            raise
        raise InputError(
            f"{name}: this is no workbook, or it is damaged or has a password. "
            "Unpack it, or save it again as .xlsx or CSV."
        ) from None


@lru_cache(1)
def _try_in_new_process(path: Path, _version: int) -> None:
    """Only an .xlsx sheet's extent can be checked beforehand. A false one aborts the process."""
    call_in_new_process(load_every_sheet, path.resolve(), MAX_SHEET_CELLS)


def open_workbook(path: Path, name: str, options: ReadOptions) -> RawTable:
    with _opened(path, name) as book:
        sheet, chosen = _choose_sheet(book, options.sheet, name)
        text = pl.DataFrame(chosen) if chosen.height else pl.DataFrame()
        margin = min((column.absolute_index for column in chosen.selected_columns), default=0)
        top = text.head((options.skip_rows or 0) + HEAD_ROWS)
        head = [[cell or "" for cell in row] for row in top.iter_rows()]
        layout = find_layout(head, options, name)
        count = len(book.sheet_names)
        notes = [f"Read the sheet {sheet!r} alone, of {count}."] * (count > 1) + layout.notes
        body = pl.DataFrame(list(map(trimmed, text.slice(layout.start))))
        [body] = data_rows(iter([body.with_columns(row=pl.int_range(pl.len()))]), layout, notes)
        rows = body["row"]
        span = rows[-1] + 1 if len(rows) else 0

        # fastexcel cannot guess a type where a column is empty, or has durations among other cells.
        grid = body.drop("row").get_columns()
        known = {cells.name: "string" for cells in grid if not cells.count()}
        known |= {cells.name: "datetime" for cells in grid if cells.str.contains(STAMP).any()}

        @cache
        def read_as(dtype: str | None) -> pl.DataFrame:
            where: dict[str, Any] = {"header_row": None, "skip_rows": layout.start, "n_rows": span}
            where["dtypes"] = dtype or known or None
            loaded = book.load_sheet(sheet, schema_sample_rows=None, **where)
            return pl.DataFrame(loaded)[rows] if 0 < loaded.height == span else pl.DataFrame()

        try:
            displays, merged = formats_and_merges(path, sheet, layout.start)
        except (LookupError, ValueError):
            raise zipfile.BadZipFile from None
        forms, columns = [], []
        for index, form in layout.forms([column.count() > 0 for column in body], name).items():
            display = displays.get(margin + index, "")
            read = _read_cells if options.by_cell else _read_column
            column, display = read(body.to_series(index), display, read_as)
            if spans := merged.get(margin + index):
                column = _unmerged(column, (rows + layout.start).to_numpy(), spans)
            columns.append(column.alias(form.name))
            dtype, is_text = type_name(column.dtype), column.dtype == pl.String
            forms.append(replace(form, dtype=dtype, is_text=is_text, display=display))
    dialect = Dialect(header=layout.header is not None)
    origin = Origin(Container.WORKBOOK, ".xlsx", tuple(forms), dialect, sheet)
    return in_memory(name, origin, pl.DataFrame(columns), notes)


def _read_column(
    text: pl.Series, display: str, read_as: Callable[[Any], pl.DataFrame]
) -> tuple[pl.Series, str]:
    """Return a column and its format. It is typed if its cells are of one type, and else text."""
    if ZERO_PADDED.fullmatch(display):
        return _where(text.str.contains(r"^\d+$"), text.str.zfill(len(display)), text), display
    own = read_as(None).get_column(text.name, default=text)
    is_stamp = text.str.contains(STAMP)
    if own.dtype == pl.Datetime:
        own = own.set(~is_stamp.fill_null(False), None) if is_stamp.any() else own
        # Times and durations are stored as the calendar's first days.
        is_early = (own.dt.year() < 1905).all() and not re.search("[dy]", display, re.IGNORECASE)
        if own.count() and (is_early or ELAPSED.search(display)):
            own = read_as("duration")[text.name].set(own.is_null(), None)
            seconds = to_seconds(own)
            if not ELAPSED.search(display) and seconds.is_between(0, DAY, closed="left").all():
                own = from_seconds(seconds).dt.time()
            elif not ELAPSED.search(display):
                display = HOURS
            text = plain_text(own).fill_null(text)
    if own.dtype not in (pl.String, pl.Null) and own.count() == text.count():
        return _narrowed(own), display
    return _with_exact_numbers(text, read_as), display


def _read_cells(
    text: pl.Series, _: str, read_as: Callable[[Any], pl.DataFrame]
) -> tuple[pl.Series, str]:
    """Times of day and durations are stored as the calendar's first days, and look alike."""
    is_early = text.str.contains(STAMP) & (text < "1905")
    if is_early.any():
        spans = read_as("duration")[text.name]
        seconds = to_seconds(spans)
        text = _where(is_early & (seconds < _LONGEST_DURATION), lone_text(spans), text)
        text = _where(is_early & (seconds < DAY), lone_text(from_seconds(seconds).dt.time()), text)
    return _with_exact_numbers(text, read_as), ""


def _with_exact_numbers(text: pl.Series, read_as: Callable[[Any], pl.DataFrame]) -> pl.Series:
    """As text, fastexcel cuts numbers to nine decimals."""
    if (is_number := text.str.contains(r"^-?\d+(\.\d+)?$")).any() and len(read_as("float")):
        exact = read_as("float")[text.name]
        is_cut = is_number & (exact != text.cast(pl.Float64, strict=False))
        text = _where(is_cut, to_strings(exact), text)
    return text


def _unmerged(column: pl.Series, rows: np.ndarray, spans: list[tuple[int, int]]) -> pl.Series:
    """A cell that is merged down over several rows is stored in the first of them alone."""
    sources = np.arange(len(rows))
    for first, last in spans:
        start, end = np.searchsorted(rows, [first, last + 1])
        if start < end and rows[start] == first:
            sources[start:end] = start
    return column.fill_null(column.gather(sources))


def _where(condition: pl.Series, then: pl.Series, otherwise: pl.Series) -> pl.Series:
    return then.zip_with(condition.fill_null(False), otherwise)


def _choose_sheet(book: Any, wanted: str | int | None, name: str) -> tuple[str, Any]:
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(index + 1): sheet for index, sheet in enumerate(names)}
        if str(wanted) not in (*names, *numbered):
            raise unknown("sheet", wanted, names, name)
        names = [str(wanted) if str(wanted) in names else numbered[str(wanted)]]
    sheets, _, tables = _survey(book, names)
    if len(tables) > 1:
        listed = quoted(tables, 12)
        raise InputError(f"{name}: there are several sheets ({listed}). Choose one with --sheet.")
    sheet = (tables or names)[0]
    return sheet, sheets[sheet]


def _survey(book: Any, names: list[str]) -> tuple[dict[str, Any], list[str], list[str]]:
    """Return the sheets, the names of those in use, and of those that plainly hold tables."""
    sheets = {n: book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in names}
    used = [key for key, sheet in sheets.items() if sheet.height and sheet.visible == "visible"]
    tables = [key for key in used if sheets[key].height > 1] or used
    if len(tables) > 1:
        tables = holding_tables({key: pl.DataFrame(sheets[key]) for key in tables})
        tables = [key for key in tables if sheets[key].width > 1] or tables
    return sheets, used, tables


def _narrowed(column: pl.Series) -> pl.Series:
    """A workbook has only floats and datetimes. Find the integers and the dates."""
    if column.dtype == pl.Float64 and ((column == column.round()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if column.dtype != pl.Datetime:
        return column
    return column.dt.date() if (column.dt.time() == dt.time()).all() else column


def _check_size(path: Path, name: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{name}: unpacked, it is over the limit of {MAX_WORKBOOK_BYTES >> 30} GiB. "
                    "Save the sheet as CSV."
                )
            # fastexcel sets room aside for the empty cells too, and aborts if there is none.
            sheets = (one for one in archive.namelist() if re.search(r"sheets/[^/]*\.xml$", one))
            if any(wide_extent(archive, sheet) > MAX_SHEET_CELLS for sheet in sheets):
                raise InputError(
                    f"{name}: a sheet spans more than {MAX_SHEET_CELLS:,} cells. "
                    "Clear the stray cells far from its table (Ctrl+End finds the last)."
                )
