"""One check's results on several flat tables, as one result."""

import re
from collections.abc import Iterable
from dataclasses import replace

from tabletwin.auditing.linked.views import WHOLE_PEOPLE, View
from tabletwin.auditing.results import Area, CheckResult, Finding, Severity, Status
from tabletwin.auditing.thresholds import DETECTABLE_ROWS
from tabletwin.auditing.verdicts import condensed

_WORST_FIRST = (Status.BROKE, Status.SKIPPED, Status.DONE, Status.NOT_APPLICABLE)
# That command takes one table.
_CLEAN = "`tabletwin clean`"
_INSTEAD = "make the tables again"


def headed(result: CheckResult, view: View, key: str) -> CheckResult:
    """Say which view a result is of. `key` keeps its charts apart from those of the others."""

    def titled(text: str) -> str:
        return f"{view.title}: {text}" if view.title else text

    def full(columns: Iterable[str]) -> tuple[str, ...]:
        return tuple(view.full_names.get(name, name) for name in columns)

    def finding(one: Finding) -> Finding:
        fault, _, remedy = one.text.rpartition("; ")
        if _CLEAN in remedy:
            remedy = "do not share them, and " * remedy.startswith("do not share") + _INSTEAD + "."
        if view.title == WHOLE_PEOPLE:
            # No target can name a summary.
            remedy = re.sub(r", or draw .*--target`", "", remedy)
        text, chart = titled(f"{fault}; {remedy}" if fault else remedy), one.chart
        chart, place = chart and f"{key}-{chart}", one.place or one.columns
        return replace(one, columns=full(one.columns), text=text, chart=chart, place=place)

    findings = [one for one in result.findings if view.is_own(one.columns)]
    unused = {one.chart for one in result.findings} - {one.chart for one in findings}
    charts = (one for one in result.charts if one.id not in unused)
    where = "" if view.title in ("", WHOLE_PEOPLE) else f" (in {view.title})"
    return replace(
        result,
        notes=tuple(map(titled, result.notes)),
        findings=tuple(map(finding, findings)),
        figures=tuple(
            replace(one, name=titled(one.name), columns=full(one.columns) or (view.title or key,))
            for one in result.figures
        ),
        tables=tuple(replace(one, title=titled(one.title)) for one in result.tables),
        charts=tuple(replace(one, id=f"{key}-{one.id}", title=titled(one.title)) for one in charts),
        bounds=tuple(
            replace(one, columns=full(one.columns), fault=one.fault + where)
            for one in result.bounds
            if view.is_own(one.columns)
        ),
    )


def _said_once(findings: list[Finding]) -> list[Finding]:
    """What is wrong with whole rows shows again in whole people. Keep the graver, or the rows'."""
    whole = [
        one for one in findings if one.area is Area.PRIVACY or one.code == DETECTABLE_ROWS.code
    ]
    repeats = [
        people if people.severity is Severity.WARN or rows.severity is Severity.FAIL else rows
        for people in whole
        for rows in whole
        if people.code == rows.code
        if people.text.startswith(WHOLE_PEOPLE) and not rows.text.startswith(WHOLE_PEOPLE)
    ]
    return [one for one in findings if one not in repeats]


def merged(results: list[CheckResult]) -> CheckResult:
    if len(results) == 1:
        return results[0]
    status = min((one.status for one in results), key=_WORST_FIRST.index)
    # The reason for a check that could not run is its first note.
    ordered = sorted(results, key=lambda one: one.status is not status)
    applied = [one for one in ordered if one.status is not Status.NOT_APPLICABLE] or ordered[:1]
    parts = [
        *(note for one in applied for note in one.notes),
        *condensed(_said_once([finding for one in results for finding in one.findings])),
        *(part for one in results for part in (*one.figures, *one.tables, *one.charts)),
        *(bound for one in results for bound in one.bounds),
    ]
    return replace(CheckResult.collect(parts), status=status)
