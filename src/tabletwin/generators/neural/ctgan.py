"""CTGAN (Xu et al. 2019), and CopulaGAN, which is CTGAN on normal scores."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tabletwin.generators.neural.coding import Coding, ModeCoding, NormalModeCoding
from tabletwin.generators.neural.generator import NeuralGenerator
from tabletwin.generators.neural.hardware import Dice, mixed_precision
from tabletwin.generators.neural.network import (
    Lesson,
    Network,
    Records,
    by_column,
    dense,
    initialise,
)
from tabletwin.generators.neural.options import TrainingOptions
from tabletwin.generators.neural.training import adam, descend

_TEMPERATURE = 0.2
_PENALTY = 10
_LEAK = 0.2
_SETTLING_BATCHES = 20


@dataclass(frozen=True)
class AdversarialOptions(TrainingOptions):
    learning_rate: float = 1e-3
    critic_layers: tuple[int, ...] = (256, 256)
    latent_size: int = 128
    # How many rows the critic judges together.
    pack: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_layers("critic_layers")
        self.check_range("latent_size", 1, 8192)
        self.check_range("pack", 1, 100)

    @property
    def packed_batch(self) -> int:
        """The batch size, rounded up to whole packs."""
        return -(-self.batch_size // self.pack) * self.pack


class Conditions:
    """The conditional vector. A condition is one class of one column of labels.

    A table without labels has a single condition, which every row meets.
    """

    def __init__(self, coding: Coding, starts: Tensor) -> None:
        shares = coding.label_shares
        self.columns = len(shares)
        self.shares = shares or [np.ones(1)]
        self.device = starts.device
        self.width = sum(map(len, self.shares))
        self.true_weights = self._tensor(self.shares)
        # Training weighs classes by the logarithm of their counts, so that rare ones are learned.
        counts = [tally.counts.sum() for tally in coding.margins.tallies.values()] or [1]
        logs = [np.log1p(column * counts[0]) for column in self.shares]
        self.training_weights = self._tensor([column / column.sum() for column in logs])
        firsts = starts[: self.columns, 0].tolist() or [0]
        pairs = zip(firsts, self.shares, strict=True)
        self.slots = self._tensor([first + np.arange(len(column)) for first, column in pairs])

    def vectors(self, chosen: Tensor) -> Tensor:
        vectors = torch.zeros(len(chosen), self.width, device=self.device)
        return vectors.scatter_(1, chosen[:, None], 1.0)

    def matching_rows(self, records: Records) -> tuple[Tensor, Tensor, Tensor]:
        """Return row numbers grouped by condition, and each group's start and length."""
        counts = self._tensor([np.rint(c * len(records)).astype(np.int64) for c in self.shares])
        rows = records.classes.T[: max(self.columns, 1)].argsort(dim=1, stable=True)
        return rows.flatten(), counts.cumsum(0) - counts, counts

    def _tensor(self, parts: list[np.ndarray]) -> Tensor:
        # Apple's GPUs have no float64.
        joined = np.concatenate(parts)
        dtype = torch.float32 if joined.dtype.kind == "f" else torch.int64
        return torch.tensor(joined, dtype=dtype, device=self.device)


class Critic(nn.Module):
    """Scores packs of rows, each row with its condition: high for real ones."""

    def __init__(self, inputs: int, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(dense(*sizes) for sizes in pairwise([inputs, *layers]))
        self.last = dense(layers[-1], 1)

    def forward(self, packs: Tensor, dice: Dice) -> Tensor:
        with mixed_precision(packs.device):
            for layer in self.hidden:
                packs = nn.functional.leaky_relu(layer(packs), _LEAK)
                packs = packs * (2 * (dice.uniform(*packs.shape) < 0.5)).to(packs.dtype)
            return self.last(packs).float()

    def loss(self, real: Tensor, fake: Tensor, dice: Dice) -> Tensor:
        """Return the Wasserstein loss with its gradient penalty."""
        of_real, of_fake = self(torch.cat([real, fake]), dice).chunk(2)
        between = real.lerp(fake, dice.uniform(len(real), 1)).requires_grad_()
        (slopes,) = torch.autograd.grad(self(between, dice).sum(), between, create_graph=True)
        return (of_fake - of_real).mean() + _PENALTY * ((slopes.norm(dim=1) - 1) ** 2).mean()


class Forger(Network):
    """The GAN's generator. The critic is needed only in training, and is not kept."""

    def __init__(
        self, coding: Coding, options: AdversarialOptions, target: int | None, device: torch.device
    ) -> None:
        super().__init__(coding, options, target, device)
        self.conditions = Conditions(coding, self.segments.starts)
        # Each layer sees the input and all the layers before it.
        *inputs, whole = accumulate([options.latent_size + self.conditions.width, *options.layers])
        self.hidden = nn.ModuleList(
            nn.Sequential(
                dense(seen, size), nn.BatchNorm1d(size, momentum=None, device="meta"), nn.ReLU()
            )
            for seen, size in zip(inputs, options.layers, strict=True)
        )
        self.last = dense(whole, self.width)

    def forward(self, vectors: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
        """Return offsets and logits for a row of the conditional vector each."""
        state = torch.cat([dice.normal(len(vectors), self.options.latent_size), vectors], 1)
        with mixed_precision(self.device):
            for layer in self.hidden:
                change = layer(state)
                state = torch.cat([state.to(change.dtype), change], 1)
            offsets, logits = self.split(by_column(self.last, state))
        return offsets.tanh(), logits

    def lesson(self, records: Records, people: np.ndarray, rng: np.random.Generator) -> Lesson:
        dice, conditions, size = Dice(self.device, rng), self.conditions, self.options.packed_batch
        pack_width = self.options.pack * (self.width + conditions.width)
        critic = Critic(pack_width, self.options.critic_layers)
        initialise(critic, dice)
        own, critics = (adam(n.parameters(), (0.5, 0.9), weight_decay=0.01) for n in (self, critic))
        rows, starts, counts = conditions.matching_rows(records)

        def packed(numbers: Tensor, slots: Tensor, vectors: Tensor) -> Tensor:
            return torch.cat([numbers.T, slots.T, vectors], 1).view(-1, pack_width)

        def step() -> Tensor:
            chosen = dice.choose(conditions.training_weights, size)
            vectors = conditions.vectors(chosen)
            numbers, classes = records.batch(
                rows[starts[chosen] + dice.below(counts[chosen], size)]
            )
            real = packed(numbers, self.segments.one_hot(classes), vectors)
            offsets, logits = self(vectors, dice)
            slots = self.segments.softmax((logits + dice.gumbel(*logits.shape)) / _TEMPERATURE)
            fake = packed(offsets, slots, vectors)
            critic_loss = descend(critics, critic.loss(real, fake.detach(), dice))

            loss = -critic(fake, dice).mean()
            if conditions.columns:
                asked = conditions.slots[chosen][None]
                loss = loss - self.segments.log_softmax(logits).gather(0, asked).mean()
            descend(own, loss)
            return critic_loss

        return Lesson(step, [own, critics])

    def settle(self, dice: Dice) -> None:
        """Measure batch normalisation's statistics afresh, for the averaged weights."""
        for _, normalisation, _ in self.hidden:
            normalisation.reset_running_stats()
        with torch.no_grad():
            for _ in range(_SETTLING_BATCHES):
                self(
                    self.conditions.vectors(dice.choose(self.conditions.training_weights, 1000)),
                    dice,
                )

    def draw(self, rows: int, dice: Dice) -> tuple[Tensor, Tensor]:
        chosen = dice.choose(self.conditions.true_weights, rows)
        offsets, logits = self(self.conditions.vectors(chosen), dice)
        return offsets, self.segments.draw(logits, dice)


class CTGAN(NeuralGenerator):
    Options = AdversarialOptions
    coding_type = ModeCoding
    network_type = Forger
    step_limits = (1000, 8000)


class CopulaGAN(CTGAN):
    coding_type = NormalModeCoding
