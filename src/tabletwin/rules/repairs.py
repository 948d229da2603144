"""Steps that leave the generator all columns, and mend the rows in which it breaks a rule."""

from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.histogram import Quantiles
from tabletwin.rules.gaps import Gap
from tabletwin.rules.lookups import Bands, Lookup
from tabletwin.rules.orders import Order
from tabletwin.rules.pairings import Pairing, cells_of
from tabletwin.rules.steps import Draft, Step
from tabletwin.rules.values import feature_of, numbers, placed

_BATCH_CELLS = 2_000_000
_TRADES = 20


@dataclass(frozen=True)
class Presence(Step):
    """Blanks a column where it is skipped and fills it where it is due."""

    tag = "presence"

    rules: tuple[Gap, ...]
    values: Quantiles

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.rules[0].column,)

    def mend(self, draft: Draft) -> None:
        name = self.rules[0].column
        values = draft.table[name]
        was_present = ~np.isnan(values)
        must_miss, must_have = np.zeros((2, len(values)), dtype=bool)
        for rule in self.rules:
            bound = must_miss if rule.is_missing else must_have
            bound |= draft.held_to(rule, rule.when.holds(draft.table))
        is_present = (was_present | must_have) & ~must_miss
        if draft.is_first_pass:
            # As many free rows change the other way, so that the share of gaps stays as drawn.
            surplus = int(is_present.sum()) - int(was_present.sum())
            free = np.flatnonzero(~must_miss & ~must_have & (is_present == (surplus > 0)))
            is_present[draft.rng.permutation(free)[: abs(surplus)]] = surplus < 0
        filled = is_present & ~was_present
        values[filled] = draft.draw(name, self.values, int(filled.sum()))
        values[~is_present] = np.nan


@dataclass(frozen=True)
class Reorder(Step):
    """Moves one column to the right side of the other, by a small difference as real rows have."""

    tag = "reorder"

    rule: Order
    column: str
    differences: Quantiles

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.column,)

    def mend(self, draft: Draft) -> None:
        rows, part = draft.breaking(self.rule)
        side = 1 if self.column == self.rule.high else -1
        anchor = numbers(part, self.rule.low if side > 0 else self.rule.high)
        feature = feature_of(part, self.column)
        room = np.abs(draft.number_range(self.column)[side > 0] - anchor)
        # A second try, after another rule moved the row, stays as close as it may.
        reach = np.minimum(self.differences.share_below(room), 0.5) * draft.is_first_pass
        difference = np.minimum(self.differences.at(reach * draft.rng.random(len(rows))), room)
        moved = placed(feature, anchor + side * np.maximum(difference, self.rule.margin), side)
        limits = draft.limits[self.column]
        draft.table[self.column][rows] = moved.clip(limits.low, limits.high)


@dataclass(frozen=True)
class Repick(Step):
    """Where another rule settles a lookup's target, picks a source value that goes with it."""

    tag = "repick"

    rule: Lookup
    # How common each of the rule's keys is.
    shares: tuple[float, ...]

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.rule.source,)

    def mend(self, draft: Draft) -> None:
        rows, part = draft.breaking(self.rule)
        order = np.argsort(self.rule.values, kind="stable")
        keys, values = np.array(self.rule.keys)[order], np.array(self.rule.values)[order]
        totals = np.append(0, np.cumsum(np.array(self.shares)[order]))
        first = np.searchsorted(values, part[self.rule.target], side="left")
        end = np.searchsorted(values, part[self.rule.target], side="right")
        picks = np.searchsorted(
            totals[1:-1], draft.rng.uniform(totals[first], totals[end]), "right"
        )
        draft.table[self.rule.source][rows[end > first]] = keys[picks[end > first]]


@dataclass(frozen=True)
class Reband(Step):
    """Where another rule settles a band, draws a number that lies in it."""

    tag = "reband"

    rule: Bands
    values: Quantiles

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.rule.source,)

    def mend(self, draft: Draft) -> None:
        rows, part = draft.breaking(self.rule)
        bands = (part[self.rule.target][:, None] == self.rule.values).argmax(axis=1)
        edges = np.array([0, *self.values.share_below(np.array(self.rule.cuts)), 1])
        levels = edges[bands] + np.diff(edges)[bands] * draft.rng.random(len(rows))
        source = feature_of(part, self.rule.source)
        draft.table[source.name][rows] = source.rounded(self.values.at(levels))


@dataclass(frozen=True)
class Rematch(Step):
    """Gives a column a value that goes with the rest of its row."""

    tag = "rematch"

    rules: tuple[Pairing, ...]
    column: str
    # How common each of the column's cells is, and a number's values other than zero.
    shares: tuple[float, ...]
    amounts: Quantiles | None = None

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.column,)

    def mend(self, draft: Draft) -> None:
        marks = [draft.held_to(rule, rule.broken(draft.table)) for rule in self.rules]
        wrong = np.flatnonzero(np.any(marks, axis=0))
        if not len(wrong):
            return
        limits = []
        for rule in self.rules:
            allowed, is_target = rule.allowed(draft.table), self.column == rule.target
            others = cells_of(draft.table, rule.source if is_target else rule.target)
            limits.append((allowed if is_target else allowed.T, others))
        if draft.is_first_pass:
            wrong = self._trade(draft, wrong, limits)
        for rows in np.array_split(wrong, 1 + len(wrong) * len(self.shares) // _BATCH_CELLS):
            fits = np.all([allowed[others[rows], :-1] for allowed, others in limits], axis=0)
            rows, totals = rows[fits.any(axis=1)], (fits * self.shares)[fits.any(axis=1)].cumsum(1)
            picks = (totals < totals[:, -1:] * (1 - draft.rng.random((len(rows), 1)))).sum(axis=1)
            amounts = draft.draw(self.column, self.amounts, len(rows)) if self.amounts else 1.0
            draft.table[self.column][rows] = picks * amounts + 0.0

    def _trade(self, draft: Draft, wrong: np.ndarray, limits: list) -> np.ndarray:
        """Swap values between rows where that suits both, which keeps the column's distribution.

        Return the rows that found no partner.
        """
        values, cells = draft.table[self.column], cells_of(draft.table, self.column)

        def suits(rows: np.ndarray, givers: np.ndarray) -> np.ndarray:
            return np.all([allowed[others[rows], cells[givers]] for allowed, others in limits], 0)

        for _ in range(_TRADES):
            partners = draft.rng.integers(len(values), size=len(wrong))
            is_deal = suits(wrong, partners) & suits(partners, wrong)
            is_deal &= cells[partners] < len(self.shares)
            deals = np.stack([wrong[is_deal], partners[is_deal]])
            # A row takes part in one deal at a time.
            _, which, counts = np.unique(deals, return_inverse=True, return_counts=True)
            deals = deals[:, (counts[which] == 1).all(axis=0)]
            values[deals], cells[deals] = values[deals[::-1]], cells[deals[::-1]]
            wrong = wrong[~suits(wrong, wrong)]
        return wrong
