"""A column equals a formula, always or under a condition. Only declared rules have these."""

from dataclasses import dataclass

import numpy as np

from tabletwin.rules.base import Solvable
from tabletwin.rules.language.evaluation import Evaluator, Expression, Type, category_code
from tabletwin.rules.language.syntax import parse
from tabletwin.rules.planning import Planner
from tabletwin.rules.steps import Compute
from tabletwin.rules.values import as_encoded
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY


@dataclass(frozen=True)
class Formula(Solvable):
    tag = "formula"
    target: str
    formula: str
    condition: Expression

    @property
    def columns(self) -> tuple[str, ...]:
        return self.condition.names

    @property
    def text(self) -> str:
        return f"{self.target} follows from a formula"

    def broken(self, table: Encoded) -> np.ndarray:
        return np.abs(self.solve(table, self.target) - table[self.target]) > 0

    def solve(self, table: Encoded, column: str) -> np.ndarray:
        evaluator, feature = Evaluator(self.columns, table), table.feature(column)
        with np.errstate(all="ignore"):
            value = evaluator.value(parse(self.formula))
            if feature.is_categorical and value.type is Type.TEXT:
                due = np.array(category_code(feature, value.data))
            else:
                unit = DAY if feature.kind is Kind.DATETIME else 1.0
                due = as_encoded(feature, np.asarray(evaluator.number(value).data * unit))
        return np.where((self.condition.truth(table) == 1) & np.isfinite(due), due, np.nan)

    def turn(self, table: Encoded) -> int:
        return 0

    def plan_derivation(self, planner: Planner) -> None:
        step = Compute(self, self.target, is_hidden=False)
        if self.condition.code == "True" and planner.is_free(self.target, self):
            planner.claim(self, step, self.target)
        else:
            planner.add_repair(step, self.target)
