"""Two histograms on shared cells, beside what two real samples of their sizes would give."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.results import Figure
from tabletwin.stats import divergences
from tabletwin.stats.significance import homogeneity

MEASURES = {
    "KL divergence": divergences.kl,
    "cosine similarity": divergences.cosine,
    "Jensen-Shannon distance": divergences.jensen_shannon,
    "total variation": divergences.total_variation,
}
_RESAMPLES = 4


@dataclass(frozen=True)
class HistogramDistances:
    values: dict[str, float]
    yardsticks: dict[str, float]
    p: float

    @classmethod
    def of(
        cls,
        real: np.ndarray,
        synthetic: np.ndarray,
        design_effects: tuple[float, float],
        rng: np.random.Generator,
    ) -> Self:
        worth = real / design_effects[0], synthetic / design_effects[1]
        shares = divergences.shares(real)
        draws = [rng.multinomial(max(round(one.sum()), 1), shares, _RESAMPLES) for one in worth]
        return cls(
            {name: measure(real, synthetic) for name, measure in MEASURES.items()},
            {name: sum(map(measure, *draws)) / _RESAMPLES for name, measure in MEASURES.items()},
            homogeneity(*worth),
        )

    @property
    def moved(self) -> float:
        """The share of rows that are in the wrong cell, beyond chance."""
        return float(
            beyond_noise(self.values["total variation"], self.yardsticks["total variation"])
        )

    def figures(self, subject: str) -> tuple[Figure, ...]:
        meanings = {"KL divergence": "0 is identical", "cosine similarity": "1 is identical"}
        return tuple(
            Figure(f"{subject}: {name}", self.values[name], self.yardsticks[name], meaning)
            for name, meaning in meanings.items()
        )


def beyond_noise(distance: np.ndarray | float, noise: np.ndarray | float) -> np.ndarray:
    """A true difference and sampling noise add up roughly as squares."""
    return np.sqrt(np.maximum(np.square(distance) - np.square(noise), 0))
