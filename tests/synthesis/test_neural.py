import json
from contextlib import nullcontext

import numpy as np
import pytest

from tabletwin import progress
from tabletwin.errors import InputError
from tabletwin.synthesis.generators.base import State
from tabletwin.synthesis.generators.registry import generator_class, make_options
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

torch = pytest.importorskip("torch", reason="the neural extra is not installed")

NAMES = ["tabddpm", "ctgan", "copulagan", "tvae"]
SMALL = {"layers": (32, 32), "batch_size": 128}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def table_of(numbers=(), labels=()):
    features = [Feature(f"number{j}", Kind.NUMBER) for j in range(len(numbers))]
    for j, codes in enumerate(labels):
        names = tuple(f"x{code}" for code in range(int(np.nanmax(codes)) + 1))
        features.append(Feature(f"label{j}", Kind.CATEGORY, categories=names))
    values = np.array([*numbers, *labels], dtype=float).T
    return Encoded(tuple(features), values, np.arange(len(values)))


def planted(rows):
    """A category decides a number's level, whether another is missing, and a second category."""
    rng = np.random.default_rng(0)
    group = (rng.random(rows) < 0.3).astype(int)
    level = rng.normal(10 * group)
    amount = np.where(rng.random(rows) < 0.5, 0, rng.lognormal(size=rows))
    return table_of([level, np.where(group, np.nan, amount)], [group, np.where(group, 0, np.nan)])


def fit(name, table, seed=0, target=None, **options):
    kind = generator_class(name)
    return kind.fit(table, target, kind.Options(**options), np.random.default_rng(seed))


def draw(generator, rows=200):
    return generator.sample(rows, np.random.default_rng(1))


@pytest.mark.parametrize("name", NAMES)
def test_a_table_smaller_than_a_batch_is_really_learned(name):
    real = planted(120)
    options = {"critic_layers": (64, 64)} if name.endswith("gan") else {}
    options |= {"steps": 400, "learning_rate": 0.004, **SMALL}
    # One fit's shares wander by about half of the tolerance.
    drawn = [draw(fit(name, real, seed, **options), 1000) for seed in range(2)]
    level, amount, group, twin = np.vstack(drawn).T
    assert group.mean() == pytest.approx(real["label0"].mean(), abs=0.08)
    # Independent columns would agree 58% of the time.
    assert np.mean((level > 5) == group) > 0.8
    assert np.mean(np.isnan(amount) == group) > 0.8
    assert np.mean((twin == 0) == group) > 0.8
    assert np.mean(amount == 0) == pytest.approx(np.mean(real["number1"] == 0), abs=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_seeds_reproduce_through_a_saved_state_and_leave_global_state_alone(name):
    real, before = planted(100), torch.get_rng_state()
    first, again, other = (fit(name, real, seed, steps=6, **SMALL) for seed in (0, 0, 1))
    state = State(json.loads(json.dumps(again.state().settings)), again.state().arrays)
    restored = type(again).restore(real.features, state)
    np.testing.assert_array_equal(draw(first), draw(restored))
    assert not np.array_equal(draw(first), draw(other), equal_nan=True)
    assert [entry["step"] for entry in restored.state().settings["loss"]] == [5, 6]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("name", NAMES)
def test_every_tensor_is_made_on_the_chosen_device(name):
    # A tensor made without naming the device lands on "meta" here, and fails as it would on a GPU.
    fit(name, planted(50), steps=1, **SMALL)
    with torch.device("meta"):
        generator = fit(name, planted(50), target="label0", steps=2, device="cpu", **SMALL)
        assert draw(generator, 1).shape == (1, 4)


@pytest.mark.parametrize("name", ["tabddpm", "ctgan", "tvae"])
def test_twenty_thousand_categories_make_a_small_network(name):
    codes = np.append(np.arange(20_000).repeat(2), np.zeros(10_000))
    generator = fit(name, table_of(labels=[codes]), steps=2, **SMALL)
    drawn = draw(generator, 1000)[:, 0]
    assert generator.network.width <= 256
    assert np.mean(drawn == 0) == pytest.approx(0.2, abs=0.06)
    assert len(np.unique(drawn)) > 600


@pytest.mark.parametrize("name", ["tabddpm", "copulagan", "tvae"])
def test_a_table_far_wider_than_the_network_does_not_collapse(name):
    rng = np.random.default_rng(0)
    real = table_of(rng.standard_normal((300, 200)), rng.random((200, 200)) < 0.2)
    options = {"timesteps": 50} if name == "tabddpm" else {}
    drawn = draw(fit(name, real, steps=5, **SMALL, **options), 100)
    assert np.isfinite(drawn).all()
    assert drawn[:, :300].std(0).mean() == pytest.approx(1, abs=0.25)
    assert drawn[:, 300:].mean() == pytest.approx(0.2, abs=0.03)


def test_diffusion_learns_correlations_among_more_columns_than_its_layers_are_wide():
    rng = np.random.default_rng(0)
    real = table_of(3 * rng.standard_normal(1000) + rng.standard_normal((100, 1000)))
    drawn = draw(fit("tabddpm", real, steps=500, learning_rate=0.02, **SMALL), 300)
    assert np.corrcoef(drawn.T).mean() == pytest.approx(0.9, abs=0.05)


def test_validation_stops_the_memorising_that_happens_without_it():
    rng = np.random.default_rng(0)
    real = table_of(labels=rng.integers(0, 4, (12, 40)))

    def copied(**options):
        generator = fit(
            "tabddpm",
            real,
            steps=600,
            learning_rate=0.01,
            batch_size=128,
            layers=(128, 128),
            **options,
        )
        return (draw(generator)[:, None] == real.values).all(2).any(1).mean(), generator.notes

    assert copied(validation=0)[0] > 0.2
    share, (note,) = copied()
    assert share == 0
    assert "memorise" in note


def test_a_target_is_drawn_at_its_true_share_and_decides_the_rest():
    real = planted(1000)
    level, _, group, _ = draw(fit("tabddpm", real, target="label0", steps=200, **SMALL), 2000).T
    assert group.mean() == pytest.approx(real["label0"].mean(), abs=0.025)
    assert np.mean((level > 5) == group) > 0.9


@pytest.mark.parametrize("name", ["tabddpm", "ctgan"])
def test_ctrl_c_leaves_a_usable_model_and_a_note(name):
    calls = iter(range(7, -1, -1))

    def interrupt(amount):
        if not next(calls):
            raise KeyboardInterrupt

    with progress.listening(lambda title, total: nullcontext(interrupt)):
        generator = fit(name, planted(100), steps=1000, **SMALL)
    assert f"After 8 of 1,000 steps, {name} was interrupted" in generator.notes[0]
    assert np.isfinite(draw(generator)[:, 0]).all()


def test_a_time_budget_ends_training_with_a_note():
    generator = fit("ctgan", planted(100), steps=10**8, seconds=0.05, **SMALL)
    assert "used up its 0.05 seconds" in generator.notes[0]


@pytest.mark.parametrize("name", NAMES)
def test_divergence_names_the_remedy(name):
    with pytest.raises(InputError, match=f"{name} diverged.*learning_rate below 10"):
        fit(name, planted(100), steps=50, learning_rate=10, **SMALL)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("tvae", "steps", 0),
        ("tvae", "seconds", float("nan")),
        ("tvae", "validation", 0.9),
        ("ctgan", "device", "tpu"),
        ("ctgan", "critic_layers", ()),
        ("tabddpm", "layers", (10**9,)),
        ("tabddpm", "timesteps", 1),
    ],
)
def test_an_option_out_of_range_is_refused_by_name(name, option, value):
    with pytest.raises(InputError, match=f"option {option} cannot be"):
        make_options(name, {option: value})


def test_the_papers_sizes_can_be_asked_for():
    layers = (256, 1024, 1024, 1024, 1024, 256)
    generator = fit("tabddpm", planted(50), layers=layers, steps=1, batch_size=8, validation=0)
    assert generator.state().arrays["weights.perceptron.hidden.2.weight"].shape == (1024, 1024)
    make_options("tabddpm", {"steps": "30000", "batch-size": "4096", "timesteps": "1000"})


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_asking_for_one_is_refused_but_its_models_load():
    real = planted(50)
    with pytest.raises(InputError, match="no cuda device"):
        fit("tvae", real, device="cuda")
    generator = fit("tvae", real, steps=1)
    state = generator.state()
    state.settings["options"]["device"] = "cuda"
    np.testing.assert_array_equal(draw(generator.restore(real.features, state)), draw(generator))


@pytest.mark.parametrize("name", ["tabddpm", "ctgan", "tvae"])
def test_a_damaged_state_is_refused(name):
    real = planted(50)
    generator = fit(name, real, steps=1, **SMALL)
    settings, arrays = generator.state().settings, generator.state().arrays
    damaged = [State({}, arrays), State(settings | {"target": 99}, arrays)]
    for change in ({"layers": [8192] * 16}, {"layers": "wide"}, {"layers": [1.5]}, {"colour": 1}):
        damaged.append(State(settings | {"options": settings["options"] | change}, arrays))
    for key, array in arrays.items():
        damaged.append(State(settings, arrays | {key: array[None]}))
        damaged.append(State(settings, arrays | {key: array * np.float32("nan")}))
    for state in damaged:
        with pytest.raises(ValueError):
            generator.restore(real.features, state)
