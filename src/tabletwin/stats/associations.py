"""How strongly columns go together: Pearson's r, the correlation ratio and Theil's U.

Among categories, missing is one more category. A missing number leaves that row out of that pair.
A measure that a constant or empty column makes undefined is NaN.
"""

import numpy as np

from tabletwin.stats.counts import entropy

# Variance this small beside the sum of squares is rounding error.
_ROUNDING = 1e-12
# Pairs of columns with more categories than this are counted sparsely. If all were, the audit
# of 500 categorical columns would take twice as long.
_DENSE_CATEGORIES = 64


def matrix(values: np.ndarray, is_categorical: np.ndarray) -> np.ndarray:
    """Return every pair's measure. Between categories, [i, j] is how much of i is told by j."""
    categorical, numeric = np.flatnonzero(is_categorical), np.flatnonzero(~is_categorical)
    found = np.empty((len(is_categorical),) * 2)
    found[np.ix_(numeric, numeric)] = pearson(values[:, numeric])
    codes = [_codes(values[:, j]) for j in categorical]
    found[np.ix_(categorical, categorical)] = _theils_u(codes)
    centred, present = (np.ascontiguousarray(part) for part in centre(values[:, numeric]))
    for j, column in zip(categorical, codes, strict=True):
        found[j, numeric] = found[numeric, j] = _ratios(column, centred, present)
    return found


def pearson(values: np.ndarray) -> np.ndarray:
    """Correlate the columns of a matrix, each pair on the rows where both have a value."""
    centred, present = centre(values)
    products = centred.T @ centred
    with np.errstate(divide="ignore", invalid="ignore"):
        if present.all():
            spread = np.diag(products)[:, None]
        else:
            rows, sums, squares = (part.T @ present for part in (present, centred, centred**2))
            products -= sums * sums.T / rows
            spread = squares - sums**2 / rows
            spread[spread <= _ROUNDING * squares] = np.nan
        return np.clip(products / np.sqrt(spread) / np.sqrt(spread.T), -1, 1)


def correlation_ratio(groups: np.ndarray, values: np.ndarray) -> float:
    """Return eta: the root of the share of the values' variance that lies between the groups."""
    return float(_ratios(_codes(groups), *centre(values[:, None]))[0])


def _codes(groups: np.ndarray) -> np.ndarray:
    return np.nan_to_num(groups + 1.0, nan=0).astype(np.int64)


def standardised(columns: np.ndarray) -> np.ndarray:
    """Give each column mean 0 and variance 1; a constant one becomes 0."""
    centred = columns - columns[:1]
    centred = centred - centred.mean(0)
    spread = centred.std(0)
    return centred / np.where(spread > 0, spread, 1)


def centre(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values less their column's mean with zero where missing, and 1.0 where present."""
    present = np.isfinite(values)
    # Taking one of the values away first leaves a constant column exactly zero.
    lowest = np.min(values, axis=0, where=present, initial=np.finfo(float).max)
    shifted = np.subtract(values, lowest, where=present, out=np.zeros_like(values, dtype=float))
    shifted -= shifted.sum(0) / np.maximum(present.sum(0), 1)
    return shifted * present, present.astype(float)


def _ratios(codes: np.ndarray, centred: np.ndarray, present: np.ndarray) -> np.ndarray:
    from scipy.sparse import csc_array

    rows = len(codes)
    shape = (codes.max(initial=0) + 1, rows)
    members = csc_array((np.ones(rows), codes, np.arange(rows + 1)), shape=shape)
    sizes = members @ present
    between = ((members @ centred) ** 2 / np.maximum(sizes, 1)).sum(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.sqrt(np.minimum(between / np.einsum("ij,ij->j", centred, centred), 1))
    return np.where((sizes > 0).sum(0) > 1, ratios, np.nan)


def _theils_u(codes: list[np.ndarray]) -> np.ndarray:
    from tabletwin.stats.pairs import Pairs

    sizes = np.array([column.max(initial=0) + 1 for column in codes], dtype=np.int64)
    alone = np.array([entropy(np.bincount(column)) for column in codes])
    joint = np.diag(alone)
    first, second = np.triu_indices(len(codes), 1)
    is_dense = np.maximum(sizes[first], sizes[second]) <= _DENSE_CATEGORIES
    if is_dense.any():
        pairs = Pairs(sizes, first[is_dense], second[is_dense])
        shares = pairs.count(np.array(codes, dtype=np.uint16).T) / max(len(codes[0]), 1)
        surprise = -shares * np.log(np.where(shares > 0, shares, 1))
        joint[pairs.first, pairs.second] = pairs.total(surprise)
    for i, j in zip(first[~is_dense], second[~is_dense], strict=True):
        joint[i, j] = entropy(np.unique(codes[i] * sizes[j] + codes[j], return_counts=True)[1])
    information = np.maximum(alone[:, None] + alone - np.maximum(joint, joint.T), 0)
    varies = np.where(alone > 0, alone, np.nan)
    return np.where(alone > 0, np.minimum(information / varies[:, None], 1), np.nan)
