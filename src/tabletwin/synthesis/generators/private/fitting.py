"""The private fit, from the public description and a curator to a decoder and a generator.

It is no subclass of the ordinary pipeline and is never given a `Table`, so a stage or a stored
field that is added there cannot leak into it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.analysis.formula import Analysis
from tabletwin.errors import InputError
from tabletwin.privacy.differential.curator import Curator
from tabletwin.privacy.differential.description import PublicDescription
from tabletwin.privacy.differential.statement import guarantee_of
from tabletwin.privacy.protection import note_on
from tabletwin.rules.steps import Limits
from tabletwin.synthesis.decoder import Decoder
from tabletwin.synthesis.generators.private.candidates import Focus
from tabletwin.synthesis.generators.private.columns import ColumnLearner
from tabletwin.synthesis.generators.private.estimation import Estimator
from tabletwin.synthesis.generators.private.generator import NoisyMarginals
from tabletwin.synthesis.generators.private.selection import Selection
from tabletwin.synthesis.generators.private.surrogates import learn_surrogate
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.tables.encoded import OTHER, Encoded, Feature
from tabletwin.tables.origin import Container, Form
from tabletwin.tables.schema.columns import Column, Kind, Schema
from tabletwin.tables.values.lone_cells import SECONDS
from tabletwin.tables.values.numbers import number_strings
from tabletwin.tables.values.precision import DAY
from tabletwin.wording import quoted

_TRIAL_ROWS = 20_000
_SURROGATE_SHARE = 0.03
# The rows must be this many times the noise, were the whole budget spent on the columns' counts.
_LEAST_SIGNAL = 15
_REMEDY = "Raise --epsilon, bring more people, or keep fewer columns"


@dataclass(frozen=True)
class PrivateFit:
    decoder: Decoder
    generator: NoisyMarginals
    notes: tuple[str, ...]


def fit_privately(
    public: PublicDescription,
    curator: Curator,
    target: str | None,
    formulas: Sequence[str],
    rng: np.random.Generator,
) -> PrivateFit:
    """`rng` draws trial rows from the model. It has no part in the noise."""
    _refuse_small(public, curator)
    replaced = [column for column in public.columns if not column.kind.is_modelled]
    with progress.task("Finding categories and ranges, with noise"):
        surrogates = tuple(
            learn_surrogate(curator, c, _SURROGATE_SHARE / len(replaced)) for c in replaced
        )
        columns = ColumnLearner(curator, public)
    _refuse_lost(columns, target)
    # The decoder's order: the table's own features, and then those that stand for others.
    derivations = columns.derivations
    names = [f.name for f in derivations.features if f.name in columns.learned]
    learned = [
        columns.learned[n] for n in (*names, *map(derivations.span_name, derivations.anchors))
    ]
    features, margins = (
        tuple(one.feature for one in learned),
        tuple(one.measured.margin for one in learned),
    )

    def completed(bins: np.ndarray) -> Encoded:
        values = [
            f.rounded(m.draw(b, rng)) for f, m, b in zip(features, margins, bins, strict=True)
        ]
        return derivations.complete(Encoded(features, np.array(values).T))

    estimator = Estimator([one.measured for one in learned])
    foci = []
    if target is not None or formulas:
        trial = completed(estimator.fit(1).draw(_TRIAL_ROWS, rng))
        foci = _foci(target, formulas, columns, trial, [feature.name for feature in features])
    bins = learned[0].values.map(
        lambda *values: np.array([m.bins_of(v) for m, v in zip(margins, values, strict=True)]),
        *(one.values for one in learned[1:]),
    )
    network = Selection(curator, bins, estimator, rng).run(foci)
    trial = completed(network.draw(_TRIAL_ROWS, rng))
    decoder = _decoder(columns, features, surrogates, trial, round(estimator.rows))
    notes = (
        *note_on((one.name for one in surrogates), "Made-up values replace {}."),
        *note_on(
            columns.lost,
            "No value of {} stood out from the noise, so it is left empty. If it has values, "
            "declare its categories, or its min and max, in a schema file.",
        ),
        *note_on(
            (name for name, spelling in columns.spellings.items() if spelling.loses_words),
            "The words among the values of {} were learned as missing. To keep them, give them a "
            "column of their own.",
        ),
        *note_on(
            filter(None, [public.entity]),
            "Each row has its own {}. Real rows without one were not used.",
        ),
    )
    return PrivateFit(
        decoder, NoisyMarginals(margins, network, guarantee_of(public, curator)), notes
    )


def _refuse_small(public: PublicDescription, curator: Curator) -> None:
    """By the noisy count, as the true one may not show even in a refusal."""
    width = sum(column.kind.is_modelled for column in public.columns)
    if not width:
        raise InputError("every column is an identifier or text, so there is nothing to learn.")
    least = _LEAST_SIGNAL * curator.scale(1 / max(width, 4))
    if curator.rows < least:
        raise InputError(
            f"too small for epsilon {curator.accountant.budget.epsilon:g}: its columns need about "
            f"{float(f'{least:.2g}'):,.0f} rows, or the twin is all noise. {_REMEDY}."
        )


def _refuse_lost(columns: ColumnLearner, target: str | None) -> None:
    modelled = sum(column.kind.is_modelled for column in columns.public.columns)
    if target in columns.lost or len(columns.lost) > modelled / 3:
        raise InputError(
            f"too small for epsilon {columns.curator.accountant.budget.epsilon:g}: the noise hid "
            f"every value of {quoted(columns.lost)}. {_REMEDY}; or declare categories, and min "
            "and max, in a schema file."
        )


def _foci(
    target: str | None,
    formulas: Sequence[str],
    columns: ColumnLearner,
    trial: Encoded,
    names: list[str],
) -> list[Focus]:
    def numbered(given: Sequence[str]) -> frozenset[int]:
        return frozenset(
            names.index(n) for name in given for n in columns.derivations.sources(name)
        )

    foci = [] if target is None else [Focus(numbered([target]))]
    for formula in formulas:
        analysis = Analysis.parse(formula, trial.features, trial)
        outcomes = [factor.column for factor in (analysis.outcome, analysis.time) if factor]
        foci.append(Focus(numbered(outcomes), numbered(analysis.columns)))
    return foci


def _decoder(
    columns: ColumnLearner,
    reduced: tuple[Feature, ...],
    surrogates: tuple[Surrogate, ...],
    trial: Encoded,
    rows: int,
) -> Decoder:
    public = columns.public
    limits = {f.name: found for f in trial.features if (found := _limits(f, trial, public))}
    schema = tuple(_column(column, trial, rows) for column in public.columns)
    forms = tuple(
        _form(heading, column, columns, surrogates)
        for heading, column in zip(public.origin.forms, schema, strict=True)
    )
    ordered = (column.name for column in schema if column.kind.is_ordered)
    return Decoder(
        schema=Schema(schema, rows, public.entity, public.rules),
        origin=replace(public.origin, forms=forms),
        learned_rows=rows,
        features=trial.features,
        ranges={name: (limits[name].low, limits[name].high) for name in ordered if name in limits},
        enforcer=columns.derivations.enforcer(trial, limits),
        reduced=reduced,
        constants={},
        surrogates=surrogates,
    )


def _limits(feature: Feature, trial: Encoded, public: PublicDescription) -> Limits | None:
    values, domain = trial[feature.name], public.domain(feature.name)
    if (is_missing := np.isnan(values)).all():
        return None
    low, high = np.clip([np.nanmin(values), np.nanmax(values)], domain.low, domain.high).tolist()
    if feature.is_categorical:
        low, high = 0.0, float(feature.other)
    # A rule may ask for a missing value in a column that showed too few to be learned.
    is_asked = any("missing" in rule.lower() or "present" in rule.lower() for rule in public.rules)
    return Limits(feature.name, low, high, bool(is_missing.any() or is_asked))


def _column(public: Column, trial: Encoded, rows: int) -> Column:
    feature = trial.feature(public.name)
    missing = math.ceil(np.isnan(trial[public.name]).mean() * rows)
    if not public.kind.is_modelled:
        return replace(public, missing=missing)
    return replace(
        public,
        kind=feature.kind,
        missing=missing,
        step=feature.step,
        period=feature.period,
        zone=feature.zone,
    )


def _form(
    heading: Form, column: Column, columns: ColumnLearner, surrogates: tuple[Surrogate, ...]
) -> Form:
    """A type follows from what was released. The source's own may be down to one cell."""
    is_text = columns.public.origin.container is Container.TEXT
    if column.kind.is_ordered:
        form = columns.spellings[column.name].form
        dtype = "Int64" if column.step >= 1 else "Float64"
        if form.dates:
            dtype = "Date" if column.step >= DAY and not form.dates.offset else form.dates.dtype
            if zone := columns.public.zones.get(column.name):
                dtype = f"Datetime us {zone}"
        elif not is_text and form.numerals and form.numerals.suffix == SECONDS:
            dtype = "Duration us"
        is_text = is_text or bool(form.words)
        form = form if is_text else heading
        return replace(form, dtype=dtype, is_text=is_text, source_name=heading.source_name)
    made = (one.draw(0, 1, 0) for one in surrogates if one.name == column.name)
    learned = columns.learned[column.name]
    drawn = (*learned.feature.categories, OTHER)[: len(learned.measured.margin.counts) - 1]
    values = next(made, pl.Series(drawn, dtype=pl.String))
    dtype = "String"
    if len(values) and values.cast(pl.Int64, strict=False).cast(pl.String).equals(values):
        dtype = "Int64"
    elif len(values) and number_strings(values.cast(pl.Float64, strict=False)).equals(values):
        dtype = "Float64"
    elif column.kind is Kind.BOOLEAN and values.str.to_lowercase().is_in(["true"]).any():
        dtype = "Boolean"
    return replace(heading, dtype=dtype, is_text=is_text)
