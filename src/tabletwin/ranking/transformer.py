"""The ranking as a scikit-learn transformer."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from tabletwin.errors import InputError
from tabletwin.privacy.holders import has_repeats
from tabletwin.privacy.intake import load_table
from tabletwin.ranking.intake import most_rows_held
from tabletwin.ranking.order import ranks_of
from tabletwin.ranking.preparation import features_held_by, features_of
from tabletwin.ranking.problem import Problem
from tabletwin.ranking.run import Request
from tabletwin.stats.targets import Task
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind


class RankingSelector(SelectorMixin, BaseEstimator):
    """Keep the features that `tabletwin.rank` would select. Labels and gaps need no preparing.

    `by`, `select`, `combine` and `seed` are as for `rank`. A column that is no feature, such as an
    identifier, scores NaN, ranks last and is never selected.

    Fitting sets `scores_`, `ranking_` (1 is best), `support_` and `task_`.
    """

    def __init__(
        self, by: Any = None, select: int | str = 10, *, combine: str | None = None, seed: int = 0
    ) -> None:
        self.by = by
        self.select = select
        self.combine = combine
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        request = Request(self.by, self.select, self.combine, 0, self.seed)
        is_frame = nw.dependencies.is_into_dataframe(X)
        if not is_frame:
            X = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=2)
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if len(y) > (most := most_rows_held(self.n_features_in_)):
            rows = np.sort(np.random.default_rng(request.seed).choice(len(y), most, replace=False))
            X, y = nw.from_native(X)[rows].to_native() if is_frame else X[rows], y[rows]
        features, places, people = _from_frame(X) if is_frame else _from_array(X)
        feature, values = _target(y)
        task = Task.infer(feature.is_categorical, values)
        rows, target = task.target(values)
        if not target.varies:
            raise InputError("y has one class or value only, so nothing can be ranked.")
        if not len(places):
            raise InputError("X has no number, date or category to rank.")
        people = None if people is None else people[rows]
        problem = Problem(features.take(rows), target, people, request.seed)
        ranking = request.panel(problem.width).rank(problem)

        every = np.arange(self.n_features_in_)
        self.task_ = task.name
        self.scores_ = np.full(len(every), np.nan)
        self.scores_[places] = ranking.scores
        self.ranking_ = ranks_of(np.r_[places[ranking.order], np.setdiff1d(every, places)])
        self.support_ = np.isin(every, places[request.selector.choose(problem, ranking)])
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _from_frame(frame: Any) -> tuple[Encoded, np.ndarray, np.ndarray | None]:
    """Return the features, the place of each among the columns, and whose each row is."""
    table = load_table(frame, name="X")
    features, _ = features_of(table)
    place = {name: j for j, name in enumerate(table.schema.names)}
    people = table.people() if has_repeats(table.people()) else None
    return features, np.array([place[name] for name in features.names], dtype=int), people


def _from_array(values: np.ndarray) -> tuple[Encoded, np.ndarray, np.ndarray | None]:
    names = [f"x{j:09}" for j in range(values.shape[1])]
    if _has_text(values):
        return _from_frame(pl.DataFrame(list(map(_as_text, names, values.T))))
    numbers = check_array(values, dtype=float, order="F", ensure_all_finite="allow-nan")
    features = tuple(Feature(name, Kind.NUMBER) for name in names)
    return Encoded(features, numbers), np.arange(len(names)), None


def _target(values: np.ndarray) -> tuple[Feature, np.ndarray]:
    """Text is classes. Numbers are classes where `rank` would take them for codes."""
    if _has_text(values):
        column, kind = _as_text("y", values), Kind.CATEGORY
    else:
        column = pl.Series("y", values.astype(float), nan_to_null=True)
        is_categorical = load_table(column.to_frame(), name="y").schema["y"].kind.is_categorical
        kind = Kind.CATEGORY if is_categorical else Kind.NUMBER
    table = load_table(
        column.to_frame(), name="y", schema={"columns": [{"name": "y", "kind": kind}]}
    )
    (feature,) = features_held_by(table, 1)
    return feature, feature.encode(table.frame["y"])


def _has_text(values: np.ndarray) -> bool:
    kind = values.dtype.kind
    return kind in "UT" or (kind == "O" and any(isinstance(cell, str) for cell in values.flat))


def _as_text(name: str, cells: np.ndarray) -> pl.Series:
    texts = [None if not isinstance(cell, str) and _is_gap(cell) else str(cell) for cell in cells]
    return pl.Series(name, texts, dtype=pl.String)


def _is_gap(cell: object) -> bool:
    return str(cell) in ("None", "nan", "<NA>", "NaT")
