"""The rules that users declare in a schema file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tabletwin.errors import InputError
from tabletwin.rules.base import Rule
from tabletwin.rules.language.evaluation import Expression
from tabletwin.rules.language.syntax import to_python
from tabletwin.rules.language.translation import as_kinds
from tabletwin.rules.support import MAX_BROKEN_IF_EXACT
from tabletwin.tables.encoded import Encoded, Feature

MAX_RULES = 1000


@dataclass(frozen=True)
class DeclaredRule(Rule):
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

    def disputed_columns(self, table: Encoded) -> tuple[str, ...]:
        """A rule that most real rows break is a mistake, and is refused."""
        truth = self.expression.truth(table)
        broken, kept = np.count_nonzero(truth == 0), np.count_nonzero(truth == 1)
        if broken > kept:
            raise _refusal(
                self.text,
                f"{broken:,} of the {broken + kept:,} real rows that it applies to break it. "
                "State what must hold, not what is forbidden, or remove the rule.",
            )
        return self.columns if broken > MAX_BROKEN_IF_EXACT * len(table) else ()

    def parts(self, table: Encoded) -> list[Rule]:
        return as_kinds(self.expression, table)


def declared(texts: Iterable[str], features: tuple[Feature, ...]) -> tuple[Rule, ...]:
    """Read rules such as `if ward == 'Maternity' then age < 60`, and check that they fit."""
    texts = list(dict.fromkeys(texts))
    if len(texts) > MAX_RULES:
        raise InputError(f"The schema has {len(texts):,} rules. Keep at most {MAX_RULES:,}.")
    no_rows = Encoded(features, np.empty((0, len(features))))
    rules = []
    for text in texts:
        try:
            rule = DeclaredRule(text.strip(), Expression(*to_python(text, no_rows.names)))
            rule.broken(no_rows)
        except InputError as error:
            raise _refusal(text, str(error)) from None
        rules.append(rule)
    return tuple(rules)


def _refusal(text: str, reason: str) -> InputError:
    brief = text if len(text) <= 80 else f"{text[:77]}..."
    return InputError(f"The schema's rule {brief!r}: {reason}")
