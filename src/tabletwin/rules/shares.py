"""Steps for parts that add up to a constant, such as percentages.

Deriving any one fixed part would turn it negative under a weak generator, and would blur its
small values under a strong one. So it is each row's largest part that gives way.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.features import shared_codes
from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.identities import Identity
from tabletwin.rules.steps import Draft, Step, coarse_quantiles
from tabletwin.rules.values import feature_of, fresh_name, placed
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind


@dataclass(frozen=True)
class Rebalance(Step):
    """Makes parts add up to their constant whole. A part at its floor, such as zero, stays."""

    tag = "rebalance"

    rule: Identity

    @property
    def writes(self) -> tuple[str, ...]:
        return self.rule.names

    def mend(self, draft: Draft) -> None:
        rows, part = draft.breaking(self.rule)
        ends = np.array([draft.number_range(name) for name in self.writes])
        weights = np.array(self.rule.weights)[:, None]
        floors, ceilings = (ends * weights).T[..., None]
        above = self.rule.terms(part) - floors
        whole = self.rule.constant - floors.sum()
        largest = above.argmax(axis=0)
        # The largest part takes up the difference, unless that changes it beyond recognition.
        size = above.max(axis=0)
        absorbed = size + whole - above.sum(axis=0)
        is_rescaled = (absorbed < size / 2) | (absorbed > (ceilings - floors)[largest, 0])
        scale = np.where(is_rescaled, whole / np.maximum(above.sum(axis=0), 1e-300), 1.0)
        scaled = np.minimum(above * scale + floors, ceilings) / weights
        for name, values in zip(self.writes, scaled, strict=True):
            limits = draft.limits[name]
            part[name][:] = placed(feature_of(part, name), values).clip(limits.low, limits.high)
        for place, name in enumerate(self.writes):
            np.copyto(part[name], self.rule.solve(part, name), where=largest == place)
            draft.table[name][rows] = part[name]


@dataclass(frozen=True)
class Remainder(Rebalance):
    """The generator learns which part is the largest, and the other parts. It is what is left."""

    tag = "remainder"

    label: str
    # For each part, its name and its values in the rows where it is not the largest.
    names: tuple[str, ...]
    values: tuple[Quantiles, ...]

    @classmethod
    def learn(cls, rule: Identity, table: Encoded, taken: set[str]) -> Self:
        largest = _largest(rule, table)
        return cls(
            rule,
            fresh_name(f"largest of {' | '.join(rule.names)}", taken),
            tuple(fresh_name(f"{name} unless largest", taken) for name in rule.names),
            tuple(
                coarse_quantiles(RealNumbers.in_table(table.take(largest != at), name))
                for at, name in enumerate(rule.names)
            ),
        )

    @property
    def hides(self) -> tuple[str, ...]:
        return self.writes

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        largest = _largest(self.rule, table)
        columns = [(Feature(self.label, Kind.CATEGORY, categories=self.writes), 1.0 * largest)]
        for at, (name, alias) in enumerate(zip(self.writes, self.names, strict=True)):
            feature = replace(feature_of(table, name), name=alias)
            columns.append((feature, np.where(largest == at, np.nan, table[name])))
        return columns

    def rebuild(self, draft: Draft, reduced: Encoded) -> None:
        for name, alias, spread in zip(self.writes, self.names, self.values, strict=True):
            values = reduced[alias].copy()
            values[np.isnan(values)] = draft.draw(name, spread, int(np.isnan(values).sum()))
            draft.table[name][:] = values
        for at, name in enumerate(self.writes):
            limits = draft.limits[name]
            left = self.rule.solve(draft.table, name).clip(limits.low, limits.high)
            np.copyto(draft.table[name], left, where=reduced[self.label] == at)


def _largest(rule: Identity, table: Encoded) -> np.ndarray:
    return shared_codes(rule.terms(table).argmax(axis=0), len(rule.names), table.people)
