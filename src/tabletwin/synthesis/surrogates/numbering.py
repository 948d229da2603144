"""The parts of numbering plans that are nobody's, for keys that may be personal numbers."""

import re

from tabletwin.privacy.holders import are_enough
from tabletwin.privacy.owned_values import OwnedValues
from tabletwin.synthesis.surrogates.checksums import checks_passed
from tabletwin.synthesis.surrogates.patterns import DIGITS, Pattern

# Addresses from 240.0.0.0 up are reserved.
RESERVED_IP = ("2", "4", DIGITS, *(".", "1", DIGITS, DIGITS) * 3)
IP_ADDRESS = r"^(1?\d?\d|2[0-5]\d)(\.([1-9]?\d|1\d\d|2[0-5]\d)){3}$"

_NUMERAL = r"[+(0][0 ()./-]*0(?: ?(?:x|ext\.?) ?0+)?"
# With spaces alone, and no country code, a number could as well be Italian.
_AMERICAN = r"^(\+?0*1\D)?\(?[1-9]\d\d\D{1,2}\d{3}[-.]\d{4}$|^\+1 \d{3} \d{3} \d{4}$"
# 555-0100 to 555-0199 are set aside for fiction, in every area code.
_FICTION = ("23456789", "012345678", "023456789", *"55501", DIGITS, DIGITS)
_FICTION_ROWS = 20_000
_SHORTEST, _UNDIALLED, _LONGEST_PHONE, _SHORTEST_CARD = 7, 11, 15, 12


def unassigned(
    pattern: Pattern, keys: OwnedValues, is_phone: bool, rows: int
) -> tuple[Pattern, str]:
    """Narrow a pattern to numbers that nobody has. `keys` are the real ones of its layout.

    Where a check digit must fail, the last alphabet is returned apart from the pattern.
    """
    layout = "".join("0" if set(signs) <= set(DIGITS) else signs[-1] for signs in pattern)
    indices = [index for index, sign in enumerate(layout) if sign == "0"]
    is_numeral = is_phone or bool(re.fullmatch(_NUMERAL, layout))
    has_check = any(map(keys.is_usual, checks_passed(keys.values)))
    narrowed = list(pattern)
    if not is_numeral or len(indices) < _SHORTEST:
        can_fail = has_check and len(pattern[-1]) > 1 and max(map(len, pattern[:-1])) > 1
        return (pattern[:-1], pattern[-1]) if can_fail else (pattern, "")
    is_row_number = keys.values.cast(int, strict=False).le(10 * rows).fill_null(False)
    if not (is_phone or has_check) and keys.is_usual(is_row_number):
        return pattern, ""
    is_integer = not layout.strip("0") and not keys.is_usual(keys.values.str.starts_with("0"))
    if is_phone and is_integer and len(layout) < len(_FICTION):
        # Whatever its first digits, some country can dial a number this short.
        narrowed, layout, indices = [DIGITS] * _UNDIALLED, "0" * _UNDIALLED, [*range(_UNDIALLED)]
    if (
        not has_check
        and rows <= _FICTION_ROWS
        and keys.is_usual(keys.values.str.contains(_AMERICAN))
    ):
        digits, indices = _FICTION, indices[-len(_FICTION) :]
    elif is_phone or len(indices) <= _LONGEST_PHONE:
        head = _head(layout, keys)
        digits = (*head, *(DIGITS,) * (len(indices) - len(head)))
    else:
        digits = (*(pattern[index] for index in indices[:-1]), DIGITS)
    for index, signs in zip(indices, digits, strict=False):
        narrowed[index] = signs
    if layout[-1] == "0" and (has_check or len(indices) >= _SHORTEST_CARD):
        return tuple(narrowed[:-1]), DIGITS
    return tuple(narrowed), ""


def _head(layout: str, keys: OwnedValues) -> Pattern:
    """Return first digits that no phone number and no US social security number starts with."""
    if layout.startswith("+"):
        return tuple("999")  # the ITU gives this code to no country
    if layout.strip("0") or keys.is_usual(keys.values.str.starts_with("0")):
        return tuple("000")
    # An integer cannot start with 0. Past ten digits no plan has 100, and below that few do.
    is_taken = are_enough(keys.where(keys.values.str.starts_with("10")).people)
    head = tuple("179" if is_taken and len(layout) <= 10 else "100")
    # No social security number or ITIN has the group 00.
    return (*head[:2], DIGITS, "0", "0") if len(layout) == 9 else head
