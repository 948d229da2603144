"""Conditional sampling, on a table where Bayes' rule gives the answers."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import tabletwin
from tabletwin import InputError

ROWS = 40_000


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    is_ill = rng.random(ROWS) < 0.1
    sex = rng.choice(["F", "M"], ROWS)
    status = np.where(
        (sex == "F") & (rng.random(ROWS) < 0.3), "pregnant", rng.choice(["no", "unsure"], ROWS)
    )
    marker = rng.normal(2.0 * is_ill, 1).round(2)
    follow_up = np.where(
        rng.random(ROWS) < np.where(is_ill, 0.1, 0.5), np.nan, marker + rng.normal(size=ROWS)
    )
    real = pl.DataFrame(
        {"patient_id": range(ROWS), "ill": is_ill, "sex": sex, "status": status, "marker": marker}
    )
    return tabletwin.fit(
        real.with_columns(
            follow_up=pl.Series(follow_up.round(2), nan_to_null=True),
            code=pl.col("status").replace({"pregnant": "P", "no": "N", "unsure": "N"}),
        )
    )


def test_a_condition_on_a_cause_gives_the_effects_distribution(model):
    marker = model.sample(4000, seed=0, where={"ill": True})["marker"]
    assert stats.kstest(marker, stats.norm(2, 1).cdf).statistic < 0.04


@pytest.mark.parametrize("marker", [0.0, 1.5, 2.5])
def test_a_condition_on_an_effect_gives_the_causes_posterior(model, marker):
    rows = model.sample(4000, seed=0, where={"marker": marker})
    ill, well = 0.1 * stats.norm.pdf(marker, 2), 0.9 * stats.norm.pdf(marker)
    assert set(rows["marker"]) == {marker}
    assert rows["ill"].mean() == pytest.approx(ill / (ill + well), abs=0.05)
    assert rows["follow_up"].mean() == pytest.approx(marker, abs=0.12)


def test_a_missing_value_can_be_a_condition(model):
    rows = model.sample(4000, seed=0, where={"follow_up": None})
    assert rows["follow_up"].is_null().all()
    assert rows["ill"].mean() == pytest.approx(0.01 / 0.46, abs=0.01)


def test_a_column_that_a_rule_derives_can_be_a_condition(model):
    rows = model.sample(500, seed=0, where={"code": "P"})
    assert set(rows["code", "status", "sex"].rows()) == {("P", "pregnant", "F")}


def test_values_may_be_typed_as_text(model):
    typed = model.sample(20, seed=0, where={"ill": "TRUE", "marker": "1.50"})
    assert typed.equals(model.sample(20, seed=0, where={"ill": True, "marker": 1.5}))


def test_balancing_evens_out_a_rare_class_and_keeps_what_follows_from_it(model):
    rows = model.sample(3000, seed=0, balance="ill")
    assert rows["ill"].sum() == 1500
    assert rows.filter("ill")["marker"].mean() == pytest.approx(2, abs=0.1)
    assert 20 < rows["ill"].head(100).sum() < 80
    assert rows["patient_id"].is_unique().all()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"where": {"sex": "M", "status": "pregnant"}}, "next to no real row.*'sex', 'status'"),
        ({"where": {"status": "pregnent"}}, "Did you mean 'pregnant'"),
        ({"where": {"colour": "red"}}, "no column 'colour'"),
        ({"where": {"marker": 99}}, "outside the range"),
        ({"where": {"marker": 1.2345}}, "finer"),
        ({"where": {"marker": "high"}}, "not one"),
        ({"where": {"sex": None}}, "no missing values"),
        ({"where": {"patient_id": 3}}, "made-up"),
        ({"balance": "marker"}, "no categories"),
        ({"balance": "sex", "where": {"sex": "F"}}, "both"),
        ({"rows": -1}, "whole number"),
        ({"seed": "x"}, "seed"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_with_its_cause(model, asked, message):
    with pytest.raises(InputError, match=message):
        model.sample(**{"rows": 10, "seed": 0} | asked)


def test_a_file_written_in_chunks_equals_the_frame_and_has_unique_keys(model, tmp_path):
    model.write(tmp_path / "rows.parquet", 140_000, seed=0)
    written = pl.read_parquet(tmp_path / "rows.parquet")
    assert written.equals(model.sample(140_000, seed=0))
    assert written["patient_id"].is_unique().all()
    assert not written["marker"].head(1000).equals(written["marker"].slice(65_536, 1000))


def test_no_rows_is_an_empty_table(model):
    assert model.sample(0).schema == model.sample(1).schema
