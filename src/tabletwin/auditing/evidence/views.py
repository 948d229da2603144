"""The encoded tables of an audit, and what is worth working out only once about them."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from tabletwin import progress
from tabletwin.analysis.formula import Analysis
from tabletwin.analysis.survival import follow_up_times
from tabletwin.auditing.evidence.attacker import Attacker
from tabletwin.auditing.evidence.chunks import each_chunk
from tabletwin.auditing.evidence.counters import (
    ColumnCounter,
    PairCounter,
    RowCounter,
    RuleCounter,
    WildCounter,
    count_chunk,
)
from tabletwin.auditing.evidence.encoding import CommonEncoding
from tabletwin.auditing.thresholds import ALPHA
from tabletwin.rules.base import Rule
from tabletwin.rules.discovery import discover
from tabletwin.rules.kinds.declared import declared
from tabletwin.stats import associations
from tabletwin.stats.pairs import Pairs
from tabletwin.stats.significance import Rate
from tabletwin.stats.sorted_keys import is_among, is_repeated
from tabletwin.tables.encoded import Encoded, encode
from tabletwin.tables.table import Table

MOST_PAIRS = 10_000
_ASSOCIATION_ROWS, _ASSOCIATION_CELLS = 50_000, 2_000_000
_CHOSEN_TARGETS, _TARGET_CLASSES = 3, 6
# A column this closely tied to another merely repeats it.
_REPEATS = 0.95


class TableView:
    """One table in the common encoding. Arrays describe `table.frame`; counts, every row."""

    def __init__(self, table: Table, reference: "RealSide") -> None:
        self.table = table
        self._reference = reference
        self.encoding = reference.encoding
        self._counts: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return self.table.frame.height

    @property
    def rows(self) -> int:
        return self.table.rows

    @cached_property
    def encoded(self) -> Encoded:
        return encode(self.table.frame, self.encoding.features, self.people)

    @cached_property
    def protected(self) -> Encoded:
        return self.encoding.protected(self.encoded)

    @cached_property
    def cells(self) -> np.ndarray:
        return self.encoding.coarse.of(self.encoded)

    @cached_property
    def points(self) -> np.ndarray:
        return self.encoding.points(self.table.frame, self.encoded)

    @cached_property
    def people(self) -> np.ndarray:
        return self.table.people()

    @cached_property
    def design_effect(self) -> float:
        """How many of all rows say as much as one, if a person's rows are all alike (Kish)."""
        return 1 + (self.frame_design_effect - 1) * self.rows / len(self)

    @cached_property
    def frame_design_effect(self) -> float:
        """The same for `table.frame`, which may be a sample."""
        return design_effect(self.people)

    @property
    def effective_rows(self) -> float:
        return len(self) / self.frame_design_effect

    @property
    def holders(self) -> np.ndarray:
        """Whose each row is, for telling a match from chance."""
        return np.arange(len(self)) if self._reference.has_chance_duplicates else self.people

    def rate(self, hits: float) -> Rate:
        """Return a count over every row as a rate."""
        return Rate(hits, self.rows, self.design_effect)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(self))[:rows]

    def count(self, counter: RowCounter) -> np.ndarray:
        """Return what one of the reference's counters finds in every row."""
        if self.table.source:
            return self._totals[0][id(counter)]
        if id(counter) not in self._counts:
            self._counts[id(counter)] = counter(self.table.frame, self.encoded)
        return self._counts[id(counter)]

    def associations(self, rows: np.ndarray) -> np.ndarray:
        table = self.protected.take(np.sort(rows))
        return associations.matrix(table.values, table.is_categorical)

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """Every row's hash, sorted."""
        table = self.table
        whole = self._totals[1] if table.source else self.encoding.fingerprints(table.frame)
        whole.sort()
        return whole

    @cached_property
    def _totals(self) -> tuple[dict[int, np.ndarray], np.ndarray]:
        counters = self._reference.counters
        totals: list[Any] = [0] * len(counters)
        prints = []
        with progress.task(f"Counting {self.table.name}", self.rows) as advance:
            for counts, more in each_chunk(
                self.table, partial(count_chunk, self.encoding, counters)
            ):
                totals = [total + count for total, count in zip(totals, counts, strict=True)]
                prints.append(more)
                advance(len(more))
        return dict(zip(map(id, counters), totals, strict=True)), np.concatenate(prints)


@dataclass
class RealSide:
    """The real half of an audit, which several synthetic tables share."""

    table: Table
    held_out: Table | None = None
    target: str | None = None
    seed: int = 0
    analyses: tuple[Analysis, ...] = ()
    attacker: Attacker = field(default_factory=Attacker)
    cache: dict[Hashable, Any] = field(default_factory=dict)
    # That of all the real rows, if these are one trial's. Trials are pooled, so they encode alike.
    whole: "RealSide | None" = None

    def rng(self, purpose: str) -> np.random.Generator:
        """Each purpose has its own stream, so a result does not depend on which checks run."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    @cached_property
    def encoding(self) -> CommonEncoding:
        return self.whole.encoding if self.whole else CommonEncoding.learn(self.table)

    @cached_property
    def real(self) -> TableView:
        return TableView(self.table, self)

    @cached_property
    def holdout(self) -> TableView | None:
        """None too if most of its rows are real ones: it would then excuse any leak."""
        if not self.held_out:
            return None
        view, ours = TableView(self.held_out, self), self.real.fingerprints
        seen = is_among(view.fingerprints, ours).mean()
        return None if seen > max(0.5, 4 * is_repeated(ours).mean()) else view

    @cached_property
    def has_chance_duplicates(self) -> bool:
        """Whether equal rows are other people's: the holdout repeats real rows as those do."""
        real, holdout, unit = self.real, self.holdout, self.table.unit
        if not holdout or not unit.joins_copies or unit.key or unit.profile:
            return False
        across = Rate(is_among(holdout.fingerprints, real.fingerprints).sum(), holdout.rows)
        within = Rate(is_repeated(real.fingerprints).sum() / 2, real.rows / 2)
        return across.hits > 0 and across.above(within) > ALPHA

    @property
    def association_rows(self) -> int:
        return min(_ASSOCIATION_ROWS, _ASSOCIATION_CELLS // len(self.encoding.features))

    @cached_property
    def associations(self) -> np.ndarray:
        return self.associations_of(self.real)

    def associations_of(self, view: TableView) -> np.ndarray:
        return view.associations(view.sample(self.association_rows, self.rng("associations")))

    @cached_property
    def _strengths(self) -> np.ndarray:
        strengths = np.nan_to_num(np.abs(self.associations))
        np.fill_diagonal(strengths, 0)
        return strengths

    @cached_property
    def pairs(self) -> Pairs:
        """Every pair of columns or, in a wide table, those most closely tied."""
        first, second = np.triu_indices(len(self.encoding.features), 1)
        if len(first) > MOST_PAIRS:
            strengths = np.maximum(self._strengths[first, second], self._strengths[second, first])
            chosen = np.sort(np.argsort(-strengths, kind="stable")[:MOST_PAIRS])
            first, second = first[chosen], second[chosen]
        return Pairs(self.encoding.coarse.sizes, *map(np.ascontiguousarray, (first, second)))

    @cached_property
    def declared_rules(self) -> tuple[Rule, ...]:
        return declared(self.table.schema.rules, self.encoding.features)

    @cached_property
    def column_counter(self) -> ColumnCounter:
        return ColumnCounter.learn(self.encoding, self.table.frame)

    @cached_property
    def wild_counter(self) -> WildCounter:
        return WildCounter.learn(self.real.encoded)

    @cached_property
    def pair_counter(self) -> PairCounter:
        # Pairs of its own, so that what the others have cached is not pickled with it.
        pairs = Pairs(self.pairs.sizes, self.pairs.first, self.pairs.second)
        return PairCounter(self.encoding.coarse, pairs)

    @cached_property
    def rule_counter(self) -> RuleCounter:
        return RuleCounter((*self.declared_rules, *discover(self.real.encoded)))

    @property
    def counters(self) -> list[RowCounter]:
        return [self.column_counter, self.wild_counter, self.pair_counter, self.rule_counter]

    def follow_up(self, event: str) -> list[str]:
        """Name the times that end at this event. They give it away, and so may not predict it."""
        given = [
            one.time.column for one in self.analyses if one.time and one.outcome.column == event
        ]
        times = given or follow_up_times(self.real.encoded, event, named=True)
        return [name for name in self.encoding.names if name in times]

    def predictors(self, target: str) -> list[str]:
        left_out = target, *self.follow_up(target)
        return [name for name in self.encoding.names if name not in left_out]

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The user's target, or else the last column and those that others predict best."""
        if self.target is not None:
            return (self.target,) if self.target in self.encoding.names else ()
        strengths, table = self._strengths, self.real.protected
        strongest = strengths.max(1)
        promise = np.where(strongest < _REPEATS, 1 + strongest, 0)
        promise[-1] *= 2
        chosen: list[int] = []
        for j in np.argsort(-promise, kind="stable"):
            present = table.values[:, j][~np.isnan(table.values[:, j])]
            fits = len(present) >= len(table) / 2 and table.features[j].other <= _TARGET_CLASSES
            if fits and np.mean(present == np.median(present)) < 0.95:
                chosen.append(j)
            if len(chosen) == _CHOSEN_TARGETS:
                break
        return tuple(table.names[j] for j in chosen)


def design_effect(groups: np.ndarray) -> float:
    """The size of the group that the average row is in."""
    sizes = np.unique(groups, return_counts=True)[1].astype(float)
    return float(sizes @ sizes / sizes.sum()) if len(sizes) else 1.0
