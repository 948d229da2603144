"""People who are named in a lookup table's rows, such as a ward's sister.

However many subjects refer to a row, that makes nobody in it one of many.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from tabletwin.privacy.links.naming import singulars
from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.privacy.referrers import find_referrers
from tabletwin.tables.encoded import OTHER
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.schema.columns import Column, Kind, Role
from tabletwin.tables.schema.headings import NOTES, Heading
from tabletwin.tables.schema.inference import DECLARED
from tabletwin.tables.schema.personal.names import name_role, possible_names
from tabletwin.tables.schema.personal.roles import MENTION, personal_role
from tabletwin.wording import quoted

# A description is of the thing itself, where a remark may be about anyone.
_REMARKS = NOTES - {"description", "text"}
_COMPARED = 2000


def is_personal(column: Column, cells: pl.Series) -> bool:
    """Whether a lookup table's whole column may be about people."""
    heading = Heading.of(column.name)
    if column.kind is Kind.TEXT:
        return heading.has(_REMARKS)
    if column.role is Role.KEY:
        # A product's code is a key too, but is nobody's account, passport or login.
        sample = CodedColumn(column, cells).texts.to_list()
        return bool(sample) and personal_role(heading, sample, False, False) is not None
    return column.role not in (None, Role.PLACE)


def without_third_parties(dataset: Dataset) -> Dataset:
    """Hide each text of a kept row that may name somebody, or say how to reach them."""
    keys, tables, notes = dataset.keys, dict(dataset.tables), []
    for name, referrers in find_referrers(dataset).items():
        if keys[name].public or keys.is_of_other_people(name):
            continue
        frame, schema = tables[name].frame, tables[name].schema
        columns = tuple(_as_label(one, frame[one.name]) for one in schema.columns)
        tables[name] = replace(tables[name], schema=replace(schema, columns=columns))
        found = {
            one.name: _mentions(frame[one.name], referrers.is_kept, singulars(name))
            for one in columns
            if one.takes_any_text and one.name not in keys.key_columns(name)
            if not is_personal(one, frame[one.name])
        }
        if not (hidden := sorted({text for texts in found.values() for text in texts})):
            continue
        named = quoted(column for column in found if found[column])
        notes.append(f"{name}: Texts that may name somebody are hidden in {named}.")
        # A child may repeat the texts of the row that it refers to.
        for key in {name, *(child for child, _ in keys.children(name))}:
            table = tables[key]
            shown = (c for c in table.schema.columns if c.kind is Kind.CATEGORY or key == name)
            texts = {c.name for c in shown if c.takes_any_text} - set(keys.key_columns(key))
            frame = table.frame.with_columns(pl.col(texts).replace(hidden, [OTHER]))
            tables[key] = replace(table, frame=frame)
    return replace(dataset, tables=tables, notes=(*dataset.notes, *notes))


def _as_label(column: Column, cells: pl.Series) -> Column:
    """Drugs and genres have a "name" too, so that heading alone makes nobody a person."""
    is_name = column.role in (Role.NAME, Role.FIRST_NAME, Role.LAST_NAME)
    if not (is_name and Heading.of(column.name).is_bare_name) or column.reason == DECLARED:
        return column
    sample = CodedColumn(column, cells).texts.to_list()
    if name_role(sample, True) or 2 * len(possible_names(sample)) > len(sample):
        return column
    return replace(column, kind=Kind.TEXT, role=None, reason="the names of things")


def _mentions(cells: pl.Series, is_kept: np.ndarray, nouns: set[str]) -> list[str]:
    """Some of the other rows help to tell what the column holds."""
    kept = cells.filter(is_kept).drop_nulls().unique()
    if kept.is_empty():
        return []
    names = possible_names(list({*kept, *cells.drop_nulls().head(_COMPARED)}))
    # In a table of wards, "Victoria Ward" is one.
    names = [one for one in names if one.split()[-1].lower() not in nouns]
    return kept.filter(kept.str.contains(MENTION) | kept.is_in(names)).to_list()
