"""Near copies, and whether synthetic rows lie nearer to training rows than to held-out ones."""

import numpy as np

from tabletwin.auditing.evidence import Evidence, design_effect
from tabletwin.auditing.privacy.controls import training_share
from tabletwin.auditing.privacy.near_copies import NearCopies, NearestRows, find_near_copies
from tabletwin.auditing.privacy.search import NEIGHBOURS, SearchResult
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Lines
from tabletwin.auditing.thresholds import Threshold
from tabletwin.auditing.wording import percent, rows_of
from tabletwin.stats.significance import Z95, normal_above

TITLE = "Nearest rows"
ABOUT = (
    "Finds the real rows nearest to synthetic ones, and compares with how near fresh real rows "
    "come."
)
AREAS = (Area.PRIVACY,)

_CLOSER = Threshold(0.55, 0.65)
_CURVE = np.linspace(0, 1, 21)


def run(evidence: Evidence) -> CheckResult:
    around, names = NearestRows.of(evidence), tuple(evidence.encoding.names)
    near, total = find_near_copies(evidence, around), evidence.synthetic.rows
    findings = [_near_finding(evidence, near)] if near.severity else []
    ratios, fresh_ratios = _ratios(around.synthetic), _ratios(around.fresh)
    distances = (
        float(np.median(one.near.nearest)) / len(names) for one in (around.synthetic, around.fresh)
    )
    figures = [
        Figure(
            "Near copies",
            near.rate.share,
            near.chance.share,
            "far nearer to one real row than to others",
            is_share=True,
        ),
        Figure(
            "Distance to the nearest real row",
            next(distances),
            next(distances),
            "median; 0 is a copy",
        ),
        Figure(
            "Nearest over second-nearest distance",
            np.median(ratios),
            np.median(fresh_ratios),
            "median; 0 is a copy",
        ),
    ]
    notes = [
        f"Searched all {evidence.real.rows:,} real rows for {len(around.rows):,} synthetic ones."
    ]
    if around.held_out:
        share, error = _closer(evidence, around, around.held_out)
        interval = max(share - Z95 * error, 0.0), min(share + Z95 * error, 1.0)
        figures.insert(
            0,
            Figure(
                "Nearer to a training row",
                share,
                0.5,
                "than to a held-out row, at equal sizes",
                interval,
                True,
            ),
        )
        if severity := _CLOSER.judge(share, normal_above(share - 0.5, error)):
            rows = round((2 * share - 1) * total)
            text = (
                f"{percent(share)} of the rows are nearer to a training row than to a held-out "
                f"one (50% is ideal), as if {rows_of(rows, total)} were memorised; refit the "
                "generator with less capacity before sharing."
            )
            findings.append(
                Finding("memorised-rows", Area.PRIVACY, severity, names, rows, text, "ratios")
            )
    else:
        notes.append(
            "Without a holdout, it cannot be known whether the rows lean towards the training rows."
        )
    series = {
        name: tuple(np.round((one[:, None] <= _CURVE).mean(0), 4).tolist())
        for name, one in (("real", fresh_ratios), ("synthetic", ratios))
    }
    chart = Lines(
        "ratios",
        "How sharply rows point at one real row",
        tuple(_CURVE.round(2).tolist()),
        series,
        "nearest over second-nearest distance",
        "share of rows at or below",
    )
    return CheckResult(
        notes=tuple(notes), findings=tuple(findings), figures=tuple(figures), charts=(chart,)
    )


def _ratios(found: SearchResult) -> np.ndarray:
    first, second = found.near.distances[:, :2].astype(float).T
    return np.where(first < second, first / second, 1.0)


def _near_finding(evidence: Evidence, near: NearCopies) -> Finding:
    assert near.severity
    total = evidence.synthetic.rows
    rows = round(near.rate.beyond(near.chance) * total)
    how = (
        "equal a real row in all columns but one"
        if near.ratio is None
        else "are slightly altered copies of real rows"
    )
    text = (
        f"About {rows_of(rows, total)} {how}, beyond the {percent(near.chance.share)} that chance "
        "gives; do not share this table, and drop them with `tabletwin clean` or refit the "
        "generator."
    )
    return Finding(
        "near-copies",
        Area.PRIVACY,
        near.severity,
        tuple(evidence.encoding.names),
        rows,
        text,
        "ratios",
    )


def _closer(evidence: Evidence, around: NearestRows, held_out: SearchResult) -> tuple[float, float]:
    """Return the share nearer to a training row, as if at equal sizes, and its error."""
    ours, theirs = around.synthetic.near, held_out.near
    best = np.minimum(ours.nearest, theirs.nearest)[:, None] + 1e-6
    training, held = (ours.distances <= best).sum(1), (theirs.distances <= best).sum(1)
    chance = training_share(evidence)
    # Ties are shared out. Where there may be more than were listed, they say nothing.
    credit = np.where(training + held < NEIGHBOURS, training / (training + held), chance)
    nearest = np.where(training > 0, ours.rows[:, 0], theirs.rows[:, 0])
    # Queries with the same nearest row, or of the same person, win or lose together.
    clumps = design_effect(nearest) + design_effect(evidence.synthetic.people[around.rows]) - 1
    error = np.sqrt(chance * (1 - chance) * clumps / len(credit))
    share = 0.5 + (credit.mean() - chance) / (1 - chance) / 2
    return max(float(share), 0.0), float(error / (1 - chance) / 2)
