"""Drawing a batch of subjects with all their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabletwin.analysis.subgroup import Subgroup
from tabletwin.synthesis.linked.family import Descent, Kin
from tabletwin.synthesis.linked.flat import PLACEHOLDER, FlatModel
from tabletwin.synthesis.linked.histories.history import History
from tabletwin.synthesis.linked.picking import gathered
from tabletwin.synthesis.linked.references import LookupRows
from tabletwin.synthesis.linked.relatives import ChildTotal
from tabletwin.synthesis.linked.sieve import Sieve
from tabletwin.synthesis.linked.ties import Numbering, Ties
from tabletwin.tables.encoded import Encoded, encode
from tabletwin.tables.linked.joining import NO_ROW

# About so many cells of the largest table are drawn at once.
_CHUNK_CELLS, _MOST_CHUNK_ROWS = 2_000_000, 200_000


@dataclass(frozen=True)
class ChildModel:
    descent: Descent
    ties: Ties
    # None where too few people have a row, so that the table stays empty.
    history: History | None
    totals: tuple[ChildTotal, ...]
    # Rounded, for planning chunks.
    rows_a_subject: float


@dataclass(frozen=True)
class Subjects:
    """The models of the subjects' table and of all below it, and the twins of the lookups."""

    ties: Ties
    model: FlatModel
    children: dict[str, ChildModel]
    lookups: dict[str, LookupRows]
    # Where the subjects and their rows are joined into one long table.
    sieve: Sieve = field(default_factory=Sieve)

    @property
    def name(self) -> str:
        return self.ties.name

    @property
    def chunk_size(self) -> int:
        tables = [
            (1.0, self.ties),
            *((one.rows_a_subject, one.ties) for one in self.children.values()),
        ]
        sizes = (
            min(_CHUNK_CELLS / len(ties.columns), _MOST_CHUNK_ROWS) / max(rows, 1)
            for rows, ties in tables
        )
        return max(int(min(sizes)), 1)

    @property
    def rules(self) -> dict[str, list[str]]:
        """The rules that hold in every row, by table."""
        found = {self.name: [*self.ties.texts, *self.model.texts]}
        found[self.name] += [region.text for region in self.sieve.regions]
        for name, child in self.children.items():
            found[name] = [*child.ties.texts, *(child.history.texts if child.history else ())]
            found[child.descent.parent] += [one.text(name) for one in child.totals]
        return found

    def draw(
        self,
        count: int,
        numbering: Numbering,
        rng: np.random.Generator,
        subgroups: Sequence[Subgroup] = (),
    ) -> Kin:
        family = Kin({name: child.descent for name, child in self.children.items()})
        learned = self.model.draw(count, rng, subgroups)
        kept = self.ties.fill(learned, family, self.lookups, numbering, rng)
        features = self.model.decoder.features if self.model.decoder else ()
        family.describe(self.name, encode(learned[kept], features), None)
        for name, child in self.children.items():
            self._draw_child(name, child, family, numbering, rng)
        # A total may itself be summed further up.
        for name, child in reversed(self.children.items()):
            for total in child.totals:
                family.frames[child.descent.parent] = total.filled(family, name)
        return family

    def _draw_child(
        self,
        name: str,
        child: ChildModel,
        family: Kin,
        numbering: Numbering,
        rng: np.random.Generator,
    ) -> None:
        descent, history = child.descent, child.history
        parent = family.frames[descent.parent]
        if history is None:
            types = {
                n: pl.Float64 if is_number else pl.String
                for n, is_number in child.ties.columns.items()
            }
            family.frames[name], family.parents[name] = pl.DataFrame(schema=types), np.arange(0)
            family.describe(name, Encoded((), np.empty((0, 0))), None)
            return
        above = family.context(descent.parent)
        rows, family.parents[name] = history.draw(above, rng, keeps_all=descent.is_inverted)
        learned = pl.DataFrame([pl.Series(PLACEHOLDER, np.zeros(len(rows))), *rows.decode()])
        kept = child.ties.fill(learned, family, self.lookups, numbering, rng)
        family.describe(name, rows.take(kept), history.time)
        if descent.is_inverted:
            own = np.full(parent.height, NO_ROW)
            own[family.parents[name]] = np.arange(len(kept))
            pairs = zip(descent.link.columns, descent.link.parent_columns, strict=True)
            family.frames[descent.parent] = parent.with_columns(
                gathered(family.frames[name][theirs], own, ours) for ours, theirs in pairs
            )
