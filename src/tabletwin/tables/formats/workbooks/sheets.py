"""Telling a workbook's tables from its cover, notes, codebook and summaries."""

import re
from collections.abc import Mapping

import polars as pl

from tabletwin.tables.formats.grids.layout import HEAD_ROWS
from tabletwin.tables.options import MAX_COLUMNS
from tabletwin.tables.schema.headings import Heading

# How fastexcel spells a date, a time or a duration.
STAMP = r"^\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+$"
_FIGURE = r"^[-\d.:, ]+$"
# A sheet without figures is about the data if it is this short, or its cells are this wordy.
_COVER_ROWS, _PROSE_WORDS = 20, 3
_TALLIES = {"n", "count", "total", "percent"}


def holding_tables(sheets: Mapping[str, pl.DataFrame]) -> list[str]:
    """Return the names of the sheets, given as text, that are not about another sheet."""
    grids = {name: _table_rows(cells) for name, cells in sheets.items()}
    return [
        name
        for name, grid in grids.items()
        if not any(_describes(grid, grids[other]) for other in grids if other != name)
    ] or list(sheets)


def _table_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """Keep the header and the rows under it: titles and paragraphs are no part of a table."""
    if cells.width == 1:
        is_figure = cells.to_series().str.contains(_FIGURE)
        return cells if is_figure.sum() > max(cells.height / 2, _COVER_ROWS) else cells.clear()
    filled = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    top = filled.head(HEAD_ROWS).to_numpy()
    start = int((top > top.max() / 2).argmax())
    return cells[start:].filter(filled[start:] > 1)


def _describes(grid: pl.DataFrame, table: pl.DataFrame) -> bool:
    if grid.is_empty() or table.is_empty():
        return not table.is_empty()
    headings = set(table.row(0)) - {None}
    is_alike = set(grid.row(0)) - {None} == headings
    listed = max(len(headings & set(column.head(MAX_COLUMNS))) for column in grid)
    if listed > max(len(headings) / 2, 1) and not is_alike:
        return True
    if grid.height > table.height / 2 or is_alike or _shares_keys(grid, table):
        return False
    figures = [column for column in grid[:, 1:] if _holds_figures(column)]
    words = grid.select(pl.all().str.count_matches(r"\S+").mean().fill_null(0)).row(0)
    if grid.height > _COVER_ROWS:
        return not figures and sum(words) >= _PROSE_WORDS * grid.width
    # A log of changes has dates beside its sentences, and a pivot table the data's own columns.
    is_log = max(words) > _PROSE_WORDS and all(c[1:].str.contains(STAMP).all() for c in figures)
    return is_log or all(_is_summary(column[0] or "", headings) for column in figures)


def _holds_figures(column: pl.Series) -> bool:
    """A cover's values are of all kinds: a date, a version, a name."""
    stamps, figures = (column.str.contains(pattern).sum() for pattern in (STAMP, _FIGURE))
    is_mixed = 0 < stamps < figures
    return figures > max(len(column) / 2, 2) and not is_mixed


def _is_summary(heading: str, headings: set[str]) -> bool:
    """Such as "age", "Average of age" or "Count"."""
    is_named = any(re.search(rf"(^|\s){re.escape(one)}$", heading) for one in headings)
    return is_named or heading.lower() in _TALLIES


def _shares_keys(grid: pl.DataFrame, table: pl.DataFrame) -> bool:
    """However short, a sheet that holds another's keys is a table: of deaths, or of clinics."""
    columns = {column[0]: column for column in table if column[0]}
    keys = [column for heading, column in columns.items() if _names_key(heading)]
    for own in grid:
        cells, alike = own[1:].drop_nulls(), columns.get(own[0])
        others = keys if _names_key(own[0] or "") else []
        if alike is not None and alike.n_unique() > _COVER_ROWS:
            others = [*others, alike]
        is_held = (cells.is_in(other.implode()).sum() > len(cells) / 2 for other in others)
        if not cells.str.contains(STAMP).any() and any(is_held):
            return True
    return False


def _names_key(text: str) -> bool:
    heading = Heading.of(text)
    return heading.is_key or heading.is_person
