"""Ranking a table's features by what they say about a target."""

from collections.abc import Iterable
from typing import Any

from tabletwin.api.results import Result
from tabletwin.errors import unknown
from tabletwin.privacy.intake import load_table
from tabletwin.ranking.measures.consistency import subset_rate
from tabletwin.ranking.preparation import build_problem
from tabletwin.ranking.run import Request, run_ranking
from tabletwin.tables.schema.file import SchemaLike

_NAMES_SHOWN = 5


class RankResult(Result):
    @property
    def features(self) -> list[dict[str, Any]]:
        """Each feature's name, rank, score, interval and standing by each measure, best first."""
        return self.to_dict()["features"]

    @property
    def selected(self) -> list[str]:
        return [feature["name"] for feature in self._data["features"] if feature["selected"]]

    @property
    def notes(self) -> list[str]:
        return list(self._data["notes"])

    def __repr__(self) -> str:
        names = [repr(feature["name"]) for feature in self._data["features"]]
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        return f"<RankResult for {self._data['target']!r} ({self._data['task']}): {shown}>"

    def _page(self) -> str:
        from tabletwin.report.html import rank_page

        return rank_page(self._data)


def rank(
    table: Any,
    target: str | int,
    by: Any = None,
    *,
    select: int | str | None = None,
    compare: bool = False,
    combine: str | None = None,
    resamples: int | None = None,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    seed: int = 0,
) -> RankResult:
    """Rank the other columns of `table` by what they say about `target`.

    by: a measure's name, a function f(x, y), a scikit-learn estimator, or a list of these.
    select: a count, a share such as "20%", "auto", "forward", "backward" or
        "recursive-elimination". Without it, every feature that has a score is selected.
    compare: also score a model as features are added in each measure's order.
    combine: "shares" (the default), "borda" or "robust", for several measures.
    resamples: how many lie behind each rank's interval: 10 by default, and none with `by`.
    entity: the column that says whose each row is, or "none" if each is another person's.
    """
    request = Request(by, select, combine, resamples, seed)
    if entity is not None:
        table = load_table(table, schema=schema, entity=entity, seed=seed)
    return RankResult(run_ranking(table, str(target), request, compare, schema))


def inconsistency(
    table: Any, target: str | int, features: Iterable[str], *, schema: SchemaLike | None = None
) -> float:
    """Return the share of rows whose class is not the commonest among rows alike in `features`."""
    loaded = load_table(table, schema=schema)
    problem = build_problem(loaded, str(target), seed=0).problem
    names, known = list(map(str, features)), problem.table.names
    for name in names:
        if name not in known:
            raise unknown("feature", name, known, loaded.name)
    return subset_rate(problem, [known.index(name) for name in names])
