"""The ways in which one column can be wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from tabletwin.auditing import thresholds
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.evidence.counters import ColumnCounts
from tabletwin.auditing.fidelity.column_axis import ColumnAxis
from tabletwin.auditing.fidelity.histograms import HistogramDistances
from tabletwin.auditing.results import FaultBound, Finding
from tabletwin.auditing.thresholds import ALPHA, NEVER_ALPHA, Threshold
from tabletwin.auditing.wording import condition, percent, real_rows_that_do, rows_of
from tabletwin.privacy.holders import category_holders
from tabletwin.stats.divergences import shares
from tabletwin.stats.significance import Rate, upper_limit
from tabletwin.tables.encoded import Feature
from tabletwin.wording import listed

# Where a fault lies, as ranges of encoded values.
Place = list[tuple[float, float]]
_MISSING: Place = [(np.nan, np.nan)]


@dataclass(frozen=True)
class ColumnComparison:
    evidence: Evidence
    index: int
    real: ColumnCounts
    synthetic: ColumnCounts
    distances: HistogramDistances

    @property
    def feature(self) -> Feature:
        return self.evidence.encoding.features[self.index]

    @property
    def chart(self) -> str:
        return f"column-{self.index}"

    @cached_property
    def axis(self) -> ColumnAxis:
        changes = np.abs(shares(self.real.histogram) - shares(self.synthetic.histogram))
        return ColumnAxis.of(self.evidence, self.index, changes)

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The real and the synthetic values that are present, capped at the bounds."""
        views = self.evidence.real, self.evidence.synthetic
        real, synthetic = (view.protected.values[:, self.index] for view in views)
        return real[~np.isnan(real)], synthetic[~np.isnan(synthetic)]

    def findings(self) -> list[Finding]:
        found = [*(self._unreadable() or self._missing()), *self._unseen()]
        found += self._lost_categories() if self.feature.is_categorical else self._lost_tails()
        # Findings that account for the difference say it better than a general one.
        explained = sum(one.rows for one in found) / self.evidence.synthetic.rows
        if found and self.distances.excess - explained < thresholds.SHIFTED_COLUMN.warn:
            return found
        return found + (self._shifted() or [*self._piles(), *self._rare_shares()])

    def bounds(self) -> Iterator[FaultBound]:
        name, distances = self.feature.name, self.distances
        fault = f"a shift of up to {percent(distances.most_excess)} in the distribution of {name}"
        yield thresholds.SHIFTED_COLUMN.bound(
            [name], distances.excess, distances.most_excess, fault
        )
        usual, rate = self._unreadable_rates
        rows = f"rows with an unreadable {name}"
        yield thresholds.UNREADABLE_VALUES.rate_bound([name], rate, usual, rows)
        threshold, usual, rate = self._unseen_rates
        yield threshold.rate_bound([name], rate, usual, f"rows with an impossible {name}")
        usual, rate = self._rates(self.real.histogram[-1], self.synthetic.histogram[-1])
        if usual.hits:
            change = abs(rate.share - usual.share)
            upper = upper_limit(change, np.sqrt(rate.variance + usual.variance))
            fault = f"a change of up to {percent(upper)} in the share of rows with no {name}"
            yield thresholds.MISSING_RATE.bound([name], change, upper, fault)
        else:
            rows = f"rows that wrongly lack {name}"
            yield thresholds.INVENTED_MISSING.rate_bound([name], rate, usual, rows)
        real, none = self.evidence.real, self.evidence.synthetic.rate(0)
        if self.feature.is_categorical:
            lost = real.rate(self.real.categories[self.synthetic.categories == 0].sum())
            rows = f"real rows with a lost category of {name}"
            yield thresholds.LOST_CATEGORIES.rate_bound([name], lost, none, rows)
        for end, lost in self._tails.items():
            rows = f"{name}'s real values lost at its {end} end"
            yield thresholds.LOST_TAIL.rate_bound([name], lost, none, rows)

    def _rates(self, real: float, synthetic: float) -> tuple[Rate, Rate]:
        return self.evidence.real.rate(real), self.evidence.synthetic.rate(synthetic)

    def _real_rows(self, count: float, holds: Callable[[np.ndarray], np.ndarray]) -> str:
        real = self.evidence.real
        people = real.people[holds(real.encoded.values[:, self.index])]
        return real_rows_that_do(count, real.rows, people)

    def _test(
        self,
        threshold: Threshold,
        share: float,
        p: float,
        text: str,
        place: Place,
        alpha: float = ALPHA,
    ) -> list[Finding]:
        if not (severity := threshold.severity(share, p, len(self.evidence.names), alpha)):
            return []
        labels = dict.fromkeys(label for ends in place for label in self.axis.between(*ends))
        names, rows = [self.feature.name], share * self.evidence.synthetic.rows
        return [threshold.finding(severity, names, rows, text, self.chart, labels)]

    @property
    def _unreadable_rates(self) -> tuple[Rate, Rate]:
        views = self.evidence.real, self.evidence.synthetic
        return self._rates(*(view.table.unreadable.get(self.feature.name, 0) for view in views))

    def _unreadable(self) -> list[Finding]:
        name, (usual, rate) = self.feature.name, self._unreadable_rates
        text = (
            f"{rows_of(rate.hits, rate.rows)} have a value of {name} that is no "
            f"{self.feature.kind}; correct or drop them."
        )
        return self._test(
            thresholds.UNREADABLE_VALUES, rate.share, rate.above(usual), text, _MISSING
        )

    def _missing(self) -> list[Finding]:
        usual, rate = self._rates(self.real.histogram[-1], self.synthetic.histogram[-1])
        text, p = f"{rows_of(rate.hits, rate.rows)} have no {self.feature.name}", rate.above(usual)
        if not usual.hits:
            text += ", which no real row lacks; fill or drop them."
            return self._test(
                thresholds.INVENTED_MISSING, rate.share, p, text, _MISSING, NEVER_ALPHA
            )
        real_rows = self._real_rows(usual.hits, np.isnan)
        text += f", where {real_rows}; do not study its missing values in this table."
        p = rate.differs(usual)
        return self._test(thresholds.MISSING_RATE, abs(rate.share - usual.share), p, text, _MISSING)

    @cached_property
    def _unseen_rates(self) -> tuple[Threshold, Rate, Rate]:
        """A fresh row has a new value as often as a real row has one of its own (Good-Turing)."""
        real = self.evidence.real
        threshold, own = thresholds.OUT_OF_RANGE, 2 * real.design_effect
        if self.feature.is_categorical:
            threshold = thresholds.UNKNOWN_CATEGORIES
            own = self._rows_with_own_category() if self.synthetic.unseen else 0
        expected = max(own * real.rows / len(real), self.real.unseen)
        return threshold, *self._rates(expected, self.synthetic.unseen)

    def _unseen(self) -> list[Finding]:
        name, (threshold, usual, rate) = self.feature.name, self._unseen_rates
        if rate.share < threshold.times * usual.share:
            return []
        fault = "outside the range of the real values; check its unit, or keep it in range"
        if self.feature.is_categorical:
            fault = "that no real row has; map these categories to real ones or drop the rows"
        text = f"{rows_of(rate.hits, rate.rows)} have a value of {name} {fault}."
        return self._test(threshold, rate.share, rate.above(usual), text, self._beyond_real())

    def _beyond_real(self) -> Place:
        """Unknown categories are drawn with the rare ones, and stray numbers at the nearer end."""
        if self.feature.is_categorical:
            return [(self.feature.other, self.feature.other)]
        low, high = self.evidence.encoding.bounds[self.index]
        values = self.evidence.synthetic.encoded.values[:, self.index]
        counts = {-np.inf: (values < low).sum(), np.inf: (values > high).sum()}
        return [(end, end) for end, count in counts.items() if 3 * count > max(counts.values())]

    def _rows_with_own_category(self) -> int:
        """Count the real rows whose category nobody else has."""
        values = self.evidence.real.table.frame[self.feature.name]
        own = category_holders(values, self.evidence.real.people).filter(pl.col("holders") == 1)
        return int(values.is_in(own["category"].implode()).sum())

    def _lost_categories(self) -> list[Finding]:
        counts, real, lost, chances = self.real.categories, self.evidence.real, [], []
        for code in np.flatnonzero(self.synthetic.categories == 0)[:1000]:
            p = real.rate(counts[code]).above(self.evidence.synthetic.rate(0)) * len(counts)
            if p * len(self.evidence.names) >= ALPHA:
                break
            lost.append(code)
            chances.append(p)
        if not lost:
            return []
        held, names = counts[lost].sum(), listed(self.feature.categories[code] for code in lost)
        text = (
            f"No row has {self.feature.name} = {names}, which {rows_of(held, real.rows)} of the "
            "real table have; use a generator that keeps every category."
        )
        place: Place = [(code, code) for code in lost]
        return self._test(thresholds.LOST_CATEGORIES, held / real.rows, min(chances), text, place)

    @cached_property
    def _tails(self) -> dict[str, Rate]:
        """The real values beyond every synthetic one, at each end."""
        if self.feature.is_categorical or not all(map(len, self.numbers)):
            return {}
        (real, synthetic), effect = self.numbers, self.evidence.real.frame_design_effect
        tails = {"lowest": real < synthetic.min(), "highest": real > synthetic.max()}
        return {end: Rate(beyond.sum(), len(real), effect) for end, beyond in tails.items()}

    def _lost_tails(self) -> Iterator[Finding]:
        none = Rate(0, len(self.numbers[1]), self.evidence.synthetic.frame_design_effect)
        for end, lost in self._tails.items():
            text = (
                f"{self.feature.name} never reaches the {end} {percent(lost.share)} of its real "
                f"values ({lost.hits:,} rows); check for clipping or a changed scale."
            )
            drawn, p = self.numbers[1], 2 * lost.above(none)
            tail = (-np.inf, drawn.min()) if end == "lowest" else (drawn.max(), np.inf)
            yield from self._test(thresholds.LOST_TAIL, lost.share, p, text, [tail])

    def _rare_shares(self) -> list[Finding]:
        """Total variation overlooks a rare category that has doubled."""
        # Categories near the threshold are in the real table by luck, and so are left out.
        stable = self.real.categories[: self.evidence.encoding.fine.cells[self.index].size - 2]
        for code, count in enumerate(stable):
            usual, rate = self._rates(count, self.synthetic.categories[code])
            ratio, p = rate.ratio_to(usual)[0], rate.differs(usual) * len(stable)
            severity = thresholds.RARE_SHARE.severity(ratio, p, len(self.evidence.names))
            if severity and rate.hits:
                name, rows = self.feature.name, abs(rate.share - usual.share) * rate.rows
                category = self.feature.categories[code]
                text = (
                    f"{rows_of(rate.hits, rate.rows)} have {name} = {category}, "
                    f"where {percent(usual.share)} of real rows do; do not trust counts of it."
                )
                return [thresholds.RARE_SHARE.finding(severity, [name], rows, text, self.chart)]
        return []

    def _piles(self) -> Iterator[Finding]:
        threshold, bounds = thresholds.PILE_AT_BOUND, self.evidence.encoding.bounds[self.index]
        for end, word in enumerate(("lowest", "highest")):
            usual, rate = self._rates(self.real.at_bounds[end], self.synthetic.at_bounds[end])
            if usual.hits and rate.share > threshold.times * usual.share:
                beyond = partial((np.greater_equal, np.less_equal)[end], bounds[end])
                text = (
                    f"{rows_of(rate.hits, rate.rows)} pile up at the {word} values of "
                    f"{self.feature.name}, where {self._real_rows(usual.hits, beyond)}; redraw "
                    "values that are out of range, not clip them."
                )
                p, place = 2 * rate.above(usual), [(bounds[end], bounds[end])]
                yield from self._test(threshold, rate.share - usual.share, p, text, place)

    def _shifted(self) -> list[Finding]:
        excess, total = self.distances.excess, self.evidence.synthetic.rows
        if not thresholds.SHIFTED_COLUMN.severity(excess):
            return []
        example, place = self._difference()
        text = (
            f"The distribution of {self.feature.name} differs by about "
            f"{rows_of(excess * total, total)} in total variation (for example, "
            f"{example}); do not rely on its figures, or try another generator."
        )
        return self._test(thresholds.SHIFTED_COLUMN, excess, self.distances.p, text, place)

    def _difference(self) -> tuple[str, Place]:
        """Describe the category that differs most, or the cut below which the shares do."""
        real, synthetic = shares(self.real.histogram), shares(self.synthetic.histogram)
        cells = self.evidence.encoding.fine.cells[self.index]
        first = last = int(np.abs(real - synthetic).argmax())
        if cells.cuts is not None and len(cells.cuts):
            below = np.abs(np.cumsum(real - synthetic)[:-2])
            if below.max() > abs(real[last] - synthetic[last]):
                first, last = 0, int(below.argmax())
        run = np.arange(first, last + 1)
        count, words = self.real.histogram[run].sum(), condition(self.feature, cells, first, last)
        real_rows = self._real_rows(count, lambda values: np.isin(cells.of(values), run))
        place: Place = _MISSING if last == cells.size - 1 else [(first, last)]
        if cells.cuts is not None and place is not _MISSING:
            edges = np.r_[-np.inf, cells.cuts, np.inf]
            place = [(edges[first], np.nextafter(edges[last + 1], -np.inf))]
        return f"{percent(synthetic[run].sum())} have {words}, where {real_rows}", place
