"""Giving rows back the way the table came: as a frame or as a file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.files import PathLike, atomic
from tabletwin.tables.formats import (
    delimited,
    frames,
    pandas_frames,
    parquet,
    statistical,
    workbooks,
)
from tabletwin.tables.origin import Container, Dialect, Form, Origin
from tabletwin.tables.schema.columns import Column, Kind, Schema
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import (
    as_text,
    as_typed,
    plain_text,
    typed_cells,
    unreadable_cells,
)

_TEXT = "text"
_TYPED_SUFFIXES = (".parquet", ".xlsx", *statistical.WRITTEN)


def restore(canonical: pl.DataFrame, schema: Schema, origin: Origin) -> Any:
    """Return the kind of frame that went in, with its types; for a file, a typed Polars frame.

    For Spark this is the Arrow table of one chunk.
    """
    forms = forms_of(schema, origin)
    frame = _typed(canonical, schema, forms, origin)
    if origin.container is Container.PANDAS:
        return pandas_frames.to_pandas(frame, forms)
    if origin.container in (Container.ARROW, Container.SPARK):
        return frames.to_arrow(frame, forms)
    if origin.container is Container.POLARS:
        return frames.polars_frame(frame, forms)
    return frames.polars_frame(frame, [replace(form, source_name=None) for form in forms])


def write_table(
    chunks: Iterable[pl.DataFrame], schema: Schema, origin: Origin, path: PathLike
) -> None:
    """Write canonical chunks to one file, whole or not at all. The suffix chooses the format."""
    forms = forms_of(schema, origin)
    chunks = _at_least_one(chunks, pl.DataFrame(schema=schema.canonical_types))
    if output_format(path) == _TEXT:
        names = schema.names
        rows = (pl.DataFrame(list(map(as_text, (c[n] for n in names), forms))) for c in chunks)
    else:
        rows = (_typed(chunk, schema, forms, origin) for chunk in chunks)
    _write(rows, forms, origin, Path(path))


def write_kept(table: Table, keep: Callable[[pl.DataFrame], np.ndarray], path: PathLike) -> None:
    """Write those of a table's own rows that `keep` marks, with every cell as it was spelled."""
    if table.reread is None:
        kept = table.frame.filter(keep(table.frame))
        write_table([kept], table.schema, table.origin, path)
        return
    forms = list(table.origin.forms)
    rows = (stored.filter(keep(canonical)) for stored, canonical in table.reread())
    if output_format(path) == _TEXT:
        rows = (pl.DataFrame(list(map(plain_text, chunk))) for chunk in rows)
    elif table.origin.is_untyped:
        rows = (_with_types(chunk, table) for chunk in rows)
    _write(rows, forms, table.origin, Path(path))


def _with_types(stored: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Give types to the text of a file's own rows, wherever that loses no cell."""
    columns = []
    for cells in stored:
        form = table.read_forms.get(cells.name) or table.origin.by_name[cells.name]
        typed = cells if form.name in table.unreadable else typed_cells(cells, form)
        if len(unreadable_cells(cells, typed)):
            raise InputError(
                f"{table.name}: column {form.name!r} mixes text with numbers, which only a text "
                "file can hold. Write .csv instead."
            )
        columns.append(typed)
    return pl.DataFrame(columns)


def output_format(path: PathLike) -> str:
    """Return "text" or the suffix of a typed format. Call it early to refuse a name early."""
    name = Path(path).name.lower()
    if name.removesuffix(".gz").endswith(delimited.SUFFIXES):
        return _TEXT
    if not name.endswith(_TYPED_SUFFIXES):
        raise InputError(
            f"{path}: the name must end in a format: .csv, .tsv, .csv.gz, "
            f"{', '.join(_TYPED_SUFFIXES)}."
        )
    return Path(name).suffix


def forms_of(schema: Schema, origin: Origin) -> list[Form]:
    return [origin.by_name.get(column.name) or _plain_form(column) for column in schema.columns]


def _plain_form(column: Column) -> Form:
    number = "Int64" if column.step >= 1 else "Float64"
    types = {Kind.NUMBER: number, Kind.DATETIME: "Datetime us"}
    return Form(column.name, types.get(column.kind, "String"))


def _typed(
    canonical: pl.DataFrame, schema: Schema, forms: list[Form], origin: Origin
) -> pl.DataFrame:
    columns = []
    for name, form in zip(schema.names, forms, strict=True):
        convert = as_text if form.is_text and not origin.is_untyped else as_typed
        columns.append(convert(canonical[name], form))
    return pl.DataFrame(columns)


def _at_least_one(chunks: Iterable[pl.DataFrame], empty: pl.DataFrame) -> Iterator[pl.DataFrame]:
    chunks = iter(chunks)
    yield from chain([next(chunks, empty)], chunks)


def _write(rows: Iterable[pl.DataFrame], forms: list[Form], origin: Origin, path: Path) -> None:
    kind = output_format(path)
    with atomic(path) as draft:
        if kind == _TEXT:
            headings = [str(form.heading) for form in forms]
            delimited.write_delimited(rows, headings, _dialect(origin, path), draft)
        elif kind == ".parquet":
            if origin.container is Container.PANDAS:
                forms = [_without_pandas(form) for form in forms]
            parquet.write_parquet((frames.to_arrow(chunk, forms) for chunk in rows), draft)
        elif kind == ".xlsx":
            workbooks.write_workbook(rows, forms, origin, draft, path.name)
        else:
            statistical.write_statistical(rows, forms, draft, path.name)


def _without_pandas(form: Form) -> Form:
    is_coded = form.levels is not None and form.is_text
    coded = f"dictionary<values=string, indices=int32, ordered={form.ordered:d}>"
    return replace(form, native=coded if is_coded else "")


def _dialect(origin: Origin, path: Path) -> Dialect:
    """Keep the source's dialect, unless the name asks for another separator."""
    dialect = origin.dialect or Dialect()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == origin.suffix.removesuffix(".gz"):
        return dialect
    if suffix in (".tsv", ".tab"):
        return replace(dialect, separator="\t", spaced=False)
    return (
        replace(dialect, separator=",")
        if suffix == ".csv" and dialect.separator == "\t"
        else dialect
    )
