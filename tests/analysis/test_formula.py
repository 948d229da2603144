import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from analysis.trial_tables import trial

from tabletwin import InputError
from tabletwin.analysis.formula import ALIASED, SEPARATED, TOO_FEW, Analysis
from tabletwin.privacy.features import encode_real
from tabletwin.privacy.intake import load_table


def encoded(frame):
    return encode_real(load_table(frame))


def estimated(formula, frame):
    table = encoded(frame)
    return Analysis.parse(formula, table.features, table).estimate(table)


def known(found):
    rows = zip(found.terms, found.values, found.errors, strict=True)
    return {term: (value, error) for term, value, error in rows if np.isfinite(error)}


def assert_same(found, oracle):
    ours = sorted(known(found).values(), key=lambda pair: pair[0])
    theirs = sorted(zip(np.asarray(oracle.params), np.asarray(oracle.bse), strict=True))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize(
    "right",
    [
        "arm + age + stage",
        "arm * sex + C(stage) + np.log(marker)",
        "C(arm, Treatment('b')) * age + I(age ** 2)",
        "0 + arm + sex + C(dose)",
        "sex / age + I(marker > 1)",
        "(arm + sex + age) ** 2",
        "I(age ** -0.5) + I(stage - 2)",
    ],
)
def test_linear_and_logistic_estimates_are_those_of_statsmodels(right):
    frame = trial()
    for outcome, model in (("score", smf.ols), ("died", smf.logit)):
        formula = f"{outcome} ~ {right}"
        assert_same(estimated(formula, frame), model(formula, frame.to_pandas()).fit(disp=0))


@pytest.mark.parametrize("strata", [None, "stage"])
def test_cox_estimates_are_those_of_statsmodels(strata):
    frame = trial().drop_nulls()
    right, table = "arm * sex + age + marker", encoded(frame)
    formula = f"Surv(days, died) ~ {right}" + f" + strata({strata})" * bool(strata)
    analysis = Analysis.parse(formula, table.features)
    oracle = smf.phreg(f"days ~ {right}", frame.to_pandas(), status="died", strata=strata)
    # From zero, statsmodels' default Newton steps overshoot on the skewed marker.
    start = oracle.fit(method="bfgs", disp=0).params
    assert_same(analysis.estimate(table), oracle.fit(start_params=start))


def test_cox_gives_the_published_estimate_of_the_leukaemia_trial():
    # Freireich's 6-MP trial. A negative time was censored.
    drug = [
        6,
        6,
        6,
        -6,
        7,
        -9,
        10,
        -10,
        -11,
        13,
        16,
        -17,
        -19,
        -20,
        22,
        23,
        -25,
        -32,
        -32,
        -34,
        -35,
    ]
    placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
    weeks = np.array(drug + placebo)
    columns = {"weeks": abs(weeks), "relapse": weeks > 0, "arm": ["6-MP"] * 21 + ["placebo"] * 21}
    found = estimated("Surv(weeks, relapse) ~ arm", pl.DataFrame(columns))
    assert known(found) == {"arm[placebo]": pytest.approx((1.509, 0.410), abs=1e-3)}


@pytest.mark.parametrize("left", ["score", "died", "Surv(days, died)"])
def test_scores_sum_to_zero_at_the_estimates_and_predict_the_jackknife(left):
    table = encoded(trial())
    analysis = Analysis.parse(f"{left} ~ arm + age", table.features)
    found = analysis.estimate(table)
    scores = analysis.scores(table, found.values)
    assert np.abs(scores.sum(0)).max() < 1e-4
    assert not scores[np.isnan(table["age"])].any()
    influence = scores @ analysis.design(table)[1].fit().bread
    for row in range(3):
        without = analysis.estimate(table.take(np.arange(len(table)) != row))
        np.testing.assert_allclose(found.values - without.values, influence[row], 0.1, 3e-4)


def test_terms_and_references_do_not_depend_on_the_table():
    table = encoded(trial())
    analysis = Analysis.parse("died ~ arm", table.features)
    part = analysis.estimate(table.take(table["arm"] != table.feature("arm").categories.index("c")))
    assert list(known(part)) == ["Intercept", "arm[b]"]
    assert part.terms == analysis.estimate(table).terms


def test_quoted_names_and_worded_events():
    frame = trial()
    fate = pl.col("died").replace_strict({1: "Died", 0: "Survived"})
    odd = frame.with_columns(fate).rename({"marker": "CA-125 (U/ml)", "days": "it's ~ time"})
    found = estimated("Surv(`it's ~ time`, died) ~ log(`CA-125 (U/ml)`)", odd)
    plain = estimated("Surv(days, died == 1) ~ log(marker)", frame)
    assert found.terms == ("log(CA-125 (U/ml))",)
    np.testing.assert_allclose(found.values, plain.values)


def test_repeated_people_get_clustered_errors():
    frame = trial(150).drop_nulls().with_row_index("patient_id")
    noise = np.random.default_rng(1).normal(0, 0.2, 3 * len(frame))
    visits = pl.concat([frame] * 3).with_columns(pl.col("score") + noise)
    groups = {"groups": visits["patient_id"].to_numpy(), "use_correction": False}
    oracle = smf.ols("score ~ arm", visits.to_pandas()).fit(cov_type="cluster", cov_kwds=groups)
    assert_same(estimated("score ~ arm", visits), oracle)


@pytest.mark.parametrize(
    "code",
    [
        "open('{path}', 'w')",
        "I(open('{path}', 'w'))",
        "{{open('{path}', 'w')}}",
        "log(open('{path}', 'w'))",
        "C(arm, open('{path}', 'w'))",
        "np.save('{path}', age)",
        "`open('{path}', 'w')`",
    ],
)
def test_a_formula_is_never_run(code, tmp_path):
    features = encoded(trial(60)).features
    for formula in (f"died ~ {code}", f"{code} ~ age", f"Surv(days, {code}) ~ age"):
        with pytest.raises(InputError):
            Analysis.parse(formula.format(path=tmp_path / "ran"), features)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("died ~ agee", "Did you mean 'age'"),
        ("died", "write it like"),
        ("", "write it like"),
        ("died ~ age +", "write it like"),
        ("died ~ age | sex", "write it like"),
        ("died + score ~ age", "write it like"),
        ("died ~ log(age", "write it like"),
        ("died ~ 1", "at least one column"),
        ("died ~ died + age", "both sides"),
        ("arm ~ age", "two shared values"),
        ("Surv(days, stage) ~ age", "which is the event"),
        ("Surv(arm, died) ~ age", "no length of time"),
        ("Surv(days) ~ age", r"Surv\(time, event\)"),
        ("died ~ log(arm)", "holds no numbers"),
        ("died ~ C(marker)", "Use it as a number"),
        ("died ~ C(arm, ref='d')", "no category 'd'"),
        ("died ~ (arm + sex + age) ** 40", "too many interactions"),
        (3, "as text"),
    ],
)
def test_bad_formulas_get_one_plain_line(formula, message):
    with pytest.raises(InputError, match=message) as caught:
        estimated(formula, trial(100))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("left", ["died", "Surv(days, died)"])
def test_separation_leaves_the_other_terms_known(left):
    frame = trial().with_columns(pl.col("died") * (pl.col("arm") != "c"))
    found = estimated(f"{left} ~ arm + age", frame)
    assert found.reasons[found.terms.index("arm[c]")] == SEPARATED
    rest = known(estimated(f"{left} ~ arm + age", frame.filter(pl.col("arm") != "c")))
    assert known(found) == {term: pytest.approx(pair, rel=1e-3) for term, pair in rest.items()}


def test_complete_separation_collinearity_and_no_events_give_unknown_terms():
    frame = trial().with_columns(
        months=pl.col("age") * 12, old=pl.col("age") > 60, same=1, none=pl.col("age") * None
    )
    assert not estimated("old ~ age + sex", frame).is_known.any()
    assert not estimated("died ~ copy + arm", frame.with_columns(copy="died")).is_known.any()
    exact = estimated("months ~ arm + age", frame)
    assert [term for term, (b, error) in known(exact).items() if abs(b) > error] == ["age"]
    found = estimated("score ~ age + months + marker", frame)
    assert found.reasons == ("", ALIASED, ALIASED, "")
    assert estimated("Surv(days, died) ~ same", frame).reasons == (ALIASED,)
    assert estimated("Surv(days, I(age > 200)) ~ marker", frame).reasons == (TOO_FEW,)
    assert estimated("score ~ log(I0)", frame.with_columns(I0=-1.5)).reasons == (TOO_FEW,) * 2


@pytest.mark.parametrize("right", ["ward", "arm * flag", "spike"])
def test_a_group_of_too_few_people_changes_no_estimate(right):
    row = pl.int_range(pl.len())
    frame = trial().with_columns(
        ward=pl.when(row < 3).then(pl.lit("secret")).otherwise("sex"),
        arm=pl.when(row < 3).then(pl.lit("a")).otherwise("arm"),
        flag=(row < 3) | ((pl.col("arm") != "a") & (row % 2 == 0)),
        spike=(row < 3) * 2.5,
    )
    changed = frame.with_columns(pl.col("score") + 100 * (row < 3))
    found, other = (estimated(f"score ~ {right}", one) for one in (frame, changed))
    np.testing.assert_allclose(found.values, other.values)
    assert "secret" not in str(found.terms)
