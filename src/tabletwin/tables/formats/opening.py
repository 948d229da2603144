"""Opening whatever a user gives as a table."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats import databases, delimited, frames, parquet
from tabletwin.tables.formats.json_lines import open_json_lines
from tabletwin.tables.formats.pandas_frames import from_pandas
from tabletwin.tables.formats.statistical import reading as statistical
from tabletwin.tables.formats.text import JSON_LINES, TextFile
from tabletwin.tables.formats.workbooks.reading import is_workbook, open_workbook
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Container, Origin
from tabletwin.tables.raw_table import RawTable, in_memory

_OTHER_FORMATS = {".xml", ".html", ".pdf", ".pkl", ".rds", ".twin"}
_OTHER_FORMATS |= {".arrow", ".feather", ".bz2", ".xz", ".zst", ".7z", ".rar"}


def open_source(source: Any, name: str | None, options: ReadOptions) -> RawTable:
    if databases.is_url(source):
        return databases.open_database(source, name, options)
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source).expanduser(), name, options)
    name = name or "the table"
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        container, (frame, forms) = Container.POLARS, frames.from_polars(source, name)
    elif _is_a(source, "pandas", "DataFrame"):
        container, (frame, forms) = Container.PANDAS, from_pandas(source, name, options.by_cell)
    elif _is_a(source, "pyarrow", "Table") or _is_a(source, "pyarrow", "RecordBatch"):
        container, (frame, forms) = Container.ARROW, frames.from_arrow(source, name)
    elif _is_a(source, "pyspark.sql", "DataFrame"):
        from tabletwin.tables.formats.spark import open_spark

        return open_spark(source, name)
    else:
        raise InputError(
            f"{name} is a {type(source).__name__}. "
            "Give a path, or a pandas, Polars, Arrow or Spark table."
        )
    return in_memory(name, Origin(container, forms=forms), frame, [])


def open_like(
    source: Any, name: str | None, options: ReadOptions, names: Collection[str]
) -> RawTable:
    """Open a table that should have these columns. A twin lacks the rows that its source skips."""
    if options.skip_rows or (options.header_rows or 1) > 1:
        with suppress(InputError):
            whole = open_source(source, name, replace(options, skip_rows=None, header_rows=None))
            if len(whole.origin.by_name.keys() & names) > len(names) / 2:
                return whole
    return open_source(source, name, options)


def _open_file(path: Path, name: str | None, options: ReadOptions) -> RawTable:
    """Go by the first bytes: a name may lie."""
    name = name or path.name
    try:
        if path.is_dir():
            return parquet.open_parquet(path, name)
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is a pipe or a device. Give the path of one file.")
        with path.open("rb") as file:
            start = file.read(16)
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    suffix = path.suffix.lower()
    if not start:
        raise InputError(f"{name}: the file is empty. Check that it was saved whole.")
    if start.startswith(b"PAR1\x15") or suffix == ".parquet":
        return parquet.open_parquet(path, name)
    if is_workbook(path):
        return open_workbook(path, name, options)
    if databases.is_sqlite_file(path):
        return databases.open_database(databases.sqlite_url(path), name, options)
    if suffix in statistical.READ:
        return statistical.open_statistical(path, name, options)
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{name}: {suffix} files are not read. Use CSV, Parquet or Excel.")
    return _open_text(TextFile.at(path, name), options)


def _open_text(file: TextFile, options: ReadOptions) -> RawTable:
    encoding = options.encoding or file.detect_encoding()
    is_json = re.match(r'\s*\{\s*"[^"]*"\s*:', next(file.blocks(encoding, 1024), ""))
    if is_json or file.suffix in (*JSON_LINES, ".json"):
        return open_json_lines(file, encoding, options.by_cell)
    return delimited.open_delimited(file, encoding, options)


def _is_a(source: object, module: str, kind: str) -> bool:
    """Whoever holds such a frame has imported its library, so this imports nothing."""
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], kind))
