"""Whether children resemble their parent, and each other, as the real ones do."""

import numpy as np

from tabletwin.auditing.linked.evidence import ChildRows, LinkedEvidence
from tabletwin.auditing.linked.strengths import (
    Associations,
    Comparison,
    Score,
    standard_scores,
)
from tabletwin.auditing.results import Area, NotApplicable, Output
from tabletwin.auditing.thresholds import WRONG_PARENTS
from tabletwin.stats.associations import centre, standardised
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.keys import Link

TITLE = "Children and their parents"
ABOUT = "Compares how each table's rows go with their parent, and with that parent's other rows."
AREAS = (Area.FIDELITY,)

_MOST_PAIRS = 100
_VERDICT = "as if rows were given to the wrong parents; do not study them together."


def run(evidence: LinkedEvidence) -> Output:
    is_compared = False
    for number, (name, link) in enumerate(evidence.child_tables()):
        scores = Score.of_columns(evidence.real[name], evidence.columns(name))
        rows, parent = evidence.rows_named(name), evidence.parent_named(link)
        for key, what, compare in (
            (f"parent-{number}", f"how {rows} go with their {parent}", _with_parent),
            (f"siblings-{number}", f"how alike the {rows} of one {parent} are", _with_siblings),
        ):
            if comparison := compare(evidence, name, link, scores):
                is_compared, count = True, evidence.synthetic[name].rows
                yield from comparison.report(WRONG_PARENTS, key, what, _VERDICT, count)
    if not is_compared:
        raise NotApplicable("No real rows go clearly with their parent, or with each other.")


def _with_parent(
    evidence: LinkedEvidence, name: str, link: Link, scores: list[Score]
) -> Comparison | None:
    """Correlate each parent's columns with the number and the means of its children."""
    above = Score.of_columns(evidence.real[link.parent], evidence.columns(link.parent))
    if not above:
        return None

    def by_parent(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
        children, parent = evidence.child_rows(dataset, name), dataset[link.parent].frame
        means = np.full((parent.height, len(scores) + 1), np.nan)
        means[:, -1] = np.log1p(np.bincount(children.parents, minlength=parent.height))
        if len(children):
            sums = np.add.reduceat(standard_scores(children.frame, scores), children.starts)
            means[children.parents[children.starts], :-1] = sums / children.sizes[:, None]
        return standardised(centre(means)[0]), standard_scores(parent, above)

    datasets = evidence.real, evidence.synthetic
    sides = [by_parent(one) for one in datasets]
    strengths = np.abs(sides[0][0].T @ sides[0][1])
    strongest = np.argsort(-strengths, axis=None, kind="stable")[:_MOST_PAIRS]
    ours, theirs = np.unravel_index(strongest, strengths.shape)
    real, synthetic = (
        Associations(means[:, ours] * parents[:, theirs], dataset[link.parent].people())
        for (means, parents), dataset in zip(sides, datasets, strict=True)
    )
    count = evidence.count_named(name)
    columns = [*(evidence.named(name, one.column) for one in scores), count]
    own = [*map(Score.label, scores, columns), count]
    other = [one.label(evidence.named(link.parent, one.column)) for one in above]
    labels = [f"{own[i]}, with {other[j]}" for i, j in zip(ours, theirs, strict=True)]
    return Comparison.of(real, synthetic, [columns[i] for i in ours], labels)


def _with_siblings(
    evidence: LinkedEvidence, name: str, link: Link, scores: list[Score]
) -> Comparison | None:
    def likeness(children: ChildRows) -> Associations:
        products = mean_products(standard_scores(children.frame, scores), children)
        has_pairs = children.sizes > 1
        return Associations(products[has_pairs], children.people[children.starts][has_pairs])

    sides = (evidence.child_rows(one, name) for one in (evidence.real, evidence.synthetic))
    real, synthetic = map(likeness, sides)
    columns = [evidence.named(name, one.column) for one in scores]
    return Comparison.of(real, synthetic, columns, list(map(Score.label, scores, columns)))


def mean_products(values: np.ndarray, children: ChildRows) -> np.ndarray:
    """Return, for each parent, the mean product over all pairs of its rows."""
    if not len(children):
        return values
    sums, squares = (np.add.reduceat(one, children.starts) for one in (values, values**2))
    return (sums**2 - squares) / np.maximum(children.sizes * (children.sizes - 1), 1)[:, None]
