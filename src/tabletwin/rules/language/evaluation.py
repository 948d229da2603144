"""Works out a rule's syntax tree on encoded rows. What is not listed here is refused."""

import ast
import operator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import reduce
from typing import Any

import numpy as np

from tabletwin.errors import InputError, unknown
from tabletwin.rules.language.syntax import UNITS, parse
from tabletwin.rules.values import code_numbers, is_numeric, numbers, unpooled
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

# Truth is 0 or 1, or this where a missing value leaves it open. "And" is then min, "or" is max.
UNDECIDED = 0.5
_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_COMPARISONS: dict[type, Any] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
# The operations that move a date, by which of their sides is one.
_SHIFTS = {(ast.Add, True, False), (ast.Add, False, True), (ast.Sub, True, False)}


class Type(StrEnum):
    NUMBER = "a number"
    TIME = "a date"
    TRUTH = "a condition"
    CATEGORY = "a categorical column"
    TEXT = "quoted text"


@dataclass(frozen=True)
class Value:
    type: Type
    # Numbers, days since 1970, truths or category codes, by row or for all rows; or the text.
    data: Any
    # How far the rounding of the columns may have moved a number.
    error: Any = 0.0
    # The column, where the value is just that.
    feature: Feature | None = None

    @property
    def is_condition(self) -> bool:
        return self.feature.kind is Kind.BOOLEAN if self.feature else self.type is Type.TRUTH

    @property
    def text(self) -> str:
        return f"column {self.feature.name!r}" if self.feature else self.type


@dataclass(frozen=True)
class Expression:
    code: str
    names: tuple[str, ...]

    def truth(self, table: Encoded) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(Evaluator(self.names, table).truth(parse(self.code)), len(table))


@dataclass(frozen=True)
class Evaluator:
    names: tuple[str, ...]
    table: Encoded

    def truth(self, node: ast.expr) -> np.ndarray:
        value = self.value(node)
        if not value.is_condition:
            raise InputError(f"{value.text} is not true or false. Compare it with something.")
        flags = self.number(value).data
        return np.where(np.isnan(flags), UNDECIDED, flags != 0)

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(bool(flag)):
                return Value(Type.TRUTH, np.float64(flag))
            case ast.Constant(float(number)):
                return Value(Type.NUMBER, np.float64(number))
            case ast.Constant(str(text)):
                return Value(Type.TEXT, text)
            case ast.Name():
                return self._column(self.column_name(node))
            case ast.UnaryOp(ast.Not(), operand):
                return Value(Type.TRUTH, 1 - self.truth(operand))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                factor = Value(Type.NUMBER, -1.0 if isinstance(sign, ast.USub) else 1.0)
                return self._arithmetic(ast.Mult, factor, self.value(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return self._arithmetic(type(sign), self.value(left), self.value(right))
            case ast.BoolOp(word, parts):
                pick = np.minimum if isinstance(word, ast.And) else np.maximum
                return Value(Type.TRUTH, reduce(pick, map(self.truth, parts)))
            case ast.Compare(left, [ast.In() | ast.NotIn() as word], [options]):
                among = self._among(self.value(left), getattr(options, "elts", [options]))
                return Value(Type.TRUTH, among if isinstance(word, ast.In) else 1 - among)
            case ast.Compare(left, signs, others) if {*map(type, signs)} <= set(_COMPARISONS):
                sides = [self.value(side) for side in (left, *others)]
                truths = map(self._compare, map(type, signs), sides, sides[1:])
                return Value(Type.TRUTH, reduce(np.minimum, truths))
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, [self.value(argument) for argument in arguments])
        raise InputError("use only comparisons, arithmetic, and, or, not, in and if-then.")

    def column_name(self, node: ast.Name) -> str:
        if not node.id[1:].isdecimal():
            raise InputError(f"{node.id} needs its argument in brackets.")
        return self.names[int(node.id[1:])]

    def number(self, value: Value) -> Value:
        """Read a value as a number, or as a date."""
        if value.type is Type.TEXT:
            return Value(Type.TIME, np.float64(_days(value.data)))
        if value.type is Type.TRUTH:
            return Value(Type.NUMBER, np.where(value.data == UNDECIDED, np.nan, value.data))
        if value.type is Type.CATEGORY and value.feature:
            if not is_numeric(value.feature):
                raise InputError(f"{value.text} is categorical. Compare it with quoted text.")
            return Value(Type.NUMBER, numbers(self.table, value.feature.name), 0.0, value.feature)
        return value

    def _column(self, name: str) -> Value:
        feature, values = self.table.feature(name), unpooled(self.table, name)
        if feature.is_categorical:
            return Value(Type.CATEGORY, values, feature=feature)
        if feature.kind is Kind.DATETIME:
            return Value(Type.TIME, values / DAY, feature=feature)
        # Whole numbers are taken as exact, and decimals as rounded.
        error = feature.step / 2 * (feature.step < 1) if feature.step else 1e-7 * np.abs(values)
        return Value(Type.NUMBER, values, error, feature)

    def _arithmetic(self, sign: type, left: Value, right: Value) -> Value:
        left, right, work = self.number(left), self.number(right), _ARITHMETIC[sign]
        times = (left.type is Type.TIME, right.type is Type.TIME)
        is_shift = (sign, *times) in _SHIFTS
        if any(times) and not is_shift and not (sign is ast.Sub and all(times)):
            raise InputError("dates can only be compared, subtracted, or moved by some days.")
        result = work(left.data, right.data)
        error = np.abs(work(left.data + left.error, right.data) - result)
        error = error + np.abs(work(left.data, right.data + right.error) - result)
        # A difference is as uncertain as the larger numbers that it came from.
        error = np.nan_to_num(error + 1e-14 * np.abs(left.data) * (sign is ast.Sub))
        result = np.where(np.isfinite(result), result, np.nan)
        return Value(Type.TIME if is_shift else Type.NUMBER, result, error)

    def _call(self, name: str, arguments: list[Value]) -> Value:
        match name, arguments:
            case "missing" | "present", [Value(feature=Feature(name=column))]:
                is_missing = np.isnan(self.table[column])
                return Value(Type.TRUTH, 1.0 * (is_missing == (name == "missing")))
            case "min" | "max", [_, _, *_]:
                parts = self._alike(*arguments)
                pick = np.minimum if name == "min" else np.maximum
                error = reduce(np.maximum, (part.error for part in parts))
                return Value(parts[0].type, reduce(pick, (part.data for part in parts)), error)
            case _, [only] if name in UNITS:
                return self._arithmetic(ast.Mult, only, Value(Type.NUMBER, UNITS[name]))
            case "abs" | "round" | "floor", [only] if self.number(only).type is Type.NUMBER:
                number = self.number(only)
                if name == "abs":
                    return Value(Type.NUMBER, np.abs(number.data), number.error)
                return Value(Type.NUMBER, np.floor(number.data + 0.5 * (name == "round") + 1e-9))
        raise InputError(
            "missing and present take a column, min and max take two or more values, "
            "and other functions take one number."
        )

    def _alike(self, *values: Value) -> list[Value]:
        parts = [self.number(value) for value in values]
        if len({part.type for part in parts}) > 1:
            raise InputError("a date cannot be compared with a number. Write it as '2024-01-31'.")
        return parts

    def _compare(self, sign: type, left: Value, right: Value) -> np.ndarray:
        is_equality = sign in (ast.Eq, ast.NotEq)
        if left.type is Type.TEXT:
            left, right, sign = right, left, _MIRRORED.get(sign, sign)
        if is_equality and left.type is Type.CATEGORY and right.type is Type.TEXT and left.feature:
            difference = left.data - category_code(left.feature, right.data)
        elif is_equality and left.type is right.type is Type.CATEGORY:
            difference = self._category_difference(left, right)
        else:
            left, right = self._alike(left, right)
            difference = _difference(left, right, is_equality)
        return np.where(np.isnan(difference), UNDECIDED, _COMPARISONS[sign](difference, 0))

    def _category_difference(self, left: Value, right: Value) -> np.ndarray:
        assert left.feature and right.feature
        if is_numeric(left.feature) and is_numeric(right.feature):
            return self.number(left).data - self.number(right).data
        codes = {name: code for code, name in enumerate(left.feature.categories)}
        as_left = np.array([*(codes.get(name, -1) for name in right.feature.categories), np.nan])
        return left.data - as_left[np.fmin(right.data, right.feature.other).astype(np.intp)]

    def _among(self, value: Value, nodes: list[ast.expr]) -> np.ndarray:
        options = [self.value(node) for node in nodes]
        if not options:
            raise InputError("the list after 'in' is empty.")
        if value.type is Type.CATEGORY and value.feature:
            # A list may name categories that are rare or absent, if it names a common one too.
            names = {name.casefold() for name in value.feature.categories}
            common = [o for o in options if o.type is not Type.TEXT or o.data.casefold() in names]
            options = common or options
        return reduce(np.maximum, (self._compare(ast.Eq, value, option) for option in options))


def category_code(feature: Feature, name: str) -> int:
    names = feature.categories
    if feature.kind is Kind.BOOLEAN and code_numbers(feature) is not None:
        names, name = tuple(one.casefold() for one in names), name.casefold()
    if name not in names:
        what = "category, common enough to be learned, that reads"
        raise unknown(what, name[:80], feature.categories, f"in column {feature.name!r}")
    return names.index(name)


def _difference(left: Value, right: Value, is_equality: bool) -> np.ndarray:
    """Subtract, and count what arithmetic or rounding explains as no difference."""
    slack = 1e-13 * (np.abs(left.data) + np.abs(right.data))
    for column, other in ((left, right), (right, left)):
        if column.feature is None and np.ndim(column.data):
            # A column equals a formula if it is the formula's value, rounded.
            unit = DAY if other.type is Type.TIME else 1.0
            half_step = other.feature.step / 2 / unit if other.feature else 0.0
            slack = slack + (column.error + half_step if is_equality else 1e-9)
    difference = left.data - right.data
    return np.where(np.abs(difference) <= slack, 0.0, difference)


def _days(text: str) -> float:
    is_time_of_day = text[2:3] == ":"
    try:
        moment = datetime.fromisoformat(f"1970-01-01 {text}" if is_time_of_day else text)
    except ValueError:
        raise InputError(
            f"{text[:40]!r} stands where a number or a date such as '2024-01-31' is needed."
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / DAY
