import numpy as np
import pytest
from scipy import stats

torch = pytest.importorskip("torch", reason="the neural extra is not installed")

from tabletwin.synthesis.generators.neural import hardware  # noqa: E402
from tabletwin.synthesis.generators.neural.modes import SCORES, Modes  # noqa: E402
from tabletwin.synthesis.generators.neural.segments import Segments  # noqa: E402
from tabletwin.synthesis.generators.neural.tabddpm import step_back  # noqa: E402

CPU = torch.device("cpu")
SIZES = [3, 2, 5, 2, 3]


@pytest.fixture
def torch_rng():
    return hardware.TensorRng(CPU, np.random.default_rng(0))


def test_segments_agree_with_one_column_at_a_time(torch_rng):
    segments = Segments(SIZES, CPU)
    logits, classes = (
        torch_rng.normal(sum(SIZES), 50),
        torch_rng.below(segments.sizes, len(SIZES), 50),
    )
    losses, hot = segments.cross_entropy(logits, classes), segments.one_hot(classes)
    for j, (start, size) in enumerate(zip(segments.starts[:, 0], SIZES, strict=True)):
        own = logits[start : start + size].T
        expected = torch.nn.functional.cross_entropy(own, classes[j], reduction="none")
        torch.testing.assert_close(losses[j], expected)
        assert torch.equal(hot[start : start + size].argmax(0), classes[j])
    rows_by_slot, counts = segments.rows_by_slot(classes)
    assert rows_by_slot.tolist() == hot.nonzero()[:, 1].tolist()
    assert counts.tolist() == hot.sum(1).tolist()


def test_classes_are_drawn_by_their_probabilities(torch_rng):
    segments, rng = Segments(SIZES, CPU), np.random.default_rng(0)
    shares = [rng.dirichlet(np.ones(size)) for size in SIZES]
    drawn = segments.draw(segments.by_slot(shares).log().expand(-1, 20_000), torch_rng)
    for classes, expected in zip(drawn, shares, strict=True):
        assert classes.bincount().numpy() / 20_000 == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("clean", [0, 1])
def test_a_step_back_follows_the_posterior_of_multinomial_diffusion(torch_rng, clean):
    alpha, earlier, hot = 0.7, 0.4, np.eye(4)
    posterior = (alpha * hot[0] + (1 - alpha) / 4) * (earlier * hot[clean] + (1 - earlier) / 4)
    noisy = torch.zeros(1, 40_000, dtype=torch.int64)
    drawn = step_back(noisy, noisy + clean, torch.tensor([[4]]), alpha, earlier, torch_rng)
    shares = drawn[0].bincount().numpy() / 40_000
    assert shares == pytest.approx(posterior / posterior.sum(), abs=0.008)


def test_modes_find_a_point_mass_and_round_trip():
    rng = np.random.default_rng(0)
    values = np.concatenate([np.zeros(4000), rng.normal(50, 2, 3000), rng.normal(900, 40, 3000)])
    modes = Modes.learn(np.quantile(values, stats.norm.cdf(SCORES), method="nearest"), 10)
    back = modes.join(*modes.split(values, rng))
    assert modes.shares[modes.deviations == 0] == pytest.approx([0.4], abs=0.01)
    assert modes.shares[modes.means > 500].sum() == pytest.approx(0.3, abs=0.01)
    assert (back[:4000] == 0).all()
    assert np.isclose(back, values).mean() > 0.995


@pytest.mark.parametrize(("has_it", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_is_used_only_where_the_cpu_has_it(monkeypatch, has_it, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
    with hardware.mixed_precision(CPU):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == dtype
