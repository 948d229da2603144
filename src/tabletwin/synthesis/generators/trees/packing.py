"""Column models to named arrays, and back."""

from dataclasses import is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np

from tabletwin.records import stored_keys
from tabletwin.tables.encoded import Feature


def pack(part: Any, name: str) -> dict[str, np.ndarray]:
    if isinstance(part, np.ndarray):
        return {name: part}
    if part is None or isinstance(part, Feature):
        return {}
    keys = stored_keys(part).items()
    parts = (pack(getattr(part, field), f"{name}.{key}") for key, field in keys)
    return {key: array for packed in parts for key, array in packed.items()}


def unpack(
    kind: Any, name: str, arrays: dict[str, np.ndarray], feature: Feature | None = None
) -> Any:
    """Build a `kind` from one column's arrays. An optional part without any arrays is None."""
    if kind is Feature:
        return feature
    if kind is np.ndarray:
        if name not in arrays or not np.isfinite(arrays[name]).all():
            raise ValueError(f"the array {name!r} is missing or not finite")
        return arrays[name]
    if not is_dataclass(kind):
        is_there = any(key.startswith(f"{name}.") for key in arrays)
        return unpack(get_args(kind)[0], name, arrays, feature) if is_there else None
    hints, keys = get_type_hints(kind), stored_keys(kind).items()
    return kind(*(unpack(hints[field], f"{name}.{key}", arrays, feature) for key, field in keys))  # type: ignore[operator]
