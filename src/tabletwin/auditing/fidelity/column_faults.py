"""The ways in which one column can be wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.evidence.counters import ColumnCounts
from tabletwin.auditing.fidelity.histograms import HistogramDistances
from tabletwin.auditing.results import Area, Finding
from tabletwin.auditing.thresholds import ALPHA, NEVER_ALPHA, Threshold
from tabletwin.auditing.wording import condition, percent, real_rows_that_do, rows_of
from tabletwin.privacy.holders import category_holders
from tabletwin.stats.divergences import shares
from tabletwin.stats.significance import Rate
from tabletwin.tables.encoded import Feature
from tabletwin.wording import listed

_MOVED = Threshold(0.03, 0.15)
_GAP_RATE = Threshold(0.02, 0.15)
_IMPOSSIBLE = Threshold(0.001, 0.01)
_OUT_OF_RANGE = Threshold(0.004, 0.05)
_LOST_LABELS = Threshold(0.001, 0.1)
_LOST_TAIL = Threshold(0.005, 0.1)
_PILE = Threshold(0.02)


@dataclass(frozen=True)
class ColumnCase:
    evidence: Evidence
    place: int
    real: ColumnCounts
    synthetic: ColumnCounts
    comparison: HistogramDistances

    @property
    def feature(self) -> Feature:
        return self.evidence.encoding.features[self.place]

    @property
    def chart(self) -> str:
        return f"column-{self.place}"

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The real and the synthetic values, without gaps and clipped to the safe range."""
        views = self.evidence.real, self.evidence.synthetic
        real, synthetic = (view.protected.values[:, self.place] for view in views)
        return real[~np.isnan(real)], synthetic[~np.isnan(synthetic)]

    def findings(self) -> list[Finding]:
        found = [*self._gaps(), *self._foreign()]
        found += self._lost_labels() if self.feature.is_categorical else self._lost_tails()
        # Findings that account for the difference say it better than a general one.
        explained = sum(one.rows for one in found) / self.evidence.synthetic.rows
        if found and self.comparison.moved - explained < _MOVED.warn:
            return found
        return found + (list(self._moved()) or list(self._piles()))

    def _rates(self, real: float, synthetic: float) -> tuple[Rate, Rate]:
        one, other = self.evidence.real, self.evidence.synthetic
        return Rate(real, one.rows, one.design_effect), Rate(
            synthetic, other.rows, other.design_effect
        )

    def _real_rows(self, count: float, holds: Callable[[np.ndarray], np.ndarray]) -> str:
        real = self.evidence.real
        people = real.people[holds(real.encoded.values[:, self.place])]
        return real_rows_that_do(count, real.rows, people)

    def _found(
        self,
        code: str,
        area: Area,
        size: Threshold,
        share: float,
        p: float,
        text: str,
        alpha: float = ALPHA,
    ) -> Iterator[Finding]:
        if severity := size.judge(share, p, len(self.evidence.encoding.features), alpha):
            rows = round(share * self.evidence.synthetic.rows)
            yield Finding(code, area, severity, (self.feature.name,), rows, text, self.chart)

    def _gaps(self) -> Iterator[Finding]:
        real, synthetic = self._rates(self.real.histogram[-1], self.synthetic.histogram[-1])
        name, rows = self.feature.name, rows_of(synthetic.hits, int(synthetic.rows))
        if unreadable := self.evidence.synthetic.table.unreadable.get(name, 0):
            own = self.evidence.real.table.unreadable.get(name, 0)
            usual, seen = self._rates(own, unreadable)
            text = (
                f"{rows_of(unreadable, int(seen.rows))} have a value of {name} that is no "
                f"{self.feature.kind}; correct or drop them."
            )
            if found := list(
                self._found(
                    "unreadable-values",
                    Area.VALIDITY,
                    _IMPOSSIBLE,
                    seen.share,
                    seen.above(usual),
                    text,
                )
            ):
                yield from found
                return
        if not real.hits:
            text = f"{rows} have no {name}, which no real row lacks; fill or drop them."
            p = synthetic.above(real)
            yield from self._found(
                "invented-gaps", Area.VALIDITY, _IMPOSSIBLE, synthetic.share, p, text, NEVER_ALPHA
            )
            return
        text = (
            f"{rows} have no {name}, where {self._real_rows(real.hits, np.isnan)}; "
            "have the generator learn the gaps too."
        )
        p = 2 * min(synthetic.above(real), real.above(synthetic))
        yield from self._found(
            "gap-rate", Area.FIDELITY, _GAP_RATE, abs(synthetic.share - real.share), p, text
        )

    def _foreign(self) -> Iterator[Finding]:
        name, view = self.feature.name, self.evidence.real
        if not self.synthetic.foreign:
            return
        rows = rows_of(self.synthetic.foreign, self.evidence.synthetic.rows)
        # A fresh row has a new label as often as a real row has one that is its own (Good-Turing).
        own = (
            _rows_with_own_label(self.evidence, name)
            if self.feature.is_categorical
            else 2 * view.design_effect
        )
        real, synthetic = self._rates(own * view.rows / len(view), self.synthetic.foreign)
        real = real._replace(hits=max(real.hits, self.real.foreign))
        if synthetic.share < 2 * real.share:
            return
        p = synthetic.above(real)
        if self.feature.is_categorical:
            text = (
                f"{rows} have a value of {name} that no real row has; map these labels to real "
                "ones or drop the rows."
            )
            yield from self._found(
                "unknown-labels", Area.VALIDITY, _IMPOSSIBLE, synthetic.share, p, text
            )
        else:
            text = (
                f"{rows} have a value of {name} outside the range of the real values; check its "
                "unit, or keep it in range."
            )
            yield from self._found(
                "out-of-range", Area.VALIDITY, _OUT_OF_RANGE, synthetic.share, p, text
            )

    def _lost_labels(self) -> Iterator[Finding]:
        lost, chances = [], []
        tests = max(len(self.real.labels), 1)
        for code in np.flatnonzero(self.synthetic.labels == 0)[:1000]:
            real, synthetic = self._rates(self.real.labels[code], 0)
            if (p := real.above(synthetic) * tests) * len(self.evidence.encoding.features) >= ALPHA:
                break
            lost.append(code)
            chances.append(p)
        if lost:
            held, view = self.real.labels[lost].sum(), self.evidence.real
            labels = listed([self.feature.categories[code] for code in lost])
            text = (
                f"No row has {self.feature.name} = {labels}, which {rows_of(held, view.rows)} of "
                "the real table have; use a generator that keeps small groups."
            )
            yield from self._found(
                "lost-labels", Area.FIDELITY, _LOST_LABELS, held / view.rows, min(chances), text
            )

    def _lost_tails(self) -> Iterator[Finding]:
        real, synthetic = self.numbers
        if not len(real) or not len(synthetic):
            return
        design_effects = [
            len(view) / view.effective for view in (self.evidence.real, self.evidence.synthetic)
        ]
        for end, beyond in (
            ("lowest", real < synthetic.min()),
            ("highest", real > synthetic.max()),
        ):
            lost = Rate(beyond.sum(), len(real), design_effects[0])
            p = 2 * lost.above(Rate(0, len(synthetic), design_effects[1]))
            text = (
                f"{self.feature.name} never reaches the {end} {percent(lost.share)} of its real "
                f"values ({lost.hits:,} rows); check for clipping or a changed scale."
            )
            yield from self._found("lost-tail", Area.FIDELITY, _LOST_TAIL, lost.share, p, text)

    def _piles(self) -> Iterator[Finding]:
        for end, word in enumerate(("lowest", "highest")):
            real, synthetic = self._rates(self.real.at_bounds[end], self.synthetic.at_bounds[end])
            if real.hits and synthetic.share > 2 * real.share:
                beyond = partial(
                    (np.greater_equal, np.less_equal)[end],
                    self.evidence.encoding.safe[self.place, end],
                )
                text = (
                    f"{rows_of(synthetic.hits, int(synthetic.rows))} pile up at the {word} values "
                    f"of {self.feature.name}, where "
                    f"{self._real_rows(real.hits, beyond)}; redraw values that are out "
                    "of range, not clip them."
                )
                excess, p = synthetic.share - real.share, 2 * synthetic.above(real)
                yield from self._found("pile-at-bound", Area.FIDELITY, _PILE, excess, p, text)

    def _moved(self) -> Iterator[Finding]:
        moved, total = self.comparison.moved, self.evidence.synthetic.rows
        if _MOVED.severity(moved):
            text = (
                f"{self.feature.name} is distributed differently, by about "
                f"{rows_of(moved * total, total)} (for example, {self._difference()}); do not "
                "rely on its figures, or refit the generator."
            )
            yield from self._found(
                "shifted-column", Area.FIDELITY, _MOVED, moved, self.comparison.p, text
            )

    def _difference(self) -> str:
        """Describe the label that differs most, or the cut below which the shares do."""
        real, synthetic = shares(self.real.histogram), shares(self.synthetic.histogram)
        cells = self.evidence.encoding.fine.cells[self.place]
        first = last = int(np.abs(real - synthetic).argmax())
        if cells.cuts is not None and len(cells.cuts):
            below = np.abs(np.cumsum(real - synthetic)[:-2])
            if below.max() > abs(real[last] - synthetic[last]):
                first, last = 0, int(below.argmax())
        run = slice(first, last + 1)
        real_rows = self._real_rows(
            self.real.histogram[run].sum(),
            lambda values: np.isin(cells.of(values), range(first, last + 1)),
        )
        return (
            f"{percent(synthetic[run].sum())} have {condition(self.feature, cells, first, last)}, "
            f"where {real_rows}"
        )


def _rows_with_own_label(evidence: Evidence, name: str) -> int:
    """Count the real rows whose label nobody else has."""
    labels = evidence.real.table.frame[name]
    own = category_holders(labels, evidence.real.people).filter(pl.col("holders") == 1)["label"]
    return int(labels.is_in(own.implode()).sum())
