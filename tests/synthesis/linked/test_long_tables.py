"""One long table: its twin has people, each with a history."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.privacy.intake import load_table
from tabletwin.rules.kinds.empty_region import ForbiddenRegion, GridAxis
from tabletwin.synthesis.linked import long_table
from tabletwin.synthesis.linked.sieve import Sieve, kept_rows
from tabletwin.synthesis.model import fit_model
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

SIGNED = pl.when(pl.col("kind") == "in").then("amount").otherwise(-pl.col("amount"))


def ledger(people=120):
    """Accounts with a fixed region, a running balance, and entries in office hours."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(people), rng.integers(3, 10, people))
    rows = pl.DataFrame(
        {
            "account_id": 30_000 + who,
            "region": rng.choice(["east", "west"], people)[who],
            "days": rng.integers(1, 20, len(who)),
            "kind": rng.choice(["in", "out"], len(who), p=[0.7, 0.3]),
            "amount": rng.gamma(2, 50, len(who)).round(2),
        }
    )
    days = rows.select(pl.col("days").cum_sum().over("account_id"))["days"].to_numpy()
    dates = np.busday_offset("2022-01-03", days + rng.integers(300, size=people)[who])
    minutes = rng.integers(9 * 60, 17 * 60, len(who)).astype("m8[m]")
    return rows.drop("days").with_columns(
        booked=(dates + minutes).astype("M8[ms]"),
        balance=SIGNED.cum_sum().over("account_id").round(2),
    )


@cache
def model():
    return tabletwin.fit(ledger(), entity="account_id")


def test_people_have_histories_whose_rules_hold():
    twin = model().sample(1000, seed=0)
    people = twin.group_by("account_id").agg(
        rows=pl.len(),
        regions=pl.col("region").n_unique(),
        is_in_order=(pl.col("booked").diff().dt.total_seconds() >= 0).all(),
        drift=(pl.col("balance").diff() - SIGNED).abs().max(),
    )
    assert twin.height == 1000
    assert people["rows"].mean() == pytest.approx(6, abs=0.6)
    assert (people["regions"] == 1).all()
    assert people["is_in_order"].all()
    assert people["drift"].max() < 0.005
    assert twin["booked"].dt.weekday().max() == 5
    assert twin["booked"].dt.hour().is_between(9, 16).all()


def test_people_rows_and_conditions_can_be_asked_for(tmp_path):
    model().save(tmp_path / "model.twin")
    loaded = tabletwin.load(tmp_path / "model.twin")
    east = loaded.sample(people=30, seed=0, where={"region": "east"})
    assert (east["account_id"].n_unique(), set(east["region"])) == (30, {"east"})
    assert east.height > 90
    assert loaded.sample(25, seed=0, where={"kind": "out"})["kind"].to_list() == ["out"] * 25
    with pytest.raises(tabletwin.InputError, match="changes within a history"):
        loaded.sample(people=5, where={"kind": "out"})
    with pytest.raises(tabletwin.InputError, match="not both"):
        loaded.sample(5, people=5)


def test_a_sample_of_a_large_tables_rows_does_not_thin_its_histories(monkeypatch):
    monkeypatch.setattr(long_table, "_NEVER_SAMPLED", 0)
    whole = load_table(ledger(), entity="account_id")
    thinned = whole.take(np.arange(0, whole.rows, 2))
    fitted = fit_model(thinned, "trees", {}, None, 0, whole=whole)
    assert fitted.sample(people=100, seed=0).height == pytest.approx(600, rel=0.12)


@pytest.mark.parametrize("entity", ["region", "none"])
def test_a_grid_stays_a_grid(entity):
    rng, years = np.random.default_rng(0), [1990, 1991, 1995, 2000, 2001, 2010]
    real = pl.DataFrame(
        {
            "region": np.repeat([f"region {chr(65 + number)}" for number in range(24)], 6),
            "year": years * 24,
            "rate": (rng.normal(size=24).repeat(6) + rng.normal(size=144) / 4).round(2),
        }
    )
    twin = tabletwin.fit(real, entity=entity).sample(seed=0)
    assert twin.group_by("region").agg("year")["year"].to_list() == [years] * 24


def test_an_arms_modest_effect_on_a_child_keeps_its_size():
    rng = np.random.default_rng(1)
    arm, who = rng.integers(2, size=200), np.repeat(np.arange(200), 5)
    scores = (rng.normal(size=200) + 0.45 * arm)[who] + 0.6 * rng.normal(size=1000)
    real = {
        "patients": pl.DataFrame({"id": np.arange(200), "arm": np.array(["a", "b"])[arm]}),
        "visits": pl.DataFrame(
            {"id": who, "week": [0, 2, 4, 8, 12] * 200, "score": scores.round(2)}
        ),
    }

    def effect(tables):
        rows = tables["visits"].join(tables["patients"], on="id")
        return rows.filter(arm="b")["score"].mean() - rows.filter(arm="a")["score"].mean()

    keys = {"patients": {"key": "id"}, "visits": {"order": "week", "links": {"id": "patients"}}}
    twin = tabletwin.fit(real, schema={"subject": "patients", "tables": keys}).sample(4000, seed=0)
    assert effect(twin) == pytest.approx(effect(real), rel=0.2)


def test_a_column_that_only_first_rows_vary_in_still_informs_later_ones():
    rng = np.random.default_rng(0)
    dose = rng.integers(1, 30, 100)
    real = pl.DataFrame(
        {
            "patient_id": np.repeat(5000 + np.arange(100), 2),
            "week": [0, 4] * 100,
            "dose": np.column_stack([dose, 0 * dose]).ravel(),
            "level": np.column_stack([rng.normal(size=100), dose + rng.normal(size=100)]).ravel(),
        }
    )
    twin = tabletwin.fit(real, entity="patient_id").sample(seed=0)
    pairs = twin.filter(week=0).join(twin.filter(week=4), on="patient_id")
    assert np.corrcoef(pairs["dose"], pairs["level_right"])[0, 1] > 0.8


def test_rows_that_are_left_out_move_no_share_and_shorten_no_history():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(6000), rng.integers(1, 4, 6000))
    ward, dose = rng.integers(4, size=len(person)), rng.normal(size=len(person))
    features = (
        Feature("ward", Kind.CATEGORY, categories=tuple("abcd")),
        Feature("dose", Kind.NUMBER),
    )
    rows = Encoded(features, np.column_stack([ward, dose]))
    is_valid = rng.random(len(person)) > 0.25 * (ward == 0) + 0.2 * (dose > 1)
    is_kept = kept_rows(rows, person, is_valid, rng)

    def figures(marks):
        length = marks.sum() / len(np.unique(person[marks]))
        return np.array([(ward[marks] == 0).mean(), (dose[marks] > 1).mean(), length / 4])

    whole = figures(np.ones(len(person), bool))
    assert not (is_kept & ~is_valid).any()
    assert (np.abs(figures(is_valid) - whole) > 0.02).all()
    assert (np.abs(figures(is_kept) - whole) < 0.012).all()


def test_regions_that_only_single_rows_stray_into_cost_histories_nothing():
    fitted = model()
    kinds = GridAxis("kind", 4, None)
    region = ForbiddenRegion(kinds, GridAxis("region", 4, None), (0, 1))
    enforcer = replace(fitted.decoder.enforcer, rules=(*fitted.decoder.enforcer.rules, region))
    for_rows = replace(fitted, decoder=replace(fitted.decoder, enforcer=enforcer))
    for_histories = replace(fitted, histories=replace(fitted.histories, sieve=Sieve((region,))))
    assert for_rows.sample(300, seed=0)["kind"].n_unique() == 2
    assert for_histories.sample(300, seed=0)["kind"].n_unique() == 1
    assert region.text in set(for_histories.rules) - set(for_rows.rules)
