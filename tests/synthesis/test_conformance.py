"""What every registered generator must do."""

import json
import zipfile
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
from canary import plant
from polars.testing import assert_frame_equal

import tabletwin
from tabletwin.cli import run
from tabletwin.demo import hospital
from tabletwin.synthesis.generators.registry import GENERATORS

ROWS = 600
LONE_EXTREME = 987_654_321.5


def quick_options(generator):
    if not GENERATORS[generator].startswith("neural"):
        return {}
    if not find_spec("torch"):
        pytest.skip("the neural extra is not installed")
    return {"steps": 5} | ({"timesteps": 4, "batch_size": 128} if generator == "tabddpm" else {})


@pytest.fixture(scope="module", params=GENERATORS)
def fit(request):
    options = quick_options(request.param)
    return lambda table, **more: tabletwin.fit(table, request.param, **options, **more)


@pytest.fixture(scope="module")
def real():
    costs = np.random.default_rng(0).gamma(2, 50, ROWS).round(1)
    costs[7] = LONE_EXTREME
    return hospital(ROWS).with_columns(bill=costs, clinic=pl.lit("One"), unused=pl.lit(None, float))


@pytest.fixture(scope="module")
def model(fit, real):
    return fit(real)


@pytest.fixture(scope="module")
def twin(model):
    return model.sample(1500, seed=1)


def test_columns_keep_their_order_types_and_precision(real, twin):
    assert twin.schema == real.schema
    assert twin.height == 1500
    assert (twin["bill"] == twin["bill"].round(1)).all()
    assert set(twin["zip_code"]) <= set(real["zip_code"])


def test_constant_and_empty_columns_come_back_and_no_column_gains_a_missing_value(real, twin):
    assert set(twin["clinic"]) == {"One"}
    assert twin["unused"].is_null().all()
    assert {c.name for c in twin if c.has_nulls()} == {c.name for c in real if c.has_nulls()}


def test_the_real_tables_rules_hold_in_every_row(real, twin):
    assert (twin["discharged"] >= twin["admitted"]).all()
    assert (twin["total_cost"] - twin["room_cost"] - twin["surgery_cost"]).abs().max() < 0.011
    assert set(twin["ward", "building"].rows()) <= set(real["ward", "building"].rows())
    assert twin.filter(~pl.col("smoker"))["packs_per_day"].is_null().all()
    assert twin["surgery_cost"].min() == 0


def test_a_declared_rule_holds_in_every_row(fit, real):
    rule = "if age < 25 then blood_type != 'AB'"
    twin = fit(real["age", "blood_type"], schema={"rules": [rule]}).sample(3000, seed=0)
    assert twin.filter(pl.col("age") < 25, pl.col("blood_type") == "AB").is_empty()


def test_no_secret_reaches_the_rows_or_the_model_file(real, model, twin, tmp_path):
    model.save(tmp_path / "model.twin")
    with zipfile.ZipFile(tmp_path / "model.twin") as archive:
        text = json.dumps(json.loads(archive.read("model.json")), ensure_ascii=False)
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
    rare = real["diagnosis"].value_counts().filter(pl.col("count") < 5)["diagnosis"]
    assert len(rare)
    text += twin.write_csv()
    for column in (rare, *real["patient_id", "name", "email", "phone", "note"]):
        assert not [secret for secret in column.drop_nulls() if secret in text]
    assert "98765432" not in text
    assert not any(np.isclose(array, LONE_EXTREME).any() for array in arrays.values())
    assert twin["bill"].max() <= real["bill"].top_k(5).min()
    assert twin["patient_id"].is_unique().all()


def test_the_user_is_told_what_was_protected(model):
    told = " ".join(model.notes)
    assert all(repr(name) in told for name in ("patient_id", "note"))
    assert "never appear" in told
    assert "capped" in told
    # Naming these would show that the few with a rare diagnosis or a huge bill are in the table.
    assert not any(repr(name) in told for name in ("diagnosis", "bill"))


def test_seeds_reproduce_and_no_seed_gives_new_rows(fit, real, model, twin):
    assert_frame_equal(fit(real).sample(1500, seed=1), twin)
    assert not model.sample(50, seed=2).equals(model.sample(50, seed=3))
    assert not model.sample(50).equals(model.sample(50))


def test_a_saved_model_draws_the_same_rows(model, twin, tmp_path):
    model.save(tmp_path / "model.twin")
    first, second = (tabletwin.load(tmp_path / "model.twin") for _ in range(2))
    assert_frame_equal(first.sample(1500, seed=1), twin)
    assert first.notes == model.notes
    assert not first.sample(50).equals(second.sample(50))


def test_conditions_hold(model):
    rows = model.sample(3, seed=0, where={"blood_type": "A", "height_cm": 170.5})
    assert rows["blood_type", "height_cm"].rows() == [("A", 170.5)] * 3


def test_pandas_types_and_labels_come_back(fit):
    rng, start = np.random.default_rng(0), datetime(2024, 1, 1, tzinfo=UTC)
    times = [start + timedelta(minutes=int(minutes)) for minutes in rng.integers(10**6, size=200)]
    real = pd.DataFrame(
        {
            0: pd.array(rng.choice([3, 40, 500, None], 200), "Int32"),
            1: pd.Categorical(rng.choice(["low", "high"], 200), ["low", "high"], ordered=True),
            2: pd.Series(times).dt.tz_convert("Europe/Paris"),
            3: rng.normal(size=200).astype("float32"),
            4: rng.random(200) < 0.3,
        }
    )
    pd.testing.assert_series_equal(fit(real).sample(100, seed=0).dtypes, real.dtypes)


def tables():
    rng = np.random.default_rng(0)
    return {
        "tiny": {"x": rng.normal(size=20), "kind": ["a", "b"] * 10},
        "all labels": {name: rng.choice(list("abc"), 100) for name in "pqr"},
        "all numbers": {name: rng.lognormal(size=100) for name in "pqr"},
        "one column": {"x": rng.integers(1000, size=100)},
        "nothing to learn": {"same": [1.5] * 30},
        "many yes-no columns": {f"is{j}": rng.random(60) < 0.4 for j in range(200)},
        "huge and minute": {"x": rng.normal(size=99) * 1e150, "y": rng.normal(size=99) * 1e-150},
    }


@pytest.mark.parametrize("name", tables())
def test_unusual_tables_give_whole_rows_within_the_real_range(fit, name):
    real = pl.DataFrame(tables()[name])
    twin = fit(real).sample(70, seed=0)
    assert (twin.schema, twin.height) == (real.schema, 70)
    for column in twin:
        assert not column.has_nulls()
        assert real[column.name].min() <= column.min() <= column.max() <= real[column.name].max()


def test_a_table_too_small_is_refused(fit):
    with pytest.raises(tabletwin.InputError, match="too small"):
        fit(pl.DataFrame({"x": range(8), "y": list("abababab")}))


FORMATS = ("csv", "csv.gz", "tsv", "parquet", "xlsx", "sav", "dta", "xpt")


def readable(path):
    """A statistics package's numbers are binary, so the rows are searched as it reads them too."""
    if path.suffix not in (".sav", ".dta", ".xpt"):
        return [path.read_bytes()]
    return [path.read_bytes(), tabletwin.read(path).write_csv().encode()]


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("turn", range(2))
def test_a_planted_person_is_in_no_byte_that_is_written_or_printed(
    generator, turn, tmp_path, capsys
):
    options = [f"--option={name}={value}" for name, value in quick_options(generator).items()]
    # Each generator meets other tables.
    seed = 2 * list(GENERATORS).index(generator) + turn
    canary, folder = plant(seed), tmp_path
    source, out = folder / f"real.{'csv' if seed % 2 else 'parquet'}", folder / "out"
    (canary.table.write_csv if seed % 2 else canary.table.write_parquet)(source)
    assert set(canary.traces(source.read_bytes())) >= {*canary.words, *canary.numbers[2:]}

    options += ["--generator", generator]
    commands = [
        ["schema", source, "--json", out / "schema.json"],
        ["synth", source, "--out", out / "twin", "--model", out / "synth.twin", *options],
        ["fit", source, "--out", out / "fit.twin", *options],
        *(
            ["sample", out / "fit.twin", "--seed", seed, "--out", out / f"rows.{suffix}"]
            for suffix in FORMATS
            if suffix not in ("sav", "dta", "xpt") or find_spec("pyreadstat")
        ),
    ]
    for command in commands:
        assert run(list(map(str, command))) == 0, capsys.readouterr().err
    assert canary.traces("".join(capsys.readouterr()).encode()) == []
    for path in filter(Path.is_file, out.rglob("*")):
        assert [trace for part in readable(path) for trace in canary.traces(part)] == [], path.name
