import doctest

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ranking.rank_tables import categories
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import tabletwin
from tabletwin import RankingSelector
from tabletwin.demo import hospital
from tabletwin.errors import InputError
from tabletwin.ranking import transformer


def mixed():
    rng = np.random.default_rng(0)
    ward, dose = rng.integers(4, size=300), rng.normal(size=300)
    frame = pd.DataFrame(
        {
            "ward": pd.Categorical(categories(ward)),
            "key": [f"P{row}" for row in range(300)],
            "noise": pd.array(np.where(dose > 9, None, rng.integers(90, size=300)), "Int64"),
            "day": pd.to_datetime(rng.integers(999, size=300), unit="D"),
            "dose": np.where(rng.random(300) < 0.2, np.nan, dose),
        }
    )
    frame.loc[::7, "noise"] = pd.NA
    return frame, pd.Series(np.where(dose + 2 * (ward == 2) > 0.5, "ill", "well"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("selector", [RankingSelector(), RankingSelector("mutual-information", 2)])
def test_scikit_learns_estimator_checks_pass(selector):
    results = check_estimator(selector, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_it_works_in_a_searched_pipeline_with_feature_names():
    values, y = make_classification(
        300, 8, n_informative=2, n_redundant=0, shuffle=False, random_state=0
    )
    frame = pd.DataFrame(values, columns=list("zyxwvuts"))
    pipeline = make_pipeline(RankingSelector(select=2), LogisticRegression())
    grid = {"rankingselector__by": ["neighbours", "jmi"]}
    best = GridSearchCV(pipeline, grid, cv=2).fit(frame, y).best_estimator_
    assert best[:-1].get_feature_names_out().tolist() == ["z", "y"]
    assert best.score(frame, y) > 0.8


def test_a_frame_with_categories_and_missing_values_ranks_as_rank_does():
    frame, y = mixed()
    selector = RankingSelector("chi-square", 2).fit(frame, y)
    ranked = tabletwin.rank(frame.assign(y=y), "y", "chi-square").features
    assert list(frame.columns[selector.ranking_.argsort()]) == [*(f["name"] for f in ranked), "key"]
    assert selector.transform(frame).shape == (300, 2)
    kept = selector.set_output(transform="pandas").transform(frame)
    pd.testing.assert_frame_equal(kept, frame[["ward", "dose"]])


def test_an_array_with_categories_and_missing_values_works():
    frame, y = mixed()
    values = frame[["noise", "ward", "dose"]].to_numpy(object)
    selector = RankingSelector(select=2).fit(values, y)
    assert selector.get_support().tolist() == [False, True, True]
    assert selector.transform(values)[0, 0] == values[0, 1]


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(60) % 3, "many-class classification"),
        (np.arange(60), "regression"),
        (np.where(np.arange(60) % 9, np.arange(60) % 2, np.nan), "binary classification"),
    ],
)
def test_the_task_follows_from_y(y, task):
    values = np.random.default_rng(0).normal(size=(60, 2))
    assert RankingSelector("pearson").fit(values, y).task_ == task


def test_an_array_is_typed_as_a_frame_is():
    rng = np.random.default_rng(0)
    ward = rng.integers(1, 6, 300)
    values, y = np.c_[ward, rng.normal(size=300)], (ward == 3) + rng.normal(0, 0.2, 300)
    found = [RankingSelector("pearson").fit(X, y).scores_ for X in (values, pd.DataFrame(values))]
    assert found[0].tolist() == found[1].tolist()
    # As a number, the ward would hardly correlate with y.
    assert found[0][0] > 0.8


def test_y_goes_by_position_and_may_have_a_columns_name():
    frame, y = mixed()
    expected = RankingSelector("chi-square").fit(frame, y).scores_
    found = RankingSelector("chi-square").fit(frame, y.rename("dose").set_axis(y.index[::-1]))
    np.testing.assert_array_equal(found.scores_, expected)
    with pytest.raises(InputError, match="300 rows and y has 299"):
        found.fit(frame, y[1:])


def test_the_docstrings_example_runs():
    outcome = doctest.testmod(
        transformer, extraglobs={"tabletwin": tabletwin, "hospital": hospital}
    )
    assert (outcome.failed, outcome.attempted) == (0, 9)


@pytest.mark.parametrize("features", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("target", [pd.Categorical, lambda y: pd.Series(y, dtype="category")])
def test_a_categorical_target_is_classes_whatever_they_are_called(features, target):
    rng = np.random.default_rng(0)
    y = rng.choice([100, 200, 300], 600)
    # The first column tells the middle class apart, which no line through the numbers can use.
    values = np.c_[4 * (y == 200), y / 300] + rng.normal(size=(600, 2))
    selector = RankingSelector("anova-f", 1).fit(features(values), target(y))
    assert selector.task_ == "many-class classification"
    assert selector.get_support().tolist() == [True, False]


def test_equally_important_features_share_the_default_score_equally():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 4))
    scores = RankingSelector().fit(values, values.sum(1) + rng.normal(size=2000)).scores_
    np.testing.assert_allclose(scores, 0.25, atol=0.04)
