"""What a user can say about a file, and the limits on what is read."""

from dataclasses import dataclass
from typing import ClassVar

from tabletwin.errors import InputError

MAX_COLUMNS = 25_000
MAX_SKIPPED_ROWS = 10_000
MAX_HEADER_ROWS = 60
MAX_LINE_CHARACTERS = 16_000_000
MAX_CELL_BYTES = 1_000_000
MAX_WORKBOOK_BYTES = 2 * 2**30  # unpacked
MAX_SHEET_CELLS = 100_000_000  # empty ones too

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that say how to read a file. Every function that reads one takes them.

    Each overrides a guess.

    Attributes
    ----------
    encoding, separator, decimal, dates : str, optional
        As in "cp1252", ";", "," and "day-first" or "month-first".
    sheet : str or int, optional
        A workbook's sheet: its name, or its number from 1.
    query : str, optional
        The SQL query, for a database.
    header : bool, optional
        Whether the first row names the columns.
    skip_rows : int, optional
        The number of rows above the header, empty ones too.
    header_rows : int, optional
        The number of rows in the header. The first names the columns, and the others are skipped.

    Examples
    --------
    >>> hospital(200).write_csv("patients.csv", separator=";")
    >>> tabletwin.fit("patients.csv", "copula", separator=";").rows
    200
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    query: str | None = None
    dates: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    header_rows: int | None = None
    by_cell: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise InputError(f"--separator is one character or 'tab', not {separator!r}.")
            object.__setattr__(self, "separator", separator)
        if self.dates not in (None, DAY_FIRST, MONTH_FIRST):
            raise InputError(f"--dates is {DAY_FIRST} or {MONTH_FIRST}, not {self.dates!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.header, bool | None):
            # To pandas, header=0 means that there is one.
            raise InputError(
                f"header is True or False, not {self.header!r}. "
                "To pass over rows above it, give skip_rows."
            )
        if self.skip_rows is not None and self.skip_rows not in range(MAX_SKIPPED_ROWS + 1):
            limit = f"from 0 to {MAX_SKIPPED_ROWS:,}"
            raise InputError(f"--skip-rows is a whole number {limit}, not {self.skip_rows!r}.")
        if self.header_rows not in (None, *range(1, MAX_HEADER_ROWS + 1)):
            limit = f"from 1 to {MAX_HEADER_ROWS}"
            raise InputError(f"--header-rows is a whole number {limit}, not {self.header_rows!r}.")
        if self.header_rows and self.header is False:
            raise InputError("--header-rows and --no-header contradict each other. Give one.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                hint = "Try utf-8, cp1252 or utf-16."
                raise InputError(f"--encoding {self.encoding!r} is unknown. {hint}") from None


class CellByCell(ReadOptions):
    """No cell has a say in how another is read: a column whose type would be a guess is text."""

    by_cell = True


def usable_name(heading: str, index: int) -> str:
    """Polars takes "*" and "^...$" for patterns, and cannot keep a column unnamed."""
    is_pattern = heading == "*" or (heading.startswith("^") and heading.endswith("$"))
    return f"({heading})" if is_pattern else heading or f"column_{index + 1}"


def numbered_repeats(names: list[str]) -> list[str]:
    """Tell repeats apart as n, n_2, n_3, passing over names that other columns have."""
    taken, unique = set(names), []
    last: dict[str, int] = {}
    for name in names:
        own = name
        while name in last and own in taken:
            last[name] += 1
            own = f"{name}_{last[name]}"
        last.setdefault(name, 1)
        taken.add(own)
        unique.append(own)
    return unique


def check_names(names: list[str], table: str) -> None:
    """Refuse a header with no column, too many, or two of one name."""
    if not names:
        raise InputError(f"{table}: there are no columns. Check that this is the right table.")
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{table}: there are more columns than the limit of {MAX_COLUMNS:,}. "
            "Keep the ones you need."
        )
    # A heading is not quoted: in a file without a header, it is a person's cell.
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if seen.setdefault(name, number) != number:
            raise InputError(
                f"{table}: columns {seen[name]} and {number} have the same name. Rename one."
            )
