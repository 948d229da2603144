"""Groups of rows, as an array of group numbers in which -1 marks a row that is in no group."""

import numpy as np

FEWEST = 4
# Fewer groups than this are more often sites or staff than a table's subjects.
MANY = 20
# Larger groups than this are as a rule no people.
MOST_ROWS = 60


def sizes(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups + 1, minlength=1)[1:]


def first_rows(groups: np.ndarray) -> np.ndarray:
    """Return the first row of each group, in the order of the groups."""
    rows = np.full(groups.max(initial=-1) + 2, -1)
    rows[groups[::-1]] = np.arange(len(groups))[::-1]
    return rows[:-1][rows[:-1] >= 0]


def split(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Split the groups of `first` by other codes, among which a missing value is one more code."""
    joint, size = first.astype(np.int64), int(first.max(initial=0)) + 1
    for codes in others:
        width = int(codes.max(initial=0)) + 2
        if size * width >= 2**62:
            joint, size = np.unique(joint, return_inverse=True)[1], len(joint)
        joint, size = joint * width + codes + 1, size * width
    groups = np.full(len(first), -1)
    groups[first >= 0] = np.unique(joint[first >= 0], return_inverse=True)[1]
    return groups


def matching_pairs(counts: np.ndarray) -> float:
    return float(counts @ (counts - 1.0) / 2)


def are_established(counts: np.ndarray) -> np.ndarray:
    """Mark all groups but the splinters that typing errors break off long histories."""
    ordered = np.sort(counts)
    usual = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    is_large = counts >= usual / 8
    return is_large if usual >= 20 and counts[is_large].sum() >= 0.75 * counts.sum() else counts > 0


def is_contiguous(groups: np.ndarray) -> bool:
    """Whether the rows of a group nearly always follow each other."""
    groups = groups[groups >= 0]
    repeats = len(groups) - np.count_nonzero(sizes(groups))
    return bool(repeats >= 10 and (groups[1:] == groups[:-1]).sum() >= 0.9 * repeats)


def is_concentrated(groups: np.ndarray) -> bool:
    """Whether several groups each hold much of the table. One may be a frequent attender."""
    counts = np.sort(sizes(groups))
    counts = counts[counts > 0]
    second, fourth, usual, rows = counts[-2:][0], counts[-4:][0], np.median(counts), counts.sum()
    return bool(fourth >= max(6.5 * usual, 0.02 * rows) or second >= max(9 * usual, 0.1 * rows))


def pairs_within(groups: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw pairs of rows that share a group, about as many from a small group as from a large."""
    counts = sizes(groups)
    # A value that fills much of a column is nobody's own.
    is_used = (counts > 1) & (counts <= max(len(groups) / 3, MOST_ROWS))
    rng = np.random.default_rng(0)
    each = max(wanted // max(int(is_used.sum()), 1), 1)
    if is_used.sum() > wanted:
        is_used &= rng.random(len(counts)) < wanted / is_used.sum()
    rows = np.flatnonzero(np.append(is_used, False)[groups])
    if len(rows) > 4 * wanted:
        rows = rows[rng.random(len(rows)) * counts[groups[rows]] < 2 * (each + 1)]
    rows = rng.permutation(rows)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
    second = np.flatnonzero((rank > 0) & (rank <= each))
    return rows[second - 1], rows[second]
