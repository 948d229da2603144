"""`fit` and `synth` under `epsilon`. After the reading, no step is the ordinary one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from tabletwin.api.audit_result import AuditResult
from tabletwin.api.inputs import Loader, refuse_replaced_target
from tabletwin.api.output_folder import GUARANTEE, SHEET
from tabletwin.api.record import run_record
from tabletwin.api.spilling import SpilledRows
from tabletwin.api.twin import Twin
from tabletwin.auditing.decision import with_decisions
from tabletwin.auditing.evidence.attacker import Attacker
from tabletwin.auditing.run import NO_HOLDOUT, run_audit
from tabletwin.errors import InputError
from tabletwin.files import write_json, write_text
from tabletwin.synthesis.generators.registry import PRIVATE, make_options
from tabletwin.synthesis.model import Model, sampler_of
from tabletwin.synthesis.pipeline import subsample
from tabletwin.tables.formats.opening import open_source
from tabletwin.tables.options import CellByCell
from tabletwin.tables.schema.file import declare
from tabletwin.tables.table import Table
from tabletwin.tables.values.cells import MISSING_WORDS

if TYPE_CHECKING:
    from tabletwin.privacy.differential.accountant import Budget

_ALL_LEARNED = "Learned from all the people, so utility may be flattered."
_AUDIT_NOTE = (
    "The verdicts and the report come from the real rows. The guarantee does not cover them, so "
    "keep them where the real table is kept."
)


@dataclass(frozen=True)
class PrivateJob:
    loader: Loader
    source: Any
    table: Table
    budget: "Budget"
    target: str | None
    analyses: Sequence[str]

    @classmethod
    def of(
        cls,
        source: Any,
        loader: Loader,
        generators: Sequence[str],
        settings: Mapping[str, object],
        budget: tuple[float | None, float | None],
        target: str | None,
        analyses: Sequence[str],
    ) -> Self:
        """Refuse what can be refused before any of the budget is spent."""
        if budget[0] is None:
            raise InputError("--delta is part of a privacy budget. Give --epsilon too.")
        if others := [name for name in generators if name != PRIVATE]:
            raise InputError(
                f"the generator {others[0]!r} cannot honour --epsilon. Leave out --generator, or "
                "leave out --epsilon."
            )
        from tabletwin.privacy.differential.accountant import Budget

        checked = Budget.checked(*budget)
        make_options(PRIVATE, settings)
        table = loader.real_or_linked(source)
        if not isinstance(table, Table):
            raise InputError(
                f"{table.name}: --epsilon takes one table, and these are linked tables. Join them "
                "into one and give --entity, or leave out --epsilon."
            )
        refuse_replaced_target(table, target)
        return cls(loader, source, table, checked, target, analyses)

    def fit(self) -> Model:
        from tabletwin.privacy.differential.accountant import Accountant
        from tabletwin.privacy.differential.description import PublicDescription, curate
        from tabletwin.synthesis.generators.private.fitting import fit_privately

        table, loader = self.table, self.loader
        declared = declare(loader.schema, table.name, table.schema.names)
        stored = open_source(self.source, table.name, CellByCell(**asdict(loader.options)))
        public = PublicDescription.of(table, stored, declared, loader.entity, loader.options)
        curator = curate(stored, public, Accountant(self.budget))
        rng = np.random.default_rng(loader.seed)
        try:
            fit = fit_privately(public, curator, self.target, self.analyses, rng)
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
        return Model(PRIVATE, fit.decoder.schema.rows, fit.notes, fit.decoder, fit.generator)

    def synth(self, rows: int | None, attacker: Attacker, inputs: list[Path]) -> "PrivateTwin":
        """No rows are held out: the guarantee stands in for the attacks that would need them."""
        model, seed = self.fit(), self.loader.seed
        drawn = SpilledRows(sampler_of(model, rows, seed).in_order())
        as_read = SpilledRows(_as_read(chunk, model, self.table) for chunk in drawn)
        data = run_audit(
            subsample(self.table, np.random.default_rng(seed)),
            [as_read.table(PRIVATE, self.table)],
            None,
            target=self.target,
            analyses=self.analyses,
            seed=seed,
            attacker=attacker,
        ).to_dict()
        notes = [_ALL_LEARNED if note == NO_HOLDOUT else note for note in data["notes"]]
        settings = {"generator": PRIVATE, "target": self.target, "analyses": self.analyses}
        record = run_record(seed, settings | {"entity": model.decoder.schema.entity})
        data |= {
            "delivered": PRIVATE,
            "notes": [*model.notes, *notes, _AUDIT_NOTE],
            "guarantee": model.guarantee,
            "record": record | {"real_rows": self.table.rows},
        }
        return PrivateTwin(AuditResult(with_decisions(data)), model, drawn, inputs, record)


def _as_read(chunk: pl.DataFrame, model: Model, real: Table) -> pl.DataFrame:
    """Read the twin as the real rows were: NA is no category, and "<5" may count as no number."""
    for form in model.decoder.origin.forms:
        meanings = {word.text: word.value for word in real.origin.by_name[form.name].words}
        for word in (word for word in form.words if word.text in meanings):
            values = chunk[form.name]
            is_word = values.eq_missing(word.number)
            chunk = chunk.with_columns(values.set(is_word, meanings[word.text]))
    for name in (column.name for column in real.schema.columns if column.kind.is_categorical):
        words = (
            word for word in chunk[name].drop_nulls().unique() if word.lower() in MISSING_WORDS
        )
        if markers := [word for word in words if word not in real.frame[name]]:
            chunk = chunk.with_columns(chunk[name].replace(markers, None))
    return chunk


class PrivateTwin(Twin):
    """Its folder is written from the model, the rows drawn and the user's settings alone."""

    _pages = (SHEET, GUARANTEE)

    def __init__(
        self,
        audit: AuditResult,
        model: Model,
        rows: SpilledRows,
        inputs: list[Path],
        record: dict[str, Any],
    ) -> None:
        super().__init__(audit, model, rows, inputs)
        self._record = record

    def _write_pages(self, folder: Path, tables: list[dict[str, Any]]) -> AuditResult:
        from tabletwin.report.html import datasheet_page

        record, guarantee = self._record | {"files": tables}, self.model.guarantee or {}
        write_text(datasheet_page({"record": record, "guarantee": guarantee}), folder / SHEET)
        digests = {one["name"]: one["sha256"] for one in tables}
        write_json(guarantee | {"sha256": digests}, folder / GUARANTEE)
        return self.audit
