"""The one training loop: schedule, averaged weights, time budget, history and stopping."""

import math
import time
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from tabletwin import progress
from tabletwin.errors import InputError
from tabletwin.synthesis.generators.neural.network import Network, TrainingStep

_WARM_UP_STEPS = 50
_LEAST_CHECK_INTERVAL = 5
_PATIENCE_STEPS = 300
_WEIGHT_DECAY = 0.01
# Training has diverged when the loss is this many times its first value.
_DIVERGED = 100
# Scores this close differ by chance, and then the later weights are the better.
_AS_GOOD = 0.001


@dataclass
class TrainingLog:
    """How training went."""

    loss: list[dict[str, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def adam(parameters: Iterable[nn.Parameter], betas: tuple[float, float]) -> Optimizer:
    """The loop sets the learning rate."""
    return AdamW(parameters, betas=betas, weight_decay=_WEIGHT_DECAY, fused=True)


def descend(optimiser: Optimizer, loss: Tensor) -> Tensor:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
    return loss.detach()


@dataclass
class Trainer:
    name: str
    network: Network
    training_step: TrainingStep
    steps: int

    def __post_init__(self) -> None:
        self.history = TrainingLog()
        self.average = self.best = deepcopy(self.network).requires_grad_(False)
        self.step = self.best_step = 0
        self.best_score = self.ceiling = math.inf
        # Losses stay on the device between checks: reading one makes a GPU wait.
        self.losses: list[Tensor] = []

    def train(self) -> TrainingLog:
        """Train in place. The network ends with averaged weights, the best validated if any."""
        try:
            with progress.task(f"Training {self.name}", 1) as advance:
                self.run(advance)
        except KeyboardInterrupt:
            if not self.step:
                raise
            self.check()
            self.note("was interrupted, and keeps what it had learned")
        self.network.load_state_dict(self.best.state_dict())
        return self.history

    def run(self, advance: progress.Advance) -> None:
        seconds = self.network.options.seconds or math.inf
        started, done = time.monotonic(), 0.0
        while done < 1:
            self.take_step(done)
            before = done
            done = min(max(self.step / self.steps, (time.monotonic() - started) / seconds), 1)
            advance(done - before)
            if done == 1 or len(self.losses) >= max(_LEAST_CHECK_INTERVAL, self.step // 10):
                self.check()
                if self.step > 2 * self.best_step + _PATIENCE_STEPS:
                    break
        if done == 1 and self.step < self.steps:
            self.note(f"used up its {seconds:g} seconds, so the same seed may give another model")
        if self.best_step < self.step:
            self.note(f"went back to step {self.best_step:,}, so as not to memorise rows")

    def take_step(self, done: float) -> None:
        # The rate falls to zero at whichever comes first, the last step or the time budget.
        warmth = min((self.step + 1) / min(_WARM_UP_STEPS, self.steps), 1)
        rate = self.network.options.learning_rate * warmth * (1 - done)
        for optimiser in self.training_step.optimisers:
            optimiser.param_groups[0]["lr"] = rate
        loss = self.training_step.step()
        if not self.step:
            self.ceiling = _DIVERGED * (1 + abs(loss.item()))
        self.losses.append(loss)
        self.step += 1
        # This averages over about the last twentieth of the steps so far.
        pull = 1 - (1 - 1 / self.step) ** 20
        for mean, now in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(now.detach(), pull)

    def check(self) -> None:
        if not self.losses:
            return
        loss = torch.stack(self.losses).mean().item()
        are_finite = all(weights.isfinite().all() for weights in self.average.parameters())
        if not (are_finite and abs(loss) < self.ceiling):
            raise InputError(
                f"training {self.name} diverged by step {self.step:,} (loss {loss:.3g}). "
                f"Set the option learning_rate below {self.network.options.learning_rate:g}."
            )
        self.losses = []
        self.history.loss.append({"step": self.step, "loss": loss} | self.validate())

    def validate(self) -> dict[str, float]:
        """Keep the averaged weights if they are the best so far, and return their score."""
        if self.training_step.validate is None:
            self.best_step = self.step
            return {}
        score = self.training_step.validate(self.average)
        self.best_score = min(score, self.best_score)
        if score <= self.best_score + _AS_GOOD:
            self.best, self.best_step = deepcopy(self.average), self.step
        return {"validation": score}

    def note(self, event: str) -> None:
        note = f"After {self.step:,} of {self.steps:,} steps, {self.name} {event}."
        self.history.notes.append(note)
