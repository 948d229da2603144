"""Rows that are no data: further headings under the header, and totals under the table."""

import re
from itertools import takewhile

from tabletwin.tables.formats.grids.first_row import are_few_categories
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

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)
_BALANCE = re.compile(r"(opening|closing|beginning|ending) balance\s*:?", re.IGNORECASE)


def count_header_rows(header: Row, body: list[Row]) -> int:
    """Count the rows between the header and the data: units, questions, a series' metadata."""
    if len(body) <= 5:
        return 0
    later = body[len(body) // 2 :]
    top = body[: min(len(body) // 2 + 1, MOST_TITLES)]
    others = ((row, body[:index] + body[index + 1 :]) for index, row in enumerate(top))
    keys = [row[0] for row in later if row[0]]
    is_keyed = sum(map(is_value, keys)) >= max(len(keys) - 2, 3)
    count = 0
    for row, rest in takewhile(lambda pair: pair[0] != header, others):
        # Further down a block, a label among dates or numbers is enough: "No. Obs, 212, 212".
        is_label = is_keyed and is_word(row[0]) and not has_digit(row[0])
        continues = count and is_label and not any(other[0] == row[0] for other in rest)
        if not (continues or _describes(row, rest, later) or _is_summary(row, rest[-30:], header)):
            break
        count += 1
    return count


def _describes(row: Row, rest: list[Row], later: list[Row]) -> bool:
    """Whether a row speaks of its columns. `later` are those of the `rest` that are surely data."""
    if any(map(is_value, row)):
        return False
    pairs = zip(over_columns(row, rest), over_columns(row, later), strict=True)
    columns = [(cell, cell not in every, below) for (cell, every), (_, below) in pairs]
    over = [(cell, is_new, below) for cell, is_new, below in columns if holds_values(below)]
    strange = [cell for cell, is_new, _ in over if cell and is_new]
    words = sum(map(is_word, strange))
    # Questions over their few answers, with no cell that any other row has.
    asked = sum(
        is_word(cell) and are_few_categories(below) and not holds_values(below)
        for cell, _, below in columns
    )
    is_new = all(is_new for cell, is_new, _ in columns if cell)
    if words >= 2 or (is_new and asked + words >= 3):
        return True
    # Nothing but dashes or one unit, over columns that are otherwise full.
    is_full = sum(len(below) == len(later) for _, _, below in over) >= 2
    marks = [cell for cell in strange if is_word(cell) or not cell.strip("-")]
    return is_full and len(marks) == sum(bool(cell) for cell, _, _ in columns)


def is_footer(row: Row, above: list[Row], header: Row) -> bool:
    first = row[index := first_filled(row)]
    data = [other for other in above if sum(map(bool, other)) > 1]
    # The last few rows may be more lines of the footer.
    if _is_summary(row, data[:-3] if len(data) > 8 else data, header):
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


def _is_summary(row: Row, data: list[Row], header: Row) -> bool:
    """Whether a row is a label and its figure, such as a balance, laid out unlike every other."""
    columns = over_columns(row, data)
    labels = [cell for cell, rest in columns if is_word(cell) and cell not in rest]
    if len(data) < 5 or not labels or not any(map(is_value, row)):
        return False
    full = [(cell, rest) for cell, rest in columns if len(rest) == len(data)]
    empty = sum(not cell for cell, _ in full)
    # The label, or a blank, stands where every other row has its date or its key.
    first, keys = next(((cell, rest) for cell, rest in columns if rest), ("", []))
    is_keyed = len(keys) == len(data) and all(map(has_digit, keys))
    is_displaced = is_keyed and (not first or first in labels) and not has_digit(first)
    if (is_displaced and empty + bool(first) > 1) or any(map(_BALANCE.fullmatch, labels)):
        return True
    # With a date of its own, the label names its figure's column: "Balance brought forward".
    pairs = zip(header, row, strict=False)
    figures = [heading.casefold() for heading, cell in pairs if is_amount(cell)]
    words = " ".join(labels).casefold().split()
    # An opening balance among `data` lacks the same one.
    lacks_figure = any(not cell and len(rest) >= len(data) - 1 for cell, rest in columns)
    return lacks_figure and len(figures) == 1 and len(figures[0]) > 3 and figures[0] in words
