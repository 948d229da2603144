"""Sums and products that hold within rounding."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tabletwin.privacy.features import shared_codes
from tabletwin.privacy.histogram import Quantiles
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.records import stored_as
from tabletwin.rules import support
from tabletwin.rules.base import Rule, Solvable
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import Compute, Limits, RepairBatch, Step, coarse_quantiles
from tabletwin.rules.values import as_encoded, number_matrix
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

FLOAT_ERROR = 1e-13
_TIME_UNITS = {60.0: "minutes", 3600.0: "hours", DAY: "days", 7 * DAY: "weeks"}
# Parts of a constant whole are rebalanced if deriving any one of them costs more than this.
_MAX_DERIVING_COST = 0.05


@dataclass(frozen=True)
class Identity(Solvable):
    """The weighted sum of the columns, or of their logarithms, is `constant`."""

    tag = "identity"
    names: tuple[str, ...]
    weights: tuple[float, ...]
    constant: float
    # How far rounding may have moved each column, and what share of any number it may have cut.
    slacks: tuple[float, ...]
    relative: float = 0.0
    in_logs: bool = False
    # Whether it relates datetimes, so that its sums are seconds.
    is_time: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def text(self) -> str:
        terms = list(zip(self.names, self.weights, strict=True))
        left = [self._term(name, weight) for name, weight in terms if weight > 0]
        right = [self._term(name, -weight) for name, weight in terms if weight < 0]
        if self.in_logs:
            factor = [f"{np.exp(self.constant):.6g}"] if self.constant or not right else []
            return f"{' * '.join(left)} = {' * '.join(factor + right)}"
        amount = f"{self.constant / DAY:.6g} days" if self.is_time else f"{self.constant:.10g}"
        constant = [amount] if self.constant or not right else []
        return f"{' + '.join(left)} = {' + '.join(right + constant)}".replace("+ -", "- ")

    def _term(self, name: str, weight: float) -> str:
        if weight == 1:
            return name
        if self.is_time and weight in _TIME_UNITS:
            return f"{name} (in {_TIME_UNITS[weight]})"
        return f"{name}^{weight:.6g}" if self.in_logs else f"{weight:.6g} * {name}"

    def terms(self, table: Encoded) -> np.ndarray:
        """Return each column's part of the sum, indexed [column, row]."""
        values = number_matrix(table, self.names)
        with np.errstate(all="ignore"):
            return np.array(self.weights)[:, None] * (np.log(values) if self.in_logs else values)

    def tolerance(self, table: Encoded) -> np.ndarray:
        sizes, slacks = np.abs(number_matrix(table, self.names)), np.array(self.slacks)[:, None]
        is_time = [[table.feature(name).kind is Kind.DATETIME] for name in self.names]
        relative = np.where(is_time, 0.0, self.relative) + FLOAT_ERROR
        if self.in_logs:
            shares = slacks / np.maximum(sizes - slacks, slacks + 1e-300)
            errors = shares + 100 * FLOAT_ERROR + relative
        else:
            errors = slacks + relative * sizes
        return (np.abs(self.weights)[:, None] * errors).sum(axis=0)

    def residual(self, table: Encoded) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.terms(table).sum(axis=0) - self.constant

    def broken(self, table: Encoded) -> np.ndarray:
        return np.abs(self.residual(table)) > self.tolerance(table)

    def solve(self, table: Encoded, column: str, residual: np.ndarray | float = 0.0) -> np.ndarray:
        index = self.names.index(column)
        with np.errstate(all="ignore"):
            others = np.delete(self.terms(table), index, axis=0).sum(axis=0)
            due = (self.constant + residual - others) / self.weights[index]
            due = np.exp(due) if self.in_logs else due
        return as_encoded(table.feature(column), np.where(np.isfinite(due), due + 0.0, np.nan))

    def plan_derivation(self, planner: Planner) -> None:
        if any(set(rule.columns) == set(self.names) for rule in planner.derived):
            return
        costs = {n: self._cost(n, planner) for n in self.names if planner.is_free(n, self)}
        is_parts = not self.in_logs and min(self.weights) > 0 and len(costs) == len(self.names) > 2
        if not costs:
            planner.given_up.append(self)
        elif is_parts and min(costs.values()) > _MAX_DERIVING_COST:
            is_whole = self.exact and not np.isnan(self.residual(planner.table)).any()
            step: Step = Remainder.learn(self, planner) if is_whole else Rebalance(self)
            planner.claim(self, step, *self.names)
        else:
            uses = Counter(n for one in planner.rules if one.tag == self.tag for n in one.columns)
            can_hide = {name: planner.can_hide(self, name) for name in costs}
            # Other things equal, a column that no other identity needs is derived, or else the
            # total, or else one that can then be hidden.
            for name in costs:
                costs[name] -= 0.06 * (uses[name] == 1) + 0.05 * (name == self.names[0])
            column = min(costs, key=lambda name: costs[name] - 0.02 * can_hide[name])
            noise = self._residuals(column, planner.table.select(self.names))
            step = SolveIdentity(self, column, can_hide[column] and not noise, noise)
            planner.claim(self, step, column)

    def _residuals(self, column: str, real: Encoded) -> Quantiles | None:
        real, step = real.take(~self.broken(real)), real.feature(column).step
        if not step or self.in_logs or not max(self.slacks[1:]):
            return None
        if not np.mean(np.abs(self.solve(real, column) - real[column]) > 2.5 * step) > 0.01:
            return None
        feature = Feature(column, Kind.NUMBER)
        return coarse_quantiles(RealNumbers.of(feature, self.residual(real), real.people))

    def _cost(self, column: str, planner: Planner) -> float:
        """The share of rows that deriving a column would spoil, were the others independent."""
        real = planner.table.select(self.names)
        real = support.some_rows(real.take(~np.isnan(real.values).any(axis=1)), 2000)
        if not len(real):
            return 0.0
        mixed = replace(real, values=np.random.default_rng(0).permuted(real.values, axis=0))
        mixed[column][:] = self.solve(mixed, column)
        checks: list[Rule | Limits] = [
            self,
            planner.limits[column],
            *(r for r in planner.rules if r.columns == (column,)),
        ]
        spoiled = np.mean(np.any([check.broken(mixed) for check in checks], axis=0))
        values, counts = np.unique(real[column], return_counts=True)
        lost = counts.max() - np.count_nonzero(mixed[column] == values[counts.argmax()])
        return float(spoiled + max(lost, 0) / len(real))


@dataclass(frozen=True)
class SolveIdentity(Compute):
    tag = "compute-identity"
    rule: Identity
    # What rounding leaves open, where that is many of the column's steps: months, given years.
    residuals: Quantiles | None = stored_as("leeway", default=None)

    def due(self, batch: RepairBatch) -> np.ndarray:
        residual = self.residuals.at(batch.rng.random(len(batch.table))) if self.residuals else 0.0
        return self.rule.solve(batch.table, self.column, residual)


@dataclass(frozen=True)
class Rebalance(Step):
    """Makes parts, such as percentages, add up to a constant. One at its floor stays there.

    Deriving any one fixed part would turn it negative under a weak generator, and would blur its
    small values under a strong one. So it is each row's largest part that is adjusted.
    """

    tag = "rebalance"
    rule: Identity

    def repair(self, batch: RepairBatch) -> None:
        rows, part = batch.breaking(self.rule)
        ends = np.array([batch.number_range(name) for name in self.rule.names])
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
        for name, values in zip(self.rule.names, scaled, strict=True):
            part[name][:] = batch.clipped(name, as_encoded(part.feature(name), values))
        for index, name in enumerate(self.rule.names):
            np.copyto(part[name], self.rule.solve(part, name), where=largest == index)
            batch.table[name][rows] = part[name]


@dataclass(frozen=True)
class Remainder(Rebalance):
    """The generator learns which part is the largest, and the other parts. It is what is left."""

    tag = "remainder"
    # For each part, its name and its values in the rows where it is not the largest.
    names: tuple[str, ...]
    values: tuple[Quantiles, ...]
    # The column that says which part is the largest.
    selector: str = stored_as("label")

    @classmethod
    def learn(cls, rule: Identity, planner: Planner) -> Self:
        largest = _largest(rule, planner.table)
        selector = planner.fresh_name(f"largest of {' | '.join(rule.names)}")
        names = tuple(planner.fresh_name(f"{name} unless largest") for name in rule.names)
        values = (planner.quantiles(name, largest != at) for at, name in enumerate(rule.names))
        return cls(rule, names, tuple(values), selector)

    @property
    def hides(self) -> tuple[str, ...]:
        return self.rule.names

    def substitutes(self, table: Encoded) -> list[tuple[Feature, np.ndarray]]:
        largest = _largest(self.rule, table)
        columns = [(Feature(self.selector, Kind.CATEGORY, categories=self.hides), 1.0 * largest)]
        for at, (name, alias) in enumerate(zip(self.rule.names, self.names, strict=True)):
            feature = replace(table.feature(name), name=alias)
            columns.append((feature, np.where(largest == at, np.nan, table[name])))
        return columns

    def rebuild(self, batch: RepairBatch, reduced: Encoded) -> None:
        for name, alias, spread in zip(self.rule.names, self.names, self.values, strict=True):
            values = reduced[alias].copy()
            values[np.isnan(values)] = batch.draw(name, spread, int(np.isnan(values).sum()))
            batch.table[name][:] = values
        for at, name in enumerate(self.rule.names):
            left = batch.clipped(name, self.rule.solve(batch.table, name))
            np.copyto(batch.table[name], left, where=reduced[self.selector] == at)


def _largest(rule: Identity, table: Encoded) -> np.ndarray:
    return shared_codes(rule.terms(table).argmax(axis=0), len(rule.names), table.people)
