"""Values of two columns that never go together, though neither column fixes the other."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.rules.base import Rule
from tabletwin.rules.support import evidence_needed, some_rows, split_evidence
from tabletwin.rules.values import feature_of
from tabletwin.stats.counts import joint_counts
from tabletwin.tables.encoded import Encoded, Feature
from tabletwin.tables.schema.columns import Kind

_MAX_COLUMNS = 80
_MAX_CELLS = 2_000_000
# A key keeps to its partners if it strays at most this share as often as chance would have it.
_MAX_LEAK = 0.002
_MIN_ZEROS = 0.02


@dataclass(frozen=True)
class Pairing(Rule):
    """Cells are a label's code or, for a number, 0 for zero and 1 for any other value."""

    tag = "pairing"
    source: str
    target: str
    # The cells of the source that are limited, and the target's cells that go with each.
    keys: tuple[int, ...]
    partners: tuple[tuple[int, ...], ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source, self.target

    @property
    def text(self) -> str:
        return f"some values of {self.source} never go with some values of {self.target}"

    def allowed(self, table: Encoded) -> np.ndarray:
        """Return whether cells go together, indexed [source, target]. The last ones always do."""
        allowed = np.ones([cell_count(feature_of(table, name)) + 1 for name in self.columns], bool)
        allowed[list(self.keys), :-1] = False
        allowed[self._pairs] = True
        return allowed

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = [len(partners) for partners in self.partners]
        cells = [cell for partners in self.partners for cell in partners]
        return np.repeat(self.keys, sizes), np.array(cells, dtype=np.intp)

    def broken(self, table: Encoded) -> np.ndarray:
        return ~self.allowed(table)[cells_of(table, self.source), cells_of(table, self.target)]


def cell_count(feature: Feature) -> int:
    return feature.other if feature.is_categorical else 2


def cells_of(table: Encoded, name: str) -> np.ndarray:
    """Return each row's cell. Gaps and rare labels share one more cell, after the others."""
    feature, values = feature_of(table, name), table[name]
    cells = values if feature.is_categorical else np.abs(np.sign(values))
    return np.fmin(cells, cell_count(feature)).astype(np.intp)


def find_pairings(table: Encoded) -> list[Pairing]:
    """Each row of `table` should be another person's."""
    table = some_rows(table, 30_000)
    features = [feature for feature in table.features if _has_cells(feature, table[feature.name])]
    features.sort(key=lambda feature: (-cell_count(feature), not feature.is_categorical))
    columns = [(f.name, cells_of(table, f.name), cell_count(f)) for f in features[:_MAX_COLUMNS]]
    tests = sum(size for *_, size in columns) ** 2
    found = []
    for (source, rows, size), (target, other_rows, other_size) in combinations(columns, 2):
        if size * other_size <= _MAX_CELLS:
            counts = joint_counts(rows, size + 1, other_rows, other_size + 1)[:-1, :-1]
            never = _ruled_out(counts, evidence_needed(tests))
            keys = np.flatnonzero(never.any(axis=1)).tolist()
            partners = tuple(tuple(np.flatnonzero(~never[key]).tolist()) for key in keys)
            found += [Pairing(source, target, tuple(keys), partners)] if keys else []
    return found


def _has_cells(feature: Feature, values: np.ndarray) -> bool:
    if feature.is_categorical:
        return feature.other > 1
    return feature.kind is Kind.NUMBER and _MIN_ZEROS <= (values == 0).mean() <= 1 - _MIN_ZEROS


def _ruled_out(counts: np.ndarray, needed: float) -> np.ndarray:
    is_rare, rows = ~is_shared(counts), counts.sum()
    if not is_rare.any() or not rows:
        return np.zeros_like(is_rare)
    held, shares = counts.sum(axis=1), counts.sum(axis=0) / rows
    expected = np.outer(held, shares)
    # A few people count as none, or the twin would have the pair only if they are in the table.
    never = is_rare & (expected >= 2 * needed)
    # A small city rules out no one country, but it may rule out all the others together.
    strays, elsewhere = (counts * is_rare).sum(axis=1), is_rare @ shares
    strength = split_evidence(strays, held, elsewhere * rows, rows)
    is_closed = ~is_shared(strays) | (strays <= _MAX_LEAK * held * elsewhere)
    is_closed &= strength >= needed / 3
    # Small keys are believed only where keeping to few partners is the rule among keys.
    if held[is_closed].sum() < 0.9 * rows or strength[is_closed].sum() < 2 * needed:
        is_closed &= held * elsewhere >= 2 * needed
    return never | (is_rare & is_closed[:, None])
