"""Numbers and cells as findings and charts put them."""

from collections.abc import Iterator

import numpy as np

from tabletwin.privacy.holders import are_enough
from tabletwin.rules import values
from tabletwin.tables.bins import Cells
from tabletwin.tables.encoded import OTHER, Feature
from tabletwin.wording import counted

MISSING = "(missing)"
# The remedy for a leak that lies in no particular rows.
SHARE_LESS = (
    "do not share this table, and make one from fewer or coarser columns, or with --epsilon"
)


def trial_notes(trials: int) -> Iterator[str]:
    if trials == 1:
        yield "These figures are of a trial twin, made in the same way without the held-out rows."
    elif trials:
        yield f"These figures pool {trials} trial twins, each made without other people."


def percent(share: float) -> str:
    if 0 < abs(share) < 0.001:
        return f"{100 * share:.{int(-np.log10(abs(share)))}f}%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def rows_of(count: float, total: float) -> str:
    return f"{counted(round(count), 'row')} ({percent(count / total)})"


def real_rows_that_do(count: float, total: float, people: np.ndarray) -> str:
    """`people` own those rows. None and a few read alike, or the words would show them."""
    if not are_enough(people):
        return "next to nobody in the real table does"
    return f"{percent(count / total)} of real rows do"


def value(feature: Feature, number: float) -> str:
    return values.shown(
        feature, number if feature.step or abs(number) > 1e5 else float(f"{number:.5g}")
    )


def cell_names(feature: Feature, cells: Cells) -> tuple[str, ...]:
    if cells.cuts is None:
        return (*feature.categories[: cells.size - 2], OTHER, MISSING)
    return (*(span(feature, cells, cell, cell) for cell in range(cells.size - 1)), MISSING)


def span(feature: Feature, cells: Cells, first: int, last: int) -> str:
    """Name a run of a number's cells."""
    assert cells.cuts is not None
    low = cells.cuts[first - 1] if first else None
    high = cells.cuts[last] if last < len(cells.cuts) else None
    if low is None:
        return "any" if high is None else f"< {value(feature, high)}"
    if high is None:
        return f"≥ {value(feature, low)}"
    if high - low < 1.5 * feature.step:
        return value(feature, low)
    return f"{value(feature, low)} to < {value(feature, high)}"


def condition(feature: Feature, cells: Cells, first: int, last: int) -> str:
    """Say which rows a run of cells holds, to follow "rows have"."""
    if first == cells.size - 1:
        return f"no {feature.name}"
    if cells.cuts is None:
        return f"{feature.name} = {cell_names(feature, cells)[first]}"
    words = span(feature, cells, first, last)
    verb = "" if words[0] in "<≥" else "from " if " to " in words else "= "
    return f"a value of {feature.name}" if words == "any" else f"{feature.name} {verb}{words}"
