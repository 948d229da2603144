"""Small simulated tables whose truth is known, and shortcuts for reading an audit."""

import numpy as np
import polars as pl

import tabletwin


def people(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows)
    sex = rng.choice(["female", "male"], rows)
    is_married = rng.random(rows) < 0.6
    height = rng.normal(165, 7, rows) + 12 * (sex == "male")
    base, bonus = rng.lognormal(10, 0.4, rows).round(), rng.exponential(2000, rows).round()
    risk = (age - 55) / 12 + (sex == "male")
    return pl.DataFrame(
        {
            "age": age,
            "sex": sex,
            "role": np.where(is_married, np.where(sex == "male", "husband", "wife"), "single"),
            "region": rng.choice(
                ["north", "south", "east", "isles"], rows, p=[0.4, 0.3, 0.26, 0.04]
            ),
            "height": height.round(1),
            "weight": (0.9 * height - 80 + rng.normal(0, 6, rows)).round(1),
            "base": base,
            "bonus": bonus,
            "pay": base + bonus,
            "ill": np.where(rng.logistic(size=rows) < risk, "yes", "no"),
        }
    )


REAL, HOLDOUT, FRESH = people(3000, 1), people(3000, 2), people(3000, 3)


def audited(synthetic, only=None, real=REAL, holdout=HOLDOUT, **options):
    return tabletwin.audit(real, synthetic, holdout, only=only, **options).to_dict()["tables"][0]


def found(table, code):
    return [finding for finding in table["findings"] if finding["code"] == code]


def figure(table, key):
    figures = (one for check in table["checks"].values() for one in check["figures"])
    return next(one for one in figures if one["id"] == key)


def changed(frame, rows, **values):
    """Give the first `rows` rows other values."""
    first = pl.int_range(pl.len()) < rows
    return frame.with_columns(
        pl.when(first).then(value).otherwise(name).alias(name) for name, value in values.items()
    )
