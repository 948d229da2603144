"""The generators by name, and their options."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

from tabletwin.errors import InputError, missing_extra, unknown

if TYPE_CHECKING:
    from tabletwin.synthesis.generators.base import Generator

GENERATORS = {
    "trees": "trees.generator:Trees",
    "tabddpm": "neural.tabddpm:TabDDPM",
    "ctgan": "neural.ctgan:CTGAN",
    "copulagan": "neural.ctgan:CopulaGAN",
    "tvae": "neural.tvae:TVAE",
    "copula": "copula:Copula",
}

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def generator_class(name: str) -> "type[Generator]":
    if name not in GENERATORS:
        raise unknown("generator", name, GENERATORS)
    module, attribute = GENERATORS[name].split(":")
    try:
        return getattr(import_module(f"tabletwin.synthesis.generators.{module}"), attribute)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise missing_extra(f"The generator {name!r}", "neural") from None


def option_names(name: str) -> list[str]:
    return [field.name for field in fields(generator_class(name).Options)]


def make_options(name: str, given: Mapping[str, object]) -> Any:
    """Build a generator's options from Python values, or from text as it was typed."""
    kind, known = generator_class(name).Options, option_names(name)
    hints, values = get_type_hints(kind), {}
    for typed, value in given.items():
        option = typed.replace("-", "_")
        if not known:
            raise InputError(f"the generator {name!r} has no options. Leave out {typed!r}.")
        if option not in known:
            raise unknown("option", typed, known, f"the generator {name!r}")
        values[option] = _converted(value, hints[option], option)
    return kind(**values)


def _converted(value: object, hint: Any, option: str) -> object:
    if isinstance(hint, UnionType):
        if value is None or str(value).lower() == "none":
            return None
        (hint,) = set(get_args(hint)) - {NoneType}
    if get_origin(hint) is tuple:
        parts = value if isinstance(value, list | tuple) else str(value).strip("()[]").split(",")
        return tuple(_converted(part, get_args(hint)[0], option) for part in parts)
    try:
        return _TRUTHS[str(value).lower()] if hint is bool else hint(str(value))
    except (KeyError, ValueError):
        raise InputError(f"the option {option!r} takes {_EXPECTED[hint]}, not {value!r}.") from None
