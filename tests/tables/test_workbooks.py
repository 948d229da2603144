"""A twin of a workbook opens as the original does, in openpyxl."""

import datetime as dt
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import tabletwin
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table

XLS = Path(__file__).parents[1] / "fixtures" / "simulated.xls"
DAY = dt.date(2024, 3, 1)
DATA = [["city", "n"], *([["Nice", "Paris"][n % 2], n * 37 % 400] for n in range(100))]


@pytest.fixture
def saved(tmp_path):
    def save(formats=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        for letter, code in (formats or {}).items():
            for cell in sheet[letter]:
                cell.number_format = code
        book.save(tmp_path / "real.xlsx")
        return tmp_path / "real.xlsx"

    return save


@pytest.mark.filterwarnings("ignore:.*unreadable cells")
def test_a_twin_has_the_types_and_formats_of_its_workbook(saved, twin_of):
    rng = np.random.default_rng(0)
    rows = [
        [
            None,
            int(rng.choice([501, 2134, 90210])),
            dt.timedelta(hours=int(rng.integers(1, 90))),
            dt.timedelta(minutes=int(rng.integers(1, 5000))) if n % 8 else "open",
            dt.datetime(2024, 1, 1) + dt.timedelta(int(rng.integers(300))),
            round(rng.random(), 3),
        ]
        for n in range(200)
    ]
    formats = {"B": "00000", "C": "[h]:mm", "D": "[h]:mm:ss", "E": "mm-dd-yy", "F": "0.0%"}
    header = [None, "zip", "stay", "wait", "day", "share"]
    real = saved(formats, Index=[["Table", "About"], ["Data", "Stays"]], Data=[[], header, *rows])
    assert tabletwin.read(real)["zip", "stay"].rows() == [(f"{r[1]:05}", r[2]) for r in rows]
    columns = list(openpyxl.load_workbook(twin_of(real))["Data"].iter_cols(min_row=2))
    used = [{cell.number_format for cell in cells if cell.value != "open"} for cells in columns]
    assert used == [{code} for code in formats.values()]
    zips, stays, waits, days, _ = ([cell.value for cell in cells] for cells in columns)
    assert set(zips) == {501, 2134, 90210}
    for durations in (stays, [wait for wait in waits if wait != "open"]):
        assert dt.timedelta(hours=60) < max(durations) < dt.timedelta(hours=100)
    assert {day.year for day in days} == {2024}


def test_a_word_in_a_column_changes_no_other_cell(saved):
    rows = [[n / 7e9, n / 7, dt.time(n % 24, n), "0.10"] for n in range(1, 60)]
    real = saved(Data=[["tiny", "x", "at", "code"], *rows, ["NA", "NA", "NA", "V45"]])
    tiny, x, at, _ = zip(*rows, strict=True)
    read = tabletwin.read(real, schema={"columns": {"code": {"kind": "category"}}})[:-1]
    assert read["tiny"].to_list() == pytest.approx(tiny, rel=1e-15, abs=0)
    assert read["x"].to_list() == pytest.approx(x, rel=1e-15, abs=0)
    assert (read["at"].to_list(), set(read["code"])) == (list(at), {"0.10"})


def test_words_in_a_format_are_not_passed_on(saved):
    table = load_table(saved({"B": '0 "for Ann Lee"'}, Data=DATA))
    assert [form.display for form in table.origin.forms] == ["", ""]


@pytest.mark.parametrize(
    "other",
    [
        [["Survey of 2024"], [], ["Author", "The registry"], ["Version", 3], ["Rows", 100]],
        [["No", "Note"], *([n, "Counts are rounded to the nearest ten"] for n in range(30))],
        [["Variable", "Code"], ["city", 1], ["n", 2], *([None, n] for n in range(3, 9))]
        + [[f"v{n}", n] for n in range(200)],
        [["Cut-off", DAY], ["Version", 2], ["Records", 100], ["From", DAY], ["By", "The office"]],
        [
            ["Version", "Date", "Change"],
            *([n, DAY, "Corrected the names of cities"] for n in range(6)),
        ],
        [["Row Labels", "Average of n"], ["Nice", 190.5], ["Paris", 201.2], ["Grand Total", 195.8]],
    ],
    ids=["cover", "notes", "codebook", "dated cover", "changes", "pivot"],
)
def test_a_sheet_about_the_data_is_passed_over(saved, other):
    assert tabletwin.read(saved(About=other, Data=DATA)).shape == (100, 2)


@pytest.mark.parametrize(
    "other",
    [
        DATA[:3],
        [["ward", "beds"], *([f"W{n}", n] for n in range(8))],
        [["id", "sex"], *([f"P{n}", "MF"[n % 2]] for n in range(30))],
    ],
    ids=["same headings", "numbers", "people"],
)
def test_a_smaller_table_is_not_passed_over(saved, other):
    with pytest.raises(InputError, match="--sheet"):
        tabletwin.read(saved(Other=other, Data=DATA))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Decimal(20, 0)])
def test_long_keys_stay_apart(written, dtype):
    keys = [10**18 + n for n in range(40)]
    frame = pl.DataFrame({"id": pl.Series(keys).cast(dtype)})
    table = load_table(frame, schema={"columns": {"id": {"kind": "identifier"}}})
    cells = openpyxl.load_workbook(written(table, ".xlsx")).active["A"][1:]
    assert [cell.value for cell in cells] == list(map(str, keys))


def test_a_stray_cell_in_the_far_corner_is_refused_before_memory_runs_out(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], *([n + 0.5, n * n] for n in range(9))]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "book.xlsx")
    assert tabletwin.read(tmp_path / "book.xlsx").shape == (9, 2)
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(tabletwin.InputError, match="stray cells"):
        tabletwin.read(tmp_path / "book.xlsx")


def test_a_short_sheet_with_the_tables_keys_is_a_linked_table(saved):
    people = [["patient_id", "age"], *([f"P{n}", 20 + n % 50] for n in range(100))]
    deaths = [["patient_id", "cause"], *([f"P{n}", "Stroke"] for n in range(0, 100, 10))]
    tables = tabletwin.infer_schema(saved(Patients=people, Deaths=deaths))["tables"]
    assert tables.keys() == {"Patients", "Deaths"}


def test_notes_are_not_taken_for_the_data(saved):
    path = saved(Data=[row[1:] for row in DATA], Notes=[["By", "Office"], ["Source", "Survey"]])
    assert tabletwin.read(path).shape == (100, 1)
    assert tabletwin.infer_schema(path).notes == ("Read the sheet 'Data' alone, of 2.",)


def test_a_codebook_is_known_under_a_title(saved):
    data = [["Registry", "2024"], [], list("abcde"), *([n % 7] * 5 for n in range(100))]
    codebook = [["name", "width"], *([name, 8] for name in "abcde")]
    assert tabletwin.read(saved(Data=data, Codebook=codebook)).shape == (100, 5)


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    import pandas as pd

    real = pd.DataFrame(DATA[1:], columns=DATA[0]).assign(year=[2020] * 50 + [2021] * 50, x=1.5)
    real = real.sort_values(["city", "year"])[["city", "year", "n", "x"]]
    real.set_index(["city", "year", "n"]).to_excel(tmp_path / "real.xlsx", startrow=2, startcol=1)
    assert tabletwin.read(tmp_path / "real.xlsx").to_dicts() == real.to_dict("records")


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime])
def test_the_first_day_of_1900_leaves_a_column_of_dates(written, dtype):
    days = pl.Series([dt.date(1900, 1, 1), dt.date(1900, 3, 5), DAY] * 5)
    path = written(load_table(pl.DataFrame({"died": days.cast(dtype)})), ".xlsx")
    cells = openpyxl.load_workbook(path).active["A"][1:]
    assert [cell.value.date() for cell in cells] == days.to_list()
    assert tabletwin.read(path)["died"].to_list() == days.to_list()


def test_a_workbook_without_sheets_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "real.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", "<content/>")
    with pytest.raises(InputError, match="damaged"):
        tabletwin.read(tmp_path / "real.ods")


def test_a_list_of_keys_beside_the_table_is_not_the_table(saved):
    keys = [["n"], *([n] for n in range(400))]
    assert tabletwin.read(saved(Keys=keys, Data=DATA)).shape == (100, 2)


def test_an_xls_file_keeps_its_zeros(written):
    table = load_table(XLS)
    assert set(table.frame["zip"]) == {"00501", "02134", "90210"}
    cell = openpyxl.load_workbook(written(table, ".xlsx")).active["D2"]
    assert (cell.value, cell.number_format) == (int(table.frame["zip"][0]), "00000")


def test_an_xls_sheet_that_claims_billions_of_cells_is_refused(tmp_path):
    # The record of the sheet's dimensions: its first row, and one past its last.
    start = b"\x00\x02\x0e\x00" + bytes(4)
    damaged = XLS.read_bytes().replace(start + b"\x3d\0\0\0", start + b"\xff\xff\xff\x7f")
    (tmp_path / "real.xls").write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        tabletwin.read(tmp_path / "real.xls")
