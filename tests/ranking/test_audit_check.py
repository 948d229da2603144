import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranking.rank_tables import numbers
from scipy import stats

import tabletwin
from tabletwin import demo
from tabletwin.ranking.order import top_overlap, weighted_tau
from tabletwin.stats.information import information_variance, net_information


def table(seed, rows=2000):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 10))
    return numbers(values, values[:, :5] @ [3, 2, 1.5, 1.2, 1] + rng.normal(size=rows) > 0)


def check(real, synthetic, holdout=None, target="y"):
    result = tabletwin.audit(real, synthetic, holdout, target, only=["ranking"])
    return result.to_dict()["tables"][0]["checks"]["ranking"]


@given(st.integers(0, 10**6), st.integers(8, 40))
def test_weighted_tau_is_scipys(seed, count):
    first, second = np.random.default_rng(seed).integers(12, size=(2, count)).astype(float)
    assert weighted_tau(first, second) == pytest.approx(stats.weightedtau(first, second)[0])


def test_top_overlap():
    assert top_overlap(np.array([4.0, 3, 2, 1]), np.array([1.0, 4, 3, 2]), 2) == 0.5


@pytest.mark.parametrize("shares", [[[0.3, 0.1], [0.2, 0.4]], np.full((5, 4), 0.05)])
def test_the_variance_of_information_is_not_understated(shares):
    joints = np.random.default_rng(0).multinomial(400, np.ravel(shares), 2000)
    joints = joints.reshape(-1, *np.shape(shares))
    stated = np.mean([information_variance(joint) for joint in joints[:200]])
    assert 0.95 < stated / net_information(joints).var() < 3.5


@pytest.mark.parametrize("holdout", [None, table(2)])
def test_a_lost_feature_is_named_and_costs_the_model(holdout):
    found = check(table(0), table(1).with_columns(pl.col("x000").shuffle(0)), holdout)
    [finding] = found["findings"]
    assert (finding["code"], list(finding["columns"])) == ("moved-features", ["y", "x000"])
    assert "x000 goes from 1 to" in finding["text"]
    for figure in found["figures"]:
        assert figure["value"] < figure["yardstick"] - 0.1


def test_an_invented_feature_is_named():
    synthetic = table(1).with_columns(pl.col("x009") + 2 * pl.col("y") - 1)
    [finding] = check(table(0), synthetic, table(2))["findings"]
    assert list(finding["columns"]) == ["y", "x009"]


@pytest.mark.parametrize("rows", [25, 200, 2000])
def test_fresh_rows_raise_no_alarm(rows):
    real, fresh = (demo.hospital(rows, seed) for seed in (0, 1))
    found = check(real, fresh, target=None)
    assert (found["status"], list(found["findings"])) == ("done", [])
