"""Arguments that several commands share, each declared once."""

import re
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tabletwin.cli.table_options import TableOptions
from tabletwin.errors import InputError

GENERATOR_NAMES = "trees (the default), tabddpm, ctgan, copulagan, tvae or copula"

# Tables are strings, not paths: one may be a database URL.
Real = Annotated[str, Argument(metavar="REAL", help="A file, or a folder or database of tables.")]
AnyTable = Annotated[str, Argument(metavar="TABLE", help="A file or a database URL.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same result.")]
Rows = Annotated[
    int | None, Option(metavar="N", min=1, help="Rows to make. By default, as in the real table.")
]
Target = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that people will want to predict.")
]
Analyses = Annotated[
    list[str] | None,
    Option(
        "--analysis",
        metavar="FORMULA",
        help='A regression whose conclusions must hold, as "died ~ arm + age". May be repeated.',
    ),
]
Epsilon = Annotated[
    float | None,
    Option(metavar="E", help="Guarantee differential privacy with this budget, such as 1 or 3."),
]
Delta = Annotated[
    float | None, Option(metavar="D", help="The guarantee's chance of failing. By default 1e-9.")
]
Known = Annotated[
    list[str] | None, Option(metavar="COLUMN,...", help="What an attacker knows of a person.")
]
Sensitive = Annotated[
    list[str] | None, Option(metavar="COLUMN,...", help="What the attacker must not learn.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=VALUE",
        help="Only rows with a value, a range or a list: age=60..80, ward=A,B. May be repeated.",
    ),
]
Balance = Annotated[
    str | None,
    Option(
        metavar="COLUMN[=SHARES]",
        help="Equally many rows of each category, or these shares: ward=A:0.3,B:0.7.",
    ),
]
GeneratorOptions = Annotated[
    list[str] | None,
    Option("--option", metavar="NAME=VALUE", help="An option of the generator. May be repeated."),
]
Folder = Annotated[Path, Option(metavar="DIR", help="The folder to write into.")]
ReportPath = Annotated[
    Path | None, Option("--out", metavar="REPORT.html", help="Write the report, with its charts.")
]
JsonPath = Annotated[
    Path | None,
    Option("--json", metavar="FILE", help="Write the result as JSON; - is standard output."),
]


def split_assignments(flag: str, typed: list[str] | None) -> dict[str, str]:
    """Read the values of a flag of the form NAME=VALUE."""
    values: dict[str, str] = {}
    for text in typed or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} {text!r} has no value. Write it as NAME=VALUE.")
        if name in values:
            raise InputError(f"{flag} sets {name!r} twice. Give it once.")
        values[name] = value
    return values


def conditions(where: list[str] | None, balance: str | None) -> dict[str, Any]:
    """Read --where and --balance as the keywords of the same names."""
    shares: dict[str, dict[str, str]] | None = None
    # A column's own name may hold an equals sign, but shares always hold a colon too.
    name, _, typed = (balance or "").partition("=")
    if ":" in typed:
        found = re.findall(r"(.*?):([^:,]*)(?:,|$)", typed)
        shares = {name: {category.strip(): share for category, share in found}}
        if len(shares[name]) < len(found) or ",".join(map(":".join, found)) != typed:
            raise InputError(f"--balance takes each category once, as in {name}=A:0.3,B:0.7.")
    return {"where": split_assignments("--where", where), "balance": shares or balance}


def generator_options(typed: list[str] | None, function: Callable[..., object]) -> dict[str, Any]:
    """Read --option, whose names `function` would take for its own keywords if they were."""
    settings = split_assignments("--option", typed)
    for name in settings.keys() & {*signature(function).parameters, *vars(TableOptions())}:
        raise InputError(f"--option {name} is no option of a generator. See --help for its flag.")
    return settings


def split_names(typed: list[str] | None) -> list[str] | None:
    """Read names that were given by repeating a flag, with commas, or both."""
    names = [name.strip() for text in typed or () for name in text.split(",") if name.strip()]
    return list(dict.fromkeys(names)) or None
