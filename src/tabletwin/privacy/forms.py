"""What may be told of how a column was stored. A form goes into outputs and model files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tabletwin.privacy.holders import are_enough, shared_categories, shown_shares
from tabletwin.tables.origin import Form, Variable
from tabletwin.tables.schema.inference import ParsedColumn
from tabletwin.tables.values.cells import is_in_range, to_strings
from tabletwin.tables.values.numbers import NUMERAL, NumberFormat

# So many cells, spread over a column, decide its style.
_VOTERS = 1000
_MOST_BARE = 5


def shareable_form(one: ParsedColumn, cells: pl.Series, people: np.ndarray) -> Form:
    """Return the column's form, with only such levels and spellings as enough people hold."""
    form = one.reader.form
    # Dates such as 20240100 and 99999999 are spelled out, even in a column of numbers.
    spelled = to_strings(cells) if form.dates else cells
    form = replace(form, missing_marker=_missing_spelling(spelled, one.canonical, people))
    if (form.is_text and form.numerals) or form.dates:
        form = _in_usual_style(form, spelled, one.canonical, people)
    if form.variable:
        form = replace(form, variable=_shareable_variable(form.variable, one, cells, people))
    if not form.levels:
        return form
    if not one.column.kind.is_modelled:
        return replace(form, levels=(), value_labels=())
    shared = set(shared_categories(to_strings(cells if form.variable else one.canonical), people))
    kept = [index for index, level in enumerate(form.levels) if level in shared]
    value_labels = tuple(form.value_labels[index] for index in kept) if form.value_labels else ()
    return replace(
        form, levels=tuple(form.levels[index] for index in kept), value_labels=value_labels
    )


def _shareable_variable(
    variable: Variable, one: ParsedColumn, cells: pl.Series, people: np.ndarray
) -> Variable:
    """A code's label, or its being declared missing, shows that somebody has it."""
    if not (variable.value_labels or variable.missing_ranges):
        return variable
    codes = to_strings(cells)
    shared = set(shared_categories(codes, people)) if one.column.kind.is_modelled else set()
    held = {ends: is_in_range(cells, *ends).to_numpy() for ends in variable.missing_ranges}
    is_missing = one.canonical.is_null().to_numpy()
    is_coded = is_missing & np.any([*held.values()], axis=0)
    missing = shared_categories(codes.filter(is_coded), people[is_coded])
    shares = []
    if len(missing):
        index = codes.filter(is_missing).cast(pl.Enum(missing), strict=False).to_physical()
        index = index.cast(pl.Int64).fill_null(len(missing))
        counted = shown_shares(index.to_numpy(), len(missing) + 1, people[is_missing])
        shares = (counted / (counted.sum() or 1))[:-1].tolist()
    return replace(
        variable,
        value_labels=tuple(pair for pair in variable.value_labels if pair[0] in shared),
        missing_ranges=tuple(ends for ends, rows in held.items() if are_enough(people[rows])),
        missing_shares=tuple(zip(missing, shares, strict=True)),
    )


def _in_usual_style(form: Form, cells: pl.Series, canonical: pl.Series, people: np.ndarray) -> Form:
    """The form that reads a column allows for its oddest cell. What is written follows the rest."""
    values = canonical.cast(pl.Float64, strict=False).to_numpy()
    if limits := [word.number for word in form.words if word.number is not None]:
        values = np.where(np.isin(values, limits), np.nan, values)
    present = np.flatnonzero(~np.isnan(values))
    rows = present[:: len(present) // _VOTERS + 1]
    if form.dates:
        dates = form.dates.by_vote(cells[rows].to_list(), partial(_vote, people[rows]))
        return replace(form, dates=dates, dtype=dates.dtype if form.is_text else form.dtype)
    assert form.numerals
    has_fractions = are_enough(people[present[values[present] % 1 != 0]])
    numerals = _usual_numerals(form.numerals, cells[rows], values[rows], people[rows])
    if numerals.decimals and numerals.is_plain and cells.dtype == pl.String:
        is_bare = cells.str.contains(r"^-?\d+$").fill_null(False).to_numpy() & ~np.isnan(values)
        bare = shared_categories(cells.filter(is_bare), people[is_bare]).cast(pl.Float64)
        usual = (one for one in bare.head(_MOST_BARE) if is_bare[values == one].mean() > 0.5)
        numerals = replace(numerals, bare=tuple(usual))
    if not (has_fractions or numerals.decimals or numerals.group == "."):
        numerals = replace(numerals, mark=".")
    is_whole = not (has_fractions or numerals.decimals or are_enough(people[abs(values) >= 2**63]))
    return replace(form, numerals=numerals, dtype="Int64" if is_whole else "Float64")


def _usual_numerals(
    read: NumberFormat, cells: pl.Series, values: np.ndarray, people: np.ndarray
) -> NumberFormat:
    if read.is_plain:
        return NumberFormat(decimals=_usual_decimals(cells, read.mark, people))

    def usual(styles: pl.Series, can_show: np.ndarray | slice = slice(None)) -> str:
        return next(iter(_vote(people[can_show], styles.fill_null("")[can_show].to_list())), "")

    parts = cells.str.extract_groups(NUMERAL.pattern).struct.unnest()
    groups = parts["digits"].str.extract(rf"([^\d{read.mark}])")
    return NumberFormat(
        read.mark,
        usual(groups, np.flatnonzero(abs(values) >= 1000)),
        usual(parts["prefix"]),
        usual(parts["suffix"]),
        _usual_decimals(parts["digits"], read.mark, people),
        brackets=bool(usual(cells.str.extract(r"(\()"), np.flatnonzero(values < 0))),
    )


def _usual_decimals(cells: pl.Series, mark: str, people: np.ndarray) -> int:
    """Return the decimals that most people pad to. "7.50" speaks for two, and "7.5" against."""
    # In Python, since each Polars query costs more than the work in a wide table.
    tails = ((cell or "").partition(mark)[2] for cell in cells.to_list())
    fractions = [tail[:30] if tail.isdigit() else "" for tail in tails]
    widths = np.array(list(map(len, fractions)), dtype=int)
    is_padded = np.array([fraction.endswith("0") for fraction in fractions], dtype=bool)
    commonest = np.bincount(widths, minlength=1).argmax()
    for width in sorted({commonest, *widths[is_padded].tolist()} - {0}, reverse=True):
        is_exact = widths == width
        padded, short = (np.unique(people[rows]) for rows in (is_padded & is_exact, widths < width))
        is_fixed = are_enough(people[is_exact]) and not are_enough(people[~is_exact])
        if is_fixed or (are_enough(padded) and len(padded) > len(short)):
            return int(width)
    return 0


def _vote(people: np.ndarray, styles: Sequence[str | None]) -> list[str]:
    return shared_categories(pl.Series(styles, dtype=pl.String), people).to_list()


def _missing_spelling(cells: pl.Series, canonical: pl.Series, people: np.ndarray) -> str | None:
    """Return how most people's missing values are spelled, unless that is by an empty cell."""
    if canonical.null_count() == cells.null_count():
        return None
    is_missing = canonical.is_null()
    missing = cells.filter(is_missing)
    if missing.dtype != pl.String:
        is_nan = missing.dtype.is_float() and missing.is_nan().sum() > missing.null_count()
        return "NaN" if is_nan else None
    # No spelling is a lone NUL, so that can stand for the empty cell.
    shared = shared_categories(missing.fill_null("\0"), people[is_missing.to_numpy()])
    return shared[0] if len(shared) and shared[0] != "\0" else None
