"""`synth` for linked tables: hold subjects out, learn the rest, draw a twin, and audit it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from tabletwin.api.audit_result import AuditResult
from tabletwin.api.fitting import fit_linked
from tabletwin.api.record import linked_record
from tabletwin.api.twin import Twin, restored
from tabletwin.auditing.linked.evidence import LinkedTrial
from tabletwin.auditing.linked.run import audit_linked, with_links
from tabletwin.auditing.linked.study import Study
from tabletwin.auditing.trial import FOLDS, held_out_people
from tabletwin.errors import InputError
from tabletwin.synthesis.linked.model import LinkedModel, subject_sampler
from tabletwin.synthesis.pipeline import MIN_PEOPLE, refuse_small
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.linked import writing
from tabletwin.tables.linked.dataset import Dataset

# Up to this many subjects, none can be spared.
_FEW_SUBJECTS = 2000
# Further trial twins are made while they have no more cells than this in all.
_TRIAL_CELLS = 3_000_000


class LinkedTwin(Twin):
    model: LinkedModel  # type: ignore[assignment]

    def __init__(
        self, audit: AuditResult, model: LinkedModel, tables: Dataset, inputs: list[Path]
    ) -> None:
        self.audit, self.model, self._tables, self._inputs = audit, model, tables, inputs
        self._data = None

    @works_after_fork
    def _restored(self) -> dict[str, Any]:
        tables = self._tables.tables.items()
        return {name: restored(one.frame, one.schema, one.origin) for name, one in tables}

    @property
    def _suffix(self) -> str:
        return writing.file_suffix(self._tables.schema)

    @property
    def _size(self) -> str:
        return f"{self._tables.subjects:,} people in {len(self._tables.tables):,} tables"

    def _files(self, path: Path) -> list[Path]:
        return writing.output_files(self._tables.schema, path)

    def _write(self, path: Path) -> list[dict[str, Any]]:
        twin = self._tables
        files = writing.write_dataset([twin.frames], twin.schema, path)
        by_table = dict(zip(twin.tables, files * len(twin.tables), strict=False))
        return [
            linked_record(by_table[name], twin, name, self.model.subjects)
            for name in dict.fromkeys([*twin.keys.owned, *twin.tables])
        ]


def make_linked_twin(
    real: Dataset, generators: Mapping[str, Mapping[str, Any]], rows: int, study: Study, seed: int
) -> tuple[dict[str, Any], LinkedModel, Dataset]:
    """Return the stored form of the audit, less its notes on the method; the model; its tables."""
    if len(generators) > 1:
        raise InputError(f"{real.name}: linked tables take one generator. Name only one.")
    ((generator, options),) = generators.items()
    refuse_small(real[real.keys.subject], round(MIN_PEOPLE * FOLDS / (FOLDS - 1)))

    def draw(source: Dataset, count: int, turn: int) -> tuple[LinkedModel, Dataset]:
        model = fit_linked(source, generator, options, study, seed + turn, real)
        frames = subject_sampler(model, count, seed + turn).whole()
        twin = real.with_frames(frames)
        # The real cells that could not be read are not the twin's.
        tables = {name: replace(one, unreadable={}) for name, one in twin.tables.items()}
        return model, replace(twin, name=generator, tables=tables, notes=())

    marks = (one[real.households] for one in held_out_people(real.households.max() + 1, seed))
    folds = (
        (real.take(~is_held), replace(real.take(is_held, False), name="held-out people", notes=()))
        for is_held in marks
    )
    if is_refitted := bool(study.analyses) or real.subjects <= _FEW_SUBJECTS:
        cells = sum(real[name].frame.height * real[name].frame.width for name in real.keys.owned)
        trials = [
            LinkedTrial(training, holdout, draw(training, min(rows, real.subjects), turn)[1])
            for turn, (training, holdout) in enumerate(islice(folds, _TRIAL_CELLS // cells or 1), 1)
        ]
        model, twin = draw(real, rows, 0)
        audit = audit_linked(real, [twin], None, study, seed=seed, trials=trials)
    else:
        training, holdout = next(folds)
        model, twin = draw(training, rows, 0)
        audit = audit_linked(training, [twin], holdout, study, seed=seed)
    data = with_links(audit.to_dict(), real) | {"delivered": generator, "refitted": is_refitted}
    return data, model, twin
