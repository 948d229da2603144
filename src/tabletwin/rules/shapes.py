"""Finds the parts of a declared rule that can be made to hold by construction."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabletwin.rules.base import Rule, Solvable
from tabletwin.rules.evaluation import Evaluator, Expression, Type, category_code
from tabletwin.rules.gaps import Condition, Gap, Test
from tabletwin.rules.identities import Identity
from tabletwin.rules.kinds.declared import Declared
from tabletwin.rules.orders import Order
from tabletwin.rules.syntax import UNITS, parse
from tabletwin.rules.values import feature_of, is_numeric, placed
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

# A sum of columns by their weights, with its constant under the key None.
_Sum = dict[str | None, float]
_ALWAYS = ast.Constant(True)


@dataclass(frozen=True)
class Formula(Solvable):
    """Where `condition` holds, `target` equals `formula`."""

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
        evaluator, feature = Evaluator(self.columns, table), feature_of(table, column)
        with np.errstate(all="ignore"):
            value = evaluator.value(parse(self.formula))
            if feature.is_categorical and value.type is Type.TEXT:
                due = np.array(category_code(feature, value.data))
            else:
                unit = DAY if feature.kind is Kind.DATETIME else 1.0
                due = placed(
                    feature, np.broadcast_to(evaluator.number(value).data * unit, len(table))
                )
        return np.where((self.condition.truth(table) == 1) & np.isfinite(due), due, np.nan)


def shapes(rule: Declared, table: Encoded) -> list[Rule]:
    evaluator = Evaluator(rule.columns, table.take(slice(0)))
    with np.errstate(all="ignore"):
        return list(_Reader(evaluator).shapes(parse(rule.expression.code), _ALWAYS))


@dataclass(frozen=True)
class _Reader:
    evaluator: Evaluator

    def shapes(self, node: ast.expr, when: ast.expr) -> Iterator[Rule]:
        match node:
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    yield from self.shapes(part, when)
            case ast.BoolOp(ast.Or(), [*others, last]) if when is _ALWAYS:
                # "a or b", which is also how "if" is read, asks for b wherever a is false.
                unless = ast.BoolOp(ast.Or(), others) if len(others) > 1 else others[0]
                yield from self.shapes(last, ast.UnaryOp(ast.Not(), unless))
            case _ if gap := self._gap_test(node):
                yield Gap(*gap, self._condition(when))
            case ast.Compare(left, [ast.Eq()], [right]) if (
                when is _ALWAYS
                and self._gap_test(left)
                and self.evaluator.value(right).is_condition
            ):
                yield from self.shapes(left, right)
                yield from self.shapes(ast.UnaryOp(ast.Not(), left), ast.UnaryOp(ast.Not(), right))
            case ast.Compare(left, signs, others) if not isinstance(signs[0], ast.In | ast.NotIn):
                for pair in zip([left, *others], signs, others, strict=False):
                    linear = self._linear_rule(*pair) if when is _ALWAYS else None
                    if shape := linear or self._formula(*pair, when):
                        yield shape
            case ast.Name():
                yield from self.shapes(ast.Compare(node, [ast.Eq()], [_ALWAYS]), when)
            case ast.UnaryOp(ast.Not(), ast.Name() as flag):
                yield from self.shapes(ast.Compare(flag, [ast.Eq()], [ast.Constant(False)]), when)

    def _expression(self, node: ast.expr) -> Expression:
        return Expression(ast.unparse(node), self.evaluator.names)

    def _condition(self, node: ast.expr) -> Condition:
        return Condition(self.evaluator.names[0], Test.DECLARED, declared=self._expression(node))

    def _gap_test(self, node: ast.expr) -> tuple[str, bool] | None:
        match node:
            case ast.Call(ast.Name("missing" | "present" as test), [ast.Name() as column]):
                return self.evaluator.column_name(column), test == "missing"
            case ast.UnaryOp(ast.Not(), inner) if found := self._gap_test(inner):
                return found[0], not found[1]
        return None

    def _formula(
        self, left: ast.expr, sign: ast.cmpop, right: ast.expr, when: ast.expr
    ) -> Rule | None:
        for side, formula in ((left, right), (right, left)):
            if not isinstance(sign, ast.Eq) or not isinstance(side, ast.Name):
                continue
            used = {node.id for node in ast.walk(formula) if isinstance(node, ast.Name)}
            source = self.evaluator.value(formula)
            columns = filter(None, (self.evaluator.value(side).feature, source.feature))
            if side.id not in used and (source.type is Type.TEXT or all(map(is_numeric, columns))):
                target = self.evaluator.column_name(side)
                return Formula(target, ast.unparse(formula), self._expression(when))
        return None

    def _linear_rule(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Rule | None:
        if isinstance(sign, ast.Lt | ast.LtE):
            left, right = right, left
        total = self._sum(ast.BinOp(left, ast.Sub(), right))
        if total is None or isinstance(sign, ast.NotEq) or not np.isfinite([*total.values()]).all():
            return None
        weights = {name: weight for name, weight in total.items() if name is not None and weight}
        features = [feature_of(self.evaluator.table, name) for name in weights]
        is_time = any(feature.kind is Kind.DATETIME for feature in features)
        if len(weights) < 2:
            return None
        # Dates were counted in days, and are held in seconds.
        scale = DAY if is_time else 1.0
        slopes = [
            w if f.kind is Kind.DATETIME else w * scale
            for f, w in zip(features, weights.values(), strict=True)
        ]
        constant = -total.get(None, 0.0) * scale
        if not np.isfinite([constant, *slopes]).all():
            return None
        if isinstance(sign, ast.Eq):
            slacks = (features[0].step / 2, *[0.0] * (len(features) - 1))
            return Identity(tuple(weights), tuple(slopes), constant, slacks)
        if sorted(slopes) != [-1, 1]:
            return None
        low, high = features if slopes[0] < 0 else features[::-1]
        gap = (min(low.step, high.step) or 1e-300) * isinstance(sign, ast.Lt | ast.Gt)
        return Order(low.name, high.name, is_time, constant + gap)

    def _sum(self, node: ast.expr) -> _Sum | None:
        """Return the node as a weighted sum of columns, if it is one."""
        match node:
            case ast.Constant(float(number)):
                return {None: number}
            case ast.Name() if is_numeric(
                feature_of(self.evaluator.table, name := self.evaluator.column_name(node))
            ):
                return {name: 1.0}
            case ast.UnaryOp(ast.USub(), inner):
                return _times(self._sum(inner), {None: -1.0})
            case ast.Call(ast.Name(unit), [inner]) if unit in UNITS:
                return _times(self._sum(inner), {None: UNITS[unit]})
            case ast.BinOp(left, ast.Mult(), right):
                first, second = self._sum(left), self._sum(right)
                return _times(first, second) or _times(second, first)
            case ast.BinOp(left, ast.Div(), ast.Constant(float(number))) if number:
                return _times(self._sum(left), {None: 1 / number})
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                first = self._sum(left)
                second = _times(
                    self._sum(right), {None: 1.0 if isinstance(sign, ast.Add) else -1.0}
                )
                if first and second:
                    return {
                        key: first.get(key, 0.0) + second.get(key, 0.0) for key in first | second
                    }
        return None


def _times(total: _Sum | None, factor: _Sum | None) -> _Sum | None:
    if total is None or factor is None or list(factor) != [None]:
        return None
    return {key: weight * factor[None] for key, weight in total.items()}
