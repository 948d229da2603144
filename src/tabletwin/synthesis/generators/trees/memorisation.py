"""Measuring how much better a model fits its own rows than unseen ones, and holding that down."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

# The mean of a table's columns' `exposed`. On public tables, the share of synthetic rows that lie
# nearer to a training row than to a held-out one exceeds a half by about this much.
BUDGET = 0.012
LEAST_CAUTION, MOST_CAUTION = 0.25, 3.0
_CAUTIOUS_ROWS, _MOST_AT_FIRST = 3000, 2.0


@dataclass(frozen=True)
class Gain:
    """Log-likelihood won, in nats a row: on unseen rows, and beyond that on the model's own."""

    unseen: float = 0.0
    memorised: float = 0.0
    # The memorised part, weighted by how far it can move a synthetic row towards a real one.
    exposed: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.unseen + other.unseen,
            self.memorised + other.memorised,
            self.exposed + other.exposed,
        )

    def over(self, share: float, reach: float) -> Self:
        """Spread a gain won on a `share` of the rows over all of them.

        `reach` is the share of the column's width that the model decides. A choice of label
        reaches all the way; a choice between two neighbouring slices hardly moves a row.
        """
        memorised = self.memorised * share
        return type(self)(self.unseen * share, memorised, memorised * reach)

    def merit(self, caution: float) -> float:
        return self.unseen - caution * self.memorised


def first_caution(rows: int) -> float:
    """Caution is the price of a memorised nat, in nats won. The fewer the rows, the higher."""
    return float(np.clip((_CAUTIOUS_ROWS / rows) ** 1.5, LEAST_CAUTION, _MOST_AT_FIRST))


def caution_for(measured: Iterable[tuple[float, float]]) -> float:
    """Return the caution that would just meet the budget, from pairs of caution and exposure."""
    # What is memorised falls about as 1 / (1 + 2 * caution).
    unchecked = np.mean([exposure * (1 + 2 * caution) for caution, exposure in measured])
    return min(float(unchecked / BUDGET - 1) / 2, MOST_CAUTION)


def raised(caution: float) -> float:
    return min(1.5 * caution + 0.25, MOST_CAUTION)


def cut_within_budget(exposure_at: Callable[[float], float], caution: float) -> float | None:
    """Return the least caution at which to cut the trees, unless they must give too much."""
    cuts = np.linspace(LEAST_CAUTION / 2, raised(caution), 10).tolist()
    return next((cut for cut in cuts if exposure_at(cut) <= BUDGET), None)
