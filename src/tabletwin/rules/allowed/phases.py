"""A column keeps to part of a cycle: working days, opening hours, price endings, 0 to 59."""

from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared, most_rows_of_few
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules import support
from tabletwin.rules.allowed.base import AllowedValues, borderline_rows, nearest_of
from tabletwin.rules.dials import Dial, dials, is_spanned
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.values.cycles import HOUR, WEEK

_MOST_DISTINCT = 2000
# Rows with rare phases are lost to the twin, so a rule may leave out only this share.
_MOST_RARE = 0.01
# A number keeps to a pattern if it has at most so many of 7 weekdays, 10 digits or 100 endings.
_MOST_DIGITS = {7: 6, 10: 6, 100: 9}
# Quiet hours are not closed ones: an even spread must fill them this many times as well.
_CONTRAST = 50
_MONTHS = tuple(range(1, 13))


@dataclass(frozen=True)
class Phases(AllowedValues):
    tag = "phases"
    dial: Dial
    cells: tuple[int, ...]

    @property
    def text(self) -> str:
        if (self.dial.cycle.length, self.dial.grain) == (WEEK, HOUR):
            return f"{self.column} keeps to each weekday's own hours"
        return f"the {self.dial.name} of {self.column} is always {self.dial.listed(self.cells)}"

    def refuses(self, values: np.ndarray) -> np.ndarray:
        marks = ~np.isnan(values)
        marks[marks] = ~np.isin(self.dial.cells(values), self.cells)
        return marks

    def broken(self, table: Encoded) -> np.ndarray:
        return self.refuses(table[self.column])

    def luck(self, real: Encoded) -> float:
        return 1 + borderline_rows(*_tally(self.dial, RealNumbers.in_table(real, self.column)))

    def nearest(self, table: Encoded, rng: np.random.Generator, is_end: bool) -> np.ndarray:
        cycle, size, values = self.dial.cycle, self.dial.size, table[self.column]
        allowed = (np.array([[-size], [0], [size]]) + self.cells).ravel()
        own, (cycles, phases) = self.dial.cells(values), cycle.split(values)
        ties = rng.uniform(-0.1, 0.1, len(own))
        due = allowed[np.searchsorted(allowed, own) if is_end else nearest_of(allowed, own + ties)]
        return cycle.join(cycles + due // size, phases + (due % size - own) * self.dial.grain)


def search(numbers: RealNumbers) -> list[Phases]:
    """Each rule must forbid much that the earlier ones allow. A repeated value counts once."""
    distinct = numbers.distinct[:: len(numbers.distinct) // _MOST_DISTINCT + 1]
    candidates, rng = dials(numbers.feature, distinct), np.random.default_rng(0)
    found: list[Phases] = []
    # A few people's exceptions go uncounted. Among a wide table's digits, that would find rules.
    uncounted = most_rows_of_few(np.arange(len(distinct))) * len(distinct) / len(numbers.values)
    for dial in (one for one in candidates if is_spanned(one.cycle, distinct, least=2)):
        shared = np.flatnonzero(is_shared(_tally(dial, numbers)[1]))
        is_brief = bool(dial.cycle.zone) or len(shared) <= _MOST_DIGITS[dial.size]
        options = [shared] * (is_brief and is_spanned(dial.cycle, distinct))
        # As in 202407. Few rows leave some month rare, which is no reason to forbid it.
        options += [np.array(_MONTHS)] * (dial.size == 100 and dial.grain == 1)
        for cells in options[::-1]:
            rule = Phases(numbers.feature.name, dial, tuple(cells.tolist()))
            rare = numbers.shared_rows(rule.refuses(numbers.distinct))
            if len(cells) in (0, dial.size) or rare > _MOST_RARE * len(numbers.values):
                continue
            # One common value, such as zero, among many rare ones is no pattern.
            if rule.refuses(distinct).mean() > 0.5:
                continue
            chance = np.tile(distinct, _MOST_DISTINCT // len(distinct))
            chance = chance + dial.cycle.length * rng.random(len(chance))
            for earlier in found:
                chance = chance[~earlier.refuses(chance)]
            share = rule.refuses(chance).sum() / max(len(chance), 1)
            seen = int(rule.refuses(distinct).sum()) if rare else 0
            if _is_clear(seen, uncounted, share, len(distinct), len(cells), dial):
                found.append(rule)
                break
    return found


def _tally(dial: Dial, numbers: RealNumbers) -> tuple[np.ndarray, np.ndarray]:
    cells = np.repeat(dial.cells(numbers.distinct), numbers.counts)
    return np.bincount(cells, minlength=dial.size), count_holders(cells, dial.size, numbers.people)


def _is_clear(
    seen: float, uncounted: float, share: float, distinct: int, allowed: int, dial: Dial
) -> bool:
    """Whether so few `distinct` values lie in a `share` of the cycle, allowing for its choice."""
    choices = min(allowed, dial.size - allowed) * np.log(dial.size)
    # Where none is seen, this makes the evidence the binomial one.
    expected = -distinct * np.log1p(-min(share, 0.99))
    is_few = share >= 0.05 and _CONTRAST * seen <= share * distinct
    seen = seen if dial.cycle.zone else max(seen, uncounted)
    return bool(is_few and support.evidence(seen, expected) >= min(choices, 20) + 8)
