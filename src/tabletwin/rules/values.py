"""Reading encoded columns as numbers, and writing numbers back as encoded values."""

import numpy as np

from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.cells import TRUTH
from tabletwin.tables.values.precision import DAY

# A column within these may hold years.
YEARS = 1800, 2200


def code_numbers(feature: Feature) -> np.ndarray | None:
    """The number that each code stands for, if all are numbers or truths; NaN for `other`."""
    words = [word.casefold() for word in feature.categories[:3]]
    if feature.kind is Kind.BOOLEAN and 0 < len(words) <= 2 and set(words) <= set(TRUTH):
        return np.array([*(TRUTH[word] for word in words), np.nan])
    found = feature.category_numbers
    return found if found is not None and np.isfinite(found[:-1]).all() else None


def is_numeric(feature: Feature) -> bool:
    return not feature.is_categorical or code_numbers(feature) is not None


def unpooled(table: Encoded, name: str) -> np.ndarray:
    """Return a column's encoded values, with NaN for the pooled rare categories too."""
    feature, values = table.feature(name), table[name]
    return np.where(values == feature.other, np.nan, values) if feature.is_categorical else values


def numbers(table: Encoded, name: str) -> np.ndarray:
    """Return the numbers that a numeric column's values stand for."""
    feature, values = table.feature(name), table[name]
    if not feature.is_categorical:
        return values
    meanings = code_numbers(feature)
    if meanings is None:
        raise ValueError(f"column {name!r} does not hold numbers")
    return meanings[np.fmin(values, feature.other).astype(np.intp)]


def number_matrix(table: Encoded, names: list[str] | tuple[str, ...]) -> np.ndarray:
    """Return `numbers` for several columns, indexed [column, row]."""
    return np.array([numbers(table, name) for name in names]).reshape(len(names), len(table))


def as_encoded(feature: Feature, wanted: np.ndarray, side: int = 0) -> np.ndarray:
    """Encode numbers as the nearest values a column can hold: not above if `side` is -1, not
    below if it is 1."""
    meanings = code_numbers(feature)
    if meanings is None:
        return feature.rounded(wanted + side * 0.499_999 * feature.step)
    codes = np.argsort(meanings[:-1])
    held = meanings[codes]
    if side < 0:
        nearest = np.searchsorted(held[1:], wanted, side="right")
    else:
        nearest = np.searchsorted(held[:-1] if side else (held[:-1] + held[1:]) / 2, wanted)
    return np.where(np.isnan(wanted), np.nan, codes[nearest])


def shown(feature: Feature, value: float) -> str:
    if feature.kind is not Kind.DATETIME:
        return f"{value:.12g}"
    date, time = str(np.datetime64(round(value), "s")).split("T")
    is_time_of_day = feature.step < DAY and 0 <= value < DAY
    return time if is_time_of_day else f"{date} {time}".removesuffix(" 00:00:00")
