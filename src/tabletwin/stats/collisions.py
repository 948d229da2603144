"""Whether two samples agree with each other more often than each agrees with itself.

Two independent samples cannot, however their populations differ: by Cauchy and Schwarz, the
chance that a row of each agree is at most the geometric mean of the chances within each.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from tabletwin.stats.compiling import kernel

_DEPTH = 10
# For each set of columns: the rows that agree with another in them, and the number of each run.
_Beam = dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]]


class Collisions(NamedTuple):
    """Agreements across two samples, and within each."""

    across: float
    within_first: float
    within_second: float

    @classmethod
    def of_lone(cls, first: np.ndarray, second: np.ndarray) -> "Collisions":
        """Given each key's count in both, count the first's lone keys that the second holds.

        Frequent keys would drown these. The weights keep the bound exact for Poisson counts.

        A generator that spreads its rows evenly repeats itself less than independent draws do,
        which would lower the bound. So the second sample is credited with the repeats of a fresh
        sample of the first's population, up to Chao's bound, which holds however it was drawn.
        """
        absent, lone, paired = np.bincount(first[second > 0], minlength=3)[:3]
        within_first = (1 / (second[first == 2] + 1)).sum()
        within_second = second[(first == 0) & (second > 1)].sum() / 2
        if paired:
            fresh = within_first * (second.sum() / first.sum()) ** 2
            credited = min(fresh, absent * paired / (2 * within_first))
            # The most even spread doubles the agreements. Beyond that, few repeats mean copying.
            if lone <= 2 * cls(lone, within_first, credited).chance:
                within_second = max(within_second, credited)
        return cls(float(lone), float(within_first), float(within_second))

    @property
    def chance(self) -> float:
        """The most agreements across that independent samples would be expected to have."""
        return 2 * float(np.sqrt(self.within_first * self.within_second))

    @property
    def p(self) -> float:
        """One-sided, by the likelihood ratio, as for heterozygotes beyond Hardy and Weinberg."""
        if self.across <= self.chance:
            return 1.0
        share = (self.within_first + self.across / 2) / sum(self)
        expected = sum(self) * np.array([2 * share * (1 - share), share**2, (1 - share) ** 2])
        return float(special.ndtr(-np.sqrt(max(2 * special.rel_entr(self, expected).sum(), 0))))


class ColumnSet(NamedTuple):
    columns: tuple[int, ...]
    # Pairs of rows that agree across the samples beyond chance, in standard errors.
    score: float


def colliding_sets(
    codes: np.ndarray, is_second: np.ndarray, width: int, sign: int = 1
) -> list[ColumnSet]:
    """Grow sets of columns by beam search, and return the `width` best of each size.

    `codes` is [row, column], of whole numbers from 0. With a `sign` of -1, the best are those in
    which the samples agree less than chance allows.
    """
    odds, size = is_second.sum() / (~is_second).sum(), int(codes.max()) + 1
    rows = np.arange(len(codes))
    beam: _Beam = {(): (rows, 0 * rows)}
    found = []
    for _ in range(min(_DEPTH, codes.shape[1])):
        parents = list(beam)
        counts = np.array([_count_pairs(codes, is_second, *beam[one], size) for one in parents])
        first, across, second = counts.T
        variance = across + first * odds**2 + second / odds**2 + 1
        scores = sign * ((across - 2 * np.sqrt(first * second)) / np.sqrt(variance)).T
        # A column that parts no rows adds nothing, and would use up the depth.
        pairs = counts.sum(2)
        before = np.array([pairs[i, one[0]] if one else np.inf for i, one in enumerate(parents)])
        scores[((across if sign > 0 else first).T == 0) | (pairs >= before[:, None])] = -np.inf
        grown: _Beam = {}
        for best in np.argsort(-scores, axis=None, kind="stable")[: 2 * width]:
            i, j = divmod(int(best), codes.shape[1])
            columns = tuple(sorted((*parents[i], j)))
            if len(grown) < width and columns not in grown and np.isfinite(scores[i, j]):
                grown[columns] = _split(codes[:, j], *beam[parents[i]], size)
                found.append(ColumnSet(columns, float(scores[i, j])))
        if not (beam := grown):
            break
    return found


@kernel()
def _count_pairs(
    codes: np.ndarray, is_second: np.ndarray, rows: np.ndarray, groups: np.ndarray, size: int
) -> np.ndarray:
    """Count a group's pairs that agree in each column, by how many are of the second sample."""
    pairs = np.zeros((codes.shape[1], 3))
    # For each code: its rows of either sample, and the column and group in which they were counted.
    seen = np.zeros((size, 3), np.int32)
    sides = is_second[rows].astype(np.int32)
    for j in range(codes.shape[1]):
        column, first, across, second = codes[:, j], 0, 0, 0
        for i in range(len(rows)):
            code, side, stamp = column[rows[i]], sides[i], j * (len(codes) + 1) + groups[i]
            is_current = seen[code, 2] == stamp
            ours, theirs = seen[code, 0] * is_current, seen[code, 1] * is_current
            first += ours * (1 - side)
            across += ours * side + theirs * (1 - side)
            second += theirs * side
            seen[code, 0], seen[code, 1], seen[code, 2] = ours + 1 - side, theirs + side, stamp
        pairs[j, 0], pairs[j, 1], pairs[j, 2] = first, across, second
    return pairs


@kernel()
def _split(
    column: np.ndarray, rows: np.ndarray, groups: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split each run of `groups` by a column, with a counting sort, and drop the lone rows."""
    starts = np.zeros(size + 1, np.int64)
    for row in rows:
        starts[column[row] + 1] += 1
    starts, order = np.cumsum(starts), np.empty_like(rows)
    for i in range(len(rows)):
        order[starts[column[rows[i]]]] = i
        starts[column[rows[i]]] += 1
    rows, groups = rows[order], groups[order]
    is_first = np.ones(len(rows) + 1, np.bool_)
    for i in range(1, len(rows)):
        is_first[i] = groups[i] != groups[i - 1] or column[rows[i]] != column[rows[i - 1]]
    is_kept = ~(is_first[:-1] & is_first[1:])
    return rows[is_kept], np.cumsum(is_first[:-1])[is_kept]
