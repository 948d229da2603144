"""Finds the rules that a real table's rows obey."""

from dataclasses import replace

import numpy as np

from tabletwin import progress, threads
from tabletwin.privacy.holders import capped_rows, has_repeats, one_row_each
from tabletwin.rules.base import Rule
from tabletwin.rules.gaps import find_gaps
from tabletwin.rules.identity_search import find_identities
from tabletwin.rules.lookups import find_fixings
from tabletwin.rules.one_hot import find_one_hots
from tabletwin.rules.orders import Order, find_orders
from tabletwin.rules.pairings import find_pairings
from tabletwin.rules.support import MAX_BROKEN, is_exact
from tabletwin.tables.encoded import Encoded

_MIN_ROWS = 10


def discover(table: Encoded, *, pairings: bool = False) -> tuple[Rule, ...]:
    """Return a small set of well-supported rules, none of which follows from the others.

    `pairings` adds the values that never go together. A generator needs those, whereas the
    audit finds them as empty regions.
    """
    if len(table) < _MIN_ROWS or len(table.features) < 2:
        return ()
    # The products are small: more threads only wait on each other, and change the last digits.
    with progress.task("Finding rules"), threads.one_blas_thread():
        persons = table
        if has_repeats(table.people):
            # One person's repeated rows are no evidence for a lookup, and little for any rule.
            table = table.take(capped_rows(table.people))
            persons = table.take(one_row_each(table.people))
        fixings = find_fixings(persons)
        # Where two rules tie the same columns, the one that says more comes first.
        candidates: list[Rule] = [
            *find_one_hots(table),
            *(rule for rule in fixings if rule.has_category(table)),
            *find_identities(table),
            *(rule for rule in fixings if not rule.has_category(table)),
            *find_orders(table),
            *(find_pairings(persons) if pairings else ()),
        ]
        ties = _without_repeats(_checked(candidates, table), table)
        return (*ties, *_checked([*find_gaps(table)], table))


def _checked(rules: list[Rule], table: Encoded) -> list[Rule]:
    """Settle on all rows what the searches saw in samples."""
    marks = (rule.broken(table) for rule in rules)
    return [
        replace(rule, exact=bool(is_exact(broken, table.people)))
        for rule, broken in zip(rules, marks, strict=True)
        if broken.mean() <= MAX_BROKEN
    ]


def _without_repeats(rules: list[Rule], table: Encoded) -> list[Rule]:
    """Leave out a rule whose columns an earlier one ties together, as a total bounds its parts."""
    gappy = {
        name
        for name, values in zip(table.names, table.values.T, strict=True)
        if np.isnan(values).any()
    }
    kept: list[tuple[Rule, set[str]]] = []
    for rule in rules:
        columns = set(rule.columns)
        if not any(
            columns <= tied and earlier.exact >= rule.exact and not (tied - columns) & gappy
            for earlier, tied in kept
        ):
            # An order leaves open which values go together, so it stands in for no other rule.
            kept.append((rule, set() if isinstance(rule, Order) else columns))
    return [rule for rule, _ in kept]
