"""Quiet weekdays. A clock skips the closed ones, but a schedule draws the others about evenly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.rules.dials import LEAST_DEPARTURE, departure
from tabletwin.synthesis.linked.histories.clock import WEEKDAY, Clock
from tabletwin.tables.values.precision import DAY


@dataclass(frozen=True)
class Weekdays:
    """Moves only each weekday's surplus, so that most times and steps stay as they were drawn."""

    # By weekday: the share of its occasions that leave, and of the leavers that it takes in.
    leaving: tuple[float, ...]
    arriving: tuple[float, ...]

    @classmethod
    def learn(
        cls, clock: Clock, ticks: np.ndarray, people: np.ndarray, trial: Callable[[], np.ndarray]
    ) -> Self | None:
        """None means that the `trial` ticks have the real weekdays already."""
        if not clock.is_calendar or clock.step != DAY:
            return None
        weekdays = _weekdays(clock, ticks)
        real = np.bincount(weekdays, minlength=7) * is_shared(count_holders(weekdays, 7, people))
        if not real.any() or departure(real) < LEAST_DEPARTURE:
            return None
        drawn = np.bincount(_weekdays(clock, trial()), minlength=7)
        if not drawn.any() or departure(real, drawn) < LEAST_DEPARTURE:
            return None
        surplus = drawn - real * drawn.sum() / real.sum()
        leaving, lacking = surplus.clip(0) / drawn.clip(1), (-surplus).clip(0)
        return cls(tuple(leaving.tolist()), tuple((lacking / lacking.sum()).tolist()))

    def moves(
        self, clock: Clock, ticks: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mark the ticks that leave, and give each the nearest one on its new weekday."""
        weekdays = _weekdays(clock, ticks)
        days = (rng.choice(7, len(ticks), p=self.arriving) - weekdays + 3) % 7 - 3
        is_leaving = rng.random(len(ticks)) < np.array(self.leaving)[weekdays]
        return is_leaving, clock.ticks(clock.times(ticks) + days * DAY)


def _weekdays(clock: Clock, ticks: np.ndarray) -> np.ndarray:
    return clock.calendar(ticks)[WEEKDAY].astype(np.int64)
