"""A small network that gives a number's normal score a mixture distribution.

Trees follow a smooth or tight relation poorly and spend many parameters on trying, which is what
memorises rows. So this goes first, and the trees only correct it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.memorisation import Gain
from tabletwin.synthesis.generators.trees.smooth import kernels
from tabletwin.synthesis.generators.trees.smooth.design import Design
from tabletwin.synthesis.generators.trees.smooth.mixture import Mixture
from tabletwin.synthesis.generators.trees.smooth.ridge import fit_ridge

_HIDDEN = 48
_COMPONENTS = 5
_RATE = 0.015
_PULL = 0.8
_EPOCHS = 40
_STEP_LIMITS = (400, 2000)
_PATIENCE = 4
_SCORED_ROWS = 4000
# With more rows than this, the validation rows would add too little to be worth a second fit.
_MOST_ROWS_TO_REFIT = 12_000
_MIN_SPREAD = 0.02


@dataclass(frozen=True)
class Targets:
    """Each row's normal score, the interval that it stands for, and that interval's share."""

    scores: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    log_shares: np.ndarray


@dataclass(frozen=True)
class MixtureNetwork:
    line: np.ndarray  # the linear fit that the layers improve on
    spread: np.ndarray  # its error
    shape: np.ndarray  # hidden units, mixture components
    weights: np.ndarray

    def mixture(self, inputs: Design) -> Mixture:
        layers, centres = _layers(self.weights, inputs.width, *self.shape), inputs.times(self.line)
        return _mixture(layers, inputs, centres, self.spread[0], np.arange(inputs.rows))

    @classmethod
    def fit(
        cls,
        inputs: Design,
        targets: Targets,
        training_rows: int,
        penalty: float,
        rng: np.random.Generator,
    ) -> tuple[Self, Gain]:
        """Fit on the first `training_rows`, for as long as that has merit on the rest.

        A small table's network is then fitted afresh to all its rows, for as many steps.
        """
        taught = np.arange(training_rows)
        line, spread, freedom = fit_ridge(inputs.take(taught), targets.scores[taught], penalty)
        # A frequent value's score hides the spread within its wide interval.
        hidden = max(1 - float(targets.scores.var()), 0) * min(spread, 1) ** 2
        spread, centres = max((spread**2 + hidden) ** 0.5, _MIN_SPREAD), inputs.times(line)
        batch = min(512 if training_rows > 12_000 else 256, training_rows)
        adam = _Adam(inputs.width, (batch / training_rows) ** 0.5, penalty, rng)

        def gain_on(rows: np.ndarray) -> float:
            mixture = _mixture(adam.averaged, inputs, centres, spread, rows)
            found = mixture.log_likelihoods(targets.lows[rows], targets.highs[rows])
            return float((found - targets.log_shares[rows]).mean())

        seen = np.arange(min(training_rows, _SCORED_ROWS))
        unseen = np.arange(training_rows, min(training_rows + _SCORED_ROWS, inputs.rows))
        best = Gain(gain_on(unseen), freedom / training_rows)
        kept, kept_step = adam.average.copy(), 0
        # What the two sets of rows differ by before the layers have learned anything is chance.
        chance = gain_on(seen) - best.unseen - best.memorised
        steps = int(np.clip(_EPOCHS * training_rows / batch, *_STEP_LIMITS))
        every = int(np.clip(2 * training_rows // batch, 15, 60))

        intervals = np.array([targets.lows, targets.highs], np.float32)

        def learn(first: int, last: int, among: int) -> None:
            given = adam.layers, tuple(inputs), centres, np.float32(spread)
            batches = rng.integers(among, size=(last - first, batch), dtype=np.uint32)
            for step, rows in enumerate(batches, first + 1):
                kernels.fill_gradient(*given, rows, intervals, adam.gradient)
                kernels.take_step(adam.vectors, step, _RATE * min(1, 2 * (1.02 - step / steps)))

        for step in range(every, steps + 1, every):
            learn(step - every, step, training_rows)
            gain = gain_on(unseen)
            found = Gain(gain, max(gain_on(seen) - gain - chance, freedom / training_rows))
            if found.merit(penalty) > best.merit(penalty) + 0.001:
                best, kept, kept_step = found, adam.average.copy(), step
            if step - kept_step >= _PATIENCE * every:
                break
        if inputs.rows <= _MOST_ROWS_TO_REFIT:
            line = fit_ridge(inputs, targets.scores, penalty)[0]
            centres = inputs.times(line)
            adam = _Adam(inputs.width, (batch / inputs.rows) ** 0.5, penalty, rng)
            learn(0, kept_step, inputs.rows)
            kept = adam.average
        return cls(line, np.array([spread]), np.array([_HIDDEN, _COMPONENTS]), kept), best


class _Adam:
    """Adam with a running average of the weights.

    `noise` is how large a useless weight's mean slope is by chance, in units of a batch's slope.
    Pulling first-layer weights to zero that hard leaves only the inputs that the rows vouch for.
    """

    def __init__(self, inputs: int, noise: float, penalty: float, rng: np.random.Generator) -> None:
        hidden, components = _HIDDEN, _COMPONENTS
        size = sum(a * b for a, b in _shapes(inputs, hidden, components))
        # The last two are the gradient's running mean and mean square.
        self.vectors = np.zeros((7, size), np.float32)
        self.average = self.vectors[1]
        self.layers, self.averaged, self.gradient, pulls, decays = (
            _layers(vector, inputs, hidden, components) for vector in self.vectors[:5]
        )
        for matrix in self.layers[:2]:
            matrix[:-1] = rng.normal(size=matrix[:-1].shape) * len(matrix) ** -0.5
        _, shifts, log_scales = self.layers[2][-1].reshape(3, components)
        shifts[:], log_scales[:] = np.linspace(-0.7, 0.7, components), -0.3
        self.average[:] = self.vectors[0]
        pulls[0][:-1] = _PULL * noise * (1 + penalty) ** 0.5
        for matrix in decays:
            matrix[:-1] = noise


def _shapes(inputs: int, hidden: int, components: int) -> list[tuple[int, int]]:
    """Each layer has its biases as a last row."""
    return [(inputs + 1, hidden), (hidden + 1, hidden), (hidden + 1, 3 * components)]


def _layers(weights: np.ndarray, inputs: int, hidden: int, components: int) -> kernels.Arrays:
    shapes = _shapes(inputs, hidden, components)
    parts = np.split(weights, np.cumsum([a * b for a, b in shapes])[:-1])
    return tuple(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))


def _mixture(
    layers: kernels.Arrays, inputs: Design, centres: np.ndarray, spread: float, rows: np.ndarray
) -> Mixture:
    """Read the outputs as departures from a linear fit, which gives `centres` within `spread`."""
    parts = np.empty((len(rows), layers[-1].shape[1]), np.float32)
    means, rows = np.zeros(len(rows), np.float32), rows.astype(np.uint32)
    kernels.fill_mixtures(layers, tuple(inputs), centres, np.float32(spread), rows, parts, means)
    return Mixture(parts, means)
