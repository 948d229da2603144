"""The variables of a formula: a column, perhaps inside one call from a fixed list.

A call is matched against its syntax tree, and is never run.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tabletwin.errors import InputError, unknown
from tabletwin.privacy.holders import is_shared
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.tables.encoded import OTHER, Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

_FUNCTIONS = ("log", "log2", "log10", "log1p", "sqrt")
_ARITHMETIC = {ast.Pow: "power", ast.Div: "divide", ast.Mult: "multiply", ast.Sub: "subtract"}
_COMPARISONS = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
}
_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    name: getattr(np, name) for name in (*_FUNCTIONS, *_ARITHMETIC.values(), *_COMPARISONS.values())
}
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Factor:
    """A number for each row or, with `levels`, an index into them. NaN where there is none."""

    name: str
    column: str
    # The reference comes first.
    levels: tuple[str, ...] = ()
    operation: str | None = None
    operands: tuple[float, ...] = ()

    @property
    def is_comparison(self) -> bool:
        return self.operation in _COMPARISONS.values()

    @property
    def is_categorical(self) -> bool:
        return bool(self.levels) and not self.operation

    def of(self, table: Encoded) -> np.ndarray:
        feature, values = table.feature(self.column), table[self.column]
        if feature.is_categorical:
            codes = np.nan_to_num(values, nan=-1).astype(np.int64)
            values = np.append(self._meanings(feature), np.nan)[codes]
        elif self.levels:
            codes = np.full(len(values), np.nan)
            for code, level in enumerate(self.levels):
                codes[values == float(level)] = code
            values = codes
        elif feature.kind is Kind.DATETIME:
            values = values / DAY
        if self.operation:
            with np.errstate(all="ignore"):
                found = _OPERATIONS[self.operation](values, *self.operands)
            values = np.where(np.isnan(values), np.nan, found)
        return np.where(np.isfinite(values), values, np.nan)

    def _meanings(self, feature: Feature) -> np.ndarray:
        if not self.levels and feature.category_numbers is not None:
            return feature.category_numbers
        codes = {level: code for code, level in enumerate(self.levels)}
        return np.array([codes.get(category, np.nan) for category in (*feature.categories, OTHER)])


@dataclass(frozen=True)
class FactorReader:
    features: tuple[Feature, ...]
    # The column that each stand-in for a name in backticks means.
    quoted: Mapping[str, str]
    real: Encoded | None

    def read(self, node: ast.expr) -> Factor:
        name = self.spelling(node)
        match node:
            case ast.Name() | ast.Attribute():
                return self.column(ast.unparse(node))
            case ast.Call(ast.Name("I"), [inner], []):
                return replace(self.read(inner), name=name)
            case ast.Call(ast.Name("C" | "factor"), [inner, *rest], keywords):
                options = [*rest, *(keyword.value for keyword in keywords)]
                return self._categories(name, self.feature(ast.unparse(inner)), options)
            case ast.Call(ast.Name(call) | ast.Attribute(ast.Name("np"), call), [inner], []) if (
                call in _FUNCTIONS
            ):
                return Factor(name, self._number(inner), (), call)
            case ast.BinOp(inner, sign, ast.Constant(int() | float() as operand)) if (
                type(sign) in _ARITHMETIC
            ):
                return Factor(
                    name, self._number(inner), (), _ARITHMETIC[type(sign)], (float(operand),)
                )
            case ast.Compare(inner, [sign], [ast.Constant(value)]) if type(sign) in _COMPARISONS:
                operation, plain = _COMPARISONS[type(sign)], self.column(ast.unparse(inner))
                if plain.levels and isinstance(sign, ast.Eq | ast.NotEq):
                    code = plain.levels.index(_level(value, plain.levels))
                    return Factor(name, plain.column, plain.levels, operation, (float(code),))
                if isinstance(value, int | float):
                    return Factor(name, self._number(inner), (), operation, (float(value),))
        raise InputError(
            f"{name!r} is not understood. Use a column, C(x), {'(x), '.join(_FUNCTIONS)}(x), "
            "I(x ** 2), I(x / 10) or I(x > 65)."
        )

    def column(self, name: str) -> Factor:
        """As in R and statsmodels, codes that are numbers count as numbers unless put in C()."""
        feature = self.feature(name)
        if feature.is_categorical and feature.category_numbers is None:
            return self._categories(feature.name, feature, [])
        return Factor(feature.name, feature.name)

    def feature(self, name: str) -> Feature:
        name, known = self.quoted.get(name, name), {one.name: one for one in self.features}
        if name not in known:
            raise unknown("column of numbers, dates or categories", name, known)
        return known[name]

    def spelling(self, node: ast.expr) -> str:
        text = ast.unparse(node)
        for stand_in, name in self.quoted.items():
            text = text.replace(stand_in, name)
        return text

    def levels(self, feature: Feature) -> list[str]:
        """Return the values that may be shown, in sorted order. A column of many has none."""
        if feature.category_numbers is not None:
            return sorted(feature.categories, key=float)
        if feature.is_categorical:
            return sorted(feature.categories)
        if self.real is None or feature.kind is not Kind.NUMBER:
            return []
        numbers = RealNumbers.in_table(self.real, feature.name)
        shared = numbers.distinct[is_shared(numbers.holders)]
        is_few = len(numbers.distinct) <= _MOST_LEVELS
        return [np.format_float_positional(value, trim="-") for value in shared if is_few]

    def _number(self, node: ast.expr) -> str:
        factor = self.column(ast.unparse(node))
        if factor.levels:
            raise InputError(f"column {factor.column!r} holds no numbers. Use it as it is.")
        return factor.column

    def _categories(self, name: str, feature: Feature, options: list[ast.expr]) -> Factor:
        levels = self.levels(feature)
        if not 1 <= len(levels) <= _MOST_LEVELS:
            raise InputError(
                f"column {feature.name!r} needs from 1 to {_MOST_LEVELS} shared values to be "
                "used as categories. Use it as a number, or leave it out."
            )
        match options:
            case []:
                reference = levels[0]
            case [
                ast.Constant(value)
                | ast.Call(ast.Name("Treatment"), [ast.Constant(value)], [])
                | ast.Call(ast.Name("Treatment"), [], [ast.keyword(_, ast.Constant(value))])
            ]:
                reference = _level(value, tuple(levels))
            case _:
                raise InputError(f"{name!r} is not understood. Write C(x), or C(x, ref='first').")
        levels.remove(reference)
        pooled = [OTHER] * feature.is_categorical
        return Factor(
            f"C({feature.name})" if options else name, feature.name, (reference, *levels, *pooled)
        )


def _level(value: object, levels: tuple[str, ...]) -> str:
    for level in levels:
        if level == str(value) or (isinstance(value, bool) and level == str(value).lower()):
            return level
    raise unknown("category", str(value), levels)
