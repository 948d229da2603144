"""Dropping a synthetic table's invalid and copied rows."""

from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from tabletwin import progress, threads
from tabletwin.api.inputs import Loader, files_among, frame_name
from tabletwin.auditing.cleaning import Cleaner
from tabletwin.auditing.run import gather_evidence
from tabletwin.files import PathLike, refuse_overwriting
from tabletwin.tables.forks import works_after_fork
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.writing import kept_frame, output_format, write_kept


@dataclass(frozen=True)
class CleanResult:
    """What `clean` returns when it writes a file.

    Attributes
    ----------
    rows, kept : int
        How many rows the synthetic table had, and how many were written.
    notes : tuple of str
        What was dropped, and how far that moved the columns.

    Examples
    --------
    >>> tabletwin.clean(hospital(500), hospital(200, seed=1), "cleaned.csv").rows
    200
    """

    rows: int
    kept: int
    notes: tuple[str, ...]


@overload
def clean(real: Any, synthetic: Any, out: PathLike, **options: Any) -> CleanResult: ...
@overload
def clean(real: Any, synthetic: Any, out: None = None, **options: Any) -> Any: ...
@works_after_fork
def clean(
    real: Any,
    synthetic: Any,
    out: PathLike | None = None,
    *,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> Any:
    """Return a synthetic table without its invalid and copied rows, or write it to `out`.

    Parameters
    ----------
    real, synthetic : path or frame
        A real table, and one made from it by any tool.
    out : str or path, optional
        The file to write, whose suffix decides the format. A `CleanResult` is then returned.
        Without it, the rows come back as the kind of frame that went in; for a file, as Polars.
    schema, entity, seed, **reading
        As for `audit`.

    Examples
    --------
    >>> real = hospital(500)
    >>> leaky = hospital(500, seed=1).vstack(real[:50])
    >>> tabletwin.clean(real, leaky).height <= 500
    True
    """
    if out is not None:
        output_format(out)
        refuse_overwriting(files_among(real, synthetic, schema), [out])
    loader = Loader.of(schema, entity, reading, seed)
    real = loader.real(real, "real")
    table = loader.synthetic(synthetic, real, frame_name(synthetic, "synthetic"))
    (evidence,) = gather_evidence(real, [table], None, None, seed)
    # As in an audit, the checks divide by counts that may be zero.
    quiet = np.errstate(divide="ignore", invalid="ignore", over="ignore")
    with quiet, threads.one_blas_thread(), progress.task(f"Cleaning {table.name}"):
        cleaner = Cleaner(evidence)
        if out is None:
            return kept_frame(table, cleaner.keep, synthetic)
        write_kept(table, cleaner.keep, out)
    notes = (*(real.notes if real.doubt else ()), *cleaner.notes())
    return CleanResult(table.rows, table.rows - cleaner.dropped.total(), notes)
