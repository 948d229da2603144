"""The table's overall shape, as an autoencoder and PCA, fitted on real rows only, see it."""

import warnings
from collections.abc import Callable

import numpy as np

from tabletwin.auditing.charts import bars, density_map
from tabletwin.auditing.embedding import TOO_PLAIN, Embedding
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.judging import Size
from tabletwin.auditing.results import Area, Chart, CheckResult, Figure, Finding
from tabletwin.auditing.wording import listed, rows_of

TITLE = "Structure"
ABOUT = "Passes both tables through an autoencoder and PCA that have seen only real rows."
AREAS = (Area.FIDELITY,)

_MOVED = Size(0.1)
_HIDDEN, _WIDE_CODE, _STEPS, _BATCH = 32, 6, 240, 128
_BINS = 20

Encoder = Callable[[np.ndarray], np.ndarray]


def run(evidence: Evidence) -> CheckResult:
    from sklearn.decomposition import PCA

    rows = Embedding.of(evidence)
    if rows is None:
        return TOO_PLAIN
    seed = evidence.reference.seed % 2**32
    narrow, wide = evidence.shared("autoencoders", lambda: [_train(rows.fitted, size, seed) for size in (1, _WIDE_CODE)])
    bins = int(np.clip(len(rows.fresh) // 20, 2, _BINS))
    findings, figures, charts = [], list[Figure](), list[Chart]()
    views = {"autoencoder": ("Autoencoder's 1-D embedding", narrow), "component": ("First principal component", np.asarray)}
    for chart, (subject, encode) in views.items():
        cuts = np.quantile(encode(rows.fitted)[:, 0], np.arange(1, bins) / bins)
        fresh, synthetic = (
            np.bincount(np.searchsorted(cuts, encode(one)[:, 0]), minlength=bins) for one in (rows.fresh, rows.synthetic)
        )
        comparison = rows.compare(evidence, fresh, synthetic)
        figures += comparison.figures(subject)
        labels = tuple(str(place + 1) for place in range(bins))
        charts.append(bars(evidence, chart, f"{subject}, in bins of equal real share", labels, (fresh, synthetic), True))
        if not findings and (severity := _MOVED.judge(comparison.moved, comparison.p, len(views))):
            columns, total = rows.most_shifted(evidence), evidence.synthetic.rows
            moved = round(comparison.moved * total)
            text = (
                f"About {rows_of(moved, total)} are out of place along the table's main direction of variation; "
                f"look first at {listed(columns)}."
            )
            findings.append(Finding("changed-structure", Area.FIDELITY, severity, columns, moved, text, chart))
    plane = PCA(2, svd_solver="full").fit(wide(rows.fitted))
    places = (plane.transform(wide(one)) for one in (rows.fresh, rows.synthetic))
    charts.insert(0, density_map(evidence, "autoencoder-map", "Autoencoder's wide embedding, by PCA", *places))
    charts.insert(1, density_map(evidence, "pca-map", "PCA", rows.fresh[:, :2], rows.synthetic[:, :2]))
    note = f"Fitted on {len(rows.fitted):,} real rows, and applied to {len(rows.fresh):,} others of each table."
    return CheckResult(notes=(note,), findings=tuple(findings), figures=tuple(figures), charts=tuple(charts))


def _train(vectors: np.ndarray, code_size: int, seed: int) -> Encoder:
    """Train a network to give its input back through a narrow layer, and return its first half."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    network = MLPRegressor(
        hidden_layer_sizes=(_HIDDEN, code_size, _HIDDEN),
        activation="tanh",
        batch_size=min(_BATCH, len(vectors)),
        learning_rate_init=0.01,
        max_iter=max(_STEPS // -(-len(vectors) // _BATCH), 1),
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(vectors.astype(np.float32), vectors.astype(np.float32))
    weights, biases = network.coefs_, network.intercepts_
    return lambda rows: np.tanh(rows @ weights[0] + biases[0]) @ weights[1] + biases[1]
