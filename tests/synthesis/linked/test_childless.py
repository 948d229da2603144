"""Parents of a kind that never has rows in a table."""

import numpy as np
import polars as pl
import pytest

import tabletwin

PEOPLE = 240


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Those who fail screening get no dose. A tenth of the others, at random, get none either."""
    rng = np.random.default_rng(0)
    arm = rng.choice(["drug", "placebo", "failed"], PEOPLE, p=[0.4, 0.4, 0.2])
    who = np.repeat(np.flatnonzero((arm != "failed") & (rng.random(PEOPLE) < 0.9)), 3)
    doses = {"patient_id": who, "day": rng.integers(90, size=len(who))}
    real = {
        "patients": pl.DataFrame({"patient_id": range(PEOPLE), "arm": arm}),
        "doses": pl.DataFrame(doses | {"mg": rng.poisson(50, len(who))}).sort("patient_id", "day"),
    }
    path = tmp_path_factory.mktemp("childless") / "trial.twin"
    tabletwin.fit(real, seed=0).save(path)
    return tabletwin.load(path)


def test_a_kind_of_parent_without_rows_gets_none_and_the_others_keep_their_share(model):
    twin = model.sample(2000, seed=0)
    is_dosed = pl.col("patient_id").is_in(twin["doses"]["patient_id"].implode())
    shares = dict(twin["patients"].group_by("arm").agg(is_dosed.mean()).rows())
    assert shares["failed"] == 0
    assert [shares["drug"], shares["placebo"]] == pytest.approx([0.9, 0.9], abs=0.06)
    assert model.rules == ["doses: there are no rows where arm of patients is failed"]


def test_a_twin_of_such_parents_alone_has_an_empty_table(model):
    twin = model.sample(30, where={"arm": "failed"}, seed=0)
    assert (twin["patients"].height, twin["doses"].shape) == (30, (0, 3))
