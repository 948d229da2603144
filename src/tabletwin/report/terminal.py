"""Results as terminal text. Every cell is a `Text`, so that nobody's label is read as markup."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tabletwin.report.wording import VERDICTS, counted, not_checked, number, visible

_STYLES = {"pass": "bold green", "warn": "bold yellow", "fail": "bold red", "unknown": "bold"}
_FINDINGS_SHOWN = 6
_FEATURES_SHOWN = 40


def audit_view(audit: dict[str, Any]) -> Group:
    return Group(*(part for table in audit["tables"] for part in _audited(table)), "")


def rank_view(ranking: dict[str, Any]) -> Group:
    features = ranking["features"]
    selected = sum(feature["selected"] for feature in features)
    shown = features[: max(_FEATURES_SHOWN, selected if selected < len(features) else 0)]
    columns = {
        ">Rank": [str(feature["rank"]) for feature in shown],
        "Feature": [feature["name"] for feature in shown],
        ">Score": [number(feature["score"]) for feature in shown],
    }
    if any(feature["interval"] for feature in shown):
        columns["Likely rank"] = [
            " to ".join(dict.fromkeys(map(number, feature["interval"] or ()))) for feature in shown
        ]
    if 0 < selected < len(features):
        columns["Selected"] = ["yes" if feature["selected"] else "" for feature in shown]
    about = f"{ranking['task']}, {counted(ranking['rows'], 'row')}, by {', '.join(ranking['by'])}"
    parts = [*_heading(f"What explains {ranking['target']}", about), _listing(columns)]
    if len(shown) < len(features):
        parts.append(_more(len(features) - len(shown)))
    if comparison := ranking["comparison"]:
        measures = comparison["measures"]
        baseline = f"{comparison['metric']} with all features: {number(comparison['baseline'])}"
        compared = {
            "Measure": [measure["name"] for measure in measures],
            ">Suggested count": [number(measure["suggested"]) for measure in measures],
            ">Best score": [number(max(measure["scores"])) for measure in measures],
            ">Seconds": [f"{measure['seconds']:.2f}" for measure in measures],
        }
        parts += [*_heading("Measures compared", baseline), _listing(compared)]
    return Group(*parts, "")


def schema_view(name: str, schema: dict[str, Any]) -> Group:
    columns = schema["columns"]
    size = f"{counted(schema['rows'], 'row')}, {counted(len(columns), 'column')}"
    guesses = {
        "Column": [str(column["name"]) for column in columns],
        "Kind": [column["kind"] for column in columns],
        ">Missing": [number(column["missing"]) for column in columns],
        "Why": [column.get("reason", "") for column in columns],
    }
    return Group(*_heading(name, size), _listing(guesses), "")


def _audited(table: dict[str, Any]) -> Iterator[RenderableType]:
    yield from _heading(table["name"], counted(table["rows"], "row"))
    yield _grid(
        [
            (_text(area.capitalize()), _verdict(verdict), _text(table["summaries"][area]))
            for area, verdict in table["verdicts"].items()
        ]
    )
    if findings := table["findings"]:
        yield from _heading("Findings", "worst first")
        yield _grid(
            [
                (_verdict(finding["severity"]), _text(finding["text"]))
                for finding in findings[:_FINDINGS_SHOWN]
            ]
        )
        if len(findings) > _FINDINGS_SHOWN:
            yield _more(len(findings) - _FINDINGS_SHOWN)
    if reasons := not_checked(table):
        yield from _heading("Not checked")
        yield _grid([(_text(f"{', '.join(titles)}: {why}"),) for why, titles in reasons.items()])
    if table["notes"]:
        yield from _heading("Notes")
        yield _grid([(_text(note),) for note in table["notes"]])


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style, overflow="fold")


def _verdict(verdict: str) -> Text:
    return _text(VERDICTS[verdict].upper(), _STYLES[verdict])


def _heading(title: str, aside: str = "") -> list[RenderableType]:
    return ["", Text.assemble(_text(title, "bold"), "  ", _text(aside, "dim"))]


def _more(count: int) -> Text:
    return _text(f"  and {count:,} more, in the report and the JSON", "dim")


def _grid(rows: list[tuple[Text, ...]]) -> Padding:
    """Lay out rows whose last cell is a sentence, which alone may wrap."""
    grid = Table.grid(padding=(0, 2))
    for _ in rows[0][1:]:
        grid.add_column(no_wrap=True)
    for row in rows:
        grid.add_row(*row)
    return Padding(grid, (0, 0, 0, 2), expand=False)


def _listing(columns: dict[str, list[str]]) -> Padding:
    """Lay out cells under their headings. A heading that starts with > aligns to the right."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in columns:
        table.add_column(heading.lstrip(">"), justify="right" if heading[0] == ">" else "left")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(_text, row))
    return Padding(table, (0, 0, 0, 2), expand=False)
