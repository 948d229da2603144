"""Ranks a table's features from start to finish, and says what was done."""

from numbers import Integral
from typing import Any

import numpy as np

from tabletwin import progress
from tabletwin.errors import InputError, checked_seed
from tabletwin.ranking import registry, selection_curves
from tabletwin.ranking.consensus import Panel, Ranking, combiner
from tabletwin.ranking.contingency_tables import count_every_row
from tabletwin.ranking.intake import take_in
from tabletwin.ranking.measures.base import Takes
from tabletwin.ranking.order import order_of, ranks_of, rounded
from tabletwin.ranking.preparation import RankingInput, build_problem
from tabletwin.ranking.selectors import selector
from tabletwin.records import plain
from tabletwin.stats.targets import MOST_CLASSES
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.table import Table
from tabletwin.version import __version__
from tabletwin.wording import quoted

_RESAMPLES = 10
_MOST_RESAMPLES = 1_000


class Request:
    """What the user asked for, checked before any table is read."""

    def __init__(
        self,
        by: Any = None,
        select: object = None,
        combine: str | None = None,
        resamples: int | None = None,
        seed: int = 0,
    ) -> None:
        self.measures = registry.measures(by)
        self.combine = combiner(combine)
        self.select, self.selector = select, selector(select, by)
        if resamples is None:
            resamples = 0 if registry.listed(by) else _RESAMPLES
        if not isinstance(resamples, Integral) or not 0 <= resamples <= _MOST_RESAMPLES:
            raise InputError(f"resamples is {resamples!r}. Give from 0 to {_MOST_RESAMPLES:,}.")
        self.resamples: int = int(resamples)
        self.seed: int = checked_seed(seed)

    def panel(self, width: int) -> Panel:
        return Panel(self.measures, self.combine, self.selector.wanted(width))


def run_ranking(
    source: Any, target: str, request: Request, compare: bool, schema: SchemaLike | None
) -> dict[str, Any]:
    """Return the ranking in its JSON form."""
    table, measurements = take_in(source, target, schema, request.seed)
    posed = build_problem(table, target, request.seed, measurements)
    problem, joints = posed.problem, None
    panel = request.panel(problem.width)
    if table.rows > table.frame.height and any(m.takes is Takes.COUNTS for m in panel.measures):
        joints = count_every_row(table, problem, posed.target, posed.task)
    with progress.task("Ranking features"):
        ranking = panel.rank(problem, joints)
        selected = request.selector.choose(problem, ranking)
    intervals = panel.intervals(problem, ranking, request.resamples) if request.resamples else None
    compared = selection_curves.compare(problem, panel) if compare else None
    samples = {
        s.measure.name: s.rows for s in ranking.scorings if s.measure.takes is not Takes.COUNTS
    }
    if limit := request.selector.most_rows(problem):
        samples["the selection"] = min(limit, len(problem))
    if compared:
        samples["the comparison"] = compared.rows
    return {
        "format": 1,
        "version": __version__,
        "name": table.name,
        "rows": table.rows,
        "rows_used": max(scoring.rows for scoring in ranking.scorings),
        "rows_by_measure": {scoring.measure.name: scoring.rows for scoring in ranking.scorings},
        "target": target,
        "task": posed.task.name,
        "by": [measure.name for measure in panel.measures],
        "select": None if request.select is None else str(request.select),
        "notes": [*table.notes, *_notes(table, posed, ranking, samples)],
        "left_out": [{"name": name, "reason": why} for name, why in posed.left_out.items()],
        "features": _features(problem.table.names, ranking, selected, intervals),
        "comparison": compared and plain(compared),
    }


def _features(
    names: list[str], ranking: Ranking, selected: np.ndarray, intervals: np.ndarray | None
) -> list[dict[str, Any]]:
    scores = {s.measure.name: plain(rounded(s.scores).tolist()) for s in ranking.scorings}
    ranks = {s.measure.name: ranks_of(order_of(s.scores)).tolist() for s in ranking.scorings}
    chosen, overall = set(selected.tolist()), plain(ranking.scores.tolist())
    return [
        {
            "name": names[j],
            "rank": rank,
            "score": overall[j],
            "selected": j in chosen,
            "interval": None if intervals is None else intervals[j].tolist(),
            "ranks": {by: None if scores[by][j] is None else ranks[by][j] for by in ranks},
            "scores": {by: scores[by][j] for by in scores},
        }
        for rank, j in enumerate(ranking.order.tolist(), start=1)
    ]


def _notes(
    table: Table, posed: RankingInput, ranking: Ranking, samples: dict[str, int]
) -> list[str]:
    problem, target, notes = posed.problem, posed.target.name, []
    for reason in sorted(set(posed.left_out.values())):
        names = [name for name, why in posed.left_out.items() if why == reason]
        notes.append(f"Left out as {reason}: {quoted(names)}.")
    if gaps := table.column(target).missing:
        notes.append(f"Left out: the {gaps:,} rows where {target!r} is missing.")
    if posed.task.pools_the_rest:
        notes.append(f"All but the {MOST_CLASSES - 1} commonest classes of {target!r} are pooled.")
    if sampled := [
        f"{rows:,} for {use}" for use, rows in samples.items() if rows < table.rows - gaps
    ]:
        notes.append(f"Rows in seeded samples: {'; '.join(sampled)}.")
    undefined: dict[str, list[str]] = {}
    for scoring in ranking.scorings:
        if names := [problem.table.names[j] for j in np.flatnonzero(np.isnan(scoring.scores))]:
            undefined.setdefault(quoted(names), []).append(scoring.measure.name)
    notes += [
        f"Not applicable, for lack of variation: {' and '.join(by)} on {names}."
        for names, by in undefined.items()
    ]
    return notes
