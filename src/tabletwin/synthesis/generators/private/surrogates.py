"""Made-up values for identifiers and text. Of the real ones, only a shared prefix is learned."""

import numpy as np
import polars as pl

from tabletwin.privacy.differential.curator import Curator
from tabletwin.synthesis.generators.private.spellings import SPELLINGS
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.surrogates.keys import KeySurrogate
from tabletwin.synthesis.surrogates.patterns import DIGITS
from tabletwin.synthesis.surrogates.people import Names, Personal
from tabletwin.synthesis.surrogates.text import Text, made_up_words
from tabletwin.tables.schema.columns import Column, Kind, Role

_PLACES = 8
# No real key can be avoided, so the numbers start where few do. No country has the code 999.
_LEAD, _PHONE_PREFIX, _UNKNOWN_PREFIX = "900", "+999 ", "SYN-"
_TEXT_LENGTHS = (30, 80)


def learn_surrogate(curator: Curator, column: Column, share: float) -> Surrogate:
    name, role = column.name, column.role
    lap = 10 ** len(str(round(curator.rows)))
    if column.kind is Kind.TEXT:
        return Text(name, _TEXT_LENGTHS, lap=lap)
    if role is Role.PHONE:
        prefix = _PHONE_PREFIX
    elif role in (Role.KEY, None):
        share = curator.share_for(1 / 20, share / 100, share)
        prefixes = curator.frequent(SPELLINGS, curator.column(name).map(_prefixes), share)
        prefix = next(iter(prefixes), _UNKNOWN_PREFIX)
    else:
        return Personal(name, role, _made_up_names(), False, False, False, lap=lap)
    room = 10**_PLACES
    return KeySurrogate(
        name, (*prefix, *_LEAD, *[DIGITS] * _PLACES), room, 0, 1, (0,), room, 1, lap=lap
    )


def _prefixes(keys: pl.Series) -> pl.Series:
    return keys.str.extract(r"^(\D{0,12})\d+$")


def _made_up_names() -> Names:
    """A listed name could be somebody's in the table."""
    words = sorted({word.title() for word in made_up_words(np.random.default_rng(0), 600, 3)})
    return Names(tuple(words[::2]), tuple(words[1::2]))
