"""Random-looking numbers that depend on a row's number alone, so that chunks need no state."""

import hashlib

import numpy as np
import polars as pl


def key_of(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest())


def private_rng(frame: pl.DataFrame) -> np.random.Generator:
    """A generator that is the same for the same table, and unknown to anyone without it.

    A key column alone would not do: anyone can guess a row counter.
    """
    return np.random.default_rng(key_of(frame.head(200).write_csv()))


def mixed(numbers: np.ndarray, key: int) -> np.ndarray:
    """Hash unsigned 64-bit numbers, with SplitMix64's finaliser."""
    bits = numbers * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    return bits ^ (bits >> 31)


def picked(options: tuple[str, ...] | list[str], numbers: np.ndarray) -> pl.Series:
    return pl.Series(options, dtype=pl.String).gather(numbers % np.uint64(len(options)))


def shuffled(numbers: np.ndarray, size: int, key: int) -> np.ndarray:
    """Permute the numbers within each block of `size`: a Feistel network, walked until in range."""
    bits = (size - 1).bit_length()
    low_bits, high_bits = bits // 2, bits - bits // 2
    blocks, indices = np.divmod(numbers, np.uint64(size))
    waiting = np.arange(len(numbers) if size > 1 else 0)
    while len(waiting):
        high, low = indices[waiting] >> low_bits, indices[waiting] & np.uint64(2**low_bits - 1)
        for turn in range(2):
            high ^= mixed(low, key_of(key, turn, "high")) & np.uint64(2**high_bits - 1)
            low ^= mixed(high, key_of(key, turn, "low")) & np.uint64(2**low_bits - 1)
        indices[waiting] = (high << low_bits) | low
        waiting = waiting[indices[waiting] >= size]
    return blocks * np.uint64(size) + indices
