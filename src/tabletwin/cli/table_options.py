"""The options that say how to read a table, for every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class TableOptions:
    schema: Annotated[
        Path | None, _option("FILE", "Column kinds and rules: a schema file, or SDV metadata.")
    ] = None
    entity: Annotated[
        str | None, _option("COLUMN|none", "The column of people's IDs, or none if nobody repeats.")
    ] = None
    encoding: Annotated[str | None, _option("NAME", "The text encoding, such as cp1252.")] = None
    separator: Annotated[str | None, _option("CHAR", "What separates the cells.")] = None
    decimal: Annotated[str | None, _option(".|,", "The decimal mark.")] = None
    dates: Annotated[str | None, _option("day-first|month-first", "How to read 01/02/03.")] = None
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None
    skip_rows: Annotated[int | None, _option("N", "The number of rows above the header.")] = None
    header_rows: Annotated[int | None, _option("N", "The number of rows in the header.")] = None
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None
    query: Annotated[str | None, _option("SQL", "The query, for a database URL.")] = None

    def keywords(self) -> dict[str, Any]:
        """Return the options as the library's functions take them."""
        return dict(vars(self))


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of `TableOptions` as an option, and pass them all as `reading`."""
    own = dict(inspect.signature(command).parameters)
    del own["reading"]
    shared = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(TableOptions).parameters.values()
    ]

    @functools.wraps(command)
    def with_reading(**typed: Any) -> None:
        reading = TableOptions(**{option.name: typed.pop(option.name, None) for option in shared})
        command(reading=reading, **typed)

    with_reading.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
    return with_reading
