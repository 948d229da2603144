"""Fitting, sampling, saving and restoring, which are the same for every neural generator."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch

from tabletwin import progress
from tabletwin.errors import InputError
from tabletwin.synthesis.generators.base import Generator, State, Training
from tabletwin.synthesis.generators.margins import Margins
from tabletwin.synthesis.generators.neural.coding import Coding
from tabletwin.synthesis.generators.neural.hardware import Dice, find_device
from tabletwin.synthesis.generators.neural.network import Network, Records, initialise
from tabletwin.synthesis.generators.neural.training import Course, train
from tabletwin.tables.encoded import Feature

# Sampling works on about this many network outputs at a time.
_BATCH_CELLS = {"cpu": 2**18, "cuda": 2**23, "mps": 2**22}


@dataclass(frozen=True)
class NeuralGenerator(Generator):
    coding_type: ClassVar[type[Coding]]
    network_type: ClassVar[type[Network]]
    # By default there is a step for each row, within these limits.
    step_limits: ClassVar[tuple[int, int]]

    coding: Coding
    network: Network
    target: int | None
    course: Course

    @classmethod
    def fit(cls, training: Training, options: Any, rng: np.random.Generator) -> Self:
        name, table, device = cls.__name__.lower(), training.table, find_device(options.device)
        with progress.task(f"Preparing {name}"):
            coding = cls.coding_type.learn(Margins.learn(table))
            records = Records.of(*coding.encode(table, rng), device)
            target = _target_place(training, coding.margins)
            network = cls.network_type(coding, options, target, device)
            initialise(network, Dice(device, rng))
            lesson = network.lesson(records, table.people, rng)
        steps = options.steps or int(np.clip(len(table), *cls.step_limits))
        course = train(name, network, lesson, steps)
        network.settle(Dice(device, rng))
        return cls(coding, network.eval(), target, course)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        margins, dice = self.coding.margins, Dice(self.network.device, rng)
        drawn = np.empty((rows, len(margins.grids | margins.tallies)), order="F")
        size = int(np.clip(_BATCH_CELLS[dice.device.type] // self.network.width, 256, 2**15))
        for start in range(0, rows, size):
            with torch.no_grad():
                numbers, classes = self.network.draw(min(size, rows - start), dice)
            if not numbers.isfinite().all():
                raise InputError("the model's weights are damaged. Fit it again.")
            batch = self.coding.decode(numbers.cpu().numpy(), classes.cpu().numpy(), rng)
            drawn[start : start + size] = batch
        return drawn

    def state(self) -> State:
        options = asdict(self.network.options)
        settings = {"options": options, "target": self.target, "loss": self.course.loss}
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
            course = Course(list(state.settings["loss"]))
        except (KeyError, TypeError) as error:
            raise ValueError("the network's settings are damaged") from error
        network.load_weights(state.arrays)
        return cls(coding, network.eval(), target, course)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.course.notes)


def _target_place(training: Training, margins: Margins) -> int | None:
    """Return the target's place among the tallies, if it is a column of labels."""
    features = [training.table.features[j] for j in margins.tallies]
    return next(
        (i for i, f in enumerate(features) if f.is_categorical and f.name == training.target), None
    )
