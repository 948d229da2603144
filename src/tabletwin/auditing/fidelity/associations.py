"""How columns go together: the association matrices, and tables of pairs and triples."""

from collections import Counter

import numpy as np

from tabletwin.auditing.charts import grid_of, pair_plot
from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.evidence.views import MOST_PAIRS
from tabletwin.auditing.fidelity.contingency import PairDifferences
from tabletwin.auditing.results import (
    Area,
    CheckResult,
    Figure,
    Finding,
    Heatmaps,
    Severity,
    Sheet,
    Status,
)
from tabletwin.auditing.thresholds import Threshold, condensed
from tabletwin.auditing.wording import rows_of
from tabletwin.stats import associations
from tabletwin.stats.divergences import total_variation
from tabletwin.wording import listed

TITLE = "Associations"
ABOUT = "Compares how each pair of columns, and a sample of triples, go together."
AREAS = (Area.FIDELITY,)

_MOVED = Threshold(0.04, 0.15)
_TRIPLES = 40
_MOST_DRAWN, _MOST_LISTED = 40, 30
_PAIR_TYPES = (
    "two numbers (Pearson)",
    "a number and a label (correlation ratio)",
    "two labels (Theil's U)",
)


def run(evidence: Evidence) -> CheckResult:
    reference, names = evidence.reference, evidence.encoding.names
    if len(names) < 2:
        return CheckResult(Status.NOT_APPLICABLE, ("There is only one column.",))
    real, synthetic = reference.associations, reference.associations_of(evidence.synthetic)
    resamples = _resamples(evidence)
    noise = np.subtract(
        *(
            associations.matrix(
                evidence.real.protected.take(rows).values, evidence.real.protected.is_categorical
            )
            for rows in resamples
        )
    )
    links = PairDifferences.of(evidence)
    findings = condensed(_findings(evidence, links))
    plotted = [int(one.chart.removeprefix("pair-")) for one in findings if one.chart]
    is_categorical = evidence.real.encoded.is_categorical.astype(int)
    types = np.where(np.eye(len(names), dtype=bool), -1, is_categorical[:, None] + is_categorical)
    # A link with a column that has become constant is lost, not undefined.
    difference = np.nan_to_num(synthetic) - real
    figures = [
        Figure(
            f"Mean change between {kind}",
            _mean(difference[types == code]),
            _mean(noise[types == code]),
            "0 is identical",
        )
        for code, kind in enumerate(_PAIR_TYPES)
        if (types == code).any()
    ]
    figures.append(
        Figure(
            "Total variation of pairs",
            links.distance.mean(),
            links.noise.mean(),
            "mean over pairs",
            is_share=True,
        )
    )
    if len(names) > 2:
        figures.append(_triples(evidence, resamples))
    return CheckResult(
        notes=_notes(evidence),
        findings=findings,
        figures=tuple(figures),
        sheets=(_sheet(evidence, links, real, synthetic),),
        charts=(
            _matrices(names, real, synthetic),
            *(pair_plot(evidence, pair) for pair in plotted),
        ),
    )


def _notes(evidence: Evidence) -> tuple[str, ...]:
    reference, names, notes = evidence.reference, evidence.encoding.names, []
    if flat := [
        name
        for name, own in zip(names, reference.associations.diagonal(), strict=True)
        if np.isnan(own)
    ]:
        notes.append(
            f"Associations are not applicable to constant or empty columns: {listed(flat)}."
        )
    if max(evidence.real.rows, evidence.synthetic.rows) > reference.association_rows:
        notes.append(
            f"The matrices and triples use {reference.association_rows:,} rows of each table."
        )
    if len(names) * (len(names) - 1) > 2 * MOST_PAIRS:
        notes.append(f"Tables were counted for the {MOST_PAIRS:,} most closely tied pairs.")
    return tuple(notes)


def _mean(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(np.abs(defined).mean()) if len(defined) else np.nan


def _resamples(evidence: Evidence) -> list[np.ndarray]:
    """Draw real rows twice, as many as each table is worth."""
    rng, most = evidence.rng("resamples"), evidence.reference.association_rows
    sizes = (min(round(view.effective), most) for view in (evidence.real, evidence.synthetic))
    return [np.sort(rng.integers(len(evidence.real), size=size)) for size in sizes]


def _triples(evidence: Evidence, resamples: list[np.ndarray]) -> Figure:
    rng, sizes = evidence.rng("triples"), evidence.encoding.coarse.sizes
    real, synthetic = evidence.real, evidence.synthetic
    samples = [
        view.cells[view.sample(evidence.reference.association_rows, rng)]
        for view in (real, synthetic)
    ]
    samples = [
        np.asfortranarray(one) for one in (*samples, *(real.cells[rows] for rows in resamples))
    ]
    distances = []
    for _ in range(_TRIPLES):
        a, b, c = rng.choice(len(sizes), 3, replace=False)
        keys = ((one[:, a] * sizes[b] + one[:, b]) * sizes[c] + one[:, c] for one in samples)
        counts = [np.bincount(key, minlength=sizes[[a, b, c]].prod()) for key in keys]
        distances.append((total_variation(*counts[:2]), total_variation(*counts[2:])))
    value, usual = np.mean(distances, axis=0)
    return Figure(
        "Total variation of triples", value, usual, f"mean over {_TRIPLES} triples", is_share=True
    )


def _findings(evidence: Evidence, links: PairDifferences) -> list[Finding]:
    """Blame the column with the most changed links, then the next, until none is left."""
    pairs, names, total = evidence.reference.pairs, evidence.encoding.names, evidence.synthetic.rows
    tests = len(names) * (len(names) - 1) // 2
    severities: dict[int, Severity] = {}
    for pair in np.argsort(-links.moved, kind="stable")[: np.sum(links.moved >= _MOVED.warn)]:
        if severity := _MOVED.judge(links.moved[pair], links.p[pair], tests):
            severities[int(pair)] = severity
    ends = {pair: (int(pairs.first[pair]), int(pairs.second[pair])) for pair in severities}
    findings = []
    while ends:
        hub = Counter(end for both in ends.values() for end in both).most_common(1)[0][0]
        own = [pair for pair, both in ends.items() if hub in both]
        others = [names[sum(ends.pop(pair)) - hub] for pair in own]
        worst, rows = own[0], round(links.moved[own[0]] * total)
        strength = links.strength[worst]
        change = "not as it is"
        if not 0.8 < strength < 1.25:
            change = "weaker than" if strength < 1 else "stronger than"
        also = f" (it has changed with {listed(others[1:])} too)" if others[1:] else ""
        text = (
            f"The link of {names[hub]} with {others[0]} is {change} in the real table{also}, "
            f"which misplaces about {rows_of(rows, total)}; do not study these together, or refit "
            "the generator."
        )
        findings.append(
            Finding(
                "changed-link",
                Area.FIDELITY,
                severities[worst],
                (names[hub], *others),
                rows,
                text,
                f"pair-{worst}",
            )
        )
    return findings


def _sheet(
    evidence: Evidence, links: PairDifferences, real: np.ndarray, synthetic: np.ndarray
) -> Sheet:
    pairs, names = evidence.reference.pairs, evidence.encoding.names
    rows = []
    for pair in np.argsort(-links.moved, kind="stable")[:_MOST_LISTED]:
        i, j = pairs.first[pair], pairs.second[pair]
        rows.append(
            (
                names[i],
                names[j],
                real[i, j],
                synthetic[i, j],
                links.distance[pair],
                links.noise[pair],
            )
        )
    header = ("column", "with", "real", "synthetic", "total variation", "of a fresh sample")
    return Sheet("The links that changed most", header, tuple(rows))


def _matrices(names: list[str], real: np.ndarray, synthetic: np.ndarray) -> Heatmaps:
    difference = synthetic - real
    changed = np.nan_to_num(np.abs(difference)).max(1)
    drawn = np.sort(np.argsort(-changed, kind="stable")[:_MOST_DRAWN])
    labels = tuple(names[j] for j in drawn)
    matrices = {"real": real, "synthetic": synthetic, "difference": difference}
    panels = {name: grid_of(one[np.ix_(drawn, drawn)].round(3)) for name, one in matrices.items()}
    title = "Associations" + f" of the {_MOST_DRAWN} columns that changed most" * (
        len(drawn) < len(names)
    )
    return Heatmaps("matrices", title, labels, labels, panels, scale="signed")
