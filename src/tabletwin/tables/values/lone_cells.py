"""Spelling cells that each have a type of their own, without regard to the rest of the column."""

import datetime as dt
from collections.abc import Iterable

import polars as pl

from tabletwin.tables.values.cells import plain_text

# Follows the figure of a duration.
SECONDS = " s"


def lone_objects(cells: Iterable[object]) -> pl.Series:
    return pl.Series(list(map(_spelled, cells)), dtype=pl.String)


def lone_text(cells: pl.Series) -> pl.Series:
    return plain_text(cells) + SECONDS if cells.dtype == pl.Duration else plain_text(cells)


def _spelled(cell: object) -> str | None:
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bytes):
        return cell.hex()
    if isinstance(cell, dt.timedelta):
        return f"{cell.total_seconds()}".removesuffix(".0") + SECONDS
    text = str(cell).encode(errors="replace").decode()
    return text if isinstance(cell, str) or text not in ("True", "False") else text.lower()
