"""Everything about a table that lies around a generator: what goes in, and how rows come out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.privacy.features import at_shared_precision, learn_features
from tabletwin.privacy.holders import capped_rows
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.privacy.protection import note_on, protect, protection_notes
from tabletwin.records import from_data, stored_keys, to_data
from tabletwin.rules.discovery import discover
from tabletwin.rules.enforcement import Enforcer
from tabletwin.rules.expressions import declared
from tabletwin.synthesis.generators.base import Generator, Training
from tabletwin.synthesis.surrogates import Surrogate, learn_surrogates
from tabletwin.tables.encoded import Encoded, Feature, encode
from tabletwin.tables.origin import Origin
from tabletwin.tables.schema.columns import Kind, Schema
from tabletwin.tables.schema.file import checked_schema
from tabletwin.tables.table import Table

MIN_ROWS = 20
# Past these, more rows cost time and teach little.
_MAX_ROWS = 200_000
_MAX_CELLS = 6_000_000
_LISTED_RULES = 4
_TRIAL_ROWS = (5_000, 20_000)
# The one label of the feature that says whether a replaced column has a value.
_PRESENT = "present"


@dataclass(frozen=True)
class Lesson:
    """What fitting needs and no model keeps."""

    training: Training
    real: Encoded
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Blueprint:
    """`features` are the table's own. The generator learns those of `reduced` that vary."""

    schema: Schema
    origin: Origin
    learned_rows: int
    features: tuple[Feature, ...]
    ranges: dict[str, tuple[float, float]]
    enforcer: Enforcer
    reduced: tuple[Feature, ...]
    constants: dict[str, float]
    standins: dict[str, Surrogate]

    @classmethod
    def learn(
        cls, rows: Table, whole: Table, target: str | None, rng: np.random.Generator
    ) -> tuple[Self, Lesson]:
        sample = affordable(rows, rng)
        refuse_small(sample, MIN_ROWS)
        table = sample.take(capped_rows(sample.people()))
        features = learn_features(table)
        standins = {surrogate.name: surrogate for surrogate in learn_surrogates(whole)}
        gappy = [name for name in standins if table.frame[name].has_nulls()]
        features += tuple(Feature(name, Kind.BOOLEAN, categories=(_PRESENT,)) for name in gappy)
        marks = [table.frame[name].str.replace(r"(?s)^.*$", _PRESENT) for name in gappy]
        real = at_shared_precision(
            encode(table.frame.with_columns(marks), features, table.people())
        )
        features = real.features

        rules = (*declared(table.schema.rules, features), *discover(real, pairings=True))
        enforcer = Enforcer.plan(real, rules)
        safe = protect(enforcer.reduce(real), table.schema, rng)
        constants = {name: float(safe[name][0]) for name in safe.names if _is_constant(safe[name])}
        varying = safe.select(name for name in safe.names if name not in constants)
        ranges = {
            f.name: RealNumbers.in_table(real, f.name).bounds
            for f in features
            if not f.is_categorical
        }
        ranges = {name: ends for name, ends in ranges.items() if not np.isnan(ends[0])}

        notes = [
            *note_on(standins, "Made-up values replace {}."),
            *protection_notes(real, safe),
            *_rule_notes(enforcer),
        ]
        if sample.rows < rows.rows:
            notes.append(f"Learned from a random {sample.rows:,} of the {rows.rows:,} rows.")
        blueprint = cls(
            table.schema,
            table.origin,
            len(real),
            features,
            ranges,
            enforcer,
            safe.features,
            constants,
            standins,
        )
        training = Training(varying, target if target in varying.names else None)
        return blueprint, Lesson(training, real, tuple(notes))

    def fenced(self, generator: Generator, lesson: Lesson, rng: np.random.Generator) -> Self:
        """Try a fitted generator out, and forbid the empty regions that it strays into."""
        drawn = generator.sample(int(np.clip(2 * len(lesson.real), *_TRIAL_ROWS)), rng)
        enforcer = self.enforcer.avoiding(lesson.real, self.complete(drawn))
        return replace(self, enforcer=enforcer)

    @cached_property
    def varying(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.reduced if feature.name not in self.constants)

    def complete(self, drawn: np.ndarray) -> Encoded:
        """Make the table's own features from a generator's rows, less those that break a rule."""
        values = np.empty((len(drawn), len(self.reduced)), order="F")
        columns = iter(drawn.T)
        for j, feature in enumerate(self.reduced):
            is_constant = feature.name in self.constants
            values[:, j] = (
                self.constants[feature.name] if is_constant else feature.rounded(next(columns))
            )
        full = self.enforcer.restore(Encoded(self.reduced, values))
        return full.take(np.flatnonzero(~self.enforcer.broken(full)))

    def decode(self, rows: Encoded, first_row: int, seed: int) -> pl.DataFrame:
        """Return canonical rows, with stand-ins that are unique to their row numbers."""
        columns = {column.name: column for column in rows.decode()}
        for name, surrogate in self.standins.items():
            made = surrogate.draw(first_row, len(rows), seed).alias(name)
            columns[name] = made.set(columns[name].is_null(), None) if name in columns else made
        return pl.DataFrame([columns[name] for name in self.schema.names])

    def to_dict(self) -> dict[str, Any]:
        constants = {name: None if np.isnan(x) else x for name, x in self.constants.items()}
        stored = _Stored(
            self.schema,
            self.learned_rows,
            self.features,
            self.ranges,
            self.reduced,
            constants,
            tuple(self.standins.values()),
        )
        return to_data(stored) | {"origin": self.origin.to_dict(), "rules": self.enforcer.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        own = from_data(_Stored, {key: data[key] for key in stored_keys(_Stored)}, "the model")
        return cls(
            checked_schema(own.schema, "the model"),
            Origin.from_dict(data["origin"]),
            own.learned_rows,
            own.features,
            own.ranges,
            Enforcer.from_dict(data["rules"], own.features),
            own.reduced,
            {name: np.nan if x is None else x for name, x in own.constants.items()},
            {surrogate.name: surrogate.loaded() for surrogate in own.standins},
        )


@dataclass(frozen=True)
class _Stored:
    schema: Schema
    learned_rows: int
    features: tuple[Feature, ...]
    ranges: dict[str, tuple[float, float]]
    reduced: tuple[Feature, ...]
    constants: dict[str, float | None]
    standins: tuple[Surrogate, ...]


def refuse_small(table: Table, least: int) -> None:
    people = len(np.unique(table.people()))
    if people < least:
        what = f"different {table.schema.entity!r}" if table.schema.entity else "rows"
        raise InputError(
            f"{table.name}: too small to learn from, with {people} {what}. Bring at least {least}."
        )


def affordable(table: Table, rng: np.random.Generator) -> Table:
    most = min(_MAX_ROWS, _MAX_CELLS // len(table.schema.columns))
    if table.frame.height <= most:
        return replace(table, source=None)
    return table.take(np.sort(rng.choice(table.frame.height, most, replace=False)))


def _rule_notes(enforcer: Enforcer) -> list[str]:
    texts = [rule.text for rule in enforcer.rules if rule.exact]
    if len(texts) > _LISTED_RULES + 1:
        texts[_LISTED_RULES:] = [f"and {len(texts) - _LISTED_RULES} more rules"]
    return [f"In every synthetic row: {'; '.join(texts)}."] if texts else []


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.isnan(values).all() or (values == values[0]).all())
