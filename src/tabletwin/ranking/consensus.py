"""One ranking from several measures, and how far each rank moves when the rows are resampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabletwin import progress, threads
from tabletwin.ranking.contingency_tables import Joints
from tabletwin.ranking.evaluator import SEARCHED, Scoring, evaluate
from tabletwin.ranking.measures.base import Measure
from tabletwin.ranking.order import order_of, ranks_of, rounded
from tabletwin.ranking.problem import Problem, ranked

# Takes scores[measure, feature], NaN where not applicable, and the measures.
Combiner = Callable[[np.ndarray, Sequence[Measure]], np.ndarray]


def shares(scores: np.ndarray, measures: Sequence[Measure]) -> np.ndarray:
    """Each measure shares out its votes in proportion to its scores.

    A measure that is blind to a feature spreads them thinly over noise, and so cannot outvote
    one that sees it clearly. Its rank for that feature, which is arbitrary, would.
    """
    lowest = np.fmax(np.fmin.reduce(scores, axis=1), 0)
    floors = np.where([one.starts_at_zero for one in measures], 0, lowest)
    excess = np.fmax(scores.T - floors, 0)
    weights, shrinkage = np.transpose([(one.weight, one.shrinkage) for one in measures])
    votes = (weights * excess / np.maximum(excess.sum(0) + shrinkage, 1e-300)).sum(1)
    return votes / votes.sum() if votes.any() else np.full(len(votes), 1 / len(votes))


def borda(scores: np.ndarray, measures: Sequence[Measure]) -> np.ndarray:
    """The mean share of the features that rank lower."""
    return 1 - _relative_ranks(scores).mean(0)


def robust(scores: np.ndarray, measures: Sequence[Measure]) -> np.ndarray:
    """Kolde et al. (2012): -log10 of the least chance of so good a k-th best rank at random."""
    from scipy.special import betainc

    ascending = np.sort(_relative_ranks(scores), axis=0)
    k = np.arange(1, len(ascending) + 1)[:, None]
    return np.abs(np.log10(betainc(k, len(ascending) + 1 - k, ascending).min(0)))


def _relative_ranks(scores: np.ndarray) -> np.ndarray:
    best_first = np.where(np.isnan(scores), np.inf, -scores)
    return np.array([ranked(row) for row in best_first]) / scores.shape[1]


COMBINERS: dict[str, Combiner] = {"shares": shares, "borda": borda, "robust": robust}


@dataclass(frozen=True)
class Ranking:
    scorings: list[Scoring]
    scores: np.ndarray
    order: np.ndarray


@dataclass(frozen=True)
class Ensemble:
    """Measures, and how their rankings are combined."""

    measures: Sequence[Measure]
    combine: Combiner
    # How many features a search must order.
    wanted: int = SEARCHED

    def rank(self, problem: Problem, joints: Joints | None = None) -> Ranking:
        return self.aggregate(evaluate(problem, self.measures, self.wanted, joints))

    def aggregate(self, scorings: list[Scoring]) -> Ranking:
        scores = rounded(np.array([scoring.scores for scoring in scorings]))
        if len(scorings) == 1:
            return Ranking(scorings, scores[0], order_of(scores[0]))
        is_scored = ~np.isnan(scores).all(0)
        combined, tie_break = np.full((2, len(is_scored)), np.nan)
        if is_scored.any():
            given = scores[:, is_scored], [scoring.measure for scoring in scorings]
            combined[is_scored], tie_break[is_scored] = self.combine(*given), borda(*given)
        return Ranking(scorings, rounded(combined), order_of(combined, tie_break))

    def intervals(self, problem: Problem, ranking: Ranking, resamples: int) -> np.ndarray:
        """Return each feature's [best, worst] rank over the middle 90% of the resamples.

        A resample is a random half of the rows, which varies as much as a bootstrap sample does
        but has no repeated row to fool a neighbour search or a cross-validation.
        """
        halved = [replace(m, most_rows=m.rows_for(problem) // 2) for m in self.measures]
        ensemble = replace(self, measures=halved)
        sample = problem.at_most(2 * max(measure.most_rows for measure in halved))

        with progress.task("Resampling", resamples) as advance:

            def ranks(draw: int) -> np.ndarray:
                half = sample.take(np.flatnonzero(sample.split(2, draw // 2) == draw % 2))
                found = ensemble.rank(replace(half, seed=problem.seed + draw + 1))
                advance(1)
                return ranks_of(found.order)

            resampled = np.array(threads.each(ranks, range(resamples)))
        low, high = np.quantile(resampled, [0.05, 0.95], axis=0, method="nearest")
        own = ranks_of(ranking.order)
        return np.c_[np.minimum(low, own), np.maximum(high, own)]
