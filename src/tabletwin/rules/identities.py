"""Sums and products that hold within rounding."""

from dataclasses import dataclass

import numpy as np

from tabletwin.rules.base import Solvable
from tabletwin.rules.values import feature_of, number_matrix, placed
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

FLOAT_ERROR = 1e-13
_TIME_UNITS = {60.0: "minutes", 3600.0: "hours", DAY: "days", 7 * DAY: "weeks"}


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
        is_time = [[feature_of(table, name).kind is Kind.DATETIME] for name in self.names]
        relative = np.where(is_time, 0.0, self.relative) + FLOAT_ERROR
        if self.in_logs:
            errors = (
                slacks / np.maximum(sizes - slacks, slacks + 1e-300) + 100 * FLOAT_ERROR + relative
            )
        else:
            errors = slacks + relative * sizes
        return (np.abs(self.weights)[:, None] * errors).sum(axis=0)

    def residual(self, table: Encoded) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.terms(table).sum(axis=0) - self.constant

    def broken(self, table: Encoded) -> np.ndarray:
        return np.abs(self.residual(table)) > self.tolerance(table)

    def solve(self, table: Encoded, column: str, residual: np.ndarray | float = 0.0) -> np.ndarray:
        place = self.names.index(column)
        with np.errstate(all="ignore"):
            others = np.delete(self.terms(table), place, axis=0).sum(axis=0)
            due = (self.constant + residual - others) / self.weights[place]
            due = np.exp(due) if self.in_logs else due
        return placed(feature_of(table, column), np.where(np.isfinite(due), due + 0.0, np.nan))
