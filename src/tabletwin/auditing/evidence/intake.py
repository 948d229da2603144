"""Refusing tables that cannot be compared, and narrowing them to the columns that they share."""

from collections.abc import Sequence
from dataclasses import replace

from tabletwin.analysis.formula import Analysis
from tabletwin.errors import InputError, checked_seed
from tabletwin.privacy.features import encode_real, learn_features
from tabletwin.rules.kinds.declared import declared
from tabletwin.tables.table import Table
from tabletwin.wording import quoted

FEWEST_ROWS = 10


def check_tables(
    real: Table, synthetic: Sequence[Table], holdout: Table | None, target: str | None, seed: int
) -> None:
    checked_seed(seed)
    if not synthetic:
        raise InputError("There is no synthetic table to audit. Give at least one.")
    modelled = modelled_names(real)
    if target is not None and real.column(target).name not in modelled:
        raise InputError(
            f"{real.name}: the target {target!r} is an identifier or free text, which cannot be "
            "predicted. Choose another, or change its kind in a schema file."
        )
    if real.rows < FEWEST_ROWS:
        raise InputError(f"{real.name}: too few rows to compare with. Give at least {FEWEST_ROWS}.")
    for table in (real, *synthetic, *([holdout] if holdout else [])):
        if not table.rows:
            raise InputError(f"{table.name}: there are no rows. Check the file.")
        if not set(modelled) & set(table.schema.names):
            raise InputError(
                f"{table.name}: there is no column of numbers, dates or categories to compare. "
                "Check the header, or set the kinds in a schema file."
            )
    if holdout and (lacking := [name for name in modelled if name not in holdout.schema.names]):
        raise InputError(
            f"{holdout.name}: it lacks {quoted(lacking)}. "
            f"A holdout needs the columns of {real.name}."
        )
    if real.schema.rules:
        declared(real.schema.rules, learn_features(real))


def parse_analyses(real: Table, formulas: Sequence[str]) -> tuple[Analysis, ...]:
    if not formulas:
        return ()
    table = encode_real(real)
    try:
        return tuple(
            dict.fromkeys(Analysis.parse(text, table.features, table) for text in formulas)
        )
    except InputError as error:
        raise InputError(f"{real.name}: {error}") from None


def shared_part(table: Table, absent: tuple[str, ...]) -> Table:
    """Leave the absent columns, and the rules on them, out of the schema. The entity stays."""
    if not absent:
        return table
    schema = table.schema
    columns = tuple(c for c in schema.columns if c.name not in absent or c.name == schema.entity)
    features = learn_features(table) if schema.rules else ()
    rules = tuple(
        text
        for text in schema.rules
        if not any(name in absent for rule in declared([text], features) for name in rule.columns)
    )
    return replace(table, schema=replace(schema, columns=columns, rules=rules))


def modelled_names(table: Table) -> list[str]:
    columns = (column for column in table.schema.columns if column.kind.is_modelled)
    return [column.name for column in columns if column.name != table.schema.entity]
