"""The proof of differential privacy, checked: a fit is replayed on a neighbouring table.

With every noisy answer frozen, all that is written must be the same to the byte, so it depends
on the rows through those answers alone. And each query must be within its stated sensitivity.
"""

import datetime as dt
import json
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import tabletwin

pytest.importorskip("opendp")

from tabletwin.privacy.differential import curator, description
from tabletwin.privacy.differential.accountant import Accountant
from tabletwin.tables.schema.domains import Domain

PEOPLE = 900
KINDS = {"id": "identifier", "ward": "category", "age": "number", "fee": "number"}
KINDS |= {"came": "datetime", "left": "datetime", "died": "boolean", "note": "text"}
SETTINGS = {"epsilon": 10, "target": "died", "entity": "id"}
SETTINGS["schema"] = {"columns": KINDS, "rules": ["left >= came"]}


def visits() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(PEOPLE), 1 + np.arange(PEOPLE) % 2)
    rows, age = len(people), rng.integers(20, 90, PEOPLE)[people]
    came = np.datetime64("2022-01-01") + rng.integers(0, 700, rows)
    return pl.DataFrame(
        {
            "id": [f"P{person}" for person in people],
            "ward": rng.choice(["East", "West", "North"], rows),
            "age": age,
            "fee": np.where(rng.random(rows) < 0.3, 0, rng.lognormal(age / 20, 0.3).round(2)),
            "came": came,
            "left": came + rng.integers(0, 9, rows),
            "died": rng.random(rows) < age / 150,
            "note": [f"seen in bed {bed}" for bed in rng.integers(0, 999, rows)],
        }
    )


def with_outsider(table: pl.DataFrame) -> pl.DataFrame:
    """One more person, early and last in the file, who is unlike the rest in every way."""
    cells = {"id": "odd key", "ward": "Zoë's own", "age": "1234.5678", "fee": "-$9,000,000.125"}
    cells |= {"came": "1901-02-03 04:05:06", "left": "never", "died": None, "note": None}
    rows = pl.DataFrame([cells] * 40, schema=dict.fromkeys(cells, pl.String))
    return pl.concat([table[:1].cast(pl.String), rows, table[1:].cast(pl.String), rows])


def assert_within(method: str, ours, theirs, sensitivity: int) -> None:
    if method == "frequent_keys":
        gaps = np.array([ours.get(key, 0) - theirs.get(key, 0) for key in ours | theirs])
        assert np.count_nonzero(gaps) <= sensitivity, "past its sensitivity"
    else:
        assert ours.shape == theirs.shape, "another query"
        gaps = ours - theirs
    norm = np.inf if method == "noisy_top" else 2
    assert np.linalg.norm(np.append(gaps, 0), norm) <= sensitivity, "past its sensitivity"


@contextmanager
def intercepting(handle):
    def intercepted(method):
        original = getattr(Accountant, method)

        def call(self, purpose, query, sensitivity, *cost):
            answer = original(self, purpose, query, sensitivity, *cost)
            return handle((method, purpose, sensitivity, *cost), query, answer)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for method in ("noisy_counts", "frequent_keys", "noisy_top"):
            patch.setattr(Accountant, method, intercepted(method))
        yield


def assert_replays(write, one, other, folder) -> list:
    tape = []

    def record(terms, query, answer):
        tape.append((terms, query, answer.copy()))
        return answer

    def replay(terms, query, _):
        recorded, theirs, answer = next(turns, (None,) * 3)
        assert terms == recorded, "another query"
        assert_within(terms[0], query, theirs, terms[2])
        moved.append(not np.array_equal(query, theirs))
        return answer.copy()

    written, turns, moved = [], iter(tape), []
    for name, table, handle in (("one", one, record), ("other", other, replay)):
        (out := folder / name).mkdir()
        with intercepting(handle):
            write(table, out)
        files = (path for path in sorted(out.rglob("*")) if path.is_file())
        written.append({path.name: path.read_bytes() for path in files})
    assert next(turns, None) is None, "another query"
    assert any(moved), "the tables are the same"
    assert written[0].keys() == written[1].keys()
    assert [name for name in written[0] if written[0][name] != written[1][name]] == [], "bytes"
    return list(written[0])


def fit_and_draw(table, out, **settings):
    model = tabletwin.fit(table, **SETTINGS | settings)
    model.save(out / "model.twin")
    model.write(out / "rows.parquet", seed=0)


def test_the_folder_and_the_model_depend_on_the_noisy_answers_alone(tmp_path):
    one, other = tmp_path / "one.csv", tmp_path / "other.csv"
    visits().write_csv(one)
    with_outsider(visits()).write_csv(other, line_terminator="\r\n")

    def write(path, out):
        twin = tabletwin.synth(path, analysis="died ~ age + ward", **SETTINGS)
        twin.save(out / "twin", model=out / "model.twin")

    pytest.importorskip("formulaic")
    files = assert_replays(write, one, other, tmp_path)
    assert sorted(files) == ["datasheet.html", "guarantee.json", "model.twin", "synthetic.csv"]


def test_a_frames_types_and_levels_do_not_show_one_row(tmp_path):
    one = visits().to_pandas()
    other = one.reindex(range(len(one) + 1))
    other.loc[len(one), ["ward", "fee"]] = "Zoë's own", 1e12
    tables = [table.astype({"ward": "category"}) for table in (one, other)]
    assert list(tables[0].dtypes) != list(tables[1].dtypes)
    assert_replays(lambda table, out: fit_and_draw(table, out, entity="none"), *tables, tmp_path)


def write_workbook(names, rows, path):
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"default_date_format": "h:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([names, *rows]):
            sheet.write_row(number, 0, row[:-1])
            sheet.write(number, 3, row[-1], book.add_format({"num_format": "[h]:mm"}))
    return path


def write_json_lines(names, rows, path):
    lines = (json.dumps(dict(zip(names, row, strict=True)), default=str) for row in rows)
    path.write_text("\n".join(lines))
    return path


def write_sqlite(names, rows, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE t (died BOOLEAN, code, at TIME, stay)")
        cells = (
            (died, code, f"{at}".removesuffix(":00"), f"{stay}") for died, code, at, stay in rows
        )
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", cells)
    return path


def as_objects(names, rows, _):
    import pandas as pd

    return pd.DataFrame(rows, columns=names, dtype=object)


def write_spss(names, rows, path):
    frame = pl.DataFrame({"died": [7.0 if row[0] == "unsure" else row[0] * 1.0 for row in rows]})
    frame = frame.with_columns(code=1, at=pl.col("died") * 5e4, stay=pl.col("died") * 6e4)
    formats = {"at": "TIME8", "stay": "DTIME13"}
    pytest.importorskip("pyreadstat").write_sav(frame, str(path), variable_format=formats)
    return path


def write_spaced(names, rows, path):
    lines = [f'{died}, "a ""b""", {at}, {stay.seconds}' for died, _, at, stay in rows]
    path.write_text(
        "\n".join([", ".join(names), *lines]).replace(
            'e, "a ""b""", 2020-01-02 03:04:00, 0', "e, a"
        )
    )
    return path


def write_blanks(names, rows, path):
    """The odd row makes words the majority of a column in which some cells are one space."""
    codes = ("z" if row[0] == "unsure" else "a1 "[row[1] % 3] for row in rows)
    path.write_text("\n".join([",".join(names), *(f"yes,{code},09:30,5" for code in codes)]))
    return path


@pytest.mark.parametrize(
    ("write", "suffix"),
    [
        (write_workbook, "xlsx"),
        (write_json_lines, "jsonl"),
        (write_sqlite, "db"),
        (write_spss, "sav"),
        (write_spaced, "csv"),
        (write_blanks, "csv"),
        (as_objects, ""),
    ],
)
def test_one_odd_row_does_not_change_how_the_others_are_read(write, suffix, tmp_path, monkeypatch):
    """Each odd cell would give its column another type in the ordinary reading."""
    kinds = {"died": "category", "code": "category", "at": "datetime", "stay": "number"}
    if write in (write_sqlite, write_json_lines):
        kinds["stay"] = "category"
    if write is write_spss:
        kinds["at"] = "category"
    rows = [
        (n % 2 == 0, 2**53 + 1 + n % 3, dt.time(n % 24, 30), dt.timedelta(minutes=n))
        for n in range(60)
    ]
    odd = ("unsure", 0.5, dt.datetime(2020, 1, 2, 3, 4), dt.timedelta(days=3))
    read = []

    def look(self, cells, *_):
        read.append(cells)
        raise InterruptedError

    monkeypatch.setattr(curator.Curator, "__init__", look)
    for name, more in (("one", []), ("other", [odd])):
        source = write(list(kinds), more + rows, tmp_path / f"{name}.{suffix}")
        with pytest.raises(InterruptedError):
            tabletwin.fit(source, epsilon=1, entity="none", schema={"columns": kinds})
    assert read[0].drop("code").null_count().sum_horizontal().item() == 0
    assert read[1][1:].equals(read[0])


def test_a_missing_key_or_a_lone_censored_result_stays_within_the_sensitivity(tmp_path):
    table = visits().select(
        "age",
        id=pl.when(pl.col("age") > 25).then("id").otherwise(pl.lit("NA")),
        fee=pl.when(pl.col("fee") > 0).then(pl.col("fee").cast(str)).otherwise(pl.lit("<0.5")),
    )
    rows = {"age": [30] * 41, "id": ["NA"] * 40 + ["P-1"], "fee": [">123.456"] * 41}
    settings = {"target": None, "schema": {"columns": {"age": "number", "fee": "number"}}}
    tables = table, pl.concat([pl.DataFrame(rows), table])
    counted, count = [], Accountant.noisy_counts

    def spy(self, purpose, counts, *terms):
        counted.append(counts.sum())
        return count(self, purpose, counts, *terms)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Accountant, "noisy_counts", spy)
        assert_replays(lambda one, out: fit_and_draw(one, out, **settings), *tables, tmp_path)
    assert counted[0] == tables[0]["id"].n_unique() - 1, "NA is counted as a person"


def bound_from_the_data(patch):
    describe = description.PublicDescription.of

    def leaky(table, *rest):
        return replace(describe(table, *rest), domains={"age": Domain(0, table.frame["age"].max())})

    patch.setattr(description.PublicDescription, "of", leaky)


def true_count_in_a_column(patch):
    allowed = description._public

    def leaky(column, declared):
        return replace(allowed(column, declared), reason=f"{column.missing} missing")

    patch.setattr(description, "_public", leaky)


def no_cap(patch):
    patch.setattr(curator.Curator, "_capped", lambda _, cells, entity: cells)


@pytest.mark.parametrize(
    ("plant", "sign"),
    [
        (bound_from_the_data, "another query|past its sensitivity"),
        (true_count_in_a_column, "bytes"),
        (no_cap, "past its sensitivity"),
    ],
)
def test_a_planted_leak_fails_the_replay(plant, sign, monkeypatch, tmp_path):
    plant(monkeypatch)
    kinds = {"id": "identifier", "age": "number", "died": "category"}
    tables = (table.select(kinds.keys()) for table in (visits(), with_outsider(visits())))
    with pytest.raises(AssertionError, match=sign):
        assert_replays(
            lambda table, out: fit_and_draw(table, out, schema={"columns": kinds}),
            *tables,
            tmp_path,
        )
