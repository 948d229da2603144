"""The options that every neural generator takes."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tabletwin.synthesis.generators.base import GeneratorOptions

Width = Annotated[int, Field(ge=1, le=8192)]
Layers = Annotated[
    tuple[Width, ...],
    Field(min_length=1, max_length=16),
    BeforeValidator(
        lambda given: (
            given if isinstance(given, list | tuple) else str(given).strip("()[]").split(",")
        )
    ),
]
BatchSize = Annotated[int, Field(ge=2, le=65_536)]
LearningRate = Annotated[float, Field(ge=1e-8, le=10)]


class TrainingOptions(GeneratorOptions, frozen=True):
    # None lets the generator choose from the number of rows.
    steps: int | None = Field(None, ge=1, le=100_000_000)
    seconds: float | None = Field(None, ge=0.001, le=10_000_000)
    batch_size: BatchSize = 500
    learning_rate: LearningRate = 1e-3
    layers: Layers = (256, 256)
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"


class LikelihoodOptions(TrainingOptions, frozen=True):
    """For generators whose loss on validation rows tells when they begin to memorise."""

    # The most that is set aside to watch for that. Zero trains on every row, to the last step.
    validation: float = Field(0.1, ge=0, le=0.5)
