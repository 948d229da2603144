"""A key's pattern: an alphabet for each position, so that a key is a number in a mixed radix."""

import math
import string

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough, count_holders, is_shared, shared_categories
from tabletwin.privacy.owned_values import OwnedValues

Pattern = tuple[str, ...]

DIGITS = string.digits
# Enough for any 64-bit integer key, and within 64 bits itself.
MAX_SPACE = 10**19
MAX_WIDTH = 256
_CLASSES = (DIGITS, string.ascii_uppercase, string.ascii_lowercase)
_HEXES = (DIGITS + "abcdef", DIGITS + "ABCDEF")


def learn_pattern(keys: OwnedValues, otherwise: Pattern) -> tuple[Pattern, OwnedValues]:
    """Return the pattern of the layout that most people have, and the distinct keys in it."""
    layouts = keys.values.str.replace_all("[0-9A-Za-z]", "0")
    shared = shared_categories(layouts, keys.people)
    shared = shared.filter(shared.str.len_chars().is_between(1, MAX_WIDTH))
    if shared.is_empty():
        return otherwise, OwnedValues(keys.values.clear(), keys.people[:0])
    alike = keys.where(layouts == shared[0])
    voters = alike.one_each()
    seen = [_alphabet(column, voters.people) for column in code_points(voters.values).T]
    if max(map(len, seen)) == 1:
        return otherwise, alike
    alphabets = seen.copy()
    # Padding zeros, and other fixed digits at the head of a number, are room to count in.
    for index in reversed(range(len(alphabets) - 1)):
        if alphabets[index] in DIGITS and alphabets[index + 1] == DIGITS:
            alphabets[index] = DIGITS
    start = counting_places(tuple(alphabets))[0].start
    return (*seen[:start], *alphabets[start:]), alike


def counting_places(pattern: Pattern) -> tuple[range, int]:
    """Return the last positions, which number the keys, and how many keys they can spell."""
    start, space = len(pattern), 1
    for index in reversed(range(len(pattern))):
        if space * len(pattern[index]) > MAX_SPACE:
            break
        if len(pattern[index]) > 1:
            start, space = index, space * len(pattern[index])
    return range(start, len(pattern)), space


def numbered(keys: OwnedValues, pattern: Pattern) -> OwnedValues:
    """Return the number of each key that the pattern can spell, however far it is widened."""
    counting, space = counting_places(pattern)
    classes = ["[" + "".join(rf"\x{{{ord(sign):x}}}" for sign in signs) + "]" for signs in pattern]
    head, tail = "".join(classes[: counting.start]), "".join(classes[counting.start :])
    keys = keys.where(keys.values.str.contains(f"^{head}(?:[1-9][0-9]{{0,17}})?{tail}$"))
    numbers = np.zeros(len(keys.values), dtype=np.uint64)
    columns = code_points(keys.values.str.tail(len(counting))).T
    for alphabet, column in zip(pattern[counting.start :], columns, strict=False):
        signs = code_points(pl.Series([alphabet]))[0]
        order = np.argsort(signs).astype(np.uint64)
        numbers = numbers * len(alphabet) + order[np.searchsorted(signs[order], column)]
    leads = keys.values.str.slice(counting.start).str.head(-len(counting))
    wide = leads.cast(pl.Int128, strict=False).fill_null(0) * pl.Series([space], dtype=pl.Int128)
    return OwnedValues(wide + pl.Series(numbers).cast(pl.Int128), keys.people)


def runs(pattern: Pattern, boundary: int) -> list[tuple[int, int]]:
    """Cut the positions into runs short enough to list each one's spellings."""
    found, start = [], 0
    for end in range(1, len(pattern) + 1):
        if end in (boundary, len(pattern)) or math.prod(map(len, pattern[start : end + 1])) > 5000:
            found.append((start, end))
            start = end
    return found


def spellings(pattern: Pattern) -> pl.Series:
    words = [""]
    for alphabet in pattern:
        words = [word + sign for word in words for sign in alphabet]
    return pl.Series(words, dtype=pl.String)


def code_points(values: pl.Series) -> np.ndarray:
    """Return values of one length as a matrix, indexed [value, position]."""
    points = np.frombuffer(values.str.join("").item().encode("utf-32-le"), dtype="<u4")
    return points.reshape(len(values), -1 if len(values) else 0)


def _alphabet(column: np.ndarray, people: np.ndarray) -> str:
    points, codes = np.unique(column, return_inverse=True)

    def is_missed(alphabet: str) -> bool:
        """Whether enough people have a sign outside the alphabet."""
        return are_enough(people[~np.isin(points, list(map(ord, alphabet)))[codes]])

    shared = "".join(map(chr, points[is_shared(count_holders(codes, len(points), people))]))
    if (len(shared) == 1 or not shared.isdigit()) and not is_missed(shared):
        return shared
    classes = [kind for kind in _CLASSES if is_missed("".join(set(_CLASSES) - {kind}))]
    wide = "".join(classes) or DIGITS
    return next((kind for kind in _HEXES if len(wide) > 26 and not is_missed(kind)), wide)
