"""Ridge regression that chooses its own penalty."""

import numpy as np

_PENALTIES = 10 ** np.arange(-2.0, 6.0, 0.5)


def fit_ridge(
    inputs: np.ndarray, wanted: np.ndarray, overfit_penalty: float
) -> tuple[np.ndarray, float, float]:
    """Return the weights with the intercept last, the error on new rows, and the weights' freedom.

    The penalty minimises generalised cross-validation, plus `overfit_penalty` times the freedom.
    """
    centre, count = inputs.mean(axis=0), len(inputs)
    centred, targets = inputs - centre, (wanted - wanted.mean()).astype(np.float32)
    sizes, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    sizes, loads = np.maximum(sizes, 0), axes.T @ (centred.T @ targets)
    # Single precision leaves the smallest directions as noise.
    penalties = np.maximum(_PENALTIES, 1e-6 * sizes.max(initial=0))[:, None]
    weights = loads / (sizes + penalties)
    explained = (weights * (2 * loads - weights * sizes)).sum(axis=1)
    freedoms = 1 + (sizes / (sizes + penalties)).sum(axis=1)
    errors = np.maximum((targets @ targets - explained) / count, 1e-8)
    errors /= np.maximum(1 - freedoms / count, 0.01) ** 2
    best = int((np.log(errors) + 2 * overfit_penalty * freedoms / count).argmin())
    chosen = axes @ weights[best]
    line = np.append(chosen, wanted.mean() - centre @ chosen).astype(np.float32)
    return line, float(errors[best]) ** 0.5, float(freedoms[best])
