"""Read, fit, save, load, sample, write and read again, on tables of every kind of column."""

import datetime as dt

import numpy as np
import polars as pl
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tabletwin
from tabletwin.privacy.intake import load_table

ROWS = 200
WORDS = ["slept", "badly", "pain", "after", "lunch", "asked", "for", "water", "again", "today"]
COLUMNS = {
    "price": lambda rng: rng.lognormal(3, 1, ROWS).round(2),
    "signal": lambda rng: rng.normal(size=ROWS),
    "age": lambda rng: rng.integers(18, 90, ROWS),
    "constant": lambda rng: [7.5] * ROWS,
    "empty": lambda rng: pl.Series([None] * ROWS, dtype=pl.String),
    "grade": lambda rng: rng.integers(1, 4, ROWS),
    "zip": lambda rng: rng.choice(["00501", "02134", "10001"], ROWS),
    "answer": lambda rng: rng.choice(["None", "NA", "?", "=1+1", "caf\u00e9, cr\u00e8me"], ROWS),
    "flag": lambda rng: rng.random(ROWS) < 0.4,
    "smoker": lambda rng: rng.choice(["Yes", "No"], ROWS),
    "day": lambda rng: [
        dt.date(2020, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(900, size=ROWS)
    ],
    "month": lambda rng: [
        dt.date(2015 + n // 12, n % 12 + 1, 1) for n in rng.integers(99, size=ROWS)
    ],
    "moment": lambda rng: pl.from_epoch(
        pl.Series(rng.integers(10**9, 2 * 10**9, ROWS))
    ).dt.replace_time_zone("UTC"),
    "id": lambda rng: rng.permutation(ROWS) + 1000,
    "email": lambda rng: [f"user{n}@example.org" for n in range(ROWS)],
    "note": lambda rng: [" ".join(rng.choice(WORDS, 7)) for _ in range(ROWS)],
}


def described(table):
    return [(c.name, c.kind, c.role, c.step, c.period, c.missing > 0) for c in table.schema.columns]


@settings(max_examples=8)
@example(list(COLUMNS), {"price", "day", "flag", "grade", "email"}, ".csv", 0)
@given(
    st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=6, unique=True),
    st.sets(st.sampled_from(list(COLUMNS))),
    st.sampled_from([".csv", ".parquet", ".xlsx"]),
    st.integers(0, 1000),
)
def test_a_twin_has_the_schema_of_its_table(tmp_path_factory, names, incomplete, suffix, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("trip")
    columns = [pl.Series(name, COLUMNS[name](rng)) for name in names]
    frame = pl.DataFrame(
        [
            c.set(pl.Series(rng.random(ROWS) < 0.2), None) if c.name in incomplete else c
            for c in columns
        ]
    ).with_columns(level=rng.integers(100, 200, ROWS))
    real, twin = folder / "real.parquet", folder / f"twin{suffix}"
    frame.write_parquet(real)
    tabletwin.fit(real, seed=seed).save(folder / "model.twin")
    tabletwin.load(folder / "model.twin").write(twin, seed=seed)
    assert described(load_table(twin)) == described(load_table(real))
    [result] = tabletwin.audit(real, twin).to_dict()["tables"]
    assert [name for name, check in result["checks"].items() if check["status"] == "broke"] == []
