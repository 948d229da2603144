"""Chooses and fits the stand-in for a column."""

import polars as pl

from tabletwin.generators.standins.base import Standin
from tabletwin.generators.standins.keys import learn_keys, learn_phones
from tabletwin.generators.standins.people import Names, learn_personal
from tabletwin.generators.standins.text import learn_text
from tabletwin.tables.schema import Column, Kind, Role
from tabletwin.tables.table import Table

_MADE_OF_NAMES = (Role.NAME, Role.FIRST_NAME, Role.LAST_NAME, Role.EMAIL, Role.ADDRESS)


def learn_standins(table: Table) -> list[Standin]:
    """Fit every identifier and text column, so that a row's names and e-mail address agree."""
    columns = [column for column in table.schema.columns if not column.kind.is_modelled]
    personal = [table.frame[column.name] for column in columns if column.role in _MADE_OF_NAMES]
    names = Names.unused_by(pl.concat(personal)) if personal else None
    is_sample = table.rows > table.frame.height
    return [learn_standin(c, table.frame[c.name], names, is_sample) for c in columns]


def learn_standin(
    column: Column, values: pl.Series, names: Names | None = None, is_sample: bool = False
) -> Standin:
    """Fit one column. `is_sample` says that the column has further values, unseen."""
    if column.kind is Kind.TEXT:
        return learn_text(column.name, values)
    if column.role and column.role in _MADE_OF_NAMES:
        return learn_personal(column.name, column.role, values, names or Names.unused_by(values))
    learn = learn_phones if column.role is Role.PHONE else learn_keys
    return learn(column.name, values, is_sample)
