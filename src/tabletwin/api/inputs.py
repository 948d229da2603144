"""How every function turns its arguments into tables. All loading in `api` goes through here."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from tabletwin.errors import InputError, unknown
from tabletwin.privacy.intake import load_holdout, load_like, load_table
from tabletwin.privacy.linked_intake import load_dataset, load_dataset_like
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.loading import names_a_subject
from tabletwin.tables.linked.opening import open_linked
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.schema.file import SchemaLike
from tabletwin.tables.table import Table

READING_OPTIONS = tuple(field.name for field in fields(ReadOptions))

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Loader:
    """Loads the tables of one call, all with the same options."""

    schema: SchemaLike | None
    entity: str | None
    options: ReadOptions
    seed: int

    @classmethod
    def of(
        cls, schema: SchemaLike | None, entity: str | None, reading: Mapping[str, Any], seed: int
    ) -> Self:
        return cls(schema, entity, reading_options(reading), seed)

    def real(self, source: Any, role: str | None = None) -> Table:
        return load_table(
            source,
            schema=self.schema,
            entity=self.entity,
            options=self.options,
            name=frame_name(source, role),
            seed=self.seed,
        )

    def real_or_linked(self, source: Any, role: str | None = None) -> Table | Dataset:
        """Load one table, or linked tables where the source holds several."""
        name, is_expected = frame_name(source, role), names_a_subject(self.schema)
        if raw := open_linked(source, name, self.options, is_expected=is_expected):
            return load_dataset(raw, schema=self.schema, entity=self.entity, options=self.options)
        return self.real(source, role)

    def linked_like(self, source: Any, real: Dataset, name: str | None) -> Dataset:
        return load_dataset_like(source, real, options=self.options, name=name)

    def holdout(self, source: Any, real: Table) -> Table:
        return load_holdout(source, real, options=self.options, name=frame_name(source, "holdout"))

    def synthetic(self, source: Any, real: Table, name: str | None) -> Table:
        return load_like(source, real, options=self.options, name=name)


def reading_options(keywords: Mapping[str, Any]) -> ReadOptions:
    for name in keywords:
        if name not in READING_OPTIONS:
            raise unknown("option", name, READING_OPTIONS)
    return ReadOptions(**keywords)


def split_reading(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the reading options among `keywords`, misspelled ones too, and the rest."""
    reading = {
        name: value
        for name, value in keywords.items()
        if get_close_matches(name, READING_OPTIONS, cutoff=0.8)
    }
    reading_options(reading)
    return reading, {name: value for name, value in keywords.items() if name not in reading}


def as_names(given: Names) -> tuple[str, ...]:
    """Read an argument that takes one string or several."""
    if given is None:
        return ()
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return (str(given),) if is_one else tuple(given)


def column_name(given: object) -> str | None:
    """A pandas column may be labelled by a number."""
    return None if given is None else str(given)


def refuse_replaced_target(real: Table, target: str | None) -> None:
    if target is not None and not (kind := real.column(target).kind).is_modelled:
        raise InputError(
            f"{real.name}: the target {target!r} is read as {kind}, which is replaced and not "
            "learned. Choose another, or change its kind in a schema file."
        )


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def files_among(*sources: Any) -> list[Path]:
    """Return the paths that no output may replace."""
    paths = (os.fspath(one).removeprefix("sqlite://") for one in sources if is_path(one))
    return [Path(path).expanduser().absolute() for path in paths]


def frame_name(source: Any, role: str | None) -> str | None:
    """Files have names of their own."""
    return None if is_path(source) else role
