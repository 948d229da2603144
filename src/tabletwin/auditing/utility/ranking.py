"""Whether the synthetic table leads to the same ranking of features as the real one."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.results import (
    Area,
    Bars,
    CheckResult,
    Figure,
    Finding,
    Severity,
    Sheet,
    Status,
)
from tabletwin.auditing.thresholds import Threshold
from tabletwin.ranking.order import order_of, ranks_of, top_overlap, weighted_tau
from tabletwin.ranking.problem import Problem
from tabletwin.ranking.validation import fold_score
from tabletwin.stats.counts import joint_counts
from tabletwin.stats.information import information_variance, net_information
from tabletwin.stats.scores import main_score_name
from tabletwin.stats.significance import normal_above
from tabletwin.stats.targets import Task
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.table import hold_out
from tabletwin.wording import listed

TITLE = "Feature ranking"
ABOUT = "Ranks the columns by their mutual information with the target, in each table."
AREAS = (Area.UTILITY,)

_TOP = 5
_SHOWN = 12
_MODEL_ROWS = 2_000
# A move matters if it is by this many places, and the information changes by this share of the
# larger value, or of a fifth of the best feature's if that is more.
_PLACES = 3
_CHANGE = Threshold(0.6)
_SHARE_OF_BEST = 0.2


@dataclass(frozen=True)
class _Standing:
    """What each feature says about the target in one table, in nats."""

    information: np.ndarray
    variance: np.ndarray

    @cached_property
    def ranks(self) -> np.ndarray:
        return ranks_of(order_of(self.information))


def run(evidence: Evidence) -> CheckResult:
    if not evidence.targets or len(evidence.encoding.names) < 3:
        return CheckResult(Status.NOT_APPLICABLE, ("There is no target with features to rank.",))
    parts = [_assess(evidence, target) for target in evidence.targets]
    notes = [f"A feature's information is counted on {len(evidence.real):,} real rows."]
    if not evidence.holdout:
        notes.append("Without a holdout, the yardstick compares two halves of the real table.")
    return CheckResult(
        notes=tuple(notes),
        findings=tuple(finding for part in parts for finding in part.findings),
        figures=tuple(figure for part in parts for figure in part.figures),
        sheets=tuple(sheet for part in parts for sheet in part.sheets),
        charts=tuple(chart for part in parts for chart in part.charts),
    )


def _assess(evidence: Evidence, target: str) -> CheckResult:
    names = sorted(name for name in evidence.encoding.names if name != target)
    standing = partial(_standing, evidence, target, names)
    real = evidence.shared(("ranking", target), lambda: standing(evidence.real))
    synthetic = standing(evidence.synthetic)
    standings = {"real": real, "synthetic": synthetic}
    if evidence.holdout:
        standings["holdout"] = standing(evidence.holdout)
        fresh = real, standings["holdout"]
    else:
        half = hold_out(evidence.real.people, 0.5, evidence.rng("ranking halves"))
        fresh = standing(evidence.real, half), standing(evidence.real, ~half)
    top = min(_TOP, len(names) // 2)
    pairs = [(a.information, b.information) for a, b in ((real, synthetic), fresh)]
    taus, overlaps = [weighted_tau(*p) for p in pairs], [top_overlap(*p, top) for p in pairs]
    figures = [
        Figure(f"Rank agreement for {target}", taus[0], taus[1], "weighted Kendall tau; 1 is full"),
        Figure(f"Top {top} shared for {target}", overlaps[0], overlaps[1], is_share=True),
        *_model_figures(evidence, target, [_best(names, s, top) for s in (synthetic, real)]),
    ]
    shown = order_of(-np.minimum(real.ranks, synthetic.ranks), real.information)[:_SHOWN]
    chart = Bars(
        f"information-{evidence.targets.index(target)}",
        f"What each column says about {target}",
        tuple(names[j] for j in shown),
        {table: tuple(one.information[shown].tolist()) for table, one in standings.items()},
        "mutual information (nats)",
        is_share=False,
    )
    sheet = Sheet(
        f"Ranks for {target}",
        ("Column", *(f"Rank in the {table} table" for table in standings)),
        tuple((names[j], *(int(one.ranks[j]) for one in standings.values())) for j in shown),
    )
    findings = []
    if moved := _moved(real, synthetic, top, len(evidence.targets)):
        moves = [f"{names[j]} goes from {real.ranks[j]} to {synthetic.ranks[j]}" for j in moved]
        text = (
            f"Among the columns that explain {target}, ranked on {evidence.synthetic.rows:,} "
            f"synthetic rows, {listed(moves)}; do not choose features from this table."
        )
        columns, rows = (target, *(names[j] for j in moved)), evidence.synthetic.rows
        findings = [
            Finding("moved-features", Area.UTILITY, Severity.WARN, columns, rows, text, chart.id)
        ]
    return CheckResult(
        findings=tuple(findings), figures=tuple(figures), sheets=(sheet,), charts=(chart,)
    )


def _standing(
    evidence: Evidence,
    target: str,
    names: list[str],
    view: TableView,
    rows: np.ndarray | slice = slice(None),
) -> _Standing:
    sizes, place = evidence.encoding.coarse.sizes, evidence.encoding.names.index(target)
    places = {name: j for j, name in enumerate(evidence.encoding.names)}
    outcome = view.cells[rows, place]
    # The last cell holds the rows without a target.
    joints = [
        joint_counts(view.cells[rows, j], sizes[j], outcome, sizes[place])[:, :-1]
        for j in map(places.__getitem__, names)
    ]
    information = np.maximum([net_information(joint) for joint in joints], 0)
    design_effect = len(view) / view.effective
    variances = np.array([information_variance(joint, design_effect) for joint in joints])
    # On a few dozen rows the estimated variance can collapse, as when a table is perfectly split.
    return _Standing(information, variances + (3 / view.effective) ** 2)


def _best(names: list[str], standing: _Standing, count: int) -> tuple[str, ...]:
    return tuple(name for name, rank in zip(names, standing.ranks, strict=True) if rank <= count)


def _moved(real: _Standing, synthetic: _Standing, top: int, targets: int) -> list[int]:
    """The features near the top of either ranking that moved, beyond chance and by much."""
    change = np.abs(real.information - synthetic.information)
    larger = np.maximum(real.information, synthetic.information)
    size = change / np.maximum(larger, _SHARE_OF_BEST * larger.max() + 1e-12)
    error = np.sqrt(real.variance + synthetic.variance)
    is_near_top = np.minimum(real.ranks, synthetic.ranks) <= top
    return [
        j
        for j in order_of(change).tolist()
        if is_near_top[j]
        and abs(real.ranks[j] - synthetic.ranks[j]) >= _PLACES
        and _CHANGE.judge(size[j], 2 * normal_above(change[j], error[j]), len(change) * targets)
    ]


def _model_figures(evidence: Evidence, target: str, choices: list[tuple[str, ...]]) -> list[Figure]:
    """Train on real rows with the features that each table would choose, and test on others."""
    real, rng = evidence.real, evidence.rng("ranking model")
    if evidence.holdout:
        training = real.protected.values[real.sample(_MODEL_ROWS, rng)]
        test = evidence.holdout.protected.values[evidence.holdout.sample(_MODEL_ROWS, rng)]
        values = np.vstack([training, test])
        held = np.arange(len(values)) >= len(training)
    else:
        rows = real.sample(2 * _MODEL_ROWS, rng)
        values, held = real.protected.values[rows], hold_out(real.people, 0.5, rng)[rows]
    table = Encoded(real.protected.features, values)
    task = Task.infer(table.features[table.names.index(target)].is_categorical, table[target])
    rows, outcome = task.target(table[target])
    problem = Problem(table.take(rows), outcome, seed=evidence.reference.seed)

    def score(choice: tuple[str, ...]) -> float:
        chosen = [table.names.index(name) for name in choice]
        return evidence.shared(
            ("ranking", target, choice), lambda: fold_score(problem, chosen, held[rows])
        )

    name = f"{main_score_name(task.classes)} for {target} with the top {len(choices[0])}"
    meaning = "real rows, with the columns that the synthetic table ranks best; or the real one"
    return [Figure(name, score(choices[0]), score(choices[1]), meaning)]
