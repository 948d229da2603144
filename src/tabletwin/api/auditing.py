"""Auditing synthetic tables, and cleaning one."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike as OsPath
from pathlib import Path
from typing import Any, Self

from tabletwin import progress, threads
from tabletwin.api.results import Result
from tabletwin.auditing import registry
from tabletwin.auditing.cleaning import Cleaner
from tabletwin.auditing.run import FORMAT, gather_evidence, run_audit
from tabletwin.errors import InputError
from tabletwin.files import PathLike, refuse_overwriting
from tabletwin.privacy.intake import load_holdout, load_like, load_table
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.table import Table
from tabletwin.tables.writing import output_format, write_kept


class AuditResult(Result):
    @classmethod
    def from_json(cls, path: PathLike) -> Self:
        """Open an audit that this or an earlier release stored, with `to_json` or `--json`."""
        try:
            data = json.loads(Path(path).read_bytes())
            is_newer = data["format"] > FORMAT
            result = cls(data)
            if not is_newer:
                # Sampler the report touches every part, so damage shows now.
                result._page()
        except Exception:
            raise InputError(f"{path}: this is no whole audit JSON. Check the path.") from None
        if is_newer:
            raise InputError(f"{path}: a newer tabletwin wrote this audit. Upgrade to open it.")
        return result

    @property
    def verdicts(self) -> dict[str, str]:
        """Each area's verdict. For several tables, see `to_dict()["tables"]`."""
        return self._only_table()["verdicts"]

    @property
    def findings(self) -> list[dict[str, Any]]:
        """What is wrong, worst first. For several tables, see `to_dict()["tables"]`."""
        return self._only_table()["findings"]

    def __repr__(self) -> str:
        tables = (
            f"{table['name']}: " + ", ".join(map(" ".join, table["verdicts"].items()))
            for table in self._data["tables"]
        )
        return f"<AuditResult {'; '.join(tables)}>"

    def _only_table(self) -> dict[str, Any]:
        data = self.to_dict()
        tables = [
            one for one in data["tables"] if one["name"] == data.get("delivered", one["name"])
        ]
        if len(tables) > 1:
            raise InputError('Several tables were audited. Choose one from to_dict()["tables"].')
        return tables[0]

    def _page(self) -> str:
        from tabletwin.report.html import audit_page

        return audit_page(self._data)


@dataclass(frozen=True)
class CleanResult:
    rows: int
    kept: int
    notes: tuple[str, ...]


def audit(
    real: Any,
    synthetic: Any,
    holdout: Any = None,
    target: object = None,
    *,
    only: str | Iterable[str] | None = None,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    options: ReadOptions | None = None,
    seed: int = 0,
) -> AuditResult:
    """Say whether synthetic tables are valid, faithful, useful and safe.

    synthetic: a table, a list of tables, or a dict from name to table.
    holdout: real rows that the generator never saw. Without them, privacy cannot be cleared.
    target: the column that the table will be used to predict.
    only: the checks or areas to run, or "all", which adds t-SNE.
    entity: the column that says whose each real row is, or "none" if each is another person's.
    """
    checks = None if only is None else [only] if isinstance(only, str) else list(only)
    registry.choose(checks)
    ours = load_table(
        real, schema=schema, entity=entity, options=options, name=_name(real, "real"), seed=seed
    )
    tables = [
        load_like(table, ours, options=options, name=name) for name, table in _named(synthetic)
    ]
    held = (
        None
        if holdout is None
        else load_holdout(holdout, ours, options=options, name=_name(holdout, "holdout"))
    )
    goal = None if target is None else str(target)
    return AuditResult(
        run_audit(ours, _told_apart(tables), held, target=goal, only=checks, seed=seed).to_dict()
    )


def clean(
    real: Any,
    synthetic: Any,
    out: PathLike,
    *,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    options: ReadOptions | None = None,
    seed: int = 0,
) -> CleanResult:
    """Write a synthetic table to `out` without its invalid and copied rows."""
    output_format(out)
    refuse_overwriting([one for one in (real, synthetic) if isinstance(one, str | OsPath)], [out])
    ours = load_table(
        real, schema=schema, entity=entity, options=options, name=_name(real, "real"), seed=seed
    )
    table = load_like(synthetic, ours, options=options, name=_name(synthetic, "synthetic"))
    (evidence,) = gather_evidence(ours, [table], None, None, seed)
    with threads.one_blas_thread(), progress.task(f"Cleaning {table.name}"):
        cleaner = Cleaner(evidence)
        write_kept(table, cleaner.keep, out)
    notes = (*(ours.notes if ours.doubt else ()), *cleaner.notes())
    return CleanResult(table.rows, table.rows - cleaner.dropped.total(), notes)


def _name(source: Any, role: str) -> str | None:
    """Files have names of their own."""
    return None if isinstance(source, str | OsPath) else role


def _named(synthetic: Any) -> list[tuple[str | None, Any]]:
    if isinstance(synthetic, Mapping):
        return [(str(name), table) for name, table in synthetic.items()]
    if not isinstance(synthetic, list | tuple):
        return [(_name(synthetic, "synthetic"), synthetic)]
    files = Counter(Path(one).name for one in synthetic if isinstance(one, str | OsPath))
    named = []
    for place, table in enumerate(synthetic):
        name = _name(table, f"synthetic {place + 1}")
        if name is None and files[Path(table).name] > 1 and Path(table).exists():
            name = "/".join(Path(table).parts[-2:])
        named.append((name, table))
    return named


def _told_apart(tables: list[Table]) -> list[Table]:
    names = Counter(table.name for table in tables)
    return [
        replace(table, name=f"{table.name} ({place + 1})") if names[table.name] > 1 else table
        for place, table in enumerate(tables)
    ]
