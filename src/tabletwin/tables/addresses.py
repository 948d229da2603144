"""Telling street addresses from other values that mix words and numbers."""

import re

from tabletwin.tables import lexicon
from tabletwin.tables.lexicon import LETTER, SYLLABIC, words_of

# A number that stands apart, or follows a script without spaces. Doses and codes are glued on.
_HOUSE = re.compile(
    rf"(?:(?<![^\s,#\u060c])|(?<={SYLLABIC})|(?<={LETTER}\.))(\d{{1,6}})"
    rf"(?:{LETTER}?(?![^\s,/\u060c-])|\.(?!\d)|(?={SYLLABIC}))"
)
_LONG_WORD = re.compile(rf"{LETTER}{{3}}|{SYLLABIC}{{2}}")
_FEWEST_UNLISTED = 10


def is_address_shaped(cell: str) -> bool:
    return _HOUSE.search(cell) is not None and _LONG_WORD.search(cell) is not None


def are_addresses(sample: list[str]) -> bool:
    cells = list(filter(is_address_shaped, sample))
    if len(cells) < max(len(sample) / 2, 2):
        return False
    numbers = [[int(number) for number in _HOUSE.findall(cell)] for cell in cells]
    if sum(map(_names_street, cells)) >= len(sample) / 2 and not _are_round(numbers):
        return True
    if len(cells) < max(0.7 * len(sample), _FEWEST_UNLISTED):
        return False
    # Without a word for "street", a number in front is more often a category's code.
    is_coded = sum(cell[0].isdigit() and "," not in cell for cell in cells) > len(cells) / 2
    wordings = {tuple(words_of(cell)) for cell in cells}
    words = {word for wording in wordings for word in wording}
    is_open = min(len(wordings), len(words)) >= max(len(cells) / 4, _FEWEST_UNLISTED / 2)
    is_scattered = len(set(map(tuple, numbers))) >= min(len(cells) / 2, 30)
    return is_open and is_scattered and not is_coded and not _are_round(numbers)


def _are_round(numbers: list[list[int]]) -> bool:
    """Doses, sizes and model numbers end in 0 or 5 far more often than house numbers."""
    rounded = sum(all(number % 5 == 0 for number in cell) for cell in numbers)
    return rounded > max(0.45 * len(numbers), 4)


def _names_street(cell: str) -> bool:
    """Whether a word for "street" stands beside a name, or ends one as in "Bergstrasse"."""
    words, kinds = words_of(cell), lexicon.street_words()
    if len(words) > 1 and any(len(word) > 1 and word in kinds for word in words):
        return True
    return any(word[start:] in kinds for word in words for start in range(3, len(word) - 3))
