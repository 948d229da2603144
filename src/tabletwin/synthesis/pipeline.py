"""The stages that lie between a real table and a generator."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tabletwin import progress, threads
from tabletwin.analysis.formula import Analysis
from tabletwin.errors import InputError
from tabletwin.privacy.features import at_shared_precision, learn_features
from tabletwin.privacy.holders import capped_rows, has_repeats
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.privacy.protection import note_on, protect, protection_notes
from tabletwin.rules.discovery import discover
from tabletwin.rules.enforcement import Enforcer
from tabletwin.rules.kinds.declared import declared
from tabletwin.synthesis.decoder import Decoder, rule_texts
from tabletwin.synthesis.effects.estimates import KeptEstimates
from tabletwin.synthesis.effects.learning import learn_calibration
from tabletwin.synthesis.parts.codes import learn_codes
from tabletwin.synthesis.parts.composition import Composition
from tabletwin.synthesis.parts.learning import learn_parts
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.surrogates.learning import learn_surrogates
from tabletwin.synthesis.thinning import Thinning
from tabletwin.tables.encoded import Encoded, Feature, encode, matches
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.table import Table

if TYPE_CHECKING:
    from tabletwin.synthesis.generators.base import Generator, GeneratorOptions

MIN_PEOPLE = 20
# Past these, more rows cost time and teach little.
_MAX_ROWS, _MAX_CELLS = 200_000, 6_000_000
_LISTED_RULES = 4
_TRIALS, _TRIAL_ROWS = 4, (5_000, 20_000)
# The one category of the feature that says whether a replaced column has a value.
_PRESENT = "present"


@dataclass
class Pipeline:
    """One fit. A generator replaces a stage by naming a subclass as its `pipeline`."""

    # The rows to learn from, which are all or part of `whole`.
    table: Table
    whole: Table
    rng: np.random.Generator
    notes: list[str] = field(default_factory=list)
    # The columns that the generator must see whole, and not in parts.
    unsplit: set[str] = field(default_factory=set)

    def run(
        self,
        kind: "type[Generator]",
        options: "GeneratorOptions",
        target: str | None,
        formulas: Sequence[str] = (),
    ) -> "tuple[Decoder, Generator | None]":
        """There is no generator where no column varies."""
        rows, surrogates = self.choose_rows(), self.learn_surrogates()
        real = self.encode(rows, surrogates)
        estimates = self.estimate(real, formulas)
        decoder, training = self.prepare(rows, real, surrogates, kind.keeps_heaping)
        if not training.features:
            return decoder, None
        learned = target and decoder.parts.main_part(target)
        generator = kind.fit(
            training, learned if learned in training.names else None, options, self.rng
        )
        self.notes += generator.notes
        generator = generator.avoiding(decoder.avoidable_rules)
        # Rows that are kept out of one empty region may move to the next.
        for _ in range(_TRIALS):
            known = len(decoder.enforcer.rules)
            decoder = self.forbid_empty_regions(decoder, generator.in_bulk(), real)
            generator = generator.avoiding(decoder.avoidable_rules)
            if len(decoder.enforcer.rules) == known:
                break
        draw = partial(_checked_rows, decoder, generator.in_bulk(), self.rng)
        plain, generator = generator, generator.refined(training, draw, self.rng)
        if kind.keeps_effects:
            decoder = self.make_up_losses(decoder, plain.in_bulk(), generator.in_bulk())
        if kind.keeps_effects or estimates:
            decoder = self.keep_effects(decoder, generator.in_bulk(), real, target, estimates)
        return decoder, generator

    def prepare(
        self,
        rows: Table,
        real: Encoded,
        surrogates: tuple[Surrogate, ...],
        keeps_heaping: bool = True,
    ) -> tuple[Decoder, Encoded]:
        """Return the decoder, and what a generator has to learn of the same rows in their order."""
        codes = self.set_codes_aside(real)
        numbers = codes.split(real)
        enforcer = self.plan_rules(numbers, codes)
        reduced = enforcer.reduce(numbers)
        free = reduced.select(name for name in reduced.names if name not in self.unsplit)
        parts = learn_parts(free, rows.schema.names, keeps_heaping)
        protected = self.protect(real, parts.split(reduced))
        decoder = Decoder(
            schema=rows.schema,
            origin=rows.origin,
            learned_rows=len(real),
            features=real.features,
            ranges=self.learn_ranges(real),
            enforcer=enforcer,
            reduced=protected.features,
            constants=_constants(protected),
            surrogates=surrogates,
            codes=codes,
            parts=parts,
        )
        return decoder, protected.select(feature.name for feature in decoder.varying)

    def choose_rows(self) -> Table:
        sample = subsample(self.table, self.rng)
        refuse_small(sample, MIN_PEOPLE)
        if sample.rows < self.table.rows:
            self.notes.append(
                f"Learned from a random {sample.rows:,} of the {self.table.rows:,} rows."
            )
        return sample.take(capped_rows(sample.people()))

    def learn_surrogates(self) -> tuple[Surrogate, ...]:
        """They must avoid every real value, and so also those of held-out rows."""
        surrogates = tuple(learn_surrogates(self.whole))
        self.notes += note_on((one.name for one in surrogates), "Made-up values replace {}.")
        return surrogates

    def encode(self, rows: Table, surrogates: tuple[Surrogate, ...]) -> Encoded:
        """Of a column that is replaced, only whether it has a value is learned."""
        names = [one.name for one in surrogates if rows.frame[one.name].has_nulls()]
        flags = tuple(Feature(name, Kind.BOOLEAN, categories=(_PRESENT,)) for name in names)
        frame = rows.frame.with_columns(
            rows.frame[n].str.replace(r"(?s)^.*$", _PRESENT) for n in names
        )
        return at_shared_precision(encode(frame, learn_features(rows) + flags, rows.people()))

    def estimate(self, real: Encoded, formulas: Sequence[str]) -> tuple[KeptEstimates, ...]:
        found = {
            formula: KeptEstimates.learn(Analysis.parse(formula, real.features, real), real)
            for formula in formulas
        }
        lost = (formula for formula, estimates in found.items() if not estimates)
        self.notes += note_on(
            lost, "Too few rows or events, or separation, leave no estimate to keep for {}."
        )
        return tuple(filter(None, found.values()))

    def set_codes_aside(self, real: Encoded) -> Composition:
        rules = declared(self.table.schema.rules, real.features)
        codes = learn_codes(real, self.table.origin, {n for rule in rules for n in rule.columns})
        names = (one.whole.name for one in codes.splits)
        self.notes += note_on(names, "Codes and words are kept apart from the true values in {}.")
        return codes

    def plan_rules(self, real: Encoded, codes: Composition) -> Enforcer:
        rules = (*declared(self.table.schema.rules, real.features), *discover(real, pairings=True))
        enforcer = Enforcer.plan(real, rules)
        texts = rule_texts(enforcer, codes)
        if len(texts) > _LISTED_RULES + 1:
            texts[_LISTED_RULES:] = [f"and {len(texts) - _LISTED_RULES} more rules"]
        self.notes += [f"In every synthetic row: {'; '.join(texts)}."] if texts else []
        return enforcer

    def protect(self, real: Encoded, reduced: Encoded) -> Encoded:
        protected = protect(reduced, self.table.schema, self.rng)
        self.notes += protection_notes(real, protected)
        return protected

    def learn_ranges(self, real: Encoded) -> dict[str, tuple[float, float]]:
        """A condition on a number must lie in its range."""
        names = (feature.name for feature in real.features if not feature.is_categorical)
        bounds = {name: RealNumbers.in_table(real, name).bounds for name in names}
        return {name: ends for name, ends in bounds.items() if not np.isnan(ends[0])}

    def forbid_empty_regions(
        self, decoder: Decoder, generator: "Generator", real: Encoded
    ) -> Decoder:
        """Draw a trial sample, and forbid the regions that it enters and real rows do not."""
        with progress.task("Trying the model out"):
            drawn = self._trial(decoder, generator, trial_rows(real))
            tables = map(decoder.codes.split, (real, drawn))
            return replace(decoder, enforcer=decoder.enforcer.avoiding(*tables))

    def make_up_losses(self, decoder: Decoder, plain: "Generator", refined: "Generator") -> Decoder:
        """The `plain` generator's rows have the right shares, before rules take their toll."""
        rng = np.random.default_rng(0)

        def trial(generator: "Generator", rows: int) -> tuple[Encoded, np.ndarray]:
            drawn, is_valid = _checked_rows(decoder, generator, rng, rows)
            return Encoded(decoder.varying, drawn), is_valid

        thinning = Thinning.learn(partial(trial, plain), partial(trial, refined))
        return replace(decoder, thinning=thinning)

    def keep_effects(
        self,
        decoder: Decoder,
        generator: "Generator",
        real: Encoded,
        target: str | None,
        estimates: tuple[KeptEstimates, ...],
    ) -> Decoder:
        """A generator shrinks modest effects. Learn which rows to keep so that they stand."""
        with progress.task("Keeping the effects"), threads.one_blas_thread():
            draw = partial(self._trial, decoder, generator)
            return replace(decoder, calibration=learn_calibration(real, target, estimates, draw))

    def _trial(self, decoder: Decoder, generator: "Generator", rows: int) -> Encoded:
        most = max(_MAX_CELLS // len(decoder.features), rows)
        drawn = _drawn(generator, min(round(rows * decoder.draws_a_row), most), self.rng)
        return decoder.complete(drawn)


def refuse_small(table: Table, least: int) -> None:
    people, remedy = len(np.unique(table.people())), f"Bring at least {least}"
    if people < least:
        what = "rows"
        if has_repeats(table.people()):
            what = f"different {table.schema.entity!r}" if table.schema.entity else "people"
            remedy += ", or say with --entity who the people are"
        raise InputError(f"{table.name}: too small to learn from, with {people} {what}. {remedy}.")


def subsample(table: Table, rng: np.random.Generator) -> Table:
    most = min(_MAX_ROWS, _MAX_CELLS // len(table.schema.columns))
    if table.frame.height <= most:
        return replace(table, source=None)
    return table.take(np.sort(rng.choice(table.frame.height, most, replace=False)))


def trial_rows(real: Encoded) -> int:
    """How many rows are drawn to see which empty regions a model enters."""
    return int(np.clip(2 * len(real), *_TRIAL_ROWS))


def _drawn(generator: "Generator", rows: int, rng: np.random.Generator) -> np.ndarray:
    """Draw about so many rows, in as many parts whatever the number of cores."""
    if not generator.draws_in_one_thread:
        return generator.sample(rows, rng)
    return np.vstack(threads.each(partial(generator.sample, -(-rows // 2)), rng.spawn(2)))


def _checked_rows(
    decoder: Decoder, generator: "Generator", rng: np.random.Generator, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    drawn = _drawn(generator, rows, rng)
    return drawn, ~decoder.broken(decoder.restore(drawn))


def _constants(table: Encoded) -> dict[str, float | None]:
    firsts = {name: table[name][0] for name in table.names}
    flat = (name for name, first in firsts.items() if matches(table[name], first).all())
    return {name: None if np.isnan(firsts[name]) else float(firsts[name]) for name in flat}
