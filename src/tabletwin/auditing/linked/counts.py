"""How many children each parent has."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabletwin.auditing.evidence import Evidence, RealSide
from tabletwin.auditing.fidelity import columns
from tabletwin.auditing.linked.evidence import LinkedEvidence
from tabletwin.auditing.linked.views import flat_table
from tabletwin.auditing.results import (
    Area,
    Bars,
    FaultBound,
    Figure,
    Finding,
    NotApplicable,
    Output,
)
from tabletwin.auditing.thresholds import CHILD_COUNTS, SHIFTED_COLUMN
from tabletwin.auditing.verdicts import worst_first
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import NO_ROW
from tabletwin.tables.linked.keys import Link
from tabletwin.tables.schema.columns import Column, Kind
from tabletwin.tables.table import Table

TITLE = "Rows per parent"
ABOUT = "Compares how many rows each parent has in each table."
AREAS = (Area.FIDELITY,)


def run(evidence: LinkedEvidence) -> Output:
    if not (children := list(evidence.child_tables())):
        raise NotApplicable("No table hangs from the people's.")
    for number, (name, link) in enumerate(children):
        label = f"{evidence.rows_named(name)} for each {evidence.parent_named(link)}"
        sides = [_counts(one, name, link, label) for one in (evidence.real, evidence.synthetic)]
        flat = Evidence(RealSide(sides[0], seed=evidence.seed), sides[1])
        parts, chart = list(columns.run(flat)), f"counts-{number}"
        means = [round(float(v.protected.values.mean()), 2) for v in (flat.real, flat.synthetic)]
        title, meaning = label[0].upper() + label[1:], "mean, with extremes capped"
        yield Figure("children", title, means[1], means[0], meaning, columns=(name,))
        yield from (replace(one, id=chart, title=title) for one in parts if isinstance(one, Bars))
        for one in parts:
            if isinstance(one, FaultBound) and one.code == SHIFTED_COLUMN.code:
                yield replace(one, code=CHILD_COUNTS.code, columns=(name,))
        faults = [one for one in parts if isinstance(one, Finding) and one.area is Area.FIDELITY]
        if faults:
            worst = min(faults, key=worst_first)
            text = (
                f"The number of {label} is not distributed as in the real data (it averages "
                f"{means[1]:g}, against {means[0]:g}); do not rely on counts or totals by parent."
            )
            yield CHILD_COUNTS.finding(worst.severity, [name], worst.rows, text, chart)


def _counts(dataset: Dataset, name: str, link: Link, label: str) -> Table:
    rows, parent = dataset.parent_rows(name, link), dataset[link.parent]
    counts = np.bincount(rows[rows != NO_ROW], minlength=parent.frame.height).astype(float)
    column = Column(f"the number of {label}", Kind.NUMBER, step=1)
    return flat_table([(column, pl.Series(counts))], parent)
