"""The study's own regressions, fitted to the real and to the synthetic rows."""

from functools import cached_property, partial

import numpy as np

from tabletwin.analysis.formula import NO_ROWS, Analysis, Estimates
from tabletwin.analysis.models import Family
from tabletwin.auditing import thresholds
from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.results import (
    Area,
    DetailTable,
    Figure,
    Finding,
    ForestPlot,
    Inconclusive,
    Output,
    Percentage,
    Severity,
)
from tabletwin.auditing.utility.arms import Arms, baseline_table, figures, survival_curves
from tabletwin.auditing.utility.conclusions import Conclusion, TermComparison
from tabletwin.auditing.verdicts import condensed
from tabletwin.stats.significance import Z95
from tabletwin.tables.encoded import Encoded
from tabletwin.wording import counted, listed, quoted

TITLE = "The study's analyses"
ABOUT = "Fits each given formula to both tables, and says whether every conclusion is the same."
AREAS = (Area.UTILITY,)

_ROWS, _COX_ROWS, _CELLS = 250_000, 50_000, 10_000_000
_MEASURES = {
    Family.LINEAR: "coefficient",
    Family.LOGISTIC: "odds ratio",
    Family.COX: "hazard ratio",
}
_HIDDEN = "hidden (too few people)"
_CHANGES = {
    Conclusion.LOST: (thresholds.LOST_CONCLUSION, "is lost"),
    Conclusion.FLIPPED: (thresholds.FLIPPED_CONCLUSION, "is reversed"),
    Conclusion.INVENTED: (thresholds.INVENTED_CONCLUSION, "is invented"),
    Conclusion.SAME: (thresholds.RESIZED_EFFECT, "has another size"),
}


def run(evidence: Evidence) -> Output:
    analyses, described = evidence.reference.analyses, set()
    for number, analysis in enumerate(analyses):
        if absent := [name for name in analysis.columns if name not in evidence.names]:
            yield Inconclusive(f"{analysis.formula}: the synthetic table lacks {quoted(absent)}.")
            continue
        yield from _AnalysisStudy(evidence, analysis, f"forest-{number}").assess()
        tables = evidence.real.encoded, evidence.synthetic.encoded
        arms = Arms.learn(analysis, tables[0])
        if (curves := (arms.by, analysis.time, analysis.outcome)) not in described:
            yield from survival_curves(f"survival-{number}", analysis, arms, *tables)
        if arms.by not in described:
            yield baseline_table(analysis, arms, *tables)
        described |= {curves, arms.by}


class _AnalysisStudy:
    """One formula on both tables. The intercept is no conclusion, and is left out."""

    def __init__(self, evidence: Evidence, analysis: Analysis, chart: str) -> None:
        self.evidence, self.analysis, self.chart = evidence, analysis, chart
        self.measure = _MEASURES[analysis.family]
        self.real, self.real_shown = evidence.shared(analysis, partial(self._fit, evidence.real))
        self.synthetic, self.synthetic_shown = self._fit(evidence.synthetic)
        self.indices = [
            j
            for j, term in enumerate(analysis.regressors)
            if term.factors and self.real.reasons[j] != NO_ROWS
        ]
        self.terms = [analysis.terms[j] for j in self.indices]
        factors = [analysis.regressors[j].factors for j in self.indices]
        # A study's exposure is written first.
        self.is_exposure = [one == factors[0] for one in factors]
        self.is_shown = (self.real_shown & self.synthetic_shown)[self.indices]
        self.compared = TermComparison.of(self.real, self.synthetic, self.indices)
        self.conclusions = [Conclusion(word) for word in self.compared.conclusions]

    def assess(self) -> Output:
        formula = self.analysis.formula
        for side, found in (("real", self.real), ("synthetic", self.synthetic)):
            if not found.is_known[self.indices].any():
                why = listed(dict.fromkeys(found.reasons[j] for j in self.indices)) or NO_ROWS
                yield Inconclusive(f"{formula} cannot be fitted to the {side} rows: {why}.")
                return
        yield from self._figures()
        yield self._forest_plot()
        yield self._table()
        findings, doubted = [], []
        is_clear = np.abs(self.compared.real) >= thresholds.CLEAR_Z * self.compared.real_errors
        for k, conclusion in enumerate(self.conclusions):
            is_open = self.is_exposure[k] and conclusion is Conclusion.UNKNOWN
            if finding := self._finding(k):
                findings.append(finding)
            elif is_open or (is_clear[k] and conclusion is not Conclusion.SAME):
                doubted.append(self.terms[k])
        yield from condensed(findings)
        if doubted:
            yield Inconclusive(
                f"{formula}: the synthetic rows do not confirm the real result for "
                f"{listed(doubted)}, and there are too few rows to tell a fault from chance."
            )

    def _fit(self, view: TableView) -> tuple[Estimates, np.ndarray]:
        table = self._rows(view)
        return self.analysis.estimate(table), self.analysis.may_be_shown(table)

    def _rows(self, view: TableView) -> Encoded:
        most = _COX_ROWS if self.analysis.time else _ROWS
        rows = view.sample(
            min(most, _CELLS // len(self.analysis.terms)), self.evidence.rng("analyses")
        )
        return view.encoded.select(self.analysis.columns).take(np.sort(rows))

    def _figures(self) -> Output:
        formula, compared = self.analysis.formula, self.compared
        fresh = compared.fresh(self.evidence.rng("conclusions"))
        is_known = ~np.isnan(compared.shifts)
        if not is_known.any():
            return
        counts = {word: self.conclusions.count(word) for word in Conclusion}
        same = counts.pop(Conclusion.SAME)
        words = [f"the same conclusion for {same} of {counted(len(self.terms), 'term')}"]
        words += [f"{count} {word}" for word, count in counts.items() if count]
        usual = np.mean(fresh.conclusions[:, is_known] == Conclusion.SAME)
        name, share = f"Same conclusions: {formula}", same / is_known.sum()
        yield Percentage("same-conclusions", name, share, usual, ", ".join(words), None, (formula,))
        if not (is_shown := is_known & self.is_shown).any():
            return
        shifts = np.where(is_shown, np.abs(compared.shifts), np.nan)
        usual = np.median(np.abs(fresh.shifts[:, is_shown]).max(1))
        name = f"Largest difference: {formula}"
        meaning = (
            f"in real standard errors, for {self.terms[np.nanargmax(shifts)]}; fitted to "
            f"{self.real.rows:,} real and {self.synthetic.rows:,} synthetic complete rows"
        )
        largest = round(np.nanmax(shifts), 2)
        yield Figure("largest-difference", name, largest, usual, meaning, None, (formula,))

    def _intervals(self, side: str) -> np.ndarray:
        """Return each coefficient with the ends of its 95% interval; NaN if it may not be shown."""
        values, errors = (getattr(self.compared, name) for name in (side, f"{side}_errors"))
        is_shown = getattr(self, f"{side}_shown")[self.indices] & ~np.isnan(errors)
        ends = np.column_stack([values, values - Z95 * errors, values + Z95 * errors])
        return np.where(is_shown[:, None], ends, np.nan)

    def _as_measure(self, values: np.ndarray) -> np.ndarray:
        return values if self.analysis.family is Family.LINEAR else np.exp(values)

    def _in_words(self, side: str, k: int) -> str:
        j, ends = self.indices[k], self._as_measure(self._intervals(side)[k])
        if not getattr(self, f"{side}_shown")[j]:
            return _HIDDEN
        if reason := getattr(self, side).reasons[j]:
            return reason
        # Enough figures to tell the interval's ends apart.
        digits = int(np.nan_to_num(np.log10(abs(ends[0]) / np.ptp(ends)) + 2.5).clip(3, 9))
        value, low, high = (figures(end, digits) for end in ends)
        return f"{value} ({low} to {high})"

    @cached_property
    def _units(self) -> np.ndarray:
        """A number's effect is drawn per power of ten near its spread, to share one axis."""
        x = self.analysis.design(self._rows(self.evidence.real))[1].x[:, self.indices]
        spreads = x.clip(*np.quantile(x, [0.05, 0.95], axis=0)).std(0)
        units = 10 ** np.round(np.log10(np.where(spreads > 0, spreads, 1)))
        units[np.isin(x, (0, 1)).all(0)] = 1
        return units

    def _label(self, k: int) -> str:
        unit = self._units[k]
        return self.terms[k] if unit == 1 else f"{self.terms[k]}, per {figures(unit)}"

    def _forest_plot(self) -> ForestPlot:
        labels = [self._label(k) for k in range(len(self.terms))]
        series = {
            side: self._as_measure(self._intervals(side) * self._units[:, None])
            for side in ("real", "synthetic")
        }
        is_ratio = self.analysis.family is not Family.LINEAR
        title = self.analysis.formula
        return ForestPlot(
            self.chart, title, labels, series, self.conclusions, self.measure, is_ratio
        )

    def _table(self) -> DetailTable:
        shifts = np.where(self.is_shown, self.compared.shifts.round(2), np.nan)
        rows = [
            (term, self._in_words("real", k), self._in_words("synthetic", k), shifts[k], word)
            for k, (term, word) in enumerate(zip(self.terms, self.conclusions, strict=True))
        ]
        header = "term", "real", "synthetic", "difference (real SE)", "conclusion"
        outcome = self.analysis.outcome.name
        title = f"{self.analysis.formula}: {self.measure}s for {outcome}, with 95% intervals"
        return DetailTable(title, header, rows)

    def _finding(self, k: int) -> Finding | None:
        conclusion, compared = self.conclusions[k], self.compared
        if conclusion not in _CHANGES:
            return None
        # Half of the false-alarm rate goes to the exposures, and half to all other terms.
        tests = (
            2 * len(self.evidence.reference.analyses) * self.is_exposure.count(self.is_exposure[k])
        )
        threshold, change = _CHANGES[conclusion]
        size, p = abs(compared.shifts[k]), compared.p_values[k]
        if conclusion is Conclusion.SAME:
            ours, theirs = compared.real[k], compared.synthetic[k]
            size = abs(theirs - ours) / max(abs(ours), abs(theirs))
        severity = threshold.severity(size, p, tests)
        if not severity and conclusion is not Conclusion.SAME:
            is_likely = threshold.severity(size, p, tests, thresholds.CONCLUSION_ALPHA)
            is_flipped = conclusion is Conclusion.FLIPPED
            severity = Severity.FAIL if is_flipped else Severity.WARN if is_likely else None
        if not severity:
            return None
        text = (
            f"In {self.analysis.formula}, the effect of {self.terms[k]} {change}: its "
            f"{self.measure} is {self._in_words('synthetic', k)}, against "
            f"{self._in_words('real', k)} in the real table; do not draw this conclusion from "
            "the table, or draw it again with `tabletwin synth --analysis`."
        )
        factors = self.analysis.regressors[self.indices[k]].factors
        columns = dict.fromkeys(one.column for one in (self.analysis.outcome, *factors))
        rows, place = self.synthetic.rows, [self._label(k)]
        return threshold.finding(severity, columns, rows, text, self.chart, place)
