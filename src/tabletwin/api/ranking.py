"""Ranking a table's features by what they say about a target."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from tabletwin.api.inputs import Loader
from tabletwin.api.results import BaseResult, Chart
from tabletwin.errors import unknown
from tabletwin.ranking.answer import answer
from tabletwin.ranking.measures.consistency import subset_rate
from tabletwin.ranking.preparation import build_problem
from tabletwin.ranking.run import Request, run_ranking
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.schema.file import SchemaLike

_NAMES_SHOWN = 5


class RankResult(BaseResult):
    """What `rank` returns. A notebook shows it as its report.

    Examples
    --------
    >>> result = tabletwin.rank(hospital(), "died", by="chi-square", select=3)
    """

    @property
    def answer(self) -> str:
        """Which features to keep, and why: the report's first sentence.

        Examples
        --------
        >>> result.answer.startswith("Keep 3 features")
        True
        """
        return answer(self._data)["text"]

    @property
    def features(self) -> list[dict[str, Any]]:
        """Each feature, best first: its rank, score and interval, and those by each measure.

        Examples
        --------
        >>> result.features[0]["rank"]
        1
        """
        return self.to_dict()["features"]

    @property
    def selected(self) -> list[str]:
        """The names of the selected features, best first.

        Examples
        --------
        >>> len(result.selected)
        3
        """
        return [feature["name"] for feature in self._data["features"] if feature["selected"]]

    @property
    def notes(self) -> list[str]:
        """What was left out, pooled or sampled.

        Examples
        --------
        >>> any("patient_id" in note for note in result.notes)
        True
        """
        return list(self._data["notes"])

    def to_frame(self) -> pl.DataFrame:
        """Return the features as a Polars frame, best first, with the ends of each rank's interval.

        Examples
        --------
        >>> result.to_frame().columns
        ['name', 'rank', 'score', 'selected', 'low', 'high']
        """
        types = {"name": str, "rank": int, "score": float, "selected": bool}
        rows = [
            (*(one[key] for key in types), *(one["interval"] or (None, None)))
            for one in self._data["features"]
        ]
        return pl.DataFrame(rows, schema=types | {"low": float, "high": float}, orient="row")

    def chart(self, name: str = "scores") -> Chart:
        """Return one of the report's charts, to show alone or to save.

        Parameters
        ----------
        name : str
            "scores"; "intervals", where there were resamples; or "curves", after `compare`.

        Examples
        --------
        >>> result.chart().save("scores.html")
        """
        from tabletwin.report.rank_layout import rank_layout

        if name not in (charts := rank_layout(self._data)["charts"]):
            raise unknown("chart", name, charts)
        return Chart(charts[name])

    def __repr__(self) -> str:
        names = [repr(feature["name"]) for feature in self._data["features"]]
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        return f"<RankResult for {self._data['target']!r} ({self._data['task']}): {shown}>"

    def _page(self) -> str:
        from tabletwin.report.html import rank_page

        return rank_page(self._data)


@works_after_fork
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
    **reading: Any,
) -> RankResult:
    """Rank the other columns of `table` by what they say about `target`.

    Parameters
    ----------
    table : path or frame
        A file, or a pandas, Polars, Arrow or Spark table.
    target : str
        The column to explain.
    by : str, callable, estimator or list, optional
        A measure's name, a function `f(x, y)`, a scikit-learn estimator, or a list of these.
        By default "boosting", "pairs" and "neighbours".
    select : int or str, optional
        A count, a share such as "20%", "auto", "forward", "backward" or "recursive-elimination".
        By default, every feature that has a score.
    compare : bool
        Also score a model as features are added in each measure's order.
    combine : str, optional
        How to combine several measures: "shares" (the default), "borda" or "robust".
    resamples : int, optional
        How many lie behind each rank's interval: 10 by default, and none with `by`.
    schema, entity, seed, **reading
        As for `audit`.

    Examples
    --------
    >>> table = hospital().select("age", "height_cm", "blood_type", "died")
    >>> tabletwin.rank(table, "died", by="mutual-information", select=1).selected
    ['age']
    """
    request = Request(by, select, combine, resamples, seed)
    loaded = Loader.of(schema, entity, reading, seed).real(table)
    return RankResult(run_ranking(loaded, str(target), request, compare))


@works_after_fork
def inconsistency(
    table: Any,
    target: str | int,
    features: Iterable[str],
    *,
    schema: SchemaLike | None = None,
    **reading: Any,
) -> float:
    """Return the share of rows whose class is not the commonest among rows alike in `features`.

    Parameters
    ----------
    table, target, schema, **reading
        As for `rank`.
    features : list of str
        The subset of columns to score.

    Examples
    --------
    >>> from tabletwin.api.ranking import inconsistency
    >>> inconsistency(hospital(500), "building", ["ward"])
    0.0
    """
    loaded = Loader.of(schema, None, reading, 0).real(table)
    problem = build_problem(loaded, str(target), seed=0).problem
    names, known = list(map(str, features)), problem.table.names
    for name in names:
        if name not in known:
            raise unknown("feature", name, known, loaded.name)
    return subset_rate(problem, [known.index(name) for name in names])
