"""Translates the parts of a declared rule into kinds that can hold by construction."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabletwin.rules.base import Rule
from tabletwin.rules.kinds.formula import Formula
from tabletwin.rules.kinds.identity import Identity
from tabletwin.rules.kinds.missing import MissingRule, Predicate, Relation
from tabletwin.rules.kinds.order import Order
from tabletwin.rules.language.evaluation import Evaluator, Expression, Type
from tabletwin.rules.language.syntax import UNITS, parse
from tabletwin.rules.values import is_numeric
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

# A sum of columns by their weights, with its constant under the key None.
_Sum = dict[str | None, float]
_ALWAYS = ast.Constant(True)


def as_kinds(expression: Expression, table: Encoded) -> list[Rule]:
    evaluator = Evaluator(expression.names, table.take(slice(0)))
    with np.errstate(all="ignore"):
        return list(_Translator(evaluator).parts(parse(expression.code), _ALWAYS))


@dataclass(frozen=True)
class _Translator:
    evaluator: Evaluator

    def parts(self, node: ast.expr, when: ast.expr) -> Iterator[Rule]:
        match node:
            case ast.BoolOp(ast.And(), clauses):
                for clause in clauses:
                    yield from self.parts(clause, when)
            case ast.BoolOp(ast.Or(), [*others, last]) if when is _ALWAYS:
                # "a or b", which is also how "if" is read, asks for b wherever a is false.
                unless = ast.BoolOp(ast.Or(), others) if len(others) > 1 else others[0]
                yield from self.parts(last, ast.UnaryOp(ast.Not(), unless))
            case _ if test := self._missing_test(node):
                first, condition = self.evaluator.names[0], self._expression(when)
                yield MissingRule(*test, Predicate(first, Relation.DECLARED, declared=condition))
            case ast.Compare(left, [ast.Eq()], [right]) if (
                when is _ALWAYS
                and self._missing_test(left)
                and self.evaluator.value(right).is_condition
            ):
                yield from self.parts(left, right)
                yield from self.parts(ast.UnaryOp(ast.Not(), left), ast.UnaryOp(ast.Not(), right))
            case ast.Compare(left, signs, others) if not isinstance(signs[0], ast.In | ast.NotIn):
                for pair in zip([left, *others], signs, others, strict=False):
                    linear = self._linear_rule(*pair) if when is _ALWAYS else None
                    if rule := linear or self._formula(*pair, when):
                        yield rule
            case ast.Name():
                yield from self.parts(ast.Compare(node, [ast.Eq()], [_ALWAYS]), when)
            case ast.UnaryOp(ast.Not(), ast.Name() as flag):
                yield from self.parts(ast.Compare(flag, [ast.Eq()], [ast.Constant(False)]), when)

    def _expression(self, node: ast.expr) -> Expression:
        return Expression(ast.unparse(node), self.evaluator.names)

    def _missing_test(self, node: ast.expr) -> tuple[str, bool] | None:
        match node:
            case ast.Call(ast.Name("missing" | "present" as test), [ast.Name() as column]):
                return self.evaluator.column_name(column), test == "missing"
            case ast.UnaryOp(ast.Not(), inner) if found := self._missing_test(inner):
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
        if total is None or isinstance(sign, ast.NotEq):
            return None
        weights = {name: weight for name, weight in total.items() if name is not None and weight}
        features = [self.evaluator.table.feature(name) for name in weights]
        is_time = any(feature.kind is Kind.DATETIME for feature in features)
        # Dates were counted in days, and are held in seconds.
        scale = DAY if is_time else 1.0
        slopes = [weights[f.name] * (1.0 if f.kind is Kind.DATETIME else scale) for f in features]
        constant = -total.get(None, 0.0) * scale
        if len(weights) < 2 or not np.isfinite([constant, *slopes]).all():
            return None
        if isinstance(sign, ast.Eq):
            slacks = (features[0].step / 2, *[0.0] * (len(features) - 1))
            return Identity(tuple(weights), tuple(slopes), constant, slacks)
        if sorted(slopes) != [-1, 1]:
            return None
        low, high = features if slopes[0] < 0 else features[::-1]
        margin = (min(low.step, high.step) or 1e-300) * isinstance(sign, ast.Lt | ast.Gt)
        return Order(low.name, high.name, is_time, constant + margin)

    def _sum(self, node: ast.expr) -> _Sum | None:
        """Return the node as a weighted sum of columns, if it is one."""
        match node:
            case ast.Constant(float(number)):
                return {None: number}
            case ast.Name():
                name = self.evaluator.column_name(node)
                return {name: 1.0} if is_numeric(self.evaluator.table.feature(name)) else None
            case ast.UnaryOp(ast.USub(), inner):
                return _times(self._sum(inner), {None: -1.0})
            case ast.Call(ast.Name(unit), [inner]) if unit in UNITS:
                return _times(self._sum(inner), {None: UNITS[unit]})
            case ast.BinOp(left, ast.Mult(), right):
                first, second = self._sum(left), self._sum(right)
                return _times(first, second) or _times(second, first)
            case ast.BinOp(left, ast.Div(), ast.Constant(float(number))) if number:
                return _times(self._sum(left), {None: 1 / number})
            case ast.BinOp(left, ast.Sub(), right):
                return self._sum(ast.BinOp(left, ast.Add(), ast.UnaryOp(ast.USub(), right)))
            case ast.BinOp(left, ast.Add(), right):
                if (first := self._sum(left)) and (second := self._sum(right)):
                    return first | {key: first.get(key, 0.0) + second[key] for key in second}
        return None


def _times(total: _Sum | None, factor: _Sum | None) -> _Sum | None:
    if total is None or factor is None or list(factor) != [None]:
        return None
    return {key: weight * factor[None] for key, weight in total.items()}
