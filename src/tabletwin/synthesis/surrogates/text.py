"""Free text is replaced by plainly made-up words, of about the same length."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from tabletwin.privacy.owned_values import OwnedValues
from tabletwin.synthesis.surrogates.base import Surrogate
from tabletwin.synthesis.surrogates.hashing import key_of, mixed, picked

SYLLABLES = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aeiou"]
# Anything shorter could be a real word by chance.
_SHORTEST, _LONGEST = 12, 2000
_PASSAGES = 4096


@dataclass(frozen=True)
class Text(Surrogate):
    tag = "text"

    # The deciles of the lengths of one text a person, rounded and without the extremes.
    lengths: tuple[int, ...]

    def _values(self, serials: np.ndarray) -> pl.Series:
        key = key_of(self.name)
        noise, deciles = mixed(serials, key), np.clip(self.lengths, _SHORTEST, _LONGEST)
        lengths = np.interp((noise >> 32) / 2**32, np.linspace(0, 1, len(deciles)), deciles)
        openings, passages = _filler(key, int(deciles.max()))
        # The opening word is drawn apart, so that few rows share a text.
        opening = picked(openings, mixed(noise, key))
        rest = picked(passages, noise)
        rest = rest.str.head(pl.Series(lengths.astype(np.int64) - 2) - opening.str.len_chars())
        return opening + " " + rest.str.strip_chars_end() + "."


@lru_cache(maxsize=8)
def _filler(key: int, length: int) -> tuple[list[str], list[str]]:
    """Return opening words and passages. Making them costs more than a small chunk does."""
    rng = np.random.default_rng(key)
    words = rng.permutation([w for size in (2, 3, 4) for w in made_up_words(rng, 2000, size)])
    prose = " ".join(words)
    starts = np.cumsum(np.strings.str_len(words) + 1)[:_PASSAGES].tolist()
    return [word.title() for word in words.tolist()], [prose[at : at + length] for at in starts]


def learn_text(name: str, real: OwnedValues) -> Text:
    lengths = replace(real, values=real.values.str.len_chars()).one_each()
    if not (reached := lengths.shared_range()):
        return Text(name, (_SHORTEST,))
    deciles = np.quantile(lengths.values.clip(*reached).to_numpy(), np.linspace(0.05, 0.95, 10))
    return Text(name, tuple(round(float(f"{length:.2g}")) for length in deciles))


def made_up_words(rng: np.random.Generator, count: int, syllables: int) -> list[str]:
    return ["".join(parts) for parts in rng.choice(SYLLABLES, (count, syllables)).tolist()]
