"""Hands each measure what it input: counts, a column, or a sample of the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tabletwin.ranking.contingency_tables import Joints, count
from tabletwin.ranking.measures.base import Input, Measure
from tabletwin.ranking.problem import Problem

# How many features a search orders one by one, where no selection says.
SEARCHED = 50
# A user's measure may give an infinity, which neither JSON nor a sum can hold.
_LARGEST = 1e300


@dataclass(frozen=True)
class Scoring:
    measure: Measure
    scores: np.ndarray
    rows: int


def evaluate(
    problem: Problem,
    measures: Sequence[Measure],
    wanted: int = SEARCHED,
    joints: Joints | None = None,
) -> list[Scoring]:
    """Score the features by each measure. `joints` are counts over more rows than are at hand."""
    if joints is None and any(measure.input is Input.COUNTS for measure in measures):
        joints = count(problem)
    return [_evaluate(problem, measure, wanted, joints or []) for measure in measures]


def _evaluate(problem: Problem, measure: Measure, wanted: int, joints: Joints) -> Scoring:
    scores = np.full(problem.width, np.nan)
    if measure.input is Input.COUNTS:
        for j, joint in enumerate(joints):
            if min(joint.any(0).sum(), joint.any(1).sum()) > 1:
                scores[j] = measure.score(joint)
        return Scoring(measure, scores, int(joints[0].sum()) if joints else len(problem))
    sample = problem.at_most(measure.rows_for(problem))
    usable = sample.varies
    if sample.target.varies and usable.any():
        varying = sample if usable.all() else sample.keep(np.flatnonzero(usable))
        if measure.input is Input.COLUMN:
            scores[usable] = varying.each_feature(partial(measure.score, varying))
        elif measure.input is Input.TABLE:
            scores[usable] = measure.score(varying)
        else:
            # A search gives only an order: the score falls evenly from 1.
            scores[usable] = 1 - np.argsort(measure.score(varying, wanted)) / varying.width
    return Scoring(measure, np.clip(scores, -_LARGEST, _LARGEST), len(sample))
