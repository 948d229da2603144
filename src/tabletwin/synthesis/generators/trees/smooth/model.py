"""What smooth models expect of a number, before the trees correct them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.boosting.forest import Forest
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.memorisation import Gain
from tabletwin.synthesis.generators.trees.smooth.cells import CellEffects
from tabletwin.synthesis.generators.trees.smooth.mixture import Mixture
from tabletwin.synthesis.generators.trees.smooth.network import MixtureNetwork, Targets
from tabletwin.synthesis.generators.trees.smooth.ridge import fit_ridge
from tabletwin.synthesis.generators.trees.symbols import Symbols

_LEAST_ROWS_FOR_CELLS = 500
# A cell's effect brings a synthetic row nearer to everybody in the cell, held-out people too. So
# only this part of what it memorises is counted.
_SHARED_PART = 0.3


@dataclass(frozen=True)
class Prediction:
    """A distribution for each row's normal score, and guesses at it for the trees to split on."""

    mixture: Mixture | None
    guesses: list[np.ndarray]

    @classmethod
    def of(cls, network: MixtureNetwork | None, given: Inputs, guesses: list[np.ndarray]) -> Self:
        if network is None:
            return cls(None, guesses)
        mixture = network.mixture(given.design(0, guesses))
        return cls(mixture, [*guesses, mixture.means])


@dataclass(frozen=True)
class SmoothModel:
    """Each part hands its guess to the next, as an input.

    `lines` predict the number plainly and in logarithms, and so find sums and products. `cells`
    are there where the number follows something rough, such as a map or the days' weather. A
    model of format 1 has boosted `means` for that, one for each fold.
    """

    lines: np.ndarray
    means: Forest
    network: MixtureNetwork | None
    cells: CellEffects | None = None

    def expect(self, symbols: Symbols, given: Inputs) -> Prediction:
        return Prediction.of(self.network, given, self.guesses(symbols, given))

    def guesses(self, symbols: Symbols, given: Inputs) -> list[np.ndarray]:
        guesses = [
            symbols.scores_from(view, given.design(view, []).times(line))
            for view, line in enumerate(self.lines, 1)
        ]
        if self.cells:
            guesses.append(self.cells.of(given.codes))
        if not len(self.means):
            return guesses
        codes, rows = given.coded(guesses), np.arange(len(guesses[0]))
        folds = range(len(self.means))
        shifts = [self.means.predict(codes, rows, np.full(len(rows), fold)) for fold in folds]
        return [*guesses, np.mean(guesses, axis=0) + np.mean(shifts, axis=0)]


@dataclass(frozen=True)
class SmoothFit:
    """A fitted model, with what it expects of the training rows and how well it does."""

    smooth: SmoothModel | None
    expected: Prediction
    gain: Gain
    # The share of the column's width that the model leaves open.
    reach: float = 1.0


@dataclass(frozen=True)
class SmoothFitter:
    """`rows` are those that hold a plain value, training rows first and then validation rows."""

    symbols: Symbols
    given: Inputs
    people: np.ndarray
    rows: np.ndarray
    training_rows: int
    penalty: float
    rng: np.random.Generator

    def run(self, values: np.ndarray, found: np.ndarray) -> SmoothFit:
        own, plain = self.given.take(self.rows), values[self.rows]
        # A ridge regression validates itself, and so learns from every row.
        lines = [
            fit_ridge(own.design(view, []), self.symbols.view(view, plain), self.penalty)[0]
            for view in (1, 2)
        ]
        smooth = SmoothModel(np.array(lines), Forest.join([]), None)
        guesses = smooth.guesses(self.symbols, self.given)
        targets = self._targets(plain, found[self.rows])
        best = self._with_network(smooth, guesses, targets)
        if self.training_rows >= _LEAST_ROWS_FOR_CELLS:
            best = self._with_cells(best, guesses, targets)
        if best.gain.merit(self.penalty) <= 0:
            return SmoothFit(smooth, Prediction(None, guesses), Gain())
        return replace(best, gain=best.gain.over(len(self.rows) / len(values), best.reach))

    def _targets(self, values: np.ndarray, found: np.ndarray) -> Targets:
        symbols, bins = self.symbols, self.symbols.bins
        indices = found - symbols.apart
        lows, highs = bins.edges[indices], bins.edges[indices + 1]
        log_shares = np.log(symbols.counts / symbols.counts[symbols.apart :].sum())[found]
        return Targets(bins.scores(values), lows, highs, log_shares)

    def _with_network(
        self, smooth: SmoothModel, guesses: list[np.ndarray], targets: Targets
    ) -> SmoothFit:
        inputs = self.given.design(0, guesses).take(self.rows)
        network, gain = MixtureNetwork.fit(
            inputs, targets, self.training_rows, self.penalty, self.rng
        )
        expected = Prediction.of(network, self.given, guesses)
        errors = np.abs(targets.scores - expected.guesses[-1][self.rows]).mean()
        reach = errors / (np.abs(targets.scores - targets.scores.mean()).mean() + 1e-9)
        return SmoothFit(replace(smooth, network=network), expected, gain, min(float(reach), 1.0))

    def _with_cells(
        self, plain: SmoothFit, guesses: list[np.ndarray], targets: Targets
    ) -> SmoothFit:
        """Tell a second network what each row's cell has in common that the first one missed."""
        errors = targets.scores - plain.expected.guesses[-1][self.rows]
        codes = self.given.codes.take(self.rows, axis=1)
        found = CellEffects.fit(codes, errors, self.people[self.rows], self.penalty)
        if found is None or plain.smooth is None:
            return plain
        cells, left_out, gain = found
        # A network would trust too much an effect that the row itself has a part in.
        effects = cells.of(self.given.codes)
        effects[self.rows] = left_out
        fitted = self._with_network(
            replace(plain.smooth, cells=cells), [*guesses, effects], targets
        )
        memorised = fitted.gain.memorised + _SHARED_PART * gain.memorised
        fitted = replace(fitted, gain=Gain(fitted.gain.unseen, memorised))
        return max(plain, fitted, key=lambda one: one.gain.merit(self.penalty))
