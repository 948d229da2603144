"""The distribution of most entropy that comes as near to noisy marginals as their noise warrants.

The model is that of McKenna, Sheldon and Miklau (2019): one table of weights for each marginal.
Here the weights have a Gaussian prior that is smooth along ordered columns, and are found from
the dual problem, which is convex.
"""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from tabletwin.privacy.differential.curator import NoisyCounts
from tabletwin.privacy.differential.marginals import Clique, Variables
from tabletwin.synthesis.generators.private.junction_tree import JunctionTree
from tabletwin.synthesis.generators.private.margin import MeasuredMargin
from tabletwin.synthesis.generators.private.network import BayesianNetwork
from tabletwin.synthesis.generators.private.trends import Trend

# What empirical Bayes chooses a prior from. A length is a share of a column's bins.
_VARIANCES, _LENGTHS = np.geomspace(0.003, 3, 16), (1e-6, 0.2, 0.7)
# The share of a prior's variance that is not smooth.
_NUGGET = 0.01
# A column's own counts are all but matched.
_MARGIN_PENALTY = 0.3
# Empirical Bayes looks at small changes, and so understates the weights of large ones.
_PRIOR_WIDENING = 3.0
_SWEEPS = 4


@dataclass
class Measurement:
    clique: Clique
    counts: np.ndarray
    variances: np.ndarray
    # The prior's precision, scaled by the noise: the matrix of a quadratic penalty on the weights.
    penalty: np.ndarray
    # The model's counts, and its weights.
    fitted: np.ndarray
    weights: np.ndarray


class Estimator:
    """The first measurements are the columns' own histograms, in order."""

    def __init__(self, columns: list[MeasuredMargin]) -> None:
        levels = [(number, level) for number, one in enumerate(columns) for level in one.levels]
        self.variables, self.columns = Variables(*zip(*levels, strict=True)), columns
        self.measurements: list[Measurement] = []
        self.trends: list[Trend] = []
        for one, (finest, *_) in zip(columns, self.variables.of_column, strict=True):
            counts = np.bincount(one.margin.bins, one.margin.counts)
            penalty, logs = _MARGIN_PENALTY * np.eye(len(counts)), np.log(counts + 1)
            self.measurements.append(
                Measurement((finest,), counts, one.variances, penalty, counts, logs - logs.mean())
            )

    @property
    def cliques(self) -> list[Clique]:
        return [*(one.clique for one in self.measurements), *(one.clique for one in self.trends)]

    @property
    def rows(self) -> float:
        totals = np.array([(one.counts.sum(), one.variances.sum()) for one in self.measurements])
        return max(float(np.average(totals[:, 0], weights=1 / totals[:, 1])), 1.0)

    def add(self, clique: Clique, noisy: NoisyCounts, guess: np.ndarray) -> None:
        """Take the prior under which the counts' distance from the model's guess is likeliest."""
        counts, fitted = noisy.counts, (guess + noisy.counts.clip(0)) / 2
        # The real rows are a sample, so their counts have noise of their own.
        variances = noisy.scale**2 + 0.5 * fitted
        sizes, best = np.maximum(guess, fitted) + 1, (np.inf, np.empty(0))
        is_ordered = any(self.columns[self.variables.columns[v]].is_ordered for v in clique)
        for length in _LENGTHS if is_ordered else _LENGTHS[:1]:
            kernels = [self._kernel(variable, length) for variable in clique]
            signal = sizes / np.sqrt(variances)
            spectrum, basis = np.linalg.eigh(reduce(np.kron, kernels) * np.outer(signal, signal))
            spreads = 1 + _VARIANCES[:, None] * spectrum.clip(0)
            squares = ((counts - guess) / np.sqrt(variances) @ basis) ** 2
            deviances = (squares / spreads + np.log(spreads)).sum(axis=1)
            if deviances.min() < best[0]:
                variance = _PRIOR_WIDENING * _VARIANCES[deviances.argmin()]
                best = (
                    deviances.min(),
                    reduce(np.kron, [np.linalg.inv(k) for k in kernels]) / variance,
                )
        noise = np.sqrt(variances / sizes)
        penalty, flat = best[1] * np.outer(noise, noise), np.full(len(counts), noisy.scale**2)
        penalty = penalty @ self._interactions(clique, penalty)
        self.measurements.append(Measurement(clique, counts, flat, penalty, fitted, 0 * flat))

    def fit(self, iterations: int) -> BayesianNetwork:
        """Go on from the last fit's weights."""
        from scipy.optimize import minimize

        every, rows, margins = self.measurements, self.rows, self._margins()
        tree, ends = (
            JunctionTree(self.variables, self.cliques),
            np.cumsum([len(m.counts) for m in every]),
        )
        targets = np.concatenate([*margins, *self._reconciled(margins)])
        steps = _block_diagonal(list(map(self._steps, every)))
        penalty, back = _block_diagonal([one.penalty for one in every]), steps.T
        start = np.concatenate([one.weights for one in every])
        fixed = np.concatenate([[], *(trend.weights for trend in self.trends)])

        def infer(weights: np.ndarray) -> tuple[float, np.ndarray]:
            log_total, shares = tree.infer(np.append(weights, fixed))
            return log_total, shares[: len(weights)]

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = start + steps @ scaled
            (log_total, shares), pull = infer(weights), penalty @ weights
            value = rows * log_total + weights @ (pull / 2 - targets)
            return value, back @ (rows * shares - targets + pull)

        options = {"maxiter": iterations, "ftol": 0, "gtol": 0.02}
        found = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
        weights = start + steps @ found.x
        parts = (np.split(cells, ends[:-1]) for cells in (weights, rows * infer(weights)[1]))
        for one, own, fitted in zip(every, *parts, strict=True):
            one.weights, one.fitted = own, fitted
        return tree.network(np.append(weights, fixed))

    def _steps(self, one: Measurement) -> np.ndarray:
        """Coordinates for the search, in which a table's own curvature is about one.

        A column's main effect could be traded between all the tables that have the column, along
        a valley so flat that the search would never end. So only its histogram may change it.
        """
        curvature = np.diag(one.fitted + 1)
        steps = np.linalg.inv(np.linalg.cholesky(one.penalty + curvature).T)
        return self._interactions(one.clique, curvature) @ steps if one.clique[1:] else steps

    def _interactions(self, clique: Clique, metric: np.ndarray) -> np.ndarray:
        """The projection that takes the main effects out of a table's weights."""
        shape = self.variables.shape(clique)
        values = np.indices(shape).reshape(len(shape), -1)
        effects = np.hstack(
            [
                np.eye(size)[own, axis > 0 :]
                for axis, (size, own) in enumerate(zip(shape, values, strict=True))
            ]
        )
        weighted = effects.T @ metric
        return np.eye(len(metric)) - effects @ np.linalg.solve(weighted @ effects, weighted)

    def _reconciled(self, margins: list[np.ndarray]) -> list[np.ndarray]:
        """Move the joint tables' counts, by least squares, until all that they share agrees."""
        joint = self.measurements[len(margins) :]
        tables = [one.counts.copy() for one in joint]
        overlaps = [
            (both, cells)
            for both in combinations(range(len(joint)), 2)
            if (cells := self._shared_cells(*(joint[n].clique for n in both)))
        ]
        for _ in range(_SWEEPS if overlaps else 1):
            for both, cells in overlaps:
                sums = [np.bincount(own, tables[n]) for n, own in zip(both, cells, strict=True)]
                spread = sum(
                    np.bincount(own, joint[n].variances) for n, own in zip(both, cells, strict=True)
                )
                for n, own, sign in zip(both, cells, (-1, 1), strict=True):
                    tables[n] += sign * joint[n].variances * ((sums[0] - sums[1]) / spread)[own]
            tables = [
                self._with_margins(one, table, margins)
                for one, table in zip(joint, tables, strict=True)
            ]
        return tables

    def _shared_cells(self, *cliques: Clique) -> list[np.ndarray]:
        """If two tables share several columns, each one's cells in the table of those."""
        variables = self.variables
        first, second = ({variables.columns[v]: v for v in clique} for clique in cliques)
        shared = [max(first[column], second[column]) for column in first if column in second]
        return [variables.cells_in(clique, shared) for clique in cliques if len(shared) > 1]

    def _kernel(self, variable: int, length: float) -> np.ndarray:
        """Matern's, by the groups' places among the column's bins. Missing values stand apart."""
        column, groups = (
            self.columns[self.variables.columns[variable]],
            self.variables.groups[variable],
        )
        places = np.bincount(groups, np.arange(len(groups))) / np.bincount(groups) / len(groups)
        places[-1] += 100 * column.margin.has_missing
        apart = (
            np.sqrt(3) * np.abs(places[:, None] - places) / (length if column.is_ordered else 1e-6)
        )
        return (1 - _NUGGET) * (1 + apart) * np.exp(-apart) + _NUGGET * np.eye(len(places))

    def _margins(self) -> list[np.ndarray]:
        """Each column's counts, by weighted least squares over every table that has the column."""
        variables, rows = self.variables, self.rows
        sizes = variables.shape([own[0] for own in variables.of_column])
        normals, sums = [np.zeros((size, size)) for size in sizes], list(map(np.zeros, sizes))
        for one in self.measurements:
            for axis, variable in enumerate(one.clique):
                counts, variances = (
                    self._summed(one, x, axis) for x in (one.counts, one.variances)
                )
                groups, column = variables.groups[variable], variables.columns[variable]
                normals[column] += (groups[:, None] == groups) / variances[groups]
                sums[column] += (counts / variances)[groups]
        return [_on_simplex(np.linalg.solve(*two), rows) for two in zip(normals, sums, strict=True)]

    def _with_margins(
        self, one: Measurement, counts: np.ndarray, margins: list[np.ndarray]
    ) -> np.ndarray:
        """Tables that agree on their margins are fitted in far fewer steps."""
        variables = self.variables
        table = counts.reshape(variables.shape(one.clique)).copy()
        for axis, variable in enumerate(one.clique):
            due = np.bincount(variables.groups[variable], margins[variables.columns[variable]])
            lack = (due - self._summed(one, table, axis)) * len(due) / table.size
            np.moveaxis(table, axis, -1)[...] += lack
        return table.ravel()

    def _summed(self, one: Measurement, cells: np.ndarray, axis: int) -> np.ndarray:
        table = np.moveaxis(cells.reshape(self.variables.shape(one.clique)), axis, 0)
        return table.reshape(len(table), -1).sum(axis=1)


def _block_diagonal(blocks: list[np.ndarray]) -> Any:
    from scipy.sparse import block_diag, csr_array

    return block_diag(list(map(csr_array, blocks)), format="csr")


def _on_simplex(counts: np.ndarray, total: float) -> np.ndarray:
    """Return the nearest counts that are not negative and have this total."""
    falling = np.sort(counts)[::-1]
    shifts = (np.cumsum(falling) - total) / np.arange(1, len(counts) + 1)
    return np.maximum(counts - shifts[falling > shifts][-1], 0)
