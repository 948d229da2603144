"""The main job: hold rows out, learn the rest, draw a twin, audit it, and write everything."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tabletwin.api.auditing import AuditResult
from tabletwin.api.choosing import choose
from tabletwin.api.leftovers import earlier_tables, move_models_out
from tabletwin.api.staging import staging
from tabletwin.auditing.run import run_audit
from tabletwin.errors import InputError
from tabletwin.synthesis.generators.registry import make_options, option_names
from tabletwin.synthesis.model import Model, checked_rows, fit_model, sampler_of
from tabletwin.synthesis.pipeline import MIN_PEOPLE, refuse_small, subsample
from tabletwin.tables.stored import sample_rows
from tabletwin.tables.table import Table
from tabletwin.tables.writing import write_table

Result = TypeVar("Result")

HELD_OUT = 0.2
_TABLE, _MODEL, _REPORT, _AUDIT = "the synthetic table", "the model", "the report", "the audit"


@dataclass(frozen=True)
class Twin:
    audit: AuditResult
    # The generator whose table was written.
    delivered: str
    notes: tuple[str, ...]
    files: dict[str, Path]
    # About files of earlier runs. These name local paths, so they stay out of the report.
    folder_notes: tuple[str, ...]


def output_paths(real: Table, out: Path) -> dict[str, Path]:
    return {
        _TABLE: out / f"synthetic{real.origin.suffix}",
        _REPORT: out / "report.html",
        _AUDIT: out / "audit.json",
    }


def synthesize(
    real: Table,
    out: Path,
    *,
    model: Path | None = None,
    generators: Sequence[str] = ("trees",),
    rows: int | None = None,
    target: str | None = None,
    seed: int = 0,
    options: Mapping[str, object] | None = None,
) -> Twin:
    """Fill `out`, a folder that may be handed on whole. The model is saved only at `model`."""
    # A link in the folder would be replaced by the file, so its own place counts too.
    for place in (model.resolve(), model.parent.resolve()) if model else ():
        if place.is_relative_to(out.resolve()):
            raise InputError(
                f"{model}: a model is as confidential as the data, and the folder {out} may be "
                "handed on whole. Give --model a place outside --out."
            )
    shared = _share_out(options or {}, list(dict.fromkeys(generators)))
    rows = real.rows if rows is None else checked_rows(rows)
    if target is not None and not (kind := real.column(target).kind).is_modelled:
        raise InputError(
            f"{real.name}: the target {target!r} is read as {kind}, which is replaced and not "
            "learned. Choose another, or change its kind in a schema file."
        )
    real.refuse_doubt()
    refuse_small(real, round(MIN_PEOPLE / (1 - HELD_OUT)))
    kept, holdout = real.split(HELD_OUT, seed)
    training = subsample(kept, np.random.default_rng(seed))
    holdout = replace(holdout, name="held-out rows", notes=())

    files = output_paths(real, out)
    with staging(files.values()) as folder:
        models = {
            name: fit_model(training, name, own, target, seed, whole=real)
            for name, own in shared.items()
        }
        drawn = {name: _spill(one, rows, seed, folder / name) for name, one in models.items()}
        tables = [drawn[name].table(name, real) for name in models]
        data = run_audit(training, tables, holdout, target=target, seed=seed).to_dict()
        delivered, why = choose(data["tables"])
        split = f"Learned from {training.rows:,} rows; {holdout.rows:,} others test the twin."
        notes = (*why, split, *models[delivered].notes)
        audit = AuditResult(data | {"delivered": delivered, "notes": [*notes, *data["notes"]]})

        write_table(
            drawn[delivered].map(lambda chunk: chunk),
            real.schema,
            real.origin,
            folder / files[_TABLE].name,
        )
        audit.to_html(folder / files[_REPORT].name)
        audit.to_json(folder / files[_AUDIT].name)
        moved = move_models_out(out, model)
        if model:
            models[delivered].save(model)
    saved = {_MODEL: model} if model else {}
    return Twin(audit, delivered, notes, files | saved, (*moved, *earlier_tables(files[_TABLE])))


def _share_out(options: Mapping[str, object], generators: list[str]) -> dict[str, dict[str, Any]]:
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
class _Spilled:
    """Drawn rows, kept on disk so that a twin of any length is drawn once and in bounded memory."""

    rows: int
    paths: list[Path]

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return (work(pl.read_ipc(path.read_bytes())) for path in self.paths)

    def table(self, name: str, real: Table) -> Table:
        # Drawn rows come in random order, so the first ones are a sample.
        frame = (
            pl.scan_ipc(self.paths, glob=False)
            .head(sample_rows(len(real.schema.columns)))
            .collect()
        )
        source = self if frame.height < self.rows else None
        return Table(
            name,
            replace(real.schema, rows=self.rows),
            frame.rechunk(),
            source=source,
            origin=real.origin,
        )


def _spill(model: Model, rows: int, seed: int, stem: Path) -> _Spilled:
    paths = []
    for number, chunk in enumerate(sampler_of(model, rows, seed).in_order()):
        paths.append(stem.with_suffix(f".{number}.arrow"))
        chunk.write_ipc(paths[-1], compression="lz4")
    return _Spilled(rows, paths)
