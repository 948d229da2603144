"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12


class InputError(ValueError):
    """Bad input or usage. The message is one line: the file, the column and the remedy."""


def unknown(what: str, name: object, known: Iterable[str], where: str = "") -> InputError:
    """Return the error for a name that is not among `known`, with the nearest match."""
    names = list(known)
    folded = {known_name.casefold(): known_name for known_name in names}
    close = get_close_matches(str(name).casefold(), folded, n=1)
    if close:
        remedy = f"Did you mean {folded[close[0]]!r}?"
    else:
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        remedy = f"Choose from {', '.join(map(repr, names[:_LISTED]))}{more}."
    return InputError(f"{where}{': ' if where else ''}there is no {what} {name!r}. {remedy}")


def missing_extra(purpose: str, extra: str) -> InputError:
    return InputError(
        f"{purpose} needs the {extra!r} extra. "
        f'In a clone of tabletwin, run: pip install ".[{extra}]"'
    )
