"""Measuring how much better a model fits its own rows than unseen ones, and holding that down."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

# The mean of a table's columns' `exposed`. On public tables, the share of synthetic rows that lie
# nearer to a training row than to a held-out one exceeds a half by about this much.
BUDGET = 0.01
LEAST_PENALTY, MOST_PENALTY = 0.25, 3.0
_PENALISED_ROWS, _MOST_AT_FIRST = 3000, 2.0


@dataclass(frozen=True)
class Gain:
    """Log-likelihood won, in nats a row: on unseen rows, and beyond that on the model's own."""

    unseen: float = 0.0
    memorised: float = 0.0
    # The memorised part, weighted by how far it can move a synthetic row towards a real one.
    exposed: float = 0.0

    def over(self, share: float, reach: float) -> Self:
        """Spread a gain won on a `share` of the rows over all of them.

        `reach` is the share of the column's width that the model decides. A choice of category
        reaches all the way; a choice between two neighbouring bins hardly moves a row.
        """
        memorised = self.memorised * share
        return type(self)(self.unseen * share, memorised, memorised * reach)

    def merit(self, penalty: float) -> float:
        return self.unseen - penalty * self.memorised


def first_penalty(rows: int) -> float:
    """The overfit penalty is the price of a memorised nat, in nats won. Few rows raise it."""
    return float(np.clip((_PENALISED_ROWS / rows) ** 1.5, LEAST_PENALTY, _MOST_AT_FIRST))


def penalty_for(measured: Iterable[tuple[float, float]]) -> float:
    """Return the penalty that would just meet the budget, from pairs of penalty and exposure."""
    # What is memorised falls about as 1 / (1 + 2 * penalty).
    unchecked = np.mean([exposure * (1 + 2 * penalty) for penalty, exposure in measured])
    return min(float(unchecked / BUDGET - 1) / 2, MOST_PENALTY)


def raised(penalty: float) -> float:
    return min(1.5 * penalty + 0.25, MOST_PENALTY)


def pruning_within_budget(exposure_at: Callable[[float], float], penalty: float) -> float | None:
    """Return the least penalty at which to prune the trees, unless they must give too much."""
    cuts = np.linspace(LEAST_PENALTY / 2, raised(penalty), 10).tolist()
    return next((cut for cut in cuts if exposure_at(cut) <= BUDGET), None)
