"""Choosing and measuring marginals in rounds, each time those that the model gets most wrong.

The score is AIM's (McKenna, Mullins, Sheldon and Miklau 2022): a marginal's error, less the noise
that measuring it would bring. It also settles the resolution at which each column is measured.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabletwin import progress
from tabletwin.privacy.differential.curator import Confidential, Curator, NoisyCounts
from tabletwin.privacy.differential.marginals import Clique, Marginals
from tabletwin.synthesis.generators.private.candidates import Focus, candidates, resolutions
from tabletwin.synthesis.generators.private.estimation import Estimator
from tabletwin.synthesis.generators.private.junction_tree import Triangulation
from tabletwin.synthesis.generators.private.network import BayesianNetwork
from tabletwin.synthesis.generators.private.trends import Trend

CHOOSING, MEASURING = "choosing pairs and triples of columns", "measuring pairs and triples"
FOCUSED = "measuring those of the target and the analyses"
# Of a round's budget, and of all rounds' where there is a target or an analysis.
_CHOOSING_SHARE, _FOCUS_SHARE = 0.18, 0.5
_ROUNDS, _FOCUSED_ROUNDS = 18, 4
# Marginals a column: this times the root of a histogram's signal-to-noise ratio, up to the limit.
_MARGINALS_RATE, _MOST_MARGINALS = 0.1, 5
_ITERATIONS, _LAST_ITERATIONS = 15, 100
_MOST_TABLE_CELLS = 600
# The model's cells: so many a column, within these limits.
_ROOM_RATE, _ROOMS = 10_000, (250_000, 800_000)
# A trend's fine variables swell every cycle through them, so a wide table gets only steep ones.
_WIDE, _STEEP = 40, 2.2
# A chosen table is refined up to this many cells, while its mean count is so many times the noise.
_SMALL_TABLE, _LEAST_SIGNAL = 72, 12
# The prior shrinks noise, so only this part of its variance counts against a table.
_NOISE_LEFT = 0.3
# In scales of the selection's noise: most triples hold nothing new, while a column of two values
# is often an outcome or a group, whose tables cost the model little.
_TRIPLE_PENALTY, _BINARY_BONUS = 4.0, 3.5
# How much more of the budget such a table gets.
_BINARY_WEIGHT = 1.8
_TRIAL_ROWS = (10_000, 30_000)


class _Round(NamedTuple):
    marginals: int
    weight: float
    foci: Sequence[Focus] = ()


class Selection:
    def __init__(
        self, curator: Curator, bins: Confidential, estimator: Estimator, rng: np.random.Generator
    ) -> None:
        self._curator, self._bins, self._estimator, self._rng = curator, bins, estimator, rng
        self._variables = estimator.variables
        self._too_large: set[Clique] = set()
        self._room = np.clip(_ROOM_RATE * len(self._variables.varying), *_ROOMS)
        self._refit()

    def run(self, foci: Sequence[Focus]) -> BayesianNetwork:
        """Spend all that is left of the budget."""
        varying = set(self._variables.varying)
        named = sorted(
            pair for pair in set().union(*(f.named_pairs for f in foci)) if varying >= {*pair}
        )
        # An outcome's pairs come first, since the model may run out of room.
        named.sort(key=lambda pair: all(focus.outcomes.isdisjoint(pair) for focus in foci))
        if named:
            self._measure_named(named, self._curator.share_left * _FOCUS_SHARE * 0.7)
            self._refit()
        rounds = self._plan(foci, _FOCUS_SHARE * (0.4 if named else 1))
        with progress.task("Measuring with noise", len(rounds)) as advance:
            for turn, one in enumerate(rounds):
                weights = sum(later.weight for later in rounds[turn:])
                self._round(one, self._curator.share_left * one.weight / weights)
                self._refit()
                advance(1)
        return self._estimator.fit(_LAST_ITERATIONS)

    def _plan(self, foci: Sequence[Focus], focus_share: float) -> list[_Round]:
        if (width := len(self._variables.varying)) < 2:
            return []
        signal = self._curator.rows / self._curator.scale(1 / width)
        each = np.clip(_MARGINALS_RATE * math.sqrt(signal), 1, min(_MOST_MARGINALS, width - 1))
        count = min(round(each * width), 150 + width)
        sizes = map(len, np.array_split(range(count), min(_ROUNDS, count)))
        rounds = [_Round(size, size) for size in sizes]
        size = math.ceil(min(count / 2, width) / _FOCUSED_ROUNDS)
        weight = count * focus_share / (1 - focus_share) / _FOCUSED_ROUNDS
        for turn in np.linspace(len(rounds) * 0.8, 0, _FOCUSED_ROUNDS if foci else 0).astype(int):
            rounds.insert(turn, _Round(size, weight, foci))
        return rounds

    def _round(self, plan: _Round, share: float) -> None:
        curator, variables = self._curator, self._variables
        choosing, measuring = share * _CHOOSING_SHARE, share * (1 - _CHOOSING_SHARE)
        scale = curator.scale(measuring / plan.marginals)
        most = np.clip(curator.rows / scale / 2, 16, _MOST_TABLE_CELLS)
        every = candidates(variables, self._estimator.cliques, plan.foci, self._rng)
        cliques = [c for c in every if variables.cells(c) <= most and c not in self._too_large]
        if not cliques:
            return
        marginals, each = Marginals(variables, cliques), choosing / plan.marginals
        guess = self._guess(marginals)
        misfits = curator.misfits(self._bins, marginals, guess)
        penalties = self._penalties(marginals, guess, scale, curator.scale(each))
        members = np.array([(*variables.columns_of(clique), -1)[:3] for clique in cliques])
        # Columns are no likelier to be chosen for having many resolutions.
        _, sets, repeats = np.unique(members, axis=0, return_inverse=True, return_counts=True)
        penalties += np.log(repeats[sets.ravel()]) * curator.scale(each)
        chosen: list[Clique] = []
        # One at a time is best, but slow for a wide table.
        for batch in np.array_split(range(plan.marginals), min(plan.marginals, 4)):
            for index in curator.worst(CHOOSING, misfits, penalties, len(batch), each * len(batch)):
                is_same = (members == members[index]).all(axis=1)
                if np.isfinite(penalties[index]):
                    others = [cliques[other] for other in np.flatnonzero(is_same)]
                    chosen += self._refined(cliques[index], others, chosen, scale)
                # Two marginals that share a column may say much the same.
                is_near = np.isin(members, variables.columns_of(cliques[index])).any(axis=1)
                penalties[is_same if plan.foci else is_near] = np.inf
        self._measure(chosen, measuring, FOCUSED if plan.foci else MEASURING)

    def _penalties(
        self, marginals: Marginals, guess: np.ndarray, scale: float, choice_scale: float
    ) -> np.ndarray:
        is_triple = np.array([len(clique) == 3 for clique in marginals.cliques])
        has_binary = np.array(list(map(self._has_binary, marginals.cliques)))
        # The real rows have sampling noise, which is not worth learning. The trial rows are
        # balanced in pairs, but a triple's guess has sampling noise too.
        trial_noise = np.repeat(is_triple, np.diff(marginals.starts)) * self._trial_weight / 2
        noise = np.sqrt(2 / np.pi * (_NOISE_LEFT * scale**2 + guess * (1 + trial_noise)))
        priors = np.where(is_triple, _TRIPLE_PENALTY, -_BINARY_BONUS * has_binary)
        return np.add.reduceat(noise, marginals.starts[:-1]) + priors * choice_scale

    def _has_binary(self, clique: Clique) -> bool:
        return any(len(self._variables.groups[variable]) == 2 for variable in clique)

    def _refined(
        self, clique: Clique, others: list[Clique], due: list[Clique], scale: float
    ) -> list[Clique]:
        """Return the chosen columns at the finest resolution that the model has room for, if any.

        The score prefers coarse tables, but the prior smooths a small one's noise away.
        """
        cells = self._variables.cells
        most = max(cells(clique), min(_SMALL_TABLE, self._curator.rows / scale / _LEAST_SIGNAL))
        nested = (
            other
            for other in sorted(others, key=cells, reverse=True)
            if cells(other) <= most and np.ptp(np.sign(np.subtract(other, clique))) < 2
        )
        return next(([other] for other in nested if self._has_room(other, due)), [])

    def _measure_named(self, pairs: list[tuple[int, int]], share: float) -> None:
        scale, chosen = self._curator.scale(share / len(pairs)), list[Clique]()
        for pair in pairs:
            options = resolutions(self._variables, pair, is_mixed=False)
            chosen += self._refined(options[0], options, chosen, 2 * scale)
        self._measure(chosen, share, FOCUSED)

    def _measure(self, cliques: list[Clique], share: float, purpose: str) -> None:
        """The model has room for all of `cliques`."""
        for turn, clique in enumerate(cliques):
            cost = share / len(cliques) * (_BINARY_WEIGHT if self._has_binary(clique) else 1)
            cost = min(cost, self._curator.share_left / (len(cliques) - turn))
            marginal = Marginals(self._variables, [clique])
            noisy = self._curator.marginal(purpose, self._bins, marginal, cost)
            trend = self._trend(clique, noisy, cliques[turn:])
            self._estimator.add(clique, noisy, trend.counts if trend else self._guess(marginal))
            self._estimator.trends += [trend] if trend else []

    def _trend(self, clique: Clique, noisy: NoisyCounts, due: list[Clique]) -> Trend | None:
        variables = self._variables
        numbers = variables.columns_of(clique)
        columns = [self._estimator.columns[number] for number in numbers]
        if len(clique) != 2 or not all(column.is_ordered for column in columns):
            return None
        has_missing = [column.margin.has_missing for column in columns]
        finest = [variables.of_column[number][0] for number in numbers]
        # Two levels finer, or one. Trends leave half of the model's room to measurements.
        for levels in (2, 1):
            fine = tuple(np.maximum(np.subtract(clique, levels), finest).tolist())
            guess = self._guess(Marginals(variables, [fine]))
            trend = Trend.fit(variables, fine, guess, has_missing, clique, noisy)
            if trend is None or (len(variables.varying) > _WIDE and abs(trend.slope) < _STEEP):
                break
            if self._cells_with(fine, *due) <= self._room / 2:
                return trend
        return None

    def _has_room(self, clique: Clique, due: list[Clique]) -> bool:
        if self._cells_with(clique, *due) > self._room:
            self._too_large.add(clique)
        return clique not in self._too_large

    def _cells_with(self, *cliques: Clique) -> int:
        return Triangulation(self._variables, [*self._estimator.cliques, *cliques]).cells

    def _refit(self) -> None:
        """Draw trial rows, from which the model's count in any table is guessed."""
        rows = int(np.clip(self._estimator.rows, *_TRIAL_ROWS))
        self._trial = self._estimator.fit(_ITERATIONS).draw(rows, self._rng)
        self._trial_weight = self._estimator.rows / rows

    def _guess(self, marginals: Marginals) -> np.ndarray:
        return marginals.count(self._trial) * self._trial_weight
