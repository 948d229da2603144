"""Learning a table, and opening a saved model."""

from typing import Any

from tabletwin.errors import checked_seed
from tabletwin.files import PathLike
from tabletwin.privacy.intake import load_table
from tabletwin.synthesis.model import Model, fit_model, load_model
from tabletwin.tables.schema.file import SchemaLike


def fit(
    table: Any,
    generator: str = "trees",
    *,
    seed: int | None = 0,
    schema: SchemaLike | None = None,
    entity: str | None = None,
    target: object = None,
    **options: object,
) -> Model:
    """Learn a table: a path, or a pandas, Polars, Arrow or Spark table.

    `target` names the column that the rows will be used to predict, which generators then take
    special care of. `entity` names the column that says whose each row is, or is "none" if each
    row is another person's. Other keywords are the generator's own options.
    """
    seed = checked_seed(seed)
    real = load_table(table, schema=schema, entity=entity, seed=seed)
    return fit_model(
        real, generator, options, None if target is None else str(target), seed, whole=real
    )


def load(path: PathLike) -> Model:
    """Open a model file. This runs no code from it."""
    return load_model(path)
