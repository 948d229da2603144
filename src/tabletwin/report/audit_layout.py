"""Arranges an audit for its page: the headline, the anchors, and what is folded away."""

from typing import Any

from tabletwin.report.wording import audit_notes, delivered_first, not_checked
from tabletwin.wording import counted, listed

_CHARTS_SHOWN = 6
_HEAT_MAPS_SHOWN = 3
_PREDICATES = {"fail": "fails on", "warn": "has a warning on", "unknown": "is not cleared on"}


def audit_layout(audit: dict[str, Any]) -> dict[str, Any]:
    tables: list[dict[str, Any]] = [
        _table(table, f"t{index}") | {"notes": audit_notes(audit, [table])}
        for index, table in enumerate(delivered_first(audit))
    ]
    compared = f"{counted(len(tables), 'synthetic table')}, side by side"
    subject = f"The twin of {audit['real']['name']}" if "delivered" in audit else tables[0]["name"]
    return {
        "title": f"{subject} {tables[0]['outcome']}" if len(tables) == 1 else compared,
        "audit": audit,
        "tables": tables,
        "side_by_side": _side_by_side(tables),
        "charts": {
            chart["anchor"]: chart
            for table in tables
            for check in table["checks"].values()
            for chart in check["charts"]
        },
    }


def _table(table: dict[str, Any], anchor: str) -> dict[str, Any]:
    checks = {
        name: _check(check, f"{anchor}-c{index}")
        for index, (name, check) in enumerate(table["checks"].items())
    }
    findings = [_linked(finding, checks[finding["check"]]) for finding in table["findings"]]
    for name, check in checks.items():
        check["findings"] = [finding for finding in findings if finding["check"] == name]
    return table | {
        "anchor": anchor,
        "outcome": _outcome(table),
        "checks": checks,
        "findings": findings,
        "not_checked": not_checked(table),
        "evidence": {
            area: _evidence(area, findings, checks) or anchor for area in table["verdicts"]
        },
    }


def _outcome(table: dict[str, Any]) -> str:
    clauses = []
    for verdict, predicate in _PREDICATES.items():
        if areas := [area for area, given in table["verdicts"].items() if given == verdict]:
            clauses.append(f"{predicate} {listed(areas)}")
    return "; ".join(clauses) or f"passes on {listed(table['verdicts'])}"


def _check(check: dict[str, Any], anchor: str) -> dict[str, Any]:
    charts = [
        chart | {"anchor": f"{anchor}-k{index}"} for index, chart in enumerate(check["charts"])
    ]
    cited = {finding["chart"] for finding in check["findings"]}
    # A matrix is the overview of its check, so it comes before the charts of single findings.
    charts.sort(key=lambda chart: (chart.get("scale") != "signed", chart["id"] not in cited))
    is_tall = all(chart["kind"] == "heatmaps" for chart in charts)
    shown = _HEAT_MAPS_SHOWN if is_tall else _CHARTS_SHOWN
    severities = {finding["severity"] for finding in check["findings"]}
    clean = "pass" if check["status"] == "done" else "unknown"
    return check | {
        "anchor": anchor,
        "charts": charts,
        "shown": charts[:shown],
        "folded": charts[shown:],
        "verdict": next((worst for worst in ("fail", "warn") if worst in severities), clean),
    }


def _linked(finding: dict[str, Any], check: dict[str, Any]) -> dict[str, Any]:
    charts = (chart["anchor"] for chart in check["charts"] if chart["id"] == finding["chart"])
    chart = next(charts, None)
    return finding | {"chart": chart, "link": chart or check["anchor"]}


def _evidence(area: str, findings: list[dict[str, Any]], checks: dict[str, Any]) -> str | None:
    """Return the anchor of the check behind an area's worst finding, or of its first check."""
    names = [finding["check"] for finding in findings if finding["area"] == area]
    names += [name for name, check in checks.items() if area in check["areas"][:1]]
    return checks[names[0]]["anchor"] if names else None


def _side_by_side(tables: list[dict[str, Any]]) -> dict[str, dict[str, list[Any]]]:
    """Return each check's figures by name, with one figure or None for each table."""
    groups: dict[str, dict[str, list[Any]]] = {}
    for index, table in enumerate(tables):
        for check in table["checks"].values():
            for figure in check["figures"]:
                rows = groups.setdefault(check["title"], {})
                rows.setdefault(figure["name"], [None] * len(tables))[index] = figure
    return groups
