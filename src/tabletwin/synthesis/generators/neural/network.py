"""What the neural generators' networks have in common: inputs, layers and weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tabletwin.synthesis.generators.margins import stored
from tabletwin.synthesis.generators.neural.coding import Coding, Columns
from tabletwin.synthesis.generators.neural.hardware import TensorRng, mixed_precision
from tabletwin.synthesis.generators.neural.segments import Segments


class TensorRows:
    """A coded table on a device. It is kept record by record, so that batches gather quickly."""

    def __init__(self, numbers: Columns, classes: Columns, rows: int, device: torch.device) -> None:
        self.numbers, self.classes = (
            torch.as_tensor(np.array(columns, dtype).reshape(-1, rows).T.copy(), device=device)
            for columns, dtype in ((numbers, np.float32), (classes, np.int16))
        )

    def batch(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return numbers and classes with a column for each record, as networks take them."""
        numbers, classes = (part.index_select(0, rows).T for part in (self.numbers, self.classes))
        return numbers.contiguous(), classes.contiguous().long()


@dataclass(frozen=True)
class TrainingStep:
    """What the training loop needs to know about one kind of network."""

    # Trains on one batch, and returns its loss.
    step: Callable[[], Tensor]
    optimisers: Sequence[torch.optim.Optimizer]
    # Scores a copy of the network with rows that it does not train on; lower is better.
    validate: Callable[[Any], float] | None = None


class Network(nn.Module, ABC):
    """Its layers are built without memory, which `initialise` or `load_weights` then gives them."""

    def __init__(
        self, coding: Coding, options: Any, target: int | None, device: torch.device
    ) -> None:
        """`target` is the index, among the columns of classes, of the user's target."""
        super().__init__()
        self.options = options
        self.device = device
        self.numbers = len(coding.margins.grids)
        self.segments = Segments([len(shares) for shares in coding.shares], device)
        self.width = self.numbers + self.segments.width
        self.log_shares = self.segments.by_slot(coding.shares).log()

    @abstractmethod
    def training_step(
        self, records: TensorRows, people: np.ndarray, rng: np.random.Generator
    ) -> TrainingStep: ...

    def calibrate(self, torch_rng: TensorRng) -> None:
        """Do whatever depends on the final weights."""

    @abstractmethod
    def draw(self, rows: int, torch_rng: TensorRng) -> tuple[Tensor, Tensor]:
        """Return new records' numbers and classes."""

    def split(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Part outputs into numbers and logits. Outputs of zero give classes their true shares."""
        numbers, logits = outputs.split([self.numbers, self.segments.width])
        return numbers, logits + self.log_shares

    def weights(self) -> dict[str, np.ndarray]:
        """Leaves out batch normalisation's counters, which only training needs."""
        tensors = self.state_dict(prefix="weights.").items()
        return {name: kept.cpu().numpy() for name, kept in tensors if kept.is_floating_point()}

    def load_weights(self, arrays: dict[str, np.ndarray]) -> None:
        tensors = {
            name: stored(arrays, f"weights.{name}", np.float32, tuple(blank.shape))
            for name, blank in self.state_dict().items()
            if blank.is_floating_point()
        }
        self.to_empty(device=self.device)
        self.load_state_dict({name: torch.tensor(a) for name, a in tensors.items()}, strict=False)


class Perceptron(nn.Module):
    """Dense layers with SiLU, and a shortcut round each that keeps its width.

    It takes and returns a column for each record. One that is silent returns zeros at first.
    """

    def __init__(self, inputs: int, layers: tuple[int, ...], outputs: int, *, silent: bool) -> None:
        super().__init__()
        self.first = dense(inputs, layers[0])
        self.hidden = nn.ModuleList(dense(*sizes) for sizes in pairwise(layers))
        self.last = dense(layers[-1], outputs, silent=silent)

    def forward(self, inputs: Tensor) -> Tensor:
        with mixed_precision(inputs.device):
            state = nn.functional.silu(self.first(inputs.T))
            for layer in self.hidden:
                change = nn.functional.silu(layer(state))
                state = state + change if change.shape == state.shape else change
            return by_column(self.last, state)


class _Silent(nn.Linear):
    """A layer whose weights start at zero."""


def dense(inputs: int, outputs: int, *, silent: bool = False) -> nn.Linear:
    return (_Silent if silent else nn.Linear)(inputs, outputs, device="meta")


def by_column(layer: nn.Linear, records: Tensor) -> Tensor:
    """Apply a last layer so that it yields float32 with a column for each record."""
    return (layer.weight @ records.T).float() + layer.bias[:, None]


def initialise(module: nn.Module, torch_rng: TensorRng) -> None:
    module.to_empty(device=torch_rng.device)
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            reach = 0 if isinstance(layer, _Silent) else layer.in_features**-0.5
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -reach, reach, generator=torch_rng.generator)
        elif isinstance(layer, nn.BatchNorm1d):
            layer.reset_parameters()
