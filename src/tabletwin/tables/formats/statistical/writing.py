"""Writing a SAS, SPSS or Stata file that opens as the original did."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.statistical.dates import from_temporal
from tabletwin.tables.formats.statistical.reading import READ, TAGS, import_pyreadstat
from tabletwin.tables.formats.statistical.stata_types import narrow_types
from tabletwin.tables.origin import Form, Origin, Variable
from tabletwin.tables.values.cells import as_doubles, plain_text

# SAS cannot open a .sas7bdat that another program wrote; its exchange format is .xpt.
WRITTEN = (".sav", ".dta", ".xpt")
# Stata keeps those above for its missing values.
_LARGEST_INTEGER = 2_147_483_620
_LONGEST_TITLE = {".sav": 64, ".dta": 80, ".xpt": 40}


def with_missing_codes(
    chunks: Iterable[pl.DataFrame], forms: list[Form], suffix: str
) -> Iterator[pl.DataFrame]:
    """Give missing values their codes again, at random and in the real table's shares."""
    rng = np.random.default_rng(0)
    for chunk in chunks:
        for form in forms:
            if shares := dict(form.variable.missing_shares if form.variable else ()):
                column = chunk[form.name]
                if column.dtype.is_temporal():
                    column, _ = from_temporal(column, form.display, suffix)
                codes = pl.Series([*shares, None]).cast(column.dtype, strict=False)
                picks = np.searchsorted(np.cumsum([*shares.values()]), rng.random(chunk.height))
                chunk = chunk.with_columns(column.fill_null(codes[picks]))
        yield chunk


def write_statistical(
    chunks: Iterable[pl.DataFrame], forms: list[Form], origin: Origin, path: Path, name: str
) -> None:
    library, suffix = import_pyreadstat(name), path.suffix.lower()
    if suffix != origin.suffix:
        # Display formats and versions mean nothing to another package.
        forms, origin = [replace(form, display="") for form in forms], Origin()
    typed = pl.concat(chunks, how="vertical_relaxed")
    columns, displays = [], {}
    for column, form in zip(typed, forms, strict=True):
        display = form.display
        if column.dtype.is_temporal():
            column, display = from_temporal(column, display, suffix)
        elif form.variable and form.variable.is_tagged:
            column = column.set(_tags(column).is_not_null(), None)
        if suffix == ".dta" and column.dtype == pl.Float32:
            column = column.cast(pl.Float64)  # bit for bit, so that it can be a `float` again
        columns.append(column := _storable(column))
        # SPSS and SAS cut text to its format's width. Stata only shows it so.
        if display and (column.dtype != pl.String or re.fullmatch(r"%[-~]?\d+s", display)):
            displays[form.name] = display
    frame = pl.DataFrame(columns)
    variables = {form.name: form.variable for form in forms if form.variable}
    titles = {key: one.label for key, one in variables.items() if one.label}
    about: dict[str, Any]
    if suffix == ".sav":
        about = {
            "variable_value_labels": _value_labels(frame, forms, suffix),
            "variable_measure": {key: one.measure for key, one in variables.items()},
            "missing_ranges": {key: _ranges(one, frame[key]) for key, one in variables.items()},
        }
    elif suffix == ".dta":
        labels = _value_labels(frame, forms, suffix)
        texts = [origin.title, *frame.columns, *titles.values()]
        texts += [*chain(*map(dict.values, labels.values()))]
        # Before version 14, Stata had no Unicode.
        is_old = origin.version and "".join(texts).isascii() and _are_short_ascii(frame, 243)
        tagged = [key for key, one in variables.items() if one.is_tagged]
        frame = frame.with_columns(_with_tags(frame[key], typed[key]) for key in tagged)
        about = {
            "variable_value_labels": labels,
            "missing_user_values": {key: list(TAGS) for key in tagged},
            "version": origin.version if is_old else 14,
        }
    else:
        table = origin.sheet or "DATASET"
        names = [table, *frame.columns, *(one.rstrip("0123456789.") for one in displays.values())]
        fits = all(len(word.encode()) <= 8 for word in names) and _are_short_ascii(frame, 200)
        fits &= all(len(title.encode()) <= 40 for title in titles.values())
        about = {"table_name": table, "file_format_version": origin.version or (5 if fits else 8)}
    longest = _LONGEST_TITLE[suffix]
    about["file_label"] = origin.title.encode()[:longest].decode(errors="ignore")
    write = getattr(library, f"write_{READ[suffix]}")
    try:
        write(frame, str(path), column_labels=titles, variable_format=displays, **about)
    except (library.ReadstatError, library.PyreadstatError) as error:
        raise InputError(
            f"{name}: cannot be written ({str(error)[:120]!r}). Write .csv or .parquet instead."
        ) from None
    storages = [form.variable.storage if form.variable else "" for form in forms]
    if suffix == ".dta" and any(storages):
        narrow_types(path, storages, frame.height)


def _storable(column: pl.Series) -> pl.Series:
    """Return small integers, doubles, or text for all that a double would not hold exactly."""
    column = as_doubles(column, 2**53)
    if column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Int32)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() <= _LARGEST_INTEGER).all():
        return column.cast(pl.Int32)
    return (
        column.cast(pl.Float64) if column.dtype.is_numeric() else plain_text(column).fill_null("")
    )


def _value_labels(frame: pl.DataFrame, forms: list[Form], suffix: str) -> dict[str, dict]:
    """Key each column's labels by its stored codes, less those that the package cannot label."""
    found: dict[str, dict] = {}
    for form in forms:
        labels = dict(zip(form.levels or (), form.value_labels, strict=False))
        labels |= dict(form.variable.value_labels if form.variable else ())
        if not labels:
            continue
        own, dtype = pl.Series(list(labels)), frame[form.name].dtype
        codes = own.cast(dtype, strict=False)
        is_tagged = form.variable and form.variable.is_tagged
        tags = (
            _tags(own.cast(pl.Float32 if form.dtype == "Float32" else pl.Float64))
            if is_tagged
            else own.clear(len(own))
        )
        if suffix == ".dta":
            codes = codes.clear(len(own)) if dtype == pl.String else codes
            keys = [tag or _whole(code) for tag, code in zip(tags, codes, strict=True)]
        else:
            keys = codes.set(tags.is_not_null(), None).to_list()
        found[form.name] = dict(zip(keys, labels.values(), strict=True))
        found[form.name].pop(None, None)
    return found


def _whole(code: float | None) -> int | None:
    return int(code) if code is not None and code % 1 == 0 and abs(code) < 2**31 else None


def _tags(column: pl.Series) -> pl.Series:
    letters = {float(number): tag for tag, number in TAGS.items()}
    return column.cast(pl.Float64).replace_strict(letters, default=None)


def _with_tags(stored: pl.Series, typed: pl.Series) -> pl.Series:
    cells = [tag or cell for tag, cell in zip(_tags(typed), stored, strict=True)]
    return pl.Series(stored.name, cells, pl.Object)


def _ranges(variable: Variable, column: pl.Series) -> list[dict]:
    return [
        {"lo": -math.inf if low is None else low, "hi": math.inf if high is None else high}
        for low, high in variable.missing_ranges
        if not variable.is_tagged and isinstance(low, str) == (column.dtype == pl.String)
    ]


def _are_short_ascii(frame: pl.DataFrame, longest: int) -> bool:
    texts = (column.str for column in frame if column.dtype == pl.String)
    return all(text.contains(rf"^[\x00-\x7f]{{0,{longest}}}$").all() for text in texts)
