"""The table's overall shape, as an autoencoder and PCA, fitted on real rows only, see it."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from tabletwin.auditing.charts import bars, density_map, widest_gap
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.embedding import Embedding, principal_components
from tabletwin.auditing.results import Area, Output
from tabletwin.auditing.thresholds import CHANGED_STRUCTURE
from tabletwin.auditing.wording import rows_of
from tabletwin.wording import listed

TITLE = "Structure"
ABOUT = "Passes both tables through an autoencoder and PCA that have seen only real rows."
AREAS = (Area.FIDELITY,)

_WIDE_CODE, _BINS = 6, 20
_HIDDEN, _STEPS, _BATCH, _RATE = 32, 400, 128, 0.01
# How fast Adam forgets the gradients, and their squares.
_FAST, _SLOW = 0.9, 0.999


def run(evidence: Evidence) -> Output:
    rows, rng = Embedding.of(evidence), evidence.rng("autoencoders")
    tables, people = (rows.fitted, rows.fresh, rows.synthetic), rows.split.people
    narrow, wide = evidence.shared(
        "autoencoders", lambda: [train_encoder(rows.fitted, size, rng) for size in (1, _WIDE_CODE)]
    )
    _, fresh, synthetic = principal_components(2, *map(wide, tables))
    title = "Autoencoder's wide embedding, by PCA"
    yield density_map("autoencoder-map", title, (fresh, synthetic), people)
    yield density_map("pca-map", "PCA", (rows.fresh[:, :2], rows.synthetic[:, :2]), people)

    bins = int(np.clip(len(rows.fresh) // 20, 2, _BINS))
    labels, findings = [str(cell + 1) for cell in range(bins)], []
    axes = {
        "autoencoder": ("Autoencoder's 1-D embedding", [narrow(one)[:, 0] for one in tables]),
        "component": ("First principal component", [one[:, 0] for one in tables]),
    }
    for key, (subject, (fitted, fresh, synthetic)) in axes.items():
        cuts = np.quantile(fitted, np.arange(1, bins) / bins)
        cells = np.searchsorted(cuts, fresh), np.searchsorted(cuts, synthetic)
        distances = rows.compare(evidence, cells, bins)
        yield from distances.figures(key, subject)
        chart = bars(key, f"{subject}, in bins of equal real share", labels, cells, people, True)
        yield chart
        if severity := CHANGED_STRUCTURE.severity(distances.excess, distances.p, len(axes)):
            total = evidence.synthetic.rows
            count = round(distances.excess * total)
            text = (
                f"Along its main direction of variation, the table differs by about "
                f"{rows_of(count, total)} in total variation; look first at {listed(rows.shifted)}."
            )
            about = rows.shifted, count, text, key, widest_gap(chart)
            findings.append(CHANGED_STRUCTURE.finding(severity, *about))
    yield from findings[:1]
    yield (
        f"Fitted on {len(rows.fitted):,} real rows, and applied to {len(rows.fresh):,} others of "
        "each table."
    )


def train_encoder(
    rows: np.ndarray, code_size: int, rng: np.random.Generator
) -> Callable[[np.ndarray], np.ndarray]:
    """Train an autoencoder by Adam, and return its first half."""
    sizes = rows.shape[1], _HIDDEN, code_size, _HIDDEN, rows.shape[1]
    # Each layer's last row holds its biases.
    layers = [rng.uniform(-1, 1, (a + 1, b)) * np.sqrt(6 / (a + b)) for a, b in pairwise(sizes)]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for step, batch in enumerate(rng.integers(len(rows), size=(_STEPS, _BATCH)), 1):
        inputs = [rows[batch]]
        for layer in layers[:-1]:
            inputs.append(np.tanh(_affine(inputs[-1], layer)))
        error = (_affine(inputs[-1], layers[-1]) - inputs[0]) / _BATCH
        rate = _RATE * np.sqrt(1 - _SLOW**step) / (1 - _FAST**step)
        for k in reversed(range(len(layers))):
            gradient = np.vstack([inputs[k].T @ error, error.sum(0)])
            error = error @ layers[k][:-1].T * (1 - inputs[k] ** 2)
            means[k] += (1 - _FAST) * (gradient - means[k])
            squares[k] += (1 - _SLOW) * (gradient**2 - squares[k])
            layers[k] -= rate * means[k] / (np.sqrt(squares[k]) + 1e-8)
    # The code is taken before its tanh, which would squeeze distant rows together.
    return lambda values: _affine(np.tanh(_affine(values, layers[0])), layers[1])


def _affine(values: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return values @ layer[:-1] + layer[-1]
