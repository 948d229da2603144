"""Telling linked tables from one table, and opening them."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tabletwin.errors import InputError
from tabletwin.tables.formats import databases
from tabletwin.tables.formats.opening import open_source
from tabletwin.tables.formats.parquet import is_document
from tabletwin.tables.formats.statistical import reading as statistical
from tabletwin.tables.formats.text import DELIMITED, JSON_LINES, unpacked_suffix
from tabletwin.tables.formats.workbooks import reading as workbooks
from tabletwin.tables.linked.catalogues import open_database_tables
from tabletwin.tables.linked.dataset import Storage
from tabletwin.tables.linked.raw_dataset import RawDataset
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.raw_table import RawTable
from tabletwin.wording import quoted

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_TABLES = (*DELIMITED, *JSON_LINES, ".parquet", *statistical.READ, *_WORKBOOKS)
_PARQUET = ("", ".parquet", ".parq", ".pq")
# What tells one part of a table from the next: a counter, or a writer's random name.
_PART_NUMBER = re.compile(r"[0-9a-f-]{8,}|\d+")


def open_linked(
    source: Any, name: str | None, options: ReadOptions, *, is_expected: bool = False
) -> RawDataset | None:
    """Open a source of several tables. Return None for a source of one, unless `is_expected`."""
    if isinstance(source, Mapping):
        tables = {str(key): open_source(one, str(key), options) for key, one in source.items()}
        return RawDataset(name or "the tables", tables, Storage.FRAMES)
    if not isinstance(source, str | os.PathLike) or options.query or options.sheet is not None:
        return None
    if databases.is_url(source):
        found = open_database_tables(str(source), name)
    else:
        found = _open_path(Path(source).expanduser(), name, options, is_expected)
    return found if found and (is_expected or len(found.tables) > 1) else None


def _open_path(
    path: Path, name: str | None, options: ReadOptions, is_expected: bool
) -> RawDataset | None:
    try:
        if path.is_dir():
            return _open_folder(path, name or path.resolve().name, options, is_expected)
        if databases.is_sqlite_file(path):
            return open_database_tables(databases.sqlite_url(path), name)
        if workbooks.is_workbook(path):
            return _open_workbook(path, name or path.name, options, is_expected)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    return None


def _open_folder(
    folder: Path, name: str, options: ReadOptions, is_expected: bool
) -> RawDataset | None:
    entries = [path for path in sorted(folder.iterdir()) if path.name[0] not in "._~"]
    # `sample` writes a database or a workbook into the folder that it is given.
    is_wrapper = len(entries) == 1 and entries[0].is_file()
    if is_wrapper and (inner := _open_path(entries[0], name, options, is_expected)):
        return inner
    paths = list(filter(_is_table, entries))
    if (folder / "_delta_log").exists() or (not is_expected and _are_parts(entries)):
        return None
    named: dict[str, Path] = {}
    for path in paths:
        if (other := named.setdefault(_table_name(path), path)) != path:
            raise InputError(
                f"{name}: {other.name} and {path.name} would be the same table. Remove one."
            )
    openers = {key: partial(open_source, path, None, options) for key, path in named.items()}
    # A licence or a read-me is a .txt file too.
    doubtful = {key for key, path in named.items() if path.suffix.lower() == ".txt"}
    opened = _opened(name, openers, doubtful, Storage.FOLDER)
    others = [path.name for path in entries if path not in paths and not is_document(path)]
    notes = [f"Passed over, being no tables: {quoted(others)}."] * bool(others)
    return replace(opened, notes=(*opened.notes, *notes))


def _is_table(path: Path) -> bool:
    if path.is_dir():
        return any(part.suffix.lower() in _PARQUET[1:] for part in path.rglob("*"))
    return unpacked_suffix(path.name) in _TABLES


def _are_parts(entries: list[Path]) -> bool:
    """Whether a folder's entries are the Parquet parts or the partitions of one table."""
    entries = [path for path in entries if not is_document(path)]
    if any(path.is_file() and path.suffix.lower() not in _PARQUET for path in entries):
        return False
    patterns = {_PART_NUMBER.sub("", path.name.split("=")[0]) for path in entries}
    if len(patterns) <= 1:
        return True
    columns = (open_source(path, None, ReadOptions()).origin.by_name for path in entries)
    return len(set(map(frozenset, columns))) == 1


def _table_name(path: Path) -> str:
    name = re.sub(r"\.(gz|zip)$", "", path.name, flags=re.IGNORECASE)
    return Path(name).stem if Path(name).suffix.lower() in _TABLES else name


def _open_workbook(
    path: Path, name: str, options: ReadOptions, is_expected: bool
) -> RawDataset | None:
    used, tables = workbooks.list_sheets(path, name)
    if len(tables) < 2 and not is_expected:
        return None

    def open_sheet(sheet: str) -> RawTable:
        one = workbooks.open_workbook(path, f"{name}: {sheet}", replace(options, sheet=sheet))
        return replace(one, notes=[note for note in one.notes if repr(sheet) not in note])

    openers = {sheet: partial(open_sheet, sheet) for sheet in used}
    return _opened(name, openers, set(used) - set(tables), Storage.WORKBOOK)


def _opened(
    name: str, openers: Mapping[str, Callable[[], RawTable]], doubtful: set[str], storage: Storage
) -> RawDataset:
    tables = {}
    for key, opener in openers.items():
        try:
            tables[key] = opener()
            if key in doubtful:
                tables[key].whole()
        except InputError:
            if key not in doubtful:
                raise
            tables.pop(key, None)
    lost = [key for key in openers if key not in tables]
    notes = (f"Passed over, being no tables: {quoted(lost)}.",) * bool(lost)
    return RawDataset(name, tables, storage, notes=notes, doubtful=frozenset(doubtful))
