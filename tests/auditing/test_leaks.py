"""Leaks that an average, or a holdout that is no control, would hide."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from auditing.audit_tables import audited, found

from tabletwin.auditing.thresholds import PARTIAL_COPIES
from tabletwin.errors import InputError
from tabletwin.stats.collisions import Collisions, colliding_sets


def clients(rows, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "joined": rng.integers(0, 3000, rows),
            "age": rng.integers(18, 90, rows),
            "town": rng.choice(list("abcdefgh"), rows),
            "debt": rng.lognormal(8, 1, rows).round(),
            "score": rng.normal(600, 80, rows).round(),
            "calls": rng.poisson(6, rows),
            "height": rng.normal(170, 9, rows).round(),
            "record": rng.choice(["clean", "convicted"], rows, p=[0.97, 0.03]),
        }
    )


REAL, HOLDOUT, FRESH = clients(1500, 1), clients(400, 2), clients(1500, 3)
BOTH = pl.concat([REAL, HOLDOUT])


def privacy(synthetic, real=REAL, holdout=HOLDOUT, only="privacy"):
    table = audited(synthetic, only, real, holdout, entity="none")
    assert "broke" not in [check["status"] for check in table["checks"].values()]
    return table


def redrawn(frame, *columns):
    return frame.with_columns(clients(frame.height, 9).select(columns))


def blurred(frame):
    rng, numbers = np.random.default_rng(0), ("joined", "debt", "score", "height")
    return frame.with_columns(pl.col(c) + rng.choice([-1, 1], frame.height) for c in numbers)


def test_fresh_rows_get_no_finding():
    assert privacy(FRESH)["findings"] == []


def test_a_holdout_that_the_generator_saw_cancels_nothing():
    table = privacy(BOTH)
    assert found(table, "exact-copies")[0]["severity"] == "fail"
    assert found(table, "copied-holdout")[0]["rows"] == HOLDOUT.height
    assert "has seen it" in table["checks"]["membership"]["notes"][0]


def test_blurred_copies_of_training_and_held_out_rows_fail():
    rng = np.random.default_rng(0)
    real, holdout = (pl.DataFrame(rng.normal(size=(rows, 6))) for rows in (1200, 400))
    both = pl.concat([real, holdout]) + pl.DataFrame(rng.normal(0, 0.01, (1600, 6)))
    assert found(privacy(both, real, holdout, "nearest"), "near-copies")[0]["severity"] == "fail"


@pytest.mark.parametrize(("alter", "code"), [(pl.DataFrame, "exact"), (blurred, "near")])
def test_a_holdout_that_shares_people_cancels_nothing(alter, code):
    holdout = pl.concat([redrawn(REAL.tail(80), "calls"), REAL[1000:1080], HOLDOUT[160:]])
    table = privacy(pl.concat([alter(REAL.head(45)), FRESH[45:]]), holdout=holdout)
    assert found(table, f"{code}-copies")[0]["severity"] == "fail"
    assert "shares people" in table["checks"]["attacks"]["notes"][0]


def test_the_latest_fifth_as_a_holdout_is_named_and_not_blamed_on_the_generator():
    real, fresh = (one.filter(pl.col("joined") < 2400) for one in (REAL, FRESH))
    table = privacy(fresh, real, REAL.filter(pl.col("joined") >= 2400))
    assert table["findings"] == [] and table["verdicts"]["privacy"] == "unknown"
    note = table["checks"]["membership"]["notes"][0]
    assert "not a random part" in note and "in joined." in note
    assert note in table["decision"]["caveats"]


def test_a_holdout_with_one_outcome_rules_out_no_loss_in_prediction():
    table = audited(FRESH, "utility", REAL, HOLDOUT.filter(record="clean"), target="record")
    assert table["checks"]["utility"]["status"] == "skipped"
    assert "the same record" in table["checks"]["utility"]["notes"][0]


def test_a_grid_with_fresh_values_has_no_partial_copies():
    def sales(seed):
        rng, (shop, day) = np.random.default_rng(seed), np.divmod(np.arange(1200), 30)
        values = 100 + 20 * np.sin(shop) + 2 * day + rng.normal(0, 8, 1200)
        return pl.DataFrame({"shop": shop.astype(str), "day": day, "sales": values.round(1)})

    assert privacy(sales(2), sales(1), None, "partial")["findings"] == []


@pytest.mark.parametrize(
    "columns",
    [("joined", "debt", "record"), ("debt", "record"), ("age", "town", "calls", "height")],
)
@pytest.mark.parametrize("holdout", [HOLDOUT, None])
def test_copied_columns_are_named(columns, holdout):
    table = privacy(FRESH.with_columns(REAL.select(columns)), holdout=holdout, only="partial")
    (finding,) = table["findings"]
    assert (finding["severity"], finding["columns"]) == ("fail", list(columns))


def test_people_whose_rows_were_not_known_to_be_theirs_are_found_by_a_holdout_of_others():
    def visits(people, seed):
        profiles = people["joined", "age", "town"].sample(
            10 * people.height, with_replacement=True, seed=seed
        )
        return clients(profiles.height, seed).with_columns(profiles)

    real, holdout = visits(REAL.head(150), 5), visits(HOLDOUT.head(40), 6)
    (finding,) = privacy(visits(REAL.head(150), 7), real, holdout, "partial")["findings"]
    assert (finding["severity"], finding["columns"]) == ("fail", ["joined", "age", "town"])
    assert privacy(visits(FRESH.head(150), 8), real, holdout, "partial")["findings"] == []


def test_a_fifth_of_the_rows_with_three_columns_redrawn_fails():
    synthetic = pl.concat([redrawn(REAL.head(300), "debt", "score", "town"), FRESH[300:]])
    (finding,) = found(privacy(synthetic, only="partial"), "partial-copies")
    assert finding["severity"] == "fail" and finding["rows"] == pytest.approx(300, abs=10)
    assert finding["columns"] == ["joined", "age", "calls", "height", "record"]


@pytest.mark.parametrize("alter", [lambda rows: redrawn(rows, "debt", "joined"), blurred])
def test_a_copied_subgroup_is_named(alter):
    rows = [alter(REAL.filter(record="convicted")), FRESH.filter(record="clean")]
    finding, *_ = found(privacy(pl.concat(rows), only="partial,exposure"), "exposed-subgroup")
    assert finding["severity"] == "fail" and "record = convicted" in finding["text"]


def test_people_with_few_values_lie_near_each_other_without_being_exposed():
    def table(seed):
        values = np.random.default_rng(seed).normal(size=(600, 14)).round(3)
        values[:16, 2:] = np.nan
        return pl.DataFrame(values, nan_to_null=True)

    real = table(5)
    assert privacy(table(103), real, None, "exposure")["findings"] == []
    leaky = pl.concat([real[:16], table(100)[16:]])
    assert found(privacy(leaky, real, None, "exposure"), "exposed-subgroup")


def test_four_blurred_outliers_are_found_and_no_value_or_count_is_printed():
    synthetic = pl.concat([blurred(REAL.top_k(4, by="debt")), FRESH[4:]])
    (finding,) = privacy(synthetic)["findings"]
    assert (finding["code"], finding["columns"]) == ("exposed-outliers", ["debt"])
    assert not any(map(str.isdigit, finding["text"]))


def test_two_whole_outliers_of_different_columns_are_found():
    copied = pl.concat([REAL.top_k(1, by="debt"), REAL.bottom_k(1, by="score")])
    findings = found(privacy(copied.vstack(FRESH[2:]), only="exposure"), "exposed-outliers")
    assert {name for one in findings for name in one["columns"]} == {"debt", "score"}


def test_whole_outliers_are_found_though_plain_rows_meet_by_chance():
    def half_plain(frame):
        plain = frame[150:300].with_columns(
            debt=3000.0, joined=900, age=40, score=600.0, height=170.0
        )
        return pl.concat([frame[:150], plain], how="vertical_relaxed")

    real, fresh = half_plain(REAL), half_plain(FRESH)
    assert privacy(fresh, real, HOLDOUT, "exposure")["findings"] == []
    leaky = real.top_k(3, by="debt").vstack(fresh[3:])
    assert found(privacy(leaky, real, HOLDOUT, "exposure"), "exposed-outliers")


def test_one_row_that_is_repeated_is_one_event_and_hides_no_other_near_copies():
    repeated = blurred(REAL[:1])[[0] * 300]
    assert not found(privacy(repeated.vstack(FRESH[300:]), only="nearest"), "near-copies")
    leaky = pl.concat([repeated, blurred(REAL[1:60]), FRESH[360:]])
    assert found(privacy(leaky, only="nearest"), "near-copies")


def test_real_values_dealt_out_at_random_tie_nothing_together_whatever_follows_from_them():
    def with_rules(frame):
        return frame.with_columns(fee=pl.col("debt") / 8, weekday=pl.col("joined") % 7)

    dealt = REAL.select(pl.col(name).shuffle(seed) for seed, name in enumerate(REAL.columns))
    assert privacy(with_rules(dealt), with_rules(REAL), None, "partial")["findings"] == []


def test_a_generator_that_favours_crowded_places_is_no_leak():
    plain = clients(60_000, 4).filter(
        pl.col("calls").is_between(5, 6), pl.col("height").is_between(167, 173)
    )
    synthetic, real, holdout = (one.drop("joined", "debt") for one in (plain, REAL, HOLDOUT))
    assert privacy(synthetic, real, holdout)["findings"] == []


def test_a_grid_with_fresh_values_is_no_partial_copy_but_one_with_real_values_is():
    def panel(seed):
        rng, region = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
        grid = {"region": [f"r{n}" for n in region], "year": np.tile(np.arange(2000, 2020), 30)}
        return pl.DataFrame(grid | {name: rng.normal(region, 9).round(1) for name in "xy"})

    real = panel(1)
    assert privacy(panel(2), real, None)["findings"] == []
    table = privacy(panel(2).with_columns(real["x"]), real, None, "partial")
    assert table["findings"][0]["columns"] == ["region", "year", "x"]


def test_the_officer_asks_whether_known_columns_give_away_a_sensitive_one():
    def attacked(known, sensitive):
        synthetic = FRESH.with_columns(REAL["joined", "debt", "town"])
        return audited(synthetic, "attacks", REAL, HOLDOUT, known=known, sensitive=sensitive)

    (finding,) = found(attacked(["joined", "debt"], ["town", "calls"]), "inference")
    assert (finding["severity"], finding["columns"]) == ("fail", ["town"])
    assert "joined and debt infers town" in finding["text"]
    table = attacked("age, height", "town")
    assert not found(table, "inference")
    *_, asked, answer = table["checks"]["attacks"]["notes"]
    assert "infer town from a person's age and height" in asked and "town is guessed" in answer


def test_unasked_the_attacker_knows_what_is_public_and_wants_what_is_private():
    notes = audited(FRESH, "attacks", REAL, HOLDOUT)["checks"]["attacks"]["notes"]
    secrets, known = notes[1].split(" from a person's ")
    assert secrets.startswith("Tried to infer debt")
    assert "age" in known and "town" in known and "debt" not in known


def test_real_values_dealt_out_at_random_give_members_away_by_likelihood_alone():
    dealt = REAL.select(pl.col(name).shuffle(seed) for seed, name in enumerate(REAL.columns))
    table = audited(dealt, "membership", REAL, HOLDOUT)
    aucs = {name: auc for name, _, auc in table["checks"]["membership"]["sheets"][0]["rows"]}
    assert aucs["calibrated distance"] < 0.55 < 0.6 < aucs["likelihood ratio of values"]
    assert table["checks"]["membership"]["figures"][0]["id"] == "membership-recall"
    assert found(table, "membership-leak")


def test_copied_columns_are_found_through_noise():
    rng = np.random.default_rng(0)
    noisy = REAL.select(
        pl.col(name) + rng.normal(0, 0.01 * REAL[name].std(), REAL.height)
        for name in ("debt", "joined", "score")
    )
    (finding,) = audited(FRESH.with_columns(noisy), "partial", REAL, None)["findings"]
    assert {"debt", "joined", "score"} <= set(finding["columns"]) and "or nearly" in finding["text"]


def test_duplicates_that_a_split_by_row_has_parted_are_chance():
    everyone = pl.concat([REAL, HOLDOUT, FRESH])
    rows = pl.concat([everyone, everyone.head(400)]).sample(fraction=1, shuffle=True, seed=0)
    real, holdout, fresh = (rows.slice(k * len(rows) // 3, len(rows) // 3) for k in range(3))
    assert not audited(fresh, "privacy", real, holdout)["findings"]
    leaky = pl.concat([real.head(300), fresh])
    assert found(audited(leaky, "copies", real, holdout), "exact-copies")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": "agee"}, "agee"),
        ({"known": ["age", "town"], "sensitive": "town"}, "both known and sensitive"),
        ({"known": REAL.columns}, "nothing to learn"),
    ],
)
def test_a_question_that_cannot_be_tried_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        audited(FRESH, "attacks", REAL, HOLDOUT, **options)


def test_the_search_scores_a_set_as_counting_its_pairs_one_by_one_does():
    codes = np.random.default_rng(0).integers(4, size=(80, 3), dtype=np.int32)
    is_second = np.arange(80) >= 40
    candidates = colliding_sets(np.asfortranarray(codes), is_second, 2)
    assert {len(one.columns) for one in candidates} == {1, 2, 3}
    for columns, score in candidates:
        pairs = np.zeros(3)
        for a, b in combinations(range(80), 2):
            pairs[is_second[[a, b]].sum()] += (codes[a, columns] == codes[b, columns]).all()
        excess = pairs[1] - 2 * np.sqrt(pairs[0] * pairs[2])
        assert score == pytest.approx(excess / np.sqrt(pairs.sum() + 1))


@pytest.mark.parametrize("odds", [0.25, 1, 4])
def test_two_samples_of_one_population_collide_as_often_as_the_bound_says(odds):
    rng = np.random.default_rng(0)
    rates = rng.exponential(0.3, 400_000)
    collisions = Collisions.of_lone(rng.poisson(rates), rng.poisson(odds * rates))
    assert collisions.across == pytest.approx(collisions.chance, rel=0.03)


def test_rows_that_are_spread_evenly_are_no_copies_but_copies_among_them_are():
    rng = np.random.default_rng(0)
    rates = rng.exponential(0.3, 20_000)
    real = rng.poisson(rates)
    even = np.floor(rates + rng.random(len(rates))).astype(int)
    honest = Collisions.of_lone(real, even)
    assert honest.across < PARTIAL_COPIES.times * honest.chance
    leaky = Collisions.of_lone(real, np.where(rng.random(len(rates)) < 0.4, real, even))
    assert leaky.across > 2 * leaky.chance and leaky.p < 1e-20


def with_noise(frame, size):
    rng = np.random.default_rng(0)
    return frame.with_columns(
        (pl.col("joined") + rng.normal(0, 150 * size, frame.height)).round().cast(int),
        (pl.col("debt") * rng.lognormal(0, size / 5, frame.height)).round(),
        (pl.col("score") + rng.normal(0, 15 * size, frame.height)).round(),
    )


@pytest.mark.parametrize(("people", "size"), [(1500, 0.15), (450, 0.04)])
def test_noise_that_reaches_the_next_bin_hides_no_copied_columns(people, size):
    copied = FRESH[:people].with_columns(with_noise(REAL[:people], size)["joined", "debt"])
    (finding,) = privacy(copied.vstack(FRESH[people:]), only="partial")["findings"]
    assert finding["severity"] == "fail" and {"joined", "debt"} <= set(finding["columns"])


def test_some_columns_of_a_subgroup_are_found_with_noise_too():
    convicted = with_noise(REAL.filter(record="convicted"), 0.05)
    copied = redrawn(convicted, "age", "town", "calls", "height")
    table = privacy(FRESH.filter(record="clean").vstack(copied), only="partial")
    assert "record = convicted" in found(table, "exposed-subgroup")[0]["text"]


def test_shifting_and_rescaling_every_number_hides_no_copy():
    def masked(frame):
        return frame.with_columns(pl.exclude("town", "record") * 3 + 1000)

    assert found(privacy(masked(REAL), only="partial"), "partial-copies")[0]["severity"] == "fail"
    assert privacy(masked(FRESH), only="partial")["findings"] == []


def test_a_pass_mentions_a_copy_that_is_too_rare_to_be_a_finding():
    table = privacy(REAL[:1].vstack(FRESH[1:]))
    assert table["findings"] == [] and "rows copied whole" in table["summaries"]["privacy"]
