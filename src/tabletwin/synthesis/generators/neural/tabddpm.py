"""TabDDPM (Kotelnikov et al. 2023): Gaussian diffusion for numbers, multinomial for categories."""

import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from tabletwin.stats.normal_scores import EDGE
from tabletwin.synthesis.generators.neural.coding import Coding, ScoreCoding
from tabletwin.synthesis.generators.neural.generator import NeuralGenerator
from tabletwin.synthesis.generators.neural.hardware import TensorRng
from tabletwin.synthesis.generators.neural.likelihood import LikelihoodNetwork, LikelihoodOptions
from tabletwin.synthesis.generators.neural.network import Perceptron, dense
from tabletwin.synthesis.generators.neural.options import BatchSize, Layers, LearningRate

_TIME_FEATURES = 16
# Numbers are also shown as waves, in which a perceptron finds thresholds and spikes far sooner.
# A wide table gets only the first few frequencies, or none.
_FREQUENCIES = (2.0, 4.0, 8.0, 16.0, 32.0)
_MOST_WAVES = 64


class DiffusionOptions(LikelihoodOptions, frozen=True):
    batch_size: BatchSize = 1024
    learning_rate: LearningRate = 4e-3
    layers: Layers = (256, 256, 256, 256)
    timesteps: int = Field(100, ge=2, le=10_000)
    # Whether a target of categories is drawn first, and the other columns given it.
    conditional: bool = True


def cosine_schedule(timesteps: int) -> np.ndarray:
    """Return the share of the signal's variance that is left after 0, 1, ... `timesteps` steps."""
    signal = np.cos((np.arange(timesteps + 1) / timesteps + 0.008) / 1.008 * np.pi / 2) ** 2
    return signal / signal[0]


class Denoiser(LikelihoodNetwork):
    """Predicts the noise in numbers and the clean class of categories.

    Both predictions are the exact answer for independent columns plus the perceptron's correction.
    So no column has to pass through the narrow layers just to be copied, which is what makes the
    plain network collapse on a table wider than they are.
    """

    tolerated_overfit = (0.0, 0.008)

    def __init__(
        self, coding: Coding, options: DiffusionOptions, target: int | None, device: torch.device
    ) -> None:
        super().__init__(coding, options, target, device)
        given = target if options.conditional else None
        self.given = slice(0) if given is None else slice(given, given + 1)
        self.schedule = cosine_schedule(options.timesteps).tolist()
        self.signals = torch.tensor(self.schedule, dtype=torch.float32, device=device)
        times = np.sqrt(np.linspace(0, 1, options.timesteps + 1))
        waves = np.cos(np.pi * np.outer(np.arange(1, _TIME_FEATURES + 1), times))
        self.time_features = torch.tensor(waves, dtype=torch.float32, device=device)
        self.slot_sizes = self.segments.by_slot([np.full(len(s), len(s)) for s in coding.shares])
        frequencies = _FREQUENCIES[: _MOST_WAVES // max(self.numbers, 1)]
        self.frequencies = torch.tensor(frequencies, device=device)[:, None, None]
        inputs = self.width + _TIME_FEATURES + 2 * len(frequencies) * self.numbers
        self.perceptron = Perceptron(inputs, options.layers, self.width, silent=True)
        # How much of each number goes straight into its own correction, by time.
        self.own_shares = dense(_TIME_FEATURES, max(self.numbers, 1), silent=True)

    def forward(self, numbers: Tensor, classes: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """Return the correction for numbers, and the logits of the clean classes.

        With `signal` left, the noise is `sqrt(1 - signal) * numbers + sqrt(signal) * correction`.
        `times` has an entry for each record, or one for all.
        """
        signal, seen = self.signals[times], self.segments.one_hot(classes)
        clock = self.time_features[:, times]
        # Noise blurs a wave away, the sooner the shorter it is.
        heights = (self.frequencies**2 * (signal - 1) / 2).clamp_min(-20).exp()
        phases = self.frequencies * numbers
        waves = [(heights * wave).flatten(0, 1) for wave in (phases.sin(), phases.cos())]
        inputs = torch.cat([numbers, seen, clock.expand(-1, numbers.shape[1]), *waves])
        correction, logits = self.split(self.perceptron(inputs))
        evidence = seen * (1 + self.slot_sizes * (signal / (1 - signal))).log()
        return correction + self.own_shares(clock.T).T * numbers, logits + evidence

    def losses(self, numbers: Tensor, classes: Tensor, torch_rng: TensorRng) -> Tensor:
        low, high = numbers[: self.numbers], numbers[self.numbers :]
        levels = low.lerp(high, torch_rng.uniform(*low.shape)).clamp(EDGE, 1 - EDGE)
        clean, noise = math.sqrt(2) * (2 * levels - 1).erfinv(), torch_rng.normal(*low.shape)
        # Early times come up more often: that is where fine detail is learned.
        times = 1 + (torch_rng.uniform(classes.shape[1]) ** 2 * self.options.timesteps).long()
        signal = self.signals[times]
        kept, lost = signal.sqrt(), (1 - signal).sqrt()
        is_kept = torch_rng.uniform(*classes.shape) < signal
        is_kept[self.given] = True
        noisy_classes = classes.where(is_kept, torch_rng.below(self.segments.sizes, *classes.shape))

        correction, logits = self(kept * clean + lost * noise, noisy_classes, times)
        number_losses = (correction - (kept * noise - lost * clean)) ** 2
        return torch.cat([number_losses, self.segments.cross_entropy(logits, classes)]).mean(0)

    def draw(self, rows: int, torch_rng: TensorRng) -> tuple[Tensor, Tensor]:
        numbers = torch_rng.normal(self.numbers, rows)
        classes = torch_rng.below(self.segments.sizes, len(self.segments.sizes), rows)
        given = self.segments.draw(self.log_shares.expand(-1, rows), torch_rng)[self.given]
        classes[self.given] = given
        for time in range(self.options.timesteps, 0, -1):
            correction, logits = self(numbers, classes, torch.tensor([time], device=self.device))
            signal, earlier = self.schedule[time], self.schedule[time - 1]
            alpha = signal / earlier
            pull = (1 - alpha) * math.sqrt(earlier / (1 - signal))
            numbers = math.sqrt(alpha) * numbers - pull * correction
            if time > 1:
                numbers += math.sqrt(1 - alpha) * torch_rng.normal(*numbers.shape)
            clean = self.segments.draw(logits, torch_rng)
            classes = step_back(classes, clean, self.segments.sizes, alpha, earlier, torch_rng)
            classes[self.given] = given
        return numbers, classes


def step_back(
    noisy: Tensor, clean: Tensor, sizes: Tensor, alpha: float, earlier: float, torch_rng: TensorRng
) -> Tensor:
    """Draw the classes of one step before, given the present and the clean ones.

    That posterior is a mixture of three: stay, become the clean class, or become any class.
    """
    stays = alpha * (earlier * sizes * (noisy == clean) + 1 - earlier)
    noise = torch_rng.uniform(*noisy.shape) * (stays + 1 - alpha)
    anything = torch_rng.below(sizes, *noisy.shape)
    moved = clean.where(noise <= stays + (1 - alpha) * earlier, anything)
    return noisy.where(noise < stays, moved)


class TabDDPM(NeuralGenerator):
    Options = DiffusionOptions
    coding_type = ScoreCoding
    network_type = Denoiser
    step_limits = (2000, 10_000)
