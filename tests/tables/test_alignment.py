import datetime as dt

import pandas as pd
import polars as pl
import pytest

from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_like, load_table
from tabletwin.tables.alignment import read_value
from tabletwin.tables.writing import write_kept

REAL = "grade,smoker,zip,seen,x,result\n" + (
    "1,Yes,00501,25/03/2024,0.1,None\n2,No,10001,01/02/2024,2.7,high\n" * 6
)


def test_types_spellings_and_order_are_aligned(from_text):
    real = from_text(REAL)
    other = pl.DataFrame(
        {
            "extra": [1, 2],
            "X_": pl.Series([0.1, 2.7], dtype=pl.Float32),
            "seen": [dt.datetime(2024, 3, 25), dt.datetime(2024, 2, 1)],
            "zip": [501, 10001],
            "smoker": [True, False],
            "grade": [1.0, 2.0],
            "result": [None, " high"],
        }
    )
    table = load_like(other, real)
    assert table.frame.equals(real.frame.head(2))
    assert all(word in " ".join(table.notes) for word in ("'extra'", "order", "spellings", "case"))


def test_pandas_own_reading_of_the_file_aligns(from_text, tmp_path):
    real = from_text(REAL)
    frame = pd.read_csv(tmp_path / "table.csv")
    assert load_like(frame, real).frame.equals(real.frame)
    real = load_table(frame)
    assert load_like(tmp_path / "table.csv", real).frame.equals(real.frame)


def test_faults_are_kept_for_the_audit(from_text):
    other = pl.DataFrame(
        {"grade": ["1", "1.5", "top"], "x": ["1", "oops", "NA"], "seen": [1.5, 2, 3]}, strict=False
    )
    table = load_like(other, from_text(REAL))
    assert table.schema.names == ["grade", "seen", "x"]
    assert table.frame["grade"].to_list() == ["1", "1.5", "top"]
    assert table.unreadable == {"seen": 3, "x": 1}


def test_the_real_table_settles_the_order_of_dates(from_text):
    real = from_text(REAL)
    assert load_like(pl.DataFrame({"seen": ["01/02/2024"]}), real).frame[0, 0] == real.frame[1, 3]


def test_a_file_without_a_header_is_matched_by_position(from_text, tmp_path):
    real = from_text(REAL)
    (tmp_path / "bare.csv").write_text(REAL.split("\n", 1)[1])
    assert load_like(tmp_path / "bare.csv", real).frame.equals(real.frame)
    with pytest.raises(InputError, match="none of its columns"):
        load_like(pl.DataFrame({"a": [1]}), real)


def test_kept_rows_are_written_as_they_were_spelled(from_text, tmp_path):
    (tmp_path / "other.csv").write_text("x;more;smoker\n1,50;a;1\n2;b;0\noops;c;1\n")
    table = load_like(tmp_path / "other.csv", from_text(REAL))
    for suffix in (".csv", ".parquet", ".xlsx"):
        write_kept(
            table, lambda rows: (rows["smoker"] == "Yes").to_numpy(), tmp_path / f"k{suffix}"
        )
        assert load_table(tmp_path / f"k{suffix}").frame["more"].to_list() == ["a", "c"]
    assert (tmp_path / "k.csv").read_text() == "x;more;smoker\n1,50;a;1\noops;c;1\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("smoker", False),
        ("grade", "2.0"),
        ("zip", 10001),
        ("x", "2.7"),
        ("seen", "01/02/2024"),
        ("seen", "2024-02-01"),
        ("seen", dt.date(2024, 2, 1)),
    ],
)
def test_a_typed_value_finds_its_canonical_form(from_text, name, value):
    real = from_text(REAL)
    known = real.frame[name].cast(pl.String).unique()
    assert read_value(value, real.schema[name], real.origin, known) == real.frame[name][1]
