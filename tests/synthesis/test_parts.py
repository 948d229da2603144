"""Twins of tables whose values are made of parts, read by other means than the package's."""

import datetime as dt
import zipfile
from functools import cache

import numpy as np
import polars as pl
import pytest
import value_tables as tables
from dateutil.relativedelta import relativedelta

import tabletwin
from tabletwin.tables.values.cycles import HOUR, MONTH, WEEK, Cycle
from tabletwin.tables.values.precision import DAY

ROWS = 1000
GENERATORS = pytest.mark.parametrize("generator", ["trees", "copula"])


def real(table):
    return table(np.random.default_rng(0), ROWS)


@cache
def model(table, generator="trees"):
    return tabletwin.fit(real(table), generator, seed=0, entity="none")


def twin(table, generator="trees", **options):
    return model(table, generator).sample(ROWS, seed=0, **options)


@pytest.mark.parametrize("length", [HOUR, DAY, WEEK, MONTH])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/New_York"])
def test_a_cycle_reads_the_local_calendar_and_joins_again(length, zone):
    seconds = 60.0 * np.random.default_rng(0).integers(-(10**7), 3 * 10**7, 300)
    local = pl.from_epoch(pl.Series(seconds).cast(pl.Int64)).dt.convert_time_zone(zone).dt
    hours = {HOUR: 0, DAY: 1, WEEK: 1, MONTH: 1}[length] * local.hour().to_numpy().astype(int)
    days = {WEEK: local.weekday(), MONTH: local.day()}.get(length, pl.Series([1])).to_numpy() - 1
    cycle = Cycle(length, 60.0, zone)
    cycles, phases = cycle.split(seconds)
    assert (phases == DAY * days + HOUR * hours + 60.0 * local.minute().to_numpy()).all()
    # Only the hour that comes twice when summer time ends can be mistaken.
    assert np.mean(cycle.join(cycles, phases) == seconds) > 0.99


@GENERATORS
def test_appointments_keep_their_days_slots_and_patients(generator):
    rows = twin(tables.appointments, generator)
    times = rows["a"].dt
    assert times.weekday().max() == 5
    assert set(times.minute()) == {0, 15, 30, 45}
    assert dt.time(8, 30) <= times.time().min() < times.time().max() < dt.time(17)
    assert set((rows["b"] - times.date()).dt.total_days()) == {0, 1, 3, 10}
    assert rows.filter(c="child")["a"].dt.hour().ge(14).mean() > 0.7


@GENERATORS
def test_an_end_keeps_hours_of_its_own(generator):
    rows = twin(tables.stays, generator)
    assert set(rows["b"].dt.hour()) == set(range(10, 16))
    assert rows["b"].dt.hour().value_counts()["count"].max() < ROWS / 4
    assert ((rows["b"].dt.date() - rows["a"].dt.date()).dt.total_days() == rows["c"]).all()
    assert rows["d"].dt.weekday().max() == 5


@GENERATORS
def test_bills_keep_their_days_endings_and_totals(generator):
    rows = twin(tables.bills, generator)
    assert set(rows["a"].dt.day()) == {1, 15}
    endings = (rows["b"] * 100).round() % 100
    assert set(endings) == {50, 99}
    assert endings.eq(99).mean() == pytest.approx(
        (real(tables.bills)["b"] % 1 > 0.9).mean(), abs=0.05
    )
    assert (rows["b"] * rows["c"] - rows["d"]).abs().max() < 0.006


def test_heaping_reaches_a_generator_that_knows_nothing_of_it():
    rng = np.random.default_rng(0)
    pay = rng.lognormal(10, 0.4, ROWS)
    pay = np.where(rng.random(ROWS) < 0.4, pay.round(-2), pay.round())
    rows = tabletwin.fit(pl.DataFrame({"pay": pay}), "copula", seed=0).sample(seed=0)
    assert (rows["pay"] % 100 == 0).mean() == pytest.approx(np.mean(pay % 100 == 0), abs=0.04)


@GENERATORS
def test_clocks_and_months_in_integers_exist(generator):
    for short, long, month in twin(tables.clocks, generator).rows():
        assert dt.time.fromisoformat(f"{short:04}") and dt.time.fromisoformat(f"{long:06}")
        assert 1 <= month % 100 <= 12


@GENERATORS
def test_a_date_in_several_columns_exists_and_has_its_weekday(generator):
    rows = twin(tables.split_dates, generator)
    dates = rows.select(pl.format("{} {} {}", "a", "b", "c").str.to_date("%Y %b %d")).to_series()
    assert (dates.dt.to_string("%A") == rows["d"]).all()
    assert dates.dt.weekday().max() == 5


@GENERATORS
def test_ages_agree_with_their_dates(generator):
    rows = twin(tables.ages, generator)
    assert rows["c"].to_list() == tables.whole_years(rows["a"], rows["b"])
    assert rows["d"].to_list() == tables.whole_years(rows["a"], [tables.CENSUS] * ROWS)


@GENERATORS
def test_columns_that_repeat_parts_of_a_timestamp_agree_with_it(generator):
    rows = twin(tables.warehouse, generator)
    for time, date, month, clock in rows["a", "b", "c", "d"].rows():
        assert (date, month, clock) == (time.date(), int(f"{time:%Y%m}"), int(f"{time:%H%M}"))
    assert rows["f"].to_list() == [min(age, 80) for age in tables.whole_years(rows["e"], rows["a"])]


def test_moving_a_day_to_its_weekday_keeps_the_ends_of_the_month():
    days = model(tables.split_dates, "copula").sample(10 * ROWS, seed=0)["c"]
    shares = [one.is_between(3, 28).not_().mean() for one in (days, real(tables.split_dates)["c"])]
    assert shares[0] == pytest.approx(shares[1], abs=0.015)


def test_even_readings_stay_even():
    readings = 2 * np.random.default_rng(0).normal(65, 7, ROWS).round()
    assert set(tabletwin.fit(pl.DataFrame({"a": readings}), seed=0).sample(seed=0)["a"] % 2) == {0}


def test_calendar_months_and_ages_with_decimals_add_up():
    for a, b, c, d, e, f, g, h, i in twin(tables.contracts).rows():
        assert a.weekday() < 5 and c == a + relativedelta(months=b)
        assert (d, e) == (a + relativedelta(years=1, days=-1), a + relativedelta(day=31))
        assert (g, i) == (pytest.approx((a - f).days / 365.25, abs=0.0501), a.year - h)


def test_clock_times_in_digits_add_up_and_are_nobodys_key():
    assert tabletwin.infer_schema(real(tables.flights)).kinds["a"] == "number"
    for a, b, c, d, e in twin(tables.flights).rows():
        due = dt.datetime(2024, 1, 1, d, e)
        assert (a, c) == (int(f"{due:%H%M}"), int(f"{due + dt.timedelta(minutes=b):%H%M}"))


def test_coordinates_need_not_be_neighbours():
    apart = real(tables.towns).select("a", pl.int_range(ROWS).alias("between") % 3, "b")
    rules = tabletwin.fit(apart, "copula", seed=0, entity="none").rules
    assert "a and b lie near a place where real rows do" in rules


def test_points_keep_to_a_coast():
    rng = np.random.default_rng(0)
    angle, radius = rng.uniform(0, 5, 1500), rng.normal(2, 0.04, 1500)
    coast = pl.DataFrame({"a": 50 + radius * np.sin(angle), "b": radius * np.cos(angle)})
    rows = tabletwin.fit(coast, "copula", seed=0).sample(seed=0)
    assert np.abs(np.hypot(rows["a"] - 50, rows["b"]).to_numpy() - 2).max() < 0.6


@GENERATORS
def test_a_code_stays_a_code(generator):
    rows, source = twin(tables.sentinels, generator), real(tables.sentinels)
    assert set(rows.filter(~pl.col("d").is_between(140, 200))["d"]) == {-99, 888.8, 999.9}
    assert rows["d"].null_count() == pytest.approx(source["d"].null_count(), abs=25)
    assert set(rows.filter(c="current")["b"]) == {dt.date(9999, 12, 31)}
    closed = rows.filter(c="closed")
    assert (closed["b"] - closed["a"]).dt.total_days().is_between(1, 400).all()


@pytest.mark.parametrize("code", ["99991231", "0"])
def test_dates_and_times_in_digits_keep_their_codes_and_zeros(code, tmp_path):
    rng = np.random.default_rng(0)
    times = pl.Series(tables.moments(tables.working_days(rng, 400), rng.integers(1440, size=400)))
    days = times.dt.to_string("%Y%m%d").scatter(range(100), code)
    pl.DataFrame({"a": days, "b": times.dt.to_string("%H%M")}).write_csv(tmp_path / "real.csv")
    tabletwin.fit(tmp_path / "real.csv", "copula", seed=0).write(tmp_path / "twin.csv", seed=0)
    rows = pl.read_csv(tmp_path / "twin.csv", infer_schema=False)
    assert rows["a"].eq(code).sum() == pytest.approx(100, abs=30)
    assert rows.filter(pl.col("a") != code)["a"].str.to_date("%Y%m%d").dt.weekday().max() == 5
    assert rows["b"].str.contains(r"^([01]\d|2[0-3])[0-5]\d$").all()


def test_rows_that_never_end_are_not_one_persons():
    assert "one person" not in " ".join(tabletwin.fit(real(tables.sentinels), "copula").notes)


@GENERATORS
def test_censored_and_worded_results_keep_their_places(generator):
    rows = twin(tables.worded, generator)
    numbers = rows["a"].cast(pl.Float64, strict=False)
    words = rows.filter(numbers.is_null())
    assert set(words["a"]) == {"<5", ">100", "haemolysed", "clotted", "too little"}
    assert numbers.min() >= 5 and numbers.max() <= 100 and numbers.n_unique() > 200
    assert rows.filter(a="<5")["b"].mean() < 35 < 85 < rows.filter(a=">100")["b"].mean()
    assert set(words.filter(~pl.col("a").str.contains("[<>]"))["c"]) == {"east"}


@GENERATORS
def test_each_test_keeps_its_range_precision_and_effect(generator):
    for (code,), rows in twin(tables.results, generator).group_by("a"):
        mean, spread, decimals = tables.TESTS[code]
        assert (rows["b"] - mean).abs().max() < 4 * spread
        assert (rows["b"].round(decimals) == rows["b"]).all()
        assert rows.filter("c")["b"].mean() > rows.filter(c=False)["b"].mean() + spread / 2


@GENERATORS
def test_no_code_is_invented(generator):
    assert set(twin(tables.codes, generator)["a"]) <= set(tables.CODES)


@GENERATORS
def test_points_stay_in_their_towns(generator):
    points = twin(tables.towns, generator)["a", "b"].to_numpy()
    assert np.linalg.norm(points[:, None] - tables.TOWNS, axis=2).min(axis=1).max() < 0.3


@pytest.mark.parametrize(
    ("table", "where"),
    [
        (tables.worded, {"a": "clotted"}),
        (tables.worded, {"a": ">100"}),
        (tables.sentinels, {"d": 999.9}),
        (tables.sentinels, {"d": None}),
        (tables.bills, {"b": 29.99}),
        (tables.results, {"a": 50_983, "b": 141}),
        (tables.codes, {"a": int(real(tables.codes)["a"].mode()[0])}),
    ],
)
def test_a_condition_on_a_whole_value_reaches_its_parts(table, where):
    rows = model(table).sample(50, seed=0, where=where)
    assert set(rows.select(*where).rows()) == {tuple(where.values())}


@pytest.mark.parametrize("table", tables.TABLES)
def test_a_saved_model_draws_the_same_rows(table, tmp_path):
    model(table).save(tmp_path / "model.twin")
    assert tabletwin.load(tmp_path / "model.twin").sample(ROWS, seed=0).equals(twin(table))


def test_one_persons_word_code_and_hour_do_not_come_out(tmp_path):
    rng = np.random.default_rng(0)
    is_odd = np.arange(ROWS) < 20
    minutes = np.where(is_odd, 3 * 60, rng.integers(9 * 60, 17 * 60, ROWS))
    # Everybody has twenty rows, so that none of the odd person's are dropped.
    frame = pl.DataFrame(
        {
            "patient": np.arange(ROWS) // 20,
            "result": np.where(is_odd, "ebola", rng.normal(50, 9, ROWS).round(1).astype(str)),
            "weight": np.where(is_odd, 777.7, rng.normal(70, 9, ROWS).round(1)),
            "seen": tables.moments(tables.working_days(rng, ROWS), minutes),
        }
    )
    fitted = tabletwin.fit(frame, "copula", seed=0, entity="patient")
    fitted.save(tmp_path / "model.twin")
    stored = zipfile.ZipFile(tmp_path / "model.twin").read("model.json")
    assert b"ebola" not in stored and b"777.7" not in stored
    rows = fitted.sample(5000, seed=0)
    assert rows["result"].cast(pl.Float64).max() < 100 > rows["weight"].max()
    assert rows["seen"].dt.hour().min() == 9
