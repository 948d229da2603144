"""Which check runs on which flat view of linked tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabletwin import progress
from tabletwin.auditing import registry
from tabletwin.auditing.checking import LEFT_OUT, run_check, trial_evidence
from tabletwin.auditing.evidence import Evidence, RealSide
from tabletwin.auditing.evidence.chunks import subsample
from tabletwin.auditing.evidence.intake import (
    FEWEST_ROWS,
    modelled_names,
    parse_analyses,
    shared_part,
)
from tabletwin.auditing.linked import views
from tabletwin.auditing.linked.evidence import LinkedEvidence
from tabletwin.auditing.linked.merging import headed, merged
from tabletwin.auditing.linked.study import Study, locate
from tabletwin.auditing.linked.summaries import subject_views
from tabletwin.auditing.linked.views import View
from tabletwin.auditing.results import Area, CheckResult, Status
from tabletwin.tables.table import Table

_OF_ROWS = ("columns", "parts", "wild", "regions", "copies", "partial", "identifiers")
_OF_OTHER_PEOPLE = ("copies", "partial", "identifiers")
_IN_CONTEXT = ("associations", "detection")
_OF_SUBJECTS = ("detection", "copies", "nearest", "partial", "exposure", "membership", "attacks")
_OF_LEVELS = ("associations", "support", "structure", "clusters", "tsne")
# Where a view is longer, a sample of its people stands for it. Leaks are sought in every row.
_MOST_JOINED_ROWS = 60_000
_ANALYSES = "analyses"


@dataclass(frozen=True)
class _Job:
    view: View
    checks: Sequence[str]
    study: Study = field(default_factory=Study)


def run_linked_checks(
    evidence: LinkedEvidence, chosen: set[str], study: Study
) -> dict[str, list[CheckResult]]:
    """Return each chosen check's results: one for each view, or one of the links themselves."""
    results: dict[str, list[CheckResult]] = {}
    steps = len(registry.LINKED_CHECKS) + 4 * len(evidence.present) + 3
    with progress.task(f"Auditing {evidence.synthetic.name}", steps) as advance:
        for name in registry.LINKED_CHECKS:
            check, size = registry.load(name), evidence.synthetic.subjects
            results[name] = [run_check(check, evidence, size) if name in chosen else LEFT_OUT]
            advance(1)
        for number, job in enumerate(_jobs(evidence, study)):
            for name, result in _run(job, chosen, evidence.seed):
                results.setdefault(name, []).append(headed(result, job.view, f"v{number}"))
            advance(1)
    return results


def all_results(evidence: LinkedEvidence, chosen: set[str], study: Study) -> dict[str, CheckResult]:
    found = run_linked_checks(evidence, chosen, study)
    nothing = CheckResult(Status.NOT_APPLICABLE, ("There are no columns that it could compare.",))
    names = [
        name
        for name in (*registry.LINKED_CHECKS, *registry.CHECKS)
        if name in chosen or registry.load(name).AREAS
        if name != _ANALYSES or study.analyses
    ]
    return {n: merged(found.get(n, [nothing if n in chosen else LEFT_OUT])) for n in names}


def _jobs(evidence: LinkedEvidence, study: Study) -> Iterator[_Job]:
    levels, subjects = subject_views(evidence)
    yield _Job(subjects, _OF_SUBJECTS, study.of_summaries(modelled_names(subjects.real)))
    if evidence.is_one_table:
        return
    yield _Job(levels, _OF_LEVELS)
    yield _study_job(evidence, replace(levels, is_own=subjects.is_own), study)
    for name in evidence.present:
        yield _Job(views.own_view(evidence, name), _OF_ROWS)
        yield _Job(_sampled(views.joined_view(evidence, name), evidence.seed), ["rules"])
        yield _Job(_sampled(views.context_view(evidence, name), evidence.seed), _IN_CONTEXT)
        yield _Job(views.lookup_view(evidence, name), ["identifiers"])
    for name in evidence.keys.tables:
        if evidence.keys.is_of_other_people(name) and evidence.synthetic[name].rows:
            yield _Job(replace(views.own_view(evidence, name), holdout=None), _OF_OTHER_PEOPLE)


def _study_job(evidence: LinkedEvidence, levels: View, study: Study) -> _Job:
    """Study whole people, or else the table that has the columns, beside its parents."""
    checks = [name for name in registry.CHECKS if Area.UTILITY in registry.load(name).AREAS]
    checks = [name for name in checks if name != _ANALYSES or study.analyses]
    name, view = study.table(evidence.real), levels
    if name != evidence.keys.subject:
        view = replace(views.joined_view(evidence, name, is_studied=True), is_own=levels.is_own)
    target = locate(evidence.real, study.target)[1] if study.target else None
    return _Job(view, checks * (name in evidence.present), replace(study, target=target))


def _sampled(view: View, seed: int) -> View:
    def sample(table: Table) -> Table:
        if table.rows <= _MOST_JOINED_ROWS or not table.schema.columns:
            return table
        draws = np.random.default_rng(seed).random(table.people().max() + 1)[table.people()]
        return table.take(
            np.flatnonzero(draws <= np.quantile(draws, _MOST_JOINED_ROWS / table.rows))
        )

    sides = sample(view.real), sample(view.synthetic), view.holdout and sample(view.holdout)
    return replace(view, real=sides[0], synthetic=sides[1], holdout=sides[2])


def _run(job: _Job, chosen: set[str], seed: int) -> Iterator[tuple[str, CheckResult]]:
    view, checks = job.view, [name for name in job.checks if name in chosen]
    if not (checks and view.real.schema.columns):
        return
    absent = tuple(
        name for name in view.real.schema.names if name not in view.synthetic.schema.names
    )
    real, holdout = shared_part(view.real, absent), view.holdout
    if holdout and not set(real.schema.names) <= set(holdout.schema.names):
        holdout = None
    sides = [real, view.synthetic, *([shared_part(holdout, absent)] if holdout else [])]
    if not modelled_names(real) or real.rows < FEWEST_ROWS:
        checks = [name for name in checks if name == "identifiers" and real.schema.columns]
        sides = list(map(views.with_constant, sides))
    rng = np.random.default_rng(seed)
    real, synthetic, *held_out = (subsample(one, rng) for one in sides)
    study, analyses = job.study, parse_analyses(real, job.study.analyses)
    reference = RealSide(
        real, next(iter(held_out), None), study.target, seed, analyses, study.attacker
    )
    trials = tuple(trial_evidence(reference, one, rng) for one in view.trials)
    evidence = Evidence(reference, synthetic, tuple(map(view.real.column, absent)), trials)
    for name in checks:
        # A short table is no sign of a short twin: the subjects' view says whether it is one.
        size = len(evidence.synthetic) if job.checks is _OF_SUBJECTS else FEWEST_ROWS
        result = run_check(registry.load(name), evidence, size)
        if job.checks is not _OF_SUBJECTS:
            # The size of a leak is counted in people, so their view alone says what is ruled out.
            bounds = (one for one in result.bounds if one.area is not Area.PRIVACY)
            result = replace(result, bounds=tuple(bounds))
        yield name, result
