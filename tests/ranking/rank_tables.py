"""Simulated tables whose relevant columns are known."""

import numpy as np
import polars as pl

import tabletwin


def numbers(values, y):
    return pl.DataFrame({f"x{j:03}": column for j, column in enumerate(values.T)} | {"y": y})


def categories(codes):
    return [f"k{code}" for code in codes]


def with_missing(values, share, rng):
    return pl.Series(values).set(pl.Series(rng.random(len(values)) < share), None)


def noise_columns(rows, rng):
    return {
        "a_normal": rng.normal(size=rows),
        "a_skewed": rng.lognormal(0, 2, rows),
        "a_few": categories(rng.integers(3, size=rows)),
        "a_many": categories(rng.integers(rows // 8, size=rows)),
    }


def scores(frame, by, **options):
    return {f["name"]: f["score"] for f in tabletwin.rank(frame, "y", by, **options).features}


def score_list(frame, by):
    return [score for _, score in sorted(scores(frame, by).items())]


def order(frame, by=None, **options):
    return list(scores(frame, by, **{"resamples": 0} | options))


def parity(rows, width, together, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, width))
    return numbers(values, (values[:, -together:].prod(1) > 0).astype(int))
