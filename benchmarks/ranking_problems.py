"""Simulated problems whose relevant columns are known, for the ranking's benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.datasets import load_iris, make_classification, make_friedman1

MADELON = {
    f"V{number}"
    for number in (
        *(29, 49, 65, 106, 129, 154, 242, 282, 319, 337),
        *(339, 379, 434, 443, 452, 454, 456, 473, 476, 494),
    )
}


@dataclass(frozen=True)
class Planted:
    """A table with the target "y"."""

    frame: pl.DataFrame
    relevant: list[str]


def planted(columns: list, y: np.ndarray, relevant: int, rng: np.random.Generator) -> Planted:
    """The first columns are the relevant ones. Names, columns and rows are shuffled."""
    names = [f"x{number:04}" for number in rng.permutation(len(columns))]
    frame = pl.DataFrame(dict(zip(names, columns, strict=True))).select(sorted(names))
    return Planted(frame.with_columns(y=y)[rng.permutation(len(y))], names[:relevant])


def informative(rows: int, width: int, relevant: int, seed: int) -> Planted:
    values, y = make_classification(
        rows, width, n_informative=relevant, n_redundant=0, shuffle=False, random_state=seed
    )
    return planted(list(values.T), y, relevant, np.random.default_rng(seed))


def noisy_iris(seed: int) -> Planted:
    rng, (values, y) = np.random.default_rng(seed), load_iris(return_X_y=True)
    return planted([*values.T, *rng.normal(size=(20, len(y)))], y, 4, rng)


def friedman(seed: int) -> Planted:
    values, y = make_friedman1(500, 100, noise=1, random_state=seed)
    return planted(list(values.T), y, 5, np.random.default_rng(seed))


def formula(
    rows: int, width: int, relevant: int, target: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Callable[[int], Planted]:
    """`target` takes normal columns x[column, row], and one more as an error."""

    def make(seed: int) -> Planted:
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(width, rows))
        return planted(list(x), target(x, rng.normal(size=rows)), relevant, rng)

    return make


def mixed_noise(rows: int, rng: np.random.Generator) -> list:
    """Categories from few to many, and numbers that are plain, skewed or incomplete."""
    categories = [
        [f"k{k}" for k in rng.integers(size, size=rows)] for size in (2, 3, 6, 10, 30, 100)
    ]
    incomplete = np.where(rng.random((3, rows)) < 0.3, np.nan, rng.normal(size=(3, rows)))
    return [*categories, *rng.normal(size=(4, rows)), *rng.lognormal(size=(3, rows)), *incomplete]


def mixed(seed: int) -> Planted:
    rng, rows = np.random.default_rng(seed), 3000
    x, flag, group = rng.normal(size=(3, rows)), rng.random(rows) < 0.5, rng.integers(12, size=rows)
    risk = [1, 0.5, 0.35] @ x + 0.7 * flag + rng.normal(0, 0.6, 12)[group] + rng.logistic(size=rows)
    incomplete = np.where(rng.random(rows) < 0.3, np.nan, x[2])
    causes = [x[0], np.exp(x[1]), incomplete, flag, [f"k{k}" for k in group]]
    return planted([*causes, *mixed_noise(rows, rng)], risk > 2.8, 5, rng)
