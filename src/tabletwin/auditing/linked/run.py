"""Auditing linked tables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tabletwin import threads
from tabletwin.auditing import registry
from tabletwin.auditing.evidence.intake import FEWEST_ROWS
from tabletwin.auditing.linked.evidence import LinkedEvidence, LinkedTrial
from tabletwin.auditing.linked.plan import all_results
from tabletwin.auditing.linked.study import Study
from tabletwin.auditing.run import Audit
from tabletwin.auditing.trial import Trial
from tabletwin.errors import InputError
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.table import Table
from tabletwin.wording import listed, quoted


def audit_linked(
    real: Dataset,
    synthetic: Sequence[Dataset],
    holdout: Dataset | None,
    study: Study,
    *,
    only: Iterable[str] | None = None,
    seed: int = 0,
    trials: Sequence[LinkedTrial] = (),
) -> Audit:
    """In the result each dataset stands as its subjects' table, so `rows` counts people."""
    chosen = registry.choose(only)
    if real.subjects < FEWEST_ROWS:
        raise InputError(
            f"{real.name}: {real.keys.subject!r} has too few people to compare with. Give at least "
            f"{FEWEST_ROWS}, or name another table with --entity."
        )
    holdout = holdout and _with_real_lookups(holdout, real, is_noted=False)
    audited = []
    with threads.one_blas_thread():
        for one in (_with_real_lookups(one, real, is_noted=True) for one in synthetic):
            results = all_results(LinkedEvidence(real, one, holdout, seed, trials), chosen, study)
            audited.append((_as_table(one), results))
    tried = [Trial(*map(_as_table, one)) for one in trials]
    held_out = _as_table(holdout) if holdout else None
    return Audit(_as_table(real), held_out, study.target, tuple(audited), tried, is_linked=True)


def with_links(audit: dict[str, Any], real: Dataset) -> dict[str, Any]:
    """Add the tables and their links to an audit's stored form."""
    keys = real.keys
    roles = {
        name: "public" * one.public or "people" * one.people for name, one in keys.tables.items()
    }
    roles[keys.subject] = "subject"
    links = {
        "tables": [{"name": n, "rows": real[n].rows, "role": roles[n]} for n in keys.parents_first],
        "links": [
            {"child": name, "column": listed(link.columns), "parent": link.parent}
            for name in keys.parents_first
            for link in keys[name].links
        ],
    }
    columns = sum(len(table.schema.columns) for table in real.tables.values())
    return audit | {"real": audit["real"] | {"columns": columns}, "links": links}


def _as_table(dataset: Dataset) -> Table:
    return replace(dataset[dataset.keys.subject], name=dataset.name, notes=dataset.notes)


def _with_real_lookups(dataset: Dataset, real: Dataset, is_noted: bool) -> Dataset:
    """Other tools may leave out a lookup table, and refer to the real one."""
    lacking = [
        name
        for name, keys in real.keys.tables.items()
        if not (dataset[name].rows or name in real.keys.owned or (keys.people and is_noted))
    ]
    if not lacking:
        return dataset
    note = f"It lacks {quoted(lacking)}, so its links were followed into the real rows."
    tables = dataset.tables | {name: real[name] for name in lacking}
    return replace(dataset, tables=tables, notes=dataset.notes + (note,) * is_noted).with_owners()
