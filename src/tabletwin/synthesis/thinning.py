"""Making up for the drawn rows that are lost to rules.

They may all be of one kind, such as a trial's treated patients. Rows of the other kinds are then
thinned out, until each column has the shares that the generator gave it.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.stats.divergences import excess_variation
from tabletwin.stats.normal_scores import sigmoid
from tabletwin.synthesis.effects.raking import LEAST_LOST, Cuts, binned, cuts_of, raked
from tabletwin.tables.encoded import Encoded

# Rows of the generator's, and which of them break no rule.
Trial = Callable[[int], tuple[Encoded, np.ndarray]]

_GLANCE_ROWS, _VALID_ROWS, _MOST_CELLS = 1000, 10_000, 2_000_000
_LEAST_SHIFT, _RATES, _RAKINGS = 0.05, (0.1, 0.6), 12
# A smaller bin does not set the rate, as making it up would cost every other row.
_LEAST_SHARE = 0.04


@dataclass(frozen=True)
class Thinning:
    """All of it is learned from drawn rows, and so costs no privacy."""

    cuts: Cuts
    # What each column's bin adds to the logit of being kept.
    offsets: tuple[tuple[float, ...], ...]
    # The share of all drawn rows that is valid and kept.
    rate: float

    def __post_init__(self) -> None:
        if not 0 < self.rate <= 1:
            raise ValueError("the share of rows to keep is out of range")

    @classmethod
    def learn(cls, intended: Trial, actual: Trial) -> Self | None:
        """Bring the valid rows of `actual` to the shares of all rows of `intended`.

        None means that they have them already.
        """
        glance, is_valid = actual(_GLANCE_ROWS)
        if not 0 < is_valid.mean() <= 1 - LEAST_LOST:
            return None
        most = _MOST_CELLS // len(glance.features)
        like = intended(min(_VALID_ROWS, most))[0]
        rows, is_valid = actual(min(int(_VALID_ROWS / is_valid.mean()), most))
        cuts = cuts_of(like)
        due, valid = binned(like.values, cuts), binned(rows.values[is_valid], cuts)
        size = max(map(len, cuts)) + 2
        wanted, held = (
            np.array([np.bincount(own, minlength=size) for own in one.T]) for one in (due, valid)
        )
        if not len(valid) or max(map(excess_variation, wanted, held)) < _LEAST_SHIFT:
            return None
        is_large = wanted >= _LEAST_SHARE * len(due)
        scarcest = (held[is_large] / wanted[is_large]).min(initial=np.inf) * len(due) / len(valid)
        rate = float(np.clip(scarcest / 2, *_RATES))
        start = np.log(rate / (1 - rate))
        logits, offsets = raked(np.full(len(valid), start), valid, due, rate, _RAKINGS)
        offsets = np.pad(offsets, ((0, 0), (0, size - offsets.shape[1])))
        offsets[0] += start
        kept = float(sigmoid(logits).sum() / len(rows))
        return cls(cuts, tuple(map(tuple, offsets.tolist())), kept)

    def kept(self, drawn: np.ndarray) -> np.ndarray:
        """Mark the rows to keep. The same rows in give the same marks."""
        columns = zip(self.offsets, binned(drawn, self.cuts).T, strict=True)
        logits = np.sum([np.take(offsets, bins) for offsets, bins in columns], axis=0)
        rng = np.random.default_rng(zlib.crc32(np.nan_to_num(drawn[:1000]).tobytes()))
        return rng.random(len(drawn)) < sigmoid(logits)
