"""How a generator's rows become a table's: rules are applied, and surrogates added."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tabletwin.records import from_data, stored_as, stored_keys, to_data
from tabletwin.rules.base import Rule
from tabletwin.rules.enforcement import Enforcer
from tabletwin.synthesis.effects.calibration import Calibration
from tabletwin.synthesis.parts.composition import Composition
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.thinning import Thinning
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.origin import Origin
from tabletwin.tables.schema.columns import Schema
from tabletwin.tables.schema.file import checked_schema


@dataclass(frozen=True, kw_only=True)
class Decoder:
    """`features` are the table's own. The generator learns those of `reduced` that vary."""

    schema: Schema
    origin: Origin
    learned_rows: int
    features: tuple[Feature, ...]
    ranges: dict[str, tuple[float, float]]
    enforcer: Enforcer = stored_as("rules")
    reduced: tuple[Feature, ...]
    constants: dict[str, float | None]
    surrogates: tuple[Surrogate, ...] = stored_as("standins")
    thinning: Thinning | None = None
    calibration: Calibration | None = None
    # Rules see the table with its codes set aside, and the generator sees their rest in parts.
    codes: Composition = field(default_factory=Composition)
    parts: Composition = field(default_factory=Composition)

    @cached_property
    def varying(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.reduced if feature.name not in self.constants)

    @property
    def avoidable_rules(self) -> list[Rule]:
        """The rules that forbid cells of two columns which the generator draws as they are."""
        drawn = {feature.name for feature in set(self.varying) & set(self.enforcer.features)}
        drawn -= {one.whole.name for one in self.parts.splits}
        rules = (rule for rule in self.enforcer.rules if rule.exact and rule.forbids_cells)
        return [rule for rule in rules if drawn.issuperset(rule.columns)]

    @property
    def draws_a_row(self) -> float:
        """How many rows are drawn for each that `complete` keeps, where that is far from one."""
        return 1 / self.thinning.rate if self.thinning else 1.0

    def complete(self, drawn: np.ndarray) -> Encoded:
        """Make the table's own features from a generator's rows, less those that break a rule."""
        full = self.restore(drawn[self.thinning.kept(drawn)] if self.thinning else drawn)
        return full.take(np.flatnonzero(~self.broken(full)))

    def broken(self, rows: Encoded) -> np.ndarray:
        """Mark the rows, in the table's own features, that must be drawn again."""
        return self.enforcer.broken(self.codes.split(rows))

    def given(self, values: Mapping[str, float]) -> dict[int, float]:
        """Return what some columns' values settle of the generator's features, by their number."""
        settled = self.parts.given(self.codes.given(values))
        return {j: settled[one.name] for j, one in enumerate(self.varying) if one.name in settled}

    def restore(self, drawn: np.ndarray) -> Encoded:
        """As `complete`, but every row stays in its place, whether or not it breaks a rule."""
        values, columns = np.empty((len(drawn), len(self.reduced)), order="F"), iter(drawn.T)
        for j, feature in enumerate(self.reduced):
            name = feature.name
            values[:, j] = (
                self.constants[name] if name in self.constants else feature.rounded(next(columns))
            )
        return self.codes.join(
            self.enforcer.restore(self.parts.join(Encoded(self.reduced, values)))
        )

    def decode(self, rows: Encoded, first_row: int, seed: int) -> pl.DataFrame:
        """Return canonical rows, with surrogates that are unique to their row numbers."""
        columns = {column.name: column for column in rows.decode()}
        for surrogate in self.surrogates:
            name, made = surrogate.name, surrogate.draw(first_row, len(rows), seed)
            columns[name] = made.set(columns[name].is_null(), None) if name in columns else made
        return pl.DataFrame([columns[name] for name in self.schema.names])

    def to_dict(self) -> dict[str, Any]:
        return to_data(self) | {"rules": self.enforcer.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        own = {key: data[key] for key in stored_keys(cls)}
        decoder = from_data(cls, own | {"rules": data["rules"] | {"features": []}}, "the model")
        # The types are right. Each part also checks that its values make sense.
        return replace(
            decoder,
            schema=checked_schema(decoder.schema, "the model"),
            origin=Origin.from_dict(data["origin"]),
            enforcer=Enforcer.from_dict(data["rules"], decoder.codes.features(decoder.features)),
            surrogates=tuple(surrogate.loaded() for surrogate in decoder.surrogates),
        )


def rule_texts(enforcer: Enforcer, codes: Composition) -> list[str]:
    """The exact rules, less those that are true only while codes are set aside as missing."""
    coded = {one.whole.name for one in codes.splits}
    selectors = {part.name for one in codes.splits for part in one.parts} - coded
    return [
        rule.text
        for rule in enforcer.rules
        if rule.exact
        and (selectors | coded if rule.tag == "gap" else selectors).isdisjoint(rule.columns)
    ]
