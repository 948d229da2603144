"""Fitting one column's model, with trees that can still be cut back."""

from dataclasses import dataclass, replace

import numpy as np

from tabletwin.synthesis.generators.trees.boosting import Boosted, boost
from tabletwin.synthesis.generators.trees.column import ColumnModel, shifts
from tabletwin.synthesis.generators.trees.forest import Forest, blank_trees
from tabletwin.synthesis.generators.trees.guide import Expectation, Guidance, GuideFit
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.memorisation import Gain
from tabletwin.synthesis.generators.trees.mixture import sigmoid
from tabletwin.synthesis.generators.trees.questions import Questions, Walk
from tabletwin.synthesis.generators.trees.symbols import Symbols

_MIN_GUIDED_SLICES = 4
_MIN_GUIDED_ROWS = 12
_CALIBRATIONS = 3
# The target gets more of the budget, and the other columns make up for it.
_TARGETS_CAUTION = 0.2
# A question that fewer rows reach gets no trees.
_LEAST_ASKED, _LEAST_ASKED_SHARE = 40, 0.001


@dataclass(frozen=True)
class Column:
    symbols: Symbols
    parents: np.ndarray
    values: np.ndarray
    found: np.ndarray  # each row's symbol
    is_target: bool


@dataclass(frozen=True)
class _Question:
    boosted: Boosted
    share: float
    reach: float


@dataclass(frozen=True)
class Draft:
    """A column's model before its trees are cut to length."""

    bare: ColumnModel
    guide_gain: Gain
    questions: dict[int, _Question]
    caution: float
    # The part of any caution that applies to this column.
    part: float
    # The share of the whole table's cells that hold a value. Gaps put no distance between rows.
    filled: float

    def exposure(self, caution: float) -> float:
        return self.gain(caution).exposed / self.filled

    def gain(self, caution: float) -> Gain:
        gains = (
            q.boosted.cut(self.part * caution)[1].over(q.share, q.reach)
            for q in self.questions.values()
        )
        return sum(gains, self.guide_gain)

    def model(self, caution: float) -> ColumnModel:
        trees = [blank_trees(0)] * len(self.bare.constants)
        for number, question in self.questions.items():
            trees[number] = question.boosted.cut(self.part * caution)[0]
        return replace(self.bare, forest=Forest.join(trees))


def fit_draft(
    column: Column,
    given: Inputs,
    is_judge: np.ndarray,
    caution: float,
    filled: float,
    rng: np.random.Generator,
) -> Draft:
    """Rows that are judges teach nothing; they only decide when to stop."""
    symbols, found = column.symbols, column.found
    part = _TARGETS_CAUTION if column.is_target else 1.0
    rows = rng.permutation(len(found))
    rows = rows[np.argsort(is_judge[rows], kind="stable")]
    plain = rows[found[rows] >= symbols.apart]
    learners = int((~is_judge[plain]).sum())
    guidance = Guidance(None, Expectation(None, []), Gain())
    is_smooth = not symbols.feature.is_categorical and len(symbols.slices) >= _MIN_GUIDED_SLICES
    if is_smooth and len(column.parents) and _MIN_GUIDED_ROWS <= learners < len(plain):
        guidance = GuideFit(symbols, given, plain, learners, part * caution, rng).run(
            column.values, found
        )

    expected = guidance.expected
    codes, questions = given.coded(expected.hints), Questions.halving(symbols.counts, symbols.apart)
    constants, boosted = np.zeros(len(questions)), {}
    least = max(_LEAST_ASKED_SHARE * len(found), min(len(found) / 4, _LEAST_ASKED))
    walk = Walk(questions, rows, expected.mixture, symbols.edges)
    while len(walk.rows):
        asked, logits = walk.asked, walk.smooth_logits()
        answers = found[walk.rows] >= questions.middles[asked]
        for _ in range(_CALIBRATIONS if expected.mixture else 0):
            constants += shifts(
                asked,
                sigmoid(logits + constants[asked]),
                questions.shares[asked],
                len(questions),
                1,
            )
        for number in np.flatnonzero(np.bincount(asked) >= least).tolist():
            own = slice(*np.searchsorted(asked, [number, number + 1]))
            reaching = walk.rows[own]
            learners, share = int((~is_judge[reaching]).sum()), len(reaching) / len(found)
            if len(column.parents) and 0 < learners < len(reaching):
                start = logits[own] + constants[number]
                trees = boost(
                    codes[reaching], answers[own], start, learners, part * caution / 2, rng
                )
                is_graded = (
                    not symbols.feature.is_categorical and questions.middles[number] > symbols.apart
                )
                boosted[number] = _Question(
                    trees, share, min(share, guidance.reach) if is_graded else 1
                )
        walk.advance(answers)
    bare = ColumnModel(symbols, column.parents, guidance.guide, constants, Forest.join([]))
    return Draft(bare, guidance.gain, boosted, caution, part, filled)
