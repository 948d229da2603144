"""The private generator's arithmetic, against brute force. None of it needs noise."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import logsumexp

pytest.importorskip("opendp")

from tabletwin.privacy.differential.curator import NoisyCounts
from tabletwin.privacy.differential.marginals import Marginals, Variables
from tabletwin.synthesis.generators.private.estimation import Estimator
from tabletwin.synthesis.generators.private.junction_tree import JunctionTree
from tabletwin.synthesis.generators.private.margin import MeasuredMargin, with_long_tail

SIZES = (6, 4, 2, 3, 2)
# Columns 0 and 1 have coarser variables too.
VARIABLES = Variables(
    (0, 0, 0, 1, 1, 2, 3, 4),
    (np.arange(6), np.arange(6) // 2, np.arange(6) // 4, np.arange(4), np.arange(4) // 3,
     *map(np.arange, SIZES[2:])),
)  # fmt: skip
STATES = np.array(list(product(*map(range, SIZES)))).T


def cells(clique, bins):
    values = [VARIABLES.groups[v][bins[VARIABLES.columns[v]]] for v in clique]
    return np.ravel_multi_index(values, VARIABLES.shape(clique))


def random_model(seed):
    rng = np.random.default_rng(seed)
    cliques = [(own[0],) for own in VARIABLES.of_column]
    for _ in range(seed + 1):
        columns = np.sort(rng.choice(len(SIZES), rng.integers(2, 4), replace=False))
        cliques.append(tuple(int(rng.choice(VARIABLES.of_column[c])) for c in columns))
    weights = [rng.normal(size=VARIABLES.cells(clique)) for clique in cliques]
    logs = sum(own[cells(clique, STATES)] for clique, own in zip(cliques, weights, strict=True))
    return cliques, np.concatenate(weights), logs


@pytest.mark.parametrize("seed", range(8))
def test_inference_agrees_with_summing_over_every_state(seed):
    cliques, weights, logs = random_model(seed)
    log_total, shares = JunctionTree(VARIABLES, cliques).infer(weights)
    chances = np.exp(logs - logsumexp(logs))
    assert log_total == pytest.approx(logsumexp(logs))
    assert shares == pytest.approx(
        np.concatenate([np.bincount(cells(clique, STATES), chances) for clique in cliques])
    )


@pytest.mark.parametrize("seed", [1, 4, 7])
def test_drawn_rows_follow_the_model_and_pairs_have_less_noise_than_a_sample(seed):
    cliques, weights, logs = random_model(seed)
    rows, rng = 40_000, np.random.default_rng(0)
    bins = JunctionTree(VARIABLES, cliques).network(weights).draw(rows, rng)
    due = rows * np.exp(logs - logsumexp(logs))

    def chi_squared(clique):
        expected = np.bincount(cells(clique, STATES), due)
        seen = np.bincount(cells(clique, bins), minlength=len(expected))
        return np.mean((seen - expected) ** 2 / (expected + 1))

    assert chi_squared((0, 3, 5, 6, 7)) < 2
    # Independent rows would give 1.
    assert chi_squared((0, 3)) < 0.6


def test_tables_are_counted_as_numpy_counts_them():
    bins = STATES[:, np.random.default_rng(0).integers(STATES.shape[1], size=500)].astype(np.uint8)
    cliques = [(0,), (1,), (0, 3), (2, 4), (1, 4, 6), (0, 3, 6), (5, 7)]
    marginals = Marginals(VARIABLES, cliques)
    for clique, counts in zip(cliques, marginals.split(marginals.count(bins)), strict=True):
        assert counts.tolist() == np.bincount(cells(clique, bins), minlength=len(counts)).tolist()


def test_only_a_long_tail_is_carried_past_the_last_cell_and_never_past_a_bound():
    edges = np.arange(100.0, 1101, 20)

    def carried(beyond, limit=np.inf):
        counts = -np.diff(10_000 * beyond, append=0)
        found, spread, _ = with_long_tail(edges, counts, np.ones(len(counts)), limit)
        assert spread.sum() == pytest.approx(10_000)
        return found[-1]

    pareto = (edges[:-1] / 100) ** -2.0
    assert carried(pareto) > 2500
    assert carried(pareto, limit=1500) == 1500
    assert carried(np.linspace(1, 0.02, 50)) == carried(np.exp(-(np.arange(50) ** 2) / 600)) == 1100


def test_tables_that_disagree_are_fitted_in_few_steps():
    rng, size = np.random.default_rng(0), 12
    margin = np.append(np.full(size, 2000.0), 0)
    column = MeasuredMargin.of(
        1.0, np.arange(size + 1.0), margin, 0 * margin + 900, is_ordered=True
    )
    estimator = Estimator([column] * 4)
    fine, coarse = zip(*(own[:2] for own in estimator.variables.of_column), strict=True)
    for clique in [*combinations(fine, 2), *combinations(coarse, 2)]:
        side = estimator.variables.sizes[clique[0]]
        truth = (0.5 * np.eye(side) + 0.5 / side).ravel() * 24_000 / side
        noisy = NoisyCounts(truth + rng.normal(0, 30, side**2), 30)
        estimator.add(clique, noisy, np.full(side**2, 24_000 / side**2))
    fitted = []
    for steps in (40, 200):
        estimator.fit(steps)
        fitted.append(np.concatenate([one.fitted for one in estimator.measurements]))
    assert np.abs(fitted[0] - fitted[1]).max() < 12
