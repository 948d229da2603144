"""A twin of an SPSS, Stata or SAS file opens as the original does, in pandas and in pyreadstat."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabletwin
from tabletwin.privacy.intake import load_table
from tabletwin.synthesis.model_file import read_archive
from tabletwin.tables.formats.statistical.readstat import read_cells
from tabletwin.tables.formats.statistical.stata_types import narrow_types
from tabletwin.tables.writing import write_kept

pyreadstat = pytest.importorskip("pyreadstat")

ROWS = 300
NAMES = {".sav": "sav", ".dta": "dta", ".xpt": "xport"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def saved(tmp_path):
    def save(suffix, columns, **about):
        path = tmp_path / f"real{suffix}"
        noise = np.random.default_rng(1).normal(size=ROWS).round(2)
        frame = pd.DataFrame(columns | {"x": noise})
        getattr(pyreadstat, f"write_{NAMES[suffix]}")(frame, str(path), **about)
        return path

    return save


def opened(path, **how):
    return getattr(pyreadstat, f"read_{NAMES[path.suffix]}")(str(path), **how)


def test_spss_labels_and_missing_codes_come_back(saved, twin_of, rng):
    income = np.append(rng.normal(3000, 300, 180).round(), [-9] * 60 + [-8] * 30 + [np.nan] * 30)
    labels = {
        "sat": {1: "low", 5: "high"},
        "q": {1: "yes", 2: "no", 8: "don't know", 9: "refused"},
        "sex": {"M": "Male", "F": "Female"},
        "income": {-9: "refused"},
        "died": {0: "no", 1: "yes", 9: "lost"},
    }
    real = saved(
        ".sav",
        {
            "sat": rng.integers(1, 6, ROWS),
            "q": rng.choice([1, 2, 8, 9], ROWS),
            "sex": rng.choice(["M", "F", "X"], ROWS),
            "income": rng.permutation(income),
            "died": rng.choice([0, 1, 9], ROWS),
        },
        column_labels={"sat": "Zufriedenheit \u00fcberhaupt"},
        variable_value_labels=labels,
        variable_measure={"sat": "ordinal"},
        variable_format={"income": "DOLLAR8"},
        missing_ranges={
            "q": [8, 9],
            "sex": ["X"],
            "died": [9],
            "income": [{"lo": -np.inf, "hi": -1}],
        },
    )
    table = load_table(real)
    kinds = [table.schema[name].kind for name in ("income", "died", "q")]
    assert (kinds, table.unreadable) == (["number", "boolean", "category"], {})
    assert tabletwin.read(real)["income", "q"].max().row(0) == (np.nanmax(income), 2)
    (_, before), (twin, after) = (opened(one, user_missing=True) for one in (real, twin_of(real)))
    for what in (
        "column_labels",
        "variable_value_labels",
        "variable_measure",
        "missing_ranges",
        "original_variable_types",
    ):
        assert getattr(after, what) == getattr(before, what)
    assert (set(twin["q"]), set(twin["died"])) == ({1, 2, 8, 9}, {0, 1, 9})
    shares = [(twin["income"] == -9).mean(), (twin["income"] == -8).mean()]
    assert [*shares, twin["income"].isna().mean()] == pytest.approx([0.2, 0.1, 0.1], abs=0.07)
    assert not twin["income"].between(-7, 1500).any()


def test_what_few_people_hold_is_neither_labelled_nor_declared(saved, tmp_path, rng):
    pay = np.append(rng.normal(3000, 300, ROWS - 34).round(), [-9] * 30 + [7654321] * 4)
    real = saved(
        ".sav",
        {"pay": pay, "unit": ["a", "b"] * (ROWS // 2 - 2) + ["c"] * 4},
        variable_value_labels={
            "pay": {-9: "refused", 7654321: "the directors", 1: "unused"},
            "unit": {"a": "surgery", "c": "leprosy"},
        },
        missing_ranges={"pay": [-9, 7654321]},
    )
    model = tabletwin.fit(real, "copula")
    model.save(tmp_path / "model.twin")
    stored = str(read_archive(tmp_path / "model.twin")[0])
    assert [word for word in ("7654321", "directors", "unused", "leprosy") if word in stored] == []
    model.write(tmp_path / "twin.sav", 2000, 0)
    twin, about = opened(tmp_path / "twin.sav", user_missing=True)
    assert about.variable_value_labels == {"pay": {-9: "refused"}, "unit": {"a": "surgery"}}
    assert about.missing_ranges == {"pay": [{"lo": -9, "hi": -9}]}
    assert twin["pay"].max() < 5000


def test_stata_dates_labels_and_lettered_missing_values_come_back(saved, twin_of, rng):
    days = rng.integers(22000, 22300, ROWS).astype(float)
    formats = {
        "visit": "%tdDD/NN/CCYY",
        "seen": "%-tdnn/dd/CCYY",
        "stamp": "%tcCCYY-NN-DD_HH:MM",
        "month": "%tm",
        "ward": "%20s",
    }
    real = saved(
        ".dta",
        {
            "visit": days,
            "seen": rng.permutation(days),
            "stamp": rng.permutation(days) * 864e5 + rng.integers(0, 1440, ROWS) * 6e4,
            "month": rng.integers(700, 760, ROWS).astype("int32"),
            "ward": rng.choice(["north", "south"], ROWS),
            "smokes": pd.Series([1, 2, "a", 1, 2, "b"] * (ROWS // 6), dtype=object),
        },
        version=13,
        column_labels={"visit": "Day of visit"},
        variable_format=formats,
        variable_value_labels={"smokes": {1: "yes", 2: "no", "a": "refused"}},
        missing_user_values={"smokes": ["a", "b"]},
    )
    read, expected = tabletwin.read(real), pd.read_stata(real, convert_categoricals=False)
    for name in ("visit", "seen", "stamp"):
        if name != "seen":  # pandas does not know a date that is aligned left
            assert pd.to_datetime(read[name].to_list()).tolist() == expected[name].tolist()
        assert read[name].dt.year().is_in([2020, 2021]).all()
    assert set(read["smokes"]) == {1, 2, None}
    path = twin_of(real)
    twin = pd.read_stata(path, convert_categoricals=False)
    assert twin.dtypes.equals(expected.dtypes)
    assert twin["visit"].between("2020-01-01", "2021-03-01").all()
    assert path.read_bytes()[:31] == real.read_bytes()[:31]
    (_, before), (twin, after) = (opened(one, user_missing=True) for one in (real, path))
    assert set(twin["smokes"]) == {1, 2, "a", "b"}
    for what in ("column_labels", "variable_value_labels", "original_variable_types"):
        assert getattr(after, what) == getattr(before, what)


def test_durations_over_a_day_come_back(saved, twin_of, rng):
    stay = rng.integers(1, 90, ROWS) * 3600.0
    real = saved(".sav", {"stay": stay}, variable_format={"stay": "DTIME11"})
    assert tabletwin.read(real)["stay"].dt.total_seconds().to_list() == stay.tolist()
    twin, about = opened(twin_of(real), disable_datetime_conversion=True)
    assert about.original_variable_types["stay"] == "DTIME11"
    assert twin["stay"].mean() == pytest.approx(stay.mean(), rel=0.15)


def test_transport_version_5_comes_back(saved, twin_of, rng):
    real = saved(
        ".xpt",
        {"ARM": rng.choice(["Drug", "Placebo"], ROWS), "DAY": rng.integers(22000, 22300, ROWS)},
        file_format_version=5,
        table_name="DM",
        column_labels={"ARM": "Planned arm"},
        variable_format={"DAY": "YYMMDD10."},
    )
    path = twin_of(real)
    twin, original = (pd.read_sas(one, encoding="ascii") for one in (path, real))
    assert twin.dtypes.equals(original.dtypes)
    (_, before), (_, after) = opened(real), opened(path)
    for what in ("table_name", "column_labels", "original_variable_types"):
        assert getattr(after, what) == getattr(before, what)


@pytest.mark.parametrize(("name", "start"), [("age", b"LIBRARY"), ("age_in_years", b"LIBV8")])
def test_another_format_becomes_version_5_where_that_holds_it(written, name, start):
    path = written(load_table(pl.DataFrame({name: range(20, 60)})), ".xpt")
    assert start in path.read_bytes()[:30]
    assert opened(path)[0].columns.tolist() == [name]


@pytest.mark.parametrize(
    ("suffix", "display", "number", "value"),
    [
        (".sav", "MOYR8", 13_797_216_000, dt.date(2020, 1, 1)),
        (".sav", "QYR8", 13_797_216_000, dt.date(2020, 1, 1)),
        (".sav", "EDATE10", 13_797_219_600, dt.datetime(2020, 1, 1, 1)),
        (".sav", "TIME8", 3600, dt.time(1)),
        (".sav", "TIME8", 108_000, dt.timedelta(hours=30)),
        (".sav", "WKDAY3", 2, 2),
        (".dta", "%dM_d,_CY", 21_915, dt.date(2020, 1, 1)),
        (".dta", "%tcHH:MM", 3.6e6, dt.time(1)),
        (".dta", "%tcHH:MM", 21_915 * 864e5 + 3.6e6, dt.datetime(2020, 1, 1, 1)),
        (".xpt", "MONYY7.", 21_915, dt.date(2020, 1, 1)),
        (".xpt", "WORDDATE18.", -1, dt.date(1959, 12, 31)),
        (".xpt", "DTDATE9.", 21_915 * 86400 + 1.5, dt.datetime(2020, 1, 1, 0, 0, 1, 500_000)),
        (".xpt", "HHMM5.", 108_000, dt.timedelta(hours=30)),
        (".xpt", "DOLLAR8.2", 21_915, 21_915),
    ],
)
def test_a_format_says_what_a_number_counts(saved, written, suffix, display, number, value):
    real = saved(suffix, {"v": [float(number), None] * (ROWS // 2)}, variable_format={"v": display})
    assert tabletwin.read(real)["v"][:2].to_list() == [value, None]
    again, about = opened(written(load_table(real), suffix), disable_datetime_conversion=True)
    assert again["v"][0] == number
    assert (
        about.original_variable_types == opened(real, metadataonly=True)[1].original_variable_types
    )


@pytest.mark.parametrize("suffix", NAMES)
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Decimal(20, 0)])
def test_long_keys_stay_apart(written, suffix, dtype):
    keys = [10**18 + n for n in range(40)]
    frame = pl.DataFrame({"id": pl.Series(keys).cast(dtype), "fee": [Decimal("0.10")] * 40})
    schema = {"columns": {"id": {"kind": "identifier"}}}
    again, _ = opened(written(load_table(frame, schema=schema), suffix))
    assert (again["id"].tolist(), set(again["fee"])) == (list(map(str, keys)), {0.1})


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
@pytest.mark.parametrize("out", [".csv", ".parquet", ".xlsx", *NAMES])
def test_no_other_format_takes_a_missing_code_for_a_number(saved, tmp_path, suffix, out, rng):
    code, key = (-9.0, "missing_ranges") if suffix == ".sav" else ("a", "missing_user_values")
    pay = pd.Series([*rng.normal(3000, 300, ROWS - 50).round().tolist(), *[code] * 50])
    about = {key: {"pay": [code]}, "variable_value_labels": {"pay": {code: "refused"}}}
    table = load_table(saved(suffix, {"pay": pay}, **about))
    write_kept(table, lambda rows: np.ones(len(rows), bool), tmp_path / f"kept{out}")
    kept = tabletwin.read(tmp_path / f"kept{out}")["pay"]
    assert kept.to_list() == [*pay[:-50], *[None] * 50]


@pytest.mark.parametrize("suffix", NAMES)
def test_a_damaged_file_gives_a_table_or_a_short_error(saved, rng, suffix):
    path = saved(suffix, {"sex": rng.choice(["M", "F"], ROWS)})
    whole = path.read_bytes()
    for index in rng.integers(90, 900, 4):
        path.write_bytes(whole[:index] + b"\xff\xff\xff\x7f" + whole[index + 4 :])
        try:
            assert load_table(path).rows > 0
        except tabletwin.InputError as error:
            assert str(error).startswith(path.name)


def test_a_file_that_crashes_the_reader_is_a_short_error(saved):
    path = saved(".sav", {}, variable_value_labels={"x": {1: "a"}})
    # The record that gives the value labels to variable 1 now gives them to variable 0.
    record = np.array([4, 1, 1], "<i4").tobytes()
    path.write_bytes(path.read_bytes().replace(record, record[:8] + bytes(4), 1))
    with pytest.raises(tabletwin.InputError, match="Save it again"):
        load_table(path)


@pytest.mark.parametrize("version", [114, 117, 118])
def test_statas_narrow_types_come_back(tmp_path, rng, version):
    columns = {
        "age": rng.integers(18, 99, ROWS).astype("int8"),
        "ward": pd.Categorical(rng.choice(["north", "south"], ROWS)),
        "town": rng.choice(["Bern", "Oslo"], ROWS),
        "days": rng.integers(-900, 900, ROWS).astype("int16"),
        "cost": rng.gamma(2, 9000, ROWS).astype("int32"),
        "dose": np.where(rng.random(ROWS) < 0.2, np.nan, rng.normal(0, 9, ROWS)).astype("float32"),
        "visits": pd.array([None if n > 7 else n for n in rng.integers(0, 10, ROWS)], "Int8"),
        "weight": rng.normal(70, 9, ROWS).round(),
    }
    real, twin = tmp_path / "real.dta", tmp_path / "twin.dta"
    pd.DataFrame(columns).to_stata(real, version=version, write_index=False)
    model = tabletwin.fit(real, "copula", entity="none")
    model.write(twin, seed=0)
    assert opened(twin)[1].readstat_variable_types == opened(real)[1].readstat_variable_types
    assert set(pd.read_stata(twin)["ward"]) == {"north", "south"}
    read = pl.from_pandas(pd.read_stata(twin, convert_categoricals=False))
    assert read.rows() == model.sample(seed=0).rows()


def test_a_stata_column_widens_only_if_its_values_outgrow_it(saved):
    values = {
        "fits": [100, -127, "b"],
        "high": [101, 0, 0],
        "low": [-128, 0, 0],
        "half": [0.5, 0, 0],
    }
    path = saved(
        ".dta", {k: v * 100 for k, v in values.items()}, missing_user_values={"fits": ["b"]}
    )
    narrow_types(path, ["int8"] * 4 + [""], ROWS)
    frame, about = opened(path, user_missing=True)
    assert frame[:3].drop(columns="x").to_dict("list") == values
    assert [one == "int8" for one in about.readstat_variable_types.values()] == [1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("suffix", "display", "first", "step", "code", "key"),
    [
        (".sav", "DATE11", 13_797_216_000, 86400, -9.0, "missing_ranges"),
        (".sav", "TIME8", 0, 60, -9.0, "missing_ranges"),
        (".dta", "%td", 21_915, 1, "a", "missing_user_values"),
    ],
)
def test_codes_among_dates_and_the_files_label_come_back(
    saved, tmp_path, rng, suffix, display, first, step, code, key
):
    dates = (first + step * rng.integers(0, 300, ROWS - 90).astype(float)).tolist()
    about = {key: {"on": [code]}, "variable_value_labels": {"on": {code: "refused"}}}
    cells = {"on": pd.Series([*dates, *[code] * 60, *[np.nan] * 30])}
    real = saved(suffix, cells, variable_format={"on": display}, file_label="Wave 2", **about)
    expected = [None if pd.isna(cell) else cell for cell in opened(real)[0]["on"]]
    assert tabletwin.read(real)["on"].to_list() == expected
    model, path = tabletwin.fit(real, "copula"), tmp_path / f"twin{suffix}"
    model.save(tmp_path / "model.twin")
    tabletwin.load(tmp_path / "model.twin").write(path, 1000, 0)
    how = {"user_missing": True, "disable_datetime_conversion": True}
    (_, before), (twin, after) = opened(real, **how), opened(path, **how)
    for what in (key, "variable_value_labels", "original_variable_types", "file_label"):
        assert getattr(after, what) == getattr(before, what)
    is_code = twin["on"] == code
    assert [is_code.mean(), twin["on"].isna().mean()] == pytest.approx([0.2, 0.1], abs=0.04)
    assert twin["on"][~is_code].dropna().between(min(dates), max(dates)).all()


def test_a_header_that_claims_more_rows_than_fit_is_refused_unread(saved):
    path = saved(".dta", {name: np.zeros(ROWS) for name in "abcdefghi"})
    claimed = np.array([ROWS, ROWS * 20], "<u8")
    path.write_bytes(path.read_bytes().replace(*(b"<N>" + one.tobytes() for one in claimed)))
    with pytest.raises(EOFError):
        read_cells(path, "dta", None)
