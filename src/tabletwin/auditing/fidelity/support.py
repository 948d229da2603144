"""Whether synthetic rows lie among real ones (precision), and reach all of them (recall)."""

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.fidelity.split_sample import SplitSample
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Status
from tabletwin.auditing.thresholds import Threshold
from tabletwin.auditing.wording import percent, rows_of
from tabletwin.stats.divergences import total_variation
from tabletwin.stats.neighbours import Index
from tabletwin.stats.significance import Rate, normal_above
from tabletwin.wording import listed

TITLE = "Precision and recall"
ABOUT = (
    "Checks that synthetic rows lie among real ones, reach every kind of real row, and do not "
    "repeat."
)
AREAS = (Area.FIDELITY,)

_ROWS, _NEIGHBOURS = 3000, 5
_SHORTFALL = Threshold(0.08, 0.25)
_REPEATED = Threshold(0.05, 0.4)
# Neighbouring rows are covered or missed together.
_CLUMPING = 3.0


def run(evidence: Evidence) -> CheckResult:
    halves = SplitSample.draw(
        evidence, min(_ROWS, max(200_000 // len(evidence.encoding.features), 300))
    )
    if halves.are_too_small:
        return CheckResult(
            Status.NOT_APPLICABLE, ("There are too few rows to have neighbourhoods.",)
        )
    real, total = evidence.real, evidence.synthetic.rows
    base, people = real.points[halves.fitted], real.people[halves.fitted]
    index = Index(base, people)
    # Reach as far as it takes to find five rows of a sample of the compared size.
    count = int(np.clip(round(_NEIGHBOURS * len(base) / len(halves.fresh)), _NEIGHBOURS, 50))
    reach = index.search(base, count, people).distances[:, -1]

    def measure(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near = index.search(points, _NEIGHBOURS)
        return (near.distances <= reach[near.rows]).any(1), Index(points).search(
            base, 1
        ).nearest <= reach

    inside, covered = measure(evidence.synthetic.points[halves.synthetic])
    usual_inside, usual_covered = measure(real.points[halves.fresh])
    findings = []
    design_effect = _CLUMPING * max(halves.design_effects)
    if severity := _SHORTFALL.judge(*_shortfall(covered, usual_covered, design_effect), tests=2):
        columns = _marking(evidence, real.cells[halves.fitted], covered)
        rows = round((usual_covered.mean() - covered.mean()) * real.rows)
        text = (
            f"About {rows_of(rows, real.rows)} of the real table have no synthetic row near them "
            f"that a fresh sample would, and stand out by {listed(columns)}; the generator has "
            "collapsed onto part of the data, so refit it."
        )
        findings.append(Finding("mode-collapse", Area.FIDELITY, severity, columns, rows, text))
    if severity := _SHORTFALL.judge(*_shortfall(inside, usual_inside, design_effect), tests=2):
        columns = _marking(evidence, evidence.synthetic.cells[halves.synthetic], inside)
        rows = round((usual_inside.mean() - inside.mean()) * total)
        text = (
            f"About {rows_of(rows, total)} lie far from every real row, and stand out by "
            f"{listed(columns)}; refit the generator."
        )
        findings.append(Finding("stray-rows", Area.FIDELITY, severity, columns, rows, text))
    repeats, usual = (_repeats(evidence, view) for view in (evidence.synthetic, real))
    if repeats.share > 2 * usual.share and (
        severity := _REPEATED.judge(repeats.beyond(usual), repeats.above(usual))
    ):
        rows = round(repeats.share * total)
        text = (
            f"About {rows_of(rows, total)} repeat another synthetic row in every column, against "
            f"{percent(usual.share)} of real rows; the table holds less than its length suggests, "
            "so refit the generator."
        )
        findings.append(
            Finding(
                "repeated-rows", Area.FIDELITY, severity, tuple(evidence.encoding.names), rows, text
            )
        )
    figures = (
        Figure(
            "Precision",
            inside.mean(),
            usual_inside.mean(),
            "synthetic rows that lie among real ones",
            is_share=True,
        ),
        Figure(
            "Recall",
            covered.mean(),
            usual_covered.mean(),
            "real rows with a synthetic one nearby",
            is_share=True,
        ),
        Figure(
            "Repeated rows",
            repeats.share,
            usual.share,
            "equal to an earlier row of their own table",
            is_share=True,
        ),
    )
    return CheckResult(
        notes=(f"Used {len(halves.fresh):,} rows of each table.",),
        findings=tuple(findings),
        figures=figures,
    )


def _shortfall(found: np.ndarray, usual: np.ndarray, design_effect: float) -> tuple[float, float]:
    rates = [Rate(one.sum(), len(one), design_effect) for one in (found, usual)]
    shortfall = rates[1].share - rates[0].share
    return shortfall, normal_above(shortfall, np.sqrt(sum(rate.variance for rate in rates)))


def _marking(evidence: Evidence, cells: np.ndarray, is_fine: np.ndarray) -> tuple[str, ...]:
    """Return the columns in which the rows at fault differ most from the others."""
    apart = np.array(
        [
            total_variation(
                *(np.bincount(column[rows], minlength=size) for rows in (is_fine, ~is_fine))
            )
            for column, size in zip(cells.T, evidence.encoding.coarse.sizes, strict=True)
        ]
    )
    order = np.argsort(-apart, kind="stable")[:3]
    return tuple(evidence.encoding.names[j] for j in order if apart[j] >= 0.6 * apart.max())


def _repeats(evidence: Evidence, view: TableView) -> Rate:
    """Longer tables repeat themselves more, so both are cut to the length of the shorter."""
    rows = view.sample(min(len(evidence.real), len(evidence.synthetic)), evidence.rng("repeats"))
    prints = np.sort(evidence.encoding.fingerprints(view.table.frame)[rows])
    return Rate(int((prints[1:] == prints[:-1]).sum()), len(rows), len(view) / view.effective)
