"""Columns one after another, each given those before it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from tabletwin import progress
from tabletwin.rules.base import Rule
from tabletwin.synthesis.generators.base import CheckedDraw, Generator, State
from tabletwin.synthesis.generators.trees.boosting.discriminator import (
    LEAST_PEOPLE,
    RATE,
    Discriminator,
)
from tabletwin.synthesis.generators.trees.column import ColumnModel
from tabletwin.synthesis.generators.trees.exclusions import Exclusion
from tabletwin.synthesis.generators.trees.fitting import fit_columns
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.memorisation import BUDGET
from tabletwin.synthesis.generators.trees.ordering import column_order
from tabletwin.synthesis.generators.trees.packing import pack, unpack
from tabletwin.tables.encoded import Encoded, Feature

# A value this much rarer among the rows so far than in the whole table is not looked for further.
_LEAST_LIFT = 0.01
# What the discriminator learns from: drawn rows for each real one, and their most rows and cells.
_DRAWN_TIMES, _MOST_DRAWN, _MOST_DRAWN_CELLS = 4, 80_000, 1_500_000


@dataclass(frozen=True)
class Trees(Generator):
    """It has no options: it measures what it would otherwise have to be told."""

    draws_in_one_thread = True
    keeps_effects = True
    keeps_heaping = True

    # The number of the feature that each of `columns` models.
    order: list[int]
    columns: list[ColumnModel]
    exposure: float
    # By the position of the column that they bind.
    exclusions: dict[int, list[Exclusion]] = field(default_factory=dict)
    is_balanced: bool = True
    discriminator: Discriminator | None = None

    @classmethod
    def fit(
        cls, table: Encoded, target: str | None, options: Any, rng: np.random.Generator
    ) -> Self:
        order = column_order(table, target)
        columns, exposure = fit_columns(table.select(order), target, rng)
        return cls([table.names.index(name) for name in order], columns, exposure)

    def avoiding(self, rules: Sequence[Rule]) -> Self:
        symbols = [column.symbols for column in self.columns]
        positions = {one.feature.name: j for j, one in enumerate(symbols)}
        exclusions = defaultdict(list)
        for rule in rules:
            first, last = sorted(positions[name] for name in rule.columns)
            exclusions[last].append(Exclusion.of(rule, first, symbols[first], symbols[last]))
        return replace(self, exclusions=dict(exclusions))

    def refined(self, table: Encoded, draw: CheckedDraw, rng: np.random.Generator) -> Self:
        most = min(_DRAWN_TIMES * len(table), _MOST_DRAWN, _MOST_DRAWN_CELLS // len(self.order))
        real = table.take(rng.permutation(len(table))[: most // 2])
        if len(np.unique(real.people)) < LEAST_PEOPLE or len(self.order) < 2:
            return self
        with progress.task("Comparing drawn rows with real ones"):
            drawn, is_valid = draw(most)
            if is_valid.sum() < len(real):
                return self
            found = Discriminator.fit(
                self._codes(real.values), real.people, self._codes(drawn), is_valid, rng
            )
        return replace(self, discriminator=found)

    def _codes(self, values: np.ndarray) -> np.ndarray:
        values, inputs = np.asfortranarray(values[:, self.order]), []
        for own, column in zip(values.T, self.columns, strict=True):
            inputs.append(column.symbols.inputs(own, column.symbols.of(own, values)))
        return _coded(inputs)

    def in_bulk(self) -> Self:
        return replace(self, is_balanced=False)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return self.propose(rows, {}, (), rng)

    def propose(
        self,
        rows: int,
        given: dict[int, float],
        features: tuple[Feature, ...],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Set each given column, and keep a row in proportion to its chance of that value."""
        if not self.discriminator:
            return self._draw(rows, given, rng)[0]
        values, inputs = self._draw(drawn := math.ceil(rows / RATE), given, rng)
        if not len(values):
            return values
        # Rounding at random keeps the yield of a rare condition, which the sampler measures.
        count = int(len(values) * rows / drawn + rng.random()) if given else rows
        return values[self.discriminator.chosen(_coded(inputs), count, rng)]

    def _draw(
        self, rows: int, given: dict[int, float], rng: np.random.Generator
    ) -> tuple[np.ndarray, list[Inputs]]:
        values, inputs = np.empty((rows, len(self.order)), order="F"), list[Inputs]()
        is_whole, bins = True, list[np.ndarray]()
        for j, (number, column) in enumerate(zip(self.order, self.columns, strict=True)):
            if not len(values):
                break
            if number in given:
                values[:, j] = given[number]
                found = column.symbols.of(values[:, j], values)
                kept = _survivors(column, inputs, found, rng)
                values, found = np.asfortranarray(values[kept]), found[kept]
                inputs, is_whole = [earlier.take(kept) for earlier in inputs], False
                bins = [earlier[kept] for earlier in bins]
            else:
                limits = [one.allowed[bins[one.earlier]] for one in self.exclusions.get(j, ())]
                allowed = reduce(np.bitwise_and, limits) if limits else None
                is_number = not column.symbols.feature.is_categorical
                found = column.draw(
                    inputs,
                    len(values),
                    rng,
                    keep_shares=is_whole,
                    is_balanced=self.is_balanced,
                    allowed=None if is_number else allowed,
                )
                if is_number and allowed is not None:
                    column.redraw_ruled_out(found, inputs, allowed, rng)
                values[:, j] = column.symbols.values(found, values, rng)
            inputs.append(column.symbols.inputs(values[:, j], found))
            bins.append(column.symbols.bins_of(values[:, j], found))
        return values[:, np.argsort(self.order)], inputs

    def state(self) -> State:
        packed = (pack(column, str(j)) for j, column in enumerate(self.columns))
        arrays = {name: array for part in packed for name, array in part.items()}
        arrays |= pack(self.discriminator, "discriminator")
        return State({"order": self.order, "exposure": self.exposure}, arrays)

    @classmethod
    def restore(cls, features: tuple[Feature, ...], state: State) -> Self:
        order = state.settings["order"]
        if sorted(order) != list(range(len(features))):
            raise ValueError("the order does not match the columns")
        own: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for name, array in state.arrays.items():
            own[name.partition(".")[0]][name] = array
        columns = [
            unpack(ColumnModel, str(j), own[str(j)], features[n]) for j, n in enumerate(order)
        ]
        discriminator = unpack(Discriminator | None, "discriminator", own["discriminator"])
        return cls(order, columns, float(state.settings["exposure"]), discriminator=discriminator)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.exposure <= BUDGET:
            return ()
        return (
            "Even with its highest overfit penalty, the model stays closer to its training rows "
            "than it aims to. Read an audit's privacy verdict before you share its rows.",
        )


def _coded(inputs: list[Inputs]) -> np.ndarray:
    return np.ascontiguousarray(np.vstack([one.codes for one in inputs]).T)


def _survivors(
    column: ColumnModel, inputs: list[Inputs], found: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    symbols = column.symbols
    chances = column.chances(inputs, found)
    usual = symbols.counts[found] / symbols.counts.sum()
    # Scaling up saves draws, but would also conjure rows for a condition that cannot be met.
    is_plausible = (chances / usual).mean() >= _LEAST_LIFT
    # A bin's chance is shared among all its values; a repeat's goes to this one alone.
    chances = chances / symbols.choices(found)
    return np.flatnonzero(rng.random(len(found)) * (chances.max() if is_plausible else 1) < chances)
