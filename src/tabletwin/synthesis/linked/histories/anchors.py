"""Numbers and times that are best told from others: a discharge from its admission, say.

The generator learns the offset from the anchor. Where that is always the same, it is a rule.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import product
from typing import Self

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.rules import support
from tabletwin.synthesis.linked.histories.clock import month_start
from tabletwin.synthesis.linked.histories.columns import Columns, Features
from tabletwin.tables.encoded import Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

_SCREENED_ROWS = 600
# An anchor may be missing for this share of the values.
_MOST_UNANCHORED = 0.02
_OFTEN = 0.3
_YEAR = 365.25 * DAY


class Reckoning(StrEnum):
    """How an anchor is computed. Each is also its description."""

    VALUE = "{source}"
    YEAR = "the year of {source}"
    DIFFERENCE = "{source} less {base}"
    MINUTES = "the minutes from {base} to {source}"
    HOURS = "the hours from {base} to {source}"
    DAYS = "the days from {base} to {source}"
    YEARS = "the years from {base} to {source}"
    DATES = "the calendar days from {base} to {source}"
    STUDY_DAY = "the study day of {source}, with {base} as day 1"
    AGE = "the whole years from {base} to {source}"


_UNITS = {Reckoning.DIFFERENCE: 1, Reckoning.MINUTES: 60, Reckoning.HOURS: 3600}
_UNITS |= {Reckoning.DAYS: int(DAY), Reckoning.YEARS: int(_YEAR)}
_BETWEEN_DATES = tuple(Reckoning)[3:]


@dataclass(frozen=True)
class Anchor:
    source: str
    measure: Reckoning = Reckoning.VALUE
    base: str = ""

    @property
    def text(self) -> str:
        return self.measure.format(source=self.source, base=self.base)

    def at(self, scene: Columns) -> np.ndarray:
        source = scene[self.source]
        if self.measure is Reckoning.VALUE:
            return source
        if self.measure is Reckoning.YEAR:
            return np.floor(_months(source) / 12) + 1970
        base = scene[self.base]
        if self.measure in _UNITS:
            return (source - base) / _UNITS[self.measure]
        if self.measure is Reckoning.AGE:
            return np.floor((_months(source) - _months(base)) / 12)
        days = np.floor(source / DAY) - np.floor(base / DAY)
        return days + (days >= 0) * (self.measure is Reckoning.STUDY_DAY)

    def on_step(self, scene: Columns, feature: Feature) -> np.ndarray:
        """A moment belongs to the day or the minute in which it lies."""
        values = self.at(scene)
        if feature.kind is Kind.DATETIME and feature.step:
            return np.floor(values / feature.step + 1e-6) * feature.step
        return feature.on_step(values)


def anchors_for(feature: Feature, scene: Features, own: Iterable[str] = ()) -> Iterator[Anchor]:
    """Yield what a column could be told from. Spans of time end at one of the `own` times."""
    dates = [name for name, one in scene.items() if one.kind is Kind.DATETIME]
    numbers = [name for name, one in scene.items() if one.kind is Kind.NUMBER]
    if feature.kind is Kind.DATETIME:
        yield from map(Anchor, dates)
    if feature.kind is not Kind.NUMBER:
        return
    yield from map(Anchor, numbers)
    yield from (Anchor(name, Reckoning.YEAR) for name in dates)
    for source in own:
        if source in dates:
            pairs = product(_BETWEEN_DATES, dates)
        else:
            pairs = product([Reckoning.DIFFERENCE], numbers)
        yield from (Anchor(source, measure, base) for measure, base in pairs if base != source)


def best_anchor(
    values: np.ndarray,
    anchors: Iterable[Anchor],
    at: Callable[[Anchor, np.ndarray], np.ndarray],
    step: float,
    least_gain: float,
    least_present: float = 1 - _MOST_UNANCHORED,
) -> Anchor | None:
    """Return the anchor whose offsets say least, if that saves `least_gain` nats a row.

    `at` gives an anchor's values in some of the rows.
    """
    present = np.flatnonzero(~np.isnan(values))
    rows = present[:: len(present) // _SCREENED_ROWS + 1]
    if len(rows) < 2:
        return None
    own, best = values[rows], None
    step = step or 1e-9 * float(np.abs(own).max()) or 1.0
    plain, spread = _entropy(own, step), own.std()
    least = plain - least_gain
    for anchor in anchors:
        offsets = own - at(anchor, rows)
        offsets = offsets[~np.isnan(offsets)]
        if (share := len(offsets) / len(rows)) < least_present or offsets.std() > 3 * spread:
            continue
        cost = share * _entropy(offsets, step) + (1 - share) * plain
        # Of two that are as good, the one that needs no constant added.
        if (cost := cost + 1e-3 * bool(np.median(offsets))) < least:
            best, least = anchor, cost
    return best


def usual_value(values: np.ndarray, people: np.ndarray) -> float | None:
    """Return the value that all rows have but for too few exceptions to keep, if there is one."""
    is_present = ~np.isnan(values)
    if not is_present.any():
        return None
    usual = float(np.median(values[is_present]))
    is_exact = support.is_exact(is_present & (values != usual), people)
    return usual if is_exact and are_enough(people[values == usual]) else None


@dataclass(frozen=True)
class Limit:
    """A time is never before, or never after, another column."""

    anchor: Anchor
    is_upper: bool
    # A moment may lie anywhere in the day that bounds it.
    slack: float = 0.0
    # Whether it is often the nearest. The others mostly follow from such bounds, and go unsaid.
    is_near: bool = True

    def text(self, column: str) -> str:
        return f"{column} is never {'after' if self.is_upper else 'before'} {self.anchor.text}"


@dataclass(frozen=True)
class Window:
    """The bounds of one time column."""

    feature: Feature
    bounds: tuple[Limit, ...]

    @classmethod
    def learn(
        cls,
        feature: Feature,
        values: np.ndarray,
        scene: Columns,
        features: Features,
        people: np.ndarray,
    ) -> Self:
        anchors = list(anchors_for(feature, features))
        rng, bounds, margins = np.random.default_rng(0), [], []
        for anchor, is_upper in product(anchors, (False, True)):
            limits, sign = anchor.on_step(scene, feature), 1 if is_upper else -1
            shuffled, is_present = limits.copy(), ~np.isnan(limits)
            shuffled[is_present] = rng.permutation(limits[is_present])
            coarser = features[anchor.source].step - feature.step
            is_coarse = is_upper and feature.kind is Kind.DATETIME and coarser > 0
            for slack in (0.0, coarser)[: 1 + is_coarse]:
                is_broken = sign * (values - limits) > slack
                by_chance = sign * (values - shuffled) > slack
                # A person's many rows are little more evidence than one.
                seen, expected = (len(np.unique(people[m])) for m in (is_broken, by_chance))
                if support.is_exact(is_broken, people) and support.is_supported(
                    seen, expected, len(values), len(anchors)
                ):
                    bounds.append(Limit(anchor, is_upper, slack))
                    margins.append(np.nan_to_num(sign * (limits - values), nan=np.inf))
                    break
        for is_upper in {bound.is_upper for bound in bounds}:
            side = [at for at, bound in enumerate(bounds) if bound.is_upper == is_upper]
            own = np.array([margins[at] for at in side])
            nearest = np.bincount(own.argmin(axis=0)[np.isfinite(own).any(axis=0)], None, len(side))
            for at, count in zip(side, nearest, strict=True):
                bounds[at] = replace(bounds[at], is_near=bool(count >= _OFTEN * nearest.sum()))
        return cls(feature, tuple(bounds))

    @property
    def texts(self) -> list[str]:
        return [bound.text(self.feature.name) for bound in self.bounds if bound.is_near]

    def ends(self, scene: Columns, rows: int) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.full(rows, -np.inf), np.full(rows, np.inf)
        for bound in self.bounds:
            limits = bound.anchor.on_step(scene, self.feature) + bound.slack
            if bound.is_upper:
                high = np.fmin(high, limits)
            else:
                low = np.fmax(low, limits)
        return low, high


def _months(seconds: np.ndarray) -> np.ndarray:
    """Count the months since 1970, with the days as a fraction that is alike in every month."""
    days = np.floor(np.nan_to_num(seconds) / DAY)
    months = days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.float64)
    return np.where(np.isnan(seconds), np.nan, months + (days - month_start(days)) / 32)


def _entropy(values: np.ndarray, step: float) -> float:
    """Estimate the nats that a value takes to tell to the step, from its nearest neighbours."""
    ordered = np.sort(np.rint(values / step))
    reach, indices = max(len(ordered) // 40, 2), np.arange(len(ordered))
    low, high = (ordered[(indices + way * reach).clip(0, len(ordered) - 1)] for way in (-1, 1))
    within = np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low)
    return float(np.log((high - low + 1) * len(ordered) / within).mean())
