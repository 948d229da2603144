"""Words and number formats that the terminal and the HTML report share."""

import re
from typing import Any

from tabletwin.wording import counted

Data = dict[str, Any]

# In the order in which the areas are shown.
QUESTIONS = {
    "privacy": "Does it keep real people private?",
    "validity": "Could every row be real?",
    "fidelity": "Does it look like the real table?",
    "utility": "Does it lead to the same conclusions?",
}
VERDICTS = {"pass": "Pass", "warn": "Warning", "fail": "Fail", "unknown": "Unknown"}
_ACTIONS = {
    "release": ("May be released", "pass"),
    "testing-only": ("Only for testing code", "warn"),
    "withhold": ("Do not release", "fail"),
}
FITNESS = {"pass": "Yes", "warn": "With care", "fail": "No", "unknown": "Not confirmed"}
STATUSES = {
    "done": "Done",
    "not applicable": "Not applicable",
    "skipped": "Skipped",
    "broke": "Broke",
}

# Of each area but privacy.
_FINDINGS_SHOWN = 3
# Control characters, line breaks, marks that reorder text, and halves of surrogate pairs.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def action_of(decision: Data) -> tuple[str, str]:
    """Return a decision's action in a few words, and the verdict whose colour and sign it takes."""
    if decision.get("is_undecided"):
        return "Not cleared", "unknown"
    return _ACTIONS[decision["action"]]


def visible(text: str) -> str:
    """Spell out the characters that a terminal or a browser would obey rather than show."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: Any, is_share: bool = False) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, str | bool):
        return str(value)
    if is_share:
        return f"{value * 100:.2g}%" if abs(value) < 0.01 else f"{value:.1%}"
    if abs(value) >= 1e12 or 0 < abs(value) < 1e-4:
        return f"{value:.1e}"
    if value == int(value) or abs(value) >= 1000:
        return f"{value:,.0f}"
    decimals = 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3 if abs(value) >= 0.001 else 4
    return f"{value:,.{decimals}f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def unit_of(audit: Data) -> str:
    """What an audit's `rows` count."""
    return "subject" if "links" in audit else "row"


def delivered_first(audit: Data) -> list[Data]:
    """Return an audit's tables, each with a `title` and a `size` in words.

    `synth` names its tables after their generators, and delivers one of them.
    """
    tables: list[Data] = []
    for table in audit["tables"]:
        is_delivered = len(audit["tables"]) > 1 and table["name"] == audit.get("delivered")
        size = counted(table["rows"], unit_of(audit)) + ", delivered" * is_delivered
        title = f"The twin made by {table['name']}" if "delivered" in audit else table["name"]
        tables.insert(0 if is_delivered else len(tables), table | {"title": title, "size": size})
    return tables


def audit_notes(audit: Data, tables: list[Data]) -> list[str]:
    """Return the audit's notes, and those of `tables` that say something more."""
    return audit["notes"] + [
        f"{table['name']}: {note}"
        for table in tables
        for note in table["notes"]
        if note not in audit["notes"]
    ]


def split_findings(findings: list[Data]) -> tuple[list[Data], list[Data]]:
    """Return those to show, privacy first, and those to fold: no leak, and none that decides."""
    shown, folded = list[Data](), list[Data]()
    for finding in findings:
        earlier = sum(one["area"] == finding["area"] for one in shown)
        is_shown = finding["area"] == "privacy" or earlier < _FINDINGS_SHOWN
        (shown if is_shown else folded).append(finding)
    return sorted(shown, key=lambda finding: finding["area"] != "privacy"), folded


def not_checked(table: Data) -> dict[str, list[str]]:
    """Return the titles of a table's checks that did not run, by their reason.

    One that had nothing to check leaves no gap, unless its area is without a verdict.
    """
    titles: dict[str, list[str]] = {}
    for check in table["checks"].values():
        is_open = any(table["verdicts"][area] == "unknown" for area in check["areas"])
        if check["status"] != "done" and (check["status"] != "not applicable" or is_open):
            reason = " ".join(check["notes"]) or f"{STATUSES[check['status']]}."
            titles.setdefault(reason, []).append(check["title"])
    return titles
