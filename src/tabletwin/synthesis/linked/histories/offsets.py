"""A child's columns that are learned as offsets from anchors, and kept within their bounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules import support
from tabletwin.synthesis.linked.histories.anchors import (
    Anchor,
    Limit,
    Window,
    anchors_for,
    best_anchor,
    usual_value,
)
from tabletwin.synthesis.linked.histories.columns import Columns, Features, taken
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.words import tags

# In nats a row. A number's own model follows its context well enough, unless the tie is close.
_LEAST_GAIN = {Kind.DATETIME: 0.2, Kind.NUMBER: 1.2}
# Many rows that end on one date, such as "never", would lose it to an offset.
_COMMON_VALUE = 0.1
_FEW_VALUES = 50
_OFTEN_MET = 0.1


@dataclass(frozen=True)
class Offset:
    window: Window
    anchor: Anchor | None
    low: float
    high: float
    # The offset of every row, where the anchor settles the column.
    constant: float | None = None
    # Whether the column is missing exactly where the anchor is, so that nothing is to learn.
    is_hidden: bool = False
    # A bound on which many rows end and many do not, as stays do on the day of death.
    met: Limit | None = None
    # By how much they fall short of it, as a period ends on the day before the next begins.
    lead: float = 0.0

    @classmethod
    def learn(
        cls,
        real: Encoded,
        name: str,
        scene: Columns,
        features: Features,
        times: list[str],
        stated: Sequence[str],
    ) -> Self | None:
        """Return None for a column that is tied to nothing in the scene."""
        feature, values, people = real.feature(name), real[name], real.people
        low, high = RealNumbers.in_table(real, name).bounds
        if not low < high or tags(values).any():
            return None
        window = Window(feature, ())
        if feature.kind is Kind.DATETIME:
            limits = {name: features[name] for name in (*times, *stated)}
            window = Window.learn(feature, values, scene, limits, people)

        def at(anchor: Anchor, rows: np.ndarray) -> np.ndarray:
            used = {name: scene[name] for name in (anchor.source, anchor.base) if name}
            return anchor.on_step(taken(used, rows), feature)

        anchors = anchors_for(feature, features, times)
        anchor = best_anchor(values, anchors, at, feature.step, _LEAST_GAIN[feature.kind])
        found = cls(window, anchor, low, high)
        offsets = found.of(values, scene)
        if anchor is None or _mode_share(values) > _mode_share(offsets) + _COMMON_VALUE:
            return replace(found, anchor=None) if window.bounds else None
        constant = usual_value(offsets, people)
        # An offset would fill the spaces between a few values, such as a trial's planned days.
        distinct = np.unique(values[~np.isnan(values)])
        is_sparse = len(distinct) <= min(_FEW_VALUES, (high - low) / (2 * feature.step or 1e-9))
        if constant is None and feature.kind is Kind.NUMBER and is_sparse:
            return None
        is_unexplained = np.isnan(values) & ~np.isnan(anchor.at(scene))
        is_hidden = constant is not None and support.is_exact(is_unexplained, people)
        found = replace(found, constant=constant, is_hidden=bool(is_hidden))
        if constant is not None:
            return found
        ends = [replace(found, met=one) for one in window.bounds if one.is_upper]
        for place, one in enumerate(ends):
            early = replace(one, lead=feature.step)
            on, near = (end.flags(values, scene)[one.flag.name].sum() for end in (one, early))
            ends[place] = early if on < _OFTEN_MET * near else one
        marks = {one: one.flags(values, scene)[one.flag.name] == 1 for one in ends}
        best = max(marks, key=lambda one: marks[one].sum(), default=None)
        if best is None or best.met is None or best.met.anchor == anchor:
            return found
        is_often = _OFTEN_MET <= marks[best][~np.isnan(values)].mean() <= 1 - _OFTEN_MET
        return best if is_often and are_enough(people[marks[best]]) else found

    @property
    def name(self) -> str:
        return self.window.feature.name

    @property
    def feature(self) -> Feature:
        """What the generator learns."""
        own = self.window.feature
        return (
            Feature(f"{own.name} - {self.anchor.text}", Kind.NUMBER, own.step)
            if self.anchor
            else own
        )

    @property
    def flag(self) -> Feature:
        name = f"{self.name} falling on {self.met.anchor.text if self.met else 'its bound'}"
        return Feature(name, Kind.BOOLEAN, categories=("no", "yes"))

    def flags(self, values: np.ndarray, scene: Columns) -> Columns:
        """Return whether each row meets the bound, which the generator learns too."""
        if self.met is None:
            return {}
        return {self.flag.name: (values >= self._end(self.met, scene)) * 1.0}

    def _end(self, met: Limit, scene: Columns) -> np.ndarray:
        return met.anchor.on_step(scene, self.window.feature) - self.lead

    @property
    def texts(self) -> list[str]:
        if self.anchor is None or self.constant is None:
            return self.window.texts
        return [f"{self.name} {'follows from' if self.constant else 'is'} {self.anchor.text}"]

    def of(self, values: np.ndarray, scene: Columns) -> np.ndarray:
        if self.anchor is None:
            return values
        return self.feature.on_step(values - self.anchor.on_step(scene, self.window.feature))

    def values(self, learned: Columns, scene: Columns) -> tuple[np.ndarray, np.ndarray]:
        """Return the column within its bounds, and mark the rows that had to be moved."""
        feature = self.window.feature
        values = np.zeros(1) if self.is_hidden else learned[self.feature.name]
        if self.anchor and self.constant is not None:
            values = 0 * values + self.constant + self.anchor.on_step(scene, feature)
            if not self.is_hidden and feature.kind is Kind.NUMBER:
                # Where the column may be left out, it is never far beyond its range.
                reach = (self.high - self.low) / 2
                values[(values < self.low - reach) | (values > self.high + reach)] = np.nan
            return feature.rounded(values), np.zeros(len(values), bool)
        if self.anchor:
            values = feature.rounded(values + self.anchor.on_step(scene, feature))
        is_amiss = np.zeros(len(values), bool)
        if self.met:
            end, is_wanted = self._end(self.met, scene), learned[self.flag.name] == 1
            is_amiss = np.where(is_wanted, np.isnan(end), values >= end)
            on_end = end + values % (self.met.slack + feature.step) if self.met.slack else end
            values = np.where(is_wanted & ~is_amiss, on_end + 0 * values, values)
            short = end - (self.met.slack + feature.step)
            values = np.where(is_amiss & ~is_wanted, short, values)
        low, high = self.window.ends(scene, len(values))
        # The parent's times may lie beyond the column's own range, and then count for more.
        capped = values if feature.kind is Kind.DATETIME else values.clip(self.low, self.high)
        within = np.maximum(np.minimum(capped, high), low)
        return within, is_amiss | (np.abs(within - values) > 0)


def learn_offsets(
    real: Encoded, scene: Columns, features: Features, time: list[str], stated: Sequence[str]
) -> tuple[Offset, ...]:
    """Each of the table's own dates joins the scene, so that later columns may be told from it."""
    scene, features, times, found = dict(scene), dict(features), list(time), []

    def turn(feature: Feature) -> tuple[bool, float, float]:
        values = real[feature.name]
        is_missing = np.isnan(values)
        middle = 0.0 if is_missing.all() else float(np.median(values[~is_missing]))
        return feature.kind is not Kind.DATETIME, round(float(is_missing.mean()), 1), middle

    for feature in sorted((one for one in real.features if one.kind.is_ordered), key=turn):
        found.append(Offset.learn(real, feature.name, scene, features, times, stated))
        if feature.kind is Kind.DATETIME:
            scene[feature.name], features[feature.name] = real[feature.name], feature
            times.append(feature.name)
    return tuple(filter(None, found))


def _mode_share(values: np.ndarray) -> float:
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return float(counts.max(initial=0) / max(counts.sum(), 1))
