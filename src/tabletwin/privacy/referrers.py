"""Which rows of a lookup table may be shown: those that enough subjects refer to."""

from dataclasses import dataclass, replace

import numpy as np

from tabletwin.privacy.holders import is_shared
from tabletwin.privacy.links.subject import is_named_for_people
from tabletwin.privacy.people.columns import CodedColumn
from tabletwin.privacy.people.numbering import number_people
from tabletwin.tables.linked.dataset import Dataset
from tabletwin.tables.linked.joining import NO_ROW, through
from tabletwin.tables.linked.keys import Link
from tabletwin.tables.table import Table, Unit


@dataclass(frozen=True)
class Referrers:
    is_kept: np.ndarray
    is_referred: np.ndarray
    # Whose each row is: a subject who refers to it, or in a table of people the row itself.
    people: np.ndarray

    def rare_rows(self, least: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that made-up ones are learned from, and whose every row is.

        Rows that nobody refers to count only where fewer than `least` would be left without them.
        """
        is_rare = ~self.is_kept & self.is_referred
        if not self.is_kept.any() and is_rare.sum() < least:
            is_rare = ~self.is_kept
        return np.flatnonzero(is_rare), self.people


def find_referrers(dataset: Dataset) -> dict[str, Referrers]:
    """Follow the links up from the subjects' rows, through any number of lookup tables."""
    keys, subjects, found = dataset.keys, max(dataset.subjects, 1), {}
    # Each pair is a row and a subject, as one number.
    pairs = {name: [np.arange(0)] for name in keys.tables}
    for name in reversed(keys.parents_first):
        table = dataset[name]
        if name in keys.owned:
            rows = np.flatnonzero(dataset.subject_rows(name) != NO_ROW)
            whose = dataset.subject_rows(name)[rows]
        else:
            rows, whose = np.divmod(np.unique(np.concatenate(pairs[name])), subjects)
            holders = np.bincount(rows, minlength=table.frame.height)
            people = subjects + _own_people(table)
            order = np.random.default_rng(0).permutation(len(rows))
            if keys[name].people:
                # A doctor of many is a person apart. One customer's twelve accounts are not twelve.
                order = order[~is_shared(holders)[rows[order]]]
            people[rows[order]] = whose[order]
            is_kept = (is_shared(holders) & (not keys[name].people)) | keys[name].public
            found[name] = Referrers(is_kept, holders > 0, people)
        for link in (one for one in keys[name].links if one.parent not in (name, *keys.owned)):
            above = dataset.parent_rows(name, link)[rows]
            pairs[link.parent].append(np.unique((above * subjects + whose)[above != NO_ROW]))
    for name in filter(keys.is_of_other_people, keys.parents_first):
        links = (one for one in keys[name].links if keys.is_of_other_people(one.parent))
        if not keys[name].people and (up := next(links, None)) and up.parent != name:
            above = through(found[up.parent].people, dataset.parent_rows(name, up))
            is_theirs = (above != NO_ROW) & ~found[name].is_referred
            people = np.where(is_theirs, above, found[name].people)
            found[name] = replace(found[name], people=people)
    return found


def find_holdings(dataset: Dataset) -> tuple[tuple[str, Link], ...]:
    """Return the links that lead to people who hold subjects, as customers hold accounts."""
    keys, found = dataset.keys, []
    for name, _ in keys.children(keys.subject):
        for link in (one for one in keys[name].links if one.parent not in keys.owned):
            if is_named_for_people(link.parent, keys[link.parent], with_staff=False):
                counts = np.unique(dataset.held(name, link)[1], return_counts=True)[1]
                # Whoever serves many subjects, as a rule, holds none.
                if len(counts) and not is_shared(np.median(counts)):
                    found.append((name, link))
    return tuple(found)


def _own_people(table: Table) -> np.ndarray:
    if table.unit == Unit():
        return table.people()
    columns = [CodedColumn(one, table.frame[one.name]) for one in table.schema.columns]
    return number_people(columns, table.unit)
