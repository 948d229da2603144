"""The check digit schemes of personal numbers. A number that fails its scheme is nobody's."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tabletwin.synthesis.surrogates.patterns import code_points
from tabletwin.tables.schema.personal.serials import luhn_sum

# Takes values indexed [value, position], with A to Z as 10 to 35, and marks those that pass.
Scheme = Callable[[np.ndarray], np.ndarray]

_DNI_LETTERS = np.array([int(letter, 36) for letter in "TRWAGMYFPDXBNJZSQVHLCKE"])
_VERHOEFF_STEP = np.array([1, 5, 7, 6, 2, 8, 3, 0, 9, 4])


def checks_passed(values: pl.Series) -> np.ndarray:
    """Return whether each value passes each scheme, indexed [scheme, value]."""
    plain = values.str.replace_all("[^0-9A-Za-z]", "").str.to_uppercase()
    passed = np.zeros((len(_SCHEMES), len(values)), dtype=bool)
    widths = plain.str.len_bytes().to_numpy()
    for width in np.unique(widths[(widths >= 7) & (widths <= 34)]):
        rows = np.flatnonzero(widths == width)
        alike = plain.gather(rows)
        points = code_points(alike).astype(np.int64)
        signs = points - np.where(points >= ord("A"), ord("A") - 10, ord("0"))
        for marks, (pattern, scheme) in zip(passed, _SCHEMES, strict=True):
            fits = alike.str.contains(f"^(?:{pattern})$").to_numpy()
            if fits.any():
                marks[rows[fits]] = scheme(signs[fits])
    return passed


def failing_checks(bodies: pl.Series, endings: str, noise: np.ndarray) -> pl.Series:
    """End each body with one of `endings` that passes no scheme."""
    signs, waiting = pl.Series(list(endings)), np.arange(len(bodies))
    picks = (noise % np.uint64(len(endings))).astype(np.int64)
    # A scheme accepts one digit at most, and fewer than ten apply to any width.
    for _ in endings:
        tried = bodies.gather(waiting) + signs.gather(picks[waiting])
        waiting = waiting[checks_passed(tried).any(0)]
        picks[waiting] = (picks[waiting] + 1) % len(endings)
    return bodies + signs.gather(picks)


def _luhn(signs: np.ndarray, prefix_sum: int = 0) -> np.ndarray:
    return (prefix_sum + luhn_sum(np.where(signs < 10, signs, 0)[:, ::-1])) % 10 == 0


def _weighted(modulus: int, *weights: int) -> Scheme:
    return lambda digits: digits @ weights % modulus == 0


def _mod_11(*weights: int) -> Scheme:
    """Some countries write a check of 10 as 0, and the others leave such numbers out."""
    return lambda digits: -(digits[:, :-1] @ weights) % 11 % 10 == digits[:, -1]


def _mod_11_10(digits: np.ndarray) -> np.ndarray:
    check = np.full(len(digits), 5)
    for digit in digits.T:
        check = (np.where(check, check, 10) * 2 % 11 + digit) % 10
    return check == 1


def _verhoeff(digits: np.ndarray) -> np.ndarray:
    check, order = np.zeros(len(digits), dtype=np.int64), np.arange(10)
    for digit in digits.T[::-1]:
        # The product in the dihedral group of order 10.
        other, order = order[digit], _VERHOEFF_STEP[order]
        rotation = np.where(check < 5, check + other, check - other) % 5
        check = rotation + 5 * ((check < 5) != (other < 5))
    return check == 0


def _remainder(signs: np.ndarray, modulus: int) -> np.ndarray:
    rest = np.zeros(len(signs), dtype=np.int64)
    for sign in signs.T:
        rest = (rest * np.where(sign < 10, 10, 100) + sign) % modulus
    return rest


def _dni(signs: np.ndarray) -> np.ndarray:
    # A foreigner's X, Y or Z counts as 0, 1 or 2.
    return _DNI_LETTERS[_remainder(signs[:, :-1] % 33, 23)] == signs[:, -1]


_SCHEMES: tuple[tuple[str, Scheme], ...] = (
    # Cards, IMEI, and Canadian, Swedish and South African personal numbers.
    (r"[A-Z]*\d{7,}", _luhn),
    # NPI: Luhn behind the prefix 80840.
    (r"\d{10}", lambda digits: _luhn(digits, 24)),
    # NHS number, Portuguese NIF, Brazilian CPF, Norwegian birth number.
    (r"\d{10}", _mod_11(*range(10, 1, -1))),
    (r"\d{9}", _mod_11(*range(9, 1, -1))),
    (r"\d{11}", _mod_11(*range(11, 1, -1))),
    (r"\d{11}", _mod_11(5, 4, 3, 2, 7, 6, 5, 4, 3, 2)),
    # Dutch BSN, Polish PESEL, Swiss AHV number, Chinese resident number.
    (r"\d{9}", _weighted(11, *range(9, 1, -1), -1)),
    (r"\d{11}", _weighted(10, 1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1)),
    (r"\d{13}", _weighted(10, *(1, 3) * 6, 1)),
    (r"\d{17}[\dX]", lambda signs: np.minimum(signs, 10) @ 2 ** np.arange(17, -1, -1) % 11 == 1),
    # German tax number and Croatian OIB; Aadhaar.
    (r"\d{11}", _mod_11_10),
    (r"\d{7,}", _verhoeff),
    # Belgian national number and French NIR; IBAN; Spanish DNI and NIE.
    (r"\d{11}|\d{15}", lambda d: 97 - _remainder(d[:, :-2], 97) == d[:, -2:] @ (10, 1)),
    (r"[A-Z]{2}\d\d\w{10,}", lambda signs: _remainder(np.roll(signs, -4, axis=1), 97) == 1),
    (r"[\dXYZ]\d{7}[A-Z]", _dni),
)
