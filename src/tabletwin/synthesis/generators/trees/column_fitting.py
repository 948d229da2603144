"""Fitting one column's model, with trees that can still be pruned."""

from dataclasses import dataclass, replace

import numpy as np

from tabletwin.synthesis.generators.trees.boosting.fitting import Boosted, boost
from tabletwin.synthesis.generators.trees.boosting.forest import Forest, blank_trees
from tabletwin.synthesis.generators.trees.column import ColumnModel
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.memorisation import Gain
from tabletwin.synthesis.generators.trees.smooth.model import Prediction, SmoothFit, SmoothFitter
from tabletwin.synthesis.generators.trees.symbol_tree import SymbolTree, TreeWalk
from tabletwin.synthesis.generators.trees.symbols import Symbols

_MIN_SMOOTH_BINS = 4
_MIN_SMOOTH_ROWS = 12
_CALIBRATIONS = 3
# The target gets more of the budget, and the other columns make up for it.
_TARGET_PENALTY_SHARE = 0.2
# A branch that fewer rows reach gets no trees.
_LEAST_BRANCH_ROWS, _LEAST_BRANCH_SHARE = 40, 0.001


@dataclass(frozen=True)
class UnprunedModel:
    """A column's model before its trees are pruned."""

    bare: ColumnModel
    smooth_gain: Gain
    # By branch: its trees, and the share and reach that `Gain.over` takes.
    branches: dict[int, tuple[Boosted, float, float]]
    penalty: float
    # The part of any penalty that applies to this column.
    part: float
    # The share of all cells that hold a value. Missing values put no distance between rows.
    filled: float

    def exposure(self, penalty: float) -> float:
        gains = (
            boosted.pruned(self.part * penalty)[1].over(share, reach)
            for boosted, share, reach in self.branches.values()
        )
        return sum((gain.exposed for gain in gains), self.smooth_gain.exposed) / self.filled

    def model(self, penalty: float) -> ColumnModel:
        trees = [blank_trees(0)] * len(self.bare.constants)
        for number, (boosted, _, _) in self.branches.items():
            trees[number] = boosted.pruned(self.part * penalty)[0]
        return replace(self.bare, forest=Forest.join(trees))


@dataclass(frozen=True)
class TrainingColumn:
    symbols: Symbols
    parents: np.ndarray
    values: np.ndarray
    found: np.ndarray  # each row's symbol
    is_target: bool

    def fit(
        self,
        given: Inputs,
        people: np.ndarray,
        is_validation: np.ndarray,
        penalty: float,
        filled: float,
        rng: np.random.Generator,
    ) -> UnprunedModel:
        """Validation rows decide when to stop. What is kept is then fitted to them too."""
        symbols, found = self.symbols, self.found
        part = _TARGET_PENALTY_SHARE if self.is_target else 1.0
        rows = rng.permutation(len(found))
        rows = rows[np.argsort(is_validation[rows], kind="stable")]
        plain = rows[found[rows] >= symbols.apart]
        training_rows = int((~is_validation[plain]).sum())
        smooth_fit = SmoothFit(None, Prediction(None, []), Gain())
        is_number = not symbols.feature.is_categorical
        is_smooth = is_number and len(symbols.bins) >= _MIN_SMOOTH_BINS
        if is_smooth and len(self.parents) and _MIN_SMOOTH_ROWS <= training_rows < len(plain):
            fitter = SmoothFitter(symbols, given, people, plain, training_rows, part * penalty, rng)
            smooth_fit = fitter.run(self.values, found)

        expected = smooth_fit.expected
        codes = given.coded(expected.guesses)
        branches = SymbolTree.halving(symbols.counts, symbols.apart)
        # Trees grow at half the penalty, and are pruned later.
        halved = part * penalty / 2
        constants, boosted = np.zeros(len(branches)), {}
        least = max(_LEAST_BRANCH_SHARE * len(found), min(len(found) / 4, _LEAST_BRANCH_ROWS))
        walk = TreeWalk(branches, rows, expected.mixture, symbols.edges)
        while len(walk.rows):
            at_branch, odds = walk.at_branch, walk.smooth_odds()
            answers = found[walk.rows] >= branches.middles[at_branch]
            for _ in range(_CALIBRATIONS if expected.mixture else 0):
                constants += walk.shift(odds, damping=1)
            for number in np.flatnonzero(np.bincount(at_branch) >= least).tolist():
                own = slice(*np.searchsorted(at_branch, [number, number + 1]))
                reaching = walk.rows[own]
                training_rows = int((~is_validation[reaching]).sum())
                share = len(reaching) / len(found)
                if len(self.parents) and 0 < training_rows < len(reaching):
                    start = np.log(odds[own])
                    trees = boost(codes[reaching], answers[own], start, training_rows, halved, rng)
                    is_graded = is_number and branches.middles[number] > symbols.apart
                    reach = min(share, smooth_fit.reach) if is_graded else 1
                    if len(trees.gains) > 1:
                        boosted[number] = trees, share, reach
            walk.advance(answers)
        bare = ColumnModel(symbols, self.parents, constants, Forest.join([]), smooth_fit.smooth)
        return UnprunedModel(bare, smooth_fit.gain, boosted, penalty, part, filled)
