import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ranking.rank_tables import (
    categories,
    noise_columns,
    numbers,
    order,
    parity,
    scores,
    with_missing,
)
from scipy import stats
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LinearRegression, LogisticRegression

import tabletwin
from tabletwin import demo
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table
from tabletwin.ranking import consensus, registry
from tabletwin.ranking.measures.base import Input, Measure


def graded(rows=600, seed=0):
    """x000 matters most, then x001 and x002; x003 is a near copy of x000; the rest are noise."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 7))
    y = values[:, :3] @ [3, 2, 1] + rng.normal(size=rows)
    values[:, 3] = values[:, 0] + 0.3 * values[:, 3]
    return numbers(values, y)


@pytest.mark.parametrize(("width", "together"), [(300, 2), (15, 3)])
def test_the_default_finds_features_that_matter_only_together(width, together):
    frame = parity(1000, width, together)
    assert set(order(frame)[:together]) == set(frame.columns[-together - 1 : -1])


def test_a_pair_is_found_across_thousands_of_columns():
    values = np.random.default_rng(0).normal(size=(300, 2200))
    frame = numbers(values, values[:, 5] * values[:, 999] > 0)
    assert sorted(order(frame, "pairs")[:2]) == ["x005", "x999"]


def test_the_default_finds_the_hospitals_causes():
    result = tabletwin.rank(demo.hospital(), demo.TARGET, select="auto", resamples=0)
    assert set(demo.CAUSES) <= set(result.selected)
    assert not set(demo.NOISE) & set(result.selected)
    ranks = {feature["name"]: feature["rank"] for feature in result.features}
    assert max(map(ranks.get, demo.CAUSES)) < min(map(ranks.get, demo.NOISE))


def test_the_default_finds_madelons_columns(public_data):
    relevant = "29 49 65 106 129 154 242 282 319 337 339 379 434 443 452 454 456 473 476 494"
    path = public_data / "tables" / "madelon.csv.gz"
    top = tabletwin.rank(path, "class", select=20, resamples=0).selected
    assert len({name[1:] for name in top} & set(relevant.split())) >= 19


def test_intervals_are_narrow_for_a_clear_rank_and_wide_for_noise():
    features = tabletwin.rank(graded().drop("x003"), "y").features
    assert features[0]["interval"] == [1, 1]
    assert all(f["interval"][0] <= f["rank"] <= f["interval"][1] for f in features)
    assert np.mean([np.ptp(f["interval"]) for f in features[3:]]) >= 1


def test_borda_and_robust_aggregation_have_their_known_values():
    found = np.array([[4.0, 3, 2, 1], [4, 2, 3, np.nan], [1, 2, 4, 3]])
    ranks = np.array([[1, 2, 3, 4], [1, 3, 2, 4], [4, 3, 1, 2]]) / 4
    chances = stats.binom.sf(np.arange(3)[:, None], 3, np.sort(ranks, axis=0))
    measures = registry.measures(None)
    assert consensus.borda(found, measures) == pytest.approx(1 - ranks.mean(0))
    assert consensus.robust(found, measures) == pytest.approx(-np.log10(chances.min(0)))


def test_a_measure_with_small_scores_gets_part_of_its_weight():
    measures = [Measure(Input.TABLE, len, weight=2), Measure(Input.TABLE, len, shrinkage=0.4)]
    found = np.array([[6.0, 2, -1], [0.0, 0.0, 0.4]])
    assert consensus.shares(found, measures) == pytest.approx(np.array([1.5, 0.5, 0.5]) / 2.5)


@pytest.mark.parametrize(("starts_at_zero", "shares"), [(True, [0.25, 0.75]), (False, [0, 1])])
def test_the_weakest_feature_keeps_its_share_where_zero_means_irrelevant(starts_at_zero, shares):
    measure = Measure(Input.TABLE, len, starts_at_zero=starts_at_zero)
    assert consensus.shares(np.array([[1.0, 3.0]]), [measure]) == pytest.approx(shares)


def test_a_table_drawn_with_the_same_seed_shares_no_randomness_with_the_ranking():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.random(2000) < 0.5, "tied": rng.integers(100, size=2000)})
    assert scores(frame, "mutual-information", seed=0)["tied"] < 0.03


@pytest.mark.parametrize(("select", "count"), [(2, 2), ("2", 2), ("30%", 3), ("100%", 7), (50, 7)])
def test_a_count_or_a_share_selects_from_the_top(select, count):
    result = tabletwin.rank(graded(), "y", "pearson", select=select)
    assert result.selected == [feature["name"] for feature in result.features[:count]]


@pytest.mark.parametrize("by", [None, "mutual-information", "chi-square"])
def test_auto_selects_nothing_from_noise(by):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        frame = pl.DataFrame(noise_columns(200, rng) | {"y": rng.random(200) < 0.3})
        assert tabletwin.rank(frame, "y", by, select="auto", resamples=0).selected == []


def test_auto_selects_all_when_all_are_relevant():
    values = np.random.default_rng(0).normal(size=(800, 5))
    frame = numbers(values, values.sum(1))
    assert len(tabletwin.rank(frame, "y", "pearson", select="auto").selected) == 5


@pytest.mark.parametrize("by", ["pearson", LinearRegression()])
@pytest.mark.parametrize("search", ["forward", "backward", "recursive-elimination"])
def test_a_search_leaves_out_the_near_copy_and_the_noise(search, by):
    selected = tabletwin.rank(graded(), "y", by, select=search).selected
    assert sorted(selected) == ["x000", "x001", "x002"]


def test_curves_rise_to_the_baseline_and_suggest_a_count():
    frame = graded().drop("x003")
    found = tabletwin.rank(frame, "y", ["pearson", "jmi"], compare=True).to_dict()["comparison"]
    assert [curve["name"] for curve in found["measures"]] == ["consensus", "pearson", "jmi"]
    assert found["metric"] == "R2"
    for curve in found["measures"]:
        assert curve["scores"][0] < curve["scores"][1] < curve["scores"][2]
        assert (curve["counts"][-1], curve["scores"][-1]) == (6, found["baseline"])
        assert curve["suggested"] == 3


def test_curves_do_not_flatter_noise():
    rng = np.random.default_rng(0)
    frame = numbers(rng.normal(size=(90, 1000)), rng.integers(2, size=90))

    def curve(table):
        found = tabletwin.rank(table, "y", "pearson", compare=True).to_dict()["comparison"]
        return np.mean(found["measures"][0]["scores"][4:10])

    chosen_on_all_rows = frame.select(*order(frame, "pearson")[:15], "y")
    assert curve(frame) < min(0.6, curve(chosen_on_all_rows) - 0.1)


def test_own_measures():
    frame = graded().with_columns(pl.col("y") > 0)
    expected = scores(frame, "anova-f")
    assert scores(frame, f_classif) == pytest.approx(expected)
    assert scores(frame, lambda x, y: stats.f_oneway(x[y == 0], x[y == 1])) == pytest.approx(
        expected
    )
    result = tabletwin.rank(frame, "y", [lambda x, y: x.std(), lambda x, y: x.max(), f_classif])
    assert result.to_dict()["by"] == ["<lambda>", "<lambda>-2", "f_classif"]


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(90) * 0.37, "regression"),
        (np.arange(90) % 2 * 7.5, "binary classification"),
        (np.arange(90) % 3, "many-class classification"),
        (categories(np.arange(90) % 4), "many-class classification"),
    ],
)
def test_the_task_is_inferred_and_shown(y, task):
    result = tabletwin.rank(graded(90).with_columns(y=pl.Series(y)), "y", "chi-square")
    assert result.to_dict()["task"] == task
    assert task in repr(result)


def test_chi_square_takes_negative_values_and_sees_a_curve():
    values = np.random.default_rng(0).normal(-50, 1, size=(500, 3))
    found = scores(numbers(values, np.abs(values[:, 2] + 50) > 0.7), "chi-square")
    assert found["x002"] > 50
    assert max(found["x000"], found["x001"]) < 3


def test_identifiers_are_left_out_with_a_note():
    frame = graded().sort("y").with_row_index("row").with_columns(code=pl.format("c{}", "row"))
    result = tabletwin.rank(frame, "y", "chi-square")
    assert [column["name"] for column in result.to_dict()["left_out"]] == ["code", "row"]
    assert "Left out as an identifier: 'code' and 'row'." in result.notes
    assert len(result.features) == 7


def test_tied_scores_go_by_name():
    frame = graded().select("y", c="x000", a=pl.col("x000") * 3 + 1, b=-pl.col("x000"))
    assert order(frame, "pearson") == order(frame, ["pearson", "spearman"]) == ["a", "b", "c"]


def test_scattered_missing_values_cost_no_row_and_a_missing_value_can_be_the_signal():
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.5
    columns = {f"a{j}": with_missing(rng.normal(size=500), 0.4, rng) for j in range(30)}
    frame = pl.DataFrame(columns | {"asked": np.where(y, rng.normal(size=500), np.nan), "y": y})
    for by in None, "mutual-information", "chi-square", "decision-tree":
        data = tabletwin.rank(frame, "y", by, resamples=0).to_dict()
        assert (data["rows_used"], data["features"][0]["name"]) == (500, "asked")


def test_rows_without_a_target_are_counted_in_a_note():
    frame = graded().with_columns(y=pl.when(pl.int_range(600) >= 40).then("y"))
    data = tabletwin.rank(frame, "y", "pearson").to_dict()
    assert data["rows_used"] == 560
    assert data["notes"] == ["Left out: the 40 rows where 'y' is missing."]


def test_a_persons_rows_are_not_taken_for_evidence():
    rng = np.random.default_rng(0)
    people = numbers(rng.normal(size=(40, 5)), rng.random(40) < 0.5).with_row_index("patient_id")
    frame = pl.concat([people] * 15)
    assert tabletwin.rank(frame, "y", "chi-square", select="auto").selected == []
    assert max(scores(frame, "decision-tree").values()) < 0.2


def test_every_kind_of_table_gives_the_same_result(tmp_path):
    frame = graded().with_columns(
        pl.col("x004").round(1), category=pl.Series(categories(np.arange(600) % 3))
    )
    frame = frame.with_columns(x005=with_missing(frame["x005"], 0.2, np.random.default_rng(0)))
    frame.write_csv(tmp_path / "t.csv")
    tables = [frame, frame.to_pandas(), frame.to_arrow(), tmp_path / "t.csv", load_table(frame)]
    found = [tabletwin.rank(table, "y", resamples=0).features for table in tables]
    assert all(features == found[0] for features in found)


def test_integer_column_labels_work():
    assert tabletwin.rank(pd.DataFrame(graded().to_numpy()), 7, "pearson").selected[0] == "0"


def test_outputs_hold_no_value_of_the_table(tmp_path):
    frame = demo.hospital(300)
    result = tabletwin.rank(frame, demo.TARGET, "chi-square", compare=True)
    result.to_json(tmp_path / "r.json")
    result.to_html(tmp_path / "r.html")
    assert json.loads((tmp_path / "r.json").read_text()) == result.to_dict()
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "lactate" in page
    assert not any(email in page for email in frame["email"].drop_nulls())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "x00"}, "no column 'x00'"),
        ({"by": "chi-sqare"}, "Did you mean 'chi-square'"),
        ({"by": 3}, "not a measure"),
        ({"by": lambda x, y: "high"}, "must return one number"),
        ({"by": LogisticRegression()}, "Give a regressor"),
        ({"select": 0}, "Cannot select 0"),
        ({"select": "120%"}, "Cannot select '120%'"),
        ({"combine": "vote"}, "'shares', 'borda' and 'robust'"),
        ({"resamples": -1}, "resamples is -1"),
        ({"table": graded().with_columns(y=1)}, "has one value only"),
        ({"table": graded(3)}, "has 3 values"),
        ({"table": graded().select("y")}, "no number, date or category"),
        ({"table": graded().with_columns(y=pl.int_range(600))}, "taken for an identifier"),
        ({"table": graded().to_pandas().rename(columns={"x001": "x000"})}, "the same name"),
    ],
)
def test_bad_input_is_refused_in_one_line(options, message):
    with pytest.raises(InputError, match=message) as raised:
        tabletwin.rank(**{"table": graded(), "target": "y", "by": "pearson"} | options)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("y", [pl.col("y"), pl.col("y") > 0, (pl.col("y") > 0).cast(pl.Int8)])
def test_a_frame_a_file_and_the_transformer_agree_in_kinds_and_scores(y, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.choice([250.001, 401.125, 428.375, 584.901], 600)
    # Decimals that are codes, floats that are a key, and copies of rows: none is a measurement.
    frame = graded().with_columns(y, icd_code=codes, patient_id=np.arange(600.0), ward=codes // 200)
    frame = pl.concat([frame, frame[:200]])
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    tables = [tmp_path / "t.csv", tmp_path / "t.parquet", frame, frame.to_pandas()]
    by = ["pearson", "mutual-information", "decision-tree"]

    kinds = [{c.name: c.kind for c in load_table(table).schema.columns} for table in tables]
    assert kinds == [kinds[0]] * 4
    assert (kinds[0]["icd_code"], kinds[0]["patient_id"]) == ("category", "identifier")
    found = [tabletwin.rank(table, "y", by).features for table in tables]
    assert found == [found[0]] * 4
    for features in frame.drop("y"), frame.drop("y").to_pandas():
        fitted = tabletwin.RankingSelector(by).fit(features, frame["y"])
        by_name = dict(zip(features.columns, fitted.scores_, strict=True))
        assert np.isnan(by_name.pop("patient_id"))
        assert by_name == {feature["name"]: feature["score"] for feature in found[0]}
