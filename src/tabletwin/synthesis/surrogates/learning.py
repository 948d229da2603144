"""Chooses and fits the surrogate for a column."""

from dataclasses import replace

import polars as pl

from tabletwin.privacy.owned_values import OwnedValues
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.surrogates.hashing import private_rng
from tabletwin.synthesis.surrogates.keys import learn_keys
from tabletwin.synthesis.surrogates.people import Names, learn_personal
from tabletwin.synthesis.surrogates.text import learn_text
from tabletwin.tables.schema.columns import Kind, Role
from tabletwin.tables.table import Table

_MADE_OF_NAMES = (Role.NAME, Role.FIRST_NAME, Role.LAST_NAME, Role.EMAIL, Role.ADDRESS, Role.PLACE)


def learn_surrogates(table: Table) -> list[Surrogate]:
    """Fit every identifier and text column, so that a row's names and e-mail address agree."""
    columns = [column for column in table.schema.columns if not column.kind.is_modelled]
    personal = [table.frame[column.name] for column in columns if column.role in _MADE_OF_NAMES]
    rng = private_rng(table.frame)
    names = Names.unused_by(pl.concat(personal), rng) if personal else None
    is_sample = table.rows > table.frame.height
    unit = 10 ** (len(str(table.rows)) - 1)
    surrogates: list[Surrogate] = []
    for column in columns:
        name, role, values = column.name, column.role, table.frame[column.name]
        real = OwnedValues(values, table.people()).where(values.is_not_null())
        if column.kind is Kind.TEXT:
            surrogates.append(learn_text(name, real))
        elif names and role and role in _MADE_OF_NAMES:
            surrogates.append(learn_personal(name, role, real, names))
        else:
            is_phone = role is Role.PHONE
            surrogates.append(
                learn_keys(name, real, table.rows, rng, is_phone=is_phone, is_sample=is_sample)
            )
    return [replace(one, lap=(table.rows // unit + 1) * unit) for one in surrogates]
