"""Each column on its own: histograms on shared bins, gaps, ranges and labels."""

from dataclasses import replace

import numpy as np

from tabletwin.auditing.charts import bars
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.column_faults import ColumnCase
from tabletwin.auditing.fidelity.histograms import MEASURES, HistogramDistances
from tabletwin.auditing.results import Area, Bars, CheckResult, Figure, Finding, Severity, Sheet
from tabletwin.auditing.thresholds import condensed
from tabletwin.auditing.wording import cell_names
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.stats.divergences import ks_and_wasserstein
from tabletwin.tables.bins import Cells
from tabletwin.wording import listed

TITLE = "Columns"
ABOUT = "Compares each column's values, gaps, range and labels with the real column's."
AREAS = (Area.FIDELITY, Area.VALIDITY)

_MOST_CHARTS, _MOST_BARS = 60, 25
_SHAPE_ROWS = 50_000
_EXTRAS = (
    "total variation of a fresh sample",
    "Kolmogorov-Smirnov",
    "Wasserstein, in ranges",
    "coverage",
    "gaps, real",
    "gaps, synthetic",
    "at the bounds, real",
    "at the bounds, synthetic",
)


def run(evidence: Evidence) -> CheckResult:
    cases = column_cases(evidence)
    by_column = {case.place: case.findings() for case in cases}
    cases.sort(key=lambda case: (not by_column[case.place], -case.comparison.moved))
    charted = cases[:_MOST_CHARTS]
    findings = [finding for case in charted for finding in by_column[case.place]]
    findings += [
        replace(one, chart=None) for case in cases[_MOST_CHARTS:] for one in by_column[case.place]
    ]
    header = ("column", *MEASURES, *_EXTRAS)
    rows = tuple(map(_measures, cases))
    varying = [case for case in cases if not _is_flat(case)] or cases
    figures = tuple(
        Figure(
            f"Mean {name}",
            float(np.mean([case.comparison.values[name] for case in varying])),
            float(np.mean([case.comparison.yardsticks[name] for case in varying])),
            f"over the columns; {1 if 'similarity' in name else 0} is identical",
        )
        for name in MEASURES
    )
    notes = []
    if flat := [case.feature.name for case in cases if _is_flat(case)]:
        notes.append(
            f"Shape and coverage are not applicable to constant or empty columns: {listed(flat)}."
        )
    if len(cases) > _MOST_CHARTS:
        notes.append(f"The {_MOST_CHARTS} columns that differ most are drawn.")
    return CheckResult(
        notes=tuple(notes),
        findings=(*_absent(evidence), *condensed(findings)),
        figures=figures,
        sheets=(Sheet("Each column, worst first", header, rows),),
        charts=tuple(map(_chart, charted)),
    )


def column_cases(evidence: Evidence) -> list[ColumnCase]:
    counter, rng = evidence.reference.column_counter, evidence.rng("columns")
    real, synthetic = (
        counter.split(view.count(counter)) for view in (evidence.real, evidence.synthetic)
    )
    design_effects = evidence.real.design_effect, evidence.synthetic.design_effect
    return [
        ColumnCase(
            evidence,
            place,
            a,
            b,
            HistogramDistances.of(a.histogram, b.histogram, design_effects, rng),
        )
        for place, (a, b) in enumerate(zip(real, synthetic, strict=True))
    ]


def _absent(evidence: Evidence) -> list[Finding]:
    if not evidence.absent:
        return []
    absent = evidence.absent
    # Leaving out keys and free text is a usual protection, so it only warns.
    severity = Severity.FAIL if any(column.kind.is_modelled for column in absent) else Severity.WARN
    names, rows = tuple(column.name for column in absent), evidence.synthetic.rows
    text = (
        f"All {rows:,} rows lack {listed(names)}, which the real table has; add what is missing, "
        "or audit a real table without it."
    )
    return [Finding("missing-columns", Area.VALIDITY, severity, names, rows, text)]


def _is_flat(case: ColumnCase) -> bool:
    if case.feature.is_categorical:
        return bool(np.count_nonzero(case.real.histogram) < 2)
    low, high = case.evidence.encoding.safe[case.place]
    return not low < high


def _measures(case: ColumnCase) -> tuple[str | float | None, ...]:
    real, synthetic = case.real, case.synthetic
    totals = case.evidence.real.rows, case.evidence.synthetic.rows
    ks = wasserstein = coverage = np.nan
    bounds = [np.nan, np.nan]
    if case.feature.is_categorical:
        coverage = float(np.mean(synthetic.labels > 0)) if len(synthetic.labels) else np.nan
    elif not _is_flat(case) and len(case.numbers[1]):
        ours, theirs = case.numbers
        thinned = (one[:: len(one) // _SHAPE_ROWS + 1] for one in case.numbers)
        ks, wasserstein = ks_and_wasserstein(*thinned)
        wasserstein, coverage = wasserstein / np.ptp(ours), np.ptp(theirs) / np.ptp(ours)
        bounds = [real.at_bounds.sum() / totals[0], synthetic.at_bounds.sum() / totals[1]]
    gaps = real.histogram[-1] / totals[0], synthetic.histogram[-1] / totals[1]
    noise = case.comparison.yardsticks["total variation"]
    values = (*case.comparison.values.values(), noise, ks, wasserstein, coverage, *gaps, *bounds)
    return (case.feature.name, *map(float, values))


def _chart(case: ColumnCase) -> Bars:
    feature, views = case.feature, (case.evidence.real, case.evidence.synthetic)
    if feature.is_categorical:
        cells = Cells(min(case.evidence.encoding.fine.cells[case.place].size, _MOST_BARS + 2))
    else:
        cells = Cells.cut_at(
            RealNumbers.in_table(views[0].encoded, feature.name).even_cuts(_MOST_BARS)
        )
    order = np.arange(cells.size)
    if feature.category_numbers is not None:
        order[:-2] = np.argsort(feature.category_numbers[: cells.size - 2])
    names = cell_names(feature, cells)
    real, synthetic = (
        np.argsort(order)[cells.of(view.protected.values[:, case.place])] for view in views
    )
    labels, people = tuple(names[cell] for cell in order), (views[0].people, views[1].people)
    return bars(
        case.chart, feature.name, labels, (real, synthetic), people, not feature.is_categorical
    )
