"""How often two flags may be said to be set together."""

import numpy as np

from tabletwin.privacy.holders import count_holders, is_shared
from tabletwin.privacy.threshold import MIN_HOLDERS


def joint_cells(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each row's cell of the 2 x 2 table. Cell 3 has both flags."""
    return 2 * first.astype(np.int64) + second.astype(np.int64)


def rare_cells(cells: np.ndarray, people: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~is_shared(count_holders(cells, 4, people)))


def masked_share(cells: np.ndarray, rare: np.ndarray) -> float:
    """Return the share of rows with both flags, given rare cells; NaN if nothing can be said.

    A cell that chance would have filled counts as just under the threshold, whether it has none
    or some. So its people are not shown, and the effect is never made stronger than it is.
    """
    rows, cell = np.bincount(cells, minlength=4), int(rare[0])
    table = rows.reshape(2, 2)
    expected = np.outer(table.sum(1), table.sum(0)).ravel()[cell] / len(cells)
    if len(rare) > 1 or expected < MIN_HOLDERS:
        return np.nan
    shift = (MIN_HOLDERS - 1 - rows[cell]) * (1 if cell in (0, 3) else -1)
    return float((rows[3] + shift) / len(cells))
