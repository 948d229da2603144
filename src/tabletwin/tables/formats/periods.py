"""pandas' periods in Parquet and Arrow, where they are counts of days, months and so on."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

_NAME, _METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
_EXTENSION = b"pandas.period"
# NumPy's unit for each frequency. Both count from 1970. Other periods are modelled as counts.
_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D"}


def period_type(field: Any) -> str:
    """Return pandas' name for an Arrow field's type, such as "period[M]", if it holds periods."""
    marks = field.metadata or {}
    # Arrow knows the type only after pandas has registered it.
    if getattr(field.type, "extension_name", "") == _EXTENSION.decode():
        marks = {_NAME: _EXTENSION, _METADATA: field.type.__arrow_ext_serialize__()}
    frequency = re.search(rb'"freq": ?"([\w-]{1,12})"', marks.get(_METADATA, b""))
    return (
        f"period[{frequency[1].decode()}]" if frequency and marks.get(_NAME) == _EXTENSION else ""
    )


def first_days(counts: pl.Series, native: str) -> pl.Series:
    if (unit := _UNITS.get(native[7:-1])) is None:
        return counts
    days = counts.fill_null(0).to_numpy().astype(f"datetime64[{unit}]").astype("datetime64[D]")
    return pl.Series(counts.name, days).set(counts.is_null(), None)


def period_column(column: pl.Series, heading: str, native: str) -> tuple[Any, Any] | None:
    """Undo `first_days`: return the Arrow field and array, if `native` is a type of periods."""
    import pyarrow as pa

    frequency = native[7:-1]
    if not native.startswith("period[") or not (frequency in _UNITS or column.dtype == pl.Int64):
        return None
    if column.dtype.is_temporal():
        counts = column.to_numpy().astype(f"datetime64[{_UNITS[frequency]}]").astype(np.int64)
        column = pl.Series(counts).set(column.is_null(), None)
    marks = {_NAME: _EXTENSION, _METADATA: json.dumps({"freq": frequency}).encode()}
    return pa.field(heading, pa.int64(), metadata=marks), column.to_arrow()
