"""Results as terminal text. Every cell is a `Text`, so that no value is read as markup."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tabletwin.auditing.decision import with_decisions
from tabletwin.ranking.answer import answer
from tabletwin.report.rank_tables import features_table, measures_table
from tabletwin.report.wording import (
    QUESTIONS,
    VERDICTS,
    action_of,
    delivered_first,
    not_checked,
    number,
    split_findings,
    visible,
)
from tabletwin.wording import counted

_STYLES = {"pass": "bold green", "warn": "bold yellow", "fail": "bold red", "unknown": "bold"}
_FEATURES_SHOWN, _CHECKS_NAMED = 40, 8


def audit_view(audit: dict[str, Any], *, is_whole: bool = False) -> Group:
    """Show every finding if `is_whole`, and else those that the report does not fold."""
    audit = with_decisions(audit)
    tables, decision = delivered_first(audit), audit["decision"]
    parts = _lead(decision, _STYLES[action_of(decision)[1]], decision["caveats"])
    parts += [part for table in tables for part in _audited(table, is_whole)]
    if len(tables) > 1:
        rows = [tuple(_text(word.capitalize(), "dim") for word in ("", *QUESTIONS, "decision"))]
        for table in tables:
            word, verdict = action_of(table["decision"])
            verdicts = (_verdict(table["verdicts"][area]) for area in QUESTIONS)
            rows.append((_text(table["name"]), *verdicts, _text(word, _STYLES[verdict])))
        parts += [*_heading("Side by side"), _grid(rows)]
    return Group(*parts, "")


def rank_view(ranking: dict[str, Any]) -> Group:
    features = ranking["features"]
    is_selection = ranking["select"] is not None
    shown = [
        feature
        for index, feature in enumerate(features)
        if index < _FEATURES_SHOWN or (is_selection and feature["selected"])
    ]
    data = features_table(ranking | {"features": shown}, by_measure=False)
    about = f"{ranking['task']}, {counted(ranking['rows'], 'row')}, by {', '.join(ranking['by'])}"
    said = answer(ranking)
    parts = _lead(said, "bold", said["remarks"])
    parts += [*_heading(f"What predicts {ranking['target']}", about), _listing(data)]
    if len(shown) < len(features):
        parts.append(_more(len(features) - len(shown)))
    if comparison := ranking["comparison"]:
        parts += [*_heading("Measures compared"), _listing(measures_table(comparison))]
    return Group(*parts, "")


def schema_view(name: str, schema: dict[str, Any]) -> Group:
    if "tables" in schema:
        each = (schema_view(*entry).renderables[:-1] for entry in schema["tables"].items())
        return Group(*(part for parts in each for part in parts), *_links(name, schema), "")
    columns = schema["columns"]
    size = f"{counted(schema['rows'], 'row')}, {counted(len(columns), 'column')}"
    guesses = {
        "header": ["Column", "Kind", "Missing", "Why"],
        "rows": [
            [str(column["name"]), column["kind"], column["missing"], column["reason"]]
            for column in columns
        ],
    }
    return Group(*_heading(name, size), _listing(guesses), "")


def _links(name: str, schema: dict[str, Any]) -> list[RenderableType]:
    rows = []
    for table, entry in schema["tables"].items():
        links = entry["links"]
        if isinstance(links, list):
            links = {" + ".join(link["columns"]): link["table"] for link in links}
        key = " + ".join(entry["key"]) if isinstance(entry["key"], list) else entry["key"]
        role = "public" * entry["public"] or "other people" * entry["people"]
        role = "the people" if table == schema["subject"] else role
        arrows = [f"{column} -> {parent}" for column, parent in links.items()] or [""]
        rows.append([table, role, key or "", entry["order"] or "", arrows[0]])
        rows += [["", "", "", "", arrow] for arrow in arrows[1:]]
    found = {"header": ["Table", "Holds", "Key", "Order", "Links"], "rows": rows}
    return [*_heading(name, counted(len(schema["tables"]), "table")), _listing(found)]


def _audited(table: dict[str, Any], is_whole: bool) -> Iterator[RenderableType]:
    verdicts = table["verdicts"]
    yield from _heading(table["title"], table["size"])
    yield _grid(
        [
            (_text(area.capitalize()), _verdict(verdicts[area]), _text(table["summaries"][area]))
            for area in QUESTIONS
        ]
    )
    figures = (figure for check in table["checks"].values() for figure in check["figures"])
    if studies := [figure for figure in figures if figure.get("id") == "same-conclusions"]:
        yield from _part("Analyses")
        yield _grid([(_text(f"{one['columns'][0]}: {one['meaning']}."),) for one in studies])
    if table["findings"]:
        shown, folded = split_findings(table["findings"])
        if is_whole:
            shown, folded = sorted(table["findings"], key=lambda one: one["area"] != "privacy"), []
        yield from _part("Findings: privacy first, then worst first")
        yield _grid([(_verdict(one["severity"]), _text(one["text"])) for one in shown])
        if folded:
            yield _more(len(folded))
    if reasons := not_checked(table):
        yield from _part("Not checked")
        yield _grid([(_text(f"{_checks(titles)}: {why}"),) for why, titles in reasons.items()])


def _checks(titles: list[str]) -> str:
    """The verdicts above have named them already."""
    return "; ".join(titles) if len(titles) <= _CHECKS_NAMED else counted(len(titles), "check")


def _lead(said: dict[str, Any], style: str, remarks: list[str]) -> list[RenderableType]:
    sentence = Text.assemble(_text(said["instruction"], style), _text(f": {said['reason']}."))
    return ["", sentence, *([_grid([(_text(line),) for line in remarks])] if remarks else [])]


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style, overflow="fold")


def _verdict(verdict: str) -> Text:
    return _text(VERDICTS[verdict].upper(), _STYLES[verdict])


def _heading(title: str, aside: str = "") -> list[RenderableType]:
    return ["", Text.assemble(_text(title, "bold"), "  ", _text(aside, "dim"))]


def _part(title: str) -> list[RenderableType]:
    return ["", _text(f"  {title}", "bold")]


def _more(count: int) -> Text:
    return _text(f"  and {count:,} more", "dim")


def _grid(rows: list[tuple[Text, ...]]) -> Padding:
    """Lay out rows whose last cell is a sentence, which alone may wrap."""
    grid = Table.grid(padding=(0, 2))
    for _ in rows[0][1:]:
        grid.add_column(no_wrap=True)
    for row in rows:
        grid.add_row(*row)
    return Padding(grid, (0, 0, 0, 2), expand=False)


def _listing(data: dict[str, Any]) -> Padding:
    table = Table(box=None, header_style="dim", pad_edge=False)
    for index, heading in enumerate(data["header"]):
        is_text = any(isinstance(row[index], str) for row in data["rows"])
        table.add_column(_text(heading), justify="left" if is_text else "right")
    for row in data["rows"]:
        table.add_row(*(_text(number(value)) for value in row))
    return Padding(table, (0, 0, 0, 2), expand=False)
