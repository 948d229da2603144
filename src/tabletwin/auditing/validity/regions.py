"""Pairs of values that only one of the tables has: impossible rows, and lost ones."""

from dataclasses import replace

import numpy as np

from tabletwin.auditing.charts import pair_plot
from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.results import Area, Box, Finding, NotApplicable, Output, Percentage
from tabletwin.auditing.thresholds import IMPOSSIBLE_REGION, LOST_REGION
from tabletwin.auditing.validity.rules import violations
from tabletwin.auditing.verdicts import condensed
from tabletwin.auditing.voids import EmptyRegion, find_empty_regions
from tabletwin.auditing.wording import condition, real_rows_that_do, rows_of
from tabletwin.privacy.holders import FEW_PEOPLE, are_enough

TITLE = "Impossible and lost regions"
ABOUT = "Looks in each pair of columns for regions where only synthetic, or only real, rows live."
AREAS = (Area.VALIDITY, Area.FIDELITY)

_PLAIN_PLOTS = 2


def run(evidence: Evidence) -> Output:
    if not len(evidence.reference.pairs):
        raise NotApplicable("There is only one column.")
    real, synthetic = evidence.real, evidence.synthetic
    impossible, lost = (
        impossible_regions(evidence),
        find_empty_regions(evidence, synthetic, real, LOST_REGION),
    )
    broken = [
        (set(one.rule.columns), one.synthetic.hits) for one in violations(evidence) if one.severity
    ]
    # One person's many rows are no region, and saying where they lie would show the person.
    lost = [void for void in lost if are_enough(real.people[within(evidence, real.cells, [void])])]
    findings = [_impossible(evidence, void) for void in impossible]
    # The rules check says it better where a rule on the same columns accounts for the rows.
    findings = [
        one
        for one in findings
        if not any(set(one.columns) <= columns and rows >= one.rows for columns, rows in broken)
    ]
    kept = condensed([*findings, *(_lost(evidence, void) for void in lost)])
    boxes: dict[int, list[Box]] = {}
    cited = {finding.chart for finding in kept}
    for voids, label in ((impossible, "only synthetic rows"), (lost, "only real rows")):
        for rank, void in enumerate(voids):
            if f"pair-{void.pair}" in cited or rank < _PLAIN_PLOTS:
                boxes.setdefault(void.pair, []).extend(Box(x, y, label) for y, x in void.boxes)
    boxes |= {pair: [] for pair in _telling_pairs(evidence) if pair not in boxes}
    usual = _share_within(evidence, evidence.holdout, impossible) if evidence.holdout else None
    share = _share_within(evidence, synthetic, impossible)
    name, meaning = "Rows in an impossible region", "of any pair of columns"
    yield Percentage("impossible-region-rows", name, share, usual, meaning)
    share = _share_within(evidence, real, lost)
    yield Percentage("lost-region-rows", "Real rows in a lost region", share, 0.0)
    yield from kept
    yield from (pair_plot(evidence, pair, found) for pair, found in boxes.items())
    yield f"Cells with {FEW_PEOPLE} are drawn empty, so that no plot shows a person."


def impossible_regions(evidence: Evidence) -> list[EmptyRegion]:
    voids = find_empty_regions(evidence, evidence.real, evidence.synthetic, IMPOSSIBLE_REGION)
    return sorted(
        voids, key=lambda void: -_table(evidence, evidence.synthetic, void)[void.cells].sum()
    )


def within(evidence: Evidence, cells: np.ndarray, voids: list[EmptyRegion]) -> np.ndarray:
    """Mark the rows, given as coarse cells, that lie in any of the regions."""
    pairs, inside = evidence.reference.pairs, np.zeros(len(cells), dtype=bool)
    for void in voids:
        inside |= void.cells[cells[:, pairs.first[void.pair]], cells[:, pairs.second[void.pair]]]
    return inside


def _share_within(evidence: Evidence, view: TableView, voids: list[EmptyRegion]) -> float:
    return float(within(evidence, view.cells, voids).mean()) if voids else 0.0


def _table(evidence: Evidence, view: TableView, void: EmptyRegion) -> np.ndarray:
    return evidence.reference.pairs.table(view.count(evidence.reference.pair_counter), void.pair)


def _describe(
    evidence: Evidence, void: EmptyRegion, full: TableView
) -> tuple[tuple[str, ...], int, EmptyRegion, str]:
    """Return the columns, the rows of `full`, cells and words for them: one box, if large."""
    pairs, encoding = evidence.reference.pairs, evidence.encoding
    columns = pairs.first[void.pair], pairs.second[void.pair]
    names = tuple(encoding.features[j].name for j in columns)
    having = _table(evidence, full, void)
    rows, words = int(having[void.cells].sum()), f"certain pairs of {names[0]} and {names[1]}"
    if void.boxes:
        box = tuple(slice(first, last + 1) for first, last in void.boxes[0])
        example = " and ".join(
            condition(encoding.features[j], encoding.coarse.cells[j], *span)
            for j, span in zip(columns, void.boxes[0], strict=True)
        )
        if having[box].sum() >= 0.4 * rows:
            cells = np.zeros_like(void.cells)
            cells[box] = True
            return names, int(having[box].sum()), replace(void, cells=cells), example
        words += f", such as {example}"
    return names, rows, void, words


def _impossible(evidence: Evidence, void: EmptyRegion) -> Finding:
    names, rows, part, words = _describe(evidence, void, evidence.synthetic)
    real = evidence.real
    real_rows = _table(evidence, real, void)[part.cells].sum()
    people = real.people[within(evidence, real.cells, [part])]
    more = _table(evidence, evidence.synthetic, void)[void.cells].sum() - rows
    others = f", and {more:,} more with such pairs," if more else ""
    text = (
        f"{rows_of(rows, evidence.synthetic.rows)} have {words}, where "
        f"{real_rows_that_do(real_rows, real.rows, people)}; drop them{others} with `tabletwin "
        "clean`."
    )
    return IMPOSSIBLE_REGION.finding(void.severity, names, rows, text, f"pair-{void.pair}")


def _lost(evidence: Evidence, void: EmptyRegion) -> Finding:
    names, rows, part, words = _describe(evidence, void, evidence.real)
    left = _table(evidence, evidence.synthetic, void)[part.cells].any()
    text = (
        f"{rows_of(rows, evidence.real.rows)} of the real table have {words}, and "
        f"{'hardly any' if left else 'no'} synthetic row does; use a generator that keeps small "
        "groups."
    )
    return LOST_REGION.finding(void.severity, names, rows, text, f"pair-{void.pair}")


def _telling_pairs(evidence: Evidence) -> list[int]:
    """Return the most strongly associated pairs with none, one and two categorical columns."""
    pairs, is_categorical = evidence.reference.pairs, evidence.real.encoded.is_categorical
    counts = evidence.real.count(evidence.reference.pair_counter)
    order = np.argsort(-pairs.total(np.abs(counts - pairs.independent(counts))), kind="stable")
    types = (is_categorical[pairs.first].astype(int) + is_categorical[pairs.second])[order]
    return [int(pair) for count in range(3) for pair in order[types == count][:_PLAIN_PLOTS]]
