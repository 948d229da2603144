"""The privacy officer's question: can someone who knows these columns learn those?"""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

from tabletwin.auditing.evidence.intake import modelled_names
from tabletwin.errors import InputError
from tabletwin.tables.table import Table
from tabletwin.wording import quoted


@dataclass(frozen=True)
class Attacker:
    """Where either is empty, the audit chooses."""

    known: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()

    @classmethod
    def of(cls, real: Table, known: object, sensitive: object) -> Self:
        """Take a name, a list of names or None for each, and refuse what cannot be tried."""
        attacker = cls(_names(real, known, "--known"), _names(real, sensitive, "--sensitive"))
        if both := [name for name in attacker.known if name in attacker.sensitive]:
            raise InputError(
                f"{real.name}: {quoted(both)} cannot be both known and sensitive. "
                "Take it out of --known or --sensitive."
            )
        if len(attacker.known) == len(modelled_names(real)):
            raise InputError(f"{real.name}: --known leaves nothing to learn. Name fewer columns.")
        return attacker


def separate_names(given: Iterable[object], columns: Container[str]) -> list[str]:
    """Read "age,sex" as two names, as the command line does, unless a column is so called."""
    texts = ([text] if text in columns else text.split(",") for text in map(str, given))
    return [name if name in columns else name.strip() for names in texts for name in names]


def _names(real: Table, given: object, option: str) -> tuple[str, ...]:
    parts = given if isinstance(given, list | tuple) else [] if given is None else [given]
    parts = separate_names(parts, real.schema.names)
    names = tuple(dict.fromkeys(real.column(part).name for part in parts))
    if replaced := [name for name in names if name not in modelled_names(real)]:
        raise InputError(
            f"{real.name}: {quoted(replaced)} is an identifier or free text, which the identifiers "
            f"check covers. Take it out of {option}, or change its kind in a schema file."
        )
    return names
