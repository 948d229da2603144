"""A Gaussian copula: every column is a rising function of one of several correlated normals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtr, ndtri

from tabletwin import progress
from tabletwin.stats.normal_scores import density, mean_scores
from tabletwin.synthesis.generators.base import Generator, State
from tabletwin.synthesis.generators.margins import Margins, stored
from tabletwin.tables.encoded import Encoded, Feature

_TERMS = 24
_HALVINGS = 12
_PAIRS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Copula(Generator):
    margins: Margins
    # Times independent normals, this gives a normal for each grid and then for each tally.
    loadings: np.ndarray

    @classmethod
    def fit(
        cls, table: Encoded, target: str | None, options: Any, rng: np.random.Generator
    ) -> Self:
        with progress.task("Fitting copula"):
            margins = Margins.learn(table)
            columns = [*margins.numbers(table), *margins.indices(table)]
            return cls(margins, _loadings(latent_correlations(columns)))

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        scores = self.loadings @ rng.standard_normal((self.loadings.shape[1], rows), np.float32)
        of_numbers, of_categories = np.split(scores, [len(self.margins.grids)])
        return self.margins.rows(self.margins.from_scores(of_numbers), ndtr(of_categories))

    def state(self) -> State:
        return State({}, self.margins.arrays() | {"loadings": self.loadings})

    @classmethod
    def restore(cls, features: tuple[Feature, ...], state: State) -> Self:
        margins = Margins.restore(features, state.arrays)
        width = len(margins.grids) + len(margins.tallies)
        loadings = stored(state.arrays, "loadings", np.float32, (width, width))
        if np.abs(loadings).max() > 1.001:
            raise ValueError("the copula's loadings are out of range")
        return cls(margins, loadings)


def latent_correlations(columns: list[np.ndarray]) -> np.ndarray:
    """Estimate the correlations of the normals behind columns with ties and missing values.

    Ties weaken the correlation of scores. By Mehler's formula the scores' covariance is a power
    series in the hidden correlation, which is solved for it pair by pair.
    """
    scores = np.array([mean_scores(column) for column in columns], dtype=np.float32)
    is_present = np.array([~np.isnan(column) for column in columns], dtype=np.float32)
    together = np.maximum(is_present @ is_present.T, 1)
    covariance = scores @ scores.T / together
    # Shrink what chance explains: with few rows, the raw matrix would span just the real rows.
    chance = np.outer(covariance.diagonal(), covariance.diagonal()) / together
    covariance *= 1 - chance / np.maximum(covariance**2, chance + 1e-30)

    series = np.array([_hermite_series(*pair) for pair in zip(columns, scores, strict=True)]).T
    correlations = np.eye(len(columns))
    pairs = np.argwhere(np.triu(covariance, 1))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        a, b = pairs[start : start + _PAIRS_AT_ONCE].T
        terms, wanted, found = series[:, a] * series[:, b], covariance[a, b], np.zeros(len(a))
        for halving in range(1, _HALVINGS + 1):
            found += np.sign(wanted - found * polyval(found, terms, tensor=False)) / 2**halving
        correlations[a, b] = correlations[b, a] = found
    return correlations


def _hermite_series(column: np.ndarray, scores: np.ndarray) -> list[float]:
    """Expand the staircase from a hidden normal to a column's scores in Hermite polynomials."""
    heights, counts = np.unique(scores[~np.isnan(column)], return_counts=True)
    cuts = ndtri(np.cumsum(counts)[:-1] / counts.sum())
    weights = np.diff(heights) * density(cuts)
    before, current, series = np.zeros(len(cuts)), np.ones(len(cuts)), []
    for degree in range(1, _TERMS + 1):
        series.append(weights @ current / np.sqrt(degree))
        before, current = current, (cuts * current - np.sqrt(degree - 1) * before) / np.sqrt(degree)
    return series


def _loadings(correlations: np.ndarray) -> np.ndarray:
    """Factor pairwise estimates, which need not agree, into a true correlation matrix's root."""
    variances, axes = np.linalg.eigh(correlations)
    loadings = axes * np.sqrt(variances.clip(0))
    return (loadings / np.linalg.norm(loadings, axis=1, keepdims=True)).astype(np.float32, "C")
