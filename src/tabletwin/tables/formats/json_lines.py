"""JSON lines: one flat object on each line."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.frames import from_polars
from tabletwin.tables.formats.grids.layout import trimmed
from tabletwin.tables.formats.text import JSON_LINES, TextFile, write_text
from tabletwin.tables.origin import Container, Origin
from tabletwin.tables.raw_table import RawTable, chunk_rows, regrouped
from tabletwin.tables.values.cells import plain_text
from tabletwin.tables.values.lone_cells import lone_objects

_BLOCK_CHARACTERS = 2**22
# Python writes NaN and Infinity, which JSON lacks.
_STRING_OR_NOT_FINITE = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')


def open_json_lines(file: TextFile, encoding: str, by_cell: bool) -> RawTable:
    # A key, a fraction or a word may first occur on the last line, so all lines give the types.
    empty, rows = pl.DataFrame(), 0
    for block in _blocks(file, encoding, by_cell):
        empty, rows = _joined(empty, block, file.name).clear(), rows + block.height
    _, forms = from_polars(empty, file.name)

    def chunks() -> Iterator[pl.DataFrame]:
        blocks = (_joined(empty, block, file.name) for block in _blocks(file, encoding, by_cell))
        for chunk in regrouped(blocks, chunk_rows(len(forms))):
            plain, _ = from_polars(chunk, file.name)
            texts = (column for column in plain if column.dtype == pl.String)
            yield plain.with_columns(trimmed(text).fill_null(text) for text in texts)

    suffix = file.suffix if file.suffix in JSON_LINES else JSON_LINES[0]
    origin = Origin(Container.TYPED, suffix + file.packing, forms)
    return RawTable(file.name, origin, chunks, [], rows)


def write_json_lines(
    chunks: Iterable[pl.DataFrame], headings: list[str], path: Path, name: str
) -> None:
    """Write typed chunks. What JSON has no type for is spelled as in a CSV file."""

    def lines(chunk: pl.DataFrame) -> str:
        columns = (
            c if c.dtype.is_numeric() or c.dtype == pl.Boolean else plain_text(c) for c in chunk
        )
        return pl.DataFrame(dict(zip(headings, columns, strict=True))).write_ndjson()

    write_text(map(lines, chunks), "utf-8", path, name)


def _blocks(file: TextFile, encoding: str, by_cell: bool) -> Iterator[pl.DataFrame]:
    for text in file.blocks(encoding, _BLOCK_CHARACTERS):
        block = "\n".join(filter(str.strip, text.replace("\r", "\n").split("\n")))
        if "NaN" in block or "Infinity" in block:
            block = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or "null", block)
        if block:
            try:
                if by_cell:
                    yield _lone_cells(block)
                else:
                    yield pl.read_ndjson(block.encode(), infer_schema_length=None)
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError):
                raise _not_flat(file.name) from None


def _lone_cells(block: str) -> pl.DataFrame:
    rows = list(map(json.loads, block.split("\n")))
    keys = dict.fromkeys(key for row in rows for key in row)
    return pl.DataFrame({key: lone_objects(row.get(key) for row in rows) for key in keys})


def _joined(empty: pl.DataFrame, block: pl.DataFrame, name: str) -> pl.DataFrame:
    try:
        return pl.concat([empty, block], how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        raise _not_flat(name) from None


def _not_flat(name: str) -> InputError:
    return InputError(
        f"{name}: a line is not one whole JSON object of plain values. "
        "Save the table as JSON lines, with one row on each line, or as CSV."
    )
