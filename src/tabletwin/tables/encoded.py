"""A table as one float matrix, the form that generators, the audit and the ranking share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tabletwin.records import stored_as
from tabletwin.tables.schema.columns import Column, Kind, Period
from tabletwin.tables.table import Table
from tabletwin.tables.values.precision import on_period
from tabletwin.tables.values.words import tags

OTHER = "(other)"


@dataclass(frozen=True)
class Feature:
    """A modelled column. Category i has code i; rare and unseen ones share the code `other`."""

    name: str
    kind: Kind
    step: float = 0.0
    categories: tuple[str, ...] = stored_as("labels", default=())
    period: Period | None = None
    zone: str = "UTC"

    @property
    def is_categorical(self) -> bool:
        return self.kind.is_categorical

    @property
    def other(self) -> int:
        return len(self.categories)

    @cached_property
    def category_numbers(self) -> np.ndarray | None:
        """What each code stands for, if all categories are numbers; NaN for `other`."""
        numbers = pl.Series(self.categories, dtype=pl.String).cast(pl.Float64, strict=False)
        if not self.categories or numbers.has_nulls():
            return None
        return np.append(numbers.to_numpy(), np.nan)

    def encode(self, column: pl.Series) -> np.ndarray:
        if not self.is_categorical:
            return column.to_numpy()
        known = column.cast(pl.Enum(self.categories), strict=False).to_physical().cast(pl.Float64)
        return np.where(column.is_null().to_numpy(), np.nan, known.fill_null(self.other).to_numpy())

    def decode(self, values: np.ndarray) -> pl.Series:
        if not self.is_categorical:
            if not tags(values).any():
                return pl.Series(self.name, values, dtype=pl.Float64, nan_to_null=True)
            numbers = pl.Series(self.name, values, dtype=pl.Float64)
            return numbers.set(pl.Series(matches(values, np.nan)), None)
        codes = np.where(np.isnan(values), self.other + 1, values).astype(np.int64)
        return pl.Series(self.name, [*self.categories, OTHER, None], dtype=pl.String).gather(codes)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """Put numbers on the column's own precision."""
        return on_period(values, self.period, self.zone) if self.period else self.on_step(values)

    def on_step(self, values: np.ndarray) -> np.ndarray:
        if self.is_categorical or not self.step:
            return values
        steps = np.rint(values / self.step) + 0.0  # adding zero turns -0.0 into 0.0
        # Dividing by 100 gives the float that "0.07" reads as; multiplying by 0.01 may not.
        return steps * self.step if self.step >= 1 else steps / float(f"{1 / self.step:.12g}")


@dataclass(frozen=True)
class Encoded:
    """`values[row, feature]` in column-major order: a number or a code, NaN if missing."""

    features: tuple[Feature, ...]
    values: np.ndarray
    # Whose each row is. Only real rows are anybody's.
    owners: np.ndarray | None = None

    @property
    def people(self) -> np.ndarray:
        if self.owners is None:
            raise LookupError("these rows do not say whose they are")
        return self.owners

    def feature(self, name: str) -> Feature:
        return self.features[self.names.index(name)]

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def is_categorical(self) -> np.ndarray:
        return np.array([feature.is_categorical for feature in self.features], dtype=bool)

    @property
    def incomplete(self) -> set[str]:
        return {name for name in self.names if np.isnan(self[name]).any()}

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]

    def take(self, rows: np.ndarray | slice) -> Self:
        owners = None if self.owners is None else self.owners[rows]
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and self.values.flags.fortran:
            # Column by column, which is seven times as fast as to turn whole rows.
            return replace(self, values=self.values.T.take(rows, axis=1).T, owners=owners)
        return replace(self, values=np.asfortranarray(self.values[rows]), owners=owners)

    def select(self, names: Iterable[str]) -> Self:
        indices = [self.names.index(name) for name in names]
        features = tuple(self.features[index] for index in indices)
        return replace(self, features=features, values=np.asfortranarray(self.values[:, indices]))

    def decode(self) -> pl.DataFrame:
        return pl.DataFrame([f.decode(self.values[:, j]) for j, f in enumerate(self.features)])


def describe_features(
    table: Table, categories: Callable[[pl.Series], pl.Series]
) -> tuple[Feature, ...]:
    """Describe the modelled columns. `categories` chooses those of a column that get a code."""
    return tuple(
        _categorical(column, categories(table.frame[column.name]))
        if column.kind.is_categorical
        else Feature(column.name, column.kind, column.step, (), column.period, column.zone)
        for column in table.schema.columns
        if column.kind.is_modelled and column.name != table.schema.entity
    )


def encode(
    frame: pl.DataFrame, features: tuple[Feature, ...], people: np.ndarray | None = None
) -> Encoded:
    """Encode canonical rows: the table that the features were learned from, or any other."""
    values = np.empty((frame.height, len(features)), order="F")
    for j, feature in enumerate(features):
        values[:, j] = feature.encode(frame[feature.name])
    return Encoded(features, values, people)


def _categorical(column: Column, shown: pl.Series) -> Feature:
    """Categories that are numbers come in numeric order."""
    shown = shown.filter(shown != OTHER)
    numbers = shown.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        shown = shown.gather(numbers.arg_sort())
    return Feature(column.name, column.kind, categories=tuple(shown))


def matches(values: np.ndarray, value: float) -> np.ndarray:
    return np.isnan(values) & (tags(values) == tags(value)) if np.isnan(value) else values == value
