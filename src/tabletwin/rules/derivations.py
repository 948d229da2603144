"""Steps that compute a column from others, so that a rule holds by construction."""

from dataclasses import dataclass

import numpy as np

from tabletwin.privacy.features import shared_codes
from tabletwin.privacy.histogram import Quantiles
from tabletwin.rules.base import Solvable
from tabletwin.rules.identities import Identity
from tabletwin.rules.one_hot import OneHot
from tabletwin.rules.orders import Order
from tabletwin.rules.steps import Draft, Step
from tabletwin.rules.values import feature_of, number_matrix, placed
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind


@dataclass(frozen=True)
class Compute(Step):
    """Sets a column to what the rule says. Where the rule is ever silent, the column is still
    learned, and only overwritten."""

    tag = "compute"

    rule: Solvable
    column: str
    is_hidden: bool

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def hides(self) -> tuple[str, ...]:
        return self.writes if self.is_hidden else ()

    def due(self, table: Encoded, rng: np.random.Generator) -> np.ndarray:
        return self.rule.solve(table, self.column)

    def rebuild(self, draft: Draft, reduced: Encoded) -> None:
        if self.is_hidden:
            draft.table[self.column][:] = self.due(draft.table, draft.rng)
        else:
            self.mend(draft)

    def mend(self, draft: Draft) -> None:
        values, due = draft.table[self.column], self.due(draft.table, draft.rng)
        feature = feature_of(draft.table, self.column)
        is_wrong = self.rule.broken(draft.table) | (
            feature.is_categorical & (values == feature.other)
        )
        np.copyto(values, due, where=draft.held_to(self.rule, is_wrong & ~np.isnan(due)))


@dataclass(frozen=True)
class ByIdentity(Compute):
    tag = "compute-identity"

    rule: Identity
    # What rounding leaves open, where that is many of the column's steps: months, given years.
    leeway: Quantiles | None = None

    def due(self, table: Encoded, rng: np.random.Generator) -> np.ndarray:
        residual = self.leeway.at(rng.random(len(table))) if self.leeway else 0.0
        return self.rule.solve(table, self.column, residual)


@dataclass(frozen=True)
class Duration(Step):
    """The generator learns how long after the first datetime the second one comes."""

    tag = "duration"

    rule: Order
    name: str
    # For the rows that have an end but no start.
    ends: Quantiles
    # For the rows that another repair left with a longer span than real rows have.
    spans: Quantiles
    longest: float

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.rule.high,)

    @property
    def hides(self) -> tuple[str, ...]:
        return self.writes

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        feature, spans = self.rule.difference_feature(table, self.name), self.rule.difference(table)
        is_open = np.isnan(spans) & ~np.isnan(table[self.rule.high])
        if is_open.any():
            spans[is_open] = np.random.default_rng(0).choice(spans[~np.isnan(spans)], is_open.sum())
        return [(feature, feature.rounded(spans))]

    def rebuild(self, draft: Draft, reduced: Encoded) -> None:
        high, spans = self.rule.high, reduced[self.name]
        ends = feature_of(draft.table, high).rounded(draft.table[self.rule.low] + spans)
        is_open = np.isnan(ends) & ~np.isnan(spans)
        ends[is_open] = draft.draw(high, self.ends, int(is_open.sum()))
        draft.table[high][:] = ends

    def mend(self, draft: Draft) -> None:
        table, high = draft.table, feature_of(draft.table, self.rule.high)
        rows = np.flatnonzero(self.rule.difference(table) > self.longest + high.step)
        spans = self.spans.at(draft.rng.random(len(rows)))
        table[high.name][rows] = high.rounded(table[self.rule.low][rows] + spans)


@dataclass(frozen=True)
class Choice(Step):
    """A one-hot group is learned as one label, or, if it has gaps or exceptions, mended."""

    tag = "choice"

    rule: OneHot
    # The label feature's name; empty if the members are learned as they are.
    name: str
    shares: tuple[float, ...]

    @property
    def writes(self) -> tuple[str, ...]:
        return self.rule.members

    @property
    def hides(self) -> tuple[str, ...]:
        return self.writes if self.name else ()

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        if not self.name:
            return []
        flags = number_matrix(table, self.rule.members)
        labels = (*self.rule.members, *[f"none of {self.name}"] * self.rule.allows_none)
        codes = np.where((flags == 1).any(axis=0), (flags == 1).argmax(axis=0), len(flags))
        shared = shared_codes(codes, len(labels), table.people)
        codes = np.where(np.isnan(flags).all(axis=0), np.nan, shared)
        return [(Feature(self.name, Kind.CATEGORY, categories=labels), codes)]

    def rebuild(self, draft: Draft, reduced: Encoded) -> None:
        if self.name:
            codes = reduced[self.name]
            gaps = np.where(np.isnan(codes), np.nan, 0.0)
            self._set(
                draft.table, slice(None), (codes == np.arange(len(self.writes))[:, None]) + gaps
            )

    def mend(self, draft: Draft) -> None:
        rows, part = draft.breaking(self.rule)
        flags = number_matrix(part, self.rule.members)
        # One of those that are set stays. If none is, each is set as often as in the real rows.
        weights = np.where(flags == 1, 1.0, np.array(self.shares)[:, None])
        luck = draft.rng.random(flags.shape) ** (1 / weights)
        chosen = np.nan_to_num(flags + luck, nan=-1).argmax(axis=0)
        self._set(draft.table, rows, (chosen == np.arange(len(flags))[:, None]) + 0 * flags)

    def _set(self, table: Encoded, rows: np.ndarray | slice, flags: np.ndarray) -> None:
        for name, values in zip(self.rule.members, flags, strict=True):
            table[name][rows] = placed(feature_of(table, name), values)
