"""Reading a SAS, SPSS or Stata file, with its labels, formats and missing-value codes."""

import io
import math
import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import polars as pl

from tabletwin.errors import InputError, missing_extra
from tabletwin.processes import call_in_new_process
from tabletwin.tables.formats.frames import from_polars
from tabletwin.tables.formats.statistical.dates import scales_of, to_temporal
from tabletwin.tables.formats.statistical.readstat import read_cells
from tabletwin.tables.formats.text import guess_encoding
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.origin import Container, Form, Origin, Variable, type_name
from tabletwin.tables.raw_table import RawTable, in_memory
from tabletwin.tables.schema.kinds import guess_by_value_labels
from tabletwin.tables.values.cells import to_strings, without_codes

# Each suffix, and pyreadstat's name for the format.
READ = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".xpt": "xport", ".sas7bdat": "sas7bdat"}

# Stata's missing values .a to .z are held as numbers that every numeric type has exactly.
TAGS = {tag: 2**62 + index * 2**40 for index, tag in enumerate(ascii_lowercase)}
_TYPES = {"string": pl.String, "double": pl.Float64, "float": pl.Float32}
# How a file starts, and pyreadstat's number for that version.
_VERSIONS = {
    rb"HEADER RECORD\*+LIBV8": 8,
    rb"<stata_dta><header><release>117": 13,
    rb"[\x66-\x73][\x00-\x02]\x01": 10,
}


def open_statistical(path: Path, name: str, options: ReadOptions) -> RawTable:
    suffix = path.suffix.lower()
    suffix = {".zsav": ".sav", ".sas7bdat": ".xpt"}.get(suffix, suffix)
    with path.open("rb") as file:
        start = file.read(40)
    notes = []
    if path.suffix.lower() != ".xpt":
        cells, about = _read(path, name, options.encoding)
    elif len(re.findall(rb"HEADER RECORD\*{7}MEMB", path.read_bytes())) > 1:
        # ReadStat would take the later data sets for rows of the first.
        raise InputError(f"{name}: it holds several data sets. Export each to a file of its own.")
    else:
        # A transport file does not name its encoding. Latin-1 keeps every byte for the detector.
        cells, about = _read(path, name, options.encoding or "ISO-8859-1")
        texts = (
            cells[key] for key, one in about.readstat_variable_types.items() if one == "string"
        )
        text = "\n".join(filter(None, chain(about.column_labels, *texts)))
        if not (options.encoding or text.isascii()):
            encoding = guess_encoding(io.BytesIO(text.encode("latin-1")))
            if options.by_cell:
                raise InputError(f"{name}: its encoding is a guess. Give --encoding {encoding}.")
            cells, about = _read(path, name, encoding)
            notes.append(f"Read as {encoding} text.")
    read_columns = [
        _read_column(cells.pop(key), key, about, suffix, options.by_cell) for key in list(cells)
    ]
    frame, plain = from_polars(pl.DataFrame([column for column, _ in read_columns]), name)
    forms = tuple(
        _with_labels(frame[form.name], _described(form, own))
        for form, (_, own) in zip(plain, read_columns, strict=True)
    )
    version = next((number for mark, number in _VERSIONS.items() if re.match(mark, start)), 0)
    table, title = about.table_name or "", about.file_label or ""
    origin = Origin(Container.TYPED, suffix, forms, sheet=table, version=version, title=title)
    return in_memory(name, origin, frame, notes)


def _read(path: Path, name: str, encoding: str | None) -> tuple[dict[str, list], Any]:
    library, kind = import_pyreadstat(name), READ[path.suffix.lower()]
    try:
        return call_in_new_process(read_cells, path, kind, encoding)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"{name}: cannot be read ({str(error)[:80]}). Save it again, or give --encoding."
        ) from None
    except Exception:
        raise InputError(f"{name}: the file is damaged or cut short. Save it again.") from None


def _read_column(
    cells: list, key: str, about: Any, suffix: str, by_cell: bool
) -> tuple[pl.Series, Form]:
    """Return a column with its missing-value codes in it, and what the file says of it."""
    dtype = _TYPES.get(about.readstat_variable_types[key], pl.Int64)
    display = about.original_variable_types[key] or ""
    if dtype != pl.String and scales_of(display, suffix):
        dtype = pl.Float64
    labels = about.variable_value_labels.get(key, {})
    ranges = [(one["lo"], one["hi"]) for one in about.missing_ranges.get(key, ())]
    if dtype != pl.String:
        labels = {TAGS.get(code, code): text for code, text in labels.items()}
    if tags := sorted(about.missing_user_values.get(key, ())):
        cells = [TAGS.get(cell, cell) for cell in cells]
        ranges = [(float(TAGS[tag]),) * 2 for tag in tags]
    column = pl.Series(key, cells, dtype)
    codes = to_strings(pl.Series(list(labels), strict=False).cast(dtype, strict=False))
    variable = Variable(
        about.column_names_to_labels[key] or "",
        about.variable_measure[key],
        tuple((code, text) for code, text in zip(codes, labels.values(), strict=True) if code),
        tuple((_bound(low), _bound(high)) for low, high in ranges),
        is_tagged=bool(tags),
        storage=about.readstat_variable_types[key] if suffix == ".dta" else "",
    )
    if dtype == pl.String:
        # These packages have no missing string but the empty one.
        return column.replace("", None), Form(key, display=display, variable=variable)
    form = Form(key, display=display, variable=variable)
    valid = without_codes(column, form)
    if (found := to_temporal(valid, display, suffix, by_cell)) is None:
        return column, form
    temporal, scale = found
    if by_cell or valid.count() == column.count():
        bare = Variable(variable.label, variable.measure, storage=variable.storage)
        return temporal, replace(form, variable=bare)
    # No type of dates holds a code such as -9, so the cells stay numbers until they are read.
    coded = replace(variable, time_scale=(scale.unit, scale.epoch))
    return column, replace(form, dtype=type_name(temporal.dtype), variable=coded)


def _described(form: Form, own: Form) -> Form:
    dtype = own.dtype if own.variable and own.variable.time_scale else form.dtype
    return replace(form, dtype=dtype, display=own.display, variable=own.variable)


def _bound(code: float | str) -> float | str | None:
    return code if isinstance(code, str) or math.isfinite(code) else None


def _with_labels(column: pl.Series, form: Form) -> Form:
    """Value labels are a column's levels if each valid code has one, or if they identify people."""
    assert form.variable
    if not (labels := dict(form.variable.value_labels)) or form.variable.time_scale:
        return form
    valid = without_codes(column, form)
    labelled = replace(
        form,
        levels=tuple(labels),
        value_labels=tuple(labels.values()),
        variable=replace(form.variable, value_labels=()),
    )
    codes = set(to_strings(valid.unique()).drop_nulls())
    is_covered = column.dtype.is_numeric() and codes <= set(labels)
    return labelled if is_covered or guess_by_value_labels(valid, labelled) else form


def import_pyreadstat(name: str) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise missing_extra(f"{name}: a SAS, SPSS or Stata file", "formats") from None
    return pyreadstat
