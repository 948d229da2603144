"""The small groups of real people that are tested on their own, since averages hide them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.wording import condition
from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.tables.bins import Cells

_LARGEST_SHARE, _MOST_GROUPS, _MOST_CATEGORIES = 0.2, 120, 1000
_OUTLIERS = 10


@dataclass(frozen=True)
class RareGroup:
    column: int
    # Who they are, to follow "real people with". It fits enough people to be shown.
    words: str
    rows: np.ndarray
    # How the column is cut, and their cell. Outliers have none.
    cells: Cells | None = None
    cell: int = 0

    def rows_in(self, view: TableView) -> np.ndarray:
        assert self.cells
        return np.flatnonzero(self.cells.of(view.encoded.values[:, self.column]) == self.cell)


def subgroups(evidence: Evidence) -> list[RareGroup]:
    """Return the rare categories, the missing values and the ends of numbers, smallest first."""

    def find() -> list[RareGroup]:
        real, found = evidence.real, []
        for j, feature in enumerate(evidence.encoding.features):
            cells = evidence.encoding.coarse.cells[j]
            if feature.is_categorical:
                cells = Cells(min(feature.other, _MOST_CATEGORIES) + 2)
            which = cells.of(real.encoded.values[:, j])
            holders = count_holders(which, cells.size, real.people)
            is_rare = is_shared(holders) & (holders <= _LARGEST_SHARE * holders.sum())
            if not feature.is_categorical:
                is_rare[1:-2] = False
            for cell in np.flatnonzero(is_rare).tolist():
                words = condition(feature, cells, cell, cell)
                found.append(RareGroup(j, words, np.flatnonzero(which == cell), cells, cell))
        return sorted(found, key=lambda one: len(one.rows))

    return evidence.shared("subgroups", find)


def tested_subgroups(evidence: Evidence) -> list[RareGroup]:
    """Where there are too many to test, a column of many does not crowd out the others."""
    groups = subgroups(evidence)
    alike = Counter(one.column for one in groups)
    return sorted(groups, key=lambda one: alike[one.column])[:_MOST_GROUPS]


def outliers(evidence: Evidence) -> list[RareGroup]:
    """Return the people at either end of each number."""
    real, found = evidence.real, []
    for j in np.flatnonzero(~real.encoded.is_categorical).tolist():
        values = real.encoded.values[:, j]
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        for end, rows in (("lowest", order), ("highest", order[::-1])):
            rows = rows[: _OUTLIERS**3]
            rows = rows[np.sort(np.unique(real.people[rows], return_index=True)[1])]
            # An end that many people share sets nobody apart.
            if len(rows) > _OUTLIERS and values[rows[0]] != values[rows[_OUTLIERS]]:
                words = f"the {end} values of {evidence.names[j]}"
                found.append(RareGroup(j, words, rows[:_OUTLIERS]))
    return found
