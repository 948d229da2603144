"""Tables as people bring them."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from auditing.audit_tables import FRESH, HOLDOUT, REAL, audited, changed, figure, found, people

from tabletwin.auditing.evidence import RealSide, TableView, chunks
from tabletwin.auditing.run import run_audit
from tabletwin.privacy.intake import load_like, load_table
from tabletwin.tables.origin import Container


@pytest.mark.parametrize("holdout", [HOLDOUT, HOLDOUT.head(100), None])
def test_a_full_copy_is_all_copied_whatever_the_holdout(holdout):
    table = audited(REAL.reverse(), "copies", holdout=holdout)
    assert table["verdicts"]["privacy"] == "fail"
    assert figure(table, "exact-copies")["value"] == 1


def test_new_keys_do_not_hide_copies():
    real = REAL.with_columns(id=pl.format("R{}", pl.int_range(pl.len())))
    copy = REAL.head(900).with_columns(id=pl.format("S{}", pl.int_range(pl.len())))
    assert [one["rows"] for one in audited(copy, "copies,identifiers", real, None)["findings"]] == [
        900
    ]


def test_the_training_table_as_its_own_holdout_excuses_nothing():
    assert audited(REAL.head(1000), "copies", holdout=REAL)["verdicts"]["privacy"] == "fail"
    table = audited(FRESH, "privacy", holdout=REAL.head(600))
    assert table["verdicts"]["privacy"] == "unknown"
    assert "set aside" in table["checks"]["membership"]["notes"][0]


@pytest.mark.parametrize(
    "columns", [("sex", "role", "region", "ill"), ("age", "sex", "region", "role")]
)
def test_duplicates_match_by_chance(columns):
    real, holdout, fresh = (one.select(columns) for one in (REAL, HOLDOUT.head(750), FRESH))
    table = audited(fresh, None, real, holdout)
    assert figure(table, "exact-matches")["value"] > 0.8
    assert table["findings"] == []
    assert audited(real, "copies", real, holdout)["verdicts"]["privacy"] == "fail"


def test_a_few_copies_stand_out_from_many_plain_duplicates():
    real, holdout, fresh = (
        pl.concat(
            [
                one[300:],
                REAL[np.arange(300) % 40].with_columns(
                    sex=pl.lit("male"),
                    role=pl.lit("single"),
                    region=pl.lit("north"),
                    height=170.0,
                    weight=70.0,
                    base=1.0,
                    bonus=1.0,
                    pay=2.0,
                ),
            ]
        )
        for one in (REAL, HOLDOUT, FRESH)
    )
    assert not audited(fresh, "copies", real, holdout)["findings"]
    assert found(
        audited(pl.concat([real.head(20), fresh[20:]]), "copies", real, holdout), "exact-copies"
    )


def panel(seed, *, sexes=("all",)):
    """One row for each area, year and sex. An area's size and level are the same in any sample."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    sizes, levels = fixed.integers(50, 3000, 24), fixed.normal(4000, 900, 24)
    rows = [
        (f"area {area}", sizes[area], year, sex, levels[area] + 20 * (year - 2000))
        for area in range(24)
        for year in range(2000, 2020)
        for sex in sexes
    ]
    frame = pl.DataFrame(rows, ["area", "km2", "year", "sex", "income"], orient="row")
    return frame.with_columns(
        (pl.col("income") + rng.normal(0, 60, len(rows))).round(1),
        rent=rng.normal(900, 90, len(rows)).round(1),
    )


@pytest.mark.parametrize("sexes", [("all",), ("female", "male")])
@pytest.mark.parametrize("dropped", [(), ("rent",), ("km2", "rent")])
def test_a_grid_with_fresh_values_is_no_copy_but_one_with_real_values_is(sexes, dropped):
    real, fresh = (panel(seed, sexes=sexes).drop(dropped) for seed in (1, 2))
    nudged = real.with_columns(pl.col("income") + 0.3)
    assert audited(fresh, "copies,nearest", real, None, entity="none")["findings"] == []
    assert found(audited(nudged, "nearest", real, None, entity="none"), "near-copies")


def test_a_grid_that_the_holdout_completes_is_a_grid():
    real = panel(1).drop("rent").sample(fraction=1.0, shuffle=True, seed=0)
    table = audited(panel(2).drop("rent"), "nearest", real[120:], real[:120], entity="none")
    assert table["findings"] == []


def test_a_grid_of_people_and_years_excuses_no_copy_of_a_person():
    real, same_people = (panel(seed).drop("rent") for seed in (1, 2))
    assert found(audited(same_people, "nearest", real, None, entity="area"), "near-copies")


def test_constant_and_empty_columns_are_named_as_not_applicable():
    real, fresh = (
        one.head(300).with_columns(flat=1.5, blank=pl.lit(None, pl.Float64))
        for one in (REAL, FRESH)
    )
    table = audited(fresh, "columns,associations", real, None)
    for check in ("columns", "associations"):
        assert any(
            "not applicable" in note and "flat" in note and "blank" in note
            for note in table["checks"][check]["notes"]
        )


def test_one_column_can_be_audited():
    table = audited(FRESH.select("height"), None, REAL.select("height"), HOLDOUT.select("height"))
    assert table["verdicts"] == {
        "validity": "pass",
        "fidelity": "pass",
        "utility": "unknown",
        "privacy": "pass",
    }


def test_order_and_types_are_aligned_and_a_missing_column_is_a_finding():
    other = FRESH.select(reversed(FRESH.columns)).with_columns(pl.col("age").cast(pl.String))
    table = audited(other, "validity")
    assert table["notes"] and not table["findings"]
    table = audited(
        FRESH.drop("weight", "ill").head(400), target="ill", schema={"rules": ["weight > 0"]}
    )
    assert [(one["code"], one["columns"]) for one in table["findings"]] == [
        ("missing-columns", ["weight", "ill"])
    ]
    assert (table["verdicts"]["validity"], table["verdicts"]["utility"]) == ("fail", "unknown")


def test_a_category_in_one_table_is_reported_only_beyond_chance():
    assert not audited(changed(FRESH, 1, region=pl.lit("moon")), "columns")["findings"]
    assert not audited(FRESH, "columns", changed(REAL, 5, region=pl.lit("moon")))["findings"]


def with_shops(frame, seed, count):
    codes = np.random.default_rng(seed).integers(count, size=frame.height)
    return frame.with_columns(shop=pl.Series([f"shop {code}" for code in codes]))


@pytest.mark.parametrize("count", [300, 700, 20_000])
def test_many_thin_categories_raise_no_alarm(count):
    real, holdout, fresh = (
        with_shops(one, seed, count) for seed, one in enumerate((REAL, HOLDOUT, FRESH))
    )
    schema = {"columns": [{"name": "shop", "kind": "category"}]}
    assert audited(fresh, None, real, holdout, schema=schema)["findings"] == []


def test_hiding_rare_categories_and_extremes_is_no_fault_and_carrying_them_is():
    rare = pl.format("hamlet {}", pl.int_range(pl.len()))
    real = changed(REAL, 150, region=rare)
    low, high = real["base"].sort()[[4, -5]]
    hidden = changed(FRESH, 150, region=pl.lit("(other)")).with_columns(
        pl.col("base").clip(low, high)
    )
    assert audited(hidden, "columns,detection,identifiers", real)["findings"] == []
    (finding,) = audited(changed(FRESH, 150, region=rare), "identifiers", real)["findings"]
    assert (finding["code"], finding["severity"], finding["rows"]) == (
        "real-rare-labels",
        "warn",
        150,
    )


def test_one_real_identifier_fails_and_row_numbers_only_warn():
    def keyed(frame, prefix):
        number = pl.int_range(pl.len())
        return frame.with_columns(id=number + 1, email=pl.format(prefix + "{}@example.org", number))

    synthetic = changed(keyed(FRESH, "s"), 1, email=pl.lit("r7@example.org"))
    findings = audited(synthetic, "identifiers", keyed(REAL, "r"), None)["findings"]
    assert [(one["code"], one["severity"], one["rows"]) for one in findings] == [
        ("real-identifiers", "fail", 1),
        ("reused-keys", "warn", 3000),
    ]


@pytest.mark.parametrize("seed", range(2))
def test_one_person_in_many_rows_raises_no_alarm(seed):
    def visits(part):
        rng = np.random.default_rng([seed, part])
        persons = people(150, 10 * seed + part).with_columns(
            patient=pl.format(f"P{part}-{{}}", pl.int_range(pl.len()))
        )
        rows = persons[np.repeat(np.arange(150), rng.integers(1, 20, 150))]
        return rows.with_columns(pulse=rng.normal(70, 9, rows.height).round())

    table = audited(visits(1), None, visits(2), visits(3), schema={"entity": "patient"})
    assert table["findings"] == []


@pytest.mark.parametrize(
    ("target", "task"),
    [
        ("weight", "regression"),
        ("ill", "binary classification"),
        ("role", "many-class classification"),
    ],
)
def test_the_task_is_inferred_and_shown(target, task):
    table = audited(FRESH.head(400), "utility", REAL.head(400), target=target)
    assert f"{target}: {task}" in table["checks"]["utility"]["notes"][0]


def test_a_table_in_chunks_is_counted_and_searched_whole(monkeypatch):
    real = load_table(REAL)
    leaky = pl.concat(
        [FRESH[75:], REAL.tail(15), REAL.head(60).with_columns(pl.col("weight") + 0.1)]
    )
    synthetic = load_like(changed(leaky, 40, pay=pl.col("pay") + 500), real)
    monkeypatch.setattr(chunks, "chunk_rows", lambda width: 700)
    sampled = replace(real.take(slice(1000, 1600)), source=chunks._Slices(real.frame))
    in_chunks = replace(synthetic, source=chunks._Slices(synthetic.frame))
    table = run_audit(sampled, [in_chunks], None, only=["rules,copies,nearest"]).to_dict()[
        "tables"
    ][0]
    rows = {finding["code"]: finding["rows"] for finding in table["findings"]}
    assert rows == {"broken-rule": 40, "exact-copies": 15, "near-copies": pytest.approx(60, abs=10)}


def test_counts_in_pickled_chunks_equal_those_of_the_whole(monkeypatch):
    reference = RealSide(load_table(REAL))
    whole = load_like(
        changed(FRESH, 40, pay=pl.col("pay") + 500, region=pl.lit("moon")), reference.table
    )
    monkeypatch.setattr(chunks, "chunk_rows", lambda width: 700)

    class Elsewhere(chunks._Slices):
        def map(self, work):
            return super().map(pickle.loads(pickle.dumps(work)))

    on_spark = replace(whole.origin, container=Container.SPARK)
    apart = replace(whole, frame=whole.frame[:100], source=Elsewhere(whole.frame), origin=on_spark)
    here, there = TableView(whole, reference), TableView(apart, reference)
    for counter in reference.counters:
        assert here.count(counter).any()
        assert np.allclose(here.count(counter), there.count(counter), rtol=1e-12)
    assert np.array_equal(here.fingerprints, there.fingerprints)
