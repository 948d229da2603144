"""Rows that are no data: further headings under the header, and totals under the table."""

import re
from enum import Enum, auto
from itertools import takewhile

from tabletwin.tables.formats.grids.first_row import are_few_categories, fits_column
from tabletwin.tables.formats.grids.rows import (
    MOST_TITLES,
    Row,
    first_filled,
    has_digit,
    holds_values,
    is_amount,
    is_value,
    is_word,
    over_columns,
)
from tabletwin.tables.values.words import CENSORED

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
_BALANCE = re.compile(r"(opening|closing|beginning|ending) balance\s*:?", re.IGNORECASE)


class _Reading(Enum):
    MARGIN = auto()
    DATA = auto()
    EITHER = auto()


def count_header_rows(header: Row, body: list[Row]) -> tuple[int, int]:
    """Count the rows between the header and the data: units, questions, a series' metadata.

    Return the fewest and the most that there may be.
    """
    if len(body) <= 5:
        return 0, 0
    later = body[len(body) // 2 :]
    keys = [row[0] for row in later if row[0]]
    is_keyed = sum(map(is_value, keys)) >= max(len(keys) - 2, 3)
    fewest = most = 0
    for row in takewhile(header.__ne__, body[: min(len(body) // 2 + 1, MOST_TITLES)]):
        rest = body[:most] + body[most + 1 :]
        if any(map(is_value, row)):
            reading = _read_figures(row, rest[-30:], header)
        else:
            reading = _read_words(row, rest, later, fewest > 0)
        # Inside a block, a label may stand among dates or numbers: "No. Obs, 212, 212".
        is_label = most and is_keyed and is_word(row[0]) and not has_digit(row[0])
        if reading is _Reading.DATA and not (is_label and all(row[0] != one[0] for one in rest)):
            break
        most += 1
        fewest = most if reading is _Reading.MARGIN else fewest
    return fewest, most


def _read_words(row: Row, rest: list[Row], later: list[Row], is_in_block: bool) -> _Reading:
    """Judge a row without figures. `later` are those of the `rest` that are surely data."""
    columns = over_columns(row, later)
    is_new = [cell not in every for cell, every in over_columns(row, rest)]
    new = [pair for pair, flag in zip(columns, is_new, strict=True) if pair[0] and flag]
    over_values = [cell for cell, below in new if holds_values(below)]
    words = list(filter(is_word, over_values))
    texts = [(cell, below) for cell, below in columns if below and not holds_values(below)]
    filled = sum(bool(cell) for cell, _ in columns)
    asked = sum(is_word(cell) and are_few_categories(below) for cell, below in texts)
    # Nothing but dashes or one unit, over columns that are otherwise full.
    is_marks = filled == sum(is_word(cell) or not cell.strip("-") for cell in over_values)
    is_full = sum(len(below) == len(later) and holds_values(below) for _, below in columns) >= 2
    is_questions = len(new) == filled and asked + len(words) >= 3
    if not (len(words) >= 2 or is_questions or (is_marks and is_full)):
        return _Reading.DATA
    if len(set(row)) == 1 and words:
        # One word throughout is a unit, or a person of whom nothing is known.
        return _Reading.MARGIN if is_in_block else _Reading.EITHER
    # A person may have words for figures too, but then the other cells fit their columns.
    fits = [fits_column(cell, below) for cell, below in texts if is_word(cell)]
    results = set(filter(CENSORED.fullmatch, words))
    alike, unlike = fits.count(True) + len(results), fits.count(False)
    headings = len(set(words) - results) + unlike
    if alike > unlike and headings <= 2 * alike and row[0]:
        return _Reading.DATA
    is_sure = headings >= 4 * alike if alike else headings >= 3 or None not in fits
    return _Reading.MARGIN if is_sure else _Reading.EITHER


def is_footer(row: Row, above: list[Row], header: Row) -> bool:
    first = row[index := first_filled(row)]
    data = [other for other in above if sum(map(bool, other)) > 1]
    # The last few rows may be more lines of the footer.
    if _read_figures(row, data[:-3] if len(data) > 8 else data, header) is not _Reading.DATA:
        return True
    if not data or any(other[index] == first for other in data):
        return False
    if _TOTAL.fullmatch(first):
        return True
    if sum(map(bool, row)) > 1 or index > min(map(first_filled, data)):
        return False
    if is_value(first) and not first.startswith("("):
        return False
    is_set_apart = not all(map(any, above[above.index(data[-1]) :]))
    longest = max(len(other[index].split()) for other in data)
    is_prose = len(first.split()) > longest + 1 or first.startswith(("#", "*", "(", "`", "Source"))
    return is_set_apart or is_prose or holds_values([other[index] for other in data])


def _read_figures(row: Row, data: list[Row], header: Row) -> _Reading:
    """A label and its figure, such as a balance, are laid out unlike every row of data."""
    columns = over_columns(row, data)
    labels = [cell for cell, rest in columns if is_word(cell) and cell not in rest]
    if len(data) < 5 or not labels or not any(map(is_value, row)):
        return _Reading.DATA
    full = [(cell, rest) for cell, rest in columns if len(rest) == len(data)]
    empty = sum(not cell for cell, _ in full)
    # The label, or a blank, stands where every other row has its date or its key.
    first, keys = next(((cell, rest) for cell, rest in columns if rest), ("", []))
    is_keyed = len(keys) == len(data) and all(map(has_digit, keys))
    is_displaced = is_keyed and (not first or first in labels) and not has_digit(first)
    is_displaced = is_displaced and empty + bool(first) > 1
    # The label may name its figure's column: "Balance brought forward", "Anfangssaldo".
    pairs = zip(header, row, strict=False)
    figures = [heading.casefold() for heading, cell in pairs if is_amount(cell)]
    text = " ".join(labels).casefold()
    is_named = len(figures) == 1 and len(figures[0]) > 3
    is_named = is_named and figures[0] in (text if is_displaced else text.split())
    # An opening balance among `data` lacks the same figure.
    lacks_figure = any(not cell and len(rest) >= len(data) - 1 for cell, rest in columns)
    if (is_named and lacks_figure) or any(map(_BALANCE.fullmatch, labels)):
        return _Reading.MARGIN
    return _Reading.EITHER if is_displaced else _Reading.DATA
