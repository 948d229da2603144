"""An audit's result: its verdicts and figures, and when it stops a pipeline."""

import json
from collections.abc import Iterator
from copy import deepcopy
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

import polars as pl

from tabletwin.api.inputs import (
    Names,
    as_names,
)
from tabletwin.api.results import BaseResult, Chart
from tabletwin.auditing import registry
from tabletwin.auditing.decision import with_decisions
from tabletwin.auditing.run import FORMAT
from tabletwin.errors import InputError, unknown
from tabletwin.files import PathLike

_METRICS = {
    **dict.fromkeys(("check", "metric", "columns"), str),
    **dict.fromkeys(("value", "baseline", "low", "high"), float),
    **dict.fromkeys(("name", "table"), str),
}


class AuditResult(BaseResult):
    """What `audit` returns. A notebook shows it as its report.

    Examples
    --------
    >>> real = hospital(500)
    >>> result = tabletwin.audit(real, real, only="copies")
    >>> result.to_json("audit.json")
    """

    @classmethod
    def from_json(cls, path: PathLike) -> Self:
        """Open an audit that this or an earlier release stored.

        Parameters
        ----------
        path : str or path
            A file from `to_json`, `--json` or `synth`.

        Examples
        --------
        >>> tabletwin.AuditResult.from_json("audit.json").verdicts == result.verdicts
        True
        """
        try:
            data = json.loads(Path(path).read_bytes())
            is_newer = data["format"] > FORMAT
            result = cls(data)
            if not is_newer:
                # Rendering the report touches every part, so damage shows now.
                result._page()
        except Exception:
            raise InputError(f"{path}: this is no whole audit JSON. Check the path.") from None
        if is_newer:
            raise InputError(f"{path}: a newer tabletwin wrote this audit. Upgrade to open it.")
        return result

    @property
    def decision(self) -> dict[str, Any]:
        """What to do: its `action` ("release", "testing-only" or "withhold"), `text` and `caveats`.

        Of several tables, the text says which may go, and the action is that of the best.

        Examples
        --------
        >>> result.decision["action"]
        'withhold'
        """
        return deepcopy(with_decisions(self._data)["decision"])

    @property
    def verdicts(self) -> dict[str, str]:
        """Each area's verdict. For several tables, see `to_dict()["tables"]`.

        Examples
        --------
        >>> result.verdicts["privacy"]
        'fail'
        """
        return self._only_table()["verdicts"]

    @property
    def findings(self) -> list[dict[str, Any]]:
        """What is wrong, worst first. For several tables, see `to_dict()["tables"]`.

        Examples
        --------
        >>> result.findings[0]["code"]
        'exact-copies'
        """
        return self._only_table()["findings"]

    def metrics(self) -> pl.DataFrame:
        """Return every figure as a Polars frame, beside what a fresh real sample would score.

        `metric` is a figure's lasting id, and `name` says it in words. `columns` names what it is
        about, if not the whole table. `low` and `high` are the ends of its 95% interval.

        Examples
        --------
        >>> result.metrics().columns
        ['check', 'metric', 'columns', 'value', 'baseline', 'low', 'high', 'name', 'table']
        """
        rows = [
            (
                name,
                # The first release's figures have only a name.
                figure.get("id", figure["name"]),
                ", ".join(figure.get("columns", ())) or None,
                figure["value"],
                figure["yardstick"],
                *(figure["interval"] or (None, None)),
                figure["name"],
                table["name"],
            )
            for table in self._data["tables"]
            for name, check in table["checks"].items()
            for figure in check["figures"]
        ]
        return pl.DataFrame(rows, schema=_METRICS, orient="row")

    def chart(self, *names: str, table: str | None = None) -> Chart:
        """Return one of the report's charts, with its findings, to show alone or to save.

        Parameters
        ----------
        *names : str
            A column, two columns, or a chart's title.
        table : str, optional
            Which of several audited tables.

        Examples
        --------
        >>> tabletwin.audit(real, real, only="columns").chart("age")
        <Chart 'age'>
        """
        from tabletwin.report.audit_layout import audit_layout
        from tabletwin.report.single_chart import find_chart

        tables = {one["name"]: one for one in audit_layout(self._data)["tables"]}
        if (name := self._only_table()["name"] if table is None else table) not in tables:
            raise unknown("audited table", name, tables)
        return Chart(find_chart(tables[name]["charts"], tuple(map(str, names))))

    def objections(self, fail_on: str = "fail", only: Names = None) -> list[str]:
        """Return each reason to stop a pipeline, as `--fail-on` does. A check that broke is one.

        Parameters
        ----------
        fail_on : str
            "fail", or "warn", which also objects to a verdict that is unknown.
        only : str or list of str, optional
            As given to `audit`. A verdict that is unknown for what it left out is no reason.

        Examples
        --------
        >>> result.objections()
        ["synthetic: privacy is 'fail'"]
        """
        if fail_on not in list(Gate):
            raise unknown("verdict to fail on", fail_on, map(str, Gate))
        asked = registry.choose(None if only is None else as_names(only))
        return list(objections(self._data, Gate(fail_on), asked))

    def __repr__(self) -> str:
        tables = (
            f"{table['name']}: " + ", ".join(map(" ".join, table["verdicts"].items()))
            for table in self._data["tables"]
        )
        return f"<AuditResult {'; '.join(tables)}>"

    def _only_table(self) -> dict[str, Any]:
        delivered = self._data.get("delivered")
        tables = [one for one in self._data["tables"] if delivered in (None, one["name"])]
        if len(tables) > 1:
            raise InputError('Several tables were audited. Choose one from to_dict()["tables"].')
        return deepcopy(tables[0])

    def _page(self) -> str:
        from tabletwin.report.html import audit_page

        return audit_page(self._data)


class Gate(StrEnum):
    WARN = "warn"
    FAIL = "fail"


def objections(audit: dict[str, Any], gate: Gate, asked: set[str]) -> Iterator[str]:
    """Give each reason why the gate trips, where `asked` names the checks that were to run.

    Not checked is not passed: a check that broke trips either gate, and an unknown verdict trips
    the strict one, unless it is unknown only because the user left checks out.
    """
    for table in audit["tables"]:
        for area, verdict in table["verdicts"].items():
            is_open = area in table.get("doubts", ())
            is_by_choice = not is_open and _is_by_choice(area, table["checks"], asked)
            is_doubt = verdict == "unknown" and not is_by_choice
            if verdict == "fail" or (gate is Gate.WARN and (verdict == "warn" or is_doubt)):
                yield f"{table['name']}: {area} is {verdict!r}"
        for name, check in table["checks"].items():
            if check["status"] == "broke":
                yield f"{table['name']}: the {name} check broke"


def _is_by_choice(area: str, checks: dict[str, Any], asked: set[str]) -> bool:
    skipped = {
        name for name, one in checks.items() if area in one["areas"] and one["status"] == "skipped"
    }
    return bool(skipped) and not skipped & asked
