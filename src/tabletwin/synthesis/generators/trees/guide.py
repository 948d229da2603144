"""What smooth models expect of a number, before the questions are asked."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.boosting import boost
from tabletwin.synthesis.generators.trees.forest import Forest, Trees
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.lines import apply_line, fit_line
from tabletwin.synthesis.generators.trees.memorisation import Gain
from tabletwin.synthesis.generators.trees.mixture import Mixture
from tabletwin.synthesis.generators.trees.network import Network, Targets
from tabletwin.synthesis.generators.trees.symbols import Symbols

_FOLDS = 3
_MIN_BOOSTED_ROWS = 500
# Boosted means are tried where trees win this many nats a row from the network's errors.
_ROUGHNESS = 0.02


@dataclass(frozen=True)
class Expectation:
    """A distribution for each row's normal score, and guesses at it for the trees to split on."""

    mixture: Mixture | None
    hints: list[np.ndarray]

    @classmethod
    def of(cls, network: Network | None, given: Inputs, hints: list[np.ndarray]) -> Self:
        if network is None:
            return cls(None, hints)
        mixture = network.mixture(given.dense(0, hints))
        return cls(mixture, [*hints, mixture.mean()])


@dataclass(frozen=True)
class Guide:
    """Each part hands its guess to the next, as a hint.

    `lines` predict the number plainly and in logarithms, and so find sums and products. `means`
    has a boosted mean for each fold, where the number follows something rough, such as a map.
    """

    lines: np.ndarray
    means: Forest
    network: Network | None

    def expect(self, symbols: Symbols, given: Inputs) -> Expectation:
        return Expectation.of(self.network, given, self.hints(symbols, given))

    def hints(self, symbols: Symbols, given: Inputs) -> list[np.ndarray]:
        hints = [
            symbols.scores_from(view, apply_line(line, given.dense(view, [])))
            for view, line in enumerate(self.lines, 1)
        ]
        if not len(self.means):
            return hints
        codes, rows = given.coded(hints), np.arange(len(hints[0]))
        folds = range(len(self.means))
        shifts = [self.means.predict(codes, rows, np.full(len(rows), fold)) for fold in folds]
        return [*hints, np.mean(hints, axis=0) + np.mean(shifts, axis=0)]


@dataclass(frozen=True)
class Guidance:
    """A fitted guide, with what it expects of the training rows and how well it does."""

    guide: Guide | None
    expected: Expectation
    gain: Gain
    # The share of the column's width that the guide leaves open.
    reach: float = 1.0


@dataclass(frozen=True)
class GuideFit:
    """`rows` are those that hold a plain value, with the learners first and then the judges."""

    symbols: Symbols
    given: Inputs
    rows: np.ndarray
    learners: int
    caution: float
    rng: np.random.Generator

    def run(self, values: np.ndarray, found: np.ndarray) -> Guidance:
        taught = self.rows[: self.learners]
        own = self.given.take(taught)
        lines = [
            fit_line(own.dense(view, []), self.symbols.view(view, values[taught]), self.caution)[0]
            for view in (1, 2)
        ]
        guide = Guide(np.array(lines), Forest.join([]), None)
        hints = guide.hints(self.symbols, self.given)
        targets = self._targets(values[self.rows], found[self.rows])
        best = self._with_network(guide, hints, targets)
        if self.learners >= _MIN_BOOSTED_ROWS and self._is_rough(best.expected, targets):
            boosted = self._with_means(guide, hints, targets, best.gain)
            best = max(best, boosted, key=lambda guidance: guidance.gain.merit(self.caution))
        if best.gain.merit(self.caution) <= 0:
            return Guidance(guide, Expectation(None, hints), Gain())
        return replace(best, gain=best.gain.over(len(self.rows) / len(values), best.reach))

    def _targets(self, values: np.ndarray, found: np.ndarray) -> Targets:
        symbols, slices = self.symbols, self.symbols.slices
        places = found - symbols.apart
        lows, highs = slices.edges[places], slices.edges[places + 1]
        log_shares = np.log(symbols.counts / symbols.counts[symbols.apart :].sum())[found]
        return Targets(slices.scores(values), lows, highs, log_shares)

    def _with_network(self, guide: Guide, hints: list[np.ndarray], targets: Targets) -> Guidance:
        inputs = np.ascontiguousarray(self.given.dense(0, hints)[self.rows])
        network, gain = Network.fit(inputs, targets, self.learners, self.caution, self.rng)
        expected = Expectation.of(network, self.given, hints)
        errors = np.abs(targets.scores - expected.hints[-1][self.rows]).mean()
        reach = errors / (np.abs(targets.scores - targets.scores.mean()).mean() + 1e-9)
        return Guidance(replace(guide, network=network), expected, gain, min(float(reach), 1.0))

    def _is_rough(self, expected: Expectation, targets: Targets) -> bool:
        errors = targets.scores - expected.hints[-1][self.rows]
        codes = self.given.coded(expected.hints[:-1])[self.rows]
        return self._boost(codes, errors, self.learners)[1].merit(self.caution) > _ROUGHNESS

    def _with_means(
        self, guide: Guide, hints: list[np.ndarray], targets: Targets, plain: Gain
    ) -> Guidance:
        """Boost once for each fold: a network would trust guesses for the trees' own rows."""
        taught = self.rows[: self.learners]
        codes, start = self.given.coded(hints)[taught], np.mean(hints, axis=0)[taught]
        errors = targets.scores[: self.learners] - start
        folds = np.arange(self.learners) * _FOLDS // self.learners
        models, memorised = [], 0.0
        for fold in range(_FOLDS):
            rows = np.argsort(folds == fold, kind="stable")
            trees, gain = self._boost(codes[rows], errors[rows], int((folds != fold).sum()))
            models.append(trees)
            # A row is among the learners of all the models but one.
            memorised += gain.memorised * (_FOLDS - 1) / _FOLDS**2
        guide = replace(guide, means=Forest.join(models))
        hints = guide.hints(self.symbols, self.given)
        hints[-1][taught] = start + guide.means.predict(codes, np.arange(self.learners), folds)
        fitted = self._with_network(guide, hints, targets)
        memorised += max(fitted.gain.memorised, plain.memorised)
        return replace(fitted, gain=Gain(fitted.gain.unseen, memorised))

    def _boost(self, codes: np.ndarray, errors: np.ndarray, learners: int) -> tuple[Trees, Gain]:
        spread = np.float32(errors.std() + 0.02)
        start = np.zeros(len(errors))
        boosted = boost(codes, errors / spread, start, learners, self.caution, self.rng)
        (nodes, leaves), gain = boosted.cut(self.caution)
        return (nodes, leaves * spread), gain
