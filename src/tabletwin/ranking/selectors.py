"""Choosing features once they are ranked."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from tabletwin import threads
from tabletwin.errors import InputError
from tabletwin.ranking import registry
from tabletwin.ranking.auto_selection import beat_shadows
from tabletwin.ranking.consensus import Ranking
from tabletwin.ranking.evaluator import SEARCHED
from tabletwin.ranking.measures import stepwise
from tabletwin.ranking.measures.base import Input
from tabletwin.ranking.problem import Problem
from tabletwin.ranking.selection_curves import counts_up_to
from tabletwin.ranking.validation import cross_validated, fewest_enough

SEARCHES = ("forward", "backward", "recursive-elimination")
_AUTO_ROWS = 100_000
_AUTO_VALUES = 4_000_000


class Selector:
    """Selects every feature that has a score."""

    def wanted(self, width: int) -> int:
        """How many features a search must order for this selection."""
        return SEARCHED

    def most_rows(self, problem: Problem) -> int | None:
        """How many rows it looks at, if it looks at any."""
        return None

    def choose(self, problem: Problem, ranking: Ranking) -> np.ndarray:
        return ranking.order[~np.isnan(ranking.scores[ranking.order])]


@dataclass(frozen=True)
class Top(Selector):
    count: int = 0
    share: Fraction = Fraction(0)

    def wanted(self, width: int) -> int:
        return self.count or math.ceil(self.share * width)

    def choose(self, problem: Problem, ranking: Ranking) -> np.ndarray:
        return ranking.order[: self.wanted(problem.width)]


class Auto(Selector):
    def most_rows(self, problem: Problem) -> int:
        return min(_AUTO_ROWS, problem.rows_within(_AUTO_VALUES))

    def choose(self, problem: Problem, ranking: Ranking) -> np.ndarray:
        # A search gives an order but no score that a shadow could match.
        measures = [s.measure for s in ranking.scorings if s.measure.input is not Input.SEARCH]
        sample = problem.at_most(self.most_rows(problem))
        return np.flatnonzero(beat_shadows(sample, measures or registry.measures(None)))


@dataclass(frozen=True)
class Stepwise(Selector):
    """Search among the best ranked, then keep the fewest that score as well as any."""

    search: str
    estimator: Any = None

    def most_rows(self, problem: Problem) -> int:
        return stepwise.MOST_ROWS

    def choose(self, problem: Problem, ranking: Ranking) -> np.ndarray:
        sample, candidates = problem.at_most(stepwise.MOST_ROWS), ranking.order
        if self.search == "recursive-elimination":
            order = stepwise.recursive_elimination(sample.keep(candidates), problem.width)
        else:
            candidates = candidates[: stepwise.SHORTLIST]
            search = stepwise.forward if self.search == "forward" else stepwise.backward
            order = search(sample.keep(candidates), problem.width, self.estimator)
        path, folds = candidates[order].tolist(), sample.split(5)
        counts = sorted({*range(min(len(path), stepwise.SHORTLIST)), *counts_up_to(len(path))})
        scores = threads.each(
            lambda count: cross_validated(sample, path[:count], folds, self.estimator), counts
        )
        return np.array(path[: fewest_enough(counts, scores)], dtype=int)


def selector(select: object, by: Any = None) -> Selector:
    """Read a selection as typed. A stepwise one is scored by the estimator in `by`, if any."""
    if select is None:
        return Selector()
    text = str(select).strip().lower()
    if text == "auto":
        return Auto()
    if text in SEARCHES:
        return Stepwise(text, next((m for m in registry.as_list(by) if hasattr(m, "fit")), None))
    try:
        if text.endswith("%") and 0 < float(text[:-1]) <= 100:
            return Top(share=Fraction(text[:-1].strip()) / 100)
        if int(text) > 0:
            return Top(count=int(text))
    except ValueError:
        pass
    raise InputError(
        f"Cannot select {select!r}. Give a count such as 10, a share such as '20%', "
        f"or one of {', '.join(map(repr, ('auto', *SEARCHES)))}."
    )
