"""What the privacy checks share: telling a leak from a generator that merely fits well."""

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.evidence.intake import FEWEST_ROWS
from tabletwin.auditing.results import CheckResult, Status
from tabletwin.stats.significance import binomial_above

_ENOUGH_MATCHES, _FAVOUR_ALPHA = 5, 0.01


def without_control(evidence: Evidence) -> CheckResult | None:
    """Return why an attack cannot be judged, if there are no held-out rows to try it on too."""
    if evidence.reference.held_out and not evidence.holdout:
        note = "The holdout was set aside, as most of its rows are in the real table too."
        return CheckResult(Status.SKIPPED, (note,))
    if not evidence.holdout:
        return CheckResult(
            Status.SKIPPED, ("This needs a holdout: real rows that the generator never saw.",)
        )
    if evidence.holdout.rows < FEWEST_ROWS:
        return CheckResult(
            Status.SKIPPED, (f"This needs a holdout of at least {FEWEST_ROWS} rows.",)
        )
    return None


def training_share(evidence: Evidence) -> float:
    """The share of all real rows that the generator saw."""
    held_out = evidence.holdout.rows if evidence.holdout else 0
    return evidence.real.rows / (evidence.real.rows + held_out)


def is_even_handed(evidence: Evidence, training: float, held_out: float) -> bool:
    """Whether held-out rows are matched about as often as training rows, which is no leak."""
    if held_out < _ENOUGH_MATCHES:
        return False
    return binomial_above(training, held_out, training_share(evidence)) > _FAVOUR_ALPHA
