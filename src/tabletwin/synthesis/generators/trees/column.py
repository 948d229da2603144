"""The model of one column, given the columns before it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabletwin.records import stored_as
from tabletwin.synthesis.generators.trees import balance
from tabletwin.synthesis.generators.trees.boosting.forest import Forest
from tabletwin.synthesis.generators.trees.exclusions import is_set, rule_out
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.smooth.model import Prediction, SmoothModel
from tabletwin.synthesis.generators.trees.symbol_tree import SymbolTree, TreeWalk
from tabletwin.synthesis.generators.trees.symbols import Symbols

_TRIES = 4
_MOST_LOGIT = 40
_SHIFT_DAMPING, _SHIFTS_AFTER_RULING_OUT = 10.0, 3


@dataclass(frozen=True)
class ColumnModel:
    """A branch's logit is the smooth model's, plus a constant, plus its boosted trees."""

    symbols: Symbols
    parents: np.ndarray
    constants: np.ndarray
    forest: Forest
    smooth: SmoothModel | None = stored_as("guide")

    @cached_property
    def branches(self) -> SymbolTree:
        return SymbolTree.halving(self.symbols.counts, self.symbols.apart)

    def draw(
        self,
        inputs: list[Inputs],
        count: int,
        rng: np.random.Generator,
        *,
        keep_shares: bool = False,
        is_balanced: bool = False,
        allowed: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a symbol for each row, from among those whose bits are set in its `allowed`.

        `keep_shares` moves each branch towards its real share of yes. That is right only while
        the rows are a sample of the whole table.
        """
        (walk, codes), found = self._start(inputs, count), np.zeros(count, np.int64)
        groups = balance.strata(codes, rng) if is_balanced else None
        while len(walk.rows):
            odds = self._odds(walk, codes)
            if allowed is not None:
                rule_out(odds, walk.rows, walk.at_branch, self.branches.spans, allowed)
            for _ in range(keep_shares * (1 if allowed is None else _SHIFTS_AFTER_RULING_OUT)):
                walk.shift(odds, _SHIFT_DAMPING)
            chances = odds / (1 + odds)
            if groups is None:
                answers = rng.random(len(odds), np.float32) < chances
            else:
                answers = balance.answer(walk.at_branch, chances, groups, walk.rows, rng)
            walk.advance(answers, found)
        return found

    def redraw_ruled_out(
        self, found: np.ndarray, inputs: list[Inputs], allowed: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Draw afresh for the rows whose symbol is not allowed, and force only the last try.

        Forcing an answer would pile a number's rows up beside the bins that are closed.
        """
        for tries_left in reversed(range(_TRIES)):
            if not len(rows := np.flatnonzero(~is_set(allowed, found))):
                break
            own = [one.take(rows) if j in self.parents else one for j, one in enumerate(inputs)]
            forced = None if tries_left else allowed[rows]
            found[rows] = self.draw(own, len(rows), rng, allowed=forced)

    def chances(self, inputs: list[Inputs], found: np.ndarray) -> np.ndarray:
        """Return the probability of each row's symbol."""
        (walk, codes), chances = self._start(inputs, len(found)), np.ones(len(found))
        while len(walk.rows):
            answers = found[walk.rows] >= self.branches.middles[walk.at_branch]
            odds = self._odds(walk, codes)
            chances[walk.rows] *= np.where(answers, odds, 1) / (1 + odds)
            walk.advance(answers)
        return chances

    def _start(self, inputs: list[Inputs], count: int) -> tuple[TreeWalk, np.ndarray]:
        given = Inputs.join([inputs[parent] for parent in self.parents], count)
        expected = self.smooth.expect(self.symbols, given) if self.smooth else Prediction(None, [])
        walk = TreeWalk(self.branches, np.arange(count), expected.mixture, self.symbols.edges)
        return walk, given.coded(expected.guesses)

    def _odds(self, walk: TreeWalk, codes: np.ndarray) -> np.ndarray:
        logits = self.forest.predict(codes, walk.rows, walk.at_branch)
        logits += walk.spread(self.constants)
        return walk.smooth_odds() * np.exp(logits.clip(-_MOST_LOGIT, _MOST_LOGIT))
