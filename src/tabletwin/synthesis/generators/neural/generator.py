"""Fitting, sampling, saving and restoring, which are the same for every neural generator."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch

from tabletwin import progress
from tabletwin.errors import InputError
from tabletwin.synthesis.generators.base import Generator, State
from tabletwin.synthesis.generators.margins import Margins
from tabletwin.synthesis.generators.neural.coding import Coding
from tabletwin.synthesis.generators.neural.hardware import TensorRng, find_device
from tabletwin.synthesis.generators.neural.network import Network, TensorRows, initialise
from tabletwin.synthesis.generators.neural.options import TrainingOptions
from tabletwin.synthesis.generators.neural.training import Trainer, TrainingLog
from tabletwin.tables.encoded import Encoded, Feature

# Sampling works on about this many network outputs at a time.
_BATCH_CELLS = {"cpu": 2**18, "cuda": 2**23, "mps": 2**22}


@dataclass(frozen=True)
class NeuralGenerator(Generator):
    Options: ClassVar[type[TrainingOptions]]
    coding_type: ClassVar[type[Coding]]
    network_type: ClassVar[type[Network]]
    # By default there is a step for each row, within these limits.
    step_limits: ClassVar[tuple[int, int]]

    coding: Coding
    network: Network
    target: int | None
    history: TrainingLog

    @classmethod
    def fit(
        cls, table: Encoded, target: str | None, options: Any, rng: np.random.Generator
    ) -> Self:
        name, device = cls.__name__.lower(), find_device(options.device)
        with progress.task(f"Preparing {name}"):
            coding = cls.coding_type.learn(Margins.learn(table))
            records = TensorRows(*coding.encode(table, rng), len(table), device)
            # Only a categorical target can be drawn first.
            tallied = [table.features[j] for j in coding.margins.tallies]
            names = [feature.name if feature.is_categorical else "" for feature in tallied]
            index = names.index(target) if target and target in names else None
            network = cls.network_type(coding, options, index, device)
            initialise(network, TensorRng(device, rng))
            training_step = network.training_step(records, table.people, rng)
        steps = options.steps or int(np.clip(len(table), *cls.step_limits))
        history = Trainer(name, network, training_step, steps).train()
        network.calibrate(TensorRng(device, rng))
        return cls(coding, network.eval(), index, history)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        margins, torch_rng = self.coding.margins, TensorRng(self.network.device, rng)
        drawn = np.empty((rows, len(margins.grids | margins.tallies)), order="F")
        size = int(np.clip(_BATCH_CELLS[torch_rng.device.type] // self.network.width, 256, 2**15))
        for start in range(0, rows, size):
            with torch.no_grad():
                numbers, classes = self.network.draw(min(size, rows - start), torch_rng)
            if not numbers.isfinite().all():
                raise InputError("the model's weights are damaged. Fit it again.")
            batch = self.coding.decode(numbers.cpu().numpy(), classes.cpu().numpy(), rng)
            drawn[start : start + size] = batch
        return drawn

    def state(self) -> State:
        options = self.network.options.model_dump(mode="json")
        settings = {"options": options, "target": self.target, "loss": self.history.loss}
        return State(settings, self.coding.arrays() | self.network.weights())

    @classmethod
    def restore(cls, features: tuple[Feature, ...], state: State) -> Self:
        coding = cls.coding_type.restore(Margins.restore(features, state.arrays), state.arrays)
        try:
            options, target = cls.Options(**state.settings["options"]), state.settings["target"]
            if target is not None and not 0 <= target < len(coding.margins.tallies):
                raise ValueError("the target is not one of the columns")
            # A model may have been trained on a GPU that this machine lacks.
            device = find_device("cpu" if options.device == "cpu" else "auto")
            network = cls.network_type(coding, options, target, device)
            history = TrainingLog(list(state.settings["loss"]))
        except (KeyError, TypeError) as error:
            raise ValueError("the network's settings are damaged") from error
        network.load_weights(state.arrays)
        return cls(coding, network.eval(), target, history)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.history.notes)
