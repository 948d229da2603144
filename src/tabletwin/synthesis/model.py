"""A fitted model: a generator inside its blueprint."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.errors import InputError, checked_seed
from tabletwin.files import PathLike
from tabletwin.synthesis.blueprint import Blueprint
from tabletwin.synthesis.conditions import read_conditions
from tabletwin.synthesis.generators.base import Generator, State
from tabletwin.synthesis.generators.registry import GENERATORS, generator_class, make_options
from tabletwin.synthesis.model_file import damaged, read_archive, write_archive
from tabletwin.synthesis.sampling import Sampler
from tabletwin.tables.table import Table
from tabletwin.tables.writing import output_format, restore, write_table

MAX_ROWS = 10**12
Where = Mapping[Any, object]


@dataclass(frozen=True, repr=False)
class Model:
    """Draws synthetic rows. It is as confidential as the data, so hand on only the rows.

    A model fits its training rows better than others, which shows who was in the table.
    """

    generator: str
    # How many rows `sample` draws unless told: as many as the real table has.
    rows: int
    # What was replaced, hidden or enforced, and how fitting went.
    notes: tuple[str, ...]
    blueprint: Blueprint
    # None where no column varies, so that there is nothing to learn.
    fitted: Generator | None

    @classmethod
    def fit(
        cls,
        table: Table,
        generator: str,
        options: Mapping[str, object],
        target: str | None,
        seed: int,
        *,
        whole: Table,
    ) -> Self:
        """Learn from `table`, which is all or part of the rows of `whole`."""
        whole.refuse_doubt()
        kind, settings = generator_class(generator), make_options(generator, options)
        if target is not None:
            table.column(target)
        rng = np.random.default_rng(seed)
        blueprint, lesson = Blueprint.learn(table, whole, target, rng)
        if not blueprint.varying:
            return cls(generator, whole.rows, lesson.notes, blueprint, None)
        fitted = kind.fit(lesson.training, settings, rng)
        with progress.task("Trying the model out"):
            blueprint = blueprint.fenced(fitted, lesson, rng)
        return cls(generator, whole.rows, lesson.notes + fitted.notes, blueprint, fitted)

    def sample(
        self,
        rows: int | None = None,
        seed: int | None = None,
        *,
        where: Where | None = None,
        balance: str | None = None,
    ) -> Any:
        """Return new rows, as the kind of frame that was fitted; for a file, a Polars frame.

        `where` fixes columns' values, and the other columns follow their distribution given those.
        `balance` names a column whose labels are to be equally frequent.
        """
        drawing = self.drawing(rows, seed, where, balance)
        schema, origin = self.blueprint.schema, self.blueprint.origin
        if origin.is_spark:
            from tabletwin.tables.formats.spark import generate

            return generate(origin, schema, drawing.chunks, drawing.chunk)
        return restore(pl.concat(drawing.in_order()), schema, origin)

    def write(
        self,
        path: PathLike,
        rows: int | None = None,
        seed: int | None = None,
        *,
        where: Where | None = None,
        balance: str | None = None,
    ) -> None:
        """Write the rows that `sample` would return, a chunk at a time."""
        output_format(path)
        chunks = self.drawing(rows, seed, where, balance).in_order()
        write_table(chunks, self.blueprint.schema, self.blueprint.origin, path)

    def drawing(
        self,
        rows: int | None,
        seed: int | None,
        where: Where | None = None,
        balance: str | None = None,
    ) -> Sampler:
        conditions = read_conditions(self.blueprint, where, balance)
        count = self.rows if rows is None else checked_rows(rows)
        return Sampler(self.blueprint, self.fitted, conditions, count, checked_seed(seed))

    def save(self, path: PathLike) -> None:
        """Write a model file that only its owner can read. Keep it as you keep the data."""
        state = self.fitted.state() if self.fitted else State({}, {})
        write_archive(path, self.to_dict() | {"settings": state.settings}, state.arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        data, arrays = read_archive(path)
        name = data.get("generator")
        if not isinstance(name, str) or name not in GENERATORS:
            raise InputError(f"{path}: its generator is unknown to this tabletwin. Upgrade.")
        kind = generator_class(name)
        try:
            blueprint = Blueprint.from_dict(data)
            state = State(data["settings"], arrays)
            fitted = kind.restore(blueprint.varying, state) if blueprint.varying else None
            model = cls(
                name, checked_rows(data["rows"]), tuple(map(str, data["notes"])), blueprint, fitted
            )
            # Parts that are each sound may still not fit together.
            with np.errstate(all="ignore"):
                model.drawing(1, 0).rehearse()
        except (Exception, pl.exceptions.PanicException):
            raise damaged(path) from None
        return model

    def to_dict(self) -> dict[str, Any]:
        own = {"generator": self.generator, "rows": self.rows, "notes": list(self.notes)}
        return own | self.blueprint.to_dict()

    def __repr__(self) -> str:
        columns = len(self.blueprint.schema.columns)
        return f"<tabletwin {self.generator} model of {self.rows:,} rows and {columns} columns>"

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"<p>{escape(repr(self).strip('<>'))}</p><ul>{notes}</ul>"


def checked_rows(rows: object) -> int:
    if not isinstance(rows, Integral) or not 0 <= int(rows) <= MAX_ROWS:
        raise InputError(f"rows must be a whole number from 0 to {MAX_ROWS:,}, not {rows!r}.")
    return int(rows)
