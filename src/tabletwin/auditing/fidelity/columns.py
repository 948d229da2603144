"""Each column on its own: histograms on shared bins, missing values, ranges and categories."""

import numpy as np

from tabletwin.auditing.charts import bars
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.column_faults import ColumnComparison
from tabletwin.auditing.fidelity.histograms import MEASURES, HistogramDistances
from tabletwin.auditing.results import Area, Bars, DetailTable, Figure, Finding, Output
from tabletwin.auditing.thresholds import MISSING_COLUMNS
from tabletwin.auditing.verdicts import condensed, worst_first
from tabletwin.stats.divergences import distribution_gaps
from tabletwin.wording import listed

TITLE = "Columns"
ABOUT = "Compares each column's distribution, missing values, range and categories."
AREAS = (Area.FIDELITY, Area.VALIDITY)

_SHAPE_ROWS = 50_000
_HEADER = (
    "column",
    *(name for name, _, _ in MEASURES.values()),
    "total variation of a fresh sample",
    "Kolmogorov-Smirnov",
    "Wasserstein, in ranges",
    "coverage",
    "missing, real",
    "missing, synthetic",
    "at the bounds, real",
    "at the bounds, synthetic",
)


def run(evidence: Evidence) -> Output:
    modelled = sum(column.kind.is_modelled for column in evidence.absent)
    if evidence.absent and (severity := MISSING_COLUMNS.severity(modelled)):
        names, rows = [column.name for column in evidence.absent], evidence.synthetic.rows
        text = (
            f"All {rows:,} rows lack {listed(names)}, which the real table has; add what is "
            "missing, or audit a real table without it."
        )
        yield MISSING_COLUMNS.finding(severity, names, rows, text)
    columns = compare_columns(evidence)
    findings = [column.findings() for column in columns]
    columns.sort(key=lambda column: _urgency(column, findings[column.index]))
    yield from map(_chart, columns)
    yield from condensed(finding for column in columns for finding in findings[column.index])
    yield from (bound for column in columns for bound in column.bounds())
    yield DetailTable("Each column, worst first", _HEADER, list(map(_measures, columns)))
    varying = [one for one in columns if not _is_constant(one)] or columns
    for key, (name, _, ideal) in MEASURES.items():
        both = [(one.distances.values[key], one.distances.baselines[key]) for one in varying]
        value, usual = np.mean(both, axis=0)
        meaning = f"over the columns; {ideal} is identical"
        yield Figure(f"column-{key}", f"Mean {name}", value, usual, meaning)
    if flat := [column.feature.name for column in columns if _is_constant(column)]:
        yield f"Shape and coverage are not applicable to constant or empty columns: {listed(flat)}."
    schema = evidence.real.table.schema
    if others := [(one.name, one.kind) for one in schema.columns if not one.kind.is_modelled]:
        yield DetailTable("Keys and free text, which are not compared", ("column", "kind"), others)


def _urgency(column: ColumnComparison, findings: list[Finding]) -> tuple[float, ...]:
    """Most columns of a good twin differ by no more than chance, and go by their own distance."""
    worst = min(map(worst_first, findings), default=(2, 0))
    return *worst, -column.distances.values["total-variation"]


def compare_columns(evidence: Evidence) -> list[ColumnComparison]:
    counter, rng = evidence.reference.column_counter, evidence.rng("columns")
    counts = (counter.split(view.count(counter)) for view in (evidence.real, evidence.synthetic))
    design_effects = evidence.real.design_effect, evidence.synthetic.design_effect
    columns = []
    for j, (real, synthetic) in enumerate(zip(*counts, strict=True)):
        distances = HistogramDistances.of(real.histogram, synthetic.histogram, design_effects, rng)
        columns.append(ColumnComparison(evidence, j, real, synthetic, distances))
    return columns


def _is_constant(column: ColumnComparison) -> bool:
    if column.feature.is_categorical:
        return bool(np.count_nonzero(column.real.histogram) < 2)
    low, high = column.evidence.encoding.bounds[column.index]
    return not low < high


def _measures(column: ColumnComparison) -> tuple[str | float, ...]:
    real, synthetic, distances = column.real, column.synthetic, column.distances
    totals = column.evidence.real.rows, column.evidence.synthetic.rows
    ks = wasserstein = coverage = np.nan
    bounds = np.nan, np.nan
    if column.feature.is_categorical:
        coverage = float(np.mean(synthetic.categories > 0)) if len(synthetic.categories) else np.nan
    elif not _is_constant(column) and len(column.numbers[1]):
        ours, theirs = column.numbers
        thinned = [one[:: len(one) // _SHAPE_ROWS + 1] for one in column.numbers]
        ks, wasserstein = np.divide(distribution_gaps(*thinned), (1, np.ptp(ours)))
        coverage = np.ptp(theirs) / np.ptp(ours)
        bounds = real.at_bounds.sum() / totals[0], synthetic.at_bounds.sum() / totals[1]
    missing = real.histogram[-1] / totals[0], synthetic.histogram[-1] / totals[1]
    histogram = *distances.values.values(), distances.baselines["total-variation"]
    return column.feature.name, *histogram, ks, wasserstein, coverage, *missing, *bounds


def _chart(column: ColumnComparison) -> Bars:
    name, axis = column.feature.name, column.axis
    views = column.evidence.real, column.evidence.synthetic
    real, synthetic = (axis.bar_of(view.protected[name]) for view in views)
    people, is_ordered = (views[0].people, views[1].people), not column.feature.is_categorical
    return bars(column.chart, name, axis.labels, (real, synthetic), people, is_ordered)
