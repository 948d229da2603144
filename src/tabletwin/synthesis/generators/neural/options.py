"""The options that every neural generator takes."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tabletwin.synthesis.generators.base import GeneratorOptions


def _widths(given: object) -> object:
    return given if isinstance(given, list | tuple) else str(given).strip("()[]").split(",")


Width = Annotated[int, Field(ge=1, le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16), BeforeValidator(_widths)]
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
