"""Numba's compiler, as every kernel uses it."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that releases the GIL, and keep its machine code for the next run."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            # Neither the install nor the home is writable. A cache holds code, so a folder that
            # other users share will not do.
            return njit(nogil=True, **options)(function)

    return compiled
