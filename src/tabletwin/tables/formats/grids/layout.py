"""Finding the table in a grid of text: title rows, the header, empty rows and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.grids.first_row import is_heading_row
from tabletwin.tables.formats.grids.margins import count_header_rows, is_footer
from tabletwin.tables.formats.grids.rows import (
    JUDGED_COLUMNS,
    MOST_TITLES,
    Row,
    has_digit,
    holds_values,
    is_value,
    is_word,
    over_columns,
)
from tabletwin.tables.options import ReadOptions, check_names, numbered_repeats, usable_name
from tabletwin.tables.origin import Form
from tabletwin.tables.values.dates import looks_like_date
from tabletwin.wording import counted

# The rows that a layout is judged by.
HEAD_ROWS = 120
_ABOVE_TABLE, _UNDER_TABLE = "above the table.", "of totals or notes under the table."
_UNDER_HEADER = "of units, further headings or metadata under the header."


@dataclass(frozen=True)
class Layout:
    # The number of rows above the first row of data.
    start: int
    width: int
    # None where there is no header. It is shorter than `width` if rows have more cells.
    header: Row | None
    notes: list[str]

    def forms(self, filled: list[bool], table: str) -> dict[int, Form]:
        """Name the columns, by their index. One with neither a name nor a value is left out."""
        headings = [*(self.header or []), *[""] * self.width]
        indices = [index for index in range(self.width) if headings[index] or filled[index]]
        names = [usable_name(headings[index], n) for n, index in enumerate(indices)]
        names = numbered_repeats(names)
        check_names(names, table)
        forms = {}
        for index, name in zip(indices, names, strict=True):
            given = headings[index] if self.header and headings[index] != name else None
            forms[index] = Form(name, is_text=True, source_name=given)
        return forms


def find_layout(head: list[Row], options: ReadOptions, table: str) -> Layout:
    skip_rows = options.skip_rows
    has_header = True if options.header_rows else options.header
    rows = [[_trimmed_cell(cell) for cell in row] for row in head]
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{table}: the file is empty. Check that it was saved whole.")
    if skip_rows is None:
        top = _find_top(rows, used)
    elif (top := next((index for index in used if index >= skip_rows), -1)) < 0:
        raise InputError(f"{table}: no rows are left after --skip-rows {skip_rows}. Skip fewer.")
    body = [rows[index] for index in used if index > top]
    given = options.header_rows
    more_headers, most = (given - 1, given - 1) if given else count_header_rows(rows[top], body)
    below = body[most:]
    is_header = _is_surely_header(rows[top], below, table) if has_header is None else has_header
    notes = []
    if titles := used.index(top):
        notes.append(f"Skipped {counted(titles, 'line')} {_ABOVE_TABLE}")
    width = max(len(rows[top]), Counter(map(len, body)).most_common(1)[0][0] if body else 0)
    if not is_header:
        if has_header is None:
            notes.append("The first row looks like data, so columns are numbered (see --header).")
        return Layout(top, width, None, notes)
    header = rows[top]
    is_keyed = len({row[0] for row in below if len(row) == width and row[-1]}) == len(below)
    if 1 < len(header) == width - 1 and is_keyed:
        header = ["", *header]  # R writes no heading over its row names
    if more_headers < most:
        raise InputError(
            f"{table}: row {used[titles + more_headers + 1] + 1} may be data, or more headings "
            f"such as units. Give --header-rows {more_headers + 1} if the data starts there, and "
            f"else --header-rows {most + 1}."
        )
    if most and not given:
        notes.append(f"Skipped {counted(most, 'line')} {_UNDER_HEADER}")
    return Layout(used[: titles + most + 1][-1] + 1, width, header, notes)


def data_rows(
    chunks: Iterator[pl.DataFrame], layout: Layout, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """Drop empty rows, repeats of the header, and totals or footnotes under the table."""
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk is not None
        if following is None:
            chunk = _without_footer(chunk, layout, notes)
        yield chunk.filter(_is_data(chunk, layout))


def skipped_lines(notes: Iterable[str], with_titles: bool) -> str | None:
    """Return the note on lines that were left out because they are unlike the other rows."""
    ends = (_UNDER_TABLE, _UNDER_HEADER, *[_ABOVE_TABLE] * with_titles)
    return next((note for note in notes if note.endswith(ends)), None)


def trimmed(cells: pl.Series) -> pl.Series:
    """Remove the differences between cells that nobody can see. An empty cell becomes null."""
    cells = cells.str.replace_many(["\u00a0", "\0"], [" ", ""]).str.normalize("NFC")
    # Exports write ="00501" to keep a spreadsheet from dropping the zeros.
    return cells.str.strip_chars().str.replace(r'^="([^"]*)"$', "${1}").replace("", None)


def _is_data(chunk: pl.DataFrame, layout: Layout) -> pl.Series:
    columns = chunk.get_columns()[: layout.width]
    keep = pl.repeat(True, chunk.height, eager=True)
    # With one column, an empty row is a missing value.
    if layout.width > 1 and all(column.has_nulls() for column in columns):
        keep = ~chunk.select(pl.all_horizontal(pl.nth(range(layout.width)).is_null())).to_series()
    named = [pair for pair in zip(columns, layout.header or [], strict=False) if pair[1]]
    if len(named) > 1 and not any(is_value(name) for _, name in named[:2]):
        repeats = pl.repeat(True, chunk.height, eager=True)
        for column, name in named:
            repeats &= column.eq_missing(name)
            if not repeats.any():
                break
        keep &= ~repeats
    return keep


def _without_footer(chunk: pl.DataFrame, layout: Layout, notes: list[str]) -> pl.DataFrame:
    if layout.width == 1:
        present = chunk.to_series().is_not_null().arg_true()
        return chunk.head(present[-1] + 1 if len(present) else 0)
    grid = chunk[:, : min(layout.width, JUDGED_COLUMNS)]
    rows = [[cell or "" for cell in row] for row in grid.tail(MOST_TITLES).iter_rows()]
    if not any(map(any, rows)) and chunk.height > len(rows):
        present = _is_data(chunk, layout).arg_true()
        last = present[-1] + 1 if len(present) else 0
        is_near = last > chunk.height - len(rows)
        return chunk if is_near else _without_footer(chunk.head(last), layout, notes)
    end = len(rows)
    header = layout.header or []
    while end and (not any(rows[end - 1]) or is_footer(rows[end - 1], rows[: end - 1], header)):
        end -= 1
    if dropped := sum(map(any, rows[end:])):
        note = f"Skipped {counted(dropped, 'line')} {_UNDER_TABLE}"
        notes += [note] * (note not in notes)
        return chunk.head(chunk.height - len(rows) + end)
    return chunk


def _find_top(rows: list[Row], used: list[int]) -> int:
    """Return the index of the header, or of the first row of data where there is none."""
    later = [rows[index] for index in used[len(used) // 2 :]]
    spans = Counter(index for row in later for index, cell in enumerate(row) if cell)
    wide, left = len(spans), min(spans)
    enough = wide if wide <= 3 else 0.75 * wide
    candidates = used[:MOST_TITLES]
    for order, index in enumerate(candidates):
        row = rows[index]
        # pandas writes no heading over its index.
        filled = sum(map(bool, row)) + (wide > 1 and len(row) > left + 1 and not row[left])
        is_short_by_one = len(row) == wide - 1 > 1 and all(row)
        if filled < enough and not is_short_by_one:
            continue
        body = [rows[other] for other in used[order + 1 :]]
        if not body or not _is_header(row, body):
            break
        # A title such as "Exported, 1 May" is as wide as a narrow table, but a header follows it.
        below = next((n for n, other in enumerate(body[:5]) if sum(map(bool, other)) >= wide), 0)
        is_apart = used[order + 1 + below] > index + 1 + below or filled < wide or wide == 1
        is_comment = row[0].startswith("#") and len(row[0]) > 1
        if (is_apart or is_comment) and _heads_values(body[below], body[below + 1 :]):
            continue
        return index
    usual = Counter(map(len, later)).most_common(1)[0][0]
    least = min(2, *(sum(map(bool, row)) for row in later))
    fitting = (n for n in candidates if len(rows[n]) >= usual and sum(map(bool, rows[n])) >= least)
    return next(fitting, used[0])


def _is_surely_header(row: Row, body: list[Row], table: str) -> bool:
    """Headings reach every output, so a row that may be a person is never taken for them."""
    if not _is_header(row, body):
        return False
    # Joined files repeat their header, but a row that only repeats may as well be a person's.
    columns = over_columns(row, [other for other in body if other != row])
    verdict = is_heading_row(columns, any(holds_values(below) for _, below in columns))
    if verdict is None:
        raise InputError(
            f"{table}: the first row may be headings, or a person's data. "
            "Give --header or --no-header."
        )
    return verdict


def _is_header(row: Row, body: list[Row]) -> bool:
    if not body or _heads_values(row, body):
        return True
    columns = over_columns(row, [other for other in body if other != row])
    numbers = [cell for cell, _ in columns if is_value(cell)]
    # Wavelengths or doses head their columns in rising order, which rows of data rarely have.
    if _are_headings(numbers, columns) or (_is_rising(row) and not any(map(_is_rising, body[:9]))):
        return True
    if any(_is_like(cell, below) for cell, below in columns):
        return False
    return sum(cell in below for cell, below in columns if cell) <= len(columns) / 2


def _is_like(cell: str, below: Row) -> bool:
    """Whether a cell is plainly one more of its column's values."""
    if is_value(cell):
        return holds_values(below)
    if "@" in cell[1:] and "." in cell:
        return True
    shape, *shapes = (re.sub(r"\d", "0", text) for text in (cell, *below))
    return shape.count("0") >= 3 and shapes.count(shape) > len(shapes) / 2


def _heads_values(row: Row, body: list[Row]) -> bool:
    """Whether a word stands over a column of numbers or dates, and not by a slip."""
    over = [(cell, below) for cell, below in over_columns(row, body) if holds_values(below)]
    words = [(cell, below) for cell, below in over if is_word(cell)]
    values = sum(is_value(cell) for cell, _ in over)
    if len(words) > values:
        return True
    strange = [cell for cell, below in words if not any(map(is_word, below))]
    return bool(strange) and is_word(row[0]) and not has_digit(strange[0])


def _are_headings(numbers: Row, columns: list[tuple[str, Row]]) -> bool:
    """Whether numbers in the first row count the columns, or name years or dates."""
    if len(numbers) > 2 and len(numbers) >= len(columns) - 2:
        dated = [below for cell, below in columns if looks_like_date(cell)]
        if sum(not any(map(looks_like_date, below)) for below in dated) == len(numbers):
            return True
    if not numbers or not all(re.fullmatch("[0-9]{1,8}", cell) for cell in numbers):
        return False
    values = list(map(int, numbers))
    steps = {b - a for a, b in pairwise(values)}
    under = [cell for heading, below in columns if heading in numbers for cell in below]
    if all(1800 <= value <= 2100 for value in values) and min(steps, default=1) > 0:
        years = sum(bool(re.fullmatch(r"(1[5-9]|2[0-4])\d\d", cell)) for cell in under)
        return years <= 0.1 * len(under) and (len(values) > 1 or years == 0)
    is_counted = values[0] <= 1 and steps == {1}
    if len(values) >= 5:
        return is_counted
    return is_counted and len(values) == len(columns) and not all(len(cell) <= 1 for cell in under)


def _is_rising(row: Row) -> bool:
    values = pl.Series(row[:JUDGED_COLUMNS], dtype=pl.String).cast(pl.Float64, strict=False)
    return values.count() >= 10 and bool((values.drop_nulls().diff() > 0).all())


def _trimmed_cell(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\u00a0", " ")
    return cell.strip()
