"""Numbering rows by whose they are, once it is known what says so."""

from collections.abc import Sequence

import numpy as np

from tabletwin.privacy.people.agreement import Coded, one_row_each
from tabletwin.privacy.people.copies import find_copies
from tabletwin.privacy.people.linkage import link_profiles
from tabletwin.tables.loading import ParsedTable
from tabletwin.tables.table import Unit, number_by


def coded_columns(draft: ParsedTable) -> list[Coded]:
    return [Coded(one.column, one.canonical) for one in draft.learned]


def number_people(columns: Sequence[Coded], unit: Unit) -> np.ndarray:
    """Join the rows that the key, a profile or being copies ties together."""
    by_name = {one.name: one for one in columns}
    people = np.arange(len(columns[0].cells))
    if unit.key is not None:
        cells = by_name[unit.key].cells
        people = number_by(cells.forward_fill() if unit.is_key_sparse else cells)
    ties = [link_profiles([by_name[name] for name in unit.profile])] if unit.profile else []
    if unit.joins_copies:
        ties.append(find_copies(columns))
    ties = [groups for groups in ties if groups.max(initial=-1) >= 0]
    return _joined(people, ties) if ties else people


def _joined(people: np.ndarray, ties: list[np.ndarray]) -> np.ndarray:
    # Importing SciPy takes longer than reading most tables.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = []
    for groups in ties:
        rows = np.flatnonzero(groups >= 0)
        dense = np.unique(groups[rows], return_inverse=True)[1]
        ends.append([people[rows], people[rows[one_row_each(dense)[dense]]]])
    left, right = np.hstack(ends)
    count = int(people.max()) + 1
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(count, count))
    return connected_components(graph, directed=False)[1][people].astype(np.int64)
