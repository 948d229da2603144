"""Numbers far beyond any that a fresh sample would have. A few can move a column's total."""

from dataclasses import replace

import numpy as np

from tabletwin.auditing.evidence import Evidence
from tabletwin.auditing.results import Area, Finding, NotApplicable, Output
from tabletwin.auditing.thresholds import (
    FEWEST_ABSURD,
    FEWEST_WILD,
    LONE_WILD_MEANS,
    LONE_WILD_SHIFT,
    WILD_VALUES,
)
from tabletwin.auditing.verdicts import condensed
from tabletwin.auditing.wording import percent, rows_of
from tabletwin.wording import listed

TITLE = "Wild values"
ABOUT = "Looks for numbers far beyond the real column's tails, and at what they do to its total."
AREAS = (Area.VALIDITY,)

# Beyond this many columns, luck needs allowing for.
_WIDE = 40
# The rows of the counter that hold counts.
_WILD, _ABSURD = 0, 4


def run(evidence: Evidence) -> Output:
    if not (columns := np.flatnonzero(~np.isnan(evidence.encoding.bounds[:, 0])).tolist()):
        raise NotApplicable("There is no column of numbers or dates.")
    yield from condensed(wild_columns(evidence).values())
    shifts = _excess(evidence)[2]
    j = max(columns, key=shifts.__getitem__)
    name, fault = evidence.names[j], f"moved by up to {percent(shifts[j])} by extreme values"
    bound = WILD_VALUES.bound([name], shifts[j], shifts[j], f"a total of {name} {fault}")
    # One or two are no finding, but a pass must not keep quiet about them.
    absurd = np.flatnonzero(evidence.synthetic.count(evidence.reference.wild_counter)[_ABSURD])
    if bound.is_ruled_out and len(absurd):
        names = tuple(evidence.names[j] for j in absurd)
        fault = f"a few values of {listed(names)} far outside the real range"
        bound = replace(bound, columns=names, fault=fault, is_past_warning=True)
    yield bound


def wild_columns(evidence: Evidence) -> dict[int, Finding]:
    (counts, shifts, _), total, found = _excess(evidence), evidence.synthetic.rows, {}
    is_moved = shifts >= max(LONE_WILD_SHIFT, LONE_WILD_MEANS / total)
    are_many = _are_many(evidence, _WILD, FEWEST_WILD) | _are_many(evidence, _ABSURD, FEWEST_ABSURD)
    for j in np.flatnonzero(are_many | is_moved).tolist():
        if severity := WILD_VALUES.severity(shifts[j]):
            name, moves = evidence.names[j], shifts[j] >= 0.01
            moved = f", and move its total by {percent(float(f'{shifts[j]:.2g}'))}" if moves else ""
            text = (
                f"{rows_of(counts[j], total)} have a value of {name} far outside the real "
                f"range{moved}; drop them with `tabletwin clean`."
            )
            found[j] = WILD_VALUES.finding(severity, [name], counts[j], text)
    return found


def _are_many(evidence: Evidence, kind: int, fewest: int) -> np.ndarray:
    """Real columns hold the odd slip of the pen, which the real sample may have been spared."""
    counter, real, synthetic = evidence.reference.wild_counter, evidence.real, evidence.synthetic
    usual = sum(view.count(counter)[kind] for view in (real, evidence.holdout) if view)
    times = fewest + np.log10(max(len(evidence.names) / _WIDE, 1))
    usual = (usual + real.design_effect) * max(synthetic.rows / real.rows, 1)
    return synthetic.count(counter)[kind] >= times * usual


def _excess(evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's wild rows, and what those and all out of range add to its total."""
    counter, real, synthetic = evidence.reference.wild_counter, evidence.real, evidence.synthetic
    ours, theirs = real.count(counter), synthetic.count(counter)
    added = np.maximum(theirs[1:3] / synthetic.rows - ours[1:3] / real.rows, 0)
    return theirs[_WILD], *np.nan_to_num(added / (ours[3] / real.rows), posinf=0)
