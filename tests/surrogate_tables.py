from types import SimpleNamespace

import polars as pl

from tabletwin.records import from_data, to_data
from tabletwin.synthesis.surrogates.learning import learn_surrogates
from tabletwin.tables.schema.columns import Column, Kind, Role, Schema
from tabletwin.tables.table import Table


def learned(values, role=Role.KEY, kind=Kind.IDENTIFIER, people=None, rows=None):
    """Return a column's surrogate, by way of JSON. With `rows`, the values are a sample."""
    people = range(len(values)) if people is None else people
    frame = pl.DataFrame(
        {"x": list(values), "who": list(map(str, people))}, {"x": pl.String, "who": pl.String}
    )
    schema = Schema((Column("x", kind, role=role), Column("who", Kind.CATEGORY)), entity="who")
    source = SimpleNamespace(rows=rows) if rows else None
    (surrogate,) = learn_surrogates(Table("table", schema, frame, source=source))
    return from_data(type(surrogate), to_data(surrogate), "a surrogate").loaded()
