"""CSV and its relatives."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.grids.layout import HEAD_ROWS, Layout, data_rows, find_layout, trimmed
from tabletwin.tables.formats.text import DELIMITED, TextFile, write_text
from tabletwin.tables.options import MAX_CELL_BYTES, ReadOptions
from tabletwin.tables.origin import Container, Dialect, Origin
from tabletwin.tables.raw_table import RawTable, chunk_rows, regrouped

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_BLOCK_BYTES = 2**21
# Cells that `trimmed` may change, or that span lines.
_NEEDS_TRIMMING = r'^ | $|[^ -~]|^$|^="'
_SHORT_ROWS = "Some rows end early. Their last cells were read as missing."


def open_delimited(file: TextFile, encoding: str, options: ReadOptions) -> RawTable:
    name, skipped = file.name, options.skip_rows or 0
    start = next(file.blocks(encoding, _BLOCK_BYTES), "")
    if "\0" in start[:8]:
        raise InputError(f"{name}: this is not text. Save it as CSV, or give --encoding.")
    lines = list(islice(io.StringIO(start, newline=""), skipped + 20 * HEAD_ROWS))
    csv.field_size_limit(2**31 - 1)
    separator = options.separator or _detect_separator(lines[skipped:], name)
    head = list(islice(_split(lines, separator), skipped + HEAD_ROWS))
    layout = find_layout(head, options.header, name, options.skip_rows)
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
    body = _Body(file, dialect, layout, notes)
    top = [layout.header or [], *head[layout.start : layout.start + 10]]
    filled = [any(n < len(row) and row[n].strip() for row in top) for n in range(layout.width)]
    if not all(filled):
        counts = (chunk.count().row(0) for chunk in body.grid())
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
        for chunk in data_rows(body.grid(), layout, notes):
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


@dataclass(frozen=True)
class _Body:
    file: TextFile
    dialect: Dialect
    layout: Layout
    notes: list[str]

    def grid(self) -> Iterator[pl.DataFrame]:
        """Give the rows under the header as trimmed text, with null for an empty cell."""
        size = chunk_rows(self.layout.width)
        # The last chunk must be long enough to tell a footer from the rows above it.
        return map(self._trimmed, regrouped(self._blocks(), size, least=HEAD_ROWS))

    def _blocks(self) -> Iterator[pl.DataFrame]:
        """Arrow's own streaming would read Python's file in a thread, and abort Python's exit."""
        blocks = self.file.blocks(self.dialect.encoding, _BLOCK_BYTES)
        first, done, rest = io.StringIO(next(blocks, ""), newline=""), self.layout.start, ""
        list(islice(_split(first, self.dialect.separator), done))
        for block, following in pairwise(chain([first.read()], blocks, [None])):
            block = f"{rest}{block}"
            end = _likely_row_end(block) if following else len(block)
            rows, unclosed = self._parsed(block[:end], done)
            if len(unclosed) > 2 * MAX_CELL_BYTES:
                raise _too_long(self.file.name)
            yield rows
            done, rest = done + rows.height, unclosed + block[end:]
        if rest:
            raise InputError(f"{self.file.name}: row {done + 1:,} opens a quote that never closes.")

    def _parsed(self, block: str, done: int) -> tuple[pl.DataFrame, str]:
        """Return the whole rows, and the text of a last one whose quote is still open."""
        types = {str(index): pl.String for index in range(self.layout.width)}
        # An open quote would take this empty row into its cell.
        end = self.dialect.separator * (len(types) - 1) + '""\n'
        rows = _parsed_by_arrow(block + end, list(types), self.dialect.separator)
        if rows is not None and rows[-1, -1] is None:
            return rows[:-1], ""
        lines = io.StringIO(block + end, newline="")
        split = [(cells, lines.tell()) for cells in _split(lines, self.dialect.separator)][:-1]
        evened = [self._evened(cells, number) for number, (cells, _) in enumerate(split, done + 1)]
        return pl.DataFrame(evened, types, orient="row"), block[split[-1][1] if split else 0 :]

    def _evened(self, cells: list[str], number: int) -> list[str]:
        width = self.layout.width
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{self.file.name}: row {number:,} has {len(cells):,} cells, not {width:,}. "
                "Put quotes around cells that hold the separator, or give --separator."
            )
        if 1 < len(cells) < width and _SHORT_ROWS not in self.notes:
            self.notes.append(_SHORT_ROWS)
        return cells[:width] + [""] * (width - len(cells))

    def _trimmed(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """Strip the cells. One search over all of them shows which columns need any work."""
        cells = pl.concat(chunk.get_columns())
        if (cells.str.len_bytes() > MAX_CELL_BYTES).any():
            raise _too_long(self.file.name)
        suspects = cells.str.contains(_NEEDS_TRIMMING).arg_true() // max(chunk.height, 1)
        columns = chunk.get_columns()
        for index in suspects.unique():
            column = columns[index]
            self._check_quotes(column)
            columns[index] = trimmed(column)
        return pl.DataFrame(columns)

    def _check_quotes(self, column: pl.Series) -> None:
        """An unclosed quote takes whole rows into its cell. Prose has spaces after its commas."""
        mark, rest = pl.escape_regex(self.dialect.separator), self.layout.width - 1
        space = " ?" * self.dialect.spaced
        cell = rf"{mark}{space}(?:[^\n {mark}][^\n{mark}]*)?"
        row = rf"\n[^\n{mark}]*(?:{cell}){{{rest}}}\n" if rest <= 100 else rf"\n.*(?:{cell}){{100}}"
        spans_lines = rest > 1 and column.str.contains("\n", literal=True).any()
        if spans_lines and column.str.contains(row).any():
            raise InputError(
                f"{self.file.name}: a cell in column {int(column.name) + 1} holds whole rows. "
                "Close the quote that opens it."
            )


def _likely_row_end(block: str) -> int:
    """Step back to a line end with the quotes paired. A wrong guess only costs time."""
    end, quotes = len(block), block.count('"') if '"' in block else 0
    while quotes % 2:
        start = block.rfind("\n", 0, block.rfind('"', 0, end)) + 1
        if not start or start < len(block) - MAX_CELL_BYTES:
            return len(block)
        end, quotes = start, quotes - block.count('"', start, end)
    return end


def _parsed_by_arrow(text: str, names: list[str], separator: str) -> pl.DataFrame | None:
    """Arrow is several times faster than `csv`, but takes no row with too few or too many cells.

    Nor does it see a quote after a space.
    """
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    copy = pa.BufferOutputStream()
    size = copy.write(text.encode())
    reading = arrow_csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=names)
    parsing = arrow_csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
    )
    as_text = arrow_csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    try:
        rows = pl.DataFrame(arrow_csv.read_csv(copy.getvalue(), reading, parsing, as_text))
    except pa.ArrowInvalid:
        return None
    is_misread = ' "' in text and any(column.str.contains('^ +"').any() for column in rows)
    return None if is_misread else rows


def _detect_separator(lines: list[str], name: str) -> str:
    longest = max(map(len, lines[:HEAD_ROWS]), default=1)
    sample = "".join(lines[: min(HEAD_ROWS, max(10, 16_000 // longest))])[:100_000].replace(
        "\0", ""
    )
    present = [separator for separator in _SEPARATORS if separator in sample]
    if len(present) == 1 or not (present or " " in sample.partition("\n")[0].strip()):
        return present[0] if present else ","
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=present or [" "])
    if dialect and dialect.delimiter:
        return str(dialect.delimiter)
    if present:
        raise InputError(f"{name}: the separator is unclear. Give it with --separator.")
    return ","


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _too_long(name: str) -> InputError:
    return InputError(
        f"{name}: a cell is longer than the limit of {MAX_CELL_BYTES:,} bytes. "
        "Look for an unclosed quote, or drop that column."
    )
