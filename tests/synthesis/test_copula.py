import numpy as np
import pytest
from scipy import stats

from tabletwin.stats.normal_scores import mean_scores, random_scores
from tabletwin.synthesis.generators.base import State
from tabletwin.synthesis.generators.copula import Copula, latent_correlations
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind


def fitted(*columns):
    features = tuple(
        Feature(f"c{j}", Kind.CATEGORY, categories=tuple("abcdefgh"))
        if column.dtype.kind == "i"
        else Feature(f"c{j}", Kind.NUMBER)
        for j, column in enumerate(columns)
    )
    table = Encoded(features, np.array(columns, dtype=float).T, np.arange(len(columns[0])))
    return features, Copula.fit(table, None, Copula.Options(), np.random.default_rng(0))


def test_scores_are_normal_despite_ties_and_missing_values():
    rng = np.random.default_rng(0)
    values = rng.choice([0, 1, 5, np.nan], 20_000, p=[0.6, 0.2, 0.1, 0.1])
    scores = random_scores(values, rng)
    assert stats.kstest(scores, "norm").pvalue > 0.01
    assert scores[values == 0].max() < scores[values == 1].min()
    assert mean_scores(values)[values == 1][0] == pytest.approx(
        scores[values == 1].mean(), abs=0.02
    )


def test_hidden_correlations_are_recovered_through_ties_and_missing_values():
    rng = np.random.default_rng(0)
    truth = np.array([[1, 0.8, -0.5], [0.8, 1, -0.3], [-0.5, -0.3, 1]])
    a, b, c = rng.multivariate_normal(np.zeros(3), truth, 30_000).T
    columns = [1.0 * (a > 1), np.maximum(b, 0), np.where(rng.random(len(c)) < 0.4, np.nan, c**3)]
    assert latent_correlations(columns) == pytest.approx(truth, abs=0.025)


def test_categories_and_missing_values_keep_their_dependence_on_a_number():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(5000)
    label = np.array([2, 0, 3, 1])[np.digitize(x, [-1, 0, 1])]
    _, copula = fitted(x, label, np.where(x > 0.5, np.nan, rng.random(5000)))
    x, label, gappy = copula.sample(5000, rng).T
    assert np.mean(label == np.array([2, 0, 3, 1])[np.digitize(x, [-1, 0, 1])]) > 0.85
    assert np.mean(np.isnan(gappy) == (x > 0.5)) > 0.9


def test_few_rows_and_many_columns_do_not_confine_draws_to_the_real_rows_span():
    rng = np.random.default_rng(0)
    real = rng.standard_normal((20, 300))
    drawn = fitted(*real.T)[1].sample(100, rng)
    inside = drawn @ np.linalg.svd(real, full_matrices=False)[2].T
    assert (inside**2).sum() / (drawn**2).sum() < 0.6


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("loadings", lambda array: array[:1]),
        ("loadings", lambda array: array * 1e30),
        ("grid.0", lambda array: array[:, ::-1]),
        ("grid.0", lambda array: array * np.nan),
        ("tally.1", lambda array: array + 100),
        ("tally.1", lambda array: array[:, :0]),
    ],
)
def test_a_damaged_state_is_refused(name, damage):
    features, copula = fitted(np.arange(100.0), np.arange(100) % 3)
    arrays = copula.state().arrays
    Copula.restore(features, State({}, arrays))
    with pytest.raises(ValueError):
        Copula.restore(features, State({}, arrays | {name: damage(arrays[name])}))
