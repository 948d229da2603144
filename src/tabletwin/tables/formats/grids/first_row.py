"""Whether a first row of words heads its columns, or is the first person in them."""

import re
from collections import Counter
from enum import Enum, auto

from tabletwin.tables.schema.headings import Heading
from tabletwin.tables.schema.personal import names
from tabletwin.tables.schema.personal.addresses import are_addresses, is_address_shaped
from tabletwin.tables.schema.personal.lexicon import SYLLABIC
from tabletwin.tables.schema.personal.roles import are_dialled, patterned_role

_SENTENCE_WORDS = 4

Columns = list[tuple[str, list[str]]]


class _Sign(Enum):
    """What one cell shows, beside the cells below it."""

    PERSON = auto()
    # Written like the names below it, but in no list of names.
    PERHAPS_PERSON = auto()
    # One more value of its column.
    ALIKE = auto()
    # Written in another way than its column.
    UNLIKE = auto()
    # Not among its column's few categories, which a rare category is not either.
    ABSENT = auto()


def is_heading_row(columns: Columns, heads_values: bool) -> bool | None:
    """Judge the first cells, giving None in doubt. `heads_values`: words stand over numbers."""
    columns = [(cell, below) for cell, below in columns if cell and below]
    if heads_values:
        # Only a whole name or address outweighs that: the word may be one person's "refused".
        wholes = ((cell, below) for cell, below in columns if _shape(cell)[0] or "@" in cell)
        is_person = any(_personal_sign(cell, below) is _Sign.PERSON for cell, below in wholes)
        return None if is_person else True
    signs = Counter(_personal_sign(cell, below) or _sign(cell, below) for cell, below in columns)
    data = signs[_Sign.PERSON] + signs[_Sign.ALIKE]
    header = signs[_Sign.UNLIKE] + signs[_Sign.ABSENT]
    if data > header:
        return False
    if signs[_Sign.PERSON] or (data and header < 2 * data):
        return None
    if signs[_Sign.PERHAPS_PERSON] and not signs[_Sign.UNLIKE] and header < 2:
        return None
    # With no sign of a header, a column of names that no list holds is reason enough to ask.
    is_open = not header and any(names.may_be_names(below) for _, below in columns)
    return None if is_open else True


def fits_column(cell: str, below: list[str]) -> bool | None:
    """Whether a cell is one more value of a column of text. None where nothing shows it."""
    verdicts = {_Sign.PERSON: True, _Sign.ALIKE: True, _Sign.UNLIKE: False}
    sign = _personal_sign(cell, below) or _sign(cell, below)
    return verdicts.get(sign) if sign else None


def are_few_categories(cells: list[str]) -> bool:
    """By Good and Turing, a new value is as likely as the share of values seen only once."""
    return sum(count == 1 for count in Counter(cells).values()) + 1 <= 0.15 * len(cells)


def _personal_sign(cell: str, below: list[str]) -> _Sign | None:
    distinct = list(dict.fromkeys(below))
    if patterned_role([cell]):
        return _Sign.PERSON if patterned_role(distinct) else None
    if are_dialled([cell]):
        return _Sign.PERSON if are_dialled(distinct) else None
    if is_address_shaped(cell):
        return _Sign.PERSON if are_addresses([cell, *distinct]) else None
    if not names.is_name_shaped(cell) or Heading.of(cell).says_name:
        return None
    if _is_unlike(cell, below):
        # One person may have been typed in capitals, or with more names than the others.
        is_whole = " " in cell and names.name_role(distinct) and names.holds_listed_name(cell)
        return _Sign.PERSON if is_whole else None
    if not names.name_role([cell, *distinct], is_hinted=_shape(cell)[0]):
        return None
    if cell in below or names.holds_listed_name(cell):
        return _Sign.PERSON
    return _Sign.UNLIKE if names.is_everyday(cell) else _Sign.PERHAPS_PERSON


def _sign(cell: str, below: list[str]) -> _Sign | None:
    counts = Counter(below)
    # A column of ticks may repeat its heading as its only value.
    if cell.casefold() in map(str.casefold, counts):
        return _Sign.ALIKE if len(counts) > 1 else None
    if _is_unlike(cell, below) or cell.endswith(("?", "\uff1f", ":")):
        return _Sign.UNLIKE
    if _is_sentence(cell) and sum(map(_is_sentence, counts)) > len(counts) / 2:
        return _Sign.ALIKE
    pattern, *patterns = (re.sub(r"\d+", "0", text) for text in (cell, *below))
    if pattern != cell and patterns.count(pattern) > len(patterns) / 2:
        return _Sign.ALIKE
    if are_few_categories(below):
        return _Sign.ABSENT
    is_heading = names.is_everyday(cell) and sum(map(names.is_everyday, below)) <= len(below) / 20
    return _Sign.UNLIKE if is_heading or Heading.of(cell).says_name else None


def _is_unlike(cell: str, below: list[str]) -> bool:
    """Whether a cell has a trait that next to none of its column has."""
    traits = zip(_shape(cell), zip(*map(_shape, below), strict=True), strict=True)
    return len(below) > 2 and any(rest.count(own) <= 0.02 * len(rest) for own, rest in traits)


def _shape(cell: str) -> tuple[bool, bool, bool, bool, names.Case]:
    return " " in cell, any(map(str.isdigit, cell)), "@" in cell, "_" in cell, names.case_of(cell)


def _is_sentence(cell: str) -> bool:
    # Scripts without spaces have about two characters to a word.
    return len(cell.split()) + len(re.findall(SYLLABIC, cell)) / 2 >= _SENTENCE_WORDS
