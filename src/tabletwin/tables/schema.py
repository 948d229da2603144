"""What each column of a table is."""

from dataclasses import dataclass
from enum import StrEnum

from tabletwin.errors import unknown


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATETIME = "datetime"
    IDENTIFIER = "identifier"
    TEXT = "text"

    @property
    def is_ordered(self) -> bool:
        return self in (Kind.NUMBER, Kind.DATETIME)

    @property
    def is_label(self) -> bool:
        return self in (Kind.CATEGORY, Kind.BOOLEAN)

    @property
    def is_modelled(self) -> bool:
        """Identifiers and free text are never learned from: they are replaced."""
        return self.is_ordered or self.is_label


class Role(StrEnum):
    """What an identifier holds, which decides what stands in for it."""

    KEY = "key"
    NAME = "name"
    FIRST_NAME = "first-name"
    LAST_NAME = "last-name"
    EMAIL = "email"
    PHONE = "phone"
    ADDRESS = "address"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    reason: str = ""
    missing: int = 0
    # Values are multiples of this: 1, 0.01, or 86400 for dates. Zero means full precision.
    step: float = 0.0
    role: Role | None = None
    # Whether the source's type can hold a label that it has never seen, such as "(other)".
    takes_any_text: bool = True


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    rows: int = 0
    # The column that says whose row it is, where a person has several rows.
    entity: str | None = None
    rules: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __getitem__(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise unknown("column", name, self.names)
