"""Auditing synthetic tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from tabletwin.analysis.subgroup import Balance, Where
from tabletwin.api.audit_result import AuditResult
from tabletwin.api.inputs import (
    Loader,
    Names,
    as_names,
    column_name,
    frame_name,
    is_path,
)
from tabletwin.auditing import registry
from tabletwin.auditing.conditioned import audit_conditioned
from tabletwin.auditing.decision import with_decisions
from tabletwin.auditing.evidence.attacker import Attacker
from tabletwin.auditing.linked.run import audit_linked, with_links
from tabletwin.auditing.linked.study import Study
from tabletwin.auditing.run import Audit, run_audit
from tabletwin.errors import InputError
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.table import Table

Audited = TypeVar("Audited", Table, Dataset)


@works_after_fork
def audit(
    real: Any,
    synthetic: Any,
    holdout: Any = None,
    target: object = None,
    *,
    analysis: Names = None,
    known: str | list[str] | None = None,
    sensitive: str | list[str] | None = None,
    only: Names = None,
    where: Where | None = None,
    balance: Balance | None = None,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> AuditResult:
    """Say whether synthetic tables are valid, faithful, useful and safe.

    Parameters
    ----------
    real : path or frame
        A file, or a pandas, Polars, Arrow or Spark table; or linked tables, as for `fit`.
    synthetic : path or frame, or a list or dict of them
        Tables made from `real` by any tool. A dict's keys name them, unless it is itself a twin
        of linked tables.
    holdout : path or frame, optional
        Real rows that the generator never saw. Without them, privacy cannot pass.
    target : str, optional
        The column that the table will be used to predict.
    analysis : str or list of str, optional
        Formulas whose conclusions must hold, such as "Surv(days, died) ~ arm + age".
    known : str or list of str, optional
        The columns that an attacker knows of a person. By default, likely ones, then all.
    sensitive : str or list of str, optional
        The columns that the attacker tries to infer. By default, the target and likely ones.
    only : str or list of str, optional
        The checks or areas to run, or "all", which adds t-SNE.
    where, balance : optional
        The conditions that the rows were drawn under, as for `Model.sample`. The rows are then
        compared with real ones chosen in the same way.
    schema : path or dict, optional
        Column kinds and rules. What it leaves out is inferred.
    entity : str, optional
        The column that identifies a person, or "none" for one person a row. Inferred by default.
    seed : int
        The same seed gives the same result.
    **reading
        How to read files, such as `separator=";"`: the fields of `ReadOptions`.

    Examples
    --------
    >>> real, fresh, holdout = (hospital(2000, seed) for seed in range(3))
    >>> tabletwin.audit(real, fresh, holdout, only="privacy").verdicts["privacy"]
    'pass'
    """
    checks = registry.choose(None if only is None else as_names(only))
    loader = Loader.of(schema, entity, reading, seed)
    real = loader.real_or_linked(real, "real")
    if isinstance(real, Dataset):
        if where or balance is not None:
            raise InputError(f"{real.name}: --where and --balance are for auditing one table.")
        study = Study.of(real, column_name(target), *map(as_names, (analysis, known, sensitive)))
        return _audit_linked(loader, real, synthetic, holdout, study, checks)
    tables = [loader.synthetic(one, real, name) for name, one in _named(synthetic)]
    holdout = None if holdout is None else loader.holdout(holdout, real)
    attacker = Attacker.of(real, known, sensitive)

    def run(real: Table, holdout: Table | None, checks: set[str]) -> Audit:
        return run_audit(
            real,
            _numbered(tables),
            holdout,
            target=column_name(target),
            only=checks,
            seed=seed,
            analyses=as_names(analysis),
            attacker=attacker,
        )

    if where or balance is not None:
        result = audit_conditioned(run, real, holdout, checks, where, balance, seed)
    else:
        result = run(real, holdout, checks)
    return AuditResult(with_decisions(result.to_dict()))


def _audit_linked(
    loader: Loader, real: Dataset, synthetic: Any, holdout: Any, study: Study, checks: set[str]
) -> AuditResult:
    is_one = isinstance(synthetic, Mapping) and not real.tables.keys().isdisjoint(synthetic)
    named = [("synthetic", synthetic)] if is_one else _named(synthetic)
    twins = _numbered([loader.linked_like(one, real, name) for name, one in named])
    if holdout is not None:
        holdout = loader.linked_like(holdout, real, frame_name(holdout, "holdout"))
    result = audit_linked(real, twins, holdout, study, only=checks, seed=loader.seed)
    return AuditResult(with_decisions(with_links(result.to_dict(), real)))


def _named(synthetic: Any) -> list[tuple[str | None, Any]]:
    if isinstance(synthetic, Mapping):
        return [(str(name), table) for name, table in synthetic.items()]
    if not isinstance(synthetic, list | tuple):
        return [(frame_name(synthetic, "synthetic"), synthetic)]
    files = Counter(Path(one).name for one in synthetic if is_path(one))
    named = []
    for number, table in enumerate(synthetic, 1):
        name = frame_name(table, f"synthetic {number}")
        if name is None and files[Path(table).name] > 1 and Path(table).exists():
            name = "/".join(Path(table).parts[-2:])
        named.append((name, table))
    return named


def _numbered(tables: list[Audited]) -> list[Audited]:
    names = Counter(table.name for table in tables)
    return [
        replace(table, name=f"{table.name} ({number})") if names[table.name] > 1 else table
        for number, table in enumerate(tables, 1)
    ]
