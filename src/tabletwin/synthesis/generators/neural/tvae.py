"""TVAE (Xu et al. 2019): a variational autoencoder over modes, offsets and categories."""

import torch
from torch import Tensor

from tabletwin.synthesis.generators.neural.coding import Coding, ModeCoding
from tabletwin.synthesis.generators.neural.generator import NeuralGenerator
from tabletwin.synthesis.generators.neural.hardware import TensorRng
from tabletwin.synthesis.generators.neural.likelihood import LikelihoodNetwork, LikelihoodOptions
from tabletwin.synthesis.generators.neural.network import Perceptron
from tabletwin.synthesis.generators.neural.options import Layers, LearningRate, Width

# The range of an offset's standard deviation. A mode's own is 0.25.
_LEAST_SPREAD, _MOST_SPREAD = 0.01, 0.5


class AutoencoderOptions(LikelihoodOptions, frozen=True):
    learning_rate: LearningRate = 4e-3
    layers: Layers = (128, 128)
    latent_size: Width = 32


class VariationalAutoencoder(LikelihoodNetwork):
    tolerated_overfit = (0.03, 0.03)

    def __init__(
        self, coding: Coding, options: AutoencoderOptions, target: int | None, device: torch.device
    ) -> None:
        super().__init__(coding, options, target, device)
        layers, latent_size = options.layers, options.latent_size
        self.encoder = Perceptron(self.width, layers, 2 * latent_size, silent=False)
        self.decoder = Perceptron(latent_size, layers, self.width + self.numbers, silent=True)

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the offsets' means and standard deviations, and the classes' logits."""
        outputs, spreads = self.decoder(latent).split([self.width, self.numbers])
        offsets, logits = self.split(outputs)
        return offsets.tanh(), _LEAST_SPREAD + _MOST_SPREAD * spreads.sigmoid(), logits

    def losses(self, numbers: Tensor, classes: Tensor, torch_rng: TensorRng) -> Tensor:
        """Return the negative evidence lower bound, up to a constant."""
        seen = torch.cat([numbers, self.segments.one_hot(classes)])
        means, log_variances = self.encoder(seen).chunk(2)
        variances = log_variances.exp()
        latent = means + (log_variances / 2).exp() * torch_rng.normal(*means.shape)
        offsets, spreads, logits = self.decode(latent)
        divergence = (means**2 + variances - log_variances - 1).sum(0) / 2
        of_numbers = (((numbers - offsets) / spreads) ** 2 / 2 + spreads.log()).sum(0)
        of_classes = self.segments.cross_entropy(logits, classes).sum(0)
        return (divergence + of_numbers + of_classes) / len(classes)

    def draw(self, rows: int, torch_rng: TensorRng) -> tuple[Tensor, Tensor]:
        offsets, spreads, logits = self.decode(torch_rng.normal(self.options.latent_size, rows))
        numbers = offsets + spreads * torch_rng.normal(*offsets.shape)
        return numbers, self.segments.draw(logits, torch_rng)


class TVAE(NeuralGenerator):
    Options = AutoencoderOptions
    coding_type = ModeCoding
    network_type = VariationalAutoencoder
    step_limits = (2000, 10_000)
