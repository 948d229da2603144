"""Round numbers to stand in for real ones."""

import numpy as np
from numpy.typing import ArrayLike

from tabletwin.tables.encoded import Feature
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.precision import DAY

_TIME_UNITS = (60.0, 3600.0, DAY)


def roundest(low: ArrayLike, high: ArrayLike, near: ArrayLike) -> np.ndarray:
    """Return the numbers with the fewest digits from `low` to `high`; of several, the nearest."""
    low, high, found = (np.asarray(part, dtype=float) for part in (low, high, near))
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(high - low) + 1e-9)
        # Dividing by 100 gives the float that "0.07" reads as; multiplying by 0.01 may not.
        times, over = 10 ** np.maximum(power, 0), 10 ** np.maximum(-power, 0)
        for factor in (1, 5, 10):
            grain = factor * times / over
            first, last = np.ceil(low / grain - 1e-9), np.floor(high / grain + 1e-9)
            guess = np.rint(near / grain).clip(first, last) * factor * times / over + 0.0
            found = np.where((low <= guess) & (guess <= high), guess, found)
    return found


def round_value(feature: Feature, low: ArrayLike, high: ArrayLike, near: ArrayLike) -> np.ndarray:
    """As `roundest`, among a column's possible values. Midnight is round, and so is a full hour."""
    found = roundest(low, high, near)
    units = _TIME_UNITS if feature.kind is Kind.DATETIME else (feature.step,) * (feature.step > 1)
    for unit in units:
        first, last = np.ceil(np.divide(low, unit)), np.floor(np.divide(high, unit))
        whole = roundest(first, last, np.rint(np.divide(near, unit)).clip(first, last))
        found = np.where(first <= last, whole * unit, found)
    return feature.rounded(found)


def just_above(feature: Feature, values: ArrayLike) -> np.ndarray:
    """Return the next value that the column's precision allows."""
    above = feature.on_step(np.add(values, feature.step))
    return np.maximum(above, np.nextafter(values, np.inf))


def round_cut(feature: Feature, below: float, first: float) -> float:
    """Return a round threshold that is above `below` and at most `first`."""
    low = min(float(just_above(feature, below)), first)
    cut = float(round_value(feature, low, first, low / 2 + first / 2))
    return cut if below < cut <= first else float(first)
