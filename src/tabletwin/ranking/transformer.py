"""The ranking as a scikit-learn transformer."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table
from tabletwin.ranking.order import ranks_of
from tabletwin.ranking.preparation import build_problem
from tabletwin.ranking.run import Request
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.table import Table


class RankingSelector(SelectorMixin, BaseEstimator):
    """Keep the features that `tabletwin.rank` would select.

    `X` and `y` are read as `rank` reads a table, so categories and missing values need no
    preparing. A column that is no feature, such as an identifier, is never selected.

    Parameters
    ----------
    by : str, callable, estimator or list of these, optional
        The measures, as for `rank`. The default is a consensus of three.
    select : int or str, default 10
        A count, a share such as "20%", "auto", "forward", "backward" or "recursive-elimination".
    combine : {"shares", "borda", "robust"}, optional
        How several measures make one ranking. The default is "shares".
    seed : int, default 0
        Fixes the samples, folds and shuffles.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features_in_,)
        Higher is better. NaN for a column that is constant, or no feature.
    ranking_ : ndarray of shape (n_features_in_,)
        Each column's rank, where 1 is best.
    support_ : ndarray of shape (n_features_in_,)
        Whether each column is selected.
    task_ : str
        "regression", "binary classification" or "many-class classification".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tabletwin import RankingSelector
    >>> X, y = load_iris(return_X_y=True)
    >>> selector = RankingSelector("mutual-information", select=2).fit(X, y)
    >>> selector.get_support()
    array([False, False,  True,  True])
    >>> selector.transform(X).shape
    (150, 2)
    """

    def __init__(
        self, by: Any = None, select: int | str = 10, *, combine: str | None = None, seed: int = 0
    ) -> None:
        self.by = by
        self.select = select
        self.combine = combine
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of `X`, and select among them.

        Parameters
        ----------
        X, y : array or frame
            The features, and the target.

        Examples
        --------
        >>> table = hospital()
        >>> selector = tabletwin.RankingSelector("chi-square", select=1)
        >>> selector.fit(table["height_cm", "age"], table["died"]).get_feature_names_out().tolist()
        ['age']
        """
        request = Request(self.by, self.select, self.combine, 0, self.seed)
        if not nw.dependencies.is_into_dataframe(X):
            X = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=2)
        validate_data(self, X, y, skip_check_array=True)
        self.task_, self.scores_, self.ranking_, self.support_ = _ranked(X, y, request)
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


@works_after_fork
def _ranked(X: Any, y: Any, request: Request) -> tuple[str, np.ndarray, np.ndarray, np.ndarray]:
    """Return the task, and each column's score, its rank, and whether it is selected."""
    table = _load(X, y, request.seed)
    *names, target = table.schema.names
    prepared = build_problem(table, target, request.seed)
    ranking, selected = request.rank(table, prepared)
    index_of, every = {name: j for j, name in enumerate(names)}, np.arange(len(names))
    columns = np.array([index_of[name] for name in prepared.problem.table.names])
    scores = np.full(len(names), np.nan)
    scores[columns] = ranking.scores
    ranks = ranks_of(np.r_[columns[ranking.order], np.setdiff1d(every, columns)])
    return prepared.task.name, scores, ranks, np.isin(every, columns[selected])


def _load(X: Any, y: Any, seed: int) -> Table:
    """Read one table, whose last column is `y`."""
    frame = nw.from_native(_as_frame(X) if isinstance(X, np.ndarray) else X, eager_only=True)
    target = nw.from_native(y, series_only=True, pass_through=True)
    if not isinstance(target, nw.Series) or target.implementation is not frame.implementation:
        cells = _as_frame(column_or_1d(y, warn=True)[:, None]).to_series().to_list()
        target = nw.new_series(getattr(y, "name", None) or "y", cells, backend=frame.implementation)
    if len(target) != len(frame):
        raise InputError(f"X has {len(frame):,} rows and y has {len(target):,}. Give one y a row.")
    name, taken = str(target.name or "y"), set(map(str, frame.columns))
    while name in taken:
        name += "_"
    source = frame.with_columns(target.alias(name)).to_native()
    # Classes that are called 10, 20 and 30 have just lost their type, unless `y` matched `X`.
    are_classes = str(getattr(y, "dtype", "")) == "category"
    if not are_classes:
        table = load_table(source, name="X", seed=seed)
        if table.schema.columns[-1].kind.is_modelled:
            return table
    # Being given as the target, it is no identifier, and there is no schema file to say so.
    kind = "number" if target.dtype.is_numeric() and not are_classes else "category"
    return load_table(
        source, name="X", seed=seed, schema={"columns": [{"name": name, "kind": kind}]}
    )


def _as_frame(values: np.ndarray) -> pl.DataFrame:
    """The names sort as the columns stand. An array that holds any text is read as a file is."""
    names, kind = [f"x{j:05}" for j in range(values.shape[1])], values.dtype.kind
    if kind in "UT" or (kind == "O" and any(isinstance(cell, str) for cell in values.flat)):
        texts = [list(map(_as_text, column)) for column in values.T]
        return pl.DataFrame(texts, dict.fromkeys(names, pl.String), orient="col")
    return pl.DataFrame(check_array(values, ensure_all_finite="allow-nan"), names, orient="row")


def _as_text(cell: object) -> str | None:
    is_missing = not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")
    return None if is_missing else str(cell)
