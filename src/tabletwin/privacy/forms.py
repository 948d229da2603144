"""What may be told of how a column was stored. A form goes into outputs and model files."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabletwin.privacy.holders import shared_categories
from tabletwin.tables.origin import Form
from tabletwin.tables.schema.inference import ParsedColumn
from tabletwin.tables.values.cells import MISSING_WORDS, to_strings


def shareable_form(one: ParsedColumn, cells: pl.Series, people: np.ndarray) -> Form:
    """Return the column's form, with only such levels and spellings as enough people hold."""
    form = replace(one.reader.form, missing_marker=_missing_spelling(cells, one.canonical, people))
    if not form.levels:
        return form
    if not one.column.kind.is_modelled:
        return replace(form, levels=(), value_labels=())
    shared = set(shared_categories(to_strings(one.canonical, Form("")), people))
    kept = [index for index, level in enumerate(form.levels) if level in shared]
    value_labels = tuple(form.value_labels[index] for index in kept) if form.value_labels else ()
    return replace(
        form, levels=tuple(form.levels[index] for index in kept), value_labels=value_labels
    )


def _missing_spelling(cells: pl.Series, canonical: pl.Series, people: np.ndarray) -> str | None:
    """Return the commonest spelling of the missing values, unless it is a few people's word."""
    if canonical.null_count() == cells.null_count():
        return None
    is_missing = canonical.is_null()
    missing = cells.filter(is_missing).alias("spelling")
    if missing.dtype != pl.String:
        is_nan = missing.dtype.is_float() and missing.is_nan().sum() > missing.null_count()
        return "NaN" if is_nan else None
    counts = missing.value_counts().sort(["count", "spelling"], descending=True)
    shared = set(shared_categories(missing, people[is_missing.to_numpy()]))
    for spelling in counts["spelling"]:
        if spelling is None or spelling in shared or spelling.strip().lower() in MISSING_WORDS:
            return spelling
    return None
