"""One whole number for each parent, such as its count of rows or the tick of its first."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.synthesis.generators.trees.context import ContextTrees, Draft
from tabletwin.synthesis.linked.histories.anchors import Anchor, best_anchor
from tabletwin.synthesis.linked.histories.columns import (
    Columns,
    Features,
    as_table,
    columns_of,
    taken,
    whole_numbers,
)
from tabletwin.synthesis.linked.histories.effects import Shift, learn_shifts
from tabletwin.synthesis.linked.histories.parents import Parents
from tabletwin.synthesis.linked.histories.runs import Runs
from tabletwin.tables.encoded import Encoded

_OFFSET = "(offset)"
_LEAST_GAIN, _LEAST_PRESENT, _MOST_ANCHORS = 0.1, 0.5, 2
# Gives an anchor's values in the number's own unit.
Reading = Callable[[Anchor, Columns], np.ndarray]


@dataclass(frozen=True)
class Attempt:
    anchor: Anchor | None
    trees: ContextTrees
    shifts: tuple[Shift, ...] = ()

    @classmethod
    def fit(
        cls,
        anchor: Anchor | None,
        table: Encoded,
        related: Iterable[str],
        stated: Sequence[str],
        rng: np.random.Generator,
    ) -> Self:
        bare = cls(anchor, ContextTrees.fit(table, [_OFFSET], rng, {_OFFSET: list(related)}))
        if _OFFSET in bare.trees.constants:
            return bare

        def trial(times: int) -> tuple[Columns, Runs]:
            context = taken(columns_of(table), np.tile(np.arange(len(table)), times))
            far = np.full(times * len(table), np.inf)
            return context | {_OFFSET: bare.draw(context, -far, far, rng)}, Runs(
                np.ones(len(far), int)
            )

        shifts = learn_shifts(table.select([_OFFSET]), table.select(stated), {}, (), trial)
        return replace(bare, shifts=shifts)

    def draw(
        self, context: Columns, low: np.ndarray, high: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        draft = Draft(self.trees, len(low))
        draft.give(context)
        drawn = draft.draw(_OFFSET, rng, lambda one: (one < low) | (one > high), is_whole=True)
        for shift in self.shifts:
            drawn = shift.applied(context | {_OFFSET: drawn}, rng.random(len(low)))
        return drawn.clip(low, high)


@dataclass(frozen=True)
class AnchoredNumber:
    """The number is drawn as its offset from the first anchor that the parent has."""

    attempts: tuple[Attempt, ...]

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        anchors: Sequence[Anchor],
        read: Reading,
        context: Columns,
        related: Iterable[str],
        features: Features,
        above: Parents,
        rng: np.random.Generator,
    ) -> Self:
        bases, attempts = {one: read(one, context) for one in anchors}, list[Attempt]()
        features, people = dict(features) | whole_numbers(_OFFSET), above.people
        # Each attempt learns from the parents that the earlier ones leave.
        while not attempts or (attempts[-1].anchor and not np.isnan(values).all()):
            offered = bases if len(attempts) < _MOST_ANCHORS else ()
            at = lambda one, rows: bases[one][rows]  # noqa: E731
            anchor = best_anchor(values, offered, at, 1, _LEAST_GAIN, _LEAST_PRESENT)
            offsets = values - bases[anchor] if anchor else values
            rows = np.flatnonzero(~np.isnan(offsets))
            table = as_table(taken(context | {_OFFSET: offsets}, rows), features, people[rows])
            attempts.append(Attempt.fit(anchor, table, related, above.stated, rng))
            values = np.where(np.isnan(offsets), values, np.nan)
        return cls(tuple(attempts))

    @property
    def anchor(self) -> Anchor | None:
        return self.attempts[0].anchor

    def draw(
        self,
        read: Reading,
        context: Columns,
        is_wanted: np.ndarray,
        ends: tuple[np.ndarray, np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return values between the ends; NaN where none is wanted, or there is no room."""
        found, is_left = np.full(len(is_wanted), np.nan), is_wanted & (ends[0] <= ends[1])
        for attempt in self.attempts:
            bases = read(attempt.anchor, context) if attempt.anchor else np.zeros(len(found))
            rows = np.flatnonzero(is_left & ~np.isnan(bases))
            low, high = (end[rows] - bases[rows] for end in ends)
            found[rows] = bases[rows] + attempt.draw(taken(context, rows), low, high, rng)
            is_left[rows] = False
        return found
