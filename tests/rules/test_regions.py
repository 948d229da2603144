import json

import numpy as np
from rules.rule_tables import encoded, noise

from tabletwin.rules.empty_cells import edge_cells, empty_cells
from tabletwin.rules.enforcement import Enforcer
from tabletwin.stats.pairs import Pairs
from tabletwin.tables.bins import Cells, Grid
from tabletwin.tables.encoded import Encoded

ROWS = 6000


def people(rng, strays=0.0):
    """No child is married, apart from this share of all rows."""
    age = rng.integers(90, size=ROWS)
    status = np.where(age < 30, 0, rng.integers(2, size=ROWS))
    status[np.flatnonzero(age < 30)[: int(strays * ROWS)]] = 1
    return encoded(age=age, status=status, height=rng.normal(size=ROWS))


def test_a_region_that_the_generator_strays_into_is_redrawn(rng):
    real, drawn = people(rng), people(rng, strays=0.02)
    enforcer = Enforcer.plan(real, ()).avoiding(real, drawn)
    (rule,) = enforcer.rules
    assert rule.columns == ("age", "status")
    assert Enforcer.from_dict(json.loads(json.dumps(enforcer.to_dict())), real.features) == enforcer
    later = people(rng, strays=0.02)
    is_stray = (later["age"] < 30) & (later["status"] == 1)
    assert not (enforcer.broken(later) & ~is_stray).any()
    assert enforcer.broken(later)[is_stray].mean() > 0.8


def test_a_perfect_generator_loses_next_to_no_rows(rng):
    base = rng.normal(size=2 * ROWS)
    correlated = {f"x{n}": base + rng.normal(0, 0.3, 2 * ROWS) for n in range(5)}
    table = encoded(**noise(2 * ROWS, rng), **correlated)
    for rows in (100, ROWS):
        real, fresh = table.take(slice(rows)), table.take(slice(ROWS, None))
        assert Enforcer.plan(real, ()).avoiding(real, fresh).broken(fresh).mean() < 0.005


def test_a_generator_that_mostly_strays_is_left_as_it_is(rng):
    x = rng.normal(size=ROWS)
    real = encoded(x=x, y=x + rng.normal(0, 0.05, ROWS))
    drawn = Encoded(real.features, rng.permuted(real.values, axis=0))
    assert Enforcer.plan(real, ()).avoiding(real, drawn).rules == ()


def test_of_too_many_regions_the_fullest_are_forbidden(rng):
    x, y = rng.integers(2, size=(2, ROWS)).astype(float)
    real, is_stray = encoded(a=x, b=x, c=y, d=y), rng.random((2, ROWS)) < [[0.2], [0.35]]
    drawn = encoded(a=x, b=abs(x - is_stray[0]), c=y, d=abs(y - is_stray[1]))
    assert [one.columns for one in Enforcer.plan(real, ()).avoiding(real, drawn).rules] == [
        ("c", "d")
    ]


def test_pooled_categories_and_unused_cells_are_never_empty():
    # Two categories, their pool and missing values, against two bins and missing values.
    grid = Grid((Cells(4), Cells.cut_at(np.array([0.0]))))
    pairs = Pairs(grid.sizes, np.array([0]), np.array([1]))
    counts = np.array([[900, 1, 0], [100, 900, 0], [0, 100, 0], [0, 0, 0]]).ravel()
    is_empty = empty_cells(pairs, grid, counts, pairs.independent(counts))
    assert np.flatnonzero(is_empty).tolist() == [1]


def test_only_ranges_of_a_number_have_edges():
    is_occupied = np.array([[0, 1, 0, 0], [0, 0, 0, 1]], dtype=bool)
    categories, bins_and_missing = np.zeros(2, dtype=bool), np.arange(4) < 3
    is_edge = edge_cells(is_occupied, [categories, bins_and_missing])
    assert np.argwhere(is_edge).tolist() == [[0, 0], [0, 2]]
