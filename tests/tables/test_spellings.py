"""Numbers, dates and missing values: the right value in, and the same spelling out."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabletwin
from tabletwin.errors import InputError
from tabletwin.privacy.features import learn_features
from tabletwin.privacy.intake import load_table
from tabletwin.records import to_data
from tabletwin.tables.values.precision import number_step


def column(cells, separator="\t", name="x"):
    return f"{name}{separator}other\n" + "".join(f"{cell}{separator}a\n" for cell in cells)


def seconds(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "values", "step"),
    [
        (["7.50", "0.25", "-3.00"], [7.5, 0.25, -3], 0.01),
        (["7.5", "8", "0.125"], [7.5, 8, 0.125], 0.001),
        (["41.0", "520.0", "7.0"], [41, 520, 7], 1),
        (["0.123456789012345", "0.500000000000001"], [0.123456789012345, 0.500000000000001], 1e-15),
        (["0.30000000000000004", "0.7071067811865476"], [0.1 + 0.2, 0.5**0.5], 0),
        (["2,6", "11", "-0,75"], [2.6, 11, -0.75], 0.01),
        (["1,234,567.5", "12.5", "-1,000.5"], [1234567.5, 12.5, -1000.5], 0.1),
        (["1.234.567", "12", "1.000"], [1234567, 12, 1000], 1),
        (["1 234,50", "7,25"], [1234.5, 7.25], 0.01),
        (["1'234.50", "7.25"], [1234.5, 7.25], 0.01),
        (["$1,200.00", "-$3.10", "$0.99"], [1200, -3.1, 0.99], 0.01),
        (["($3.10)", "$5.00"], [-3.1, 5], 0.1),
        (["12,50 \u20ac", "1.300,00 \u20ac"], [12.5, 1300], 0.1),
        (["12.5%", "100%", "0%"], [12.5, 100, 0], 0.1),
        (["72.5 kg", "80 kg"], [72.5, 80], 0.1),
        *[([na, "1.5", "2.5"], [None, 1.5, 2.5], 0.1) for na in ("?", "NA", "NULL", "", "NaN")],
    ],
)
def test_numbers(from_text, written, cells, values, step):
    table = from_text(column(cells * 5))
    assert table.frame["x"].to_list() == values * 5
    assert (table.schema["x"].kind, table.schema["x"].step) == ("number", step)
    assert written(table).read_text(encoding="utf-8") == column(cells * 5)


@pytest.mark.parametrize(
    ("cell", "moment", "step"),
    [
        ("2024-03-25", (2024, 3, 25), 86400),
        ("25/03/2024", (2024, 3, 25), 86400),
        ("3/25/24", (2024, 3, 25), 86400),
        ("25/03/55", (1955, 3, 25), 86400),
        ("05.03.2024", (2024, 3, 5), 86400),
        ("2024/3/5", (2024, 3, 5), 86400),
        ("20240325", (2024, 3, 25), 86400),
        ("25-Mar-2024", (2024, 3, 25), 86400),
        ("March 5, 2024", (2024, 3, 5), 86400),
        ("Mon, 25 Mar 2024 08:00:01", (2024, 3, 25, 8, 0, 1), 1),
        ("2024-03", (2024, 3, 1), 86400),
        ("Mar 2024", (2024, 3, 1), 86400),
        ("2024-03-25 14:30", (2024, 3, 25, 14, 30), 60),
        ("3/25/2024 2:30 PM", (2024, 3, 25, 14, 30), 60),
        ("20240325T143001", (2024, 3, 25, 14, 30, 1), 1),
        ("2024-03-25T14:30:01.250Z", (2024, 3, 25, 14, 30, 1, 250_000), 0.001),
        ("2024-03-25 14:30:00+05:30", (2024, 3, 25, 9), 3600),
        ("2024-03-25 14:30:00 UTC", (2024, 3, 25, 14, 30), 60),
        ("25MAR2020", (2020, 3, 25), 86400),
        ("25MAR2020:05:58:01", (2020, 3, 25, 5, 58, 1), 1),
        ("05MAY20:05:58:01.250", (2020, 5, 5, 5, 58, 1, 250_000), 0.001),
        ("25-MAR-20 05.58.01.000000 PM", (2020, 3, 25, 17, 58, 1), 1),
        ("25-MAR-20 12.58.01.250000000 AM +01:00", (2020, 3, 24, 23, 58, 1, 250_000), 0.001),
        ("25.03.20 17:58:01,250000000", (2020, 3, 25, 17, 58, 1, 250_000), 0.001),
        ("2020-03-25-17.58.01.000000", (2020, 3, 25, 17, 58, 1), 1),
        ("20200325175801", (2020, 3, 25, 17, 58, 1), 1),
        ("20200325175801+0100", (2020, 3, 25, 16, 58, 1), 1),
        ("20200325 17:58:01", (2020, 3, 25, 17, 58, 1), 1),
        ("14:30", (1970, 1, 1, 14, 30), 60),
        ("18.00.00", (1970, 1, 1, 18), 3600),
    ],
)
def test_dates(from_text, written, cell, moment, step):
    cells = [cell, "NA", cell, *["20250101"] * (cell == "20240325")] * 5
    table = from_text(column(cells))
    assert table.frame["x"].to_list()[:2] == [seconds(*moment), None]
    assert (table.schema["x"].kind, table.schema["x"].step) == ("datetime", step)
    assert written(table).read_text() == column(cells)


def test_mixed_offsets_and_formats_meet_in_utc(from_text):
    cells = ["2024-01-01T13:00:00+01:00", "2024-01-01T07:00:00-05:00", "2024-01-01 12:00"]
    assert set(from_text(column(cells)).frame["x"]) == {seconds(2024, 1, 1, 12)}


def test_one_late_date_settles_the_order(from_text):
    cells = [f"{n % 12 + 1:02}/{n % 11 + 1:02}/{1900 + n // 100}" for n in range(3000)]
    assert from_text(column([*cells, "13/01/2020"])).frame["x"][11] == seconds(1900, 1, 12)
    assert from_text(column([*cells, "01/13/2020"])).frame["x"][11] == seconds(1900, 12, 1)


def test_an_unsettled_order_stops_and_says_how_to_set_it(from_text):
    text = column(["01/02/2024", "03/04/2024"])
    for unsettled in (text, column(["13/02/2024", "02/13/2024"] * 9)):
        with pytest.raises(InputError, match=r"'x'.*--dates day-first"):
            from_text(unsettled)
    assert from_text(text, dates="day-first").frame["x"][0] == seconds(2024, 2, 1)
    assert from_text(text, dates="month-first").frame["x"][0] == seconds(2024, 1, 2)
    schema = {"columns": {"x": {"kind": "datetime", "format": "%d/%m/%Y"}}}
    assert from_text(text, schema=schema).frame["x"][0] == seconds(2024, 2, 1)


@pytest.mark.parametrize(("rows", "odd"), [(3, 1), (600, 411), (5000, 4011)])
@pytest.mark.parametrize(("usual", "other"), [("%m-%d-%Y", "%d-%m-%Y"), ("%d.%m.%Y", "%m.%d.%Y")])
def test_one_date_of_the_other_order_stops(from_text, small_limits, rows, odd, usual, other):
    days = [dt.date(2001, 1, 13) + dt.timedelta(n) for n in range(rows)]
    cells = [day.strftime(usual) for day in days]
    cells[odd] = dt.date(2017, 4, 13).strftime(other)
    # A second column of dates must not settle it.
    text = "x,y\n" + "".join(f"{cell},25/03/2024\n" for cell in cells)
    day, month = (1, odd + 1) if usual.startswith("%d") else (odd + 1, 1)
    with pytest.raises(InputError, match=f"'x'.* row {day:,}, .* row {month:,}[.]") as error:
        from_text(text)
    assert cells[odd] not in str(error.value)
    order = "day-first" if usual.startswith("%d") else "month-first"
    assert from_text(text, dates=order).unreadable == {"x": 1}


def test_sort_codes_are_not_mixed_dates(from_text):
    cells = [f"{n * 7 % 40:02}-{n * 11 % 37:02}-{n:02}" for n in range(99)]
    assert from_text(column(cells)).frame["x"].to_list() == cells


@pytest.mark.parametrize("form", ["%Y%m%d%H%M%S", "%Y%m%d%H%M"])
def test_timestamps_of_digits_alone(from_text, written, form):
    moments = [dt.datetime(2020, 1, 1) + dt.timedelta(minutes=n * 977) for n in range(50)]
    cells = [moment.strftime(form) for moment in moments]
    typed = pl.DataFrame({"x": list(map(int, cells))})
    for table in (from_text(column(cells)), load_table(typed)):
        assert table.frame["x"].to_list() == [seconds(*m.timetuple()[:5]) for m in moments]
        assert pl.read_csv(written(table), separator="\t")[:, 0].to_list() == typed["x"].to_list()


@pytest.mark.parametrize("more", [[], ["NA"]])
def test_a_date_with_a_counter_is_a_key(from_text, more):
    cells = [f"202001{n // 9 + 1:02}{n % 9 + 1:06}" for n in range(90)]
    assert from_text(column(cells + more)).schema["x"].kind == "identifier"


@pytest.mark.parametrize(
    ("full", "month", "year"),
    [
        ("%Y-%m-%d", "%Y-%m", "%Y"),
        ("%Y-%m-%d", "%Y-%m-00", "%Y-00-00"),
        ("%d-%b-%Y", "UN-%b-%Y", "UN-UNK-%Y"),
        ("%d/%m/%Y", "%m/%Y", "%Y"),
    ],
)
@pytest.mark.parametrize("partial", [20, 90])
def test_partial_dates_stay_partial(from_text, written, full, month, year, partial):
    days = [(dt.date(2013, n % 12 + 1, n % 27 + 2), full) for n in range(60)]
    days += [(dt.date(2000 + n // 11, n % 11 + 2, 1), month) for n in range(partial)]
    days += [(dt.date(1990 + n, 1, 1), year) for n in range(9)]
    text = column([day.strftime(form) for day, form in days])
    table = from_text(text)
    assert table.frame["x"].to_list() == [seconds(*day.timetuple()[:3]) for day, _ in days]
    assert any(note.startswith("Partial dates") for note in table.notes)
    assert written(table).read_text() == text


def test_a_rare_partial_date_leaves_no_trace(from_text, written):
    cells = [f"2013-{n % 12 + 1:02}-{n % 27 + 2:02}" for n in range(60)]
    assert written(from_text(column([*cells, "2013-07"]))).read_text() == column(
        [*cells, "2013-07-01"]
    )


@pytest.mark.parametrize(("marker", "missing"), [("N/A", 10), ("", 0), ("NULL", 0)])
def test_categories_share_the_marker_of_missing_numbers(
    from_text, written, tmp_path, marker, missing
):
    rows = [f"{n + 0.5 if n % 5 else marker},{['A', 'None', 'N/A'][n % 3]}\n" for n in range(30)]
    text = "dose,ward\n" + "".join(rows)
    table = from_text(text)
    assert table.schema["ward"].missing == table.frame["ward"].null_count() == missing
    assert tabletwin.read(tmp_path / "table.csv")["ward"].null_count() == missing
    assert written(table).read_text() == text


def test_another_column_settles_the_order_or_the_mark(from_text):
    table = from_text("a;b;c;d\n01/02/2024;25/02/2024;1.200;2,5\n03/02/2024;26/02/2024;850;3\n")
    assert table.frame.row(0) == (seconds(2024, 2, 1), seconds(2024, 2, 25), 1200, 2.5)


def test_an_unsettled_mark_stops_and_names_the_option(from_text):
    text = column(["1,200", "3,450"], ";")
    with pytest.raises(InputError, match="--decimal"):
        from_text(text)
    assert from_text(text, decimal=",").frame["x"][0] == 1.2
    assert from_text(text, decimal=".").frame["x"][0] == 1200
    assert from_text(column(['"1,200"', '"3,450"'], ",")).frame["x"][0] == 1200


def test_day_numbers_under_a_date_heading(from_text, written):
    text = column(["45292", "45300"], name="visit date")
    table = from_text(text)
    assert table.frame["visit date"][0] == seconds(2024, 1, 1)
    assert written(table).read_text() == text


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "10001", "02134"],
        ["None", "NA", "?", "mild"],
        ["250.10", "250.1", "V45", "E885", "8"],
        ["Yes", "No", "?"],
        ["TRUE", "FALSE"],
        ["1.0", "2.0", "3.0", "NA"],
    ],
)
def test_categories_survive_as_typed(from_text, written, cells):
    table = from_text(column(cells * 9))
    assert table.schema["x"].kind.is_categorical
    assert written(table).read_text() == column(cells * 9)


def test_a_word_among_numbers_is_counted_and_never_written(from_text, written):
    table = from_text(column([*(f"{n}.5" for n in range(60)), "ask Ms Okafor", "inf"]))
    assert (table.schema["x"].kind, table.unreadable) == ("number", {"x": 2})
    assert any("'x'" in note for note in table.notes)
    assert "Okafor" not in written(table).read_text() + str(to_data(table.origin))


@pytest.mark.parametrize(
    ("moments", "period"),
    [
        ([dt.date(2020 + n // 12, n % 12 + 1, 1) for n in range(30)], "month"),
        ([dt.date(2021, n, 1) - dt.timedelta(1) for n in range(1, 13)], "month-end"),
        ([dt.date(1990 + n, 1, 1) for n in range(30)], "year"),
        ([dt.datetime(2024, 3, n, tzinfo=ZoneInfo("Europe/Paris")) for n in range(1, 32)], "day"),
    ],
)
def test_a_calendar_grid_is_kept(moments, period):
    table = load_table(pl.DataFrame({"x": moments}))
    [feature], values = learn_features(table), table.frame["x"].to_numpy()
    assert table.schema["x"].period == period
    nudged = values + (36_000 if period == "day" else 900_000) * (-1) ** np.arange(len(values))
    assert np.array_equal(feature.rounded(nudged), values)


@given(st.lists(st.integers(-(10**9), 10**9), max_size=300), st.integers(0, 9))
def test_the_step_is_the_last_decimal(whole, decimals):
    values = np.array([float(f"{n}e-{decimals}") for n in [*whole, 7]])
    assert number_step(values) == float(f"1e-{decimals}")


def test_a_space_beside_empty_cells_and_a_bare_code_come_back_as_they_were(tmp_path):
    values = ("-999" if n % 5 == 0 else f"{10 + n % 37 / 2:.1f}" for n in range(200))
    rows = map(",".join, zip(["rent", " ", "", "fee"] * 50, values, strict=True))
    (tmp_path / "in.csv").write_text("\n".join(["n,kind,value", *(f"7,{row}" for row in rows)]))
    tabletwin.fit(tmp_path / "in.csv", "copula").write(tmp_path / "out.csv", seed=0)
    cells = [line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert {row[1] for row in cells} == {"rent", " ", "", "fee"}
    assert {row[2] for row in cells if "." not in row[2] or "999" in row[2]} == {"-999"}


def test_a_time_of_day_is_written_among_bare_dates(tmp_path):
    cells = (f"2021-03-{1 + n % 28:02}" + f"T{9 + n % 7:02}:30" * (n % 3 == 0) for n in range(300))
    (tmp_path / "in.csv").write_text("\n".join(["ended", *cells]))
    tabletwin.fit(tmp_path / "in.csv").write(tmp_path / "out.csv", seed=0)
    assert 0.2 < (tmp_path / "out.csv").read_text().count("T") / 300 < 0.5
