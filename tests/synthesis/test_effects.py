"""A twin leads to the real table's conclusions. statsmodels' own formulas are the oracle."""

import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.optimize import brentq, minimize
from scipy.special import expit
from scipy.stats import kstest

import tabletwin
from tabletwin.privacy.moments import joint_cells, masked_share, rare_cells
from tabletwin.synthesis.effects.learning import learn_calibration
from tabletwin.synthesis.effects.selection import draw, draw_balanced, rebalanced, tilt
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind


def trial(seed, rows=600):
    rng = np.random.default_rng(seed)
    arm, age = rng.choice(["control", "drug"], rows), rng.normal(62, 10, rows).round()
    sex, treated = rng.choice(["F", "M"], rows), arm == "drug"
    death = rng.exponential(900 / np.exp(-0.4 * treated + 0.02 * (age - 62)))
    censoring = rng.uniform(200, 1800, rows)
    pressure = 130 + 0.2 * age - 6 * treated * (sex == "F") + rng.normal(0, 12, rows)
    columns = {"arm": arm, "age": age, "sex": sex, "pressure": pressure.round()}
    ends = {"days": np.ceil(np.minimum(death, censoring)), "died": 1 * (death <= censoring)}
    return pd.DataFrame(columns | ends)


def cox(table, terms="arm + age"):
    return smf.phreg(f"days ~ {terms}", table, status="died").fit()


def logistic(table, terms="arm + age + sex + pressure"):
    return smf.logit(f"died ~ {terms}", table).fit(disp=False)


def distance(fit, real, twin):
    """The largest difference of a coefficient, in real standard errors."""
    return np.max(np.abs(fit(twin).params - fit(real).params) / fit(real).bse)


@pytest.fixture(scope="module")
def fitted():
    real = trial(0)
    return real, tabletwin.fit(real, target="died")


@pytest.mark.parametrize("rows", [600, 10_000])
def test_a_target_keeps_every_effect_on_it_at_any_number_of_rows(fitted, rows):
    real, model = fitted
    twin = model.sample(rows, seed=1)
    assert len(twin) == rows
    assert distance(logistic, real, twin) < 0.5
    assert distance(cox, real, twin) < 0.5


def test_effects_hold_under_a_condition(fitted):
    real, model = fitted
    twin = model.sample(6000, seed=1, balance="sex")
    assert (twin["sex"] == "F").sum() == 3000
    assert distance(cox, real, twin) < 0.7


def test_a_condition_neither_invents_an_effect_of_its_column_nor_adds_noise(fitted):
    real, model = fitted
    for seed in range(3):
        twin = model.sample(600, seed=seed, balance="sex")
        assert distance(logistic, real, twin) < 0.5
        assert distance(lambda table: cox(table, "arm + age + sex"), real, twin) < 0.5


def test_a_score_that_is_held_as_categories_keeps_its_trend():
    rng = np.random.default_rng(8)
    real = pd.DataFrame(rng.integers(1, 9, (500, 4)), columns=["pain", "mood", "sleep", "grade"])
    real["well"] = 1 * (rng.logistic(size=500) > 0.15 * (real["pain"] - 4.5))
    real["mood"] = (real["mood"] + (real["sleep"] > 4)).clip(1, 8)
    model = tabletwin.fit(real, target="well")
    assert model.decoder.schema["mood"].kind.is_categorical
    twin = model.sample(seed=0)
    assert distance(lambda t: smf.logit("well ~ pain + mood", t).fit(disp=0), real, twin) < 0.25
    assert distance(lambda t: smf.ols("mood ~ sleep", t).fit(), real, twin) < 0.5


def test_arms_that_are_numbered_keep_each_its_own_effect():
    real = trial(9, 800)
    dose = np.random.default_rng(9).choice([1, 3], 800) + (real["arm"] == "drug")
    real = real.assign(arm=dose)
    twin = tabletwin.fit(real, target="died").sample(seed=0)
    assert distance(lambda t: cox(t, "C(arm) + age"), real, twin) < 0.5
    assert distance(lambda t: logistic(t, "C(arm)"), real, twin) < 0.25


def test_a_named_analysis_is_kept_where_no_other_effect_has_room():
    rng = np.random.default_rng(10)
    real = pd.DataFrame(
        {"site": [*"abcde"] * 7, "score": rng.integers(40, 47, 35).clip(41, 45) * 5}
    )
    model = tabletwin.fit(real, target="site", analysis="score ~ site", entity="none")
    (kept,) = model.decoder.calibration.estimates
    assert kept.analysis.family == "linear"  # though only two of the scores are shared
    assert distance(lambda t: smf.ols("score ~ site", t).fit(), real, model.sample(seed=0)) < 0.25


def test_a_saved_model_keeps_them_too(fitted, tmp_path):
    _, model = fitted
    model.save(tmp_path / "model.twin")
    assert tabletwin.load(tmp_path / "model.twin").sample(seed=2).equals(model.sample(seed=2))


def test_a_clear_effect_keeps_its_size_without_a_target():
    rng = np.random.default_rng(3)
    real = pd.DataFrame(rng.normal(size=(500, 6)).round(2), columns=list("abcdef"))
    real["f"] = (real["f"] + 0.16 * real["b"]).round(2)
    twin = tabletwin.fit(real).sample(seed=0)
    before, after = (smf.ols("f ~ a + b + c + d + e", table).fit() for table in (real, twin))
    assert 2.5 < before.tvalues["b"] < 6
    assert after.params["b"] == pytest.approx(before.params["b"], rel=0.1)


@pytest.mark.parametrize(
    ("formula", "fit", "generator"),
    [
        ("Surv(days, died) ~ arm * sex + age", lambda t: cox(t, "arm * sex + age"), "trees"),
        ("died ~ arm * age", lambda t: logistic(t, "arm * age"), "trees"),
        ("pressure ~ arm * sex", lambda t: smf.ols("pressure ~ arm * sex", t).fit(), "copula"),
    ],
)
def test_a_named_analysis_keeps_every_estimate(formula, fit, generator):
    real = trial(1)
    twin = tabletwin.fit(real, generator, analysis=formula).sample(seed=0)
    assert distance(fit, real, twin) < 0.25


def test_an_analysis_without_estimates_is_noted():
    real = trial(2, 100).assign(buried=lambda table: table["died"])
    notes = tabletwin.fit(real, "copula", analysis="died ~ buried").notes
    assert any("no estimate to keep" in note for note in notes)


def test_the_ratio_of_a_group_with_few_events_is_not_kept():
    real = trial(5)
    spared = real.index[real["died"] == 0][:38].union(real.index[real["died"] == 1][:2])
    real["vaccine"] = 1 * real.index.isin(spared)
    model = tabletwin.fit(real, "copula", analysis="died ~ arm + vaccine")
    (kept,) = model.decoder.calibration.estimates
    is_kept = dict(zip(kept.analysis.terms, np.any(kept.whitening, axis=1), strict=True))
    assert is_kept["arm[drug]"]
    assert not is_kept["vaccine"]


def test_a_survival_target_needs_no_extra(monkeypatch):
    real = trial(0, 200)
    for name, ends in {"age": (50, 74), "pressure": (130, 155), "days": (100, 1100)}.items():
        real[name] = real[name].clip(*ends)  # so that capping changes nothing
    monkeypatch.setitem(sys.modules, "statsmodels", None)
    (kept,) = tabletwin.fit(real, target="died").decoder.calibration.estimates
    monkeypatch.undo()
    oracle = cox(real, "arm + age + sex + pressure").params
    assert sorted(np.abs(kept.values)) == pytest.approx(sorted(np.abs(oracle)), rel=1e-3)


def test_a_rare_outcome_keeps_its_rate():
    real = trial(4, 10_000)[["arm", "age", "sex"]].assign(outcome=["stroke"] * 7 + ["well"] * 9993)
    twin = tabletwin.fit(real, target="outcome").sample(seed=0)
    assert abs((twin["outcome"] == "stroke").sum() - 7) <= 1


def test_a_cell_of_too_few_people_reads_the_same_whether_it_is_empty_or_not():
    people, first = np.arange(200), np.arange(200) < 100
    for inside in (0, 1, 4):
        cells = joint_cells(first, (people >= 100 - inside) & (people < 150 - inside))
        assert 200 * masked_share(cells, rare_cells(cells, people)) == pytest.approx(4)
    assert not len(rare_cells(joint_cells(first, (people >= 95) & (people < 145)), people))


def test_masking_few_events_makes_no_effect_stronger():
    real = trial(6, 400)[["age", "sex"]].assign(arm=["drug", "control"] * 200, stroke=0)
    real.loc[[0, 2, 4, 6, *range(1, 21, 2)], "stroke"] = 1
    twin = tabletwin.fit(real, target="stroke").sample(seed=0)
    events = twin.groupby("arm")["stroke"].sum()
    assert events["control"] - events["drug"] <= 7


def test_a_wild_outcome_bends_no_other_column():
    real = trial(7)[["arm", "age", "sex", "pressure"]]
    real["cost"] = np.random.default_rng(7).lognormal(7, 1, len(real)).round()
    real.loc[real["age"].idxmax(), "cost"] = 500_000
    twin = tabletwin.fit(real, analysis="cost ~ arm + age + pressure").sample(seed=0)
    before, after = (table["age"].corr(table["pressure"]) for table in (real, twin))
    assert after == pytest.approx(before, abs=0.08)
    assert twin["age"].std() == pytest.approx(real["age"].std(), rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_chosen_rows_have_the_means_that_were_asked_for(seed):
    rng = np.random.default_rng(seed)
    features = (rng.normal(size=(8000, 6)) + rng.uniform(-0.4, 0.4, 6)).astype(np.float32)
    logits = features @ tilt(features, 0.1, 0.001)
    is_kept = draw(logits, 800, rng)
    assert np.abs(features[is_kept].mean(0)).max() < 0.15
    kept = rebalanced(features, is_kept, logits, rng)
    assert len(set(kept)) == 800
    assert np.abs(features[kept].mean(0)).max() < 0.005
    assert features[kept].std(0) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("separates", [False, True])
def test_no_hazard_ratio_is_kept_beside_a_number_that_separates_the_event(separates, seed):
    study, rng = trial(seed), np.random.default_rng(seed)
    study["died"] *= study["days"] < 400
    hours = rng.uniform(1, 2000, len(study)) * (1 - separates * study["died"])
    features = [Feature(name, Kind.NUMBER) for name in ("age", "hours", "days")]
    features.append(Feature("died", Kind.BOOLEAN, categories=("0", "1")))
    values = np.array([study["age"], hours, study["days"], study["died"]], float).T
    real = Encoded(tuple(features), values, np.arange(len(study)))
    found = learn_calibration(
        real, "died", (), lambda rows: real.take(rng.integers(600, size=rows))
    )
    assert len(found.estimates) == (0 if separates else 1)


@pytest.mark.parametrize("seed", range(3))
def test_ages_at_entry_and_exit_do_not_bend_the_follow_up_time(seed):
    real = trial(seed).drop(columns=["age", "pressure"])
    real["entry"] = np.random.default_rng(seed).normal(25_000, 2_000, len(real)).round()
    real["exit"] = real["entry"] + real["days"]
    twin = tabletwin.fit(real, target="died", seed=0).sample(seed=0)
    for died in (0, 1):
        assert kstest(*(one["days"][one["died"] == died] for one in (real, twin))).pvalue > 0.01
    ours, theirs = (smf.phreg("days ~ arm + sex", one, status="died").fit() for one in (real, twin))
    assert (abs(theirs.params - ours.params) < 0.25 * ours.bse).all()


def calibration_loss(slopes, features, rate, tolerance):
    """Deville and Särndal's dual with a ridge, and its gradient."""
    logits = features @ slopes
    offset = brentq(lambda at: expit(logits + at).mean() - rate, -1e8, 1e8)
    pull = tolerance * rate * slopes
    loss = np.logaddexp(0, logits + offset).mean() - rate * offset + pull @ slopes / 2
    return loss, expit(logits + offset) @ features / len(features) + pull


@pytest.mark.parametrize("rate", [0.5, 0.85])
def test_the_slopes_for_means_that_are_out_of_reach_are_scipys(rate):
    rng = np.random.default_rng(0)
    features = rng.normal(-0.5, 0.01, (8000, 40)) + 30 * (rng.random((8000, 40)) < 0.003)
    given = (features, rate, 0.018)
    best = minimize(calibration_loss, np.zeros(40), given, "L-BFGS-B", jac=True)
    slopes = tilt(features.astype(np.float32), rate, 0.018)
    assert calibration_loss(slopes, *given)[0] == pytest.approx(best.fun, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rate", [0.5, 0.85])
def test_heavy_tails_never_make_the_slopes_worse_than_none(rate, seed):
    features = np.random.default_rng(seed).standard_t(3, (8000, 40)) ** 2 - 2
    given = (features, rate, 0.018)
    slopes = tilt(features.astype(np.float32), rate, 0.018)
    assert calibration_loss(slopes, *given)[0] < calibration_loss(0 * slopes, *given)[0]


def test_a_balanced_draw_of_many_rows_has_far_less_noise_than_chance():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40_000, 30)).astype(np.float32)
    is_kept = draw_balanced(
        ((part, np.zeros(10_000)) for part in np.split(features, 4)), 40_000, 30_000, rng
    )
    assert is_kept.sum() == 30_000
    assert np.sqrt(np.mean(features[is_kept].sum(0) ** 2)) < 0.15 * 30_000**0.5
    assert features[is_kept].std(0) == pytest.approx(1, abs=0.03)


def test_a_long_table_keeps_its_effects_among_whole_histories():
    rng = np.random.default_rng(11)
    people = pd.DataFrame(
        {"patient_id": [f"P{n:04}" for n in range(300)], "level": rng.normal(0, 8, 300)}
    )
    people = people.assign(arm=rng.choice(["control", "drug"], 300), age=rng.integers(40, 80, 300))
    real = people.loc[people.index.repeat(rng.integers(2, 7, 300))].reset_index(drop=True)
    real["week"] = 4 * real.groupby("patient_id").cumcount()
    mean = 140 + real.pop("level") - 3 * (real["arm"] == "drug") + 0.1 * real["age"]
    real["pressure"] = (mean + rng.normal(0, 5, len(real))).round()
    model = tabletwin.fit(real, target="pressure")
    for seed in range(2):
        twin = model.sample(seed=seed)
        assert len(twin) == len(real)
        assert twin["patient_id"].nunique() == pytest.approx(300, rel=0.05)
        assert (twin.groupby("patient_id")["arm"].nunique() == 1).all()
        assert distance(lambda t: smf.ols("pressure ~ arm + age + week", t).fit(), real, twin) < 0.5


def test_capping_does_not_shrink_the_estimates_of_a_small_study():
    real = trial(3, 150)[["arm", "age", "pressure"]]
    real["pressure"] += 1.2 * real["age"] - 15 * (real["arm"] == "drug")
    twin = tabletwin.fit(real, analysis="pressure ~ arm + age").sample(150, seed=0)
    assert distance(lambda table: smf.ols("pressure ~ arm + age", table).fit(), real, twin) < 0.25


def test_a_moment_that_the_generator_cannot_reach_is_given_up():
    rng = np.random.default_rng(12)
    features = tuple(Feature(name, Kind.NUMBER) for name in "abcd")
    values = rng.normal(size=(9000, 4))
    values[:, 1] = values[:, 0] + 0.2 * values[:, 1]
    values[:, 3] += 0.04 * values[:, 2]
    real = Encoded(features, values, np.arange(9000))

    def independent(rows):
        return Encoded(features, rng.permuted(values[rng.integers(9000, size=rows)], axis=0))

    calibration, pool = learn_calibration(real, None, (), independent), independent(30_000)
    kept = pool.take(calibration.choose(pool, 9000, rng))
    before, after = (np.corrcoef(table["c"], table["d"])[0, 1] for table in (real, kept))
    # The effect is 4.5 standard errors. Over seeds, one or two are lost; by straining, all are.
    assert after == pytest.approx(before, abs=2 * 9000**-0.5)
    assert kept.values.std(axis=0) == pytest.approx(values.std(axis=0), rel=0.05)
    assert np.abs(calibration.slopes).max() < 5


def test_choosing_rows_for_a_tight_correlation_keeps_each_numbers_shape():
    rng = np.random.default_rng(0)
    features = tuple(Feature(name, Kind.NUMBER) for name in "ab")

    def drawn(rows, is_loose):
        a = rng.uniform(-2, 2, rows)
        noise = np.where(is_loose & (np.abs(np.abs(a) - 1.1) > 0.4), 0.4, 0.1)
        return np.column_stack([a, a + noise * rng.normal(size=rows)])

    def generator(rows):
        return Encoded(features, drawn(rows, True))

    real = Encoded(features, drawn(1000, False), np.arange(1000))
    calibration = learn_calibration(real, None, (), generator)
    pool = generator(calibration.pool_size(1000))
    kept = pool.take(calibration.choose(pool, 1000, rng))
    assert kstest(kept["a"], "uniform", (-2, 4)).statistic < 0.04
    assert np.std(kept["b"] - kept["a"]) < 0.2
