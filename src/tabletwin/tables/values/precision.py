"""The grid that a column's numbers or datetimes lie on."""

import numpy as np
import polars as pl

from tabletwin.tables.schema.columns import Period

DAY = 86400.0
_TIME_STEPS = (DAY, 3600.0, 60.0, 1.0, 1e-3)
_EVERY = {Period.DAY: "1d", Period.MONTH: "1mo", Period.QUARTER: "1q", Period.YEAR: "1y"}
_GLANCE = 256
# Past the year 2242 a float of seconds holds no microseconds, and the last one of the year 9999,
# which databases write for "no end", rounds up to the year 10000.
_LAST_EXACT_SECOND, _END_OF_9999 = 2**33, 253_402_300_799_999_999
_SCALES = np.array([float(10**decimals) for decimals in range(16)])


def number_step(values: np.ndarray) -> float:
    """Return the largest power of ten up to 1 that divides all values, or 0 for full floats."""
    largest = np.abs(values).max()
    if largest >= 1e15:
        return float((values == np.rint(values)).all())
    fits = _are_whole(values[:_GLANCE, None] * _SCALES).all(axis=0)
    for scale in _SCALES[fits]:
        if len(values) <= _GLANCE or _are_whole(values * scale).all():
            # Past 15 digits every float looks whole.
            return 1 / float(scale) if largest * scale < 1e15 else 0.0
    return 0.0


def are_float32(values: np.ndarray) -> np.ndarray:
    """Allow for text of 15 digits, as R and Excel write it."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.abs(values.astype(np.float32) - values) <= np.abs(values) * 1e-14


def time_step(seconds: np.ndarray) -> float:
    for step in _TIME_STEPS:
        if (np.abs(seconds - np.rint(seconds / step) * step) < 5e-7).all():
            return step
    return 1e-6


def coarser_steps(step: float, is_time: bool) -> list[float]:
    """Return the steps that a column could have instead, finest first."""
    steps = _TIME_STEPS if is_time else (1 / _SCALES[: 16 if step else 7]).tolist()
    return [coarser for coarser in reversed(steps) if coarser > step]


def is_on_step(values: np.ndarray, step: float) -> np.ndarray:
    scaled = values / step if step >= 1 else values * round(1 / step)
    return _are_whole(scaled) | np.isnan(values)


def find_period(seconds: np.ndarray, step: float, zone: str) -> Period | None:
    if step < 60 or (step < DAY and zone == "UTC"):
        return None
    distinct = np.unique(seconds)
    periods = [Period.YEAR, Period.QUARTER, Period.MONTH, Period.MONTH_END]
    for period in periods if step == DAY else [*periods, Period.DAY]:
        if len(distinct) > 1 and np.array_equal(on_period(distinct, period, zone), distinct):
            return period
    return None


def on_period(seconds: np.ndarray, period: Period, zone: str) -> np.ndarray:
    """Move datetimes to the nearest point of a calendar grid."""
    if period is Period.MONTH_END:
        return on_period(seconds + DAY, Period.MONTH, zone) - DAY
    moments = from_seconds(pl.Series(np.ravel(seconds), nan_to_null=True), zone)
    return to_seconds(moments.dt.round(_EVERY[period])).to_numpy().reshape(np.shape(seconds))


def from_seconds(seconds: pl.Series, zone: str | None = None) -> pl.Series:
    micros = (seconds * 1e6).round().cast(pl.Int64, strict=False)
    if (is_far := seconds.abs() > _LAST_EXACT_SECOND).any():
        millis = (seconds * 1e3).round().cast(pl.Int64, strict=False)
        micros = (millis * 1000).clip(upper_bound=_END_OF_9999).zip_with(is_far, micros)
    return micros.cast(pl.Datetime("us", zone))


def to_seconds(moments: pl.Series) -> pl.Series:
    """Convert any temporal type to seconds: since 1970 in UTC, since midnight, or in all."""
    unit = getattr(moments.dtype, "time_unit", "ns")
    ticks = moments.to_physical().cast(pl.Int64)
    if moments.dtype == pl.Date:
        return ticks.cast(pl.Float64) * DAY
    if unit == "ns":
        ticks = ticks // 1000
    # NumPy divides exactly; Polars multiplies by the reciprocal, which misses whole seconds.
    seconds = ticks.cast(pl.Float64).to_numpy() / (1e3 if unit == "ms" else 1e6)
    return pl.Series(moments.name, seconds, nan_to_null=True)


def _are_whole(scaled: np.ndarray) -> np.ndarray:
    """Allow for the last bits, so that 0.1 + 0.2 has one decimal."""
    return np.abs(scaled - np.rint(scaled)) <= np.minimum(np.abs(scaled) * 1e-15, 0.13)
