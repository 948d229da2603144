"""The main job: hold rows out, learn the rest, draw a twin, and audit it."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tabletwin.api.audit_result import AuditResult
from tabletwin.api.choosing import choose
from tabletwin.api.inputs import (
    Loader,
    Names,
    as_names,
    column_name,
    files_among,
    refuse_replaced_target,
    split_reading,
)
from tabletwin.api.linked_twin import LinkedTwin, make_linked_twin
from tabletwin.api.private import PrivateJob
from tabletwin.api.record import run_record
from tabletwin.api.spilling import SpilledRows
from tabletwin.api.twin import Twin
from tabletwin.auditing.decision import with_decisions
from tabletwin.auditing.evidence.attacker import Attacker
from tabletwin.auditing.linked.study import Study
from tabletwin.auditing.run import run_audit
from tabletwin.auditing.trial import FOLDS, Trial, splits
from tabletwin.errors import checked_seed
from tabletwin.synthesis.generators.registry import make_options, option_names
from tabletwin.synthesis.linked.model import LinkedModel
from tabletwin.synthesis.model import Model, checked_rows, fit_model, sampler_of
from tabletwin.synthesis.pipeline import MIN_PEOPLE, refuse_small, subsample
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.table import Table

# Up to this many rows, or with a class of the target this small, no row can be spared.
_SMALL_TABLE, _SMALL_CLASS = 20_000, 100
# A trial twin is as long as the delivered one, up to this many rows or the real table's.
_TRIAL_ROWS = 100_000
_SPLIT = "Learned from four fifths of the people; the others test the twin."
_REFITTED = (
    "Learned from all the people. The figures on attacks and prediction need unseen rows, so they "
    "are of trial twins, each made without a fifth of them. The others, and the search for "
    "copies, are of the delivered table."
)


class _Drawn(NamedTuple):
    source: Table
    model: Model
    rows: SpilledRows
    table: Table


@works_after_fork
def synth(
    real: Any,
    *,
    generator: Names = None,
    rows: int | None = None,
    target: object = None,
    analysis: Names = None,
    known: str | list[str] | None = None,
    sensitive: str | list[str] | None = None,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    seed: int | None = 0,
    epsilon: float | None = None,
    delta: float | None = None,
    **options: Any,
) -> Twin:
    """Make a synthetic twin of a table, and audit it against people that it never saw.

    Parameters
    ----------
    real : path or frame
        A file, or a pandas, Polars, Arrow or Spark table; or linked tables, as for `fit`.
    generator : str or list of str
        As for `fit`. Of several, the safest and then the best is delivered.
    rows : int, optional
        By default, as many as the real table has. Of linked tables, the rows of the people's.
    target, analysis, schema, entity, seed, **options
        As for `fit`.
    epsilon, delta : float, optional
        As for `fit`. No people are held out, and the audit is not saved with the twin.
    known, sensitive
        As for `audit`.

    Examples
    --------
    >>> twin = tabletwin.synth(hospital(1000).select("age", "smoker", "died"), target="died")
    >>> twin.data.height, twin.audit.verdicts["validity"]
    (1000, 'pass')
    """
    seed = checked_seed(seed)
    reading, settings = split_reading(options)
    analysis = as_names(analysis)
    if epsilon is not None or delta is not None:
        loader, budget = Loader.of(schema, entity, reading, seed), (epsilon, delta)
        job = PrivateJob.of(
            real, loader, as_names(generator), settings, budget, column_name(target), analysis
        )
        return job.synth(rows, Attacker.of(job.table, known, sensitive), files_among(real, schema))
    generators = _split_options(settings, list(dict.fromkeys(as_names(generator))) or ["trees"])
    table = Loader.of(schema, entity, reading, seed).real_or_linked(real)
    real_rows = table.subjects if isinstance(table, Dataset) else table.rows
    rows, inputs = real_rows if rows is None else checked_rows(rows), files_among(real, schema)

    def result(audit: dict[str, Any], model: Model | LinkedModel) -> AuditResult:
        # Reading options stay out, since a query may quote real values.
        name = model.generator
        given = {"generator": name, "options": generators[name], "target": target}
        given |= {"analyses": analysis, "entity": entity, "known": known, "sensitive": sensitive}
        record = run_record(seed, given, files_among(real)) | {"real_rows": real_rows}
        return AuditResult(with_decisions(audit) | {"record": record})

    if isinstance(table, Dataset):
        study = Study.of(table, column_name(target), analysis, as_names(known), as_names(sensitive))
        audit, linked, tables = make_linked_twin(table, generators, rows, study, seed)
        audit["notes"][:0] = [_REFITTED if audit["refitted"] else _SPLIT, *linked.notes]
        return LinkedTwin(result(audit, linked), linked, tables, inputs)
    audit, model, drawn = _make_twin(
        table,
        generators,
        rows=rows,
        target=column_name(target),
        analyses=analysis,
        attacker=Attacker.of(table, known, sensitive),
        seed=seed,
    )
    return Twin(result(audit, model), model, drawn, inputs)


def _make_twin(
    real: Table,
    generators: dict[str, dict[str, Any]],
    *,
    rows: int,
    target: str | None,
    analyses: tuple[str, ...],
    attacker: Attacker,
    seed: int,
) -> tuple[dict[str, Any], Model, SpilledRows]:
    refuse_replaced_target(real, target)
    real.refuse_doubt()
    refuse_small(real, round(MIN_PEOPLE * FOLDS / (FOLDS - 1)))
    folds = splits(real, seed)
    training, holdout = next(folds)
    audited = partial(run_audit, target=target, analyses=analyses, seed=seed, attacker=attacker)

    def draw(name: str, source: Table, rows: int, turn: int = 0) -> _Drawn:
        source = subsample(source, np.random.default_rng(seed))
        options = generators[name]
        model = fit_model(source, name, options, target, seed + turn, whole=real, analyses=analyses)
        spilled = _draw(model, rows, seed + turn)
        return _Drawn(source, model, spilled, spilled.table(name, real))

    is_refitted = bool(analyses) or _needs_every_row(real, target)
    trial_rows = min(rows, max(real.rows, _TRIAL_ROWS)) if is_refitted else rows
    drawn = {name: draw(name, training, trial_rows) for name in generators}
    delivered, why, found = next(iter(drawn)), tuple[str, ...](), None
    if len(drawn) > 1 or not is_refitted:
        found = audited(drawn[delivered].source, [one.table for one in drawn.values()], holdout)
        delivered, why = choose(found.to_dict()["tables"])
    twin = drawn[delivered]
    if is_refitted or not found:
        trials = [Trial(twin.source, holdout, twin.table)]
        for turn, (training, holdout) in enumerate(folds, 1):
            twin = draw(delivered, training, trial_rows, turn)
            trials.append(Trial(twin.source, holdout, twin.table))
        twin = draw(delivered, real, rows)
        whole = audited(twin.source, [twin.table], None, trials=trials)
        found = found.with_delivered(whole) if found else whole
    data, model = found.to_dict(), twin.model
    notes = [*why, _REFITTED if is_refitted else _SPLIT, *model.notes, *data["notes"]]
    data |= {"delivered": delivered, "refitted": is_refitted, "notes": notes}
    return data, model, twin.rows


def _draw(model: Model, rows: int, seed: int) -> SpilledRows:
    return SpilledRows(sampler_of(model, rows, seed).in_order())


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
