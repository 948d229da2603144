"""From findings to what is reported: the worst of each code, and a verdict for each area."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import ceil, log10
from typing import NamedTuple, Self

from tabletwin.auditing import registry
from tabletwin.auditing.results import Area, CheckResult, FaultBound, Finding, Severity, Status
from tabletwin.wording import listed

_MOST_FINDINGS, _MOST_HIDING = 8, 3
# With just enough rows, a sound table would pass only every other time.
_SPARE_ROWS = 1.5
_PASSED = {
    Area.VALIDITY: "A failing share of impossible rows or values was ruled out.",
    Area.FIDELITY: "A large difference in any column, association or whole row was ruled out.",
    Area.UTILITY: "A large loss in prediction, or a large change in an effect, was ruled out.",
    Area.PRIVACY: (
        "Copying, and a large gain from any attack tried, were ruled out. That is evidence, not a "
        "guarantee."
    ),
}
# Finding codes are fixed, so these keep words that the report no longer uses.
_IN_WORDS = {
    "invented-gaps": "invented missing values",
    "gap-rate": "share of missing values",
    "unknown-labels": "unknown categories",
    "lost-labels": "lost categories",
    "real-rare-labels": "real rare categories",
    "rare-share": "share of a rare category",
    "changed-link": "changed association",
}
_FAULTED = {
    Area.VALIDITY: "It holds rows or values that the real table rules out, in {columns}.",
    Area.FIDELITY: "It differs from the real table in {columns}.",
    Area.UTILITY: "Analyses of it give other answers than the real table does, about {columns}.",
    Area.PRIVACY: "It {gives} away something about real people: {kinds}.",
}


class Sizes(NamedTuple):
    """The rows of the shorter of the real and the synthetic table, and those held out."""

    rows: int
    holdout_rows: int | None = None
    # Of linked tables, both count the subjects.
    are_people: bool = False


@dataclass(frozen=True)
class Doubt:
    """The failing faults that an area's checks have neither found nor ruled out."""

    hiding: tuple[str, ...]
    rows_needed: int
    holdout_rows_needed: int | None

    @classmethod
    def of(cls, area: Area, results: Mapping[str, CheckResult], sizes: Sizes) -> Self | None:
        bounds = [one for one in _unfound(area, results) if not one.is_ruled_out]
        found = (finding for one in results.values() for finding in one.findings)
        if not bounds or any(one.area is area and one.severity is Severity.FAIL for one in found):
            return None
        growth, held = _SPARE_ROWS * bounds[0].growth, None
        if sizes.holdout_rows and any(one.needs_holdout for one in bounds):
            held = _rounded_up(growth * sizes.holdout_rows)
        return cls(tuple(one.fault for one in bounds), _rounded_up(growth * sizes.rows), held)

    def text(self, sizes: Sizes) -> str:
        hiding = "; ".join(self.hiding[:_MOST_HIDING])
        if more := len(self.hiding[_MOST_HIDING:]):
            hiding += f"; and {more} more"
        held = f", and {self.holdout_rows_needed:,} held out" if self.holdout_rows_needed else ""
        unit = "people on each side" if sizes.are_people else "rows in each table"
        needed = f"{self.rows_needed:,} {unit}{held}"
        return f"This could be hiding: {hiding}. It would take about {needed}."


def verdict(area: Area, results: Mapping[str, CheckResult], sizes: Sizes) -> tuple[str, str]:
    """The worst finding decides. Without one, every check must rule out a failing fault."""
    statuses = {
        name: one.status for name, one in results.items() if area in registry.load(name).AREAS
    }
    unchecked = [
        name for name, status in statuses.items() if status in (Status.SKIPPED, Status.BROKE)
    ]
    caveat = f" Not checked: {listed(unchecked)}." if unchecked else ""
    doubt = Doubt.of(area, results, sizes)
    findings = [
        finding for one in results.values() for finding in one.findings if finding.area is area
    ]
    if findings:
        worst = [finding for finding in findings if finding.severity is Severity.FAIL] or findings
        kinds = listed(dict.fromkeys(code_in_words(finding.code) for finding in worst))
        gives = "gives" if worst[0].severity is Severity.FAIL else "may give"
        summary = _FAULTED[area].format(gives=gives, kinds=kinds, columns=listed(_columns(worst)))
        if doubt:
            summary += f" There are too few rows to rule out worse. {doubt.text(sizes)}"
        return worst[0].severity.value, summary + caveat
    if doubt:
        return "unknown", f"There are too few rows to tell. {doubt.text(sizes)}{caveat}"
    if near := [one.fault for one in _unfound(area, results) if one.is_past_warning]:
        caveat = f" A smaller fault may remain: {'; '.join(near)}.{caveat}"
    if Status.DONE not in statuses.values():
        return "unknown", "None of its checks could be run." if not unchecked else caveat.strip()
    if unchecked:
        return "unknown", f"The checks that ran gave no finding.{caveat}"
    return "pass", _PASSED[area] + caveat


def _unfound(area: Area, results: Mapping[str, CheckResult]) -> list[FaultBound]:
    """Return the area's bounds, widest first, but for those that a finding speaks for."""
    bounds = (
        bound
        for one in results.values()
        for bound in one.bounds
        if bound.area is area and all(finding.code != bound.code for finding in one.findings)
    )
    return sorted(bounds, key=lambda one: -one.growth)


def _rounded_up(rows: float) -> int:
    unit = 10 ** max(int(log10(rows)) - 1, 1)
    return ceil(rows / unit) * unit


def worst_first(finding: Finding) -> tuple[bool, int]:
    return finding.severity is not Severity.FAIL, -finding.rows


def condensed(findings: Iterable[Finding]) -> list[Finding]:
    """Keep each code's worst findings, and gather the rest into one that names their columns."""
    findings, kept = list(findings), []
    for code in dict.fromkeys(finding.code for finding in findings):
        alike = sorted((one for one in findings if one.code == code), key=worst_first)
        rest = alike[_MOST_FINDINGS:] if len(alike) > _MOST_FINDINGS + 1 else []
        kept += alike[: len(alike) - len(rest)]
        if rest:
            text = (
                f"{len(rest):,} smaller faults of the same kind ({code_in_words(code)}), of up to "
                f"{rest[0].rows:,} rows each, involve {listed(_columns(rest))}; mend the larger "
                "ones first and audit again."
            )
            kept.append(replace(rest[0], columns=_columns(rest), text=text, chart=None, place=()))
    return kept


def _columns(findings: list[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for finding in findings for name in finding.columns))


def code_in_words(code: str) -> str:
    return _IN_WORDS.get(code, code.replace("-", " "))
