"""mRMR, JMI and CMIM: one greedy engine, in the form of Brown, Pocock, Zhao and Lujan (2012).

Each step takes the feature whose merit, given those already chosen, is highest.
"""

from collections.abc import Callable

import numpy as np

from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.order import order_of
from tabletwin.ranking.problem import Problem
from tabletwin.stats.information import net_information
from tabletwin.tables.bins import Grid

_MOST_CATEGORIES = 40
_VALUES_A_BLOCK = 500_000


class _Information:
    """What every feature shares with a chosen one, on bins coarse enough to count triples."""

    def __init__(self, problem: Problem) -> None:
        bins = max(3, round(len(problem) ** 0.22))
        cells = Grid.learn(problem.table, bins, _MOST_CATEGORIES).of(problem.table)
        self.cells, self.sizes = cells.T, cells.max(0).astype(np.int64) + 1
        self.outcome = problem.target_cells(bins).of(problem.target.values).astype(np.int64)
        self.relevance = self._with(self.outcome)

    def less_redundancy(self, chosen: int) -> np.ndarray:
        """I(feature; target) - I(feature; chosen)."""
        return self.relevance - self._with(self.cells[chosen].astype(np.int64))

    def conditional(self, chosen: int) -> np.ndarray:
        """I(feature; target | chosen)."""
        return self._with(self.outcome, self.cells[chosen].astype(np.int64))

    def _with(self, other: np.ndarray, given: np.ndarray | int = 0) -> np.ndarray:
        strata, size = int(np.max(given)) + 1, int(other.max()) + 1
        found = np.empty(len(self.cells))
        for own in np.unique(self.sizes).tolist():
            alike, shape = np.flatnonzero(self.sizes == own), (strata, size, own)
            cells, offsets = strata * size * own, (given * size + other) * own
            step = max(_VALUES_A_BLOCK // max(cells, len(other)), 1)
            for block in np.split(alike, range(step, len(alike), step)):
                flat = self.cells[block] + offsets
                flat += np.arange(len(block))[:, None] * cells
                joints = np.bincount(flat.ravel(), minlength=len(block) * cells).reshape(-1, *shape)
                found[block] = (net_information(joints) * joints.sum((2, 3))).sum(1) / len(other)
        return found


def _greedy(term: Callable[[_Information, int], np.ndarray], gather: np.ufunc) -> Measure:
    def search(problem: Problem, wanted: int) -> list[int]:
        information, chosen = _Information(problem), list[int]()
        merit, rest = information.relevance, order_of(information.relevance)
        while len(chosen) + 1 < min(wanted, problem.width):
            chosen.append(int(rest[0]))
            latest = term(information, chosen[-1])
            merit = gather(merit, latest) if len(chosen) > 1 else latest
            rest = rest[1:][order_of(merit[rest[1:]])]
        return chosen + rest.tolist()

    return Measure(Input.SEARCH, search, most_rows=200_000, most_values=10_000_000)


MRMR = _greedy(_Information.less_redundancy, np.add)
JMI = _greedy(_Information.conditional, np.add)
CMIM = _greedy(_Information.conditional, np.minimum)
