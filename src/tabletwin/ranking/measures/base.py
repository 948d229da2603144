"""What a measure is. A higher score is a better feature, and NaN means "not applicable"."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from tabletwin.ranking.problem import Problem


class Input(Enum):
    """What the evaluator hands to a measure's `score`."""

    # score(joint) -> float, with joint[feature's cell, target's cell] counted over every row.
    COUNTS = auto()
    # score(problem, j) -> float, for feature j alone.
    COLUMN = auto()
    # score(problem) -> one float a feature.
    TABLE = auto()
    # score(problem, wanted) -> the features in the order chosen; only the first `wanted` matter.
    SEARCH = auto()


@dataclass(frozen=True)
class Measure:
    input: Input
    score: Callable[..., Any]
    # Beyond either limit, the measure sees a sample of the rows.
    most_rows: int = 1_000_000
    most_values: int = 50_000_000
    # Whether its work grows with the classes, which then share `most_values`.
    per_class: bool = False
    # Its weight in a consensus, of which it gets half if its scores add up to only `shrinkage`.
    weight: float = 1.0
    shrinkage: float = 0.0
    # Whether an irrelevant feature scores about 0. If not, the lowest score stands in for that.
    starts_at_zero: bool = True
    name: str = ""

    def rows_for(self, problem: Problem) -> int:
        return min(self.most_rows, problem.rows_within(self.most_values, self.per_class))
