"""Whether a classifier can tell synthetic rows from real ones, and by which columns."""

import numpy as np

from tabletwin.auditing.evidence import Evidence, design_effect
from tabletwin.auditing.results import Area, Bars, CheckResult, Figure, Finding
from tabletwin.auditing.thresholds import Threshold
from tabletwin.stats import boosting
from tabletwin.stats.scores import auc
from tabletwin.stats.significance import Z95, auc_error, normal_above
from tabletwin.stats.targets import Target
from tabletwin.wording import listed

TITLE = "Detection"
ABOUT = (
    "Trains boosted trees to tell synthetic rows from real ones, and scores them on rows they "
    "have not seen."
)
AREAS = (Area.FIDELITY,)

_AUC = Threshold(0.6, 0.8)
_ROWS, _CELLS, _FOLDS = 12_000, 400_000, 4
_BOOSTING = boosting.Hyperparameters(rounds=50, leaves=31, rate=0.25, bins=255)
# Folds share their training rows, so their AUCs are not independent.
_FOLD_INFLATION = 1.3
_MOST_BARS = 15


def run(evidence: Evidence) -> CheckResult:
    real, synthetic, rng = evidence.real, evidence.synthetic, evidence.rng("detection")
    names = evidence.encoding.names
    count = min(len(real), len(synthetic), _ROWS, max(_CELLS // len(names), 500))
    ours, theirs = real.sample(count, rng), synthetic.sample(count, rng)
    values = np.vstack([real.protected.values[ours], synthetic.protected.values[theirs]])
    target = Target(np.repeat([0, 1], count), 2)
    people = real.people[ours], len(real) + synthetic.people[theirs]
    folds = target.folds(_FOLDS, rng, np.concatenate(people))
    predictions, gains = boosting.out_of_fold(
        values,
        real.encoded.is_categorical,
        target,
        folds,
        seed=evidence.reference.seed,
        parameters=evidence.affordable(_BOOSTING),
    )
    score = auc(target.values, predictions[:, 1])
    error = _FOLD_INFLATION * auc_error(*(count / design_effect(one) for one in people))
    order = np.argsort(-gains, kind="stable")[:_MOST_BARS]
    findings = []
    if severity := _AUC.judge(score, normal_above(score - 0.5, error)):
        telling = tuple(names[j] for j in order[:4] if gains[j] >= gains.max() / 3)
        text = (
            f"A classifier tells {count:,} synthetic rows from as many real ones with an AUC of "
            f"{score:.2f} (0.5 is chance), mostly by {listed(telling)}; look at those columns "
            "first."
        )
        findings.append(
            Finding("detectable-rows", Area.FIDELITY, severity, telling, count, text, "telling")
        )
    interval = max(score - Z95 * error, 0.0), min(score + Z95 * error, 1.0)
    series = {"importance": tuple(gains[order].round(4).tolist())}
    chart = Bars(
        "telling",
        "Columns that the classifier used",
        tuple(names[j] for j in order),
        series,
        "share of its gain",
    )
    return CheckResult(
        notes=(f"Used {count:,} rows of each table.",),
        findings=tuple(findings),
        figures=(
            Figure("Detection AUC", score, 0.5, "0.5 is chance; 1 is always told apart", interval),
        ),
        charts=(chart,),
    )
