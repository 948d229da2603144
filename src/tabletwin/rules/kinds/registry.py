"""The searches for every kind of rule. Importing a kind also lets model files hold it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.allowed import levels, phases, places, scales, sentinels
from tabletwin.rules.allowed.base import in_each_column
from tabletwin.rules.base import Rule
from tabletwin.rules.dates import calendar_date, date_part, elapsed, later
from tabletwin.rules.kinds import (
    bands,
    declared,  # noqa: F401 - its rules are read, not found
    dependency,
    empty_region,
    identity_search,
    lookup,
    missing,
    one_hot,
    order_search,
    pairing,
)
from tabletwin.tables.encoded import Encoded


def _in_columns(listing: Callable[[RealNumbers], Sequence[Rule]], table: Encoded) -> Iterable[Rule]:
    """A list of all values says more than their endings do."""
    return in_each_column((sentinels.search, lambda one: listing(one) or phases.search(one)), table)


class RuleSearch(NamedTuple):
    find: Callable[[Encoded], Iterable[Rule]]
    # Whether it sees one row of each person.
    by_person: bool = False
    in_audit: bool = True
    in_fit: bool = True


# Of two rules on the same columns, the one found earlier is kept.
SEARCHES = (
    RuleSearch(one_hot.find),
    RuleSearch(date_part.find),
    RuleSearch(later.find),
    RuleSearch(elapsed.find),
    RuleSearch(calendar_date.find),
    RuleSearch(partial(dependency.find, (bands.find, lookup.find)), by_person=True),
    RuleSearch(identity_search.find),
    RuleSearch(order_search.find),
    RuleSearch(pairing.find, by_person=True, in_audit=False),
    RuleSearch(missing.find),
)
# These find the values that a column may hold. Where real rows hold others, too few share them.
VALUE_SEARCHES = (
    RuleSearch(partial(_in_columns, levels.search), in_audit=False),
    RuleSearch(partial(_in_columns, levels.search_closed), in_fit=False),
    RuleSearch(scales.find),
    RuleSearch(places.find, in_fit=False),
    RuleSearch(partial(places.find, most_outside=places.MOST_REDRAWN), in_audit=False),
)
# These compare the real rows with a trial sample from the fitted generator.
TRIAL_SEARCHES = (empty_region.find,)
