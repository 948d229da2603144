import json

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin import InputError
from tabletwin.api import spilling, synthesizing
from tabletwin.api.choosing import choose
from tabletwin.api.spilling import SpilledRows
from tabletwin.auditing.trial import splits
from tabletwin.demo import TARGET, hospital
from tabletwin.privacy.intake import load_table


@pytest.fixture(scope="module")
def real():
    columns = "patient_id", "name", "email", "age", "smoker", "diagnosis", "lactate", "ward", TARGET
    return load_table(hospital(4000).select(columns))


def audited(name, privacy="pass", fidelity="pass", auc=0.5):
    verdicts = {"validity": "pass", "fidelity": fidelity, "utility": "pass", "privacy": privacy}
    return {
        "name": name,
        "verdicts": verdicts,
        "checks": {"detection": {"figures": [{"id": "detection-auc", "value": auc}]}},
    }


@pytest.mark.parametrize(
    ("loser", "winner", "reason"),
    [
        ({"privacy": "warn"}, {"fidelity": "fail", "auc": 0.9}, "only one that passes privacy"),
        ({"privacy": "unknown"}, {"fidelity": "fail"}, "only one that passes privacy"),
        ({"fidelity": "warn"}, {"auc": 0.55}, "best other verdicts"),
        ({"auc": 0.58}, {"auc": 0.52}, "AUC 0.520; a: 0.580"),
        ({"privacy": "fail"}, {"privacy": "warn"}, "none passes privacy"),
    ],
)
def test_privacy_decides_first_and_the_reason_is_given(loser, winner, reason):
    name, (why,) = choose([audited("a", **loser), audited("b", **winner)])
    assert name == "b"
    assert reason in why


def test_the_delivered_table_and_model_are_those_of_the_better_generator(real, tmp_path):
    out, model = tmp_path / "out", tmp_path / "model.twin"
    twin = tabletwin.synth(real, generator=["copula", "trees"], target=TARGET)
    saved = twin.save(out, model=model)
    audit = json.loads((out / "audit.json").read_text())
    assert [table["name"] for table in audit["tables"]] == ["copula", "trees"]
    assert (audit["real"]["rows"], audit["holdout"]["rows"]) == (4000, 1600)
    assert audit["delivered"] == twin.audit.to_dict()["delivered"] == "trees"
    assert set(audit["tables"][1]["verdicts"].values()) == {"pass"}
    written = pl.read_csv(out / "synthetic.csv", infer_schema=False)
    assert written["name"].equals(tabletwin.load(model).sample(seed=0)["name"])
    assert not set(written["patient_id"]) & set(real.frame["patient_id"])
    assert {*out.iterdir(), model} == set(saved.files.values())
    assert written["name"].equals(twin.data["name"])


def from_trial(twin):
    checks = twin.audit.to_dict()["tables"][0]["checks"]
    return {name for name, check in checks.items() if "trial twin" in " ".join(check["notes"])}


def test_a_small_twin_learns_every_row_and_says_which_figures_are_a_trials():
    ward = pl.Series(["burns"] * 5 + ["general"] * 300 + ["surgery"] * 295)
    real = load_table(hospital(600).select("age", "died", ward=ward), entity="none")
    twin = tabletwin.synth(real, target="ward")
    assert twin.model.decoder.learned_rows == 600
    assert abs((twin.data["ward"] == "burns").sum() - 5) <= 1
    assert from_trial(twin) == {"membership", "attacks", "nearest", "utility"}


def test_cross_fitting_tests_everybody_once_and_rules_out_more():
    real = load_table(
        hospital(600).select("age", "height_cm", "smoker", "lactate", "died"), entity="none"
    )
    folds = list(splits(real, 0))
    held_out = pl.concat(holdout.frame for _, holdout in folds)
    assert held_out.sort(pl.all()).equals(real.frame.sort(pl.all()))
    crossed = tabletwin.synth(real, generator="copula").audit.to_dict()
    training, holdout = folds[0]
    twin = tabletwin.fit(training, generator="copula").sample(600, seed=0)
    single = tabletwin.audit(training, twin, holdout, only="privacy").to_dict()

    def upper(audit, check):
        return max(one["upper"] for one in audit["tables"][0]["checks"][check]["bounds"])

    assert crossed["holdout"]["rows"] == 600
    assert upper(crossed, "partial") < 0.01 < upper(single, "partial")
    assert upper(crossed, "nearest") < 0.65 < upper(single, "nearest")


def test_a_twin_with_few_possible_rows_is_no_copy():
    rng = np.random.default_rng(0)
    towns = rng.choice(["Ash", "Elm", "Oak"], 150)
    real = pl.DataFrame({"town": towns, "visits": rng.choice(400, 150, replace=False)})
    assert "exact-copies" not in {one["code"] for one in tabletwin.synth(real).audit.findings}


def test_a_leak_in_the_delivered_table_alone_fails_privacy(monkeypatch):
    real, honest = load_table(hospital(600)), synthesizing._draw

    def leaky(model, rows, seed):
        is_delivered = model.decoder.learned_rows == real.rows
        return SpilledRows([real.frame]) if is_delivered else honest(model, rows, seed)

    monkeypatch.setattr(synthesizing, "_draw", leaky)
    twin = tabletwin.synth(real, generator="copula")
    assert twin.audit.verdicts["privacy"] == "fail"
    assert "copies" not in from_trial(twin)


def test_a_large_twin_is_fitted_once(monkeypatch):
    monkeypatch.setattr(synthesizing, "_SMALL_TABLE", 500)
    twin = tabletwin.synth(hospital(600), generator="copula")
    assert twin.audit.to_dict()["real"]["rows"] == 480
    assert not from_trial(twin)


def test_a_fault_in_the_last_output_leaves_all_earlier_ones_as_they_were(
    real, tmp_path, monkeypatch
):
    def no_space(self, path):
        raise OSError(28, "No space left on device")

    for name in (f"synthetic{real.origin.suffix}", "datasheet.html", "report.html", "audit.json"):
        (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(synthesizing.AuditResult, "to_json", no_space)
    with pytest.raises(InputError, match="No space"):
        tabletwin.synth(real, generator="copula").save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 4


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"generator": "tress"}, "Did you mean 'trees'"),
        ({"steps": 3}, "has no options"),
        ({"target": "email"}, "replaced and not learned"),
    ],
)
def test_a_bad_request_is_refused(real, asked, message):
    with pytest.raises(InputError, match=message):
        tabletwin.synth(real, **asked)


def test_saving_replaces_no_input_and_keeps_the_model_outside(tmp_path):
    hospital(200).write_csv(path := tmp_path / "synthetic.csv")
    twin, before = tabletwin.synth(path, generator="copula"), path.read_bytes()
    with pytest.raises(InputError, match="is an input"):
        twin.save(tmp_path)
    with pytest.raises(InputError, match="as confidential"):
        twin.save(tmp_path / "out", model=tmp_path / "out/model.twin")
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [before]


def test_rows_that_outgrow_memory_come_back_whole(real, monkeypatch):
    monkeypatch.setattr(spilling, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(spilling, "sample_rows", lambda columns: 1500)
    table = SpilledRows(real.frame.iter_slices(1000)).table("twin", real)
    assert table.frame.equals(real.frame[:1500])
    assert pl.concat(table.map(lambda chunk: chunk)).equals(real.frame)
