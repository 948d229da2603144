"""When a person's rows come: each month, on a landmark day, at a sibling's times, or at an end."""

from functools import cache

import numpy as np
import polars as pl

import tabletwin

PEOPLE = 120


def test_a_standing_order_keeps_its_day_and_its_amount():
    rng, months = np.random.default_rng(0), np.arange("2021-01", "2021-09", dtype="M8[M]")
    who = np.repeat(np.arange(PEOPLE), len(months))
    days = np.tile(months, PEOPLE).astype("M8[D]") + rng.integers(20, size=PEOPLE)[who]
    rent = {"account_id": who, "date": days, "amount": rng.integers(300, 990, PEOPLE)[who]}
    days = np.datetime64("2021-01-01") + rng.integers(240, size=len(who))
    shop = {"account_id": rng.permutation(who), "date": days, "amount": rng.poisson(40, len(who))}
    kinds = {"rent": rent, "shop": shop}
    rows = pl.concat(pl.DataFrame(one).with_columns(kind=pl.lit(n)) for n, one in kinds.items())
    real = {"accounts": pl.DataFrame({"account_id": range(PEOPLE)}), "payments": rows.sort("date")}
    twin = tabletwin.fit(real).sample(seed=0)["payments"]
    rents = twin.filter(kind="rent").group_by("account_id")
    found = rents.agg(pl.col("date").dt.day().n_unique(), pl.col("amount").n_unique(), pl.len())
    assert found.filter(date=1, amount=1, len=8).height > 0.8 * PEOPLE
    assert 0.8 < twin.filter(kind="shop").height / len(who) < 1.2


@cache
def trial_twin():
    """Visits keep to planned days. Tests are at some visits, and a diagnosis is often on day 0."""
    rng, plan = np.random.default_rng(1), np.array([-7, 14, 28, 56, 84])
    start = np.datetime64("2021-01-01") + rng.integers(600, size=PEOPLE)
    who, visit = np.divmod(np.arange(5 * PEOPLE), 5)
    dates = start[who] + plan[visit] + rng.integers(-2, 3, len(who))
    visits = pl.DataFrame({"patient_id": who, "date": dates, "visit": [f"V{n}" for n in visit]})
    tests = visits.drop("visit").with_columns(value=rng.normal(5, 1, len(who)).round(1))
    days = np.where((visit == 0) & (who % 2 == 0), 0, rng.integers(-900, 900, len(who)))
    real = {
        "patients": pl.DataFrame({"patient_id": range(PEOPLE), "start": start}),
        "visits": visits,
        "tests": tests.filter(rng.random(len(who)) < 0.5),
        "events": pl.DataFrame({"patient_id": who, "day": days}).sort("patient_id", "day"),
    }
    return tabletwin.fit(real).sample(300, seed=0)


def test_a_visit_lies_near_its_planned_day():
    twin = trial_twin()
    visits = twin["visits"].join(twin["patients"], on="patient_id")
    planned = visits["visit"].replace_strict({"V0": -7, "V1": 14, "V2": 28, "V3": 56, "V4": 84})
    assert (((visits["date"] - visits["start"]).dt.total_days() - planned).abs() <= 6).mean() > 0.9
    assert visits.height > 0.95 * 5 * 300


def test_tests_are_taken_at_visits():
    twin = trial_twin()
    at_visits = twin["tests"].join(twin["visits"], on=["patient_id", "date"], how="semi")
    assert at_visits.height > 0.97 * twin["tests"].height > 600


def test_a_landmark_day_keeps_its_share():
    assert 0.08 < (trial_twin()["events"]["day"] == 0).mean() < 0.12


def test_a_stay_that_ends_in_death_ends_on_the_day_of_death():
    rng = np.random.default_rng(2)
    admitted = np.datetime64("2021-01-01") + rng.integers(900, size=PEOPLE)
    left, died = admitted + rng.integers(2, 20, PEOPLE), rng.random(PEOPLE) < 0.4
    death = left + np.where(died, 0, rng.integers(40, 600, PEOPLE))
    outcome = np.where(died, "died", rng.choice(["home", "hospice"], PEOPLE))
    keys = {"patient_id": range(PEOPLE)}
    real = {
        "patients": pl.DataFrame(keys | {"death": death}),
        "stays": pl.DataFrame(keys | {"admitted": admitted, "left": left, "outcome": outcome}),
    }
    tables = {"stays": {"order": "admitted", "links": {"patient_id": "patients"}}}
    twin = tabletwin.fit(real, schema={"subject": "patients", "tables": tables}).sample(seed=0)
    stays = twin["stays"].join(twin["patients"], on="patient_id")
    assert ((stays["left"] == stays["death"]) == (stays["outcome"] == "died")).all()
    assert 0.25 < (stays["outcome"] == "died").mean() < 0.55


def test_quiet_weekdays_stay_quiet():
    rng, shares = np.random.default_rng(2), np.array([30, 20, 20, 15, 11, 3, 1]) / 100
    who = np.repeat(np.arange(1500), rng.integers(1, 4, 1500))
    days = 7 * rng.integers(400, size=len(who)) + rng.choice(7, len(who), p=shares)
    visits = pl.DataFrame({"patient_id": who, "date": np.datetime64("2018-01-01") + days})
    real = {"patients": pl.DataFrame({"patient_id": range(1500)}), "visits": visits.sort(pl.all())}
    twin = tabletwin.fit(real, seed=0).sample(seed=0)["visits"]
    found = np.bincount(twin["date"].dt.weekday() - 1, minlength=7) / twin.height
    assert np.abs(found - shares).max() < 0.035
    assert twin.select(pl.col("date").is_sorted().over("patient_id")).to_series().all()
