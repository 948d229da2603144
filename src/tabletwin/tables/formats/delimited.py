"""CSV and its relatives, plain or gzipped."""

import codecs
import csv
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.layout import HEAD_ROWS, Layout, data_rows, find_layout, trimmed
from tabletwin.tables.options import MAX_CELL_BYTES, ReadOptions
from tabletwin.tables.origin import Container, Dialect, Origin
from tabletwin.tables.raw_table import RawTable, chunk_rows, regrouped

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".psv")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_HEAD_BYTES = 2**21
_BLOCK_BYTES = 2**21
# chardet gives about 0.01 to a wrong guess from a few accents, and 0.28 to a page of Japanese.
_SURE = 0.2
# Cells that `trimmed` may change, or that span lines.
_NEEDS_TRIMMING = r'^ | $|[^ -~]|^$|^="'
_SHORT_ROWS = "Some rows end early. Their last cells were read as missing."


def open_delimited(path: Path, name: str, options: ReadOptions) -> RawTable:
    with _explained(name), (gzip.open if _is_packed(path) else open)(path, "rb") as file:
        start = file.read(_HEAD_BYTES)
        encoding = options.encoding or _detect_encoding(start)
        text = codecs.getincrementaldecoder(encoding)().decode(start).removeprefix("\ufeff")
        if "\0" in text[:8]:
            raise InputError(f"{name}: this is not text. Save it as CSV, or give --encoding.")
        lines = list(islice(io.StringIO(text, newline=""), 20 * HEAD_ROWS))
        if len(start) == _HEAD_BYTES and len(lines) > 1:
            lines.pop()
        separator = options.separator or _detect_separator(lines, name)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * _BLOCK_BYTES))
        head = list(islice(_split(lines, separator), HEAD_ROWS))
    layout = find_layout(head, options.header, name)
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
    text_file = _TextFile(path, name, dialect, layout, notes)
    top = [layout.header or [], *head[layout.start : layout.start + 10]]
    filled = [any(n < len(row) and row[n].strip() for row in top) for n in range(layout.width)]
    if not all(filled):
        counts = (chunk.count().row(0) for chunk in text_file.grid())
        filled = [any(column) for column in zip(*counts, filled, strict=True)]
    forms = layout.forms(filled, name)
    if layout.header and max(forms) >= len(layout.header):
        raise InputError(
            f"{name}: the rows have more cells than the header's {len(layout.header)}. "
            "Check the header, or give --separator or --decimal."
        )
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    packed = ".gz" * (suffixes[-1:] == [".gz"])
    own = next((suffix for suffix in reversed(suffixes) if suffix in SUFFIXES), ".csv")
    origin = Origin(Container.TEXT, own + packed, tuple(forms.values()), dialect)

    def chunks() -> Iterator[pl.DataFrame]:
        for chunk in data_rows(text_file.grid(), layout, notes):
            yield pl.DataFrame([chunk.to_series(n).alias(form.name) for n, form in forms.items()])

    unpacked = path.stat().st_size * (3 if _is_packed(path) else 1)
    likely_rows = unpacked * len(lines) // len("".join(lines))
    return RawTable(name, origin, chunks, notes, likely_rows=likely_rows)


def write_delimited(
    chunks: Iterable[pl.DataFrame], headings: list[str], dialect: Dialect, path: Path
) -> None:
    """Write chunks of text."""
    encoder = codecs.getincrementalencoder(dialect.encoding)(errors="replace")
    top = [pl.Series(str(n), [name or None], pl.String) for n, name in enumerate(headings)]
    with path.open("wb") as raw:
        # No name and no time go into the gzip header, so that equal rows give equal bytes.
        is_packed = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 4, raw, mtime=0) if is_packed else raw as file:
            for chunk in chain([pl.DataFrame(top)] * dialect.header, chunks):
                file.write(encoder.encode(_lines(chunk, dialect)))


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
class _TextFile:
    path: Path
    name: str
    dialect: Dialect
    layout: Layout
    notes: list[str]

    def grid(self) -> Iterator[pl.DataFrame]:
        """Give the rows under the header as trimmed text, with null for an empty cell."""
        size = chunk_rows(self.layout.width)
        with _explained(self.name):
            # The last chunk must be long enough to tell a footer from the rows above it.
            yield from map(self._trimmed, regrouped(self._blocks(), size, least=HEAD_ROWS))

    def _blocks(self) -> Iterator[pl.DataFrame]:
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        names = [str(index) for index in range(self.layout.width)]
        # Arrow passes over rows with too few or too many cells. They are put back where they were.
        uneven: deque[tuple[int, str]] = deque()

        def set_aside(row: Any) -> str:
            uneven.append((row.number - 1, row.text))
            return "skip"

        encoding = self.dialect.encoding.replace("utf-8-sig", "utf-8")
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, column_names=names, encoding=encoding
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.dialect.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        types = dict.fromkeys(names, pa.string())
        as_text = arrow_csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True
        )
        with pa.input_stream(self.path, "gzip" if _is_packed(self.path) else None) as stream:
            batches = arrow_csv.open_csv(stream, reading, parsing, as_text)
            done = 0
            empty = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
            for block in chain(map(pl.DataFrame, batches), [empty]):
                block = self._with_uneven(block, uneven, done)
                yield block.slice(max(self.layout.start - done, 0))
                done += block.height

    def _with_uneven(
        self, block: pl.DataFrame, uneven: deque[tuple[int, str]], done: int
    ) -> pl.DataFrame:
        indices: list[int] = []
        rows: list[list[str | None]] = []
        while uneven and uneven[0][0] <= done + block.height + len(rows):
            index, text = uneven.popleft()
            cells = self._cells(text, index) if index >= self.layout.start else []
            indices.append(index - done)
            rows.append([*cells, *[None] * block.width][: block.width])
        if not rows:
            return block
        added = np.arange(len(rows))
        order = np.insert(np.arange(block.height), np.array(indices) - added, block.height + added)
        return pl.concat([block, pl.DataFrame(rows, block.schema, orient="row")])[order]

    def _cells(self, text: str, index: int) -> list[str]:
        width = self.layout.width
        cells = next(_split([text], self.dialect.separator), [])
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{self.name}: row {index + 1:,} has {len(cells):,} cells, not {width:,}. "
                "Put quotes around cells that hold the separator, or give --separator."
            )
        if text.count('"') % 2 and ("\n" in text or "\r" in text):
            raise InputError(f"{self.name}: row {index + 1:,} opens a quote that never closes.")
        if 1 < len(cells) < width and _SHORT_ROWS not in self.notes:
            self.notes.append(_SHORT_ROWS)
        return cells

    def _trimmed(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """Strip the cells. One search over all of them shows which columns need any work."""
        cells = pl.concat(chunk.get_columns())
        if (cells.str.len_bytes() > MAX_CELL_BYTES).any():
            raise _too_long(self.name)
        suspects = cells.str.contains(_NEEDS_TRIMMING).arg_true() // max(chunk.height, 1)
        columns = chunk.get_columns()
        for index in suspects.unique():
            column = columns[index]
            self._check_quotes(column)
            if self.dialect.spaced:
                column = column.str.replace(r'^ +"(.*)"$', "${1}")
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
                f"{self.name}: a cell in column {int(column.name) + 1} holds whole rows. "
                "Close the quote that opens it."
            )


def _detect_encoding(start: bytes) -> str:
    import chardet

    found = chardet.detect(start, exclude_encodings=["utf-7", "hz"])
    # Anything else is decoded strictly as UTF-8: the first byte that is not asks for --encoding.
    is_sure = found["confidence"] >= _SURE and found["encoding"] not in ("ascii", None)
    return str(found["encoding"]) if is_sure else "utf-8"


def _detect_separator(lines: list[str], name: str) -> str:
    longest = max(map(len, lines[:HEAD_ROWS]), default=1)
    sample = "".join(lines[: min(HEAD_ROWS, max(10, 16_000 // longest))])[:100_000]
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


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _too_long(name: str) -> InputError:
    return InputError(
        f"{name}: a cell is longer than the limit of {MAX_CELL_BYTES:,} bytes, "
        f"or a row than {_BLOCK_BYTES >> 20} MiB. "
        "Look for an unclosed quote, or drop that column."
    )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Turn the readers' errors, which may quote rows, into ours."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, OSError, EOFError, zlib.error, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(
                f"{name}: the text's encoding is unclear. Give it with --encoding: "
                "cp1252 for most files from Western Windows."
            ) from None
        if "straddl" in str(error):
            raise _too_long(name) from None
        raise InputError(f"{name}: the file is damaged or cut short. Save it again.") from None
