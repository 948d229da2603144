"""The table's overall shape, as an autoencoder and PCA, fitted on real rows only, see it."""

from collections.abc import Callable

import numpy as np

from tabletwin.auditing.charts import bars, density_map
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.embedding import TOO_PLAIN, Embedding, principal
from tabletwin.auditing.results import Area, Chart, CheckResult, Figure, Finding
from tabletwin.auditing.thresholds import Threshold
from tabletwin.auditing.wording import rows_of
from tabletwin.stats.autoencoder import Autoencoder
from tabletwin.wording import listed

TITLE = "Structure"
ABOUT = "Passes both tables through an autoencoder and PCA that have seen only real rows."
AREAS = (Area.FIDELITY,)

_MOVED = Threshold(0.1)
_WIDE_CODE, _BINS = 6, 20


def run(evidence: Evidence) -> CheckResult:
    rows = Embedding.of(evidence)
    if rows is None:
        return TOO_PLAIN
    rng = evidence.rng("autoencoders")
    narrow, wide = evidence.shared(
        "autoencoders",
        lambda: [Autoencoder.train(rows.fitted, size, rng).encode for size in (1, _WIDE_CODE)],
    )
    bins = int(np.clip(len(rows.fresh) // 20, 2, _BINS))
    findings, figures, charts = list[Finding](), list[Figure](), list[Chart]()
    views: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
        "autoencoder": ("Autoencoder's 1-D embedding", narrow),
        "component": ("First principal component", lambda vectors: vectors),
    }
    for chart, (subject, encode) in views.items():
        cuts = np.quantile(encode(rows.fitted)[:, 0], np.arange(1, bins) / bins)
        fresh, synthetic = (
            np.searchsorted(cuts, encode(one)[:, 0]) for one in (rows.fresh, rows.synthetic)
        )
        comparison = rows.compare(evidence, (fresh, synthetic), bins)
        figures += comparison.figures(subject)
        labels = tuple(str(place + 1) for place in range(bins))
        charts.append(
            bars(
                chart,
                f"{subject}, in bins of equal real share",
                labels,
                (fresh, synthetic),
                rows.halves.people,
                True,
            )
        )
        if not findings and (severity := _MOVED.judge(comparison.moved, comparison.p, len(views))):
            columns, total = rows.most_shifted(evidence), evidence.synthetic.rows
            moved = round(comparison.moved * total)
            text = (
                f"About {rows_of(moved, total)} are out of place along the table's main direction "
                f"of variation; look first at {listed(columns)}."
            )
            findings.append(
                Finding("changed-structure", Area.FIDELITY, severity, columns, moved, text, chart)
            )
    _, fresh, synthetic = principal(2, *map(wide, (rows.fitted, rows.fresh, rows.synthetic)))
    title, people = "Autoencoder's wide embedding, by PCA", rows.halves.people
    charts[:0] = [
        density_map("autoencoder-map", title, (fresh, synthetic), people),
        density_map("pca-map", "PCA", (rows.fresh[:, :2], rows.synthetic[:, :2]), people),
    ]
    note = (
        f"Fitted on {len(rows.fitted):,} real rows, and applied to {len(rows.fresh):,} others of "
        "each table."
    )
    return CheckResult(
        notes=(note,), findings=tuple(findings), figures=tuple(figures), charts=tuple(charts)
    )
