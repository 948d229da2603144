"""Whether the synthetic table tells who was in the training table."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.privacy.controls import SEARCHED, AttackTargets, released, trials_of
from tabletwin.auditing.privacy.likelihood_ratios import likelihood_ratios
from tabletwin.auditing.results import (
    Area,
    DetailTable,
    Figure,
    Lines,
    Output,
    Percentage,
    Severity,
    unit_interval,
)
from tabletwin.auditing.thresholds import MEMBERSHIP_AUC, MEMBERSHIP_RECALL
from tabletwin.auditing.wording import SHARE_LESS, percent
from tabletwin.stats.neighbours import Index
from tabletwin.stats.scores import auc
from tabletwin.stats.significance import Rate, auc_error, normal_above, upper_limit

TITLE = "Membership inference"
ABOUT = "Tries five ways to tell, from the synthetic table, which real rows the generator saw."
AREAS = (Area.PRIVACY,)

_FALSE_ALARMS = 0.01
_TARGETS, _CELLS, _NEIGHBOURS = 4000, 200_000, 6
# Keeps the logarithm of a distance finite, and rounding from looking like closeness.
_FLOOR = 0.01
# Held-out rows that are each other's reference win and lose in pairs.
_PAIRED = 1.3
_MILD_REMEDY = "if being in the table is itself a secret, round its numbers first or use --epsilon"
_CURVE = np.array([0, 0.01, 0.02, 0.05, *np.arange(1, 11) / 10])


@dataclass(frozen=True)
class _MembershipAttack:
    name: str
    targets: AttackTargets
    scores: np.ndarray
    auc: float
    error: float

    def caught(self, false_alarms: float = _FALSE_ALARMS) -> Rate:
        others = self.scores[~self.targets.is_member]
        cut = (
            np.quantile(others, 1 - false_alarms, method="higher") if false_alarms < 1 else -np.inf
        )
        return self.targets.rates(self.scores > cut)[0]


def run(evidence: Evidence) -> Output:
    attacks = _attacks(evidence)
    targets = attacks[0].targets
    yield from targets.notes(evidence)
    sharpest = max(attacks, key=lambda one: one.caught().share)
    best = max(attacks, key=lambda one: one.auc)
    hits, name = sharpest.caught(), "Members found at 1% false alarms"
    interval = unit_interval(hits.share, np.sqrt(hits.variance))
    meaning = f"by the best attack ({sharpest.name})"
    yield Percentage("membership-recall", name, hits.share, _FALSE_ALARMS, meaning, interval)
    meaning, interval = f"by {best.name}; 0.5 is chance", unit_interval(best.auc, best.error)
    yield Figure("membership-auc", "Membership AUC", best.auc, 0.5, meaning, interval)
    header = "attack", "share found at 1% false alarms", "AUC"
    yield DetailTable("Each attack", header, [(a.name, a.caught().share, a.auc) for a in attacks])
    curves = {a.name: np.round([a.caught(level).share for level in _CURVE], 4) for a in attacks}
    title, axes = "Members found against false alarms", ("false alarms", "members found")
    yield Lines(
        "attacks", title, _CURVE, curves | {"chance": _CURVE}, *axes, {sharpest.name: _FALSE_ALARMS}
    )

    # The threshold comes from the held-out rows, and one more of them might have passed it.
    others = targets.rates(targets.is_member)[1]
    alarms, tests = others._replace(hits=_FALSE_ALARMS * others.rows + 1), 2 * len(attacks)
    lenient = upper_limit(_FALSE_ALARMS, np.sqrt(alarms.variance))
    upper = max(one.caught(lenient).share for one in attacks)
    fault = f"up to {percent(upper)} of members found at 1% false alarms"
    yield MEMBERSHIP_RECALL.bound((), hits.share, upper, fault)
    upper = min(upper_limit(best.auc, best.error), 1)
    fault = f"members told from others with an AUC of up to {upper:.2f}"
    yield MEMBERSHIP_AUC.bound((), best.auc, upper, fault)

    severities = {MEMBERSHIP_RECALL.severity(hits.share, hits.above(alarms), tests)} | {
        MEMBERSHIP_AUC.severity(one.auc, normal_above(one.auc - 0.5, one.error), tests)
        for one in attacks
    }
    if severity := next((one for one in (Severity.FAIL, Severity.WARN) if one in severities), None):
        rows = round(hits.share * evidence.real.rows)
        remedy = SHARE_LESS if severity is Severity.FAIL else _MILD_REMEDY
        text = (
            f"An attacker who holds a person's row picks out about {rows:,} rows of the real table "
            f"({percent(hits.share)}) at 1% false alarms, and tells who was in it with an AUC of "
            f"{best.auc:.2f} (0.5 is chance); {remedy}."
        )
        yield MEMBERSHIP_AUC.finding(severity, evidence.names, rows, text, "attacks")


def _attacks(evidence: Evidence) -> list[_MembershipAttack]:
    """Try each attack on every trial, and pool the scores."""
    parts, by_distance, by_likelihood = [], [], []
    for trial in trials_of(evidence):
        targets, usual = trial.shared("membership", partial(_prepare, trial))
        parts.append(targets)
        by_distance.append(_distance_scores(trial, targets, usual))
        by_likelihood.append(likelihood_ratios(trial, targets))
    targets, attacks = AttackTargets.pooled(parts), []
    error = auc_error(*(one.rows / one.design_effect for one in targets.rates(targets.is_member)))
    for tried, inflation in ((by_distance, 1.0), (by_likelihood, _PAIRED)):
        for name in tried[0]:
            scores = np.concatenate([one[name] for one in tried])
            score = auc(targets.is_member, scores)
            attacks.append(_MembershipAttack(name, targets, scores, score, inflation * error))
    return attacks


def _distance_scores(
    evidence: Evidence, targets: AttackTargets, usual: np.ndarray
) -> dict[str, np.ndarray]:
    near = Index(released(evidence)).search(targets.points, _NEIGHBOURS).distances
    far = len(evidence.names)
    logs, usual_logs = (np.log(np.minimum(one, far) + _FLOOR) for one in (near, usual))
    return {
        "calibrated distance": usual_logs[:, 2] - logs[:, 0],
        "density ratio": usual_logs.mean(1) - logs.mean(1),
        "neighbour counts": (near <= usual[:, [1]]).sum(1),
    }


def _prepare(evidence: Evidence) -> tuple[AttackTargets, np.ndarray]:
    """Return the targets, and how far each is from other people, training and held-out alike."""
    targets = AttackTargets.draw(evidence, evidence.row_budget(_TARGETS, _CELLS, 500), "membership")
    everyone = AttackTargets.draw(evidence, SEARCHED // 2, "membership")
    index = Index(everyone.points, everyone.people)
    return targets, index.search(targets.points, _NEIGHBOURS, targets.people).distances
