"""A category that occurs only in its own stretch of time, as a trial's visit or a team does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tabletwin.rules import support
from tabletwin.rules.allowed.scales import groups_of
from tabletwin.stats.normal_scores import mean_scores
from tabletwin.synthesis.linked.histories.columns import Columns, Features, as_table
from tabletwin.synthesis.linked.histories.trackers import Tracker
from tabletwin.tables.encoded import Encoded

_MOST_VALUES, _FEWEST_PEOPLE, _SEASONS_A_COLUMN = 300, 10, 2
_LEAST_EXPLAINED = 0.15
# Stretches are widened by the first of these shares of their length that leaves few rows out.
_MARGINS, _MOST_OUTSIDE = (0, 0.03, 0.1, 0.25, 0.5, 1), 0.01
# At another row's time, so many would lie outside, and so many times as many as really do.
_LEAST_MIXED, _CONTRAST = 0.08, 4


@dataclass(frozen=True)
class Season(Tracker):
    tag = "season"
    source: str
    # For each value that enough people have, the source's bounds. Other values may come any time.
    values: tuple[float, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def text(self) -> str:
        return f"each {self.column} keeps to its own stretch of time"

    def is_wrong(self, state: Columns, row: Columns, values: np.ndarray) -> np.ndarray:
        """Between two stretches, the nearer one's value is right."""
        times = row[self.source]
        is_wrong = (own := self.distances(values, times)) > 0
        outside = times[is_wrong, None]
        nearest = np.maximum(self.lows - outside, outside - self.highs).min(axis=1)
        is_wrong[is_wrong] = own[is_wrong] > nearest
        return is_wrong

    def distances(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return how far each time lies outside its value's stretch, if that is above zero."""
        at = np.searchsorted(self.values[:-1], values)
        own, low, high = np.array([self.values, self.lows, self.highs])[:, at]
        return np.where(own == values, np.maximum(low - times, times - high), 0)


def find_seasons(table: Encoded, times: Columns, features: Features) -> Iterator[Season]:
    """`times` are ways to tell each row's time, such as its date and the occasions before it."""
    scores = {name: np.nan_to_num(mean_scores(values)) for name, values in times.items()}
    for feature in table.features:
        distinct, codes, counts = np.unique(table[feature.name], False, True, True)
        if not 1 < len(distinct) <= (_MOST_VALUES if feature.is_categorical else _MOST_VALUES / 6):
            continue
        keys = np.where(feature.is_categorical & (distinct == feature.other), np.nan, distinct)
        offers: dict[Season, np.ndarray] = {}
        for name, own in scores.items():
            explained = (np.bincount(codes, own - own.mean()) ** 2 / counts).sum()
            if explained > _LEAST_EXPLAINED * len(own) * own.var() + len(counts):
                timed = as_table({name: times[name]}, features, table.people)
                offers |= _learn(feature.name, keys[codes], timed)
        # A second must rule out what the first allows.
        for _ in range(min(len(offers), _SEASONS_A_COLUMN)):
            best = max(offers, key=lambda one: offers[one].sum())
            if (is_mixed := offers.pop(best)).mean() >= _LEAST_MIXED:
                offers = {one: marks & ~is_mixed for one, marks in offers.items()}
                yield best


def _learn(column: str, values: np.ndarray, timed: Encoded) -> dict[Season, np.ndarray]:
    """Return the season, if any, with the rows that it would rule out at another row's time."""
    (source,), rows = timed.names, np.flatnonzero(~np.isnan(values))
    bounds = [
        (key, *numbers.bounds)
        for key, numbers in groups_of(timed.take(rows), source, values[rows])
        if len(np.unique(numbers.people)) >= _FEWEST_PEOPLE
    ]
    if len(bounds) < 2:
        return {}
    tight, times = Season(column, source, *zip(*bounds, strict=True)), timed[source]
    lows, highs = np.array(bounds).T[1:]
    shuffled = times[np.random.default_rng(0).permutation(len(times))]
    for margin in (share * (highs - lows) for share in _MARGINS):
        ends = (tuple(one.tolist()) for one in (lows - margin, highs + margin))
        season = replace(tight, lows=next(ends), highs=next(ends))
        seen, mixed = (season.distances(values, one) > 0 for one in (times, shuffled))
        if seen.mean() <= _MOST_OUTSIDE or support.is_exact(seen, timed.people):
            is_evident = support.evidence(seen.sum(), mixed.sum()) >= support.evidence_needed(1)
            return {season: mixed} if is_evident and mixed.sum() >= _CONTRAST * seen.sum() else {}
    return {}
