"""Parquet as Spark, Hive and warehouses write it. PyArrow is the independent reader."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tabletwin
from tabletwin.cli import run
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table

ROWS = 120
WEIGHTS = np.random.default_rng(0).normal(70, 9, ROWS).round(1)


def saved(folder, column, name="value", **how):
    pq.write_table(pa.table({name: column, "weight": WEIGHTS}), folder / "real.parquet", **how)
    return folder / "real.parquet"


def twin_of(path):
    tabletwin.fit(path, "copula").write(path.with_name("twin.parquet"), seed=0)
    return pq.read_table(path.with_name("twin.parquet"))


@pytest.mark.parametrize(
    ("unit", "micros", "int96"), [("us", 0, True), ("us", 999_999, True), ("ms", 999_000, False)]
)
def test_the_end_of_time_stays_as_written(tmp_path, written, unit, micros, int96):
    end = dt.datetime(9999, 12, 31, 23, 59, 59, micros)
    moments = [end if row % 2 else dt.datetime(2020, 1, 1 + row % 28) for row in range(ROWS)]
    column = pa.array(moments, pa.timestamp(unit))
    path = saved(tmp_path, column, use_deprecated_int96_timestamps=int96, store_schema=False)
    assert tabletwin.read(path)["value"].to_list() == moments
    assert pq.read_table(written(load_table(path), ".parquet"))["value"].to_pylist() == moments
    assert max(twin_of(path)["value"].to_pylist()) == end


@pytest.mark.parametrize("kind", [pa.decimal256(12, 2), pa.decimal256(76, 38)])
def test_wide_decimals_are_numbers(tmp_path, written, kind):
    costs = [None, *(Decimal(row * 37 % 500) / 4 for row in range(ROWS - 1))]
    path = saved(tmp_path, pa.array(costs, kind))
    table = load_table(path)
    assert table.frame["value"].to_list() == [None, *map(float, costs[1:])]
    assert pq.read_table(written(table, ".parquet")).equals(pq.read_table(path))
    assert twin_of(path).schema.field("value").type == kind


@pytest.mark.parametrize("name", ["patient_id", "ref"])
@pytest.mark.parametrize(
    ("kind", "first"),
    [
        (pa.decimal128(19, 0), 2**60),
        (pa.decimal128(38, 0), 10**24),
        (pa.decimal128(38, 10), 2**60),
        (pa.decimal256(76, 38), 10**24),
    ],
)
def test_decimal_keys_keep_every_digit(tmp_path, kind, first, name):
    keys = [first + 7 * row for row in range(ROWS)]
    path = saved(tmp_path, pa.array(map(Decimal, keys), kind), name)
    assert load_table(path).frame[name].to_list() == list(map(str, keys))
    fresh = twin_of(path)[name]
    assert fresh.type == kind
    assert len(set(fresh.to_pylist()) - {None, *keys}) == ROWS


def test_uuids_are_replaced_by_uuids(tmp_path):
    rng = np.random.default_rng(0)
    keys = [uuid.UUID(bytes=rng.bytes(16), version=4) for _ in range(ROWS)]
    path = saved(tmp_path, pa.array([key.bytes for key in keys], pa.uuid()), store_schema=False)
    assert tabletwin.read(path)["value"].to_list() == list(map(str, keys))
    fresh = twin_of(path)["value"]
    assert fresh.type == pa.uuid()
    assert len(set(fresh.to_pylist()) - {None, *keys}) == ROWS


def test_a_folder_of_parts_is_one_table(tmp_path):
    for number in range(12):
        # A writer types each part by its own cells.
        part = pa.table({"n": [number], "note": [f"part {number}" if number else None]})
        pq.write_table(part, tmp_path / f"part-{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.parquet.crc").write_bytes(b"crc")
    assert tabletwin.read(tmp_path).rows() == [(0, None), *((n, f"part {n}") for n in range(1, 12))]


@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
def test_partitions_are_columns(tmp_path, writer):
    real = pl.DataFrame(
        {
            "weight": WEIGHTS,
            "year": [2023, 2024] * 60,
            "zip": ["00501", "10001"] * 60,
            "ward": ["A/B east", "C", None] * 40,
            "day": [dt.date(2024, 2, 29)] * ROWS,
        }
    )
    folder = tmp_path / "visits"
    if writer == "polars":
        real.write_parquet(folder, partition_by=real.columns[1:])
    else:
        pq.write_to_dataset(real.to_arrow(), folder, real.columns[1:])
    read = tabletwin.read(folder)
    assert read.schema == real.schema
    assert read.sort(real.columns).equals(real.sort(real.columns))
    assert twin_of(folder).shape == real.shape


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("visits.parquet", "differ in their columns"),
        ("notes.csv", "not one of Parquet parts alone"),
        ("_delta_log", "deleted rows"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(tmp_path, other, cause):
    saved(tmp_path, WEIGHTS)
    pq.write_table(pa.table({"weight": WEIGHTS}), tmp_path / other)
    with pytest.raises(InputError, match=cause):
        tabletwin.read(tmp_path)


def test_no_output_joins_the_parts(tmp_path, capsys):
    saved(tmp_path, WEIGHTS)
    assert run(["synth", str(tmp_path), "--out", str(tmp_path / "twin")]) == 2
    assert "a part of an input" in capsys.readouterr().err


def test_text_that_is_no_utf8_is_refused(tmp_path):
    path = tmp_path / "real.parquet"
    pl.DataFrame({"city": ["Bern", "Oslo"] * 9}).write_parquet(path, compression="uncompressed")
    path.write_bytes(path.read_bytes().replace(b"Bern", b"B\x97rn"))
    with pytest.raises(tabletwin.InputError, match="damaged"):
        tabletwin.infer_schema(path)


def test_pandas_periods_are_dates_and_come_back_as_periods(tmp_path, written):
    real = pd.DataFrame(
        {unit: pd.period_range("1968-01-01", periods=40, freq=unit) for unit in "YQMWD"}
    )
    real.iloc[3] = pd.NaT
    real.to_parquet(tmp_path / "real.parquet")
    table = load_table(tmp_path / "real.parquet", schema={"columns": {"W": {"kind": "number"}}})
    assert [str(cell) for cell in tabletwin.read(tmp_path / "real.parquet").row(2)[:3]] == [
        "1970-01-01",
        "1968-07-01",
        "1968-03-01",
    ]
    assert pd.read_parquet(written(table, ".parquet")).equals(real)
    months = real[["Q", "M"]]
    assert pd.read_parquet(written(load_table(months), ".parquet")).equals(months)


@pytest.mark.parametrize("dtype", ["float32", "float64", "str"])
def test_float32_is_read_by_its_shortest_decimals(tmp_path, written, dtype):
    lengths = [round(4 + n % 37 / 10, 1) for n in range(100)]
    exact = [100_000 + n * 37 % 101 / 32 for n in range(100)]
    real = pd.DataFrame({"length": lengths, "exact": exact}).astype("float32")
    if dtype != "float32":
        real = real.astype("float64").astype(dtype)
    real.to_parquet(tmp_path / "real.parquet")
    table = load_table(tmp_path / "real.parquet")
    assert (table.schema["length"].step, table.frame["length"].to_list()) == (0.1, lengths)
    assert dtype == "float32" or table.frame["exact"].to_list() == exact
    assert pd.read_parquet(written(table, ".parquet")).dtypes.equals(real.dtypes)


def test_a_mean_that_was_filled_in_later_does_not_hide_float32():
    lengths = [round(4 + n % 37 / 10, 1) for n in range(100)]
    widened = pd.Series(lengths, dtype="float32").astype("float64")
    widened[[3, 40]] = 5.7371428571428575
    read = load_table(pd.DataFrame({"length": widened})).frame["length"].to_list()
    assert read[41:] == lengths[41:]
    assert read[40] == pytest.approx(5.73714, abs=1e-5)
