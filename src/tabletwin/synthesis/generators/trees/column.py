"""The model of one column, given the columns before it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabletwin.synthesis.generators.trees import balance
from tabletwin.synthesis.generators.trees.forest import Forest
from tabletwin.synthesis.generators.trees.guide import Expectation, Guide
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.mixture import sigmoid
from tabletwin.synthesis.generators.trees.questions import Questions, Walk
from tabletwin.synthesis.generators.trees.symbols import Symbols

_SHIFT_DAMPING = 10.0


@dataclass(frozen=True)
class ColumnModel:
    """A question's logit is the guide's, plus a constant, plus its boosted trees."""

    symbols: Symbols
    parents: np.ndarray
    guide: Guide | None
    constants: np.ndarray
    forest: Forest

    @cached_property
    def questions(self) -> Questions:
        return Questions.halving(self.symbols.counts, self.symbols.apart)

    def draw(
        self, inputs: list[Inputs], count: int, rng: np.random.Generator, *, keep_shares: bool
    ) -> np.ndarray:
        """Return a symbol for each row.

        `keep_shares` moves each question towards its real share of yes. That is right only while
        the rows are a sample of the whole table.
        """
        walk, codes = self._start(inputs, count)
        groups, found = balance.strata(codes, rng), np.zeros(count, np.int64)
        while len(walk.rows):
            asked, logits = walk.asked, self._logits(walk, codes)
            if keep_shares:
                due = self.questions.shares[asked]
                logits += shifts(asked, sigmoid(logits), due, len(self.questions), _SHIFT_DAMPING)[
                    asked
                ]
            rows, symbols = walk.advance(
                balance.answer(asked, sigmoid(logits), groups, walk.rows, rng)
            )
            found[rows] = symbols
        return found

    def chances(self, inputs: list[Inputs], found: np.ndarray) -> np.ndarray:
        """Return the probability of each row's symbol."""
        (walk, codes), chances = self._start(inputs, len(found)), np.ones(len(found))
        while len(walk.rows):
            answers = found[walk.rows] >= self.questions.middles[walk.asked]
            chances[walk.rows] *= sigmoid(np.where(answers, 1, -1) * self._logits(walk, codes))
            walk.advance(answers)
        return chances

    def _start(self, inputs: list[Inputs], count: int) -> tuple[Walk, np.ndarray]:
        given = Inputs.join([inputs[parent] for parent in self.parents], count)
        expected = self.guide.expect(self.symbols, given) if self.guide else Expectation(None, [])
        walk = Walk(self.questions, np.arange(count), expected.mixture, self.symbols.edges)
        return walk, given.coded(expected.hints)

    def _logits(self, walk: Walk, codes: np.ndarray) -> np.ndarray:
        trees = self.forest.predict(codes, walk.rows, walk.asked)
        return walk.smooth_logits() + self.constants[walk.asked] + trees


def shifts(
    asked: np.ndarray, chances: np.ndarray, due: np.ndarray, questions: int, damping: float
) -> np.ndarray:
    """Return each question's Newton step, in logits, from its rows' chances towards their due."""
    short = np.bincount(asked, due - chances, questions)
    return np.clip(
        short / (np.bincount(asked, chances * (1 - chances), questions) + damping), -2, 2
    )
