"""Boosting small trees, stopped by rows that they do not learn from.

A table needs over a thousand of these models, each on top of its own starting logits. For the
1,338 of a table of 12,000 rows, LightGBM takes 5.9 CPU seconds and these kernels 0.5, so it
would make the whole fit take 9.7 seconds instead of 4.2.
"""

from dataclasses import dataclass

import numpy as np

from tabletwin.synthesis.generators.trees.boosting import kernels
from tabletwin.synthesis.generators.trees.boosting.forest import Trees, blank_trees
from tabletwin.synthesis.generators.trees.boosting.kernels import Growth
from tabletwin.synthesis.generators.trees.memorisation import Gain

_FOR_COLUMNS = Growth()
# Among a table's thousand models, many seem to gain by luck. So a gain on the validation rows
# counts only beyond so many of its standard errors.
_STANDARD_ERRORS = 0.7


@dataclass(frozen=True)
class Boosted:
    """Trees, and what is won on unseen rows and memorised after none, one, two, ... of them."""

    trees: Trees
    gains: np.ndarray
    validation_rows: int

    def pruned(self, penalty: float) -> tuple[Trees, Gain]:
        """Keep as many trees as have the most merit."""
        unseen, memorised = self.gains.T
        errors = np.sqrt(2 * np.maximum(unseen + memorised, 0) / self.validation_rows)
        kept = int((unseen - _STANDARD_ERRORS * errors - penalty * memorised).argmax())
        nodes, leaves = self.trees
        return (nodes[:kept], leaves[:kept]), Gain(*self.gains[kept])


def boost(
    codes: np.ndarray,
    wanted: np.ndarray,
    start: np.ndarray,
    training_rows: int,
    penalty: float,
    rng: np.random.Generator,
    *,
    growth: Growth = _FOR_COLUMNS,
) -> Boosted:
    """Fit on the first `training_rows`, for as long as that has merit on the rest.

    `wanted` holds booleans, and `start` their logits. The leaves are then set from all the rows.
    """
    sizes = codes.max(axis=0).astype(np.int64) + 1
    varied = np.flatnonzero(sizes > codes.min(axis=0) + 1).astype(np.uint32)
    if not len(varied):
        return Boosted(blank_trees(0, growth.nodes), np.zeros((1, 2)), 1)
    odds = np.exp(np.clip(start, -15, 15), dtype=np.float64)
    nodes, leaves = blank_trees(growth.most_trees, growth.nodes)
    histograms = np.empty((growth.nodes, len(varied), 2 * kernels.CODES), np.float32)
    gains = np.zeros((growth.most_trees + 1, 2))
    kept = kernels.boost(
        codes, np.ascontiguousarray(codes.T), sizes, varied, wanted.astype(np.float64),
        odds, training_rows, float(penalty), growth,
        int(rng.integers(2**31)), nodes, leaves, gains, histograms,
    )  # fmt: skip
    return Boosted(
        (nodes[:kept].copy(), leaves[:kept].copy()),
        gains[: kept + 1].copy(),
        len(wanted) - training_rows,
    )
