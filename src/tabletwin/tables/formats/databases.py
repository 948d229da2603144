"""A query's result, from SQLite or through ConnectorX. No password reaches a name or message."""

import re
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from tabletwin.errors import InputError, missing_extra
from tabletwin.tables.formats.frames import DECIMAL_DIGITS, from_arrow
from tabletwin.tables.formats.text import starts_with
from tabletwin.tables.options import ReadOptions, check_names
from tabletwin.tables.origin import Container, Origin
from tabletwin.tables.raw_table import RawTable, in_memory
from tabletwin.tables.values.cells import SURE_MISSING
from tabletwin.tables.values.lone_cells import lone_objects

_SCHEMES = ("postgresql", "postgres", "redshift", "mysql", "mssql", "oracle", "sqlite")
_URL = re.compile(r"([A-Za-z][\w+.-]+)://(.*)", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?i)(?:password|pwd|secret|token)=([^&]+)")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.fullmatch(source))


def is_sqlite_file(path: Path) -> bool:
    return starts_with(path, b"SQLite format 3\0")


def sqlite_url(path: Path) -> str:
    return path.resolve().as_uri().replace("file", "sqlite", 1)


def split_url(url: str) -> tuple[str, str]:
    scheme, rest = url.split("://", 1)
    return scheme.lower().partition("+")[0], rest  # SQLAlchemy adds its driver: postgresql+psycopg


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def connect_read_only(path: Path) -> Any:
    import sqlite3

    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def open_database(url: str, name: str | None, options: ReadOptions) -> RawTable:
    scheme, rest = split_url(url)
    if scheme not in _SCHEMES:
        raise InputError(
            f"{scheme}:// addresses are not read. Download the file, or use one of "
            f"{', '.join(_SCHEMES)}."
        )
    path = sqlite_path(rest) if scheme == "sqlite" else None
    name = name or (path.name if path else f"the {scheme} query")
    if not (query := options.query or (path and _only_table(path))):
        raise InputError(f'{name}: a database needs a query, such as --query "SELECT * FROM t".')
    query = query.strip().rstrip(";")
    try:
        if path:
            rows = _read_sqlite(path, query, options.by_cell)
        else:
            rows = _read_server(scheme, rest, query, name, options.by_cell)
    except (KeyboardInterrupt, SystemExit, MemoryError, InputError):
        raise
    except BaseException as error:  # a panic in the connector is no Exception
        reason = _without_secrets(" ".join(str(error).split()), rest)[:200]
        raise InputError(f"{name} failed ({reason}). Check the URL and --query.") from None
    frame, forms = from_arrow(rows, name)
    return in_memory(name, Origin(Container.TYPED, ".parquet", forms), frame, [])


def _read_server(scheme: str, address: str, query: str, name: str, by_cell: bool) -> Any:
    import pyarrow as pa

    try:
        import connectorx
    except ImportError:
        raise missing_extra(f"{name}: a database", "database") from None
    read = partial(connectorx.read_sql, f"{scheme}://{address}", return_type="arrow")
    if not scheme.startswith("postgres"):
        return read(query)
    # ConnectorX cuts a NUMERIC to ten decimals, so the server is asked for its digits.
    source = f"FROM ({query}\n) AS source"
    schema = read(f"SELECT * {source} LIMIT 0").schema
    check_names(schema.names, name)
    numerics = [field.name for field in schema if pa.types.is_decimal(field.type)]
    selected = (quote(n) + "::text" * (n in numerics) for n in schema.names)
    rows = read(f"SELECT {', '.join(selected)} {source}")
    columns = [
        _decimals(rows[n]) if n in numerics and not by_cell else rows[n] for n in schema.names
    ]
    return pa.table(columns, names=schema.names)


def _decimals(digits: Any) -> Any:
    """A NUMERIC with a scale gives it to every cell. One without becomes floats."""
    text = pl.Series(digits).replace(["NaN", "Infinity", "-Infinity"], None)
    scales = text.drop_nulls().str.replace(r"^[^.]*\.?", "").str.len_bytes().unique()
    if len(scales) == 1 and scales[0] <= DECIMAL_DIGITS:
        exact = text.cast(pl.Decimal(DECIMAL_DIGITS, scales[0]), strict=False)
        if exact.null_count() == text.null_count():
            return exact.to_arrow()
        if scales[0] == 0:
            return text.to_arrow()
    return text.cast(pl.Float64).to_arrow()


def sqlite_path(address: str) -> Path:
    # SQLAlchemy spells a relative path with three slashes, ConnectorX an absolute one.
    paths = [Path(unquote(path)) for path in (address, address.removeprefix("/"))]
    if found := next((path for path in paths if path.is_file()), None):
        return found
    raise InputError(f"{paths[0].name}: there is no such database. Check the path.")


def _only_table(path: Path) -> str | None:
    """Return the query for a database's table, if it has just one."""
    import sqlite3

    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    with suppress(sqlite3.Error, UnicodeError), closing(connect_read_only(path)) as connection:
        if len(tables := connection.execute(listing).fetchall()) == 1:
            return f"SELECT * FROM {quote(str(tables[0][0]))}"
    return None


def _read_sqlite(path: Path, query: str, by_cell: bool) -> Any:
    import pyarrow as pa

    with closing(connect_read_only(path)) as connection:
        # The module's own error for text that is not UTF-8 quotes the cell.
        connection.text_factory = bytes.decode
        # Only a view tells the declared types of a query's columns.
        connection.execute(f"CREATE TEMP VIEW tabletwin_query AS {query}")
        declared = [
            row[2].upper() for row in connection.execute("PRAGMA table_info(tabletwin_query)")
        ]
        cursor = connection.execute(query)
        names, rows = [column[0] for column in cursor.description], cursor.fetchall()
    read = _sqlite_cells if by_cell else _sqlite_column
    columns = [read([row[n] for row in rows], kind) for n, kind in enumerate(declared)]
    return pa.table([column.to_arrow() for column in columns], names=names)


def _sqlite_cells(cells: list[Any], declared: str) -> pl.Series:
    flags = {0: False, 1: True} if declared.startswith("BOOL") else {}
    return lone_objects(flags.get(cell, cell) for cell in cells)


def _sqlite_column(cells: list[Any], declared: str) -> pl.Series:
    """Any cell may have any type, so the declared one holds only where it loses nothing."""
    types = set(map(type, cells)) - {type(None)}
    is_time = declared.startswith(("DATE", "TIME"))
    if str in types and (len(types) > 1 or is_time):
        # SQLite's own CSV import stores a missing value as the text that it found.
        cells = [None if cell in SURE_MISSING else cell for cell in cells]
        types = set(map(type, cells)) - {type(None)}
    if types == {int}:
        numbers = pl.Series(cells, dtype=pl.Int64)
        is_flag = declared.startswith("BOOL") and numbers.is_between(0, 1).all()
        return numbers.cast(pl.Boolean) if is_flag else numbers
    if types in ({float}, {int, float}):
        return pl.Series(cells, dtype=pl.Float64)
    if types == {bytes}:
        return pl.Series(cells, dtype=pl.Binary)
    spelled = [cell.hex() if isinstance(cell, bytes) else cell for cell in cells]
    text = pl.Series([None if cell is None else str(cell) for cell in spelled], dtype=pl.String)
    return _sqlite_times(text, declared) if is_time else text


def _sqlite_times(text: pl.Series, declared: str) -> pl.Series:
    """Read the ISO text that SQLite's date functions write. Any other is left to inference."""
    if declared == "TIME":
        times = text.str.to_time("%T%.f", strict=False)
    else:
        whole = text.str.replace("T", " ").str.replace(r"^.{10}$", "$0 00:00:00")
        times = whole.str.extract(r"^\d{4}-.*", 0).str.to_datetime("%F %T%.f", strict=False)
        if declared == "DATE" and (times == times.dt.truncate("1d")).all():
            times = times.dt.date()
    return times if times.null_count() == text.null_count() else text


def _without_secrets(message: str, address: str) -> str:
    password = address.rpartition("@")[0].partition(":")[2]
    secrets = [password, *_SECRET_OPTION.findall(address)]
    # A parser that trips over "/" or "@" in a password may quote a piece of it.
    pieces = [piece for piece in re.split(r"[/@:?#&\s]", password) if len(piece) > 2]
    for secret in sorted({*secrets, *map(unquote, secrets), *pieces} - {""}, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
