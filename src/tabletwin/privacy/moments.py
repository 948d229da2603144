"""How often two flags may be said to be set together."""

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.privacy.threshold import MIN_HOLDERS


def joint_share(first: np.ndarray, second: np.ndarray, people: np.ndarray) -> float:
    """Return the share of rows with both flags; NaN if that would tell of too few people.

    A cell that chance would have filled, and that holds too few, is taken to have half of the
    threshold whether it has none or some. The effect is then kept, and the people are not shown.
    """
    cells = 2 * first.astype(np.int64) + second.astype(np.int64)
    rows, is_rare = np.bincount(cells, minlength=4), ~is_shared(count_holders(cells, 4, people))
    if not is_rare.any():
        return float(rows[3] / len(cells))
    cell, table = int(is_rare.argmax()), rows.reshape(2, 2)
    expected = np.outer(table.sum(1), table.sum(0)).ravel()[cell] / len(cells)
    if is_rare.sum() > 1 or expected < MIN_HOLDERS:
        return np.nan
    shift = ((MIN_HOLDERS - 1) / 2 - rows[cell]) * (1 if cell in (0, 3) else -1)
    return float((rows[3] + shift) / len(cells))
