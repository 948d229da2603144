"""Keys and personal numbers in a column's own pattern, from a part of it that no real value uses.

Surrogates lie in a few residue classes that hold no real key, or else above a rounded-up bound
that enough people reach. Above the bound they skip half of all numbers, at random but for the few
real keys that lie there. None of this lets a real key be confirmed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.owned_values import OwnedValues
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.surrogates.checksums import failing_checks
from tabletwin.synthesis.surrogates.hashing import key_of, mixed, shuffled
from tabletwin.synthesis.surrogates.numbering import IP_ADDRESS, RESERVED_IP, unassigned
from tabletwin.synthesis.surrogates.patterns import (
    DIGITS,
    MAX_SPACE,
    MAX_WIDTH,
    counting_places,
    learn_pattern,
    numbered,
    runs,
    spellings,
)

# One residue class in this many is used, so that knowing them says next to nothing of the rest.
_CLASS_SHARE = 20
_MAX_CLASSES = 256
_LEAST_PERIOD = 1009


@dataclass(frozen=True)
class KeySurrogate(Surrogate):
    tag = "keys"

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
    # Counting on from `overflow` goes round this mask, and skips each number at a "-".
    mask: str = "+"
    # The alphabet of one more sign, which is chosen to fail every check digit scheme.
    endings: str = ""

    def __post_init__(self) -> None:
        if not 0 < len(self.alphabets) <= MAX_WIDTH or not 0 < self.block <= MAX_SPACE:
            raise ValueError("a key's pattern is out of range")

    def _values(self, serials: np.ndarray) -> pl.Series:
        key = key_of(self.name)
        counting, space = counting_places(self.alphabets)
        ranks = shuffled(serials, self.block, key)
        if self.overflow is None:
            ranks %= np.uint64(self.room)
        fits = ranks < self.room
        within = self.first + _in_classes(ranks, self.stride, np.array(self.offsets, np.uint64))
        kept = np.flatnonzero(np.array(list(self.mask)) == "+").astype(np.uint64)
        steps = _in_classes(ranks - np.uint64(self.room), len(self.mask), kept)
        lead, start = divmod(self.overflow or 0, space)
        leads, beyond = np.divmod(steps + start, np.uint64(space))
        numbers, leads = np.where(fits, within, beyond), np.where(fits, 0, leads + lead)

        parts: list[pl.Expr | pl.Series] = []
        for start, end in reversed(runs(self.alphabets, counting[0])):
            words = spellings(self.alphabets[start:end])
            if start >= counting[0]:
                numbers, picks = np.divmod(numbers, np.uint64(len(words)))
            else:
                picks = mixed(serials, key_of(key, start)) % np.uint64(len(words))
            parts.append(words.gather(picks))
            if start == counting[0] and leads.any():
                parts.append(pl.Series(leads).cast(pl.String).replace("0", ""))
        keys = pl.select(pl.concat_str(parts[::-1])).to_series()
        return failing_checks(keys, self.endings, mixed(serials, key)) if self.endings else keys

    def upgraded(self) -> "KeySurrogate":
        """Move sparse numbers that skip nothing, as format 1 stored them, to unassigned ones."""
        if self.mask != "+" or self.stride == 1 or self.overflow is None:
            return self
        # These span the real range, so they show where real values cannot be.
        own = self.draw(0, min(self.room, 2000), 0)
        like, rng = OwnedValues(own, np.arange(len(own))), np.random.default_rng(0)
        safe = learn_keys(self.name, like, len(own), rng, is_phone=False, is_sample=False)
        head = safe.draw(0, 1, 0)[0][: counting_places(safe.alphabets)[0].start]
        is_vast = safe.endings and self.room > 10**12
        is_clear = not own.str.starts_with(head).any()
        return safe if is_clear or is_vast else self


def learn_keys(
    name: str,
    real: OwnedValues,
    rows: int,
    rng: np.random.Generator,
    *,
    is_phone: bool,
    is_sample: bool,
) -> KeySurrogate:
    """With `is_sample`, there are real values beyond those at hand, which must be avoided too."""
    real = real.where(real.values.is_first_distinct())
    if real.is_usual(real.values.str.contains(IP_ADDRESS)):
        stride, free = _free_classes(numbered(real, RESERVED_IP).values, rng)
        offsets = tuple(sorted(free[: stride // 2]))
        room = counting_places(RESERVED_IP)[1] // stride * len(offsets)
        return KeySurrogate(name, RESERVED_IP, room, 0, stride, offsets, None, room)
    pattern, alike = learn_pattern(real, (DIGITS,) * (10 if is_phone else 6))
    alphabets, endings = unassigned(pattern, alike, is_phone, rows)
    bodies = replace(real, values=real.values.str.head(-1)) if endings else real
    numbers, space = numbered(bodies, alphabets), counting_places(alphabets)[1]

    # With no range to avoid, keys fill the pattern. An integer must not start with 0.
    overflow = space // 10 if alphabets[0] == DIGITS else 0
    unit, is_counted = space, False
    if reached := numbers.shared_range():
        low, high = reached
        unit = _unit(high - low)
        overflow = ((high + (high - low) // 10) // unit + 1) * unit
        inner = numbers.where(numbers.values.is_between(_wide(low), _wide(high)))
        falls = inner.where(inner.values < inner.values.shift())
        is_counted = not are_enough(falls.people) and are_enough(inner.people)
    left = (space - overflow) * 2 // 5  # what the mask is sure to leave, near enough
    block = min(max(10 ** len(str(rows)), unit), left if left >= rows else MAX_SPACE)
    mask = _mask(numbers.values, overflow, rng)
    keys = KeySurrogate(
        name, alphabets, 0, 0, 1, (0,), overflow, 1 if is_counted else block, mask, endings
    )

    if reached := numbers.where(numbers.values < _wide(space)).shared_range():
        # The ends move inwards, so that neither is a real value.
        low, high = reached
        fine = _unit(high - low) // 10
        stride, free = _free_classes(numbers.values, rng)
        offsets = tuple(sorted(free[: min(stride // _CLASS_SHARE, _MAX_CLASSES)]))
        first, last = (low // fine + 1) * fine // stride + 1, high // fine * fine // stride
        room = (last - first) * len(offsets)
        # Unseen real values could be anywhere in their range, unless that is vast.
        if room >= (10**15 if is_sample else 2 * rows):
            first *= stride
            return replace(keys, room=room, first=first, stride=stride, offsets=offsets, block=room)
    return keys


def _in_classes(ranks: np.ndarray, modulus: int, remainders: np.ndarray) -> np.ndarray:
    """Return the numbers of these ranks among all that have one of the remainders."""
    turns, which = np.divmod(ranks, np.uint64(len(remainders)))
    return modulus * turns + remainders[which]


def _wide(number: int) -> pl.Series:
    """Polars takes a plain integer for at most 64 bits."""
    return pl.Series([number], dtype=pl.Int128)


def _unit(span: int) -> int:
    return int(10 ** max(len(str(span)) - 1, 2))


def _free_classes(numbers: pl.Series, rng: np.random.Generator) -> tuple[int, list[int]]:
    """Return a modulus, and in random order the remainders that no real key has."""
    # A prime leaves no trace in the keys' last digits.
    modulus = 2 ** (len(numbers) + 50).bit_length() + 101
    while any(modulus % factor == 0 for factor in range(2, math.isqrt(modulus) + 1)):
        modulus += 1
    taken = (numbers % _wide(modulus)).cast(pl.Int64).to_numpy()
    return modulus, rng.permutation(np.setdiff1d(np.arange(modulus), taken)).tolist()


def _mask(numbers: pl.Series, start: int, rng: np.random.Generator) -> str:
    """Skip half of all numbers from `start` on: the real keys there, among random others."""
    beyond = [number - start for number in numbers.filter(numbers >= _wide(start))]
    period = _LEAST_PERIOD
    while len(real := {step % period for step in beyond}) > period // 2:
        period *= 2
    free = [index for index in rng.permutation(period).tolist() if index not in real]
    kept = set(free[: period // 2])
    return "".join("+" if index in kept else "-" for index in range(period))
