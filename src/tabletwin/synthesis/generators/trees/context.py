"""Drawing columns given context: columns that the caller supplies, and that differ by row."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.synthesis.generators.trees.column import ColumnModel
from tabletwin.synthesis.generators.trees.column_fitting import TrainingColumn
from tabletwin.synthesis.generators.trees.exclusions import as_bits
from tabletwin.synthesis.generators.trees.fitting import fit_within_budget
from tabletwin.synthesis.generators.trees.inputs import Inputs
from tabletwin.synthesis.generators.trees.packing import pack, unpack
from tabletwin.synthesis.generators.trees.repeats import find_repeats, is_repeat
from tabletwin.synthesis.generators.trees.selection import choose_inputs
from tabletwin.synthesis.generators.trees.symbols import Symbols
from tabletwin.tables.encoded import Encoded, Feature, matches

_MAX_COPIES, _LEAST_COPIED, _COPY_LIFT = 3, 0.02, 1.5
# Trees learn by themselves that a column of fewer values than this copies another.
_LEAST_COPIED_VALUES = 5
_TRIES, _OFTEN = 4, 0.2
_MOST_LISTED, _NEARLY_ALL = 300, 0.9
_NO_PARENTS, _NO_REPEATS = np.arange(0), np.empty((0, 3))


@dataclass(frozen=True)
class ContextTrees:
    """Models of some columns, each given context and drawn columns that stand before it."""

    # The drawn columns that vary, and the context that their models use.
    features: tuple[Feature, ...]
    parts: tuple[ColumnModel | Symbols, ...]
    constants: dict[str, float | None]

    @classmethod
    def fit(
        cls,
        table: Encoded,
        drawn: Collection[str],
        rng: np.random.Generator,
        related: Mapping[str, Sequence[str]] | None = None,
        leniency: float = 1.0,
    ) -> Self:
        """Learn the `drawn` columns of protected rows. All the others are context.

        A column is always given its `related` columns, and may copy one of them exactly.
        """
        is_varied = {name: _varies(table[name], table.people) for name in table.names}
        constants = {n: _constant(table[n], table.people) for n in drawn if not is_varied[n]}
        table = table.select(name for name in table.names if is_varied[name])
        if len(constants) == len(drawn):
            return cls((), (), constants)
        people, related = np.unique(table.people, return_inverse=True)[1], related or {}
        given = choose_inputs(table, drawn, related)
        used = set(given).union(*given.values())
        table = replace(table.select(name for name in table.names if name in used), owners=people)
        parts, inputs, columns = list[ColumnModel | Symbols](), [], {}
        for j, name in enumerate(table.names):
            values, parents, repeats = table[name], _NO_PARENTS, _NO_REPEATS
            if name in given:
                parents = np.array(sorted(map(table.names.index, given[name])), np.int64)
                sources = [table.names.index(n) for n in related.get(name, ()) if n in given[name]]
                repeats = _repeats(table, j, parents, sources)
            symbols = Symbols.learn(table, j, parents, repeats)
            found = symbols.of(values, table.values)
            parts.append(symbols)
            inputs.append(symbols.inputs(values, found))
            if name in given:
                columns[j] = TrainingColumn(symbols, parents, values, found, is_target=False)
        models, _ = fit_within_budget(list(columns.values()), inputs, people, rng, leniency)
        for j, model in zip(columns, models, strict=True):
            parts[j] = model
        return cls(table.features, tuple(parts), constants)

    @cached_property
    def indices(self) -> dict[str, int]:
        return {feature.name: j for j, feature in enumerate(self.features)}

    @property
    def copying(self) -> list[str]:
        """The drawn columns that often repeat another."""
        drawn = (part.symbols for part in self.parts if isinstance(part, ColumnModel))
        shares = ((one, one.counts[one.apart - len(one.repeats) : one.apart]) for one in drawn)
        return [one.feature.name for one, own in shares if own.sum() > _OFTEN * one.counts.sum()]

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        packed = (pack(part, f"{prefix}/{j}") for j, part in enumerate(self.parts))
        return {name: array for part in packed for name, array in part.items()}

    def restored(self, prefix: str, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return it with the parts that `arrays` stored. Damage raises ValueError."""
        own: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for name in (name for name in arrays if name.startswith(f"{prefix}/")):
            own[name.partition(".")[0]][name] = arrays[name]
        parts = []
        for j, feature in enumerate(self.features):
            stem = f"{prefix}/{j}"
            kind = ColumnModel if f"{stem}.parents" in own[stem] else Symbols
            parts.append(unpack(kind, stem, own[stem], feature))
        return replace(self, parts=tuple(parts))


class Draft:
    """Rows in the making. Context is given, and columns are drawn, in the order of fitting."""

    def __init__(self, trees: ContextTrees, rows: int) -> None:
        self._trees, self._rows = trees, rows
        self._values = np.full((rows, len(trees.features)), np.nan, order="F")
        self._inputs: dict[int, Inputs] = {}

    def give(self, columns: Mapping[str, np.ndarray]) -> None:
        for name, values in columns.items():
            if (j := self._trees.indices.get(name)) is not None:
                part = self._trees.parts[j]
                symbols = part.symbols if isinstance(part, ColumnModel) else part
                self._values[:, j] = values
                self._inputs[j] = symbols.inputs(values, symbols.of(values, self._values))

    def take(self, rows: np.ndarray) -> "Draft":
        """Return some of the rows, so that context is prepared only once for many draws."""
        part = Draft(self._trees, 0)
        part._rows, part._values = len(rows), self._values[rows]
        part._inputs = {j: inputs.take(rows) for j, inputs in self._inputs.items()}
        return part

    def draw(
        self,
        name: str,
        rng: np.random.Generator,
        is_wrong: Callable[[np.ndarray], np.ndarray] | None = None,
        *,
        is_whole: bool = False,
    ) -> np.ndarray:
        """Draw a column, which must then be given. Wrong values get a few more tries.

        `is_whole` says that the rows are like the training rows as a whole, so that the column's
        shares can be kept.
        """
        if name in self._trees.constants or not self._rows:
            return np.full(self._rows, self._trees.constants.get(name), np.float64)
        column = self._trees.parts[self._trees.indices[name]]
        assert isinstance(column, ColumnModel)
        symbols, inputs = column.symbols, self._inputs_of(column, None)
        found = column.draw(inputs, self._rows, rng, keep_shares=is_whole, is_balanced=is_whole)
        values = symbols.values(found, self._values, rng)
        if len(symbols.repeats):
            # A value that was to be new must not be a repeat by chance.
            is_chance = symbols.of(values, self._values) < symbols.apart
            rows = np.flatnonzero(is_chance & (found >= symbols.apart))
            is_new = np.arange(len(symbols.counts)) >= symbols.apart
            self._again(column, values, rows, np.tile(is_new, (len(rows), 1)), rng)
        for _ in range(_TRIES):
            if not is_wrong or not len(rows := np.flatnonzero(is_wrong(values))):
                return values
            self._again(column, values, rows, None, rng)
        if is_wrong and _is_listed(symbols) and len(rows := np.flatnonzero(is_wrong(values))):
            # Of few values, each can be asked about. Where none is right, the caller mends the row.
            is_right = np.zeros((len(rows), len(symbols.counts)), bool)
            for at, value in enumerate(symbols.bins.lows, symbols.apart):
                is_right[:, at] = ~is_wrong(np.full(self._rows, value))[rows]
            is_open = is_right.any(axis=1)
            self._again(column, values, rows[is_open], is_right[is_open], rng)
        return values

    def _again(
        self,
        column: ColumnModel,
        values: np.ndarray,
        rows: np.ndarray,
        is_allowed: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        if len(rows):
            allowed = None if is_allowed is None else as_bits(is_allowed)
            found = column.draw(self._inputs_of(column, rows), len(rows), rng, allowed=allowed)
            values[rows] = column.symbols.values(found, self._values[rows], rng)

    def _inputs_of(self, column: ColumnModel, rows: np.ndarray | None) -> list[Inputs]:
        inputs = [Inputs.join([], 0)] * len(self._trees.features)
        for j in column.parents.tolist():
            inputs[j] = self._inputs[j] if rows is None else self._inputs[j].take(rows)
        return inputs


def _is_listed(symbols: Symbols) -> bool:
    """Whether nearly all rows have one of a few values."""
    bins = symbols.bins
    is_single = np.average(bins.lows == bins.highs, weights=bins.counts) >= _NEARLY_ALL
    return len(bins) <= _MOST_LISTED and bool(is_single)


def _varies(values: np.ndarray, people: np.ndarray) -> bool:
    is_present = ~np.isnan(values)
    return are_enough(people[is_present]) and not matches(values, values[0]).all()


def _constant(values: np.ndarray, people: np.ndarray) -> float | None:
    return float(values[0]) if are_enough(people[~np.isnan(values)]) else None


def _repeats(table: Encoded, column: int, parents: np.ndarray, sources: list[int]) -> np.ndarray:
    """Add, to the repeats that any table is searched for, plain copies of the sources."""
    feature, values = table.features[column], table.values[:, column]
    found = [tuple(repeat) for repeat in find_repeats(table, column, parents)]
    is_left = ~np.isnan(values)
    if len(np.unique(values[is_left])) < _LEAST_COPIED_VALUES:
        return np.array(found, np.float64).reshape(-1, 3)
    for repeat in found:
        is_left &= ~is_repeat(values, np.array(repeat), table.values, feature)
    shuffled = table.values[np.random.default_rng(0).permutation(len(table))][:, sources]
    offers = {}
    for at, source in enumerate(sources):
        if table.features[source].categories == feature.categories:
            hits = is_repeat(values, np.array([source, 1, 0]), table.values, feature)
            by_chance = is_repeat(values, np.array([at, 1, 0]), shuffled, feature)
            offers[source] = hits, by_chance
    for _ in range(min(_MAX_COPIES, len(offers))):
        best = max(offers, key=lambda source: (offers[source][0] & is_left).sum())
        hits, by_chance = (marks & is_left for marks in offers.pop(best))
        least = max(_LEAST_COPIED * len(values), _COPY_LIFT * by_chance.sum())
        if hits.sum() >= least and are_enough(table.people[hits]):
            found.append((best, 1, 0))
            is_left &= ~hits
    return np.array(found, np.float64).reshape(-1, 3)
