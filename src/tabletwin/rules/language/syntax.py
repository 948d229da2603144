"""Reads a user's rule into a Python syntax tree. Nothing here or later runs it as code."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from tabletwin.errors import InputError, unknown
from tabletwin.tables.values.precision import DAY

MAX_LENGTH = 5000
MAX_DEPTH = 100
# Spans of time count in days.
UNITS = {"weeks": 7.0, "days": 1.0, "hours": 3600 / DAY, "minutes": 60 / DAY, "seconds": 1 / DAY}
FUNCTIONS = ("missing", "present", "abs", "min", "max", "round", "floor", *UNITS)
_KEYWORDS = ("and", "or", "not", "in", "if", "then")
_SIGNS = {"=": "==", "<>": "!=", "^": "**", "\u2264": "<=", "\u2265": ">=", "\u2260": "!="}
_TOKEN = re.compile(
    r"""\s*(?:
    `(?P<name>(?:[^`]|``)+)`
    | (?P<text>'(?:[^']|'')*'|"[^"]*"|\u2018[^\u2019]*\u2019|\u201c[^\u201d]*\u201d)
    | (?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2}\b)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)
      (?:\s*(?P<unit>week|day|hour|minute|second)s?)?(?!\w)
    | (?P<word>\w[\w.]*)(?P<call>(?=\s*\())?
    | (?P<sign>[<>=!]=|<>|\*\*|[-+*/%^<>=()\[\],\u2264\u2265\u2260])
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def to_python(text: str, columns: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Return the rule in Python's syntax, and the columns that `c0`, `c1`... stand for."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"it has over {MAX_LENGTH:,} characters. Split it into several rules.")
    text, position = text.strip(), 0
    names: list[str] = []
    words = []
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise InputError(
                f"cannot read it from {text[position:].strip()[:20]!r} on. "
                "Put categories in quotes, and unusual column names in `backticks`."
            )
        words.append(_python(token, columns, names))
        position = token.end()
    if not names:
        raise InputError("it names no column. Write a condition such as: age >= 0")
    if "if" in words or "then" in words:
        if words[0] != "if" or words.count("if") != 1 or words.count("then") != 1:
            raise InputError("write a conditional rule as: if CONDITION then CONDITION")
        then = words.index("then")
        halves = [" ".join(half) for half in (words[1:then], words[then + 1 :])]
        condition, consequence = (ast.unparse(parse(half)) for half in halves)
        return f"not ({condition}) or ({consequence})", tuple(names)
    return " ".join(words), tuple(names)


@lru_cache(maxsize=1024)
def parse(code: str) -> ast.expr:
    try:
        tree = ast.parse(code, mode="eval").body if len(code) <= 10 * MAX_LENGTH else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if tree is None:
        raise InputError(
            "it is not a complete condition. Check its brackets and operators, "
            "and put unusual column names in `backticks`."
        )
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise InputError(f"it is nested over {MAX_DEPTH} levels deep. Split it into several rules.")


def _python(token: re.Match[str], columns: Sequence[str], names: list[str]) -> str:
    if quoted := token["text"]:
        return ascii(quoted[1:-1].replace("''", "'") if quoted[0] == "'" else quoted[1:-1])
    if token["date"]:
        return ascii(token["date"])
    if token["number"]:
        unit = UNITS.get(f"{token['unit']}s".casefold(), 1.0)
        return repr(min(float(token["number"]) * unit, 1e308))
    if token["sign"]:
        return _SIGNS.get(token["sign"], token["sign"])
    name = token["word"] or token["name"].replace("``", "`")
    word = (token["word"] or "").lower()
    if word in _KEYWORDS or (word in FUNCTIONS and token["call"] is not None):
        return word
    if token["call"] is not None:
        raise unknown("function", name[:40], FUNCTIONS)
    if name not in columns:
        if word in ("true", "false"):
            return word.title()
        raise unknown("numeric, date or categorical column", name[:80], columns)
    if name not in names:
        names.append(name)
    return f"c{names.index(name)}"
