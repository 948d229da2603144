"""Networks with one loss to lower, which can therefore be validated on unseen rows."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from tabletwin.generators.neural.hardware import Dice
from tabletwin.generators.neural.network import Lesson, Network, Records
from tabletwin.generators.neural.training import adam, descend
from tabletwin.tables.table import hold_out

# More validation rows than this would cost the model more than they would tell.
_MOST_VALIDATION_ROWS = 1000
_VALIDATION_DRAWS = 4000


class LikelihoodNetwork(Network):
    @abstractmethod
    def loss(self, numbers: Tensor, classes: Tensor, dice: Dice) -> Tensor:
        """Return the mean loss for each column and record of a batch."""

    def lesson(self, records: Records, people: np.ndarray, rng: np.random.Generator) -> Lesson:
        share = min(self.options.validation, _MOST_VALIDATION_ROWS / len(people))
        is_held = hold_out(np.unique(people, return_inverse=True)[1], share, rng)
        kept = torch.as_tensor(np.flatnonzero(~is_held), device=self.device)
        held = np.resize(np.flatnonzero(is_held), _VALIDATION_DRAWS)
        unseen = records.batch(torch.as_tensor(held, device=self.device))
        optimiser = adam(self.parameters(), betas=(0.9, 0.99), weight_decay=0.01)
        dice, validation_seed = Dice(self.device, rng), rng.integers(2**63)

        def step() -> Tensor:
            batch = records.batch(kept[dice.below(len(kept), self.options.batch_size)])
            return descend(optimiser, self.loss(*batch, dice))

        def validate(network: "LikelihoodNetwork") -> float:
            # The same noise every time, so that only the weights differ.
            same_dice = Dice(self.device, np.random.default_rng(validation_seed))
            return network.loss(*unseen, same_dice).item()

        return Lesson(step, [optimiser], validate if is_held.any() else None)
