"""The options that every neural generator takes, and the ranges that options must lie in."""

from dataclasses import dataclass

from tabletwin.errors import InputError

_DEVICES = ("auto", "cpu", "cuda", "mps")
_MOST_LAYERS = 16
_WIDEST_LAYER = 8192


@dataclass(frozen=True)
class TrainingOptions:
    # None lets the generator choose from the number of rows.
    steps: int | None = None
    seconds: float | None = None
    batch_size: int = 500
    learning_rate: float = 1e-3
    layers: tuple[int, ...] = (256, 256)
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.steps is not None:
            self.check_range("steps", 1, 100_000_000)
        if self.seconds is not None:
            self.check_range("seconds", 0.001, 10_000_000)
        self.check_range("batch_size", 2, 65_536)
        self.check_range("learning_rate", 1e-8, 10)
        self.check_layers("layers")
        if self.device not in _DEVICES:
            raise self.refusal("device", f"one of {', '.join(_DEVICES)}")

    def check_range(self, name: str, low: float, high: float) -> None:
        if not low <= getattr(self, name) <= high:
            raise self.refusal(name, f"between {low:,} and {high:,}")

    def check_layers(self, name: str) -> None:
        sizes = getattr(self, name)
        if not (0 < len(sizes) <= _MOST_LAYERS and all(0 < s <= _WIDEST_LAYER for s in sizes)):
            raise self.refusal(name, f"1 to {_MOST_LAYERS} sizes, each from 1 to {_WIDEST_LAYER}")

    def refusal(self, name: str, allowed: str) -> InputError:
        return InputError(f"the option {name} must be {allowed}, not {getattr(self, name)!r}.")


@dataclass(frozen=True)
class LikelihoodOptions(TrainingOptions):
    """For generators whose loss on unseen rows tells when they begin to memorise."""

    # The most that is set aside to watch for that. Zero trains on every row, to the last step.
    validation: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_range("validation", 0, 0.5)
