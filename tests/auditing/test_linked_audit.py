import numpy as np
import polars as pl
import pytest
from auditing import linked_faults
from auditing.audit_tables import audited, figure, found
from auditing.linked_faults import FAULTS, FRESH, HOLDOUT, REAL, REALS, as_one_table, with_visits

import tabletwin
from tabletwin.auditing import registry
from tabletwin.auditing.linked.strengths import Comparison, Loss
from tabletwin.auditing.results import FaultBound
from tabletwin.auditing.thresholds import WRONG_PARENTS
from tabletwin.errors import InputError

LINKED = list(registry.LINKED_CHECKS)


def codes(synthetic, only, real=REAL):
    return {one["code"] for one in audited(synthetic, only, real, None)["findings"]}


def test_fresh_people_get_no_finding_and_every_check_runs():
    result = tabletwin.audit(REAL, FRESH, HOLDOUT, "visits.systolic", sensitive="weight_kg")
    data = result.to_dict()
    assert result.findings == []
    checks = data["tables"][0]["checks"]
    assert {name for name, check in checks.items() if check["status"] != "done"} == set()
    assert {"child": "visits", "column": "ward_id", "parent": "wards"} in data["links"]["links"]
    assert "visits: weight_kg" in result._repr_html_()


@pytest.mark.parametrize("code", FAULTS)
def test_a_planted_fault_is_named(code):
    synthetic, only, column = FAULTS[code]
    table = audited(synthetic, only, REALS.get(code, REAL), None)
    assert any(column in one["columns"] for one in found(table, code)), table["findings"]
    assert "fail" in table["verdicts"].values()


def test_a_shuffled_history_and_wrong_parents_are_told_apart():
    checks = ["parents", "histories"]
    assert codes(FAULTS["shuffled-history"][0], checks) == {"shuffled-history"}
    assert codes(FAULTS["wrong-parents"][0], checks) == {"wrong-parents"}
    assert "wrong-parents" in codes(with_visits(pl.col("patient_id").shuffle(0)), checks)


def test_a_copied_patient_is_found_behind_shifted_dates():
    table = audited(linked_faults.with_copied_patient(shift_days=17), "people", REAL, HOLDOUT)
    assert figure(table, "copied-people")["value"] == 1
    assert "row 501 of patients" in table["findings"][0]["text"]


@pytest.mark.parametrize(
    ("change", "only", "words"),
    [
        (pl.col("drug_cost") + 1, "cross-rules", "is the sum of prescriptions.price"),
        (pl.col("visit_no") * 2, "cross-rules", "visits.visit_no counts the rows"),
        (pl.col("date") - pl.duration(days=200), "rules", "patients.enrolled"),
    ],
)
def test_rules_across_rows_and_tables(change, only, words):
    table = audited(with_visits(change), only, REAL, None)
    assert any(words in one["text"] for one in found(table, "broken-rule")), table["findings"]


def test_the_real_tables_fail_every_kind_of_privacy_check():
    table = audited(REAL, "privacy", REAL, HOLDOUT)
    expected = {"copied-person", "exact-copies", "real-identifiers", "membership-leak"}
    assert expected <= {one["code"] for one in table["findings"]}


def test_a_second_table_of_people_may_not_be_copied():
    doctors = pl.DataFrame({"doctor_id": range(1, 7), "email": [f"d{n}@a.test" for n in range(6)]})

    def staffed(tables):
        patients = tables["patients"].with_columns(doctor_id=pl.int_range(pl.len()) % 6 + 1)
        return tables | {"doctors": doctors, "patients": patients}

    table = audited(staffed(FRESH), "identifiers", staffed(REAL), None)
    assert ["doctors.email"] in [one["columns"] for one in found(table, "real-identifiers")]


def test_a_leak_in_rows_is_not_listed_again_for_whole_people():
    real = as_one_table(REAL)
    assert len(found(audited(real, "copies", real, None), "exact-copies")) == 1


def test_a_long_table_is_audited_as_histories():
    real, fresh = as_one_table(REAL), as_one_table(FRESH)
    assert codes(fresh, LINKED, real) == set()
    one_each = fresh.with_columns(patient_id=pl.format("Q{}", pl.int_range(pl.len())))
    assert {"child-counts", "shuffled-history"} <= codes(one_each, LINKED, real)
    assert codes(fresh.with_columns(pl.col("sex").shuffle(0)), "cross-rules", real) == {
        "broken-rule"
    }
    for code in ("shuffled-history", "wrong-parents", "copied-person", "time-backwards"):
        synthetic, only, _ = FAULTS[code]
        assert code in codes(as_one_table(synthetic), only, real)


@pytest.mark.parametrize(
    ("synthetic", "message"),
    [
        (FRESH["visits"], "this is one table"),
        (FRESH | {"visits": FRESH["visits"].drop("patient_id")}, "lacks the key 'patient_id'"),
    ],
)
def test_what_cannot_be_compared_is_refused(synthetic, message):
    with pytest.raises(InputError, match=message):
        tabletwin.audit(REAL, synthetic)


@pytest.mark.parametrize(("strength", "is_ruled_out"), [(0.07, True), (0.3, False)])
def test_only_an_association_of_some_size_can_hide_a_failing_loss(strength, is_ruled_out):
    real = np.array([strength])
    comparison = Comparison(Loss(0.45, 0.3, ("x",)), [], ["x"], real, 0.55 * real)
    outputs = comparison.report(WRONG_PARENTS, "key", "what", "verdict", 100)
    (bound,) = (one for one in outputs if isinstance(one, FaultBound))
    assert bound.is_ruled_out == is_ruled_out
