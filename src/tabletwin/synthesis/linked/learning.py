"""Fitting the models of linked tables, parents first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabletwin import progress, threads
from tabletwin.privacy.holders import FEW_PEOPLE, are_enough
from tabletwin.privacy.protection import note_on
from tabletwin.privacy.referrers import find_referrers
from tabletwin.synthesis.generators.registry import generator_class
from tabletwin.synthesis.linked.family import Kin, find_descents, parent_rows
from tabletwin.synthesis.linked.flat import FlatModel
from tabletwin.synthesis.linked.histories.history import LONGEST_HISTORY, History
from tabletwin.synthesis.linked.histories.parents import Parents, Stay
from tabletwin.synthesis.linked.lookups import LookupMaker
from tabletwin.synthesis.linked.picking import numbers_in
from tabletwin.synthesis.linked.relatives import find_totals
from tabletwin.synthesis.linked.subjects import ChildModel, Subjects
from tabletwin.synthesis.linked.ties import SurrogateSource, Ties
from tabletwin.synthesis.pipeline import MIN_PEOPLE, Pipeline, refuse_small
from tabletwin.tables.encoded import Encoded, encode
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import through

# A trial sample says which lookup rows children will ask for.
_TRIAL_TIMES, _TRIAL_ROWS = 3, 60_000


@dataclass
class Learner:
    """One fit of a dataset."""

    dataset: Dataset
    surrogates: SurrogateSource
    rng: np.random.Generator
    notes: list[str] = field(default_factory=list)
    # The notes on rows that have no twin.
    losses: list[str] = field(default_factory=list)

    def run(
        self,
        generator: str = "trees",
        options: Mapping[str, object] | None = None,
        target: str | None = None,
        analyses: Sequence[str] = (),
    ) -> Subjects:
        """The generator, the target and the analyses are those of the subjects' table."""
        dataset, subject = self.dataset, self.dataset.keys.subject
        refuse_small(dataset[subject], MIN_PEOPLE)
        descents = find_descents(dataset)
        parents = {name: parent_rows(dataset, name, one) for name, one in descents.items()}
        family = Kin(descents, dataset.frames, parents)
        referrers = {n: one for n, one in find_referrers(dataset).items() if n not in descents}
        lookups = LookupMaker(dataset, referrers, self.surrogates, self.rng)

        ties = Ties.learn(dataset, family, subject, lookups.kept, self.surrogates)
        table = ties.learned(dataset, family, lookups.kept)
        pipeline = generator_class(generator).pipeline(table, table, self.rng)
        with progress.task(f"Learning {subject}"):
            model = FlatModel.fit(pipeline, generator, options, target, analyses)
        self._note(ties, pipeline)
        features = model.decoder.features if model.decoder else ()
        family.describe(subject, encode(table.frame, features), None)
        children = {}
        for name in descents:
            with progress.task(f"Learning {name}"), threads.one_blas_thread():
                children[name] = self._child(name, family, lookups)
        with progress.task("Making the lookup tables"):
            made = lookups.make_all()
        self.notes = list(dict.fromkeys([*self.notes, *self.losses, *lookups.notes]))
        return Subjects(ties, model, children, made)

    def _child(self, name: str, family: Kin, lookups: LookupMaker) -> ChildModel:
        dataset, descent, people = self.dataset, family.descents[name], family.subjects(name)
        people = through(dataset.holders, people)
        ties = Ties.learn(dataset, family, name, lookups.kept, self.surrogates)
        rows = np.flatnonzero(people >= 0)
        if are_enough(np.flatnonzero(people < 0)):
            self.losses.append(f"Rows of {name!r} that belong to no subject have no twin.")
        if not are_enough(people[rows]):
            self.losses.append(f"{name!r} is empty, since {FEW_PEOPLE} have a row in it.")
            family.parents[name] = np.full(len(people), -1)
            family.describe(name, Encoded((), np.empty((len(people), 0))), None)
            return ChildModel(descent, ties, None, (), 0.0)
        whole = ties.learned(dataset, family, lookups.kept)
        for counter in ties.counters[:1]:
            rows = rows[np.argsort(numbers_in(whole.frame, counter.column)[rows], kind="stable")]
        table = replace(whole, owners=people).take(rows)
        pipeline = Pipeline(table, table, self.rng)
        real = pipeline.encode(table, ())
        time, above = _time_of(dataset.keys[name].order, real), family.context(descent.parent)
        totals = tuple(find_totals(dataset, family, name))
        if descent.parent != dataset.keys.subject:
            # A sum gives its lines away, so they would learn little of what else they depend on.
            above = above.without([f"{t.column} of {descent.parent}" for t in totals if t.factors])
        lasting = (one for one in ties.side_links if one.end and one.link.parent in above.siblings)
        stays = tuple(Stay(one.link.parent, one.end) for one in lasting if time)
        stays = tuple(one for one in stays if one.end in above.siblings[one.table].rows.names)
        is_counted = any(one.table == descent.parent and not one.time for one in ties.counters)
        parents = family.parents[name][rows]
        history = History.fit(pipeline, real, parents, time, above, stays, is_counted)
        if history.most_rows == LONGEST_HISTORY:
            self.losses.append(
                f"Histories in {name!r} are cut to their first {LONGEST_HISTORY:,} rows."
            )
        self._note(ties, pipeline)
        kept = np.bincount(parents).clip(0, LONGEST_HISTORY).sum()
        share = float(f"{kept / dataset.subjects:.2g}")
        self._try_out(ties, history, above, len(rows), lookups)
        family.describe(name, encode(whole.frame, real.features), time)
        return ChildModel(descent, ties, history, totals, share)

    def _try_out(
        self, ties: Ties, history: History, above: Parents, rows: int, lookups: LookupMaker
    ) -> None:
        if references := [one for one in ties.references if one.identifying]:
            count = int(len(above.order) * min(_TRIAL_TIMES, _TRIAL_ROWS / rows)) + 1
            parents = np.resize(self.rng.permutation(above.order), count)
            trial = replace(above.take(parents), people=np.arange(count))
            drawn = history.draw(trial, self.rng)[0].decode()
            for one in references:
                lookups.asked.setdefault(one.link.parent, []).append((one, drawn))

    def _note(self, ties: Ties, pipeline: Pipeline) -> None:
        """Notes that name no column are the same for every table, and rules are listed apart."""
        notes = [one for one in pipeline.notes if not one.startswith("In every synthetic row")]
        notes += note_on((one.name for one in ties.surrogates), "Made-up values replace {}.")
        self.notes += [f"{ties.name}: {one}" if "'" in one else one for one in notes]


def _time_of(order: str | None, table: Encoded) -> str | None:
    """Return the order column, if most rows have a number or a date in it."""
    if order is None or order not in table.names:
        return None
    feature, is_present = table.feature(order), ~np.isnan(table[order])
    is_ordered = not feature.is_categorical or feature.category_numbers is not None
    return (
        order
        if is_ordered and is_present.mean() > 0.5 and are_enough(table.people[is_present])
        else None
    )
