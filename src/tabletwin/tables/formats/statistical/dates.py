"""SPSS, Stata and SAS store dates and times as numbers. Only a display format tells them apart."""

import re
from dataclasses import dataclass
from functools import reduce

import polars as pl

from tabletwin.tables.values.lone_cells import lone_text
from tabletwin.tables.values.precision import DAY, from_seconds, to_seconds


@dataclass(frozen=True)
class TimeScale:
    """A family of display formats, and what the numbers under them count."""

    dtype: type[pl.DataType]
    usual_format: str
    # Matches the formats, less their width.
    pattern: str
    # The seconds in one unit, and from its zero to 1970.
    unit: float = 1
    epoch: float = 0

    def has_format(self, display: str) -> bool:
        return bool(re.fullmatch(rf"({self.pattern})[\d.]*", display))


_1582, _1960 = 141_428 * DAY, 3653 * DAY
_SAS_DATES = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|MONYY|MONNAME|MONTH"
    r"|(WEEK|WORD)DAT[EX]|(YY)?WEEK[UVW]|WEEKDAY|YEAR|QTRR?|JULIAN|JULDAY|MINGUO|NENGO"
    r"|([BE]|IS)8601DA|NLDATE[A-Z]*|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_DATETIMES = (
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|([BE]|IS)8601(D[NTXZ]|LX)"
    r"|NLDATM[A-Z]*|EURDFDT"
)
_SAS_TIMES = r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|([BE]|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)"
_SPSS_DATES = r"[AEJS]?DATE|QYR|MOYR|WKYR"
# A column is read on the first scale that has its format and can hold its values.
_SCALES = {
    ".sav": (
        TimeScale(pl.Date, "DATE11", _SPSS_DATES, epoch=_1582),
        TimeScale(pl.Datetime, "DATETIME20", rf"DATETIME|YMDHMS|{_SPSS_DATES}", epoch=_1582),
        TimeScale(pl.Time, "TIME8", "TIME"),
        TimeScale(pl.Duration, "DTIME13", "[DM]?TIME"),
    ),
    ".dta": (
        TimeScale(pl.Date, "%td", "%-?t?d.*", DAY, _1960),
        TimeScale(pl.Time, "%tcHH:MM:SS", "%-?t[cC][HhMmSsAaPp:._]+", 1e-3),
        TimeScale(pl.Datetime, "%tc", "%-?t[cC].*", 1e-3, _1960),
        TimeScale(pl.Datetime, "%td", "%-?t?d.*", DAY, _1960),
    ),
    ".xpt": (
        TimeScale(pl.Date, "DATE9.", _SAS_DATES, DAY, _1960),
        TimeScale(pl.Datetime, "DATETIME20.", _SAS_DATETIMES, epoch=_1960),
        TimeScale(pl.Datetime, "DATE9.", _SAS_DATES, DAY, _1960),
        TimeScale(pl.Time, "TIME8.", _SAS_TIMES),
        TimeScale(pl.Duration, "TIME12.", _SAS_TIMES),
    ),
}


def scales_of(display: str, suffix: str) -> list[TimeScale]:
    return [scale for scale in _SCALES[suffix] if scale.has_format(display)]


def to_temporal(
    numbers: pl.Series, display: str, suffix: str, by_cell: bool
) -> tuple[pl.Series, TimeScale] | None:
    """Return the dates, times or durations that the numbers stand for, if their format says so."""
    readings = [(*_on_scale(numbers, scale), scale) for scale in scales_of(display, suffix)]
    if by_cell and readings:
        return reduce(pl.Series.fill_null, (lone_text(one[0]) for one in readings)), readings[0][2]
    return next(((values, scale) for values, holds_all, scale in readings if holds_all), None)


def _on_scale(numbers: pl.Series, scale: TimeScale) -> tuple[pl.Series, bool]:
    """A number that the scale cannot hold goes missing."""
    seconds = (numbers.cast(pl.Float64) * scale.unit - scale.epoch).round(3)
    if scale.dtype is pl.Duration:
        return from_seconds(seconds).to_physical().cast(pl.Duration("us")), True
    held = seconds
    if scale.dtype is pl.Date:
        held = seconds.set(seconds % DAY != 0, None)
    elif scale.dtype is pl.Time:
        held = seconds.set(~seconds.is_between(0, DAY, closed="left"), None)
    return from_seconds(held).cast(scale.dtype), held.count() == seconds.count()


def from_temporal(column: pl.Series, display: str, suffix: str) -> tuple[pl.Series, str]:
    """Return the numbers to store, and their format: `display`, if it suits the column's type."""
    seconds = to_seconds(column)
    scales = [scale for scale in _SCALES[suffix] if column.dtype == scale.dtype]
    if not scales:  # Stata has no durations
        return seconds, ""
    scale = next((scale for scale in scales if scale.has_format(display)), scales[0])
    # NumPy divides exactly, so that days stay whole.
    milliseconds = ((seconds + scale.epoch) * 1000).round().to_numpy()
    numbers = pl.Series(column.name, milliseconds / round(scale.unit * 1000), nan_to_null=True)
    return numbers, display if scale.has_format(display) else scale.usual_format
