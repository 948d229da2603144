"""What the cells of a row look like, before any column has a type."""

import re

from tabletwin.tables.values.cells import MISSING_WORDS
from tabletwin.tables.values.dates import looks_like_date

MOST_TITLES = 40
JUDGED_COLUMNS = 60
_NUMBER = re.compile(r"[-+\u2212($\u20ac\u00a3 ]*[.,]?\d[\d.,' \u00a0]*([eE][-+]?\d+)?[%\u20ac) ]*")

Row = list[str]


def over_columns(row: Row, body: list[Row]) -> list[tuple[str, Row]]:
    return [
        (cell, [other[index] for other in body if index < len(other) and other[index]])
        for index, cell in enumerate(row[:JUDGED_COLUMNS])
    ]


def holds_values(cells: Row) -> bool:
    present = [cell for cell in cells[-30:] if cell.lower() not in MISSING_WORDS]
    return bool(present) and sum(map(is_value, present)) >= 0.8 * len(present)


def is_value(cell: str) -> bool:
    return len(cell) < 64 and (bool(_NUMBER.fullmatch(cell)) or looks_like_date(cell))


def is_amount(cell: str) -> bool:
    return is_value(cell) and not looks_like_date(cell)


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS and not is_value(cell)


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def first_filled(row: Row) -> int:
    return next(index for index, cell in enumerate(row) if cell)
