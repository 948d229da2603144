"""One synthetic table beside the real ones, which is what every check is given."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from threading import Lock
from typing import Any, TypeVar

from tabletwin.auditing.evidence.views import RealSide, TableView
from tabletwin.stats.boosting import Hyperparameters
from tabletwin.tables.schema.columns import Column
from tabletwin.tables.table import Table

Value = TypeVar("Value")

_WIDE, _WIDE_BINS = 60, 31


class Evidence:
    """One synthetic table beside the real ones."""

    def __init__(
        self,
        reference: RealSide,
        synthetic: Table,
        absent: tuple[Column, ...] = (),
        trials: tuple["Evidence", ...] = (),
    ) -> None:
        self.reference = reference
        self.encoding = reference.encoding
        self.real = reference.real
        self.holdout = reference.holdout
        self.synthetic = TableView(synthetic, reference)
        # The real table's columns that the synthetic one lacks. The reference is without them.
        self.absent = absent
        # Twins that were made in the same way, each without some of the real rows.
        self.trials = trials
        self.names = reference.encoding.names
        self.rng = reference.rng
        self._cache: dict[Hashable, Any] = {}

    @property
    def targets(self) -> tuple[str, ...]:
        return self.reference.targets

    @property
    def is_in_memory(self) -> bool:
        views = self.real, self.holdout, self.synthetic
        is_streamed = any(view and view.table.source for view in views)
        return not is_streamed and all(one.is_in_memory for one in self.trials)

    def row_budget(self, most: int, cells: int, fewest: int) -> int:
        """Return `most` rows or, of a wide table, as many as hold about this many cells."""
        return min(most, max(cells // len(self.names), fewest))

    def boosting(self, parameters: Hyperparameters) -> Hyperparameters:
        """Use fewer bins on a wide table, where trees spend their time going through them."""
        return replace(parameters, bins=_WIDE_BINS) if len(self.names) > _WIDE else parameters

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work something out about the real tables once, for all synthetic tables."""
        return _remembered(self.reference.cache, key, compute)

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work something out about this synthetic table once, for all checks."""
        return _remembered(self._cache, key, compute)


def _remembered(cache: dict[Hashable, Any], key: Hashable, compute: Callable[[], Value]) -> Value:
    # Checks run side by side, and the second to ask waits for the first one's answer.
    with cache.setdefault((Lock, key), Lock()):
        if key not in cache:
            cache[key] = compute()
    return cache[key]
