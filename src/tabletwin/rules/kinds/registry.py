"""The searches for every kind of rule. Importing a kind also lets model files hold it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tabletwin.rules.base import Rule
from tabletwin.rules.kinds import (
    bands,
    declared,  # noqa: F401 - its rules are read, not found
    dependency,
    empty_region,
    identity,
    lookup,
    missing,
    one_hot,
    order,
    pairing,
)
from tabletwin.tables.encoded import Encoded


class RuleSearch(NamedTuple):
    find: Callable[[Encoded], Sequence[Rule]]
    # Whether it sees one row of each person.
    by_person: bool = False
    in_audit: bool = True


# Of two rules on the same columns, the one found earlier is kept.
SEARCHES = (
    RuleSearch(one_hot.find),
    RuleSearch(partial(dependency.find, (bands.find, lookup.find)), by_person=True),
    RuleSearch(identity.find),
    RuleSearch(order.find),
    RuleSearch(pairing.find, by_person=True, in_audit=False),
    RuleSearch(missing.find),
)
# These compare the real rows with a trial sample from the fitted generator.
TRIAL_SEARCHES = (empty_region.find,)
