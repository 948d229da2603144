"""Telling street addresses from other values that mix words and numbers."""

import re
from collections import Counter

from tabletwin.tables.schema.personal import lexicon
from tabletwin.tables.schema.personal.lexicon import LETTER, SYLLABIC, words_of

# A number that stands apart, or follows a script without spaces. Doses and codes are glued on.
_HOUSE = re.compile(
    rf"(?:(?<![^\s,#\u060c])|(?<={SYLLABIC})|(?<={LETTER}\.))(\d{{1,6}})"
    rf"(?:{LETTER}?(?![^\s,/\u060c-])|\.(?!\d)|(?={SYLLABIC}))"
)
_LONG_WORD = re.compile(rf"{LETTER}{{3}}|{SYLLABIC}{{2}}")
_UNIT = re.compile(rf"\d ({LETTER}+)")
_BREAK = re.compile(rf"[\s,]|{SYLLABIC}")
_FEWEST_UNLISTED, _MOST_LOWER_CASE = 10, 7
# Grades, stages and wards are numbered no higher than this.
_HIGHEST_RANK = 12


def is_address_shaped(cell: str) -> bool:
    return all(part.search(cell) for part in (_HOUSE, _LONG_WORD, _BREAK))


def are_addresses(sample: list[str]) -> bool:
    cells = list(filter(is_address_shaped, sample))
    if len(cells) < max(len(sample) / 2, 2):
        return False
    if sum(map(_is_prose, cells)) > len(cells) / 2:
        return False
    numbers = [[int(number) for number in _HOUSE.findall(cell)] for cell in cells]
    if _are_round(numbers) or max(map(max, numbers)) <= _HIGHEST_RANK or _share_a_unit(cells):
        return False
    if sum(map(_names_street, cells)) >= len(sample) / 2:
        return True
    if len(cells) < max(0.7 * len(sample), _FEWEST_UNLISTED):
        return False
    wordings = {tuple(words_of(cell)) for cell in cells}
    words = {word for wording in wordings for word in wording}
    is_open = min(len(wordings), len(words)) >= max(len(cells) / 4, _FEWEST_UNLISTED / 2)
    is_scattered = len(set(map(tuple, numbers))) >= min(len(cells) / 2, 30)
    return is_open and is_scattered and not _are_codes(cells, numbers)


def _is_prose(cell: str) -> bool:
    """A note has numbers and prepositions too, but far more words in lower case."""
    return not cell.islower() and sum(word.islower() for word in cell.split()) > _MOST_LOWER_CASE


def _are_codes(cells: list[str], numbers: list[list[int]]) -> bool:
    """A category's code is its own, and either runs in sequence or leads it at a fixed width."""
    codes = {cell[0] for cell in numbers if len(cell) == 1}
    if len(codes) < 0.95 * len(cells):
        return False
    is_leading = all(cell[0].isdigit() for cell in cells) and len({len(str(c)) for c in codes}) == 1
    return is_leading or max(codes) - min(codes) < 1.5 * len(codes)


def _are_round(numbers: list[list[int]]) -> bool:
    """Doses, sizes and model numbers end in 0 or 5 far more often than house numbers."""
    rounded = sum(all(number % 5 == 0 for number in cell) for cell in numbers)
    return rounded > max(0.45 * len(numbers), 4)


def _share_a_unit(cells: list[str]) -> bool:
    """Whether most numbers count one thing, as "18 to 24 years" does."""
    units = Counter(unit for cell in cells for unit in set(_UNIT.findall(cell)) if unit.islower())
    common = (unit for unit, count in units.items() if count > 0.7 * len(cells))
    return any(not lexicon.street_words().issuperset(words_of(unit)) for unit in common)


def _names_street(cell: str) -> bool:
    """Whether a word for "street" stands beside a name, or ends one as in "Bergstrasse"."""
    words, kinds = words_of(cell), lexicon.street_words()
    # Very short words are another language's prepositions, unless they are abbreviated.
    shortest = 2 if "." in cell or not cell.isascii() else 3
    if len(words) > 1 and any(len(word) >= shortest and word in kinds for word in words):
        return True
    return any(word[start:] in kinds for word in words for start in range(3, len(word) - 3))
