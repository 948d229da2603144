"""Whether the synthetic table tells who was in the training table."""

import numpy as np

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.privacy.controls import without_control
from tabletwin.auditing.privacy.targets import SEARCHED, AttackTargets, released, sampling_notes
from tabletwin.auditing.results import Area, CheckResult, Figure, Finding, Lines, Severity, Sheet
from tabletwin.auditing.thresholds import Threshold
from tabletwin.auditing.wording import percent
from tabletwin.stats.neighbours import Index
from tabletwin.stats.scores import auc
from tabletwin.stats.significance import Z95, Rate, auc_error, normal_above

TITLE = "Membership inference"
ABOUT = "Tries three ways to tell, from the synthetic table, which real rows the generator saw."
AREAS = (Area.PRIVACY,)

_AUC = Threshold(0.55, 0.65)
_CAUGHT = Threshold(0.04, 0.1)
_FALSE_ALARMS = 0.01
_SUSPECTS, _NEIGHBOURS = 4000, 6
# Keeps the logarithm of a distance finite, and rounding from looking like closeness.
_FLOOR = 0.01
_CURVE = np.array([0, 0.01, 0.02, 0.05, *np.arange(1, 11) / 10])


def run(evidence: Evidence) -> CheckResult:
    if skipped := without_control(evidence):
        return skipped
    suspects, usual = evidence.shared("membership", lambda: _prepare(evidence))
    near = Index(released(evidence)).search(suspects.points, _NEIGHBOURS).distances
    far = suspects.points.shape[1]
    logs, usual_logs = (np.log(np.minimum(one, far) + _FLOOR) for one in (near, usual))
    attacks = {
        "calibrated distance": usual_logs[:, 2] - logs[:, 0],
        "density ratio": usual_logs.mean(1) - logs.mean(1),
        "neighbour counts": (near <= usual[:, [1]]).sum(1),
    }
    is_member, design_effects = suspects.is_member, suspects.design_effects
    error = auc_error(is_member.sum() / design_effects[0], (~is_member).sum() / design_effects[1])
    aucs = {name: auc(is_member, scores) for name, scores in attacks.items()}
    caught = {name: _caught(suspects, scores, _FALSE_ALARMS) for name, scores in attacks.items()}
    worst, sharpest = (
        max(aucs, key=aucs.__getitem__),
        max(caught, key=lambda name: caught[name].share),
    )
    score, hits = aucs[worst], caught[sharpest]
    # The threshold comes from the held-out rows, and one more of them might have passed it.
    alarms = Rate(_FALSE_ALARMS * (~is_member).sum() + 1, (~is_member).sum(), design_effects[1])
    tests = 2 * len(attacks)
    severities = {
        _AUC.judge(score, normal_above(score - 0.5, error), tests),
        _CAUGHT.judge(hits.share, hits.above(alarms), tests),
    }
    findings = []
    if severity := next((one for one in (Severity.FAIL, Severity.WARN) if one in severities), None):
        rows = round(hits.share * evidence.real.rows)
        text = (
            f"An attacker can tell who was in the real table with an AUC of {score:.2f} (0.5 is "
            f"chance), and picks out about {rows:,} of its rows ({percent(hits.share)}) at 1% "
            "false alarms; refit the generator with less capacity before sharing."
        )
        findings.append(
            Finding(
                "membership-leak",
                Area.PRIVACY,
                severity,
                tuple(evidence.encoding.names),
                rows,
                text,
                "attacks",
            )
        )
    interval = max(score - Z95 * error, 0.0), min(score + Z95 * error, 1.0)
    curves = {
        name: tuple(round(_caught(suspects, scores, level).share, 4) for level in _CURVE)
        for name, scores in attacks.items()
    }
    levels = tuple(_CURVE.tolist())
    return CheckResult(
        notes=sampling_notes(evidence, suspects),
        findings=tuple(findings),
        figures=(
            Figure("Membership AUC", score, 0.5, "of the best attack; 0.5 is chance", interval),
            Figure(
                "Members found at 1% false alarms",
                hits.share,
                _FALSE_ALARMS,
                "by the best attack",
                is_share=True,
            ),
        ),
        sheets=(
            Sheet(
                "Each attack",
                ("attack", "AUC", "share found at 1% false alarms"),
                tuple((name, aucs[name], caught[name].share) for name in attacks),
            ),
        ),
        charts=(
            Lines(
                "attacks",
                "Members found against false alarms",
                levels,
                curves | {"chance": levels},
                "false alarms",
                "members found",
            ),
        ),
    )


def _prepare(evidence: Evidence) -> tuple[AttackTargets, np.ndarray]:
    """Return the suspects, and how far each is from other people, training and held-out alike."""
    suspects = AttackTargets.draw(
        evidence, min(_SUSPECTS, max(200_000 // len(evidence.encoding.features), 500)), "membership"
    )
    everyone = AttackTargets.draw(evidence, SEARCHED // 2, "membership")
    index = Index(everyone.points, everyone.people)
    return suspects, index.search(suspects.points, _NEIGHBOURS, suspects.people).distances


def _caught(suspects: AttackTargets, scores: np.ndarray, false_alarms: float) -> Rate:
    members, others = scores[suspects.is_member], scores[~suspects.is_member]
    threshold = (
        np.quantile(others, 1 - false_alarms, method="higher") if false_alarms < 1 else -np.inf
    )
    return Rate(int((members > threshold).sum()), len(members), suspects.design_effects[0])
