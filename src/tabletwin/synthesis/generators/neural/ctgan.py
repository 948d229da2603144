"""CTGAN (Xu et al. 2019), and CopulaGAN, which is CTGAN on normal scores."""

from itertools import accumulate, pairwise

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from tabletwin.synthesis.generators.neural.coding import Coding, ModeCoding, NormalModeCoding
from tabletwin.synthesis.generators.neural.generator import NeuralGenerator
from tabletwin.synthesis.generators.neural.hardware import TensorRng, mixed_precision
from tabletwin.synthesis.generators.neural.modes import REACH
from tabletwin.synthesis.generators.neural.network import (
    Network,
    TensorRows,
    TrainingStep,
    by_column,
    dense,
    initialise,
)
from tabletwin.synthesis.generators.neural.options import Layers, TrainingOptions, Width
from tabletwin.synthesis.generators.neural.training import adam, descend

_TEMPERATURE = 0.2
_PENALTY = 10
_LEAK = 0.2
# Momentum makes the two networks circle each other, and the columns' shares swing with them.
_BETAS = (0.0, 0.99)
_CALIBRATION_BATCHES, _CALIBRATION_ROWS = 20, 500


class AdversarialOptions(TrainingOptions, frozen=True):
    critic_layers: Layers = (256, 256)
    latent_size: Width = 128
    # How many rows the critic scores together.
    pack: int = Field(2, ge=1, le=100)


class Critic(nn.Module):
    """Scores packs of rows, each row with its condition: high for real ones."""

    def __init__(self, inputs: int, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(dense(*sizes) for sizes in pairwise([inputs, *layers]))
        self.last = dense(layers[-1], 1)

    def forward(self, packs: Tensor, torch_rng: TensorRng) -> Tensor:
        with mixed_precision(packs.device):
            for layer in self.hidden:
                packs = nn.functional.leaky_relu(layer(packs), _LEAK)
                packs = packs * (2 * (torch_rng.uniform(*packs.shape) < 0.5)).to(packs.dtype)
            return self.last(packs).float()

    def loss(self, real: Tensor, fake: Tensor, torch_rng: TensorRng) -> Tensor:
        """Return the Wasserstein loss with its gradient penalty."""
        of_real, of_fake = self(torch.cat([real, fake]), torch_rng).chunk(2)
        between = real.lerp(fake, torch_rng.uniform(len(real), 1)).requires_grad_()
        (slopes,) = torch.autograd.grad(self(between, torch_rng).sum(), between, create_graph=True)
        return (of_fake - of_real).mean() + _PENALTY * ((slopes.norm(dim=1) - 1) ** 2).mean()


class GanGenerator(Network):
    """The GAN's generator. The critic is needed only in training, and is not kept.

    A condition is one slot: a class of a column of categories, or a mode of a number.
    """

    counts: Tensor
    training_weights: Tensor

    def __init__(
        self, coding: Coding, options: AdversarialOptions, target: int | None, device: torch.device
    ) -> None:
        super().__init__(coding, options, target, device)
        self.register_buffer("counts", torch.empty(self.segments.width, device="meta"))
        # Each layer sees the input and all the layers before it.
        *inputs, whole = accumulate([options.latent_size + self.segments.width, *options.layers])
        self.hidden = nn.ModuleList(map(_normalised_layer, inputs, options.layers))
        self.last = dense(whole, self.width)

    def forward(self, vectors: Tensor, torch_rng: TensorRng) -> tuple[Tensor, Tensor]:
        """Return offsets and logits for conditional vectors."""
        state = torch.cat([torch_rng.normal(len(vectors), self.options.latent_size), vectors], 1)
        with mixed_precision(self.device):
            for layer in self.hidden:
                change = layer(state)
                state = torch.cat([state.to(change.dtype), change], 1)
            offsets, logits = self.split(by_column(self.last, state))
        return offsets.tanh(), logits

    def conditions(self, weights: Tensor, rows: int, torch_rng: TensorRng) -> tuple[Tensor, Tensor]:
        """Draw a slot for each row, and return the slots and their conditional vectors."""
        slots = torch_rng.choose(weights, rows)
        vectors = torch.zeros(rows, self.segments.width, device=self.device)
        return slots, vectors.scatter_(1, slots[:, None], 1.0)

    def training_step(
        self, records: TensorRows, people: np.ndarray, rng: np.random.Generator
    ) -> TrainingStep:
        torch_rng, pack = TensorRng(self.device, rng), self.options.pack
        size = -(-self.options.batch_size // pack) * pack  # rounded up to whole packs
        pack_width = pack * (self.width + self.segments.width)
        critic = Critic(pack_width, self.options.critic_layers)
        initialise(critic, torch_rng)
        own, critics = (adam(n.parameters(), _BETAS) for n in (self, critic))
        rows, counts = self.segments.rows_by_slot(records.classes.T)
        starts = counts.cumsum(0) - counts
        self.counts.copy_(counts)
        # Training by sampling: a column at random, then a class by the logarithm of its count.
        self.training_weights = self.segments.softmax(self.counts.log1p().log()[:, None])[:, 0]

        def packed(numbers: Tensor, slots: Tensor, vectors: Tensor) -> Tensor:
            # Offsets go in standard deviations, or the critic barely notices their spread.
            return torch.cat([REACH * numbers.T, slots.T, vectors], 1).view(-1, pack_width)

        def step() -> Tensor:
            asked, vectors = self.conditions(self.training_weights, size, torch_rng)
            holders = rows[starts[asked] + torch_rng.below(counts[asked], size)]
            numbers, classes = records.batch(holders)
            real = packed(numbers, self.segments.one_hot(classes), vectors)
            offsets, logits = self(vectors, torch_rng)
            slots = self.segments.softmax((logits + torch_rng.gumbel(*logits.shape)) / _TEMPERATURE)
            fake = packed(offsets, slots, vectors)
            critic_loss = descend(critics, critic.loss(real, fake.detach(), torch_rng))
            condition_fit = self.segments.log_softmax(logits).gather(0, asked[None]).mean()
            descend(own, -critic(fake, torch_rng).mean() - condition_fit)
            return critic_loss

        return TrainingStep(step, [own, critics])

    def calibrate(self, torch_rng: TensorRng) -> None:
        """Measure batch normalisation's statistics afresh, for the averaged weights."""
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm1d):
                layer.reset_running_stats()
        with torch.no_grad():
            for _ in range(_CALIBRATION_BATCHES):
                _, vectors = self.conditions(self.training_weights, _CALIBRATION_ROWS, torch_rng)
                self(vectors, torch_rng)

    def draw(self, rows: int, torch_rng: TensorRng) -> tuple[Tensor, Tensor]:
        offsets, logits = self(self.conditions(self.counts, rows, torch_rng)[1], torch_rng)
        return offsets, self.segments.draw(logits, torch_rng)


def _normalised_layer(inputs: int, outputs: int) -> nn.Module:
    normalisation = nn.BatchNorm1d(outputs, momentum=None, device="meta")
    return nn.Sequential(dense(inputs, outputs), normalisation, nn.ReLU())


class CTGAN(NeuralGenerator):
    Options = AdversarialOptions
    coding_type = ModeCoding
    network_type = GanGenerator
    step_limits = (100, 12_000)


class CopulaGAN(CTGAN):
    coding_type = NormalModeCoding
