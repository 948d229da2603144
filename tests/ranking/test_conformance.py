"""What every registered measure must do. Noise columns sort first, so that a tie is a failure."""

import json

import numpy as np
import polars as pl
import pytest
from ranking.rank_tables import categories, noise_columns, order, scores, with_missing

import tabletwin
from tabletwin.ranking.registry import MEASURES

pytestmark = pytest.mark.parametrize("by", [*MEASURES, None], ids=lambda by: by or "default")
ROWS = 400


def planted(kind):
    rng = np.random.default_rng(1)
    cause, error = rng.normal(size=(2, ROWS))
    level = cause + 0.5 * error
    y = {"regression": level, "many-class": categories(np.digitize(level, [-0.6, 0.6]))}
    if kind == "mixed":
        cause = categories(np.digitize(cause, [-1, -0.3, 0.3, 1]) * 3 % 5)
    columns = noise_columns(ROWS, rng) | {"cause": cause}
    if kind == "incomplete":
        columns = {name: with_missing(values, 0.25, rng) for name, values in columns.items()}
    return pl.DataFrame(columns | {"y": y.get(kind, level > 0.3)})


@pytest.mark.parametrize("kind", ["binary", "many-class", "regression", "mixed", "incomplete"])
def test_the_cause_ranks_first(by, kind):
    data = tabletwin.rank(planted(kind), "y", by, select=1, resamples=0).to_dict()
    features = data["features"]
    found = [feature["score"] for feature in features]
    assert [f["name"] for f in features if f["selected"]] == [features[0]["name"]] == ["cause"]
    assert [feature["rank"] for feature in features] == [1, 2, 3, 4, 5]
    assert found == sorted(found, reverse=True)
    assert data["rows_used"] == ROWS
    assert json.loads(json.dumps(data, allow_nan=False)) == data


@pytest.mark.parametrize("is_regression", [False, True])
def test_many_categories_do_not_beat_a_modest_cause(by, is_regression):
    rng = np.random.default_rng(2)
    cause = rng.integers(2, size=1500)
    level = cause + rng.normal(size=1500)
    noise = {f"a{count}": categories(rng.integers(count, size=1500)) for count in (15, 250)}
    frame = pl.DataFrame(noise | {"cause": cause, "y": level if is_regression else level > 0.7})
    assert order(frame, by)[0] == "cause"


def test_the_order_of_the_columns_changes_nothing(by):
    frame = planted("incomplete").drop("a_skewed", "a_many").with_columns(twin=pl.col("cause"))
    forwards, backwards = (scores(f, by, resamples=0) for f in (frame, frame[:, ::-1]))
    assert list(forwards.items()) == list(backwards.items())


def test_constant_and_empty_columns_are_named_as_not_applicable(by):
    frame = planted("binary").select("cause", "y", a_same=1.5, a_none=pl.lit(None, pl.Float64))
    result = tabletwin.rank(frame, "y", by, resamples=0)
    assert [(f["name"], f["score"]) for f in result.features[1:]] == [
        ("a_none", None),
        ("a_same", None),
    ]
    assert result.selected == ["cause"]
    assert any("Not applicable" in n and "'a_none' and 'a_same'" in n for n in result.notes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", [list("ababac"), [0.5, 1.25, 9.0, 4.75, 0.5, 3.5]])
def test_a_tiny_awkward_table_gives_a_ranking(by, y):
    frame = pl.DataFrame(
        {
            "huge": [1e150, -1e150, 0.5, 2.5, 3.5, 1e-150],
            "category": ["u", "v", None, "u", "v", "u"],
            "lone": [None, None, 1.5, None, None, None],
            "y": y,
        }
    )
    assert sorted(order(frame, by, resamples=2)) == ["category", "huge", "lone"]
