"""Frozen dataclasses to JSON data and back, with every type checked."""

import sys
from dataclasses import MISSING, fields, is_dataclass
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from tabletwin.errors import InputError, unknown

Record = TypeVar("Record")
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_hints = cache(get_type_hints)


def to_data(value: Any) -> Any:
    """Return JSON data, without the fields that hold their default."""
    if is_dataclass(value):
        held = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: to_data(item) for field, item in held if item != field.default}
    if isinstance(value, tuple):
        return [to_data(item) for item in value]
    return value.value if isinstance(value, StrEnum) else value


def from_data(kind: type[Record], data: object, where: str) -> Record:
    """Build a dataclass, or raise an InputError that says which entry is wrong."""
    if not isinstance(data, dict):
        raise InputError(f"{where} must be an object, in braces.")
    hints = _hints(kind)  # type: ignore[arg-type]
    for key in data:
        if key not in hints:
            raise unknown("key", str(key)[:80], hints, where)
    for field in fields(kind):  # type: ignore[arg-type]
        if field.default is MISSING and field.name not in data:
            raise InputError(f"{where}: the key {field.name!r} is missing. Add it.")
    return kind(**{key: _checked(hints[key], item, where, key) for key, item in data.items()})


def _checked(hint: Any, data: Any, where: str, key: str) -> Any:
    if isinstance(hint, UnionType):
        choices = get_args(hint)
        if data is None and NoneType in choices:
            return None
        return _checked(type(data) if type(data) in choices else choices[0], data, where, key)
    if get_origin(hint) is tuple:
        if not isinstance(data, list | tuple):
            raise InputError(f"{where}: {key!r} must be a list, in brackets.")
        return tuple(_checked(get_args(hint)[0], item, where, key) for item in data)
    if isinstance(hint, type) and is_dataclass(hint):
        name = data.get("name") if isinstance(data, dict) else None
        part = f"column {name[:80]!r}" if isinstance(name, str) else f"an entry of {key!r}"
        return from_data(hint, data, f"{where}: {part}")
    if issubclass(hint, StrEnum):
        if not isinstance(data, str) or data not in list(hint):
            raise unknown(key, str(data)[:80], map(str, hint), where)
        return hint(data)
    if hint is float and type(data) in (int, float) and abs(data) <= sys.float_info.max:
        return float(data)
    if hint is float or type(data) is not hint or (hint is str and not _is_unicode(data)):
        raise InputError(f"{where}: {key!r} must be {_WORDS[hint]}.")
    return data


def _is_unicode(text: str) -> bool:
    """JSON can spell half of a surrogate pair, which no file or frame can hold."""
    return text.encode(errors="ignore").decode() == text
