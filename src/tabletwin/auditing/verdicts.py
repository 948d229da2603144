"""From findings to what is reported: the worst of each code, and a verdict for each area."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tabletwin.auditing import registry
from tabletwin.auditing.results import Area, CheckResult, Finding, Severity, Status
from tabletwin.wording import listed

_MOST_FINDINGS = 8
_PASSED = {
    Area.VALIDITY: "No more impossible rows or values than a fresh real sample would have.",
    Area.FIDELITY: (
        "Columns, associations and whole rows differ from real ones by too little to matter."
    ),
    Area.UTILITY: "Models built on it do about as well as those built on real rows.",
    Area.PRIVACY: (
        "No copies beyond chance, and no attack worked. That is evidence, not a guarantee."
    ),
}
# Finding codes are fixed, so these keep words that the report no longer uses.
_IN_WORDS = {
    "invented-gaps": "invented missing values",
    "gap-rate": "share of missing values",
    "unknown-labels": "unknown categories",
    "lost-labels": "lost categories",
    "real-rare-labels": "real rare categories",
    "changed-link": "changed association",
}
_FAULTED = {
    Area.VALIDITY: "It holds rows or values that the real table rules out, in {columns}.",
    Area.FIDELITY: "It differs from the real table in {columns}.",
    Area.UTILITY: "Analyses of it give other answers than the real table does, about {columns}.",
    Area.PRIVACY: "It gives away something about real people: {kinds}.",
}


def verdict(area: Area, results: Mapping[str, CheckResult]) -> tuple[str, str]:
    """The worst finding decides. Without one, a pass needs every check of the area to have run."""
    statuses = {
        name: one.status for name, one in results.items() if area in registry.load(name).AREAS
    }
    unchecked = [
        name for name, status in statuses.items() if status in (Status.SKIPPED, Status.BROKE)
    ]
    caveat = f" Not checked: {listed(unchecked)}." if unchecked else ""
    findings = [
        finding for one in results.values() for finding in one.findings if finding.area is area
    ]
    if findings:
        worst = [finding for finding in findings if finding.severity is Severity.FAIL] or findings
        kinds = listed(dict.fromkeys(_in_words(finding.code) for finding in worst))
        summary = _FAULTED[area].format(kinds=kinds, columns=listed(_columns(worst)))
        return worst[0].severity.value, summary + caveat
    if Status.DONE not in statuses.values():
        return "unknown", "None of its checks could be run." if not unchecked else caveat.strip()
    if unchecked:
        return "unknown", f"The checks that ran found nothing.{caveat}"
    return "pass", _PASSED[area]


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
                f"{len(rest):,} smaller faults of the same kind ({_in_words(code)}), of up to "
                f"{rest[0].rows:,} rows each, involve {listed(_columns(rest))}; mend the larger "
                "ones first and audit again."
            )
            kept.append(replace(rest[0], columns=_columns(rest), text=text, chart=None))
    return kept


def _columns(findings: list[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for finding in findings for name in finding.columns))


def _in_words(code: str) -> str:
    return _IN_WORDS.get(code, code.replace("-", " "))
