"""Labels that belong to an earlier column's labels, as cities do to countries."""

import numpy as np

from tabletwin.stats.counts import joint_counts, mutual_information, theils_u
from tabletwin.tables.encoded import Encoded

_LEAST_LABELS = 8
_MOST_CELLS = 5_000_000
# A family's rows must nearly all lie with it, so that the order says nothing of single rows.
_LEAST_EXPLAINED = 0.8


def family_order(table: Encoded, column: int, parents: np.ndarray) -> np.ndarray:
    """Return the column's codes with each family side by side, so that one question parts them."""
    values = table.values[:, column]
    is_present = ~np.isnan(values)
    codes, own = np.unique(values[is_present], return_inverse=True)
    joints = []
    for parent in parents[table.is_categorical[parents]] if len(codes) >= _LEAST_LABELS else ():
        families, theirs = np.unique(table.values[is_present, parent], return_inverse=True)
        if len(families) * len(codes) <= _MOST_CELLS:
            joints.append(joint_counts(theirs, len(families), own, len(codes)))
    joints = [joint for joint in joints if theils_u(joint) >= _LEAST_EXPLAINED]
    if not joints:
        return codes
    return codes[np.argsort(max(joints, key=mutual_information).argmax(axis=0), kind="stable")]
