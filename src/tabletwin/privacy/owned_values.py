"""A column's values with whose they are, so that surrogates learn only what people share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough, is_shared


@dataclass(frozen=True)
class OwnedValues:
    values: pl.Series
    people: np.ndarray

    @cached_property
    def _is_first(self) -> np.ndarray:
        return pl.Series(self.people).is_first_distinct().to_numpy()

    def where(self, marks: pl.Series) -> Self:
        kept = marks.fill_null(False)
        return type(self)(self.values.filter(kept), self.people[kept.to_numpy()])

    def one_each(self) -> Self:
        """Keep each person's first value, so that many rows give nobody more weight."""
        return self.where(pl.Series(self._is_first))

    def is_usual(self, marks: pl.Series | np.ndarray) -> bool:
        """Whether most people, and enough of them, have a marked value in their first row."""
        marked = self.people[np.asarray(marks, dtype=bool) & self._is_first]
        return 2 * len(marked) > int(self._is_first.sum()) and are_enough(marked)

    def shared_range(self) -> tuple[int, int] | None:
        """Return the least and the greatest of the integers that enough people reach."""
        own, value = pl.DataFrame({"value": self.values, "person": self.people}), pl.col("value")
        ends = own.group_by("person").agg(low=value.min(), high=value.max())
        hidden = int((~is_shared(np.arange(1, len(ends) + 1))).sum())
        if hidden == len(ends):
            return None
        low, high = ends["low"].sort()[hidden], ends["high"].sort(descending=True)[hidden]
        return min(low, high), max(low, high)
