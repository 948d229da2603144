"""Each measure against another implementation, or against its definition written out plainly."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranking.rank_tables import categories, numbers, order, score_list, scores
from scipy import special, stats
from sklearn import feature_selection, metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from tabletwin.api.ranking import inconsistency
from tabletwin.privacy.intake import load_table
from tabletwin.ranking.measures import tree
from tabletwin.ranking.preparation import build_problem
from tabletwin.stats.information import net_information

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)) * [1, 5, 0.1, 1] + [0, -3, 100, 0]
LEVEL = X[:, 0] + 0.1 * X[:, 1] + RNG.normal(size=300)
TWO, THREE = (LEVEL > 0).astype(int), np.digitize(LEVEL, [-1, 0.5])


def folds_of(frame):
    return PredefinedSplit(build_problem(load_table(frame), "y", 0).problem.folds)


def from_counts(joint):
    cells = np.repeat(np.arange(joint.size), joint.ravel())
    x, y = np.divmod(cells, joint.shape[1])
    return pl.DataFrame({"x": categories(x), "y": categories(y)})


@pytest.mark.parametrize("y", [TWO, LEVEL])
@pytest.mark.parametrize(
    ("by", "oracle"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]
)
def test_correlations(by, oracle, y):
    assert score_list(numbers(X, y), by) == pytest.approx([abs(oracle(x, y)[0]) for x in X.T])


def test_cross_correlation_is_numpys_and_finds_a_lag():
    y = np.roll(X[:, 3], 7) + 0.1 * LEVEL
    expected = [np.abs(np.correlate(stats.zscore(x), stats.zscore(y), "full")).max() for x in X.T]
    assert score_list(numbers(X, y), "cross-correlation") == pytest.approx(np.divide(expected, 300))
    assert order(numbers(X, y), "cross-correlation")[0] == "x003"


def test_anova_fisher_score_and_correlation_ratio():
    frame, f = numbers(X, THREE), feature_selection.f_classif(X, THREE)[0]
    parts = [X[code == THREE] for code in range(3)]
    between = sum(len(part) * (part.mean(0) - X.mean(0)) ** 2 for part in parts)
    within = sum(len(part) * part.var(0) for part in parts)
    assert score_list(frame, "anova-f") == pytest.approx(f)
    assert score_list(frame, "fisher-score") == pytest.approx(between / within)
    assert score_list(frame, "correlation-ratio") == pytest.approx(
        (between / X.var(0) / 300) ** 0.5
    )
    expected = feature_selection.f_regression(X, LEVEL)[0]
    assert score_list(numbers(X, LEVEL), "anova-f") == pytest.approx(expected)
    by_category = pl.DataFrame({"x": categories(THREE), "y": X[:, 1]})
    assert score_list(by_category, "anova-f") == pytest.approx([f[1]])


@given(st.integers(0, 10**6), st.integers(12, 700), st.sampled_from([0, 2, 5]))
def test_mutual_information_is_scikit_learns_without_ties(seed, rows, classes):
    rng = np.random.default_rng(seed)
    values = np.c_[rng.normal(size=rows), rng.lognormal(size=rows), rng.random(rows)]
    y = values[:, 0] ** 2 + rng.normal(size=rows) * 0.3
    oracle = feature_selection.mutual_info_regression
    if classes:
        # Classes of 1, 2 and 3 rows have fewer neighbours than the rest.
        y = np.r_[np.digitize(y[6:], np.linspace(0.5, 2, classes - 1)), 7, 8, 8, 9, 9, 9]
        oracle = feature_selection.mutual_info_classif
    frame = numbers(values, categories(y) if classes else y)
    # In small classes, scikit-learn's brute-force distances round a neighbour into its own radius.
    tolerance = 6 / rows if classes else 1e-6
    expected = oracle(values, y, random_state=0)
    assert score_list(frame, "mutual-information") == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_mutual_information_with_classes_is_scikit_learns_to_the_last_digits(y):
    expected = feature_selection.mutual_info_classif(X, y, random_state=0)
    assert score_list(numbers(X, y), "mutual-information") == pytest.approx(expected, abs=1e-9)


def test_mutual_information_of_tied_and_incomplete_normals_is_near_the_truth():
    rng = np.random.default_rng(0)
    x, error, lot = rng.normal(size=(3, 8000))
    y = 0.8 * x + 0.6 * error
    columns = {"tied": x.round(1), "incomplete": np.where(lot > 0, x, np.nan)}
    found = scores(pl.DataFrame(columns | {"y": y.round(1)}), "mutual-information")
    truth = -np.log(0.6)
    assert found == pytest.approx({"tied": truth, "incomplete": truth / 2}, abs=0.03)


@pytest.mark.parametrize(("size", "rows", "classes"), [(3, 900, 2), (200, 5, 2), (150, 5, 30)])
def test_the_information_that_chance_gives_is_taken_away(size, rows, classes):
    x, y = np.arange(size * rows) // rows, RNG.integers(classes, size=size * rows)
    joint = metrics.cluster.contingency_matrix(x, y)
    by_chance = metrics.cluster.expected_mutual_information(joint, len(x))
    removed = metrics.mutual_info_score(x, y) - net_information(joint)
    # The correction is of second order: worst with 5 rows a category, and too large then.
    assert 0.995 < removed / by_chance < 1.05


def test_measures_on_counts():
    joint = np.array([[300, 100], [150, 250], [20, 180]])
    frame, test = from_counts(joint), stats.chi2_contingency(joint)
    shared = metrics.mutual_info_score(None, None, contingency=joint) - 2 / (2 * 1000)
    own, targets = stats.entropy(joint.sum(1)), stats.entropy(joint.sum(0))
    expected = {
        "chi-square": -np.log10(test.pvalue),
        "cramers-v": ((test.statistic / 1000 - 2 / 999) / (1 - 1 / 999)) ** 0.5,
        "mutual-information": shared,
        "gain-ratio": shared / own,
        "theils-u": shared / targets,
        "symmetric-uncertainty": 2 * shared / (own + targets),
    }
    assert {by: scores(frame, by)["x"] for by in expected} == pytest.approx(expected, rel=1e-4)
    assert scores(frame, "inconsistency")["x"] == pytest.approx(0.47 - 0.27, abs=0.01)


def test_chi_square_still_tells_features_apart_where_the_p_value_underflows():
    joint = np.array([[4000, 500], [500, 4000]])
    statistic = stats.chi2_contingency(joint, correction=False).statistic
    expected = -(special.log_ndtr(-(statistic**0.5)) + np.log(2)) / np.log(10)
    assert scores(from_counts(joint), "chi-square")["x"] == pytest.approx(expected, rel=1e-8)


def test_a_subsets_inconsistency_rate():
    a, b, c = np.indices((2, 2, 10)).reshape(3, -1)
    frame = pl.DataFrame({"a": a, "b": b, "c": c % 2, "y": a ^ b ^ (c == 0)})
    assert inconsistency(frame, "y", ["a"]) == pytest.approx(0.5)
    assert inconsistency(frame, "y", ["a", "b"]) == pytest.approx(0.1)


@pytest.mark.parametrize("y", [THREE, LEVEL])
@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_relieff_follows_its_definition(y, share_missing):
    values = X.copy()
    values[:, :2][np.random.default_rng(1).random((300, 2)) < share_missing] = np.nan
    scaled = (values - np.nanmin(values, 0)) / (np.nanmax(values, 0) - np.nanmin(values, 0))
    differences = np.abs(scaled[:, None] - scaled)
    differences = np.where(np.isnan(differences), np.nanmean(differences, (0, 1)), differences)
    distances = differences.sum(2)
    np.fill_diagonal(distances, -1)
    nearest = distances.argsort(1)[:, 1:]
    if y is LEVEL:
        near = np.take_along_axis(differences, nearest[:, :10, None], 1).reshape(-1, 4)
        unlike = np.abs(y[nearest[:, :10]] - y[:, None]).ravel() / np.ptp(y)
        expected = np.average(near, 0, unlike) - np.average(near, 0, 1 - unlike)
    else:
        expected, priors = np.zeros(4), np.bincount(y) / 300
        for i, rows in enumerate(nearest):
            for code, prior in enumerate(priors):
                weight = -1 if code == y[i] else prior / (1 - priors[y[i]])
                expected += weight * differences[i, rows[y[rows] == code][:10]].mean(0) / 300
    assert score_list(numbers(values, y), "relieff") == pytest.approx(expected, abs=1e-5)


def test_the_tree_is_scikit_learns_where_every_value_has_a_bin():
    values = (stats.rankdata(X, axis=0) - 1) // 20 + 0.125
    frame, indicators = numbers(values, THREE), np.eye(3)[THREE]
    model = DecisionTreeClassifier(max_depth=tree.DEPTH, min_samples_leaf=tree.LEAF_ROWS)
    expected = [
        metrics.r2_score(
            indicators,
            cross_val_predict(model, x[:, None], THREE, cv=folds_of(frame), method="predict_proba"),
            multioutput="variance_weighted",
        )
        for x in values.T
    ]
    assert score_list(frame, "decision-tree") == pytest.approx(expected, abs=2e-3)


def test_logistic_regression_is_scikit_learns():
    frame, model = numbers(X, TWO), LogisticRegression(tol=1e-8)
    predictions = [
        cross_val_predict(model, x[:, None], TWO, cv=folds_of(frame), method="predict_proba")[:, 1]
        for x in stats.zscore(X).T
    ]
    expected = [metrics.r2_score(TWO, p) for p in predictions]
    assert score_list(frame, "logistic-regression") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "y", "scoring"), [(GaussianNB(), TWO, "roc_auc"), (LinearRegression(), LEVEL, "r2")]
)
def test_an_estimator_scores_as_cross_val_score_does(model, y, scoring):
    frame = numbers(X, y)
    found = [
        cross_val_score(model, x[:, None], y, cv=folds_of(frame), scoring=scoring) for x in X.T
    ]
    assert score_list(frame, model) == pytest.approx(np.mean(found, axis=1))


@pytest.mark.parametrize("by", ["mrmr", "jmi", "cmim"])
def test_the_greedy_searches_follow_their_definitions(by):
    rng = np.random.default_rng(3)
    codes = rng.integers(3, size=(20_000, 6))
    codes[:, 1] = np.where(rng.random(20_000) < 0.8, codes[:, 0], codes[:, 1])
    y = codes @ [1, 0.2, 0.7, 0.5, 0.3, 0] + codes[:, 2] * codes[:, 5] * 0.4 > 2.9
    shared = metrics.mutual_info_score
    merit = {
        "mrmr": lambda x, others: shared(x, y) - np.mean([shared(x, s) for s in others]),
        "jmi": lambda x, others: sum(shared(x * 3 + s, y) for s in others),
        "cmim": lambda x, others: min(shared(x * 3 + s, y) - shared(s, y) for s in others),
    }[by]
    chosen = [max(range(6), key=lambda j: shared(codes[:, j], y))]
    while rest := sorted({*range(6)} - {*chosen}):
        chosen.append(max(rest, key=lambda j: merit(codes[:, j], codes.T[chosen])))
    assert order(numbers(codes, y), by) == [f"x{j:03}" for j in chosen]
