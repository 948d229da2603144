"""The small groups of real people that are tested on their own, since averages hide them."""

from dataclasses import dataclass

import numpy as np

from tabletwin.auditing.evidence import Evidence, TableView
from tabletwin.auditing.wording import condition
from tabletwin.privacy.holders import count_holders, is_shared

_LARGEST_SHARE, _MOST_GROUPS = 0.2, 120
_OUTLIERS = 10


@dataclass(frozen=True)
class Subgroup:
    column: int
    # Who they are, to follow "real people with". It fits enough people to be shown.
    words: str
    rows: np.ndarray
    # Their cell in the column's coarse grid. Outliers have none.
    cell: int | None = None

    def holds(self, view: TableView) -> np.ndarray:
        return view.cells[:, self.column] == self.cell


def subgroups(evidence: Evidence) -> list[Subgroup]:
    """Return the rare categories, the missing values and the ends of numbers, smallest first."""

    def find() -> list[Subgroup]:
        real, encoding, found = evidence.real, evidence.encoding, []
        for j, cells in enumerate(encoding.coarse.cells):
            holders = count_holders(real.cells[:, j], cells.size, real.people)
            is_rare = is_shared(holders) & (holders <= _LARGEST_SHARE * holders.sum())
            if cells.cuts is not None:
                is_rare[1:-2] = False
            for cell in np.flatnonzero(is_rare).tolist():
                words = condition(encoding.features[j], cells, cell, cell)
                found.append(Subgroup(j, words, np.flatnonzero(real.cells[:, j] == cell), cell))
        # Where there are too many, a column of many categories does not crowd out the others.
        turns = np.bincount([one.column for one in found], minlength=1)
        kept = sorted(found, key=lambda one: (turns[one.column], len(one.rows)))[:_MOST_GROUPS]
        return sorted(kept, key=lambda one: len(one.rows))

    return evidence.shared("subgroups", find)


def outliers(evidence: Evidence) -> list[Subgroup]:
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
                found.append(Subgroup(j, words, rows[:_OUTLIERS]))
    return found
