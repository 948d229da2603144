"""Fits under epsilon. The noise has no seed, so each tolerance is many times its spread."""

import json

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin import InputError
from tabletwin.cli import run

pytest.importorskip("opendp")

ROWS = 6000


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    age, came = (
        rng.integers(18, 90, ROWS),
        rng.integers(0, 1000, ROWS) + np.datetime64("2015-01-01"),
    )
    ward = rng.choice(["East", "West", "North"], ROWS, p=[0.6, 0.3, 0.1]).astype(object)
    ward[:2] = "Secret"
    room = rng.lognormal(6, 1.5, ROWS).round(2)
    surgery = np.where(rng.random(ROWS) < 0.7, 0, rng.lognormal(8, 0.5, ROWS).round(2))
    table = {"age": age, "ward": ward.astype(str), "came": came}
    table |= {"left": came + rng.poisson(4, ROWS), "room": room, "surgery": surgery}
    table |= {"total": (room + surgery).round(2), "died": rng.random(ROWS) < age / 120}
    table["test"] = np.where(age < 40, np.nan, rng.normal(age, 3).round(1))
    return pl.DataFrame(table, nan_to_null=True)


@pytest.fixture(scope="module")
def model(real):
    rules = ["total == room + surgery", "if ward == 'Attic' then age > 50"]
    return tabletwin.fit(real, epsilon=10, schema={"rules": rules}, target="died")


@pytest.fixture(scope="module")
def twin(model):
    return model.sample(ROWS, seed=0)


def test_types_precision_and_common_categories_are_found(real, twin):
    assert twin.schema == real.schema
    assert (twin["test"] == twin["test"].round(1)).all()
    assert (
        {"East", "West", "North"}
        <= set(twin["ward"])
        <= {"East", "West", "North", "Attic", "(other)"}
    )


def test_spikes_tails_dates_and_missing_values_are_kept(real, twin):
    def figures(table):
        stays, is_young = (table["left"] - table["came"]).dt.total_days(), table["age"] < 35
        return [
            (table["surgery"] == 0).mean(),
            (table["room"] > 3000).mean(),
            (table["came"].dt.year() == 2016).mean(),
            stays.is_between(2, 6).mean(),
            table["test"].is_null().mean(),
            table["test"].filter(is_young).is_null().mean(),
        ]

    assert figures(twin) == pytest.approx(figures(real), abs=0.06)


def test_associations_are_kept(real, twin):
    def figures(table):
        return table.select(pl.corr("age", "test"), died=pl.corr("age", "died")).row(0)

    assert figures(twin) == pytest.approx(figures(real), abs=0.1)


def test_only_declared_rules_hold(model, twin):
    assert (twin["total"] - twin["room"] - twin["surgery"]).abs().max() < 0.011
    assert twin.filter(pl.col("age") <= 50, ward="Attic").is_empty()
    assert len(model.rules) == 2


def test_the_model_file_keeps_the_guarantee_and_the_whole_budget_is_spent(model, twin, tmp_path):
    model.save(tmp_path / "model.twin")
    loaded = tabletwin.load(tmp_path / "model.twin")
    assert loaded.sample(ROWS, seed=0).equals(twin)
    assert loaded.sample(5, where={"ward": "North"})["ward"].to_list() == ["North"] * 5
    assert (loaded.guarantee["epsilon"], loaded.guarantee["delta"]) == (10, 1e-9)
    shares = {one["purpose"]: one["share"] for one in loaded.guarantee["spending"]}
    assert 0.95 < sum(shares.values()) < 1.001
    assert "target" in max(shares, key=shares.get)


def test_durations_and_time_zones_come_back(real, tmp_path):
    table = real.head(1500).select(
        day=pl.col("came").cast(pl.Datetime("us")).dt.replace_time_zone("Europe/Oslo"),
        stay=pl.duration(minutes="age"),
    )
    twin = tabletwin.fit(table, epsilon=10).sample(500)
    assert twin.schema == table.schema
    assert (twin["day"].dt.hour() == 0).all()
    assert twin["stay"].dt.total_minutes().median() == pytest.approx(54, abs=8)
    table.select(pl.col("day").dt.to_string("%FT09:%m:00+05:30")).write_csv(tmp_path / "real.csv")
    tabletwin.fit(tmp_path / "real.csv", epsilon=10).write(tmp_path / "twin.csv", 50)
    assert (tmp_path / "twin.csv").read_text().count(":00+05:30") == 50


def test_a_number_with_few_values_gets_none_between_them():
    values = [2500, 7500, 11_111, 15_000, 35_000, 75_000, 200_000]
    rows = np.repeat(values, [150, 500, 15, 800, 700, 300, 100])
    twin = tabletwin.fit(pl.DataFrame({"income": rows}), epsilon=3, entity="none").sample(2000)
    assert twin["income"].is_in(values).mean() > 0.98
    assert twin["income"].mean() == pytest.approx(rows.mean(), rel=0.15)


def test_amounts_between_a_few_common_ones_are_kept_where_most_rows_are_zero():
    common = [0, 2000, 5000, 7000, 9000]
    rows = np.append(np.repeat(common, [6000, 100, 100, 100, 100]), np.arange(1001, 9000, 20))
    twin = tabletwin.fit(pl.DataFrame({"gain": rows}), epsilon=10, entity="none").sample(len(rows))
    assert (~twin["gain"].is_in(common)).sum() == pytest.approx(400, abs=80)


def test_the_seed_does_not_drive_the_noise(real):
    one, other = (tabletwin.fit(real["age", "died"], epsilon=1, seed=0) for _ in range(2))
    assert not one.sample(500, seed=0).equals(other.sample(500, seed=0))


def test_declared_categories_and_bounds_serve_a_table_too_small_to_find_them():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"code": rng.choice(list("abcdefghijkl"), 600), "x": rng.random(600)})
    with pytest.raises(InputError, match=r"the noise hid every value of 'code'.*declare"):
        tabletwin.fit(table, epsilon=1)
    columns = {"code": {"kind": "category", "categories": list("abcdefghijkl")}}
    columns["x"] = {"kind": "number", "min": 0.25, "max": 1, "step": 0.25}
    twin = tabletwin.fit(table, epsilon=1, schema={"columns": columns}).sample(500)
    assert twin["code"].n_unique() > 5
    assert set(twin["x"]) <= {0.25, 0.5, 0.75, 1}


def test_a_files_spellings_come_back_and_its_folder_holds_only_what_is_covered(
    real, tmp_path, capsys
):
    amounts = [f"{value:.2f} €".replace(".", ",") for value in real["room"]]
    table = real.select(pl.col("came").dt.to_string("%m/%d/%Y"), fee=pl.Series(amounts))
    table.head(1500).write_csv(source := tmp_path / "real.csv", separator=";")
    (out := tmp_path / "twin").mkdir()
    (out / "report.html").write_text("an earlier twin's")
    words = ["synth", source, "--epsilon", 10, "--out", out, "--report", tmp_path / "report.html"]
    assert run(list(map(str, words))) == 0
    assert {path.name for path in out.iterdir()} == {
        "synthetic.csv",
        "datasheet.html",
        "guarantee.json",
    }
    lines = pl.Series((out / "synthetic.csv").read_text("utf-8").splitlines()[1:])
    assert lines.str.contains(r"^(0\d|1[012])/\d\d/201\d;\d+,\d\d €$").all()
    assert json.loads((out / "guarantee.json").read_text())["epsilon"] == 10
    sheet = (out / "datasheet.html").read_text("utf-8")
    assert "Drawn from noisy counts" in sheet and "capped" not in sheet
    assert "Fidelity" in (tmp_path / "report.html").read_text("utf-8")
    said = capsys.readouterr()
    assert "Fidelity" in said.out
    assert "spends the budget again" in said.err
    assert run([*map(str, words[:-1]), str(out / "report.html")]) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"epsilon": bad}, "from 0.01 to 20") for bad in (0, -1, 1000, np.nan, True, "1")),
        ({"epsilon": 1, "delta": 0.1}, "--delta is a number"),
        ({"delta": 1e-9}, "Give --epsilon too"),
        ({"epsilon": 1, "generator": "trees"}, "'trees' cannot honour"),
        ({"epsilon": 1, "steps": 5}, "has no options"),
        ({"generator": "private"}, "needs a privacy budget"),
        ({"epsilon": 0.01}, "too small for epsilon 0.01"),
    ],
)
def test_what_cannot_be_honoured_is_refused(real, settings, message):
    with pytest.raises(InputError, match=message):
        tabletwin.fit(real["age", "died"].head(100), **settings)


def test_a_marker_of_missing_categories_is_audited_as_missing(real, tmp_path):
    table = real.select("test", ward=pl.when(pl.col("age") < 75).then("ward"))
    table.write_csv(tmp_path / "real.csv", null_value="NA")
    audit = tabletwin.synth(tmp_path / "real.csv", epsilon=10).audit
    assert not {"unknown-labels", "gap-rate"} & {finding["code"] for finding in audit.findings}
    assert not any("cannot be cleared" in note for note in audit.to_dict()["notes"])


def test_a_guess_about_people_or_the_file_stops_the_fit(real, tmp_path):
    people = real.head(100).with_columns(patient_id=pl.format("P{}", pl.int_range(100)))
    with pytest.raises(InputError, match="Give --entity patient_id"):
        tabletwin.fit(pl.concat([people] * 3), epsilon=1)
    with pytest.raises(InputError, match="linked tables"):
        tabletwin.fit(
            {"patients": people, "visits": pl.concat([people] * 2)["patient_id", "age"]}, epsilon=1
        )
    (path := tmp_path / "real.csv").write_bytes(("a,b\n" + "café crème,1\n" * 30).encode("cp1252"))
    with pytest.raises(InputError, match="give --encoding"):
        tabletwin.fit(path, epsilon=1)
    path.write_text("a,b,c\n" + "".join(f"x{n % 3},{n},1\n" for n in range(30)) + "Total,435,30\n")
    with pytest.raises(InputError, match="Delete the 1 line of totals"):
        tabletwin.fit(path, epsilon=1)
    lines = "".join(f"{n},{n % 7}\n" for n in range(30))
    path.write_text(f"age,dose\nrefused,pending\n{lines}")
    with pytest.raises(InputError, match=r"Delete the 1 line .* under the header"):
        tabletwin.fit(path, epsilon=1)


def test_the_unit_is_the_users_key_whatever_the_rows_suggest(real, monkeypatch):
    from tabletwin.privacy.people import finding
    from tabletwin.tables.table import Unit

    monkeypatch.setattr(finding, "_find_unit", lambda *_: (Unit(joins_copies=True), None))
    table = real.select("age", "died", home=pl.format("at {}", pl.int_range(ROWS) // 3))
    schema = {"columns": {"home": "category"}}
    guarantee = tabletwin.fit(table, epsilon=10, entity="home", schema=schema).guarantee
    assert (guarantee["entity"], guarantee["rows_per_person"]) == ("home", 3)


def test_rare_codes_are_pooled_and_not_given_to_another_code():
    rng = np.random.default_rng(0)
    common = rng.choice([101, 102, 103], ROWS, p=[0.6, 0.3, 0.1])
    codes = np.where(rng.random(ROWS) < 0.3, rng.integers(200, 600, ROWS), common)
    table = pl.DataFrame({"code": codes, "dose": rng.choice([0.5, 1, 2.5], ROWS)})
    schema = {"columns": dict.fromkeys(table.columns, "category")}
    twin = tabletwin.fit(table, epsilon=3, schema=schema).sample(ROWS)
    shares = [(twin["code"] == code).mean() for code in ("103", "(other)")]
    assert shares == pytest.approx([0.07, 0.3], abs=0.04)
    assert set(twin["dose"]) == {0.5, 1, 2.5}


def test_declared_categories_match_other_spellings_or_are_refused(real):
    table = real.select("ward", died=pl.col("died").replace_strict({True: "Yes", False: "No"}))
    table = table.with_columns(band=real["age"] // 45)
    lists = {"ward": ["east", "west", "north"], "died": [True, False], "band": [0.0, 1.0]}

    def fitted():
        columns = {name: {"kind": "category", "categories": own} for name, own in lists.items()}
        return tabletwin.fit(table, epsilon=3, schema={"columns": columns})

    twin = fitted().sample(ROWS)
    shares = [(twin["ward"] == "east").mean(), twin["died"].mean(), twin["band"].mean()]
    assert shares == pytest.approx([0.6, real["died"].mean(), table["band"].mean()], abs=0.04)
    lists["ward"] = ["E", "W", "N"]
    with pytest.raises(InputError, match="none of the declared categories of 'ward'"):
        fitted()


def test_censored_results_are_kept_and_other_words_are_noted(real, tmp_path):
    def with_word(word, where):
        return pl.when(where).then(pl.lit(word)).otherwise(pl.col("age").cast(str))

    age = pl.col("age")
    real.head(3000).select(
        # With some plain results under the limit, the real table reads the word as no number.
        low=with_word("<60", (age < 60) & (pl.int_range(3000) > 20)),
        rare=with_word(">86", age > 86),
        late=with_word("pending", age % 5 == 0),
    ).write_csv(tmp_path / "real.csv")
    made = tabletwin.synth(tmp_path / "real.csv", epsilon=3, schema={"columns": {"low": "number"}})
    made.save(tmp_path / "twin")
    twin = pl.read_csv(tmp_path / "twin" / "synthetic.csv", infer_schema=False)
    assert (twin["low"] == "<60").mean() == pytest.approx(42 / 72, abs=0.05)
    faults = {one["code"] for one in made.audit.findings if one["columns"] == ["low"]}
    assert not faults & {"gap-rate", "changed-part"}
    assert twin["rare"].null_count() < 60
    assert "'late' were learned as missing" in " ".join(made.model.notes)


def test_an_analysis_has_its_covariates_measured_with_each_other(real, monkeypatch):
    from tabletwin.privacy.differential.curator import Curator

    pytest.importorskip("formulaic")
    measured, measure = [], Curator.marginal

    def spy(self, purpose, bins, marginal, share):
        measured.append(marginal.variables.columns_of(marginal.cliques[0]))
        return measure(self, purpose, bins, marginal, share)

    monkeypatch.setattr(Curator, "marginal", spy)
    tabletwin.fit(real["ward", "room", "died", "age"], epsilon=1, analysis="died ~ ward + room")
    assert measured[:3] == [(0, 2), (1, 2), (0, 1)]
