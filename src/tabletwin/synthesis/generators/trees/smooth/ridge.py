"""Ridge regression that chooses its own penalty."""

import numpy as np

from tabletwin.stats.compiling import kernel
from tabletwin.synthesis.generators.trees.smooth.design import Design

_PENALTIES = 10 ** np.arange(-2.0, 6.0, 0.5)


def fit_ridge(
    inputs: Design, wanted: np.ndarray, overfit_penalty: float
) -> tuple[np.ndarray, float, float]:
    """Return the weights with the intercept last, the error on new rows, and the weights' freedom.

    The penalty minimises generalised cross-validation, plus `overfit_penalty` times the freedom.
    """
    (means, products), count = inputs.moments(wanted), inputs.rows
    sizes, axes = _axes(products[:-1, :-1].astype(np.float32))
    sizes, loads = np.maximum(sizes, 0, dtype=float), products[-1, :-1] @ axes
    # Single precision leaves the smallest directions as noise.
    penalties = np.maximum(_PENALTIES, 1e-6 * sizes.max(initial=0))[:, None]
    weights = loads / (sizes + penalties)
    explained = (weights * (2 * loads - weights * sizes)).sum(axis=1)
    freedoms = 1 + (sizes / (sizes + penalties)).sum(axis=1)
    errors = np.maximum((products[-1, -1] - explained) / count, 1e-8)
    errors /= np.maximum(1 - freedoms / count, 0.01) ** 2
    best = int((np.log(errors) + 2 * overfit_penalty * freedoms / count).argmin())
    chosen = axes @ weights[best]
    line = np.append(chosen, means[-1] - means[:-1] @ chosen).astype(np.float32)
    return line, float(errors[best]) ** 0.5, float(freedoms[best])


@kernel()
def _axes(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NumPy's own works in double precision, which takes twice as long. SciPy's holds the GIL."""
    return np.linalg.eigh(products)
