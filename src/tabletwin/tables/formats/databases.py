"""The result of a query, through ConnectorX. No password reaches a name or a message."""

import re
from pathlib import Path
from urllib.parse import unquote

from tabletwin.errors import InputError, missing_extra
from tabletwin.tables.formats.frames import from_arrow
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Container, Origin
from tabletwin.tables.raw_table import RawTable, in_memory

_SCHEMES = ("postgresql", "postgres", "redshift", "mysql", "mssql", "oracle", "sqlite")
_URL = re.compile(r"([A-Za-z][\w+.-]+)://(.*)", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?i)(?:password|pwd|secret|token)=([^&]+)")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.fullmatch(source))


def open_database(url: str, name: str | None, options: ReadOptions) -> RawTable:
    scheme, rest = url.split("://", 1)
    scheme = scheme.lower().partition("+")[0]  # SQLAlchemy adds its driver: postgresql+psycopg
    if scheme not in _SCHEMES:
        raise InputError(
            f"{scheme}:// addresses are not read. Download the file, or use one of "
            f"{', '.join(_SCHEMES)}."
        )
    if scheme == "sqlite":
        # SQLAlchemy spells a relative path with three slashes, ConnectorX an absolute one.
        paths = [Path(unquote(path)) for path in (rest, rest.removeprefix("/"))]
        found = next((path for path in paths if path.is_file()), None)
        if found is None:
            raise InputError(f"{paths[0].name}: there is no such database. Check the path.")
        rest, name = found.resolve().as_uri().removeprefix("file://"), name or found.name
    name = name or f"the {scheme} query"
    if not options.query:
        raise InputError(f'{name}: a database needs a query, such as --query "SELECT * FROM t".')
    try:
        import connectorx
    except ImportError:
        raise missing_extra(f"{name}: a database", "database") from None
    try:
        rows = connectorx.read_sql(f"{scheme}://{rest}", options.query, return_type="arrow")
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the connector is no Exception
        reason = _without_secrets(" ".join(str(error).split()), rest)[:200]
        raise InputError(f"{name} failed ({reason}). Check the URL and --query.") from None
    frame, forms = from_arrow(rows, name)
    return in_memory(name, Origin(Container.TYPED, ".parquet", forms), frame, [])


def _without_secrets(message: str, address: str) -> str:
    password = address.rpartition("@")[0].partition(":")[2]
    secrets = [password, *_SECRET_OPTION.findall(address)]
    # A parser that trips over "/" or "@" in a password may quote a piece of it.
    pieces = [piece for piece in re.split(r"[/@:?#&\s]", password) if len(piece) > 2]
    for secret in sorted({*secrets, *map(unquote, secrets), *pieces} - {""}, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
