"""Files that format 1 wrote, from the simulated hospital table. Never write them again."""

import json
from pathlib import Path

import pytest

import tabletwin
from tabletwin.demo import hospital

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
