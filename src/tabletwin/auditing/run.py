"""Running the checks on each synthetic table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tabletwin import progress, threads
from tabletwin.auditing import registry
from tabletwin.auditing.checking import LEFT_OUT, run_check, trial_evidence
from tabletwin.auditing.evidence import Evidence, RealSide
from tabletwin.auditing.evidence.attacker import Attacker
from tabletwin.auditing.evidence.chunks import subsample
from tabletwin.auditing.evidence.intake import (
    check_tables,
    parse_analyses,
    shared_part,
)
from tabletwin.auditing.linked.long_tables import with_histories
from tabletwin.auditing.results import Area, CheckResult, Severity
from tabletwin.auditing.trial import Trial
from tabletwin.auditing.verdicts import Doubt, Sizes, verdict, worst_first
from tabletwin.errors import InputError
from tabletwin.records import plain
from tabletwin.tables.table import Table
from tabletwin.version import __version__

NO_HOLDOUT = (
    "Without a holdout (real rows that the generator never saw), copies can be found but privacy "
    "cannot be cleared, and utility may be flattered."
)
_FEW_ROWS = 500
_ANALYSES = "analyses"

FORMAT = 1


@dataclass(frozen=True)
class Audit:
    real: Table
    holdout: Table | None
    target: str | None
    tables: tuple[tuple[Table, dict[str, CheckResult]], ...]
    trials: Sequence[Trial] = ()
    # Whether each table stands for linked ones, whose subjects are its rows.
    is_linked: bool = False

    def with_delivered(self, delivered: Self) -> Self:
        """Put the delivered table in the place of the trial twin that has its name."""
        (own,) = delivered.tables
        tables = tuple(own if one[0].name == own[0].name else one for one in self.tables)
        return replace(delivered, tables=tables)

    def to_dict(self) -> dict[str, Any]:
        real, holdout = self.real, self.holdout
        held_out = holdout.rows if holdout else None
        holdouts = [holdout] if holdout else [one.holdout for one in self.trials]
        unseen = sum(one.rows for one in holdouts)
        return {
            "format": FORMAT,
            "version": __version__,
            "real": {"name": real.name, "rows": real.rows, "columns": len(real.schema.columns)},
            "holdout": {"name": holdouts[0].name, "rows": unseen} if holdouts else None,
            "target": self.target,
            "notes": list(self._notes()),
            "tables": [
                _table_data(
                    table, results, Sizes(min(real.rows, table.rows), held_out, self.is_linked)
                )
                for table, results in self.tables
            ],
        }

    def _notes(self) -> Iterator[str]:
        real, holdout = self.real, self.holdout
        yield from real.notes
        if holdout:
            yield from (f"{holdout.name}: {one}" for one in holdout.notes if one not in real.notes)
        elif not self.trials:
            yield NO_HOLDOUT
        if real.rows < _FEW_ROWS:
            yield f"With {real.rows:,} real rows, only large faults can be told from chance."


def run_audit(
    real: Table,
    synthetic: Sequence[Table],
    holdout: Table | None,
    *,
    target: str | None = None,
    only: Iterable[str] | None = None,
    seed: int = 0,
    analyses: Sequence[str] = (),
    attacker: Attacker | None = None,
    trials: Sequence[Trial] = (),
) -> Audit:
    """`trials` stand in for the holdout of a table that was learned from every real row."""
    chosen = registry.choose(only)
    if chosen == {_ANALYSES} and not analyses:
        raise InputError(f"The check {_ANALYSES!r} needs a formula. Give one with --analysis.")
    with threads.one_blas_thread():
        audited = tuple(
            (evidence.synthetic.table, _run_checks(evidence, chosen))
            for evidence in gather_evidence(
                real, synthetic, holdout, target, seed, analyses, attacker, trials
            )
        )
    return Audit(real, holdout, target, audited, trials)


def gather_evidence(
    real: Table,
    synthetic: Sequence[Table],
    holdout: Table | None,
    target: str | None,
    seed: int,
    formulas: Sequence[str] = (),
    attacker: Attacker | None = None,
    trials: Sequence[Trial] = (),
) -> Iterator[Evidence]:
    """Tables with the same columns share the work on the real table."""
    check_tables(real, synthetic, holdout, target, seed)
    references: dict[tuple[str, ...], RealSide] = {}
    rng = np.random.default_rng(seed)
    real, holdout = subsample(real, rng), subsample(holdout, rng) if holdout else None
    analyses = parse_analyses(real, formulas)
    for table in synthetic:
        absent = tuple(name for name in real.schema.names if name not in table.schema.names)
        if absent not in references:
            held_out = shared_part(holdout, absent) if holdout else None
            references[absent] = RealSide(
                shared_part(real, absent), held_out, target, seed, analyses, attacker or Attacker()
            )
        sampled = subsample(table, np.random.default_rng([seed, 1]))
        tried = tuple(trial_evidence(references[absent], one, rng) for one in trials)
        yield Evidence(references[absent], sampled, tuple(map(real.column, absent)), tried)


def _run_checks(evidence: Evidence, chosen: set[str]) -> dict[str, CheckResult]:
    results = {}
    # Without a formula, nothing is left unchecked by leaving that check out.
    names = [name for name in registry.CHECKS if name != _ANALYSES or evidence.reference.analyses]
    steps = len(chosen.intersection(names))
    # The searches for leaks run in kernels, and the other checks mostly in Python.
    aside = [name for name in names if name in chosen and Area.PRIVACY in registry.load(name).AREAS]

    def run(name: str) -> CheckResult:
        return run_check(registry.load(name), evidence, len(evidence.synthetic))

    with (
        progress.task(f"Auditing {evidence.synthetic.table.name}", steps) as advance,
        threads.beside(run, aside if evidence.is_in_memory else ()) as started,
    ):
        for name in names:
            check = registry.load(name)
            if name in chosen:
                results[name] = started[name].result() if name in started else run(name)
                advance(1)
            elif check.AREAS:
                results[name] = LEFT_OUT
    return with_histories(results, evidence, chosen)


def _table_data(table: Table, results: dict[str, CheckResult], sizes: Sizes) -> dict[str, Any]:
    verdicts = {area.value: verdict(area, results, sizes) for area in Area}
    doubts = {area.value: Doubt.of(area, results, sizes) for area in Area}
    areas, findings = list(Area), []
    for name, result in results.items():
        for rank, one in enumerate(sorted(result.findings, key=worst_first)):
            # A leak matters most. After that, each check's worst comes before any check's second.
            urgency = one.severity is Severity.WARN, one.area is not Area.PRIVACY, rank
            findings.append(((*urgency, areas.index(one.area)), plain(one) | {"check": name}))
    checks = {}
    for name, result in results.items():
        check = registry.load(name)
        about = {"title": check.TITLE, "about": check.ABOUT, "areas": plain(check.AREAS)}
        checks[name] = about | plain(result)
    return {
        "name": table.name,
        "rows": table.rows,
        "notes": list(table.notes),
        "verdicts": {area: word for area, (word, _) in verdicts.items()},
        "summaries": {area: summary for area, (_, summary) in verdicts.items()},
        "doubts": {area: plain(doubt) for area, doubt in doubts.items() if doubt},
        "findings": [finding for _, finding in sorted(findings, key=lambda one: one[0])],
        "checks": checks,
    }
