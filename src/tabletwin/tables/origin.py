"""How a table was stored, so that rows can be given back the same way.

An Origin goes into model files. It holds no real row, identifier or rare category.
"""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import polars as pl

from tabletwin.errors import InputError
from tabletwin.records import from_data, stored_as
from tabletwin.tables.values.dates import DateFormat
from tabletwin.tables.values.numbers import NumberFormat
from tabletwin.tables.values.words import Word

_PLAIN_TYPE = re.compile(r"U?Int(8|16|32|64)|Int128|Float(32|64)|Boolean|String|Date|Time|Null")


class Container(StrEnum):
    TEXT = "text"
    WORKBOOK = "workbook"
    # Parquet, a statistics package's file or a database.
    TYPED = "typed"
    POLARS = "polars"
    PANDAS = "pandas"
    ARROW = "arrow"
    SPARK = "spark"


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    encoding: str = "utf-8"
    header: bool = True
    line_end: str = "\n"
    # Whether a space follows each separator.
    spaced: bool = False

    def __post_init__(self) -> None:
        "a".encode(self.encoding)
        if len(self.separator.encode()) != 1:
            raise ValueError("a separator is one byte")


@dataclass(frozen=True)
class Variable:
    """What an SPSS, Stata or SAS file says of a column."""

    label: str = ""
    # SPSS's level of measurement.
    measure: str = "unknown"
    # Codes and their labels, where those are not the column's levels.
    value_labels: tuple[tuple[str, str], ...] = ()
    # The codes that stand for a missing value, lowest and highest. None is an open end.
    missing_ranges: tuple[tuple[float | str | None, float | str | None], ...] = ()
    # Each such code's share of the missing values.
    missing_shares: tuple[tuple[str, float], ...] = ()
    # Whether those codes are Stata's .a to .z, which are no numbers.
    is_tagged: bool = False
    # Stata's storage type, by pyreadstat's name.
    storage: str = ""
    # For dates that are held as numbers among their codes: the seconds in a unit, and up to 1970.
    time_scale: tuple[float, float] | None = None


@dataclass(frozen=True)
class Form:
    """The format of one column in its source: its type, and how its values were spelled."""

    name: str
    # The Polars type of its values, as `type_name` writes it.
    dtype: str = "String"
    # Whether the values were spelled out as text.
    is_text: bool = False
    numerals: NumberFormat | None = None
    dates: DateFormat | None = None
    # How a missing value was spelled. None is the container's own way: null, or an empty cell.
    missing_marker: str | None = stored_as("gap", default=None)
    # The type in the source's own library, where `dtype` does not say it all.
    native: str = ""
    # The categories of a categorical type, in its order, and what SPSS or Stata calls each.
    levels: tuple[str, ...] | None = None
    value_labels: tuple[str, ...] = stored_as("captions", default=())
    ordered: bool = False
    # The source's name for the column, where that is not `name`: an integer, or blank.
    source_name: str | int | float | None = stored_as("label", default=None)
    # The display format in a workbook or a statistics package, such as "00000" or "%td".
    display: str = ""
    variable: Variable | None = None
    # The words that stand among its numbers or dates.
    words: tuple[Word, ...] = ()
    # Whether its numbers were once float32, as 5.099999904632568 was 5.1.
    is_widened: bool = False

    def __post_init__(self) -> None:
        parse_type(self.dtype)
        if self.value_labels and len(self.value_labels) != len(self.levels or ()):
            raise ValueError("each level has one value label")

    @property
    def heading(self) -> str | int | float:
        return self.name if self.source_name is None else self.source_name


@dataclass(frozen=True)
class Origin:
    """The format of a table's source."""

    container: Container = Container.POLARS
    # The suffix of a file of the same format.
    suffix: str = ".csv"
    forms: tuple[Form, ...] = ()
    dialect: Dialect | None = None
    # A workbook's sheet, or the name of a SAS data set.
    sheet: str = ""
    # The version of a Stata or SAS transport file, where it is not the usual one.
    version: int = 0
    # The label of an SPSS, Stata or SAS file.
    title: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(\.\w{1,12}){1,2}", self.suffix):
            raise ValueError("not a suffix")

    @property
    def is_spark(self) -> bool:
        return self.container is Container.SPARK

    @property
    def is_untyped(self) -> bool:
        """Whether the container has no column types, so that text stands for values."""
        return self.container in (Container.TEXT, Container.WORKBOOK)

    @cached_property
    def by_name(self) -> dict[str, Form]:
        return {form.name: form for form in self.forms}

    @classmethod
    def from_dict(cls, data: object) -> Self:
        where = "the description of the table's format"
        try:
            origin = from_data(cls, data, where)
            for dates in {form.dates for form in origin.forms if form.dates}:
                dates.spell(pl.Series([0.0]))
            return origin
        except (ValueError, LookupError, pl.exceptions.PolarsError):
            raise InputError(f"{where} is damaged. Fit the model again.") from None


def type_name(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Datetime):
        return f"Datetime {dtype.time_unit} {dtype.time_zone or ''}".strip()
    if isinstance(dtype, pl.Duration):
        return f"Duration {dtype.time_unit}"
    if isinstance(dtype, pl.Decimal):
        return f"Decimal {dtype.precision} {dtype.scale}"
    return str(dtype)


def parse_type(name: str) -> pl.DataType:
    if _PLAIN_TYPE.fullmatch(name) or name == "Binary":
        return getattr(pl, name)()
    match name.split(" "):
        case ["Datetime", "ms" | "us" | "ns" as unit]:
            return pl.Datetime(unit)
        case ["Datetime", "ms" | "us" | "ns" as unit, zone]:
            return pl.Series(dtype=pl.Datetime(unit)).dt.replace_time_zone(zone).dtype
        case ["Duration", "ms" | "us" | "ns" as unit]:
            return pl.Duration(unit)
        case ["Decimal", precision, scale] if 0 <= int(scale) <= int(precision) <= 38:
            return pl.Decimal(int(precision), int(scale))
    raise ValueError(f"no column type is called {name!r}")
