"""CSV and its relatives."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.grids.layout import HEAD_ROWS, Layout, data_rows, find_layout, trimmed
from tabletwin.tables.formats.text import DELIMITED, TextFile, write_text
from tabletwin.tables.options import MAX_CELL_BYTES, ReadOptions
from tabletwin.tables.origin import Container, Dialect, Origin
from tabletwin.tables.raw_table import RawTable, chunk_rows, regrouped

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_BLOCK_CHARACTERS = 2**21
# Cells that `trimmed` may change, or that span lines.
_NEEDS_TRIMMING = r'^ | $|[^ -~]|^="'
# Stands for a cell of one space, which the parser would skip. Elsewhere it becomes a space again.
_BLANK = "\u00a0"
_SHORT_ROWS = "Some rows end early. Their last cells were read as missing."


def open_delimited(file: TextFile, encoding: str, options: ReadOptions) -> RawTable:
    name, skipped = file.name, options.skip_rows or 0
    start = next(file.blocks(encoding, _BLOCK_CHARACTERS), "")
    if "\0" in start[:8]:
        raise InputError(f"{name}: this is not text. Save it as CSV, or give --encoding.")
    lines = list(islice(io.StringIO(start, newline=""), skipped + 20 * HEAD_ROWS))
    separator = options.separator or _detect_separator(lines[skipped:], name)
    head = list(islice(_split(lines, separator, name), skipped + HEAD_ROWS))
    layout = find_layout(head, options, name)
    first = lines[min(layout.start, len(lines) - 1)]
    dialect = Dialect(
        separator,
        codecs.lookup(encoding).name,
        header=layout.header is not None,
        line_end="\r\n" if first.endswith("\r\n") else "\n",
        spaced=0 < first.count(separator) == first.count(f"{separator} "),
    )
    between = (_SEPARATORS | {" ": "spaces"}).get(separator, repr(separator))
    notes = [f"Read as {dialect.encoding} text, separated by {between}.", *layout.notes]
    top = [layout.header or [], *head[layout.start : layout.start + 10]]
    filled = [any(n < len(row) and row[n].strip() for row in top) for n in range(layout.width)]
    if not all(filled):
        counts = (chunk.count().row(0) for chunk in _grid(file, dialect, layout, notes))
        filled = [any(column) for column in zip(*counts, filled, strict=True)]
    forms = layout.forms(filled, name)
    if layout.header and max(forms) >= len(layout.header):
        raise InputError(
            f"{name}: the rows have more cells than the header's {len(layout.header)}. "
            "Check the header, or give --separator or --decimal."
        )
    suffix = file.suffix if file.suffix in DELIMITED else ".csv"
    origin = Origin(Container.TEXT, suffix + file.packing, tuple(forms.values()), dialect)

    def chunks() -> Iterator[pl.DataFrame]:
        for chunk in data_rows(_grid(file, dialect, layout, notes), layout, notes):
            yield pl.DataFrame([chunk.to_series(n).alias(form.name) for n, form in forms.items()])

    unpacked = file.path.stat().st_size * (3 if file.packing else 1)
    likely_rows = unpacked * len(lines) // len("".join(lines))
    return RawTable(name, origin, chunks, notes, likely_rows=likely_rows)


def write_delimited(
    chunks: Iterable[pl.DataFrame], headings: list[str], dialect: Dialect, path: Path, name: str
) -> None:
    """Write chunks of text."""
    top = [pl.Series(str(n), [heading or None], pl.String) for n, heading in enumerate(headings)]
    chunks = chain([pl.DataFrame(top)] * dialect.header, chunks)
    write_text((_lines(chunk, dialect) for chunk in chunks), dialect.encoding, path, name)


def _lines(chunk: pl.DataFrame, dialect: Dialect) -> str:
    if dialect.spaced and chunk.width > 1:
        first, *rest = chunk.get_columns()
        chunk = pl.DataFrame([first, *((" " + c.fill_null("")).alias(c.name) for c in rest)])
    return chunk.write_csv(
        include_header=False,
        separator=dialect.separator,
        line_terminator=dialect.line_end,
        null_value='""' if chunk.width == 1 else "",
    )


def _grid(
    file: TextFile, dialect: Dialect, layout: Layout, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """Give the rows under the header as trimmed text, with null for an empty cell."""
    width, blocks = layout.width, _cells(file, dialect, layout, notes)
    # The last chunk must be long enough to tell a footer from the rows above it.
    for chunk in regrouped(blocks, chunk_rows(width) * width, least=HEAD_ROWS * width):
        cells = chunk.to_series()
        if (cells.str.len_bytes() > MAX_CELL_BYTES).any():
            raise _too_long(file.name)
        blanks, cells = (cells == _BLANK).arg_true(), cells.set(cells == "", None)
        if len(odd := cells.str.contains(_NEEDS_TRIMMING).arg_true()):
            if len(swollen := odd.filter(_hold_rows(cells[odd], dialect, width))):
                raise InputError(
                    f"{file.name}: a cell in column {swollen[0] % width + 1} holds whole rows. "
                    "Close the quote that opens it."
                )
            cells = cells.scatter(odd, trimmed(cells[odd]))
        grid = (
            cells.reshape((-1, width)).arr.to_struct(list(map(str, range(width)))).struct.unnest()
        )
        yield _with_blanks(grid, blanks) if len(blanks) else grid


def _with_blanks(grid: pl.DataFrame, blanks: pl.Series) -> pl.DataFrame:
    """Among words, a space may be a code of its own. `blanks` count cells row by row."""
    is_data = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    blanks = blanks.filter(is_data[blanks // grid.width])
    places = blanks % grid.width
    columns = {place: grid.to_series(place) for place in places.unique()}
    return grid.with_columns(
        column.clone().scatter(blanks.filter(places == place) // grid.width, " ")
        for place, column in columns.items()
        if column.str.contains(r"^\p{L}").sum() > column.count() / 2
    )


def _cells(
    file: TextFile, dialect: Dialect, layout: Layout, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """Give the cells of whole rows, one row after another, in a single column."""
    width, blocks = layout.width, file.blocks(dialect.encoding, _BLOCK_CHARACTERS)
    if not dialect.spaced and dialect.separator != " ":
        mark = re.escape(dialect.separator)
        lone, marked = re.compile(rf"{mark} (?=[{mark}\r\n])"), dialect.separator + _BLANK
        blocks = (lone.sub(lambda _: marked, block) for block in blocks)
    # A quote that is still open takes the added empty row into its cell.
    lines = chain.from_iterable(io.StringIO(block, newline="") for block in chain(blocks, "\n"))
    rows = enumerate(_split(lines, dialect.separator, file.name), 1)
    size = max(_BLOCK_CHARACTERS // 16, (HEAD_ROWS + 1) * width)
    cells: list[str] = []
    for number, row in islice(rows, layout.start, None):
        if len(cells) >= size:
            yield pl.Series(cells, dtype=pl.String).to_frame()
            cells = []
        if len(row) == width:
            cells += row
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{file.name}: row {number:,} has {len(row):,} cells, not {width:,}. "
                "Put quotes around cells that hold the separator, or give --separator."
            )
        if 1 < len(row) < width and _SHORT_ROWS not in notes:
            notes.append(_SHORT_ROWS)
        cells += row[:width] + [""] * (width - len(row))
    if cells and row:
        raise InputError(f"{file.name}: row {number:,} opens a quote that never closes.")
    yield pl.Series(cells[:-width], dtype=pl.String).to_frame()


def _hold_rows(cells: pl.Series, dialect: Dialect, width: int) -> pl.Series:
    """A stray quote takes whole rows into its cell. Prose has spaces after its commas."""
    mark, space = pl.escape_regex(dialect.separator), " ?" * dialect.spaced
    cell = rf"{mark}{space}(?:[^\n {mark}][^\n{mark}]*)?"
    row = rf"\n[^\n{mark}]*(?:{cell}){{{width - 1}}}\n"
    return cells.str.contains(row if width <= 100 else rf"\n.*(?:{cell}){{100}}") & (width > 2)


def _detect_separator(lines: list[str], name: str) -> str:
    longest = max(map(len, lines[:HEAD_ROWS]), default=1)
    sample = "".join(lines[: min(HEAD_ROWS, max(10, 16_000 // longest))])[:100_000]
    present = [separator for separator in _SEPARATORS if separator in sample]
    if len(present) == 1 or not (present or " " in sample.partition("\n")[0].strip()):
        return present[0] if present else ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=present or [" "])
    if dialect and dialect.delimiter:
        return str(dialect.delimiter)
    if present:
        raise InputError(f"{name}: the separator is unclear. Give it with --separator.")
    return ","


def _split(lines: Iterable[str], separator: str, name: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    except csv.Error:
        raise _too_long(name) from None


def _too_long(name: str) -> InputError:
    return InputError(
        f"{name}: a cell is longer than the limit of {MAX_CELL_BYTES:,} bytes. "
        "Look for an unclosed quote, or drop that column."
    )
