"""Kinds of parent that never have a row in a table, as patients who fail screening have no doses.

A model of the counts would only make such rows rare.
"""

from collections.abc import Sequence

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.rules.kinds import missing
from tabletwin.rules.kinds.missing import Predicate
from tabletwin.synthesis.linked.histories.columns import as_table, taken
from tabletwin.synthesis.linked.histories.parents import Parents

_ROWS = "(rows)"


def find_childless(sizes: np.ndarray, above: Parents) -> tuple[Predicate, ...]:
    """They are the conditions under which a parent's rows, taken as one value, are missing."""
    people = above.people[above.order]
    if not are_enough(people[sizes[above.order] == 0]):
        return ()
    columns = {name: above.columns[name] for name in above.stated}
    columns[_ROWS] = np.where(sizes > 0, 1.0, np.nan)
    rules = missing.find(as_table(taken(columns, above.order), above.features, people))
    return tuple(rule.when for rule in rules if rule.column == _ROWS and rule.is_missing)


def may_have_rows(childless: Sequence[Predicate], above: Parents) -> np.ndarray:
    columns = {one.column: above.columns[one.column] for one in childless}
    table = as_table(columns, above.features, above.people)
    return ~np.any([np.zeros(len(table), bool), *(one.holds(table) for one in childless)], axis=0)
