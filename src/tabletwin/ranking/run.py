"""Ranks a table's features from start to finish, and says what was done."""

from numbers import Integral
from typing import Any

import numpy as np

from tabletwin import progress
from tabletwin.errors import InputError, checked_seed, unknown
from tabletwin.ranking import registry, selection_curves
from tabletwin.ranking.consensus import COMBINERS, Ensemble, Ranking
from tabletwin.ranking.contingency_tables import count_every_row
from tabletwin.ranking.measures.base import Input
from tabletwin.ranking.order import order_of, ranks_of, rounded
from tabletwin.ranking.preparation import RankingInput, build_problem
from tabletwin.ranking.selectors import selector
from tabletwin.records import plain
from tabletwin.stats.targets import MOST_CLASSES
from tabletwin.tables.table import Table
from tabletwin.version import __version__
from tabletwin.wording import quoted

_RESAMPLES = 10
_MOST_RESAMPLES = 1_000


class Request:
    """What the user asked for, checked before any table is read."""

    def __init__(
        self, by: Any, select: object, combine: str | None, resamples: int | None, seed: int
    ) -> None:
        self.measures = registry.measures(by)
        if combine is not None and combine not in COMBINERS:
            raise unknown("way to combine measures called", combine, COMBINERS)
        self.combine = COMBINERS[combine or "shares"]
        self.select, self.selector = select, selector(select, by)
        if resamples is None:
            resamples = 0 if registry.as_list(by) else _RESAMPLES
        if not isinstance(resamples, Integral) or not 0 <= resamples <= _MOST_RESAMPLES:
            raise InputError(f"resamples is {resamples!r}. Give from 0 to {_MOST_RESAMPLES:,}.")
        self.resamples: int = int(resamples)
        self.seed: int = checked_seed(seed)

    def ensemble(self, width: int) -> Ensemble:
        return Ensemble(self.measures, self.combine, self.selector.wanted(width))

    def rank(self, table: Table, prepared: RankingInput) -> tuple[Ranking, np.ndarray]:
        """Return the ranking, and the selected features."""
        problem, joints = prepared.problem, None
        if table.rows > table.frame.height and any(m.input is Input.COUNTS for m in self.measures):
            joints = count_every_row(table, prepared)
        with progress.task("Ranking features"):
            ranking = self.ensemble(problem.width).rank(problem, joints)
            return ranking, self.selector.choose(problem, ranking)


def run_ranking(table: Table, target: str, request: Request, compare: bool) -> dict[str, Any]:
    """Return the ranking in its JSON form."""
    prepared = build_problem(table, target, request.seed)
    problem, ensemble = prepared.problem, request.ensemble(prepared.problem.width)
    ranking, selected = request.rank(table, prepared)
    intervals = (
        ensemble.intervals(problem, ranking, request.resamples) if request.resamples else None
    )
    compared = selection_curves.compare(problem, ensemble) if compare else None
    samples = {
        s.measure.name: s.rows for s in ranking.scorings if s.measure.input is not Input.COUNTS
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
        "task": prepared.task.name,
        "by": [measure.name for measure in ensemble.measures],
        "select": None if request.select is None else str(request.select),
        "notes": [*table.notes, *_notes(table, prepared, ranking, samples)],
        "left_out": [{"name": name, "reason": why} for name, why in prepared.left_out.items()],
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
    table: Table, prepared: RankingInput, ranking: Ranking, samples: dict[str, int]
) -> list[str]:
    problem, target, notes = prepared.problem, prepared.target.name, []
    for reason in sorted(set(prepared.left_out.values())):
        names = [name for name, why in prepared.left_out.items() if why == reason]
        notes.append(f"Left out as {reason}: {quoted(names)}.")
    if missing := table.column(target).missing:
        notes.append(f"Left out: the {missing:,} rows where {target!r} is missing.")
    if prepared.task.pools_the_rest:
        notes.append(f"All but the {MOST_CLASSES - 1} commonest classes of {target!r} are pooled.")
    if sampled := [
        f"{rows:,} for {use}" for use, rows in samples.items() if rows < table.rows - missing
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
