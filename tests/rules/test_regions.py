import json

import numpy as np
from rules.rule_tables import encoded, noise

from tabletwin.rules.enforcement import Enforcer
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
    linked = {f"x{n}": base + rng.normal(0, 0.3, 2 * ROWS) for n in range(5)}
    table = encoded(**noise(2 * ROWS, rng), **linked)
    for rows in (100, ROWS):
        real, fresh = table.take(slice(rows)), table.take(slice(ROWS, None))
        assert Enforcer.plan(real, ()).avoiding(real, fresh).broken(fresh).mean() < 0.005


def test_a_generator_that_mostly_strays_is_left_as_it_is(rng):
    x = rng.normal(size=ROWS)
    real = encoded(x=x, y=x + rng.normal(0, 0.05, ROWS))
    drawn = Encoded(real.features, rng.permuted(real.values, axis=0))
    assert Enforcer.plan(real, ()).avoiding(real, drawn).rules == ()
