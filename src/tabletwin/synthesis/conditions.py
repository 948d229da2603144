"""What a user asks of the rows to be drawn, in encoded form."""

from collections.abc import Mapping

import numpy as np

from tabletwin.errors import InputError, unknown
from tabletwin.privacy.holders import ENOUGH_PEOPLE
from tabletwin.synthesis.decoder import Decoder
from tabletwin.tables.alignment import read_value
from tabletwin.tables.encoded import Feature

Condition = dict[str, float]


def read_conditions(
    decoder: Decoder, where: Mapping[object, object] | None, balance: object | None
) -> list[Condition]:
    """Return the conditions that share the rows equally: one, unless a column is balanced."""
    given = {str(name): _value(decoder, str(name), value) for name, value in (where or {}).items()}
    if balance is None:
        return [given]
    feature = _feature(decoder, str(balance))
    if not feature.is_categorical or not feature.categories:
        raise InputError(
            f"column {feature.name!r} has no categories to balance. Choose a category."
        )
    if feature.name in given:
        raise InputError(f"column {feature.name!r} cannot be both fixed and balanced. Drop one.")
    return [given | {feature.name: float(code)} for code in range(feature.other)]


def _feature(decoder: Decoder, name: str) -> Feature:
    column = decoder.schema[name]
    if not column.kind.is_modelled:
        raise InputError(
            f"column {name!r} holds made-up {column.kind} values, so it cannot be a condition."
        )
    return next(feature for feature in decoder.features if feature.name == name)


def _value(decoder: Decoder, name: str, value: object) -> float:
    feature, column = _feature(decoder, name), decoder.schema[name]
    if value is None or value == "" or (isinstance(value, float) and np.isnan(value)):
        if not column.missing:
            raise InputError(
                f"column {name!r} has no missing values in the real table. Give it a value."
            )
        return np.nan
    found = read_value(value, column, decoder.origin, feature.categories)
    if feature.is_categorical:
        if found not in feature.categories:
            what = f"category held by {ENOUGH_PEOPLE} that is called"
            raise unknown(what, value, feature.categories, f"column {name!r}")
        return float(feature.categories.index(str(found)))
    number = float(feature.rounded(np.array([found], np.float64))[0])
    low, high = decoder.ranges.get(name, (np.nan, np.nan))
    if not low <= number <= high:
        raise InputError(
            f"column {name!r}: {value!r} lies outside the range that the model has learned. "
            "Choose a value that real rows surround."
        )
    if abs(number - float(found)) > 1e-3 * feature.step + 1e-12 * abs(number):
        raise InputError(f"column {name!r}: {value!r} is finer than its real values. Round it.")
    return number
