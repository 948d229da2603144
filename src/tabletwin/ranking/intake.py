"""Loading a table to rank. Columns that are plainly measurements go straight into the matrix.

Inferring a column's kind and precision takes longer than most measures take to score it.
"""

import sys
from typing import Any

import numpy as np
import polars as pl

from tabletwin.privacy.intake import load_table
from tabletwin.tables import stored
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.options import check_names
from tabletwin.tables.schema.columns import Column, Kind, Schema
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.table import Table

_NAME = "the table"
_ROWS_LOOKED_AT = 16


def take_in(
    source: Any, target: str, schema: SchemaLike | None, seed: int
) -> tuple[Table, Encoded | None]:
    """Return the table, and any of its columns that were set apart, in order of name."""
    floats = _float_columns(source) if schema is None else []
    names = list(map(str, source.columns)) if floats else []
    if target not in names or len(source) > most_rows_held(len(names)):
        return load_table(source, schema=schema, seed=seed), None
    check_names(names, _NAME)
    columns = getattr(source, "iloc", source)
    places = sorted(floats, key=names.__getitem__)
    values = np.asfortranarray(columns[:, places].to_numpy())
    is_apart = _are_measurements(values) & (np.array(places) != names.index(target))
    apart = np.array(places)[is_apart].tolist()
    features = tuple(Feature(names[j], Kind.NUMBER) for j in apart)
    measurements = Encoded(features, values if is_apart.all() else values.T[is_apart].T)
    rest = sorted({*range(len(names))} - {*apart})
    if len(rest) == 1 and _is_plain_target(outcome := columns[:, rest[0]].to_numpy()):
        frame = pl.Series(target, outcome.astype(float)).to_frame()
        return Table(_NAME, Schema((Column(target, Kind.NUMBER),), len(frame)), frame), measurements
    return load_table(columns[:, rest], seed=seed), measurements


def most_rows_held(width: int) -> int:
    """A longer table than this is loaded as a sample."""
    return min(stored.WHOLE_ROWS, stored.WHOLE_CELLS // max(width, 1))


def _is_plain_target(values: np.ndarray) -> bool:
    """Whether it is zeros and ones, or a measurement, without a gap."""
    if values.dtype.kind not in "biuf" or not len(values) or not np.isfinite(values).all():
        return False
    is_measured = values.dtype == float and _are_measurements(values[:, None])[0]
    return bool(is_measured or ((values == 0) | (values == 1)).all())


def _float_columns(source: Any) -> list[int]:
    if isinstance(source, pl.DataFrame):
        return [j for j, dtype in enumerate(source.dtypes) if dtype == pl.Float64]
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return np.flatnonzero(source.dtypes.to_numpy() == np.dtype(float)).tolist()
    return []


def _are_measurements(values: np.ndarray) -> np.ndarray:
    """No code or key has more than two decimals. Infinities are for the usual reading to report."""
    is_finite = ~np.isinf(values).any(0)
    hundredths = np.clip(values[:_ROWS_LOOKED_AT], -1e9, 1e9) * 100
    return is_finite & (np.abs(hundredths - np.rint(hundredths)) > 1e-3).any(0)
