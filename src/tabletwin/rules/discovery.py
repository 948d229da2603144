"""Finds the rules that a real table's rows obey."""

from dataclasses import replace

from tabletwin import progress, threads
from tabletwin.privacy.holders import capped_rows, has_repeats, one_row_each
from tabletwin.rules.allowed.scales import GroupScales
from tabletwin.rules.base import Rule
from tabletwin.rules.dates.base import FromDates
from tabletwin.rules.dates.date_part import DatePart
from tabletwin.rules.kinds.identity import Identity
from tabletwin.rules.kinds.registry import SEARCHES, VALUE_SEARCHES
from tabletwin.rules.support import MAX_BROKEN, is_exact
from tabletwin.tables.encoded import Encoded

_MIN_ROWS = 10


def discover(table: Encoded, *, pairings: bool = False) -> tuple[Rule, ...]:
    """Return a small set of well-supported rules, none of which follows from the others.

    `pairings` adds the values that never go together. A generator needs those, whereas the
    audit finds them as empty regions. It also makes the rules on allowed values exact.
    """
    if len(table) < _MIN_ROWS:
        return ()
    # The products are small: more threads only wait on each other, and change the last digits.
    with progress.task("Finding rules"), threads.one_blas_thread():
        persons = table
        if has_repeats(table.people):
            # One person's repeated rows are no evidence for a lookup, and little for any rule.
            table = table.take(capped_rows(table.people))
            persons = table.take(one_row_each(table.people))
        searches = [one for one in SEARCHES if (one.in_audit or pairings) and table.features[1:]]
        found = [rule for one in searches for rule in one.find(persons if one.by_person else table)]
        kept: list[Rule] = []
        incomplete = table.incomplete
        for rule in sorted(found, key=lambda rule: not rule.is_definition(table)):
            # The searches saw only samples of the rows.
            broken = rule.broken(table)
            rule = replace(rule, exact=bool(is_exact(broken, table.people)))
            if broken.mean() <= MAX_BROKEN and not _is_implied(rule, kept, incomplete):
                kept.append(rule)
        for search in (one for one in VALUE_SEARCHES if (one.in_fit if pairings else one.in_audit)):
            for rule in search.find(table):
                exact = pairings or bool(is_exact(rule.broken(table), table.people))
                if isinstance(rule, GroupScales):
                    kept = [one for one in kept if not rule.supersedes(one)]
                kept.append(replace(rule, exact=exact))
        return tuple(kept)


def _is_implied(rule: Rule, earlier: list[Rule], incomplete: set[str]) -> bool:
    """Whether an earlier rule ties its columns together, as a total bounds its parts."""
    own = set(rule.columns)
    tied = (set(one.columns) for one in earlier if one.implies_others and one.exact >= rule.exact)
    if isinstance(rule, Identity) and any(rule.slacks[1:]):
        # It only approximates a count that an earlier rule gives exactly.
        counts = (one for one in earlier if isinstance(one, FromDates) and one.target in own)
        if any(len(own & set(one.columns)) > 1 for one in counts):
            return True
    # A datetime ties all its parts together.
    parts = [one for one in earlier if isinstance(one, DatePart)]
    if any(own <= {n for p in parts if p.source == one.source for n in p.columns} for one in parts):
        return rule.may_be_implied
    return rule.may_be_implied and any(own <= one and not (one - own) & incomplete for one in tied)
