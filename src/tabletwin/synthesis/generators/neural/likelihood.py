"""Networks with one loss to lower, which can therefore be validated on unseen rows."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from tabletwin.synthesis.generators.neural.hardware import TensorRng
from tabletwin.synthesis.generators.neural.network import Network, TensorRows, TrainingStep
from tabletwin.synthesis.generators.neural.options import TrainingOptions
from tabletwin.synthesis.generators.neural.training import adam, descend
from tabletwin.tables.table import hold_out

# More validation rows than this would cost the model more than they would tell.
_MOST_VALIDATION_ROWS = 1000
_VALIDATION_DRAWS = 4000
_MEMORY_PENALTY = 2
_STANDARD_ERRORS = 1.5


class LikelihoodOptions(TrainingOptions, frozen=True):
    """For generators whose loss on validation rows tells when they begin to memorise."""

    # The most that is set aside to watch for that. Zero trains on every row, to the last step.
    validation: float = Field(0.1, ge=0, le=0.5)


class LikelihoodNetwork(Network):
    # How much lower the loss may be on seen rows than on unseen ones, without a penalty: on the
    # smallest tables, where chance is allowed a wide margin besides, and on large ones.
    tolerated_overfit: ClassVar[tuple[float, float]]

    @abstractmethod
    def losses(self, numbers: Tensor, classes: Tensor, torch_rng: TensorRng) -> Tensor:
        """Return each record's loss, as a mean over its columns."""

    def training_step(
        self, records: TensorRows, people: np.ndarray, rng: np.random.Generator
    ) -> TrainingStep:
        share = min(self.options.validation, _MOST_VALIDATION_ROWS / len(people))
        is_held = hold_out(np.unique(people, return_inverse=True)[1], share, rng)
        kept = torch.as_tensor(np.flatnonzero(~is_held), device=self.device)
        optimiser = adam(self.parameters(), betas=(0.9, 0.99))
        torch_rng = TensorRng(self.device, rng)

        def step() -> Tensor:
            batch = records.batch(kept[torch_rng.below(len(kept), self.options.batch_size)])
            return descend(optimiser, self.losses(*batch, torch_rng).mean())

        validate = self._validator(records, is_held, rng) if is_held.any() else None
        return TrainingStep(step, [optimiser], validate)

    def _validator(
        self, records: TensorRows, is_held: np.ndarray, rng: np.random.Generator
    ) -> Callable[[Self], float]:
        """Score by the loss on unseen rows, plus a penalty for doing better on seen ones.

        The unseen loss alone would stop too late: it is still falling when memorising begins.
        """
        sides = [rng.permutation(np.flatnonzero(side)) for side in (~is_held, is_held)]
        seed = rng.integers(2**63)

        @torch.no_grad()
        def losses_on(side: np.ndarray, network: Self) -> np.ndarray:
            turns = np.arange(_VALIDATION_DRAWS) % len(side)
            batch = records.batch(torch.as_tensor(side[turns], device=self.device))
            # The same noise every time, so that only the weights differ.
            losses = network.losses(*batch, TensorRng(self.device, np.random.default_rng(seed)))
            return np.bincount(turns, losses.cpu().numpy()) / np.bincount(turns)

        tolerated = np.interp(len(sides[1]), [0, _MOST_VALIDATION_ROWS], self.tolerated_overfit)
        untrained = [losses_on(side, self) for side in sides]

        def validate(network: Self) -> float:
            pairs = zip(sides, untrained, strict=True)
            seen, unseen = (losses_on(side, network) - before for side, before in pairs)
            # A few unseen rows may just be harder ones.
            chance = _STANDARD_ERRORS * seen.std() / np.sqrt(len(unseen))
            excess = unseen.mean() - seen.mean() - chance - tolerated
            return float(untrained[1].mean() + unseen.mean() + _MEMORY_PENALTY * max(excess, 0))

        return validate
