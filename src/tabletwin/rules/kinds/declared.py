"""The rules that users declare in a schema file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tabletwin.errors import InputError
from tabletwin.rules.base import Rule
from tabletwin.rules.evaluation import Expression
from tabletwin.rules.syntax import translate
from tabletwin.tables.encoded import Encoded, Feature

MAX_RULES = 1000


@dataclass(frozen=True)
class Declared(Rule):
    tag = "declared"
    written: str
    expression: Expression

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.names

    @property
    def text(self) -> str:
        return self.written

    def broken(self, table: Encoded) -> np.ndarray:
        return self.expression.truth(table) == 0


def declared(texts: Iterable[str], features: tuple[Feature, ...]) -> tuple[Rule, ...]:
    """Read rules such as `if ward == 'Maternity' then age < 60`, and check that they fit."""
    texts = list(dict.fromkeys(texts))
    if len(texts) > MAX_RULES:
        raise InputError(f"The schema has {len(texts):,} rules. Keep at most {MAX_RULES:,}.")
    no_rows = Encoded(features, np.empty((0, len(features))))
    rules = []
    for text in texts:
        try:
            rule = Declared(text.strip(), Expression(*translate(text, no_rows.names)))
            rule.broken(no_rows)
        except InputError as error:
            raise refusal(text, str(error)) from None
        rules.append(rule)
    return tuple(rules)


def refusal(text: str, reason: str) -> InputError:
    brief = text if len(text) <= 80 else f"{text[:77]}..."
    return InputError(f"The schema's rule {brief!r}: {reason}")
