"""Membership and repeats in sorted arrays of hashes, in less memory than `np.isin` takes."""

import numpy as np


def is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(keys), dtype=bool)
    return ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys


def is_repeated(ordered: np.ndarray) -> np.ndarray:
    same = ordered[1:] == ordered[:-1]
    return (np.append(same, False) | np.append(False, same))[: len(ordered)]
