"""Conditional sampling, on a table where Bayes' rule gives the answers."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import tabletwin
from tabletwin import InputError, threads
from tabletwin.cli import run
from tabletwin.synthesis import sampling

ROWS = 40_000


@pytest.fixture(scope="module")
def real():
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
    return real.with_columns(
        follow_up=pl.Series(follow_up.round(2), nan_to_null=True),
        code=pl.col("status").replace({"pregnant": "P", "no": "N", "unsure": "N"}),
    )


@pytest.fixture(scope="module")
def model(real):
    return tabletwin.fit(real)


def test_a_condition_on_a_cause_gives_the_effects_distribution(real, model):
    marker = model.sample(4000, seed=0, where={"ill": True})["marker"]
    assert stats.ks_2samp(marker, real.filter("ill")["marker"]).statistic < 0.04


@pytest.fixture(scope="module")
def models(real):
    """One fit's posterior at a single value has a standard error of up to 0.03."""
    return [tabletwin.fit(real["ill", "marker", "follow_up"], seed=seed) for seed in range(3)]


@pytest.mark.parametrize("marker", [0.0, 1.5, 2.5])
def test_a_condition_on_an_effect_gives_the_causes_posterior(models, marker):
    rows = pl.concat(one.sample(1500, seed=0, where={"marker": marker}) for one in models)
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


def test_a_range_gives_the_truncated_distribution_and_its_causes_posterior(model):
    rows = model.sample(4000, seed=0, where={"marker": (1.5, np.inf)})
    ill, well = 0.1 * stats.norm.sf(1.5, 2), 0.9 * stats.norm.sf(1.5)
    assert rows["marker"].min() == 1.5
    assert rows["ill"].mean() == pytest.approx(ill / (ill + well), abs=0.05)


def test_a_list_keeps_its_categories_own_proportions(model):
    status = model.sample(4000, seed=0, where={"status": ["pregnant", "no"]})["status"]
    assert set(status) == {"pregnant", "no"}
    assert (status == "pregnant").mean() == pytest.approx(0.15 / 0.575, abs=0.03)


def test_the_command_lines_forms_give_the_same_rows_as_pythons(model, tmp_path):
    model.save(file := tmp_path / "model.twin")
    typed = "--where marker=..-1,1..2.5 --where status=no,unsure --balance ill=true:25%"
    out = ["--rows", "200", "--seed", "0", "--out", str(tmp_path / "rows.parquet")]
    assert run(["sample", str(file), *typed.split(), *out]) == 0
    where = {"marker": [(None, -1), (1, 2.5)], "status": {"no", "unsure"}}
    rows = model.sample(200, 0, where=where, balance={"ill": {True: 0.25}})
    assert rows.equals(pl.read_parquet(tmp_path / "rows.parquet"))
    assert rows["ill"].sum() == 50
    assert not rows["marker"].is_between(-0.99, 0.99).any()


def test_shares_are_exact_over_several_chunks(model, monkeypatch):
    monkeypatch.setattr(sampling, "_CHUNK_ROWS", 333)
    status = model.sample(1000, seed=0, balance={"status": {"pregnant": 0.07, "no": 0.6}})["status"]
    assert dict(status.value_counts().rows()) == {"pregnant": 70, "no": 600, "unsure": 330}


def test_conditions_are_read_as_the_table_spells_its_values(tmp_path):
    rng = np.random.default_rng(0)
    hours = np.datetime64("2024-01-01T00") + rng.integers(0, 240, 400)
    places = rng.choice(["Oslo, Norway", "Oslo", "Norway", "1..2"], 400)
    real = {"seen": hours.astype("M8[ms]"), "place": places, "dose": rng.integers(5, 40, 400) / 10}
    pl.DataFrame(real).write_csv(tmp_path / "real.csv", separator=";", decimal_comma=True)
    model = tabletwin.fit(tmp_path / "real.csv", "copula")

    def drawn(name, typed):
        return model.sample(200, seed=0, where={name: typed})[name]

    assert set(drawn("place", "Oslo, Norway")) == {"Oslo, Norway"}
    assert set(drawn("place", '"Oslo, Norway",1..2')) == {"Oslo, Norway", "1..2"}
    assert set(drawn("dose", "1,5")) == {1.5}
    assert set(drawn("dose", "1,5..1,7")) == {1.5, 1.6, 1.7}
    assert set(drawn("seen", "2024-01-03..2024-01-04").dt.day()) == {3, 4}
    assert drawn("seen", "2024-01-03..2024-01-03").dt.hour().max() > 20


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"where": {"marker": (2, 1)}}, "backwards"),
        ({"where": {"marker": (1, 2, 3)}}, "two ends"),
        ({"where": {"marker": "50..60"}}, "outside the range"),
        ({"where": {"marker": [[1, 2]]}}, "no single value"),
        ({"where": {"marker": slice(1, 2)}}, "no single value"),
        ({"where": {"status": []}}, "no value to choose"),
        ({"where": "status=no"}, "takes a dict"),
        ({"balance": {"sex": {"F": 0.8, "M": 0.8}}}, "add up to 1.6"),
        ({"balance": {"sex": {"F": 0.2, "M": 0.2}}}, "add up to 0.4"),
        ({"balance": {"sex": {"F": -1}}}, "from 0 to 1"),
        ({"balance": {"F": 0.3, "M": 0.7}}, "takes one column, or its shares"),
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


def test_a_seed_gives_the_same_rows_on_any_number_of_cores(model, monkeypatch):
    monkeypatch.setattr(sampling, "_CHUNK_ROWS", 9000)
    drawn = []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        drawn.append(model.sample(ROWS + 20_000, seed=0))
    assert drawn[0].equals(drawn[1])
