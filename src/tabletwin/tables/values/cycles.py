"""Values as whole cycles and a phase: a week and its day, or a price and its ending."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabletwin.tables.values.precision import DAY, from_seconds, to_seconds

MINUTE, HOUR, WEEK, YEAR = 60.0, 3600.0, 7 * DAY, 365.25 * DAY
# It stands for calendar months, of which this is the longest.
MONTH = 31 * DAY
# 1970 began on a Thursday, and weeks begin on Monday.
_SINCE_MONDAY = 3 * DAY


@dataclass(frozen=True)
class Cycle:
    """A stretch that repeats, in a column whose values are multiples of `step`."""

    length: float
    step: float
    # The time zone whose clock and calendar it follows. Numbers have none.
    zone: str | None = None

    @property
    def is_month(self) -> bool:
        return bool(self.zone) and self.length == MONTH

    def local(self, values: np.ndarray) -> np.ndarray:
        """Return datetimes as the zone's clock shows them."""
        return values + self._offsets(values)

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's cycle, by its number, and how far into the cycle it lies."""
        local = self.local(values)
        if self.is_month:
            months = np.nan_to_num(local).astype("M8[s]").astype("M8[M]").astype(float)
            months[np.isnan(values)] = np.nan
            return months, local - self._starts(months)
        steps = np.rint((local + self._shift) / self.step)
        cycles, phases = np.divmod(steps, round(self.length / self.step))
        return cycles, phases * self.step

    def join(self, cycles: np.ndarray, phases: np.ndarray) -> np.ndarray:
        """The inverse of `split`. A day past the end of a short month is its last."""
        local = self._starts(cycles) + phases
        if self.is_month:
            local -= DAY * np.maximum((local - self._starts(cycles + 1)) // DAY + 1, 0)
        return local - self._offsets(local - self._offsets(local))

    @property
    def _shift(self) -> float:
        return _SINCE_MONDAY if self.zone and self.length == WEEK else 0.0

    def _starts(self, cycles: np.ndarray) -> np.ndarray:
        if not self.is_month:
            return cycles * self.length - self._shift
        starts = np.nan_to_num(cycles).astype("M8[M]").astype("M8[s]").astype(float)
        return np.where(np.isnan(cycles), np.nan, starts)

    def _offsets(self, seconds: np.ndarray) -> np.ndarray | float:
        """How far the local clock is ahead of UTC."""
        if self.zone in (None, "UTC"):
            return 0.0
        whole = pl.Series(np.floor(seconds), nan_to_null=True)
        clock = to_seconds(from_seconds(whole, self.zone).dt.replace_time_zone(None))
        return (clock - whole).round().to_numpy()
