"""A t-SNE picture of both tables, embedded together so that the two panels compare."""

import numpy as np

from tabletwin import progress
from tabletwin.auditing.charts import density_map
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.fidelity.embedding import Embedding
from tabletwin.auditing.results import Area, Output

TITLE = "t-SNE"
ABOUT = "Draws both tables in one t-SNE embedding. It is a picture, and decides no verdict."
AREAS: tuple[Area, ...] = ()

_ROWS = 1500


def run(evidence: Evidence) -> Output:
    from sklearn.manifold import TSNE

    rows = Embedding.of(evidence)
    both = np.vstack([rows.fresh[:_ROWS], rows.synthetic[:_ROWS]])
    seed = evidence.reference.seed % 2**32
    model = TSNE(perplexity=min(30, len(both) / 4), max_iter=500, random_state=seed)
    with progress.task("Embedding with t-SNE"):
        points = model.fit_transform(both).astype(float)
    (fresh, synthetic), (ours, theirs) = np.split(points, 2), rows.split.people
    yield density_map("tsne", TITLE, (fresh, synthetic), (ours[:_ROWS], theirs[:_ROWS]))
    yield f"Used {len(both) // 2:,} rows of each table."
