"""Keys and phone numbers in a column's own pattern, from a part of it that no real value uses.

A pattern gives each position an alphabet, so that a key is a number in a mixed radix. Fresh keys
lie either above a rounded-up bound of the real ones, or in a few residue classes that hold none.
Neither lets a real key be confirmed.
"""

import math
import re
import string
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from tabletwin.generators.standins.base import Standin
from tabletwin.generators.standins.hashing import key_of, mixed, private_rng, shuffled
from tabletwin.privacy.holders import is_shared

# Enough for any 64-bit integer key, and within 64 bits itself.
_MAX_SPACE = 10**19
_MAX_WIDTH = 256
_DIGITS = string.digits
_CLASSES = (_DIGITS, string.ascii_uppercase, string.ascii_lowercase)
_HEXES = (_DIGITS + "abcdef", _DIGITS + "ABCDEF")
# One residue class in this many is used, so that knowing them says next to nothing of the rest.
_CLASS_SHARE = 20
_MAX_CLASSES = 256
_IP_ADDRESS = r"^(1?\d?\d|2[0-5]\d)(\.([1-9]?\d|1\d\d|2[0-5]\d)){3}$"
_AMERICAN_PHONE = r"(\+?0*1\D)?\(?[0-9]{3}\D{1,2}[0-9]{3}\D[0-9]{4}"


@dataclass(frozen=True)
class Keys(Standin):
    alphabets: tuple[str, ...]
    # The first `room` keys are `first + stride * n + offset`, for each n and offset.
    room: int
    first: int
    stride: int
    offsets: tuple[int, ...]
    # Later keys count on from here, with more digits in front. With None, they start again.
    overflow: int | None
    # Rows are shuffled in blocks of this size; 1 keeps the keys in order.
    block: int

    def __post_init__(self) -> None:
        if not 0 < len(self.alphabets) <= _MAX_WIDTH or not 0 < self.block <= _MAX_SPACE:
            raise ValueError("a key's pattern is out of range")

    def _values(self, rows: np.ndarray, seed: int) -> pl.Series:
        key = key_of(seed, self.name)
        counting, space = _counting_places(self.alphabets)
        ranks = shuffled(rows, self.block, key)
        if self.overflow is None:
            ranks %= np.uint64(self.room)
        turns, which = np.divmod(ranks, np.uint64(len(self.offsets)))
        within = self.first + self.stride * turns + np.array(self.offsets, np.uint64)[which]
        lead, start = divmod(self.overflow or 0, space)
        leads, beyond = np.divmod(ranks - np.uint64(self.room) + start, np.uint64(space))
        fits = ranks < self.room
        numbers, leads = np.where(fits, within, beyond), np.where(fits, 0, leads + lead)

        parts: list[pl.Expr | pl.Series] = []
        for start, end in reversed(_runs(self.alphabets, counting[0])):
            spellings = _spellings(self.alphabets[start:end])
            size = np.uint64(len(spellings))
            if start >= counting[0]:
                numbers, picks = np.divmod(numbers, size)
            else:
                picks = mixed(rows, key_of(key, start)) % size
            parts.append(spellings.gather(picks))
            if start == counting[0] and leads.any():
                parts.append(pl.Series(leads).cast(pl.String).replace("0", ""))
        return pl.select(pl.concat_str(parts[::-1])).to_series()


def learn_keys(name: str, values: pl.Series, is_sample: bool) -> Keys:
    """With `is_sample`, there are real values beyond `values`, which must be avoided too."""
    distinct = values.drop_nulls().unique(maintain_order=True)
    is_network = 2 * distinct.str.contains(_IP_ADDRESS).sum() > len(distinct)
    if is_network and not distinct.str.contains(r"^24\d\.").any():
        # Addresses from 240.0.0.0 up are reserved.
        return _reserved(name, ("2", "4", _DIGITS, *(".", "1", _DIGITS, _DIGITS) * 3))
    alphabets, letters = _pattern(distinct)
    counting, space = _counting_places(alphabets)
    numbers = _numbered(letters, alphabets, counting)
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, space // 10)
    unit = 10 ** max(len(str(high - low)) - 1, 2)
    above = ((high + (high - low) // 10) // unit + 1) * unit
    overflow = max(above, space * _unused_lead(distinct, len(alphabets), counting[0]))
    if len(numbers):
        # The ends move inwards, so that neither is a real value.
        fine = unit // 10
        stride, offsets = _free_classes(numbers, private_rng(distinct))
        first, last = (low // fine + 1) * fine // stride + 1, high // fine * fine // stride
        room = (last - first) * len(offsets)
        # Unseen real values could be anywhere in their range, unless that is vast.
        if room >= (10**15 if is_sample else 2 * len(values)):
            return Keys(name, alphabets, room, first * stride, stride, offsets, overflow, room)
    room = space - above if space - above >= len(values) else 0
    is_counted = len(numbers) > 0 and bool((numbers[1:] > numbers[:-1]).all())
    block = 1 if is_counted else min(max(10 ** len(str(len(values))), unit), room or _MAX_SPACE)
    return Keys(name, alphabets, room, above if room else 0, 1, (0,), overflow, block)


def learn_phones(name: str, values: pl.Series, is_sample: bool) -> Keys:
    """North American numbers get the exchange 555, which no subscriber has."""
    keys, values = learn_keys(name, values, is_sample), values.drop_nulls()
    layout = "".join(alphabet[-1] for alphabet in keys.alphabets)
    places = [place for place, sign in enumerate(layout) if sign in _DIGITS][-10:]
    is_american = re.fullmatch(_AMERICAN_PHONE, layout)
    # 555-0100 to 555-0199 are set aside for fiction, but a large table needs more.
    line, taken = ("01", "01..") if len(values) <= 20_000 else ((_DIGITS, _DIGITS), "....")
    if not is_american or values.str.contains(rf"555\D{taken}$").any():
        return keys
    digits = ("23456789", "012345678", "023456789", *"555", *line, _DIGITS, _DIGITS)
    changed = dict(zip(places, digits, strict=True))
    alphabets = tuple(changed.get(place, old) for place, old in enumerate(keys.alphabets))
    return _reserved(name, alphabets)


def _reserved(name: str, alphabets: tuple[str, ...]) -> Keys:
    """Use the whole of a pattern that no real value fits."""
    space = _counting_places(alphabets)[1]
    return Keys(name, alphabets, space, 0, 1, (0,), None, space)


def _pattern(distinct: pl.Series) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the alphabets of the commonest layout, and the code points of its values."""
    layouts = distinct.str.replace_all("[0-9A-Za-z]", "0").alias("layout")
    counts = layouts.value_counts().sort("count", "layout", descending=True)
    counts = counts.filter(
        is_shared(counts["count"].to_numpy()), pl.col("layout").str.len_chars() <= _MAX_WIDTH
    )
    if counts.is_empty():
        # Too few values are alike to learn from, so any width that none of them has will do.
        widths = set(distinct.filter(distinct.str.contains("^[0-9]+$")).str.len_chars())
        width = next(width for width in count(6) if width not in widths)
        return (_DIGITS,) * width, np.empty((0, width), dtype=np.uint32)
    letters = _code_points(distinct.filter(layouts == counts["layout"][0]))
    seen = [_alphabet(column) for column in letters.T]
    alphabets = seen.copy()
    # Padding zeros, and other fixed digits at the head of a number, are room to count in.
    for place in reversed(range(len(alphabets) - 1)):
        if alphabets[place] in _DIGITS and alphabets[place + 1] == _DIGITS:
            alphabets[place] = _DIGITS
    start = _counting_places(tuple(alphabets))[0].start
    return (*seen[:start], *alphabets[start:]), letters


def _numbered(letters: np.ndarray, alphabets: tuple[str, ...], counting: range) -> np.ndarray:
    numbers = np.zeros(len(letters), dtype=np.uint64)
    for place in counting:
        alphabet = _code_points(pl.Series([alphabets[place]]))[0]
        digits = np.searchsorted(alphabet, letters[:, place]).astype(np.uint64)
        numbers = numbers * len(alphabet) + digits
    return numbers


def _alphabet(code_points: np.ndarray) -> str:
    points, counts = np.unique(code_points, return_counts=True)
    seen = "".join(map(chr, points))
    if len(seen) == 1 or (is_shared(counts.min()) and not seen.isdigit()):
        return seen
    classes = "".join(kind for kind in _CLASSES if set(kind) & set(seen))
    hexes = [kind for kind in _HEXES if set(seen) <= set(kind) and len(classes) > 26]
    return hexes[0] if hexes else classes


def _code_points(values: pl.Series) -> np.ndarray:
    """Return values of one length as a matrix, indexed [value, position]."""
    points = np.frombuffer(values.str.join("").item().encode("utf-32-le"), dtype="<u4")
    return points.reshape(len(values), -1)


def _counting_places(alphabets: tuple[str, ...]) -> tuple[range, int]:
    """Return the last positions, which number the keys, and how many keys they can spell."""
    start, space = len(alphabets), 1
    for place in reversed(range(len(alphabets))):
        if space * len(alphabets[place]) > _MAX_SPACE:
            break
        if len(alphabets[place]) > 1:
            start, space = place, space * len(alphabets[place])
    return range(start, len(alphabets)), space


def _runs(alphabets: tuple[str, ...], boundary: int) -> list[tuple[int, int]]:
    """Cut the positions into runs short enough to list each one's spellings."""
    runs, start = [], 0
    for end in range(1, len(alphabets) + 1):
        if (
            end in (boundary, len(alphabets))
            or math.prod(map(len, alphabets[start : end + 1])) > 5000
        ):
            runs.append((start, end))
            start = end
    return runs


def _spellings(alphabets: tuple[str, ...]) -> pl.Series:
    words = [""]
    for alphabet in alphabets:
        words = [word + sign for word in words for sign in alphabet]
    return pl.Series(words, dtype=pl.String)


def _unused_lead(distinct: pl.Series, width: int, at: int) -> int:
    """Return a round number above all that longer real values have where keys would widen."""
    longer = distinct.filter(distinct.str.len_chars() > width)
    leads = longer.str.extract(rf"(?s)^.{{{at}}}([0-9]{{1,17}}).{{{width - at}}}$").cast(pl.Int64)
    highest = int(leads.fill_null(0).to_numpy().max(initial=0))
    unit = 10 ** (len(str(highest)) - 1)
    return (highest // unit + 1) * unit


def _free_classes(numbers: np.ndarray, rng: np.random.Generator) -> tuple[int, tuple[int, ...]]:
    """Return a modulus, and a few remainders that no real key has."""
    # A prime leaves no trace in the keys' last digits.
    modulus = 2 * len(numbers) + 100
    while any(modulus % factor == 0 for factor in range(2, math.isqrt(modulus) + 1)):
        modulus += 1
    free = np.setdiff1d(np.arange(modulus, dtype=np.uint64), numbers % modulus)
    chosen = rng.permutation(free)[: min(modulus // _CLASS_SHARE, _MAX_CLASSES)]
    return modulus, tuple(sorted(chosen.tolist()))
