"""From the checks' results to a verdict, and a sentence, for each area."""

from collections.abc import Mapping

from tabletwin.auditing import registry
from tabletwin.auditing.results import Area, CheckResult, Severity, Status
from tabletwin.wording import listed

_PASSED = {
    Area.VALIDITY: "No more impossible rows or values than a fresh real sample would have.",
    Area.FIDELITY: (
        "Columns, their links and whole rows differ from real ones by too little to matter."
    ),
    Area.UTILITY: "Models built on it do about as well as those built on real rows.",
    Area.PRIVACY: (
        "No copies beyond chance, and no attack worked. That is evidence, not a guarantee."
    ),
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
        failures = [finding for finding in findings if finding.severity is Severity.FAIL]
        kinds = dict.fromkeys(finding.code.replace("-", " ") for finding in failures or findings)
        columns = dict.fromkeys(
            name for finding in failures or findings for name in finding.columns
        )
        summary = (
            _FAULTED[area].format(kinds=listed(list(kinds)), columns=listed(list(columns))) + caveat
        )
        return Severity.FAIL.value if failures else Severity.WARN.value, summary
    if Status.DONE not in statuses.values():
        return "unknown", "None of its checks could be run." if not unchecked else caveat.strip()
    if unchecked:
        return "unknown", f"The checks that ran found nothing.{caveat}"
    return "pass", _PASSED[area]
