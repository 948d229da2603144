"""One serial number for each seed and row, so that samples with different seeds share no key."""

from itertools import accumulate

import numpy as np

from tabletwin.synthesis.surrogates.hashing import key_of

# Larger seeds are hashed into the remaining lanes, which keeps keys short enough for a float.
_OWN_LANES, _LANES = 100_000, 2**20


def serial_numbers(rows: np.ndarray, seed: int, lap: int) -> np.ndarray:
    """Number the rows in laps of `lap`. Seed 0 starts at 0, and numbers grow with seed * row."""
    lane = seed if seed < _OWN_LANES else _OWN_LANES + key_of(seed) % (_LANES - _OWN_LANES)
    laps, indices = np.divmod(rows, np.uint64(lap))
    # Pairs (lane, lap) fall into cells by their bit lengths. Cells follow in order of their sum.
    bits = lane.bit_length()
    lap_bits = np.frexp(laps.astype(float))[1]
    diagonals = range(bits + int(lap_bits.max(initial=0)) + 1)
    cells = [(total - j, j) for total in diagonals for j in range(total + 1)]
    starts = accumulate((_count(i) * _count(j) for i, j in cells), initial=0)
    # Where this lane's laps start in each of its cells, less the first lap of that cell.
    shifts = [
        start + (lane - 2**bits // 2) * _count(j) - 2**j // 2
        for (i, j), start in zip(cells, starts, strict=False)
        if i == bits
    ]
    return (np.array(shifts, np.uint64)[lap_bits] + laps) * np.uint64(lap) + indices


def _count(bits: int) -> int:
    """Return how many numbers have this bit length."""
    return 1 << max(bits - 1, 0)
