"""What `synth` returns, and how it is saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.api import output_folder
from tabletwin.api.audit_result import AuditResult
from tabletwin.api.output_folder import AUDIT, PAGES, REPORT, SHEET
from tabletwin.api.record import file_record
from tabletwin.api.spilling import SpilledRows
from tabletwin.files import (
    PathLike,
    refuse_model_inside,
    refuse_overwriting,
    replacing_together,
    write_text,
)
from tabletwin.synthesis.model import Model
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.origin import Origin
from tabletwin.tables.schema.columns import Schema
from tabletwin.tables.writing import restore, write_table


@dataclass(frozen=True)
class SaveResult:
    """What `Twin.save` returns.

    Attributes
    ----------
    files : dict
        What was written, and where.
    notes : tuple of str
        About files of earlier runs that lay in the folder.

    Examples
    --------
    >>> saved = tabletwin.synth(hospital(200), generator="copula").save("twin")
    >>> saved.files["the report"].name
    'report.html'
    """

    files: dict[str, Path]
    notes: tuple[str, ...]


class Twin:
    """What `synth` returns: a synthetic table and its audit. A notebook shows it as its report.

    Attributes
    ----------
    audit : AuditResult
        The verdicts on `data`, with their evidence.
    model : Model
        Draws more rows. It is as confidential as the real data.

    Examples
    --------
    >>> twin = tabletwin.synth(hospital(200), generator="copula")
    >>> twin.model.generator
    'copula'
    """

    _pages: tuple[str, ...] = (SHEET, REPORT, AUDIT)

    def __init__(
        self, audit: AuditResult, model: Model, rows: SpilledRows, inputs: list[Path]
    ) -> None:
        self.audit, self.model, self._rows, self._inputs = audit, model, rows, inputs
        self._data: Any = None

    @property
    def data(self) -> Any:
        """The audited rows, as the kind of frame that went in; for a file, a Polars frame.

        Linked tables give a dict of frames.

        Examples
        --------
        >>> twin.data.height
        200
        """
        if self._data is None:
            self._data = self._restored()
        return self._data

    @works_after_fork
    def _restored(self) -> Any:
        decoder = self.model.decoder
        return restored(pl.concat(self._rows), decoder.schema, decoder.origin)

    @property
    def _suffix(self) -> str:
        return self.model.decoder.origin.suffix

    @property
    def _size(self) -> str:
        return f"{self._rows.rows:,} rows"

    def _files(self, path: Path) -> list[Path]:
        return [path]

    def _write(self, path: Path) -> list[dict[str, Any]]:
        """Write the rows, and return each table's record."""
        decoder = self.model.decoder
        write_table(self._rows, decoder.schema, decoder.origin, path)
        return [file_record(path, self.model, self._rows)]

    def _write_pages(self, folder: Path, tables: list[dict[str, Any]]) -> AuditResult:
        """Write `_pages` about the `tables` written, and return the audit as it then stands."""
        from tabletwin.report.html import datasheet_page

        data = self.audit.to_dict()
        data["record"]["files"] = tables
        write_text(datasheet_page(data), folder / SHEET)
        audit = AuditResult(data)
        audit.to_html(folder / REPORT)
        audit.to_json(folder / AUDIT)
        return audit

    @works_after_fork
    def save(self, folder: PathLike, *, model: PathLike | None = None) -> SaveResult:
        """Write the table in the input's format, its data sheet and report: a folder to hand on.

        Under `epsilon`, guarantee.json takes the place of the report and the audit.

        Parameters
        ----------
        folder : str or path
            Its earlier outputs are replaced only once all the new ones are written.
        model : str or path, optional
            Where to save the model, outside `folder`. Without it, the model is not saved.

        Examples
        --------
        >>> twin.save("twin").files["the synthetic table"].name
        'synthetic.csv'
        """
        out, model_file = Path(folder), None if model is None else Path(model)
        table = out / f"synthetic{self._suffix}"
        pages = {PAGES[name]: out / name for name in self._pages}
        finals = [*self._files(table), *pages.values()]
        stale = [out / name for name in PAGES if name not in self._pages]
        refuse_overwriting(self._inputs, [*finals, *stale])
        if model_file:
            refuse_model_inside(out, model_file)
            refuse_overwriting(self._inputs, [model_file], "--model")
        files = {"the synthetic table": table} | pages
        with replacing_together(out, finals) as scratch:
            audit = self._write_pages(scratch, self._write(scratch / table.name))
            moved = output_folder.move_models_out(out, model_file)
            moved += output_folder.remove_earlier(stale)
            if model_file:
                self.model.save(model_file)
                files["the model"] = model_file
        self.audit = audit
        return SaveResult(files, (*moved, *output_folder.earlier_tables(out, finals)))

    def __repr__(self) -> str:
        verdicts = ", ".join(map(" ".join, self.audit.verdicts.items()))
        return f"<Twin of {self._size}: {verdicts}>"

    def _repr_html_(self) -> str:
        return self.audit._repr_html_()


def restored(rows: pl.DataFrame, schema: Schema, origin: Origin) -> Any:
    if origin.is_spark:
        from tabletwin.tables.formats.spark import generate

        return generate(origin, schema, 1, lambda _: rows)
    return restore(rows, schema, origin)
