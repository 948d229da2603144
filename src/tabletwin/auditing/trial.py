"""Auditing a twin that learned from every row, so that none is left to test it on.

A trial twin, made in the same way without some rows, answers the checks that need unseen ones.
"""

from dataclasses import replace

from tabletwin.auditing import registry
from tabletwin.auditing.results import Area, CheckResult, Status
from tabletwin.auditing.run import Audit

_PREDICTION = "utility"
_FROM_TRIAL = "These figures are of a trial twin, made in the same way without the held-out rows."


def trial_checks() -> set[str]:
    return registry.choose([Area.PRIVACY.value]) | {_PREDICTION}


def delivered_checks() -> set[str]:
    """The privacy checks run on both twins, as a leak can be found without a holdout."""
    return registry.choose(None) - {_PREDICTION}


def with_delivered(trial: Audit, delivered: Audit) -> Audit:
    """Put the delivered table in the place of the trial twin that has its name."""
    ((table, results),) = delivered.tables
    (tried,) = (found for one, found in trial.tables if one.name == table.name)
    merged = results | {
        name: _marked(tried[name]) for name in trial_checks() if not results[name].findings
    }
    tables = tuple((table, merged) if one[0].name == table.name else one for one in trial.tables)
    return replace(delivered, holdout=trial.holdout, tables=tables)


def _marked(result: CheckResult) -> CheckResult:
    if result.status is not Status.DONE:
        return result
    return replace(result, notes=(_FROM_TRIAL, *result.notes))
