"""Running one check, so that whatever becomes of it is a result."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from tabletwin.auditing import registry
from tabletwin.auditing.evidence import Evidence, RealSide
from tabletwin.auditing.evidence.chunks import subsample
from tabletwin.auditing.evidence.intake import FEWEST_ROWS
from tabletwin.auditing.results import CheckResult, NotRun, Status
from tabletwin.auditing.trial import Trial
from tabletwin.errors import InputError

_log = logging.getLogger(__name__)

LEFT_OUT = CheckResult(Status.SKIPPED, ("Left out by --only.",))


def trial_evidence(whole: RealSide, trial: Trial, rng: np.random.Generator) -> Evidence:
    training, holdout, twin = (subsample(table, rng) for table in trial)
    return Evidence(replace(whole, table=training, held_out=holdout, cache={}, whole=whole), twin)


def run_check(check: registry.Check, evidence: Any, synthetic_rows: int) -> CheckResult:
    try:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            result = CheckResult.collect(check.run(evidence))
    except NotRun as reason:
        return CheckResult(reason.status, (str(reason),))
    except InputError:
        raise
    except Exception as error:
        # The error's own words may quote a real value, so they stay out of the report.
        _log.debug("The check %r broke.", check.TITLE, exc_info=True)
        return CheckResult(Status.BROKE, (f"It stopped with {type(error).__name__}.",))
    if not result.findings and synthetic_rows < FEWEST_ROWS:
        note = f"Fewer than {FEWEST_ROWS} synthetic rows are too few to clear."
        return replace(result, status=Status.SKIPPED, notes=(note,))
    return result
