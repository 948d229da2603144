"""The generator here shuffles each column, so whatever holds in its rows is enforcement's doing."""

import contextlib
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rules.rule_tables import DAY, START, encoded, noise, plan, shuffled, twin, with_missing

from tabletwin import demo
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table
from tabletwin.rules.enforcement import Enforcer
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

ROWS = 3000
HOSPITAL = encoded(demo.hospital(ROWS))


def pairs(frame, *names):
    return set(frame.select(names).drop_nulls().iter_rows())


def test_the_hospital_rules_hold():
    rows, redrawn = twin(HOSPITAL)
    real = HOSPITAL.decode()
    assert redrawn < 0.02
    assert pairs(rows, "ward", "building") == pairs(real, "ward", "building")
    assert (rows["total_cost"] - rows["room_cost"] - rows["surgery_cost"]).abs().max() < 1e-6
    assert rows["total_cost"].max() <= real["total_cost"].sort()[-5]
    assert (rows["packs_per_day"].is_null() == (rows["smoker"] == "false")).all()
    assert (rows["surgery_cost"] == 0).mean() == pytest.approx(
        (real["surgery_cost"] == 0).mean(), abs=0.01
    )
    stay, real_stay = (frame["discharged"] - frame["admitted"] for frame in (rows, real))
    assert stay.min() == 0
    assert stay.mean() == pytest.approx(real_stay.mean(), rel=0.03)


def test_real_rows_come_back_unchanged():
    enforcer = plan(HOSPITAL)
    usual = HOSPITAL.take(np.flatnonzero(HOSPITAL["discharged"] - HOSPITAL["admitted"] < 20 * DAY))
    reduced = enforcer.reduce(usual)
    assert set(HOSPITAL.names) - set(reduced.names) == {"building", "discharged", "total_cost"}
    np.testing.assert_array_equal(enforcer.restore(reduced).values, usual.values)


@pytest.mark.parametrize("rows", [0, 1, 50])
def test_restoring_repeats_and_takes_any_number_of_rows(rows):
    enforcer = plan(HOSPITAL)
    drawn = shuffled(enforcer.reduce(HOSPITAL)).take(slice(rows))
    before = drawn.values.copy()
    np.testing.assert_array_equal(enforcer.restore(drawn).values, enforcer.restore(drawn).values)
    np.testing.assert_array_equal(drawn.values, before)


@pytest.mark.parametrize("missing_rate", [0, 0.02])
def test_shares_add_up_and_keep_their_zeros(rng, missing_rate):
    shares = rng.dirichlet([0.6] * 4, ROWS) * (rng.random((ROWS, 4)) < [1, 1, 1, 0.3])
    shares = (100 * shares / shares.sum(axis=1, keepdims=True)).round(1)
    shares[:, 0] = (100 - shares[:, 1:].sum(axis=1)).round(1).clip(0)
    shares[:, 1] = with_missing(shares[:, 1], missing_rate, rng)
    rows, redrawn = twin(encoded(**dict(zip("abcd", shares.T, strict=True))))
    assert redrawn < 0.03
    rows = rows.drop_nulls()
    assert np.abs(rows.to_numpy().sum(axis=1) - 100).max() < 0.21
    assert rows.to_numpy().min() >= 0
    assert (rows["d"] == 0).mean() == pytest.approx((shares[:, 3] == 0).mean(), abs=0.03)


def test_sums_that_share_columns(rng):
    a, b, c, d = rng.integers(1000, size=(4, ROWS))
    table = encoded(top=a + b, a=a, b=b, left=a + c, c=c, d=d, low=c + d, whole=a + b + c + d)
    rows, redrawn = twin(table)
    assert redrawn < 0.05
    assert (rows["top"] == rows["a"] + rows["b"]).all()
    assert (rows["left"] == rows["a"] + rows["c"]).all()
    assert (rows["whole"] == rows["top"] + rows["low"]).all()
    assert (rows["low"] == rows["c"] + rows["d"]).all()


def test_a_total_with_missing_values_of_its_own_keeps_them(rng):
    a, b = rng.integers(1000, size=(2, ROWS))
    rows, _ = twin(encoded(a=with_missing(a, 0.1, rng), b=b, total=with_missing(a + b, 0.2, rng)))
    assert (rows["total"] == rows["a"] + rows["b"]).all()
    assert np.array(rows.null_count().row(0)) / len(rows) == pytest.approx([0.1, 0, 0.2], abs=0.03)


def test_months_keep_their_spread_within_the_year(rng):
    months = rng.integers(1000, size=ROWS)
    rows, _ = twin(encoded(months=months, years=months // 12))
    assert (rows["months"] // 12 == rows["years"]).mean() > 0.97
    assert (rows["months"] % 12).std() == pytest.approx(np.std(months % 12), rel=0.1)


@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_a_one_hot_group(rng, missing_rate):
    colour = rng.choice(3, ROWS, p=[0.6, 0.3, 0.1])
    flags = {
        f"is_{code}": with_missing(1.0 * (colour == code), missing_rate, rng) for code in range(3)
    }
    rows, redrawn = twin(encoded(**flags))
    values = rows.cast(pl.Float64).drop_nulls().to_numpy()
    assert redrawn == 0
    assert (values.sum(axis=1) == 1).all()
    assert values.mean(axis=0) == pytest.approx([0.6, 0.3, 0.1], abs=0.05)


def test_two_columns_that_fix_the_same_one(rng):
    area = rng.integers(4, size=ROWS)
    shop, zone = ([f"{kind} {a}.{rng.integers(3)}" for a in area] for kind in ("shop", "zone"))
    table = encoded(area=[f"area {a}" for a in area], shop=shop, zone=zone)
    rows, redrawn = twin(table)
    assert redrawn < 0.01
    for name in ("shop", "zone"):
        assert pairs(rows, "area", name) == pairs(table.decode(), "area", name)


def test_a_category_beside_its_own_dummies(rng):
    day = rng.integers(5, size=ROWS)
    rows, redrawn = twin(encoded(**{f"is_{code}": 1 * (day == code) for code in range(5)}, day=day))
    assert redrawn == 0
    for code in range(5):
        assert ((rows[f"is_{code}"] == "1") == (rows["day"].cast(pl.Int64) == code)).all()


def test_a_grade_that_follows_from_two_scores_and_fixes_its_points(rng):
    score = rng.uniform(0, 100, ROWS).round(1)
    grade = np.digitize(score, [50, 65, 80])
    rank = (grade * 100 + rng.uniform(0, 90, ROWS)).round(1)
    letters = np.array(list("FCBA"))[grade]
    rows, redrawn = twin(encoded(points=grade * 1.5, grade=letters, score=score, rank=rank))
    assert redrawn < 0.01
    due = np.digitize(rows["score"], [50, 65, 80])
    assert (rows["grade"] == pl.Series(list("FCBA"))[due]).all()
    assert (rows["points"].cast(pl.Float64) == due * 1.5).all()
    assert (rows["rank"].to_numpy() // 100 == due).all()


def test_no_impossible_pair_where_cities_share_a_name(rng):
    town = rng.integers(60, size=ROWS)
    table = encoded(city=[f"city {n % 50}" for n in town], land=[f"land {n // 5}" for n in town])
    rows, redrawn = twin(table)
    assert redrawn == 0
    assert pairs(rows, "city", "land") == pairs(table.decode(), "city", "land")


def test_an_amount_that_is_zero_by_rule_keeps_its_distribution(rng):
    payment = rng.choice(["cash", "card"], ROWS)
    tip = (payment == "card") * (rng.random(ROWS) < 0.6) * rng.gamma(3, 1, ROWS).round(2)
    rows, _ = twin(encoded(payment=payment, tip=tip))
    assert rows.filter(payment="cash")["tip"].max() == 0
    assert rows["tip"].mean() == pytest.approx(tip.mean(), rel=0.05)


def test_skipped_answers_keep_their_share(rng):
    age = rng.integers(90, size=ROWS)
    job = with_missing(np.where(age < 40, np.nan, rng.random(ROWS)), 0.1, rng)
    pay = with_missing(job * 0 + rng.random(ROWS), 0.3, rng)
    rows, redrawn = twin(encoded(age=age, job=job, pay=pay))
    assert redrawn == 0
    assert rows.filter(pl.col("age") < 40)["job"].is_null().all()
    assert rows.filter(pl.col("job").is_null())["pay"].is_null().all()
    assert rows["pay"].null_count() == np.isnan(pay).sum()


def test_a_chain_of_dates_with_missing_values(rng):
    seconds = np.cumsum(rng.integers([700 * DAY, 3 * DAY, 9 * DAY], size=(ROWS, 3)), axis=1)
    names = ("ordered", "sent", "arrived")
    frame = pl.DataFrame((START + seconds.astype("m8[s]")).astype("M8[ms]"), names, orient="row")
    frame = frame.with_columns(pl.when(pl.Series(rng.random(ROWS) > 0.15)).then("sent"))
    rows, redrawn = twin(encoded(frame))
    assert redrawn < 0.03
    assert (rows["ordered"] <= rows["sent"]).all()
    assert (rows["sent"] <= rows["arrived"]).all()
    assert (
        0
        <= (rows["arrived"] - rows["ordered"]).min()
        < (rows["arrived"] - rows["ordered"]).max()
        < 13 * DAY
    )


def test_a_rule_with_real_exceptions_is_held_to_their_rate(rng):
    a, b = rng.integers(1000, size=(2, ROWS))
    rows, _ = twin(encoded(a=a, b=b, total=a + b + 50 * (np.arange(ROWS) < 60)))
    assert 0.01 < (rows["total"] != rows["a"] + rows["b"]).mean() <= 0.02


@pytest.fixture(scope="module")
def orders():
    """Real rows break each declared rule too often for it to be discovered."""
    rng = np.random.default_rng(0)
    sloppy = rng.random(ROWS) < 0.1
    price, off = rng.lognormal(3, 0.5, ROWS).round(2), rng.uniform(0, 0.3, ROWS).round(2)
    kind, start = rng.choice(["gift", "sale"], ROWS), START + rng.integers(700, size=ROWS)
    is_gift = (kind == "gift") ^ sloppy
    return encoded(
        price=price,
        off=off,
        paid=(price * (1 - off) + sloppy).round(2),
        gross=(price * 1.2 + 3 + sloppy).round(2),
        kind=kind,
        wrap=np.where(is_gift, "paper", rng.choice(["none", "box"], ROWS)),
        coupon=np.where(is_gift, np.nan, rng.random(ROWS)),
        start=start,
        end=start + np.where(sloppy, -3, rng.integers(2, 20, ROWS)),
    )


C = pl.col


@pytest.mark.parametrize(
    ("text", "oracle"),
    [
        ("paid == price * (1 - off)", (C("paid") - C("price") * (1 - C("off"))).abs() < 0.0051),
        ("gross - 3 == 1.2 * price", (C("gross") - 3 - 1.2 * C("price")).abs() < 0.0051),
        ("end >= start + 2 days", C("end") >= C("start") + 2 * DAY),
        ("start < end and paid < gross", (C("start") < C("end")) & (C("paid") < C("gross"))),
        ("if kind == 'gift' then wrap == 'paper'", (C("kind") != "gift") | (C("wrap") == "paper")),
        ("if kind == 'gift' then missing(coupon)", (C("kind") != "gift") | C("coupon").is_null()),
        ("missing(coupon) == (kind == 'gift')", C("coupon").is_null() == (C("kind") == "gift")),
    ],
)
def test_declared_rules_hold_by_construction(orders, text, oracle):
    rows, redrawn = twin(orders, text)
    assert redrawn < 0.05
    assert rows.select(oracle.all()).item()


def test_any_other_declared_rule_holds_by_redrawing(orders):
    rows, redrawn = twin(orders, "price * off < 5")
    assert 0.1 < redrawn < 0.5
    assert (rows["price"] * rows["off"]).max() < 5


def test_a_rule_that_most_real_rows_break_is_refused(orders):
    with pytest.raises(InputError, match=r"'end < start': 2,\d+ of the 3,000 real rows"):
        plan(orders, "end < start")


def test_the_saved_form_is_the_same_enforcer_and_holds_no_extreme(orders):
    for table, texts in ((HOSPITAL, ()), (orders, ["missing(coupon) == (kind == 'gift')"])):
        enforcer = plan(table, *texts)
        saved = json.dumps(enforcer.to_dict(), allow_nan=False)
        assert Enforcer.from_dict(json.loads(saved), table.features) == enforcer
        assert "487312" not in saved
        assert "Kuru" not in saved


def paths(data, path=()):
    yield path
    keys = (
        data if isinstance(data, dict) else range(len(data))[:3] if isinstance(data, list) else ()
    )
    for key in keys if len(path) != 1 else range(len(data)) if isinstance(data, list) else keys:
        yield from paths(data[key], (*path, key))


SAVED = json.dumps(plan(HOSPITAL, "if died then lactate > 0.3").to_dict())
JUNK = [None, True, -1, 0, 10**30, 1e308, "", "age", "c9", [], [[]], [1e9], {}, {"code": 1}]


@settings(max_examples=300)
@given(st.sampled_from(list(paths(json.loads(SAVED)))[1:]), st.sampled_from(JUNK))
def test_a_damaged_file_gives_only_value_errors(path, junk):
    holder = data = json.loads(SAVED)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = junk
    try:
        enforcer = Enforcer.from_dict(data, HOSPITAL.features)
    except ValueError:
        return
    with contextlib.suppress(ValueError), np.errstate(all="ignore"):
        full = enforcer.restore(shuffled(enforcer.reduce(HOSPITAL.take(slice(200)))))
        assert enforcer.broken(full).shape == (200,)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(
    st.integers(0, 10**6), st.sampled_from([5, 12, 60, 400]), st.sampled_from([1e-200, 1, 1e200])
)
def test_any_tangle_of_columns_is_planned_and_enforced(seed, rows, scale):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(size, size=rows).astype(float) for size in (1, 2, 4, 50, 1000)]
    mixes = (np.add, np.subtract, np.multiply, np.maximum, np.greater, lambda a, b: a // 10 + 0 * b)
    for _ in range(6):
        first, second = (columns[at] for at in rng.integers(len(columns), size=2))
        mixed = mixes[rng.integers(len(mixes))](first, second).astype(float)
        missing_rate = rng.choice([0, 0, 0.2, 1], p=[0.4, 0.3, 0.25, 0.05])
        columns.append(with_missing(mixed, missing_rate, rng))
    step = float(scale == 1)
    features = tuple(Feature(f"x{n}", Kind.NUMBER, step) for n in range(len(columns)))
    table = Encoded(features, np.array(columns).T * scale, np.arange(len(columns[0])))
    enforcer = plan(table)
    assert Enforcer.from_dict(json.loads(json.dumps(enforcer.to_dict())), features) == enforcer
    full = enforcer.restore(shuffled(enforcer.reduce(table)))
    kept = full.take(np.flatnonzero(~enforcer.broken(full)))
    assert len(kept) >= 0.1 * rows
    assert not (np.isnan(kept.values).any(axis=0) & ~np.isnan(table.values).any(axis=0)).any()


def test_without_rules_nothing_changes(rng):
    table = encoded(**noise(200, rng))
    enforcer = plan(table)
    np.testing.assert_array_equal(enforcer.restore(enforcer.reduce(table)).values, table.values)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("king", C("sqft_living") == C("sqft_above") + C("sqft_basement")),
        ("taxis", (C("dropoff") - C("pickup")).is_between(0, 7200)),
        ("news", (pl.sum_horizontal("^LDA_.*$") - 1).abs() < 1e-9),
        ("nhanes", (C("Smoke100") == "Yes") | C("SmokeNow").is_null()),
    ],
)
def test_public_tables(public_data, name, oracle):
    table = encoded(load_table(public_data / "tables" / f"{name}.csv.gz"))
    rows, redrawn = twin(table.take(slice(None, None, 3)))
    assert redrawn < 0.15
    assert rows.select(oracle.all()).item()
