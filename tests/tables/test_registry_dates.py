"""Dates as registries and their databases export them."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.privacy.intake import load_table

HOURS = np.random.default_rng(0).choice(24 * 900, 120, replace=False).tolist()
MOMENTS = [dt.datetime(2019, 1, 1) + dt.timedelta(hours=hours) for hours in HOURS]


@pytest.mark.parametrize(
    "spelling",
    [
        "%d-%b-%y %I.%M.%S.000000 %p Europe/London",
        "%Y-%m-%d %H:%M:%S CET",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S EST %Y",
        "%a %b %d %H:%M:%S UTC %Y",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y-%m-%dT%H",
    ],
)
def test_a_timestamp_is_no_key(from_text, written, spelling):
    content = "stamp\n" + "".join(f"{moment:{spelling}}\n" for moment in MOMENTS)
    table = from_text(content, separator=",")
    assert table.frame["stamp"].to_list() == [m.replace(tzinfo=dt.UTC).timestamp() for m in MOMENTS]
    assert written(table).read_text() == content


def test_summer_time_keeps_its_clock(from_text):
    cells = (f"{m:%F %T} {'CEST' if 3 < m.month < 11 else 'CET'}\n" for m in MOMENTS)
    seconds = from_text("stamp\n" + "".join(cells), separator=",").frame["stamp"]
    assert seconds.to_list() == [m.replace(tzinfo=dt.UTC).timestamp() for m in MOMENTS]


@pytest.mark.parametrize(
    ("full", "partial", "suffix"),
    [
        *(("%Y%m%d", one, ".csv") for one in ("%Y%m00", "%Y9999", "%Y%m", "99999999", "00000000")),
        *(("%Y%m%d", one, ".parquet") for one in ("%Y%m99", "%Y0000", "99999999", "0")),
        ("%m/%d/%Y", "%m/99/%Y", ".csv"),
        ("%d.%m.%Y", "99.99.%Y", ".csv"),
    ],
)
def test_dates_with_unknown_parts_are_dates(tmp_path, written, full, partial, suffix):
    days = [moment.replace(day=max(moment.day, 2), hour=0, tzinfo=dt.UTC) for moment in MOMENTS]
    real = pl.DataFrame({"seen": [f"{d:{full if n % 4 else partial}}" for n, d in enumerate(days)]})
    path = tmp_path / f"real{suffix}"
    real.write_csv(path) if suffix == ".csv" else real.cast(pl.Int64).write_parquet(path)
    table = load_table(path)
    firsts = [day.replace(day=1, month=day.month if "%m" in partial else 1) for day in days[::4]]
    seconds = table.frame["seen"].fill_nan(None).to_list()
    assert seconds[1::4] == [day.timestamp() for day in days[1::4]]
    assert seconds[::4] == [day.timestamp() if "%" in partial else None for day in firsts]
    again = written(table, suffix)
    read = pl.read_csv(again, infer_schema=False) if suffix == ".csv" else pl.read_parquet(again)
    assert read.equals(real if suffix == ".csv" else real.cast(pl.Int64))


def test_one_persons_partial_date_is_not_passed_on(written):
    table = load_table(pl.DataFrame({"seen": [20190300, *(int(f"{m:%Y%m%d}") for m in MOMENTS)]}))
    assert pl.read_parquet(written(table, ".parquet"))["seen"][0] == 20190301


def test_an_impossible_date_is_one_missing_value():
    table = load_table(pl.DataFrame({"seen": [20190231, *(int(f"{m:%Y%m%d}") for m in MOMENTS)]}))
    assert (table.schema["seen"].kind, table.schema["seen"].missing) == ("datetime", 1)


@pytest.mark.parametrize("keys", [range(20190001, 20191300), range(20190100, 20190140)])
def test_a_year_and_a_counter_stay_a_key(keys):
    assert tabletwin.infer_schema(pl.DataFrame({"case": keys})).kinds["case"] == "identifier"


@pytest.mark.parametrize(
    ("ends", "months"), [((2020, 2020), range(1, 13)), ("2020-02..2020-03", (2, 3))]
)
def test_a_range_of_years_or_months_covers_them_whole(ends, months):
    model = tabletwin.fit(pl.DataFrame({"seen": MOMENTS}), "copula")
    seen = model.sample(400, seed=0, where={"seen": ends})["seen"]
    assert set(seen.dt.strftime("%Y-%m")) == {f"2020-{month:02}" for month in months}
    assert seen.max().day > 15


@pytest.mark.parametrize(
    ("parts", "kind"),
    [(86_400, "datetime"), (1440, "datetime"), *((n, "number") for n in (12, 100, 1000, 10**7))],
)
def test_day_numbers_are_known_by_their_times_of_day(parts, kind):
    days = 43_500 + np.random.default_rng(0).integers(0, 900 * parts, 200) / parts
    assert tabletwin.infer_schema(pl.DataFrame({"pickup": days.round(10)})).kinds["pickup"] == kind


@pytest.mark.parametrize(("heading", "kind"), [("date", "datetime"), ("amount", "number")])
def test_six_digits_under_a_date_heading_are_dates(from_text, written, heading, kind):
    days = [f"8{n % 7}{n % 12 + 1:02}{n % 28 + 1:02}" for n in range(60)] * 2
    text = f"{heading},x\n" + "".join(f"{day},{n % 9}.5\n" for n, day in enumerate(days))
    table = from_text(text)
    assert (table.schema[heading].kind, written(table).read_text()) == (kind, text)
