import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression

from tabletwin.privacy.numbers import RealNumbers
from tabletwin.synthesis.generators.trees import balance
from tabletwin.synthesis.generators.trees.bins import Bins, interpolate
from tabletwin.synthesis.generators.trees.boosting.discriminator import Discriminator
from tabletwin.synthesis.generators.trees.boosting.fitting import boost
from tabletwin.synthesis.generators.trees.boosting.forest import Forest
from tabletwin.synthesis.generators.trees.exclusions import as_bits, rule_out
from tabletwin.synthesis.generators.trees.smooth.cells import CellEffects
from tabletwin.synthesis.generators.trees.smooth.design import Design
from tabletwin.synthesis.generators.trees.smooth.kernels import fill_gradient
from tabletwin.synthesis.generators.trees.smooth.network import MixtureNetwork
from tabletwin.synthesis.generators.trees.smooth.ridge import fit_ridge
from tabletwin.synthesis.generators.trees.symbol_tree import SymbolTree, TreeWalk
from tabletwin.tables.encoded import Feature
from tabletwin.tables.schema.columns import Kind


def walked(nodes, leaves, row):
    at = 0
    while nodes[at, 3]:
        column, low, high, child = map(int, nodes[at])
        at = child if low <= row[column] <= high else child + 1
    return leaves[at]


def test_boosting_finds_known_chances_and_predicts_as_a_plain_walk_does():
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=(20_000, 4), dtype=np.uint8)
    truth = expit(1.5 * (codes[:, 0] > 9) - 2.0 * (codes[:, 1] == 3) - 0.5)
    boosted = boost(codes, rng.random(20_000) < truth, np.zeros(20_000), 16_000, 0.1, rng)
    trees, gain = boosted.pruned(0.1)
    logits = Forest.join([trees]).predict(codes, np.arange(20_000), np.zeros(20_000, np.int64))
    assert np.abs(expit(logits) - truth).mean() < 0.02
    assert gain.unseen == pytest.approx(
        np.log(2) - stats.bernoulli(truth).entropy().mean(), abs=0.015
    )
    plain = [sum(walked(*tree, row) for tree in zip(*trees, strict=True)) for row in codes[:50]]
    assert logits[:50] == pytest.approx(plain, abs=1e-4)


def test_boosting_keeps_next_to_nothing_of_noise():
    rng = np.random.default_rng(0)
    codes = rng.integers(100, size=(5000, 10), dtype=np.uint8)
    boosted = boost(codes, rng.random(5000) < 0.5, np.zeros(5000), 4000, 0.25, rng)
    assert len(boosted.pruned(0.5)[0][0]) <= 2


def test_the_networks_mixtures_equal_scipys_and_its_gradient_equals_finite_differences():
    rng, widths, rows = np.random.default_rng(0), np.array([3, 1]), np.arange(300, dtype=np.uint32)
    flags = rng.integers(widths + 1, size=(300, 2)).T.astype(np.uint8, order="C")
    design = Design(flags, widths, rng.normal(size=(2, 300)).astype(np.float32))
    plain = np.column_stack([np.eye(4)[flags[0], :3], flags[1] == 0, design.numbers.T])
    weights, line = (rng.normal(0, 0.4, size).astype(np.float32) for size in (119, 7))
    lows = rng.normal(size=300).astype(np.float32)
    highs = lows + np.exp(rng.uniform(-7, 0, 300)).astype(np.float32)

    def layers(vector):
        return vector[:35].reshape(7, 5), vector[35:65].reshape(6, 5), vector[65:].reshape(6, 9)

    def below(vector, cuts):
        values = plain
        for at, layer in enumerate(layers(vector)):
            values = (values.clip(min=0) if at else values) @ layer[:-1] + layer[-1]
        logits, shifts, log_scales = np.split(values.T, 3)
        centres = plain @ line[:-1] + line[-1] + 2 * shifts
        parts = stats.logistic.cdf(cuts, centres, 0.55 * 2 * np.exp(log_scales))
        return (softmax(logits, axis=0) * parts).sum(axis=0)

    def likelihoods(vector):
        return np.log(below(vector, highs) - below(vector, lows))

    mixture = MixtureNetwork(line, np.array([2.0]), np.array([5, 3]), weights).mixture(design)
    assert mixture.below(np.arange(300), lows) == pytest.approx(below(weights, lows), abs=1e-5)
    assert mixture.log_likelihoods(lows, highs) == pytest.approx(likelihoods(weights), abs=0.01)
    gradient, given = np.empty_like(weights), (tuple(design), design.times(line), np.float32(2))
    fill_gradient(layers(weights), *given, rows, np.array([lows, highs]), layers(gradient))
    steps = 1e-6 * np.eye(119)
    slopes = [(likelihoods(weights - h) - likelihoods(weights + h)).sum() / 2e-6 for h in steps]
    assert gradient == pytest.approx(slopes, abs=0.02)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=40, unique=True))
def test_interpolation_equals_numpys(knots):
    rng, knots = np.random.default_rng(0), np.sort(knots).astype(float)
    values, heights = np.r_[rng.uniform(-60, 60, 600), knots], rng.normal(size=len(knots))
    assert interpolate(values, knots, heights) == pytest.approx(np.interp(values, knots, heights))


def test_a_line_equals_least_squares_where_the_signal_is_clear_and_shrinks_where_there_is_none():
    rng = np.random.default_rng(0)
    flags, widths = rng.integers(3, size=(2, 4000), dtype=np.uint8), np.array([2, 2])
    numbers = (rng.normal(size=(3, 4000)) + flags[0]).astype(np.float32)
    inputs = np.column_stack([*(np.eye(3)[own, :2] for own in flags), numbers.T])
    wanted = inputs @ [3, -2, 0, 1, 5, 0, -1] + 7 + rng.normal(0, 0.5, 4000)
    line, error, _ = fit_ridge(Design(flags, widths, numbers), wanted, 0)
    oracle = LinearRegression().fit(inputs, wanted)
    assert line == pytest.approx([*oracle.coef_, oracle.intercept_], abs=0.005)
    assert error == pytest.approx(0.5, abs=0.03)
    noise = Design(flags[:0, :40], widths[:0], rng.normal(size=(30, 40)).astype(np.float32))
    assert fit_ridge(noise, rng.normal(size=40), 1)[2] < 3


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=60), st.integers(0, 1))
def test_the_branches_lead_to_each_symbol_with_its_own_share(counts, apart):
    counts = np.array(counts, float)
    branches = SymbolTree.halving(counts, apart)
    walk = TreeWalk(branches, np.arange(len(counts)), None, np.zeros(len(counts)))
    chances, found = np.ones(len(counts)), np.full(len(counts), -1)
    while len(walk.rows):
        answers = walk.rows >= branches.middles[walk.at_branch]
        odds = walk.smooth_odds()
        chances[walk.rows] *= np.where(answers, odds, 1) / (1 + odds)
        walk.advance(answers, found)
    assert (found == np.arange(len(counts))).all()
    assert chances == pytest.approx(counts / counts.sum(), rel=1e-5)


def test_balancing_keeps_each_rows_chance_and_evens_out_every_group():
    rng = np.random.default_rng(0)
    chances = rng.choice([0, 0.05, 0.3, 0.8, 1], 600)
    groups, rows = rng.integers(4, size=(600, 3), dtype=np.uint8), np.arange(600)
    draws = np.array([balance.answer(0 * rows, chances, groups, rows, rng) for _ in range(400)])
    for chance in (0.05, 0.3, 0.8):
        assert draws[:, chances == chance].mean() == pytest.approx(chance, abs=0.01)
    assert not draws[:, chances == 0].any()
    assert draws[:, chances == 1].all()
    group = groups[:, 1] == 2
    independent = np.sqrt((chances * (1 - chances))[group].sum())
    assert draws[:, group].sum(axis=1).std() < independent / 3


@given(st.lists(st.sampled_from([0, 7]) | st.integers(-(10**6), 10**6), min_size=5, max_size=300))
def test_a_draw_stays_in_its_bin_and_on_the_grid(cents):
    values, rng = np.array(cents) / 100, np.random.default_rng(0)
    bins = Bins.of_numbers(
        RealNumbers.of(Feature("x", Kind.NUMBER, 0.01), values, np.arange(len(values)))
    )
    indices = np.arange(len(bins)).repeat(3)
    drawn = bins.draw(indices, 0.01, rng)
    assert (bins.of(drawn, 0.01) == indices).all()
    assert drawn == pytest.approx(drawn.round(2), abs=1e-8)
    assert values.min() - 1e-8 <= drawn.min() <= drawn.max() <= values.max() + 1e-8


@pytest.mark.parametrize("symbols", [3, 64, 200])
def test_a_row_gets_only_a_symbol_that_it_is_allowed(symbols):
    rng = np.random.default_rng(symbols)
    branches = SymbolTree.halving(rng.integers(1, 50, symbols).astype(float), apart=1)
    is_allowed = rng.random((500, symbols)) < 0.05
    is_allowed[np.arange(500), rng.integers(symbols, size=500)] = True
    walk, found = TreeWalk(branches, np.arange(500), None, np.zeros(symbols)), np.zeros(500, int)
    while len(walk.rows):
        odds = walk.smooth_odds()
        rule_out(odds, walk.rows, walk.at_branch, branches.spans, as_bits(is_allowed))
        walk.advance(rng.random(len(odds)) < odds / (1 + odds), found)
    assert is_allowed[np.arange(500), found].all()


def test_cell_effects_find_each_days_weather_and_none_in_noise():
    rng = np.random.default_rng(0)
    codes = np.array([rng.integers(size, size=6000) for size in (12, 28, 24, 100)], np.uint8)
    weather, noise = rng.normal(size=(12, 28))[codes[0], codes[1]], rng.normal(size=6000)
    cells, left_out, _ = CellEffects.fit(codes, weather + noise, np.arange(6000), 0.5)
    assert np.corrcoef(cells.of(codes), weather)[0, 1] > 0.95
    assert abs(np.corrcoef(left_out, noise)[0, 1]) < 0.04
    assert CellEffects.fit(codes, noise, np.arange(6000), 0.5) is None


def test_a_cell_of_few_people_has_no_effect_however_many_rows_they_have():
    rng = np.random.default_rng(1)
    ward = np.arange(3000) // 30
    people = np.where(ward == 7, 3000 + np.arange(3000) % 4, np.arange(3000))
    errors = rng.normal(size=100)[ward] + 5 * (ward == 7) + rng.normal(size=3000)
    codes = ward[None].astype(np.uint8)
    cells, *_ = CellEffects.fit(codes, errors, people, 0.5)
    assert cells.of(codes)[ward == 7].max() < 1.5


def test_the_discriminator_rejects_rows_where_no_real_one_lies_and_moves_no_share():
    rng = np.random.default_rng(0)
    real = rng.integers(100, size=(6000, 3), dtype=np.uint8)
    real = real[(real[:, 0] < 60) | (real[:, 1] < 60)]
    # The same columns, with nothing between them.
    drawn, later = (rng.permuted(np.tile(real, (4, 1)), axis=0)[:20_000] for _ in range(2))
    discriminator = Discriminator.fit(real, np.arange(len(real)), drawn, np.ones(20_000, bool), rng)
    kept = later[discriminator.chosen(later, 12_000, rng)]
    assert len(kept) == 12_000
    assert (kept[:, :2] >= 60).all(axis=1).mean() < 0.005
    assert (kept >= 60).mean(axis=0) == pytest.approx((real >= 60).mean(axis=0), abs=0.015)


def test_there_is_no_discriminator_between_rows_of_one_distribution():
    rng = np.random.default_rng(0)
    rows = rng.integers(100, size=(25_000, 4), dtype=np.uint8)
    assert (
        Discriminator.fit(rows[:5000], np.arange(5000), rows[5000:], np.ones(20_000, bool), rng)
        is None
    )
