"""One column is a number cut into bands, as an age group is."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.holders import is_shared
from tabletwin.privacy.rounding import round_cut
from tabletwin.rules.kinds.dependency import Dependency, Discrete, Screening
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import RepairBatch, Step
from tabletwin.rules.support import is_supported
from tabletwin.tables.encoded import Encoded, Feature

_MAX_BANDS = 32
# Classes that merely separate well are no banding, so bands are held to a lower rate.
_MAX_BROKEN = 0.005


@dataclass(frozen=True)
class Bands(Dependency):
    tag = "bands"
    # Where the second and later bands start.
    cuts: tuple[float, ...]
    values: tuple[float, ...]

    @property
    def text(self) -> str:
        return f"{self.target} is {self.source} cut into {len(self.values)} bands"

    def solve(self, table: Encoded, column: str) -> np.ndarray:
        due = np.array(self.values)[np.searchsorted(self.cuts, table[self.source], side="right")]
        return np.where(np.isnan(table[self.source]), np.nan, due)

    @classmethod
    def plan_repairs(cls, rules: list[Self], planner: Planner) -> None:
        for rule in rules:
            if planner.is_free(rule.source, rule):
                planner.add_repair(RedrawInBand(rule, planner.quantiles(rule.source)), rule.source)


@dataclass(frozen=True)
class RedrawInBand(Step):
    """Where another rule derives the band, draws a number that lies in it."""

    tag = "reband"
    rule: Bands
    values: Quantiles

    def repair(self, batch: RepairBatch) -> None:
        rows, part = batch.breaking(self.rule)
        bands = (part[self.rule.target][:, None] == self.rule.values).argmax(axis=1)
        edges = np.array([0, *self.values.share_below(np.array(self.rule.cuts)), 1])
        values = self.values.at(edges[bands] + np.diff(edges)[bands] * batch.rng.random(len(rows)))
        batch.table[self.rule.source][rows] = part.feature(self.rule.source).rounded(values)


def find(screening: Screening) -> Iterator[Bands]:
    for source in (feature for feature in screening.table.features if not feature.is_categorical):
        values = screening.table[source.name]
        present = screening.thinned(np.flatnonzero(~np.isnan(values[screening.rows])))
        order = present[np.argsort(values[screening.rows[present]])]
        for target in screening.agreeing(source.name, order, np.arange(len(order) - 1)):
            if len(target.values) <= _MAX_BANDS:
                yield from _bands(source, values, target, screening.tests)


def _bands(source: Feature, values: np.ndarray, target: Discrete, tests: int) -> Iterator[Bands]:
    both = ~np.isnan(values) & (target.codes >= 0)
    values, codes = values[both], target.codes[both]
    groups = {code: np.sort(values[codes == code]) for code in range(len(target.values))}
    held = [code for code, group in groups.items() if is_shared(len(group))]
    held.sort(key=lambda code: groups[code][len(groups[code]) // 2])
    cuts = [_best_cut(source, groups[low], groups[high]) for low, high in pairwise(held)]
    if not cuts or (np.diff(cuts) <= 0).any():
        return
    seen = int((np.array(held)[np.searchsorted(cuts, values, side="right")] != codes).sum())
    expected = len(values) - max(map(len, groups.values()))
    is_blurred = seen > _MAX_BROKEN * len(values) and is_shared(seen)
    if not is_blurred and is_supported(seen, expected, len(values), tests):
        bands = tuple(target.values[held].tolist())
        yield Bands(source.name, target.name, tuple(cuts), bands, exact=seen == 0)


def _best_cut(feature: Feature, low: np.ndarray, high: np.ndarray) -> float:
    starts = np.unique(high)
    cut = starts[np.argmin(np.searchsorted(high, starts) - np.searchsorted(low, starts))]
    return round_cut(feature, low[max(np.searchsorted(low, cut) - 1, 0)], cut)
