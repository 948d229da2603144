"""pandas frames, in and out. pandas is imported only when the caller has brought one."""

import re
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.frames import arrow_array, arrow_rows, from_polars, level_codes
from tabletwin.tables.options import check_names
from tabletwin.tables.origin import Form
from tabletwin.tables.values.cells import as_typed, to_strings
from tabletwin.tables.values.lone_cells import lone_objects

# Marks an object column in which numbers and strings are mixed.
MIXED = "mixed"
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(?P<fraction>\.\d+(e-?\d+)?)?")
_INTERVAL = re.compile(r"([(\[])(\S+), (\S+)([)\]])")


def from_pandas(frame: Any, table: str, by_cell: bool) -> tuple[pl.DataFrame, tuple[Form, ...]]:
    import pandas as pd

    names = [str(label) for label in frame.columns]
    check_names(names, table)
    columns: dict[str, pl.Series] = {}
    details: list[dict[str, Any]] = []
    for name, (label, series) in zip(names, frame.items(), strict=True):
        detail: dict[str, Any] = {}
        if isinstance(label, Real) and not isinstance(label, bool):
            detail["source_name"] = int(label) if isinstance(label, Integral) else float(label)
        if isinstance(series.dtype, pd.CategoricalDtype):
            values, native = _plain(series.cat.categories.to_series(), name, table, by_cell)
            column = values.gather(pl.Series(series.cat.codes.to_numpy()).replace(-1, None))
            levels = tuple(to_strings(values))
            detail |= {"levels": levels, "ordered": bool(series.cat.ordered)}
        else:
            column, native = _plain(series, name, table, by_cell)
        columns[name] = column
        details.append(detail | {"native": native})
    plain, forms = from_polars(pl.DataFrame(columns), table)
    return plain, tuple(replace(form, **more) for form, more in zip(forms, details, strict=True))


def to_pandas(frame: pl.DataFrame, forms: list[Form]) -> Any:
    import pandas as pd

    columns = {}
    for column, form in zip(frame, forms, strict=True):
        if form.levels is None:
            columns[form.heading] = _series(column, form)
            continue
        values, codes = level_codes(column, form)
        if column.dtype != pl.String:
            values = as_typed(values, form)
        categories = _series(values, form)
        indices = codes.fill_null(-1).to_numpy()
        dtype = pd.CategoricalDtype(pd.Index(categories, dtype=categories.dtype), form.ordered)
        columns[form.heading] = pd.Categorical.from_codes(indices, dtype=dtype)
    return pd.DataFrame(columns)


def _plain(series: Any, name: str, table: str, by_cell: bool) -> tuple[pl.Series, str]:
    """Return the values, and the name of their pandas type."""
    import pandas as pd
    import pyarrow as pa

    if series.dtype == np.float64:
        return pl.Series(series.to_numpy(), nan_to_null=True), "float64"
    dtype, native = series.dtype, str(series.dtype)
    if isinstance(dtype, pd.ArrowDtype):
        native = f"arrow {dtype.pyarrow_dtype}"
    elif isinstance(dtype, pd.StringDtype) and native == "string":
        native = f"string[{dtype.storage}]"
    elif isinstance(dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(dtype, pd.IntervalDtype):
        series = series.astype(object).map(str, na_action="ignore")
    elif native == "object":
        if by_cell:
            return lone_objects(series.where(series.notna(), None)), native
        held = pd.api.types.infer_dtype(series)
        if held in ("mixed", "mixed-integer"):
            return _mixed(series, name, table), MIXED
    try:
        cells = pa.table({"cells": pa.array(series, from_pandas=True)})
        return arrow_rows(cells).to_series(), native
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        return _mixed(series, name, table), MIXED


def _mixed(series: Any, name: str, table: str) -> pl.Series:
    if any(isinstance(cell, list | dict | set | tuple | np.ndarray | complex) for cell in series):
        raise InputError(
            f"{table}: column {name!r} holds lists or other compound values. "
            "Flatten it into plain columns, or drop it."
        )
    text = [str(cell).encode(errors="replace").decode() for cell in series]
    return pl.Series(text, dtype=pl.String).set(pl.Series(series.isna().to_numpy()), None)


def _series(column: pl.Series, form: Form) -> Any:
    import pandas as pd

    native = form.native
    if native.startswith("arrow "):
        array = arrow_array(column, replace(form, native=native.removeprefix("arrow ")))
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    if native == MIXED:
        return pd.Series([_unmixed(cell) for cell in column], dtype=object)
    if native == "object":
        return pd.Series(column.to_list(), dtype=object)
    if native.startswith("interval"):
        series = pd.Series([_interval(cell) for cell in column])
    elif column.dtype.is_integer() or column.dtype == pl.Boolean:
        # The nullable type holds missing values and keys that have outgrown `native`.
        nullable = "boolean" if column.dtype == pl.Boolean else str(column.dtype)
        series = pd.Series(pd.arrays.ArrowExtensionArray(column.to_arrow())).astype(nullable)
        if column.has_nulls() and native.islower():
            return series
        if str(column.dtype) != form.dtype:
            native = nullable.lower() if native.islower() else nullable
    else:
        series = column.to_arrow().to_pandas()
    with suppress(TypeError, ValueError):
        series = series.astype(native)
    return series


def _unmixed(cell: str | None) -> object:
    if cell in ("True", "False"):
        return cell == "True"
    if cell is None or not (number := _NUMBER.fullmatch(cell)):
        return cell
    return float(cell) if number["fraction"] else int(cell)


def _interval(cell: str | None) -> object:
    import pandas as pd

    if cell is None or not (found := _INTERVAL.fullmatch(cell)):
        return cell
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[found[1] + found[4]]
    try:
        return pd.Interval(pd.to_numeric(found[2]), pd.to_numeric(found[3]), closed)
    except ValueError:
        return cell
