"""JSON lines: one flat object on each line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.frames import from_polars
from tabletwin.tables.formats.grids.layout import trimmed
from tabletwin.tables.formats.pandas_frames import MIXED
from tabletwin.tables.formats.text import JSON_LINES, TextFile, write_text
from tabletwin.tables.options import check_names
from tabletwin.tables.origin import Container, Form, Origin
from tabletwin.tables.raw_table import RawTable, chunk_rows, regrouped
from tabletwin.tables.values.cells import plain_text
from tabletwin.tables.values.lone_cells import lone_objects

_BLOCK_CHARACTERS = 2**22
_UNQUOTED = re.compile(r"true|false|-?(0|[1-9][0-9]{0,999})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
_PLAIN = {(): pl.Null, ("bool",): pl.Boolean, ("int",): pl.Int64, ("str",): pl.String}
_PLAIN |= dict.fromkeys([("float",), ("float", "int")], pl.Float64)


def open_json_lines(file: TextFile, encoding: str, by_cell: bool) -> RawTable:
    # A key, a fraction or a word may first occur on the last line, so all lines give the types.
    held: dict[str, set[str]] = defaultdict(set)
    rows = 0
    for block in _blocks(file, encoding):
        rows += len(block)
        keys = dict.fromkeys(key for row in block for key in row)
        check_names(list(held | keys), file.name)
        for key in keys:
            held[key] |= _type_names([row.get(key) for row in block])
    if nested := next((key for key in held if held[key] & {"list", "dict"}), None):
        raise InputError(
            f"{file.name}: column {nested!r} holds lists or objects. "
            "Flatten it into plain columns, or drop it."
        )
    # Any other mixture is read as text, and its numbers are written back without quotes.
    types = {key: pl.String if by_cell else _PLAIN.get(tuple(sorted(held[key]))) for key in held}

    def frame(block: list[dict]) -> pl.DataFrame:
        columns = (_column([row.get(key) for row in block], types[key]) for key in types)
        return pl.DataFrame(dict(zip(lone_objects(types), columns, strict=True)))

    def chunks() -> Iterator[pl.DataFrame]:
        size = chunk_rows(len(types))
        parts = (b[n : n + size] for b in _blocks(file, encoding) for n in range(0, len(b), size))
        return (from_polars(chunk, file.name)[0] for chunk in regrouped(map(frame, parts), size))

    pairs = zip(from_polars(frame([]), file.name)[1], types.values(), strict=True)
    forms = tuple(form if dtype else replace(form, native=MIXED) for form, dtype in pairs)
    suffix = file.suffix if file.suffix in JSON_LINES else JSON_LINES[0]
    origin = Origin(Container.TYPED, suffix + file.packing, forms)
    return RawTable(file.name, origin, chunks, [], rows)


def write_json_lines(
    chunks: Iterable[pl.DataFrame], forms: list[Form], path: Path, name: str
) -> None:
    """Write typed chunks. What JSON has no type for is spelled as in a CSV file."""
    headings = [str(form.heading) for form in forms]
    mixed = [str(form.heading) for form in forms if form.native == MIXED]

    def lines(chunk: pl.DataFrame) -> str:
        columns = (
            c if c.dtype.is_numeric() or c.dtype == pl.Boolean else plain_text(c) for c in chunk
        )
        text = pl.DataFrame(dict(zip(headings, columns, strict=True))).write_ndjson()
        return "".join(map(unquoted, text.split("\n")[:-1])) if mixed else text

    def unquoted(line: str) -> str:
        row = json.loads(line)
        row |= {
            key: json.loads(str(row[key])) for key in mixed if _UNQUOTED.fullmatch(str(row[key]))
        }
        return json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n"

    write_text(map(lines, chunks), "utf-8", path, name)


def _blocks(file: TextFile, encoding: str) -> Iterator[list[dict]]:
    for text in file.blocks(encoding, _BLOCK_CHARACTERS):
        lines = list(filter(str.strip, text.replace("\r", "\n").split("\n")))
        try:
            # Python writes NaN and Infinity, which JSON lacks.
            rows = json.loads(f"[{','.join(lines)}]", parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            rows = []
        if len(rows) != len(lines) or not all(isinstance(row, dict) for row in rows):
            raise InputError(
                f"{file.name}: a line is not one whole JSON object. "
                "Save the table as JSON lines, with one row on each line, or as CSV."
            )
        yield rows


def _type_names(cells: list[Any]) -> set[str]:
    names = {kind.__name__ for kind in set(map(type, cells))} - {"NoneType"}
    is_long = "int" in names and any(type(cell) is int and abs(cell) >> 63 for cell in cells)
    return names | {"long"} if is_long else names


def _column(cells: list[Any], dtype: Any) -> pl.Series:
    if dtype not in (None, pl.String):
        return pl.Series(cells, dtype=dtype)
    text = lone_objects(cells)
    return trimmed(text).fill_null(text)
