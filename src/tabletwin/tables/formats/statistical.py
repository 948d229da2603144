"""SAS, SPSS and Stata files, through pyreadstat."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.errors import InputError, missing_extra
from tabletwin.tables.formats.frames import from_polars
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Container, Form, Origin
from tabletwin.tables.raw_table import RawTable, in_memory
from tabletwin.tables.schema.kinds import guess_by_value_labels
from tabletwin.tables.values.cells import to_strings

# Each suffix, and pyreadstat's name for the format.
READ = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".xpt": "xport", ".sas7bdat": "sas7bdat"}
# SAS cannot open a .sas7bdat that another program wrote; its exchange format is .xpt.
WRITTEN = (".sav", ".dta", ".xpt")


def open_statistical(path: Path, name: str, options: ReadOptions) -> RawTable:
    library, suffix = _library(name), path.suffix.lower()
    read = getattr(library, f"read_{READ[suffix]}")
    try:
        frame, about = read(str(path), encoding=options.encoding, output_format="polars")
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{name}: cannot be read ({str(error)[:80]}). Save it again, or give --encoding."
        ) from None
    # These packages have no missing string but the empty one.
    frame = pl.DataFrame([c.replace("", None) if c.dtype == pl.String else c for c in frame])
    frame, forms = from_polars(frame, name)
    labels = about.variable_value_labels
    forms = tuple(_with_labels(frame[form.name], form, labels.get(form.name)) for form in forms)
    suffix = {".zsav": ".sav", ".sas7bdat": ".xpt"}.get(suffix, suffix)
    return in_memory(name, Origin(Container.TYPED, suffix, forms), frame, [])


def write_statistical(
    chunks: Iterable[pl.DataFrame], forms: list[Form], path: Path, name: str
) -> None:
    library, suffix = _library(name), path.suffix.lower()
    frame = pl.concat(chunks, how="vertical_relaxed")
    value_labels = {form.name: _labels_by_code(form) for form in forms if form.value_labels}
    extra = {} if suffix == ".xpt" else {"variable_value_labels": value_labels}
    try:
        getattr(library, f"write_{READ[suffix]}")(frame, str(path), **extra)
    except (library.ReadstatError, library.PyreadstatError) as error:
        raise InputError(
            f"{name}: cannot be written ({str(error)[:120]!r}). Write .csv or .parquet instead."
        ) from None


def _with_labels(column: pl.Series, form: Form, labels: dict[Any, str] | None) -> Form:
    """Keep a column's value labels if each of its codes has one, or if they identify people."""
    named = {
        str(int(code) if isinstance(code, float) and code.is_integer() else code): text
        for code, text in (labels or {}).items()
        # Stata's missing values .a to .z have labels too.
        if isinstance(code, str) != column.dtype.is_numeric()
    }
    if not named or column.dtype.is_temporal():
        return form
    labelled = replace(form, levels=tuple(named), value_labels=tuple(named.values()))
    codes = set(to_strings(column.unique(), form).drop_nulls())
    is_covered = column.dtype.is_numeric() and codes <= set(named)
    return labelled if is_covered or guess_by_value_labels(column, labelled) else form


def _labels_by_code(form: Form) -> dict[str | float, str]:
    codes: Sequence[str | float] = form.levels or ()
    if form.dtype != "String":
        codes = [int(n) if n.removeprefix("-").isdigit() else float(n) for n in form.levels or ()]
    return dict(zip(codes, form.value_labels, strict=True))


def _library(name: str) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise missing_extra(f"{name}: a SAS, SPSS or Stata file", "formats") from None
    return pyreadstat
