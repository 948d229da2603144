"""Fitted trees as plain arrays, which can be checked before a model file's trees are walked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.boosting.kernels import CHILD, INPUT, Growth, predict

Trees = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Forest:
    """Several boosted models. Model m is the sum of the trees `starts[m]:starts[m + 1]`."""

    nodes: np.ndarray  # uint8 [tree, node, 4]
    leaves: np.ndarray  # float32 [tree, node]
    starts: np.ndarray

    def __post_init__(self) -> None:
        trees, size = len(self.nodes), self.leaves.shape[-1]
        if (
            (self.nodes.dtype, self.nodes.shape) != (np.uint8, (trees, size, 4))
            or (self.leaves.dtype, self.leaves.shape) != (np.float32, (trees, size))
            or (self.starts.dtype, self.starts.ndim) != (np.int64, 1)
            or (self.nodes[..., CHILD] >= size - 1).any()
            or not 0 < size < 256
            or ((self.starts < 0) | (self.starts > trees)).any()
        ):
            raise ValueError("the trees are malformed")

    @classmethod
    def join(cls, models: list[Trees]) -> Self:
        blank = blank_trees(0, *models[0][1].shape[1:]) if models else blank_trees(0)
        nodes, leaves = zip(blank, *models, strict=True)
        starts = np.cumsum([len(part) for part in nodes], dtype=np.int64)
        return cls(np.concatenate(nodes), np.concatenate(leaves), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def _last_input(self) -> int:
        return int(self.nodes[..., INPUT].max())

    def predict(self, codes: np.ndarray, rows: np.ndarray, models: np.ndarray) -> np.ndarray:
        """Give each of `rows` to its model. The `models` are in rising order."""
        found = np.zeros(len(rows), np.float32)
        if len(self.nodes) and len(rows):
            if self._last_input >= codes.shape[1] or models[-1] >= len(self):
                raise ValueError("the trees do not fit their inputs")
            predict(codes, rows, models, self.nodes, self.leaves, self.starts, found)
        return found


def blank_trees(count: int, size: int = Growth().nodes) -> Trees:
    return np.zeros((count, size, 4), np.uint8), np.zeros((count, size), np.float32)
