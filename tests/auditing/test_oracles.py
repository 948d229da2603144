"""Our values beside SciPy's, and those that dython and SDMetrics recorded."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from auditing import peer_values
from auditing.audit_tables import audited, figure
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA

from tabletwin.auditing.evidence.tails import far_limit
from tabletwin.auditing.fidelity.clusters import elbow
from tabletwin.auditing.fidelity.embedding import principal_components
from tabletwin.auditing.fidelity.structure import train_encoder
from tabletwin.auditing.run import gather_evidence
from tabletwin.auditing.utility.effects import Effects, terms_of
from tabletwin.privacy.features import learn_features
from tabletwin.privacy.intake import load_table
from tabletwin.ranking.order import weighted_tau
from tabletwin.stats import associations, divergences, significance
from tabletwin.stats.neighbours import Index
from tabletwin.tables.encoded import encode

PEERS = json.loads(Path(__file__).with_name("peer_values.json").read_text())
FRAMES = [pl.DataFrame(peer_values.table(seed)) for seed in (0, 1)]
FEATURES = learn_features(load_table(FRAMES[0]))
REAL, OTHER = (encode(frame, FEATURES) for frame in FRAMES)
seeds = st.integers(0, 2**32 - 1)


def test_associations_equal_dythons():
    found = associations.matrix(REAL.values, REAL.is_categorical)
    names = ("U(colour | size)", "U(size | colour)", "eta(colour, length)", "eta(size, mass)")
    assert found[[0, 1, 0, 3], [1, 0, 2, 1]] == pytest.approx([PEERS[name] for name in names])
    change = abs(found[2, 3] - associations.matrix(OTHER.values, OTHER.is_categorical)[2, 3])
    assert 1 - change / 2 == pytest.approx(PEERS["CorrelationSimilarity"])


def column_measures(table, name):
    (measures,) = table["checks"]["columns"]["sheets"]
    (row,) = (row for row in measures["rows"] if row[0] == name)
    return dict(zip(measures["header"], row, strict=True))


def test_column_and_pair_measures_equal_sdmetrics():
    mass = column_measures(audited(FRAMES[1], "columns", FRAMES[0], None), "mass")
    assert 1 - mass["Kolmogorov-Smirnov"] == pytest.approx(PEERS["KSComplement"])
    real, other = (frame.select(peer_values.LABELS) for frame in FRAMES)
    table = audited(other, "columns,associations", real, None)
    size = column_measures(table, "size")
    assert 1 - size["total variation"] == pytest.approx(PEERS["TVComplement"], abs=1e-6)
    pairs = figure(table, "pair-total-variation")["value"]
    assert 1 - pairs == pytest.approx(PEERS["ContingencySimilarity"])


def test_nearest_rows_equal_sdmetrics_dcr():
    scale = np.where(REAL.is_categorical, 1, np.ptp(REAL.values, axis=0))
    nearest = Index(REAL.values / scale).search(OTHER.values[:12] / scale, 1).nearest
    assert nearest / 4 == pytest.approx(PEERS["DCR"], abs=1e-6)


@given(seeds)
def test_divergences_take_counts(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(20, 200, (2, rng.integers(2, 12)))
    assert divergences.kl(a, b) == pytest.approx(stats.entropy(a, b))
    assert divergences.jensen_shannon(a, 3 * a) == pytest.approx(0, abs=1e-6)
    assert divergences.jensen_shannon(np.r_[a, 0], np.r_[0 * a, 1]) == pytest.approx(1)
    assert divergences.cosine(a, b) == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))
    b = rng.permutation(a)
    assert significance.homogeneity(a, b) == pytest.approx(
        stats.chi2_contingency([a, b], correction=False).pvalue
    )


@given(seeds)
def test_what_spares_the_import_of_scipy_stats_equals_it(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 30)).round(rng.integers(3))
    assert weighted_tau(a, b) == pytest.approx(stats.weightedtau(a, b).statistic)
    expected = (
        stats.ks_2samp(a, b[:20], method="asymp").statistic,
        stats.wasserstein_distance(a, b[:20]),
    )
    assert divergences.distribution_gaps(a, b[:20]) == pytest.approx(expected)
    hits, others = rng.integers(5), rng.integers(31)
    fisher = significance.Rate(hits, 4).exactly_above(significance.Rate(others, 30))
    assert fisher == pytest.approx(
        stats.hypergeom.sf([hits - 1, hits], 34, hits + others, 4).mean()
    )


@pytest.mark.parametrize("shape", [(50, 6), (6, 50)])
def test_principal_components_equal_scikit_learns(shape):
    fitted, other = np.random.default_rng(0).normal(size=(2, *shape))
    expected = np.abs(PCA(3).fit(fitted).transform(other))
    assert np.abs(principal_components(3, fitted, other)[1]) == pytest.approx(expected)


def test_kl_is_finite_where_a_cell_is_empty():
    assert divergences.kl(np.array([9, 1, 0]), np.array([10, 0, 0])) == pytest.approx(
        stats.entropy([9.5, 1.5], [10.5, 0.5])
    )


@given(st.integers(1, 50), st.integers(0, 50), st.floats(0.05, 0.95))
def test_the_mid_p_equals_scipys(hits, misses, chance):
    law = stats.binom(hits + misses, chance)
    assert significance.binomial_above(hits, misses, chance) == pytest.approx(
        law.sf(hits) + law.pmf(hits) / 2
    )


@given(seeds)
def test_pearson_uses_each_pairs_own_rows(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 3)) + 1e9
    values[rng.random(values.shape) < 0.2] = np.nan
    both = values[~np.isnan(values[:, :2]).any(1)]
    assert associations.pearson(values)[0, 1] == pytest.approx(
        stats.pearsonr(*both.T[:2]).statistic, abs=1e-6
    )


@given(seeds, st.integers(1, 700), st.integers(1, 9))
def test_the_search_is_exact_and_passes_over_a_querys_own_rows(seed, rows, width):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, width)).round(rng.integers(0, 3))
    owners = rng.integers(0, 40, rows)
    apart = np.minimum(np.abs(points[:50, None] - points), 1).sum(2)
    apart[owners[:50, None] == owners] = np.inf
    expected = np.sort(np.pad(apart, ((0, 0), (0, 3)), constant_values=np.inf))[:, :3]
    near = Index(points, owners).search(points[:50], 3, owners[:50])
    assert near.distances == pytest.approx(expected, abs=1e-4)
    is_found = np.isfinite(expected)
    assert np.take_along_axis(apart, near.rows, 1)[is_found] == pytest.approx(
        expected[is_found], abs=1e-4
    )


def test_the_autoencoder_follows_a_curve_that_no_line_can():
    rng = np.random.default_rng(0)
    along = rng.uniform(-2, 2, 1000)
    rows = np.c_[np.sin(along), np.cos(along)]
    code = train_encoder(rows, 1, rng)(rows)[:, 0]
    assert abs(stats.spearmanr(code, along).statistic) > 0.999


def test_the_elbow_is_where_the_curve_bends():
    assert elbow(np.array([10, 7, 4, 1.2, 1.1, 1.0, 0.9, 0.8])) == 4


def test_effects_equal_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 4000))
    frame = pl.DataFrame({"a": a, "b": a + b, "c": c, "y": 2 * a - c + rng.normal(size=4000) * 3})
    table = load_table(frame)
    (evidence,) = gather_evidence(table, [table], None, "y", 0)
    *terms, outcome = (terms_of(evidence, name)[0] for name in frame.columns)
    effects = Effects.of(evidence, outcome, terms)
    values = stats.zscore(evidence.real.protected.values)
    fits = [sm.OLS(values[:, 3], sm.add_constant(values[:, j])).fit() for j in (0, 1, 2, slice(3))]
    estimates = [np.c_[fit.params, fit.bse][1:] for fit in fits]
    for term in effects.terms[6:]:
        product, others = values[:, [term.column, term.partner]].prod(1), fits[-1].model.exog
        fit = sm.OLS(values[:, 3], np.c_[others, product]).fit()
        estimates.append(
            np.c_[fit.params, fit.bse][-1:] * sm.OLS(product, others).fit().resid.std()
        )
    slopes, errors = np.vstack(estimates).T
    assert len(slopes) == 12 and effects.compared.real == pytest.approx(slopes)
    assert effects.compared.real_errors == pytest.approx(errors, rel=0.1)


def test_a_wild_limit_is_passed_about_as_rarely_as_asked():
    rng = np.random.default_rng(0)
    for draw in (rng.normal, rng.lognormal, rng.standard_cauchy):
        beyond = [(draw(size=500) > far_limit(draw(size=500), 0.05)).sum() for _ in range(300)]
        assert np.mean(beyond) < 0.1
    assert far_limit(rng.normal(size=500), 0.05) < 10
