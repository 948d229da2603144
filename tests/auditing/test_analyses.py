"""The audit of a study's own formulas."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from analysis.trial_tables import trial
from auditing.audit_tables import audited, figure
from scipy import stats

import tabletwin
from tabletwin.cli import run

COX = "Surv(days, died) ~ arm + age"
REAL = trial(1500)


def study(synthetic, formula=COX, real=REAL):
    return audited(synthetic, "analyses", real, None, analysis=formula)["checks"]["analyses"]


def terms(check):
    return {term: rest for term, *rest in check["sheets"][0]["rows"]}


def codes(check):
    return [(one["code"], one["severity"], *one["columns"]) for one in check["findings"]]


@pytest.mark.parametrize(
    ("real", "synthetic", "code", "severity"),
    [
        (-0.9, 0, "lost-conclusion", "fail"),
        (-0.6, 0.6, "flipped-conclusion", "fail"),
        (0, -0.6, "invented-conclusion", "fail"),
        (-0.6, -1.6, "resized-effect", "warn"),
    ],
)
def test_a_changed_conclusion_is_named(real, synthetic, code, severity):
    check = study(trial(1500, 1, synthetic), real=trial(1500, 0, real))
    assert codes(check) == [(code, severity, "died", "arm")]
    assert "arm[b]" in check["findings"][0]["text"]
    assert terms(check)["age"][-1] == "same"


def test_fresh_rows_rarely_get_a_finding():
    fresh = [trial(400, seed) for seed in range(1, 21)]
    result = tabletwin.audit(trial(400), fresh, analysis="died ~ arm * sex + age", only="analyses")
    assert sum(bool(table["findings"]) for table in result.to_dict()["tables"]) <= 1


def test_the_table_and_the_forest_plot_hold_the_estimates_of_statsmodels():
    formula, synthetic = "died ~ arm + age", trial(1000, 1)
    check = study(synthetic, formula)
    ours, theirs = (smf.logit(formula, one.to_pandas()).fit(disp=0) for one in (REAL, synthetic))
    shifts = ((theirs.params - ours.params) / ours.bse).to_numpy()[1:]
    np.testing.assert_allclose([row[2] for row in terms(check).values()], shifts, atol=0.006)
    forest = check["charts"][0]
    assert forest["labels"] == ["arm[b]", "arm[c]", "age, per 10"]
    for side, fit in (("real", ours), ("synthetic", theirs)):
        ends = np.column_stack([fit.params, fit.conf_int()])[1:] * [[1], [1], [10]]
        np.testing.assert_allclose(forest["series"][side], np.exp(ends), rtol=1e-4)


def test_more_rows_invent_nothing_and_too_few_clear_nothing():
    check = study(pl.concat([REAL] * 20), "score ~ arm + sex")
    assert {row[-1] for row in terms(check).values()} == {"same"}
    short = study(trial(40, 1), "score ~ arm + marker")
    assert (short["status"], short["findings"]) == ("skipped", [])


def test_a_formula_that_cannot_be_fitted_keeps_utility_from_passing():
    for synthetic, why in (
        (REAL.drop("age"), "lacks 'age'"),
        (REAL.with_columns(died=0), "events"),
    ):
        check = study(synthetic)
        assert check["status"] == "skipped" and why in check["notes"][0]


def test_survival_curves_are_kaplan_meier_and_no_step_has_under_five_events():
    real = trial(200)
    chart = study(trial(200, 1), real=real)["charts"][1]
    for arm in "abc":
        days, died = real.filter(arm=arm).select("days", "died").to_numpy().T
        curve = np.array(chart["series"][f"{arm}, real"], dtype=float)
        times = np.array(chart["x"])[~np.isnan(curve)]
        oracle = stats.ecdf(stats.CensoredData.right_censored(days, died == 0)).sf
        np.testing.assert_allclose(
            curve[~np.isnan(curve)], oracle.evaluate(times - 0.01), atol=6e-4
        )
        assert len(times) > 3 and (days >= times[-1]).sum() >= 5
        assert np.diff(np.searchsorted(np.sort(days[died == 1]), times)).min() >= 5


def test_the_baseline_table_describes_each_arm_and_leaves_no_remainder():
    row = pl.int_range(pl.len()).over("arm")
    is_smoker = pl.when(pl.col("arm") == "a").then(row < 3).otherwise(row % 4 == 0)
    habit = pl.when(is_smoker).then(pl.lit("smoker")).otherwise("sex")
    real = trial(300).with_columns(habit=habit)
    sheet = study(real, real=real)["sheets"][1]
    rows = {
        name: dict(zip(sheet["header"][1:], cells, strict=True)) for name, *cells in sheet["rows"]
    }
    treated = real.filter(arm="b")
    assert rows["people"]["b, real"] == str(len(treated))
    assert rows["sex = M"]["b, real"] == f"{(treated['sex'] == 'M').mean():.0%}"
    mean = float(rows["age, mean (SD)"]["b, real"].split()[0])
    assert mean == pytest.approx(treated["age"].mean(), abs=0.2)
    assert rows["habit = smoker"]["a, real"] == "few"
    assert sum(int(rows[f"habit = {sex}"]["a, real"][:-1]) for sex in "FM") == 100


@pytest.mark.parametrize("formula", ["died ~ arm", "died ~ arm * sex", "Surv(days, died) ~ arm"])
def test_a_ratio_that_would_count_a_few_events_is_hidden(formula):
    is_cell = (pl.col("arm") == "c") & ((pl.col("sex") == "F") | ("sex" not in formula))
    is_early = pl.int_range(pl.len()).over(is_cell) < 2
    real = REAL.with_columns(died=pl.when(is_cell).then(is_early.cast(int)).otherwise("died"))
    check = study(trial(1500, 1), formula, real)
    assert terms(check)["arm[c]"][0].startswith("hidden") and terms(check)["arm[c]"][2] is None
    assert check["charts"][0]["series"]["real"][1] == [None] * 3
    assert terms(check)["arm[b]"][0][0].isdigit()


def test_an_event_is_not_predicted_from_its_follow_up_time():
    def leaky(seed):
        return trial(800, seed).with_columns(x=pl.col("days") + 5000 * (1 - pl.col("died")))

    options = {"target": "died", "only": ["utility", "coefficients"], "holdout": leaky(2)}
    table = audited(leaky(1), real=leaky(0), analysis="Surv(x, died) ~ arm", **options)
    assert figure(table, "prediction-auc")["yardstick"] < 0.8
    assert "x" not in table["checks"]["coefficients"]["charts"][0]["labels"]


def test_a_follow_up_time_is_found_without_a_formula():
    def charted(real):
        result = tabletwin.audit(real, real, target="died", only="coefficients").to_dict()
        return result["tables"][0]["checks"]["coefficients"]["charts"][0]["labels"]

    real = trial(800, 0)
    assert "days" not in charted(real)
    # A time that is longer with the event is an ordinary predictor.
    assert "days" in charted(real.with_columns(died=1 - pl.col("died")))


def test_without_a_formula_the_check_is_not_missed():
    assert "analyses" not in audited(REAL, "copies", REAL, None)["checks"]
    with pytest.raises(tabletwin.InputError, match="--analysis"):
        audited(REAL, "analyses", REAL, None)


def test_the_command_says_each_conclusion_and_refuses_a_bad_formula(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REAL.write_csv("real.csv")
    trial(1500, 1, 0.6).write_csv("other.csv")
    command = ["audit", "real.csv", "other.csv", "--only", "analyses", "--fail-on", "fail"]
    assert run([*command, "--analysis", COX, "--analysis", "score ~ age"]) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert f"{COX}: the same conclusion for 2 of 3 terms, 1 flipped." in said
    assert "score ~ age: the same conclusion for 1 of 1 term." in said
    assert run([*command, "--analysis", "died ~ arms"]) == 2
    error = " ".join(capsys.readouterr().err.split())
    assert "real.csv" in error and "Did you mean 'arm'?" in error
