"""A t-SNE picture of both tables, embedded together so that the two panels compare."""

import numpy as np

from tabletwin import progress
from tabletwin.auditing.charts import density_map
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.embedding import TOO_PLAIN, Embedding
from tabletwin.auditing.results import Area, CheckResult

TITLE = "t-SNE"
ABOUT = "Draws both tables in one t-SNE embedding. It is a picture, and decides no verdict."
AREAS: tuple[Area, ...] = ()

_ROWS = 1500


def run(evidence: Evidence) -> CheckResult:
    from sklearn.manifold import TSNE

    rows = Embedding.of(evidence)
    if rows is None:
        return TOO_PLAIN
    both = np.vstack([rows.fresh[:_ROWS], rows.synthetic[:_ROWS]])
    model = TSNE(
        perplexity=min(30, len(both) / 4),
        max_iter=500,
        random_state=evidence.reference.seed % 2**32,
    )
    with progress.task("Embedding with t-SNE"):
        places = model.fit_transform(both).astype(float)
    (fresh, synthetic), (ours, theirs) = np.split(places, 2), rows.halves.people
    chart = density_map("tsne", TITLE, (fresh, synthetic), (ours[:_ROWS], theirs[:_ROWS]))
    return CheckResult(notes=(f"Used {len(both) // 2:,} rows of each table.",), charts=(chart,))
