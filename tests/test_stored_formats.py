"""Files that released formats wrote, from simulated tables. Never write them again."""

import json
from pathlib import Path

import pytest

import tabletwin
from tabletwin.demo import hospital
from tabletwin.synthesis.model_file import read_archive

FIXTURES = Path(__file__).parent / "fixtures"
AUDIT = FIXTURES / "audit-format-1.json"


def test_a_trees_model_still_draws_its_table():
    real, twin = (
        hospital(900),
        tabletwin.load(FIXTURES / "trees-format-1.twin").sample(5000, seed=0),
    )
    assert twin.schema == real.schema
    assert twin["patient_id"].is_unique().all()
    assert twin["age"].mean() == pytest.approx(real["age"].mean(), abs=0.5)
    assert (twin["discharged"] >= twin["admitted"]).all()
    assert (twin["total_cost"] - twin["room_cost"] - twin["surgery_cost"]).abs().max() < 0.011
    dearest = twin["ward", "room_cost"].group_by("ward").mean().sort("room_cost")["ward"][-1]
    assert dearest == "Intensive care"


@pytest.mark.parametrize("generator", ["copula", "tabddpm", "ctgan", "copulagan", "tvae"])
def test_the_other_generators_models_still_draw_rows(generator):
    if generator != "copula":
        pytest.importorskip("torch")
    real = hospital(900).select("age", "smoker", "packs_per_day", "ward", "building")
    twin = tabletwin.load(FIXTURES / f"{generator}-format-1.twin").sample(300, seed=0)
    assert twin.schema == real.schema
    assert twin["age"].n_unique() > 10
    assert set(twin["ward", "building"].rows()) <= set(real["ward", "building"].rows())


def test_a_model_with_most_kinds_of_rule_still_keeps_them():
    twin = tabletwin.load(FIXTURES / "rules-format-1.twin").sample(2000, seed=0)
    assert (twin["red"] + twin["green"] + twin["blue"] == 1).all()
    assert (twin["x_lo"] <= twin["x_hi"]).all()
    assert twin.filter(job="midwife", sex="M").is_empty()
    assert twin.filter(job="porter")["fee", "extra"].unique().rows() == [(0, None)]
    assert twin.filter(group="heavy")["bmi"].min() >= 30


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.twin")), ids=lambda path: path.name)
def test_migration_gives_exactly_what_is_stored_today(path, tmp_path):
    """A stored key that is renamed or added fails here, until a migration supplies it."""
    if not path.name.startswith(("trees", "rules", "copula-")):
        pytest.importorskip("torch")
    tabletwin.load(path).save(tmp_path / "today.twin")
    (old, old_arrays), (new, new_arrays) = map(read_archive, (path, tmp_path / "today.twin"))
    assert old_arrays.keys() == new_arrays.keys()
    # Loading moves format 1's numbers to ranges that are nobody's.
    for data in (old, new):
        data |= {"version": "", "standins": [(tag, set(keys)) for tag, keys in data["standins"]]}
    assert old == new


def test_an_audit_still_opens_whole(tmp_path):
    result = tabletwin.AuditResult.from_json(AUDIT)
    assert result.to_dict() == json.loads(AUDIT.read_text())
    assert result.verdicts["privacy"] == "fail"
    result.to_html(tmp_path / "report.html")
    assert "exact-copies" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2}', "newer"), ('{"format": 1}', "no whole"), ("{", "no whole")],
)
def test_a_newer_or_damaged_audit_is_refused(tmp_path, text, message):
    (tmp_path / "audit.json").write_text(text)
    with pytest.raises(tabletwin.InputError, match=message):
        tabletwin.AuditResult.from_json(tmp_path / "audit.json")
