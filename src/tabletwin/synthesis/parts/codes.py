"""Sentinel codes and words are set aside, so that rules and generators see only true numbers."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from tabletwin.privacy.holders import are_enough, shown_shares
from tabletwin.rules.allowed import sentinels
from tabletwin.rules.allowed.base import in_each_column
from tabletwin.rules.kinds import identity_search, missing
from tabletwin.synthesis.parts.composition import Columns, Composition, Split, Splitter
from tabletwin.tables.encoded import Encoded, Feature, matches
from tabletwin.tables.origin import Origin
from tabletwin.tables.schema.columns import Kind
from tabletwin.tables.values.words import Word


@dataclass(frozen=True)
class Codes(Split):
    """The number is missing in a code's rows. A second part, if there are several, says which."""

    tag = "codes"
    # A number, a word, or None for a value that is simply missing.
    codes: tuple[float | str | None, ...]
    shares: tuple[float, ...]

    def split(self, columns: Columns, rng: np.random.Generator) -> list[np.ndarray]:
        values = columns[self.whole.name]
        which = np.full(len(values), np.nan)
        for at, code in enumerate(self.codes):
            which[matches(values, _value(code))] = at
        is_true = np.isnan(which) & ~np.isnan(values)
        return [np.where(is_true, values, np.nan), which][: len(self.parts)]

    def join(self, columns: Columns, rng: np.random.Generator) -> np.ndarray:
        values, shares = columns[self.whole.name], np.array(self.shares)
        which = rng.choice(len(shares), len(values), p=shares / shares.sum())
        for part in self.parts[1:]:
            drawn = columns[part.name]
            which = np.where(drawn < len(shares), drawn, which).astype(int)
        return np.where(np.isnan(values), np.array(list(map(_value, self.codes)))[which], values)


def learn_codes(real: Encoded, origin: Origin, declared: Container[str]) -> Composition:
    """`declared` are the columns that the user's rules name."""

    @cache
    def tied() -> set[str]:
        summed = (
            name for rule in identity_search.find(real) if rule.exact for name in rule.columns
        )
        return {*summed, *(rule.column for rule in missing.find(real))}

    splitter = Splitter(real, set())
    words = {form.name: [w.text for w in form.words if w.number is None] for form in origin.forms}
    # A rule that holds for the codes too would be lost with them. Those wait for `learn_parts`.
    split_codes(splitter, words, lambda name: name not in declared and name not in tied())
    return splitter.composition


def split_codes(
    splitter: Splitter, words: Mapping[str, list[str]], is_free: Callable[[str], bool]
) -> None:
    """Set aside these words, and the sentinel codes of the columns that are free."""
    real = splitter.table
    found: dict[str, list[float | str | None]] = {n: [*words.get(n, ())] for n in real.names}
    for rule in in_each_column([sentinels.search], real):
        found[rule.column] += rule.codes if is_free(rule.column) else ()
    for name, codes in found.items():
        if codes and (split := _learn(real, real.feature(name), [*codes, None], splitter.name)):
            splitter.add(split)


def _learn(
    real: Encoded, whole: Feature, codes: list[float | str | None], fresh: Callable[[str], str]
) -> Codes | None:
    marks = {code: matches(real[whole.name], _value(code)) for code in codes}
    marks = {code: rows for code, rows in marks.items() if are_enough(real.people[rows])}
    if not marks.keys() - {None}:
        return None
    which, rows = np.nonzero(list(marks.values()))
    shares = np.maximum(shown_shares(which, len(marks), real.people[rows]), 1e-5)
    labels = tuple(f"code {at + 1}" for at in range(len(marks)))
    selector = Feature(fresh(f"the code in {whole.name}"), Kind.CATEGORY, categories=labels)
    parts = (whole, selector) if len(marks) > 1 else (whole,)
    return Codes(whole, parts, tuple(marks), tuple(shares.tolist()))


def _value(code: float | str | None) -> float:
    return Word(code).value if isinstance(code, str) else np.nan if code is None else code
