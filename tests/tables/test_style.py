"""A column is written as most people's cells are, whatever a few people's cells look like."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.privacy.intake import load_table
from tabletwin.tables.writing import write_kept

ROWS = 600
rng = np.random.default_rng(0)
AMOUNTS = rng.integers(-9000, 90_000, ROWS).tolist()
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in rng.integers(900, size=ROWS).tolist()]
MAY_5 = dt.datetime(2020, 5, 5, tzinfo=dt.UTC).timestamp()


def numbers(layout):
    return [layout.format(amount) for amount in AMOUNTS]


def dates(layout):
    return [day.strftime(layout) for day in DAYS]


ODD_CELLS = [
    (numbers("{}"), "$45,600", 45_600),
    (numbers("{}"), "\u00a345600", 45_600),
    (numbers("{}"), "45,600.0", 45_600),
    (numbers("{}"), "45%", 45),
    (numbers("{}"), "45 kg", 45),
    (numbers("{}"), "(45)", -45),
    (numbers("{}"), "4.25", 4.25),
    (numbers("{}"), "4,25", 4.25),
    (numbers("{}"), "N/A", None),
    (numbers("{}.50"), "45", 45),
    (numbers("{:,}.50 USD"), "(45600)", -45_600),
    (dates("%Y-%m-%d"), "2020-05-05 00:00:07", MAY_5 + 7),
    (dates("%Y-%m-%d"), "2020-05-05T06:00:00+05:45", MAY_5 + 900),
    (dates("%Y-%m-%d"), "05/25/2020", MAY_5 + 20 * 86_400),
    (dates("%d/%m/%Y"), "5/5/2020", MAY_5),
    (dates("%d %b %Y"), "05 June 2020", MAY_5 + 31 * 86_400),
]


def saved(path, cells, **more):
    pl.DataFrame({"x": cells, "y": np.linspace(0, 1, len(cells)), **more}).write_csv(path)
    return path


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize(("cells", "odd", "value"), ODD_CELLS, ids=[odd for _, odd, _ in ODD_CELLS])
def test_a_few_odd_cells_are_read_and_change_no_style(tmp_path, cells, odd, value, rows):
    usual = load_table(saved(tmp_path / "t.csv", cells))
    table = load_table(saved(tmp_path / "t.csv", [*cells[:7], *[odd] * rows, *cells[7:]]))
    assert table.frame["x"][7] == value
    assert (table.origin, table.notes) == (usual.origin, usual.notes)


def test_one_persons_many_rows_do_not_outvote_the_others(tmp_path):
    cells = [*numbers("{}")[:100], *numbers("${:,}.00")[100:]]
    path = saved(tmp_path / "t.csv", cells, who=np.minimum(np.arange(ROWS), 100))
    form = load_table(path, entity="who").origin.by_name["x"]
    assert (form.numerals.is_plain, form.numerals.decimals, form.dtype) == (True, 0, "Int64")


def test_the_twin_has_the_style_of_the_majority(tmp_path):
    path = saved(tmp_path / "t.csv", [*numbers("{}")[:200], *numbers("{:,} kg")[200:]])
    tabletwin.fit(path, "copula").write(tmp_path / "twin.csv", 200)
    twin = pl.read_csv(tmp_path / "twin.csv")["x"]
    assert twin.str.contains(r"^-?\d{1,3}(,\d{3})? kg$").all()


def test_one_unit_does_not_make_amounts_of_keys(tmp_path):
    keys = [*map(str, rng.choice(np.arange(10**8, 10**9, 7919), ROWS, replace=False)), "$1234"]
    assert load_table(saved(tmp_path / "t.csv", keys)).schema["x"].kind == "identifier"


def test_a_tables_own_rows_keep_their_odd_cells(tmp_path):
    table = load_table(saved(tmp_path / "t.csv", ["$4.25", *numbers("{}")]))
    write_kept(table, lambda rows: np.ones(rows.height, bool), tmp_path / "kept.parquet")
    assert pl.read_parquet(tmp_path / "kept.parquet")["x"].to_list() == [4.25, *AMOUNTS]
