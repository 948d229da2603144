"""TVAE (Xu et al. 2019): a variational autoencoder over modes, offsets and labels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tabletwin.synthesis.generators.neural.coding import Coding, ModeCoding
from tabletwin.synthesis.generators.neural.generator import NeuralGenerator
from tabletwin.synthesis.generators.neural.hardware import Dice
from tabletwin.synthesis.generators.neural.likelihood import LikelihoodNetwork
from tabletwin.synthesis.generators.neural.network import Perceptron
from tabletwin.synthesis.generators.neural.options import LikelihoodOptions

# The range of an offset's standard deviation. A mode's own is 0.25.
_LEAST_SPREAD, _MOST_SPREAD = 0.01, 0.5


@dataclass(frozen=True)
class AutoencoderOptions(LikelihoodOptions):
    learning_rate: float = 4e-3
    layers: tuple[int, ...] = (128, 128)
    latent_size: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_range("latent_size", 1, 8192)


class Autoencoder(LikelihoodNetwork):
    harmless_leads = (0.03, 0.03)

    def __init__(
        self, coding: Coding, options: AutoencoderOptions, target: int | None, device: torch.device
    ) -> None:
        super().__init__(coding, options, target, device)
        self.encoder = Perceptron(
            self.width, options.layers, 2 * options.latent_size, starts_silent=False
        )
        self.decoder = Perceptron(
            options.latent_size, options.layers, self.width + self.numbers, starts_silent=True
        )

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the offsets' means and standard deviations, and the classes' logits."""
        outputs, spreads = self.decoder(latent).split([self.width, self.numbers])
        offsets, logits = self.split(outputs)
        return offsets.tanh(), _LEAST_SPREAD + _MOST_SPREAD * spreads.sigmoid(), logits

    def losses(self, numbers: Tensor, classes: Tensor, dice: Dice) -> Tensor:
        """Return the negative evidence lower bound, up to a constant."""
        seen = torch.cat([numbers, self.segments.one_hot(classes)])
        means, log_variances = self.encoder(seen).chunk(2)
        variances = log_variances.exp()
        offsets, spreads, logits = self.decode(
            means + (log_variances / 2).exp() * dice.normal(*means.shape)
        )
        divergence = (means**2 + variances - log_variances - 1).sum(0) / 2
        of_numbers = (((numbers - offsets) / spreads) ** 2 / 2 + spreads.log()).sum(0)
        of_classes = self.segments.cross_entropy(logits, classes).sum(0)
        return (divergence + of_numbers + of_classes) / len(classes)

    def draw(self, rows: int, dice: Dice) -> tuple[Tensor, Tensor]:
        offsets, spreads, logits = self.decode(dice.normal(self.options.latent_size, rows))
        return offsets + spreads * dice.normal(*offsets.shape), self.segments.draw(logits, dice)


class TVAE(NeuralGenerator):
    Options = AutoencoderOptions
    coding_type = ModeCoding
    network_type = Autoencoder
    step_limits = (2000, 10_000)
