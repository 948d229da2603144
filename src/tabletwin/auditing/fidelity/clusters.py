"""Whether k-means finds the same groups in both tables, with the same shares of the rows."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from tabletwin.auditing.charts import bars
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.embedding import TOO_PLAIN, Embedding
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Lines, Sheet
from tabletwin.auditing.thresholds import Threshold
from tabletwin.auditing.wording import rows_of
from tabletwin.wording import listed

TITLE = "Clusters"
ABOUT = (
    "Runs k-means on both tables, and compares the elbows, the centres and the clusters' shares."
)
AREAS = (Area.FIDELITY,)

_MOVED = Threshold(0.08)
_MOST_CLUSTERS, _ROWS, _ROUNDS, _TRIES = 8, 1500, 15, 30


def run(evidence: Evidence) -> CheckResult:
    rows = Embedding.of(evidence)
    if rows is None:
        return TOO_PLAIN
    seed = evidence.reference.seed
    real_curve, real_centres = evidence.shared("clusters", lambda: _curve(rows.fitted, seed))
    curve, _ = _curve(rows.synthetic, seed)
    count = elbow(real_curve)
    centres = real_centres[count - 1]
    cells = vq(rows.fresh, centres)[0], vq(rows.synthetic, centres)[0]
    comparison = rows.compare(evidence, cells, count)
    radius = np.sqrt(real_curve[0])
    apart, usual = (
        _matched(centres, _k_means(one, centres)) / radius for one in (rows.synthetic, rows.fresh)
    )
    findings = []
    if severity := _MOVED.judge(comparison.moved, comparison.p):
        columns, total = rows.most_shifted(evidence), evidence.synthetic.rows
        moved = round(comparison.moved * total)
        text = (
            f"The real table's {count} clusters get other shares of the rows, by about "
            f"{rows_of(moved, total)}; look first at {listed(columns)}."
        )
        findings.append(
            Finding("cluster-shares", Area.FIDELITY, severity, columns, moved, text, "shares")
        )
    labels = tuple(f"cluster {place + 1}" for place in range(count))
    figures = (
        Figure(
            "Clusters at the elbow", elbow(curve), count, "where more clusters stop helping much"
        ),
        Figure(
            "Distance between matched centres",
            apart.mean(),
            usual.mean(),
            "as a share of the real rows' spread",
        ),
        *comparison.figures("Cluster shares"),
    )
    series = {
        "real": tuple((real_curve / real_curve[0]).tolist()),
        "synthetic": tuple((curve / real_curve[0]).tolist()),
    }
    marks = {"real": float(count), "synthetic": float(elbow(curve))}
    sizes = tuple(range(1, _MOST_CLUSTERS + 1))
    return CheckResult(
        notes=(f"Clustered {min(len(rows.synthetic), _ROWS):,} rows of each table.",),
        findings=tuple(findings),
        figures=figures,
        sheets=(
            Sheet(
                "Matched centres",
                ("cluster", "distance", "of a fresh sample"),
                tuple(zip(labels, apart, usual, strict=True)),
            ),
        ),
        charts=(
            Lines("elbow", "Elbow curves", sizes, series, "clusters", "variance left", marks),
            bars(
                "shares",
                "Shares of the real table's clusters",
                labels,
                cells,
                rows.halves.people,
                False,
            ),
        ),
    )


def elbow(curve: np.ndarray) -> int:
    """Return how many clusters, at least 2, put the curve farthest below its chord."""
    below = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return int(below[1:].argmax()) + 2


def _curve(vectors: np.ndarray, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the variance that 1, 2, ... clusters leave, and their centres."""
    vectors = vectors[:_ROWS]
    rng = np.random.default_rng(seed)
    centres = [vectors.mean(0, keepdims=True)]
    while len(centres) < _MOST_CLUSTERS:
        # Each model starts from the last one's centres, and the one of some rows that helps most.
        left, tried = (
            vq(vectors, centres[-1])[1] ** 2,
            vectors[rng.integers(len(vectors), size=_TRIES)],
        )
        costs = np.minimum(cdist(tried, vectors, "sqeuclidean"), left).sum(1)
        centres.append(_k_means(vectors, np.vstack([centres[-1], tried[costs.argmin()]])))
    return np.array([np.mean(vq(vectors, one)[1] ** 2) for one in centres]), centres


def _k_means(vectors: np.ndarray, start: np.ndarray) -> np.ndarray:
    # An empty cluster keeps its centre, which is what is wanted.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return kmeans2(vectors[:_ROWS], start.copy(), _ROUNDS, minit="matrix", check_finite=False)[
            0
        ]


def _matched(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    distances = cdist(ours, theirs)
    return distances[linear_sum_assignment(distances)]
