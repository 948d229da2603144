"""Frames and typed files come back as they went in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

import tabletwin
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_like, load_table
from tabletwin.records import to_data
from tabletwin.tables.origin import Origin
from tabletwin.tables.writing import restore, write_table

TIMES = pd.to_datetime(["2024-01-05 10:30", "2024-07-01 00:00", None])
POLARS = pl.DataFrame(
    {
        "small": pl.Series([1, 2, None], dtype=pl.UInt8),
        "single": pl.Series([0.1, 2.7, None], dtype=pl.Float32),
        "nan": [0.25, float("nan"), 3.5],
        "money": [Decimal("1.10"), Decimal("20.35"), None],
        "flag": [True, False, None],
        "enum": pl.Series(["low", "high", None], dtype=pl.Enum(["low", "high"])),
        "categorical": pl.Series(["b", "a", None], dtype=pl.Categorical),
        "zip": ["00501", "10001", None],
        "spelled": ["1.50", "2.25", "NA"],
        "day": [dt.date(1931, 2, 3), dt.date(2024, 1, 9), None],
        "zoned": pl.Series(TIMES.tz_localize("Europe/Paris").as_unit("ns")),
        "clock": [dt.time(8, 30), dt.time(23, 59, 59), None],
        "stay": [dt.timedelta(hours=5), dt.timedelta(seconds=1.5), None],
        "compact": [20240131, 20230704, None],
        "bytes": [b"\x00\xff", b"ab", None],
        "nothing": [None] * 3,
        "constant": [7.5] * 3,
        "^odd.*$": [1.5, 2.5, None],
        "*": ["x", "y", None],
    }
)[[0, 1, 2] * 6]


def back(source):
    table = load_table(source)
    return restore(table.frame, table.schema, Origin.from_dict(to_data(table.origin)))


def test_polars():
    assert back(POLARS).schema == POLARS.schema
    assert back(POLARS).equals(POLARS)


def test_pandas():
    frame = pd.DataFrame(
        {
            "int32": np.array([10, 200, 3000], dtype="int32"),
            "codes with NaN": [1.0, 2.0, np.nan],
            "Int16": pd.array([1, 2, None], dtype="Int16"),
            "Float32": pd.array([0.1, 2.7, None], dtype="Float32"),
            "bool": [True, False, True],
            "boolean": pd.array([True, False, None], dtype="boolean"),
            "object flags": pd.Series([True, False, None], dtype=object),
            "str": ["a", "", None],
            "string": pd.array(["a", "b", None], dtype="string[python]"),
            "object": pd.Series(["a", "b", None], dtype=object),
            "arrow text": pd.array(["a", "b", None], dtype=pd.ArrowDtype(pa.string())),
            "arrow number": pd.array([1, 25, None], dtype="int32[pyarrow]"),
            "ordered": pd.Categorical(["lo", "hi", None], ["lo", "hi"], ordered=True),
            "coded": pd.Categorical([30, 10, None], [30, 10]),
            "cut": pd.cut([1, 15, np.nan], [0, 10, 20]),
            "mixed": pd.Series([1, "two", "007"], dtype=object),
            "mixed with missing": pd.Series([1.5, 20, "?"], dtype=object),
            "naive": TIMES.as_unit("s"),
            "zoned": TIMES.tz_localize("America/New_York"),
            "offset": TIMES.tz_localize("+05:30"),
            "dates": pd.Series([dt.date(2020, 1, 5), dt.date(2021, 3, 9), None], dtype=object),
            "months": TIMES.to_period("M"),
            "stay": pd.to_timedelta(["1h", "90s", None]),
            "": [1.5, 2.5, 3.5],
            7: [0.5, 1.5, 2.5],
        }
    )
    frame = pd.concat([frame] * 6, ignore_index=True)
    pd.testing.assert_frame_equal(back(frame), frame)


def test_integer_column_labels():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)))
    assert load_table(frame).schema.names == ["0", "1", "2"]
    pd.testing.assert_frame_equal(back(frame), frame)


def test_arrow_and_parquet(tmp_path, written):
    table = pa.table(
        {
            "text": pa.array(["a", "b", None] * 6, pa.string()),
            "coded": pa.array(["b", "a", None] * 6).dictionary_encode(),
            "moment": pa.array([0, 90_000, None] * 6, pa.timestamp("ms", "+05:30")),
            "small": pa.array([5, 70, None] * 6, pa.int8()),
            "money": pa.array([Decimal("1.10"), Decimal("2.35"), None] * 6, pa.decimal128(5, 2)),
        }
    )
    assert back(table).equals(table)
    pq.write_table(table, tmp_path / "in.parquet")
    assert pq.read_table(written(load_table(tmp_path / "in.parquet"), ".parquet")).equals(table)


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet", ".xlsx"])
def test_every_type_survives_every_format(written, suffix):
    table = load_table(POLARS)
    assert_frame_equal(
        load_like(written(table, suffix), table).frame, table.frame, check_exact=True
    )


def test_read_keeps_every_row_and_level(tmp_path):
    frame = pl.DataFrame({"x": pl.Series(["rare", *["b"] * 9], dtype=pl.Enum(["rare", "b"]))})
    frame.write_parquet(tmp_path / "in.parquet")
    assert_frame_equal(tabletwin.read(tmp_path / "in.parquet"), frame)


def test_read_gives_types_to_text(tmp_path):
    (tmp_path / "in.csv").write_text(
        "n;x;day;ok;zip\n" + "1;2,5;31.01.2024;TRUE;007\n40;?;;FALSE;1\n"
    )
    assert tabletwin.read(tmp_path / "in.csv").rows() == [
        (1, 2.5, dt.date(2024, 1, 31), True, "007"),
        (40, None, None, False, "1"),
    ]


def test_rare_levels_and_identifiers_stay_out_of_the_origin():
    grades = pd.Categorical(["c"] * 20 + ["rare"] * 4 + ["a"] * 6, ["c", "rare", "unused", "a"])
    emails = pd.Categorical([f"user{n % 3}@example.org" for n in range(30)])
    table = load_table(pd.DataFrame({"grade": grades, "email": emails}))
    assert [form.levels for form in table.origin.forms] == [("c", "a"), ()]
    assert not table.schema["grade"].takes_any_text


def test_a_level_that_one_person_holds_is_rare():
    grades = pl.Series(["own"] * 10 + ["usual"] * 190, dtype=pl.Enum(["own", "usual"]))
    table = load_table(pl.DataFrame({"patient_id": np.arange(200) // 10, "grade": grades}))
    assert table.origin.by_name["grade"].levels == ("usual",)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.to_pandas])
def test_restore_meets_a_category_that_the_type_cannot_hold(convert):
    table = load_table(convert(POLARS.select("small", "flag", "enum")))
    other = pl.DataFrame({name: ["(other)"] for name in table.schema.names})
    assert restore(other, table.schema, table.origin).shape == (1, 3)


def test_keys_may_outgrow_their_type(tmp_path):
    frame = pl.DataFrame({"id": pl.Series(range(50), dtype=pl.Int8)})
    chunks = [pl.DataFrame({"id": [key]}) for key in ("1", "70000", "2")]
    for source in (frame, frame.to_pandas(), frame.to_arrow()):
        table = load_table(source)
        assert list(np.asarray(restore(chunks[1], table.schema, table.origin)["id"])) == [70000]
        write_table(chunks, table.schema, table.origin, tmp_path / "out.parquet")
        assert pl.read_parquet(tmp_path / "out.parquet")["id"].to_list() == [1, 70000, 2]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "columns 1 and 2 have the same name"),
        (pa.table([[1], [2]], names=["a", "a"]), "columns 1 and 2 have the same name"),
        (pl.DataFrame({"a": [[1, 2]]}), "'a' holds List"),
        (pd.DataFrame({"a": [{"b": 1}, 2]}), "'a' holds lists"),
        (pd.DataFrame({"a": []}), "no rows"),
        ([1, 2], "is a list"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(InputError, match=cause):
        load_table(source)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_a_margin_and_a_total(tmp_path, written):
    rows = [[dt.date(2024, 1, n + 1), n / 7, "00501", "NA" if n % 2 else n * 9] for n in range(20)]
    grid = [[], ["Report"], [], ["day", "x", "zip", "n"], *rows[:5], [], *rows[5:], ["Total", 27.1]]
    path = workbook(tmp_path / "in.xlsx", about=[["Notes"]], data=[[None, *row] for row in grid])
    frame = tabletwin.read(path)
    assert frame.rows()[1] == (dt.date(2024, 1, 2), pytest.approx(1 / 7, rel=1e-15), "00501", None)
    assert frame.shape == (20, 4)
    sheet = openpyxl.load_workbook(written(load_table(path), ".xlsx"))["data"]
    assert [cell.value for cell in sheet["D"][:4]] == ["n", 0, "NA", 18]


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "in.xlsx", a=[["x", "y"], [1, 2]], b=[["z", "y"], [3, 4]])
    with pytest.raises(InputError, match=r"'a' and 'b'.*--sheet"):
        load_table(path)
    assert (
        tabletwin.read(path, sheet="b").columns
        == tabletwin.read(path, sheet=2).columns
        == ["z", "y"]
    )
    with pytest.raises(InputError, match="no sheet 'c'"):
        tabletwin.read(path, sheet="c")


def test_formulas_and_markup_stay_text_in_a_workbook(written):
    texts = ["=1+1", "{=A1}", "@SUM(A1)", "http://example.org", "<r><t>x</t></r>", "a\x07\x1bb"]
    table = load_table(pl.DataFrame({"=B1": texts * 5, "n": range(30)}))
    path = written(table, ".xlsx")
    cells = openpyxl.load_workbook(path).active["A"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert tabletwin.read(path)["=B1"].to_list() == texts * 5


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_file_cut_short(written, suffix):
    path = written(load_table(POLARS), suffix)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        load_table(path)


@pytest.mark.parametrize("suffix", [".sav", ".dta", ".xpt"])
def test_statistics_packages(written, suffix):
    pytest.importorskip("pyreadstat")
    table = load_table(POLARS.select("small", "nan", "zip", "day"))
    path = written(table, suffix)
    assert load_like(path, table).frame.equals(table.frame)
    path.write_bytes(b"not that format")
    with pytest.raises(InputError, match="cannot be read"):
        load_table(path)


def test_value_labels_make_a_category_and_are_written_back(tmp_path, written):
    pyreadstat = pytest.importorskip("pyreadstat")
    value_labels = {"job": {110: "baker", 220: "smith", 330: "astronaut"}}
    frame = pl.DataFrame({"job": [110.0, 220.0] * 9 + [330.0]})
    pyreadstat.write_sav(frame, str(tmp_path / "in.sav"), variable_value_labels=value_labels)
    table = load_table(tmp_path / "in.sav")
    assert table.schema["job"].kind == "category"
    _, about = pyreadstat.read_sav(str(written(table, ".sav")))
    assert about.variable_value_labels == {"job": {110: "baker", 220: "smith"}}
