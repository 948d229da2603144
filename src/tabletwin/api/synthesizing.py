"""The main job: hold rows out, learn the rest, draw a twin, audit it, and write everything."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tabletwin.api import output_folder
from tabletwin.api.auditing import AuditResult
from tabletwin.api.choosing import choose
from tabletwin.auditing.evidence.attacker import Attacker
from tabletwin.auditing.run import Audit, run_audit
from tabletwin.auditing.trial import delivered_checks, trial_checks, with_delivered
from tabletwin.errors import InputError
from tabletwin.synthesis.generators.registry import make_options, option_names
from tabletwin.synthesis.model import Model, checked_rows, fit_model, sampler_of
from tabletwin.synthesis.pipeline import MIN_PEOPLE, refuse_small, subsample
from tabletwin.tables.raw_table import sample_rows
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.table import Table
from tabletwin.tables.writing import write_table

T = TypeVar("T")

HELD_OUT = 0.2
# Up to this many rows, or with a class of the target this small, no row can be spared.
_SMALL_TABLE, _SMALL_CLASS = 20_000, 100
_SPLIT = "Learned from four fifths of the people; the others test the twin."
_REFITTED = (
    "Learned from all the people. The figures on privacy and prediction need unseen rows, so they "
    "are of a trial twin made without a fifth of them. The others are of the delivered table, "
    "which was also searched for copies."
)


@dataclass(frozen=True)
class Twin:
    audit: AuditResult
    files: dict[str, Path]
    # About files of earlier runs. These name local paths, so they stay out of the report.
    folder_notes: tuple[str, ...]


def synthesize(
    real: Table,
    out: Path,
    *,
    model: Path | None = None,
    generators: Sequence[str] = ("trees",),
    rows: int | None = None,
    target: str | None = None,
    known: list[str] | None = None,
    sensitive: list[str] | None = None,
    analyses: Sequence[str] = (),
    seed: int = 0,
    options: Mapping[str, object] | None = None,
) -> Twin:
    """Fill `out`, a folder that may be handed on whole. The model is saved only at `model`."""
    if model:
        output_folder.refuse_model_inside(out, model)
    shared = _split_options(options or {}, list(dict.fromkeys(generators)))
    rows = real.rows if rows is None else checked_rows(rows)
    if target is not None and not (kind := real.column(target).kind).is_modelled:
        raise InputError(
            f"{real.name}: the target {target!r} is read as {kind}, which is replaced and not "
            "learned. Choose another, or change its kind in a schema file."
        )
    attacker = Attacker.of(real, known, sensitive)
    real.refuse_doubt()
    refuse_small(real, round(MIN_PEOPLE / (1 - HELD_OUT)))
    kept, holdout = real.split(HELD_OUT, seed)
    training = subsample(kept, np.random.default_rng(seed))
    holdout = replace(holdout, name="held-out rows", notes=())

    files = output_folder.output_paths(out, real.origin.suffix)
    with output_folder.replacing_together(out, files.values()) as folder:
        table_file, report_file, audit_file = (folder / path.name for path in files.values())

        def draw(name: str, source: Table, stem: str) -> _Drawn:
            fitted = fit_model(
                source, name, shared[name], target, seed, whole=real, analyses=analyses
            )
            return _spill(fitted, rows, seed, folder / stem)

        def audited(
            source: Table, names: Iterable[str], held_out: Table | None, only: set[str] | None
        ) -> Audit:
            tables = [drawn[name].table(name, real) for name in names]
            return run_audit(
                source,
                tables,
                held_out,
                target=target,
                analyses=analyses,
                only=only,
                seed=seed,
                attacker=attacker,
            )

        drawn = {name: draw(name, training, f"trial-{name}") for name in shared}
        is_refitted = bool(analyses) or _needs_every_row(real, target)
        is_sole_trial = is_refitted and len(drawn) == 1
        found = audited(training, drawn, holdout, trial_checks() if is_sole_trial else None)
        delivered, why = choose(found.to_dict()["tables"])
        if is_refitted:
            whole = subsample(real, np.random.default_rng(seed))
            drawn[delivered] = draw(delivered, whole, delivered)
            found = with_delivered(found, audited(whole, [delivered], None, delivered_checks()))
        data, fitted = found.to_dict(), drawn[delivered].model
        notes = [*why, _REFITTED if is_refitted else _SPLIT, *fitted.notes, *data["notes"]]
        audit = AuditResult(data | {"delivered": delivered, "notes": notes})

        write_table(drawn[delivered].map(lambda chunk: chunk), real.schema, real.origin, table_file)
        audit.to_html(report_file)
        audit.to_json(audit_file)
        moved = output_folder.move_models_out(out, model)
        if model:
            fitted.save(model)
            files["the model"] = model
    return Twin(audit, files, (*moved, *output_folder.earlier_tables(out / table_file.name)))


def _needs_every_row(real: Table, target: str | None) -> bool:
    if real.rows <= _SMALL_TABLE:
        return True
    if target is None or real.column(target).kind not in (Kind.CATEGORY, Kind.BOOLEAN):
        return False
    return bool((real.frame[target].drop_nulls().unique_counts() < _SMALL_CLASS).any())


def _split_options(
    options: Mapping[str, object], generators: list[str]
) -> dict[str, dict[str, Any]]:
    """Give each generator the options that it knows, and refuse one that none of them does."""
    known = {name: option_names(name) for name in generators}
    shared: dict[str, dict[str, Any]] = {name: {} for name in generators}
    for option, value in options.items():
        takers = [name for name in generators if option.replace("-", "_") in known[name]]
        for name in takers or [max(generators, key=lambda name: len(known[name]))]:
            shared[name][option] = value
    for name, own in shared.items():
        make_options(name, own)
    return shared


@dataclass
class _Drawn:
    """Drawn rows, kept on disk so that a twin of any length is drawn once and in bounded memory."""

    model: Model
    rows: int
    paths: list[Path]

    def map(self, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        return (work(pl.read_ipc(path.read_bytes())) for path in self.paths)

    def table(self, name: str, real: Table) -> Table:
        # Drawn rows come in random order, so the first ones are a sample.
        most = sample_rows(len(real.schema.columns))
        frame = pl.scan_ipc(self.paths, glob=False).head(most).collect().rechunk()
        source = self if frame.height < self.rows else None
        schema = replace(real.schema, rows=self.rows)
        return Table(name, schema, frame, source=source, origin=real.origin)


def _spill(model: Model, rows: int, seed: int, stem: Path) -> _Drawn:
    paths = []
    for number, chunk in enumerate(sampler_of(model, rows, seed).in_order()):
        paths.append(stem.with_suffix(f".{number}.arrow"))
        chunk.write_ipc(paths[-1], compression="lz4")
    return _Drawn(model, rows, paths)
