"""A timestamp as its week, weekday and time of day; a price as its whole part and its ending."""

from dataclasses import dataclass, replace

import numpy as np

from tabletwin.privacy.histogram import HEAPS, Quantiles, heaping_between
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.dials import LEAST_DEPARTURE, Dial, departure, dials, is_spanned
from tabletwin.rules.steps import coarse_quantiles
from tabletwin.rules.support import some_rows
from tabletwin.stats.counts import joint_counts, mutual_information
from tabletwin.stats.divergences import kl
from tabletwin.stats.normal_scores import level_spans
from tabletwin.synthesis.parts.composition import Columns, Split, Splitter
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cycles import HOUR, MONTH, WEEK, Cycle
from tabletwin.tables.values.precision import DAY

_SCREENED_ROWS, _MOST_DEPTH = 10_000, 3
# An even cycle is still worth a part if it tells this many nats about another column.
_LEAST_INFORMATION = 0.03
_BINS, _MOST_COMPARED = 6, 100


@dataclass(frozen=True)
class CyclesAndPhase(Split):
    tag = "cycle"
    cycle: Cycle
    bounds: tuple[float, float]
    # For the rows that were drawn with a cycle and no phase.
    phases: Quantiles

    def split(self, columns: Columns, rng: np.random.Generator) -> list[np.ndarray]:
        cycles, phases = self.cycle.split(columns[self.whole.name])
        return [cycles * self.parts[0].step, self.parts[1].rounded(phases)]

    def join(self, columns: Columns, rng: np.random.Generator) -> np.ndarray:
        starts, phases = (columns[part.name] for part in self.parts)
        phases = np.where(np.isnan(phases), self.phases.at(rng.random(len(phases))), phases)
        cycles, phases = np.rint(starts / self.parts[0].step), self.parts[1].rounded(phases)
        # The first and the last cycle are only partly within the bounds.
        (low, high), values = self.bounds, self.whole.rounded(self.cycle.join(cycles, phases))
        inwards = 1 * (values < low) - (values > high)
        return self.whole.rounded(self.cycle.join(cycles + inwards, phases)).clip(low, high)


def split_cycles(splitter: Splitter, names: list[str], keeps_heaping: bool) -> None:
    """Split the columns, and then their parts, where a generator would lose a cycle."""
    for _ in range(_MOST_DEPTH):
        sample, parts = some_rows(splitter.table, _SCREENED_ROWS), list[str]()
        for name in names:
            if cycle := _lost_cycle(sample, name, keeps_heaping):
                splitter.add(_learn(splitter, name, cycle))
                parts += [part.name for part in splitter.splits[-1].parts]
        names = parts


def _learn(splitter: Splitter, name: str, cycle: Cycle) -> CyclesAndPhase:
    table, whole = splitter.table, splitter.table.feature(name)
    # Days stay dates, so that they can be split into weeks in their turn.
    is_counted = bool(cycle.zone) and cycle.length > DAY
    own = Kind.DATETIME if cycle.zone else Kind.NUMBER
    kind, step = (Kind.NUMBER, 1.0) if is_counted else (own, float(f"{cycle.length:.12g}"))
    starts = Feature(splitter.name(f"{name} in whole cycles"), kind, step)
    phase = Feature(splitter.name(f"phase of {name}"), own, whole.step)
    phases = RealNumbers.of(phase, phase.rounded(cycle.split(table[name])[1]), table.people)
    bounds = RealNumbers.in_table(table, name).bounds
    return CyclesAndPhase(whole, (starts, phase), cycle, bounds, coarse_quantiles(phases))


def _lost_cycle(table: Encoded, name: str, keeps_heaping: bool) -> Cycle | None:
    feature = table.feature(name)
    if not (candidates := _candidates(feature, table[name])):
        return None
    is_time = bool(candidates[0].cycle.zone)
    numbers = RealNumbers.in_table(table, name).without_repeats()
    candidates = [one for one in candidates if is_spanned(one.cycle, numbers.distinct, least=2)]
    # Most columns end here, which spares them a histogram.
    uneven = [one for one in candidates if departure(one.counts(numbers.values)) >= LEAST_DEPARTURE]
    if not is_time:
        # A few common values make any ending common. People's habits show in the others too.
        uneven = [one for one in uneven if departure(one.counts(numbers.distinct)) > 0]
    drawn = _as_drawn(numbers, keeps_heaping) if uneven else numbers.values
    lost = {one: departure(one.counts(numbers.values), one.counts(drawn)) for one in uneven}
    lost = {one: size for one, size in lost.items() if size >= LEAST_DEPARTURE}
    if not is_time:
        # The shortest ending that holds about all there is to gain.
        gains = {one: _gain(one.counts(numbers.values), one.counts(drawn)) for one in lost}
        return next((one.cycle for one in lost if gains[one] >= 0.85 * max(gains.values())), None)
    lengths = {one.cycle.length for one in lost}
    lengths |= {one.cycle.length for one in candidates if _informs(one, table, name, numbers)}
    # A time of day holds its minutes, and costs one part where the two apart would cost two.
    lengths |= {DAY} if HOUR in lengths else set()
    ranked = sorted(candidates, key=lambda one: (one.cycle.length != DAY, -lost.get(one, 0)))
    return next((one.cycle for one in ranked if one.cycle.length in lengths), None)


def _candidates(feature: Feature, values: np.ndarray) -> list[Dial]:
    found = dials(feature, values)
    if not found or found[0].cycle.zone:
        return [one for one in found if (one.cycle.length, one.grain) != (WEEK, HOUR)]
    lengths = (7, 10, 100, 1000) if feature.step == 1 else (10, 100, 1000)
    cycles = (Cycle(steps * feature.step, feature.step) for steps in lengths)
    return [Dial("ending", cycle, feature.step) for cycle in cycles]


def _gain(real: np.ndarray, drawn: np.ndarray) -> float:
    """The divergence in nats, less what chance gives."""
    return max(kl(real, drawn) - np.count_nonzero(real) / real.sum(), 0.0)


def _as_drawn(numbers: RealNumbers, keeps_heaping: bool) -> np.ndarray:
    """Draw values as a generator does that is given the column whole."""
    rng, step = np.random.default_rng(0), numbers.feature.step
    quantiles = Quantiles.learn(replace(numbers, feature=replace(numbers.feature, period=None)))
    drawn = quantiles.at(rng.random(4 * len(numbers.values)))
    if keeps_heaping:
        shares = heaping_between(numbers, quantiles.points)
        grains = step * HEAPS[rng.choice(len(shares), len(drawn), p=shares)]
        drawn = np.where(np.isin(drawn, quantiles.points), drawn, np.rint(drawn / grains) * grains)
    return numbers.feature.rounded(drawn)


def _informs(dial: Dial, table: Encoded, name: str, numbers: RealNumbers) -> bool:
    """Whether the hour or the weekday goes with another column, as temperature does."""
    if dial.cycle.length in (MONTH, HOUR) or dial.grain < HOUR:
        return False
    if not is_spanned(dial.cycle, numbers.distinct, least=8):
        return False
    table = table.take(~np.isnan(table[name]))
    cells = dial.cells(table[name])
    # Rows of one moment are alike for reasons of their own, so only moments count.
    chance = 3 * dial.size * _BINS / len(numbers.distinct) / 2
    others = [one.name for one in table.features if one.kind is not Kind.DATETIME]
    for other in others[:_MOST_COMPARED]:
        bins = (np.mean(level_spans(table[other]), axis=0) * _BINS).astype(int)
        information = mutual_information(joint_counts(cells, dial.size, bins, _BINS))
        if information >= max(_LEAST_INFORMATION, chance):
            return True
    return False
