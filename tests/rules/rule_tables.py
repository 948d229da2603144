"""Small tables with planted rules, and the worst generator there is, for the tests of rules."""

import numpy as np
import polars as pl

from tabletwin.privacy.features import encode_real
from tabletwin.privacy.intake import load_table
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.discovery import discover
from tabletwin.rules.enforcement import Enforcer
from tabletwin.rules.kinds.declared import declared
from tabletwin.tables.encoded import Encoded

DAY = 86_400
START = np.datetime64("2021-01-01")


def encoded(frame=None, entity=None, **columns):
    frame = pl.DataFrame(columns, nan_to_null=True) if frame is None else frame
    return encode_real(load_table(frame, entity=entity))


def with_missing(values, share, rng):
    return np.where(rng.random(len(values)) < share, np.nan, values)


def noise(rows, rng):
    """Independent columns of every awkward kind."""
    columns = {}
    for copy in "ab":
        columns |= {
            f"normal_{copy}": rng.normal(size=rows),
            f"money_{copy}": rng.lognormal(5, 1.5, rows).round(2),
            f"zeros_{copy}": (rng.random(rows) < 0.07) * rng.integers(1, 900, rows),
            f"count_{copy}": rng.poisson(1.2, rows),
            f"flag_{copy}": rng.random(rows) < 0.05,
            f"coin_{copy}": rng.integers(2, size=rows),
            f"skewed_{copy}": rng.choice(["x", "y", "z"], rows, p=[0.96, 0.03, 0.01]),
            f"many_{copy}": rng.choice([f"kind {n}" for n in range(25)], rows),
            f"sparse_{copy}": with_missing(rng.normal(50, 9, rows).round(), 0.7, rng),
            f"incomplete_{copy}": with_missing(rng.random(rows).round(3), 0.05, rng),
            f"day_{copy}": START + rng.integers(700, size=rows),
        }
    return columns


def plan(table, *texts):
    return Enforcer.plan(table, (*declared(texts, table.features), *discover(table, pairings=True)))


def shuffled(reduced, seed=0):
    """Keep each column's distribution, less its extremes, and lose every dependence."""
    values = np.random.default_rng(seed).permuted(reduced.values, axis=0)
    for feature, column in zip(reduced.features, values.T, strict=True):
        if not feature.is_categorical:
            np.clip(column, *RealNumbers.of(feature, column, reduced.people).bounds, out=column)
    return Encoded(reduced.features, values)


def twin(table, *texts):
    """Return enforced rows as canonical columns, and the share that had to be drawn again."""
    enforcer = plan(table, *texts)
    full = enforcer.restore(shuffled(enforcer.reduce(table)))
    broken = enforcer.broken(full)
    return full.take(np.flatnonzero(~broken)).decode(), broken.mean()
