"""Numbers that often, but not always, follow exactly from an earlier column.

A bill repeats last month's; a rate is one less another; a size is a value without its sign.
"""

from itertools import product

import numpy as np

from tabletwin.tables.encoded import Encoded, Feature

_MAX_REPEATS = 3
_SEARCHED_ROWS = 3000
_LEAST_SHARE = 0.02
_LEAST_ROWS = 20
_LEAST_VALUES = 10
_RELATIVE_ERROR = 1e-9

# A repeat is a row of (source column, sign, offset).


def repeated_values(repeat: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    source, sign, offset = repeat
    return sign * earlier[:, int(source)] + offset


def is_repeat(
    values: np.ndarray, repeat: np.ndarray, earlier: np.ndarray, feature: Feature
) -> np.ndarray:
    error = np.abs(values - repeated_values(repeat, earlier))
    # Zeros meet each other for reasons of their own, which the branches can learn.
    return (error <= _tolerance(values, feature)) & (values != 0)


def find_repeats(table: Encoded, column: int, parents: np.ndarray) -> np.ndarray:
    feature, rows = table.features[column], table.values[:: len(table) // _SEARCHED_ROWS + 1]
    values = rows[:, column]
    is_left = ~np.isnan(values)
    distinct, which, counts = np.unique(values[is_left], return_inverse=True, return_counts=True)
    if feature.is_categorical or len(distinct) < 3 * _LEAST_VALUES:
        return np.empty((0, 3))
    # The commonest values agree with many a column's by chance, and are no evidence.
    is_left[is_left] = (counts < max(np.sort(counts)[-3], 3))[which]
    least = max(_LEAST_SHARE * len(rows), _LEAST_ROWS)
    sources = [source for source in parents if not table.features[source].is_categorical]
    offers, tolerance = [], _tolerance(values, feature)
    for source, sign in product(sources, (1, -1)):
        offset = _usual_offset(values[is_left] - sign * rows[is_left, source], tolerance, least)
        if offset is not None:
            offers.append((source, sign, offset))
    found: list[tuple[int, int, float]] = []
    while offers and len(found) < _MAX_REPEATS:
        hits = [is_left & is_repeat(values, np.array(offer), rows, feature) for offer in offers]
        best = int(np.argmax([hit.sum() for hit in hits]))
        if hits[best].sum() < least:
            break
        offer = offers.pop(best)
        if len(np.unique(values[hits[best]])) >= _LEAST_VALUES:
            found.append(offer)
            is_left &= ~hits[best]
    return np.array(found, np.float64).reshape(-1, 3)


def _tolerance(values: np.ndarray, feature: Feature) -> float:
    return feature.step / 2 or _RELATIVE_ERROR * float(np.nanmax(np.abs(values), initial=1e-30))


def _usual_offset(differences: np.ndarray, reach: float, least: float) -> float | None:
    """Return the difference that is far more common than those around it, if there is one."""
    ordered = np.sort(differences[~np.isnan(differences)])
    if len(ordered) < least:
        return None
    counts = np.searchsorted(ordered, ordered + reach) - np.arange(len(ordered))
    first = int(counts.argmax())
    offset, end = ordered[first + counts[first] // 2], first + counts[first]
    beside = max(
        counts[max(first - 3 * int(least), 0) : first].max(initial=0),
        counts[end : end + 3 * int(least)].max(initial=0),
    )
    if counts[first] < max(least, 4 * beside):
        return None
    return float(f"{offset:.10g}") if abs(offset) > reach else 0.0
