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
from tabletwin.tables.formats import delimited, frames, parquet
from tabletwin.tables.formats.json_lines import write_json_lines
from tabletwin.tables.formats.pandas_frames import to_pandas
from tabletwin.tables.formats.statistical import writing as statistical
from tabletwin.tables.formats.text import DELIMITED, JSON_LINES, unpacked_suffix
from tabletwin.tables.formats.workbooks.writing import write_sheets
from tabletwin.tables.origin import Container, Dialect, Form, Origin
from tabletwin.tables.raw_table import RawSource
from tabletwin.tables.schema.columns import Column, Kind, Schema
from tabletwin.tables.table import Table
from tabletwin.tables.values import cells

_TEXT, _JSON_LINES = "text", ".jsonl"
_TYPED_SUFFIXES = (".parquet", ".xlsx", *statistical.WRITTEN)


def restore(canonical: pl.DataFrame, schema: Schema, origin: Origin) -> Any:
    """Return the kind of frame that went in, with its types; for a file, a typed Polars frame.

    For Spark this is the Arrow table of one chunk.
    """
    forms = [_form_of(column, origin) for column in schema.columns]
    frame = _converted(canonical, forms, origin, as_text=False)
    if origin.container is Container.PANDAS:
        return to_pandas(frame, forms)
    if origin.container in (Container.ARROW, Container.SPARK):
        return frames.to_arrow(frame, forms)
    if origin.container is Container.POLARS:
        return frames.polars_frame(frame, forms)
    return frames.polars_frame(frame, [replace(form, source_name=None) for form in forms])


def write_table(
    chunks: Iterable[pl.DataFrame], schema: Schema, origin: Origin, path: PathLike
) -> None:
    """Write canonical chunks to one file, whole or not at all. The suffix chooses the format."""
    forms = [_form_of(column, origin) for column in schema.columns]
    rest = iter(chunks)
    # Without any rows, a file still has its header or its types.
    chunks = chain([next(rest, pl.DataFrame(schema=schema.canonical_types))], rest)
    as_text = output_format(path) == _TEXT
    rows: Iterable[pl.DataFrame] = (_converted(chunk, forms, origin, as_text) for chunk in chunks)
    if output_format(path) == origin.suffix:
        rows = statistical.with_missing_codes(rows, forms, origin.suffix)
    _write(rows, forms, origin, path)


def typed_chunks(
    chunks: Iterable[pl.DataFrame], schema: Schema, origin: Origin
) -> tuple[Iterable[pl.DataFrame], list[Form]]:
    """Give canonical chunks their types, for a file that holds several tables."""
    forms = [_form_of(column, origin) for column in schema.columns]
    return (_converted(chunk, forms, origin, as_text=False) for chunk in chunks), forms


def write_kept(table: Table, keep: Callable[[pl.DataFrame], np.ndarray], path: PathLike) -> None:
    """Write those of a table's own rows that `keep` marks, with every cell as it was spelled."""
    if (raw := table.raw) is None:
        write_table([table.frame.filter(keep(table.frame))], table.schema, table.origin, path)
        return
    kind = output_format(path)
    # Another format would take the codes for missing values at face value.
    rows = _kept(raw, keep, with_codes=kind == table.origin.suffix)
    if kind == _TEXT:
        rows = (pl.DataFrame(list(map(cells.plain_text, chunk))) for chunk in rows)
    elif table.origin.is_untyped:
        rows = _with_types(rows, raw, table)
    _write(rows, list(table.origin.forms), table.origin, path)


def kept_frame(table: Table, keep: Callable[[pl.DataFrame], np.ndarray], source: Any) -> Any:
    """Return the rows that `keep` marks. A frame that is the `source` keeps its types and index."""
    raw, origin = table.raw, table.origin
    if raw is None:
        return restore(table.frame.filter(keep(table.frame)), table.schema, origin)
    if origin.is_spark:
        raise InputError(f"{table.name}: a Spark DataFrame is cleaned into a file. Give `out`.")
    if origin.container in (Container.PANDAS, Container.POLARS, Container.ARROW):
        marks = np.concatenate(list(raw.map(keep)))
        if origin.container is Container.PANDAS:
            return source[marks]
        return (source.collect() if isinstance(source, pl.LazyFrame) else source).filter(marks)
    rows = _kept(raw, keep, with_codes=False)
    if origin.is_untyped:
        return pl.concat(_with_types(rows, raw, table))
    return frames.polars_frame(
        pl.concat(rows), [replace(f, source_name=None) for f in origin.forms]
    )


def _kept(
    raw: RawSource, keep: Callable[[pl.DataFrame], np.ndarray], *, with_codes: bool
) -> Iterator[pl.DataFrame]:
    for chunk in raw.table.chunks():
        kept = chunk.filter(keep(cells.read_columns(raw.readers, chunk)))
        yield kept if with_codes else kept.with_columns(one.cells(kept) for one in raw.readers)


def _with_types(
    rows: Iterable[pl.DataFrame], raw: RawSource, table: Table
) -> Iterator[pl.DataFrame]:
    # The table's own forms follow the majority. Those of its readers allow for every cell.
    forms = table.origin.by_name | {reader.form.name: reader.form for reader in raw.readers}
    return (pl.DataFrame([_with_type(c, forms[c.name], table) for c in one]) for one in rows)


def _with_type(text: pl.Series, form: Form, table: Table) -> pl.Series:
    """Give a type to the text of a file's own column, if that loses no cell."""
    typed = text if form.name in table.unreadable else cells.typed_cells(text, form)
    if len(cells.unreadable_cells(text, typed)):
        raise InputError(
            f"{table.name}: column {form.name!r} mixes text with numbers, which only a text "
            "file can hold. Write .csv instead."
        )
    return typed


def output_format(path: PathLike) -> str:
    """Return "text" or the suffix of a typed format. Call it early to refuse a name early."""
    name = Path(path).name.lower()
    if unpacked_suffix(name) in (*DELIMITED, *JSON_LINES):
        return _TEXT if unpacked_suffix(name) in DELIMITED else _JSON_LINES
    if not name.endswith(_TYPED_SUFFIXES):
        raise InputError(
            f"{path}: the name must end in a format: .csv, .tsv, .csv.gz, .csv.zip, .jsonl, "
            f"{', '.join(_TYPED_SUFFIXES)}."
        )
    return Path(name).suffix


def _form_of(column: Column, origin: Origin) -> Form:
    number = "Int64" if column.step >= 1 else "Float64"
    dtype = {Kind.NUMBER: number, Kind.DATETIME: "Datetime us"}.get(column.kind, "String")
    return origin.by_name.get(column.name) or Form(column.name, dtype)


def _converted(
    rows: pl.DataFrame, forms: list[Form], origin: Origin, as_text: bool
) -> pl.DataFrame:
    columns = []
    for form in forms:
        is_text = as_text or (form.is_text and not origin.is_untyped)
        columns.append((cells.as_text if is_text else cells.as_typed)(rows[form.name], form))
    return pl.DataFrame(columns)


def _write(rows: Iterable[pl.DataFrame], forms: list[Form], origin: Origin, to: PathLike) -> None:
    path, kind = Path(to), output_format(to)
    if kind not in (_TEXT, ".xlsx") and len({form.heading for form in forms}) < len(forms):
        forms = [replace(form, source_name=None) for form in forms]  # these need unique names
    headings = [str(form.heading) for form in forms]
    with atomic(path) as draft:
        if kind == _TEXT:
            delimited.write_delimited(rows, headings, _dialect(origin, path), draft, path.name)
        elif kind == _JSON_LINES:
            write_json_lines(rows, forms, draft, path.name)
        elif kind == ".parquet":
            if origin.container is Container.PANDAS:
                forms = [_without_pandas(form) for form in forms]
            parquet.write_parquet((frames.to_arrow(chunk, forms) for chunk in rows), draft)
        elif kind == ".xlsx":
            write_sheets([(rows, forms, origin)], draft, path.name)
        else:
            statistical.write_statistical(rows, forms, origin, draft, path.name)


def _without_pandas(form: Form) -> Form:
    if form.native.startswith("period["):
        return form
    is_coded = form.levels is not None and form.is_text
    coded = f"dictionary<values=string, indices=int32, ordered={form.ordered:d}>"
    return replace(form, native=coded if is_coded else "")


def _dialect(origin: Origin, path: Path) -> Dialect:
    """Keep the source's dialect, unless the name asks for another separator."""
    dialect = origin.dialect or Dialect()
    suffix = unpacked_suffix(path.name)
    if suffix == unpacked_suffix(f"table{origin.suffix}"):
        return dialect
    if suffix in (".tsv", ".tab"):
        return replace(dialect, separator="\t", spaced=False)
    is_comma = suffix == ".csv" and dialect.separator == "\t"
    return replace(dialect, separator=",") if is_comma else dialect
