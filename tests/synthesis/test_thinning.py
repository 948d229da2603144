from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.synthesis.thinning import Thinning
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

FEATURES = Feature("arm", Kind.CATEGORY, categories=("a", "b", "c")), Feature("dose", Kind.NUMBER)


def trial_with(chance_of_being_valid):
    rng = np.random.default_rng(0)

    def trial(rows):
        arm, dose = rng.choice(3, rows, p=[0.5, 0.3, 0.2]), rng.normal(size=rows)
        is_valid = rng.random(rows) < chance_of_being_valid(arm, dose)
        return Encoded(FEATURES, np.column_stack([arm, dose])), is_valid

    return trial


def test_rows_lost_in_one_arm_and_one_tail_move_no_share():
    trial = trial_with(lambda arm, dose: np.where(arm == 0, 0.2, 1) * np.where(dose > 0.7, 0.5, 1))
    thinning, (rows, is_valid) = Thinning.learn(trial, trial), trial(200_000)
    arm, dose = rows.values[is_valid & thinning.kept(rows.values)].T
    assert np.bincount(arm.astype(int)) / len(arm) == pytest.approx([0.5, 0.3, 0.2], abs=0.025)
    assert np.quantile(dose, [0.16, 0.5, 0.84]) == pytest.approx([-1, 0, 1], abs=0.08)
    assert len(arm) / len(rows) == pytest.approx(thinning.rate, rel=0.05)


@pytest.mark.parametrize("chance", [0.0, 0.4, 1.0])
def test_a_loss_that_falls_on_all_rows_alike_needs_no_thinning(chance):
    trial = trial_with(lambda arm, dose: chance)
    assert Thinning.learn(trial, trial) is None


def screened(rows=400):
    """Birth dates are counted back from screening, so few drawn ones fit a day of first dosing."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "arm": rng.choice(["drug", "placebo", "not dosed"], rows, p=[0.4, 0.4, 0.2]),
            "age": rng.integers(55, 88, rows),
            "screened": pl.date_range(date(2013, 1, 1), date(2014, 12, 31), eager=True).sample(
                rows, with_replacement=True, seed=0
            ),
            "day": -rng.integers(3, 25, rows),
        }
    ).with_columns(day=pl.when(pl.col("arm") != "not dosed").then("day"))
    return frame.with_columns(
        born=pl.col("screened").dt.offset_by(pl.format("-{}y", "age")),
        dosed=pl.col("screened") - pl.duration(days="day"),
    )


@pytest.fixture(scope="module")
def model():
    return tabletwin.fit(screened(), seed=0, entity="none")


def test_a_trial_keeps_its_arms_when_rules_reject_most_dosed_patients(model, tmp_path):
    model.save(tmp_path / "trial.twin")
    twin = tabletwin.load(tmp_path / "trial.twin").sample(1000, seed=0)
    shares = [(one["arm"] == "not dosed").mean() for one in (screened(), twin)]
    assert model.decoder.thinning
    assert shares[1] == pytest.approx(shares[0], abs=0.04)


def test_thinning_does_not_make_a_common_condition_look_hopeless(model):
    twin = model.sample(600, where={"arm": "drug"}, seed=0)
    assert twin["arm"].to_list() == ["drug"] * 600


def test_a_damaged_rate_is_refused(model):
    with pytest.raises(ValueError, match="out of range"):
        replace(model.decoder.thinning, rate=0.0)
