"""Rejection sampling by a classifier of real against drawn rows (Azadi et al. 2019).

Each branch of each column learns alone, and so misses what is faint in every one of them, such as
the edge of a cloud of points. One model of whole rows finds it with far fewer parameters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.synthesis.effects.raking import raked
from tabletwin.synthesis.effects.selection import draw
from tabletwin.synthesis.generators.trees.boosting.fitting import boost
from tabletwin.synthesis.generators.trees.boosting.forest import Forest
from tabletwin.synthesis.generators.trees.boosting.kernels import CODES, Growth
from tabletwin.tables.table import hold_out

# The share of drawn rows that is kept. No row's chance can rise by more than its inverse.
RATE = 0.6
# With fewer, it memorises several times what it wins.
LEAST_PEOPLE = 3000
# A column's own distribution is right already, so the trees must be deep to find anything, and
# the first ones find little. A leaf covers about 200 rows, real and drawn.
_GROWTH = Growth(nodes=127, most_trees=150, rate=0.07, patience=160, least_curve=15.0)
_VALIDATION_SHARE = 0.12
# In nats a row. Less is not worth the rows that are thrown away.
_LEAST_GAIN = 0.002
# Boosting that is stopped early understates the log density ratio by about this factor.
_UNDERSTATED = 1.25
_RAKINGS = 4


@dataclass(frozen=True)
class Discriminator:
    forest: Forest
    # Logits by [input, code]. Without them, a category whose rows are hard to draw would shrink.
    offsets: np.ndarray

    @classmethod
    def fit(
        cls,
        real: np.ndarray,
        people: np.ndarray,
        all_drawn: np.ndarray,
        is_valid: np.ndarray,
        rng: np.random.Generator,
    ) -> Self | None:
        """The rows are codes, indexed [row, input]. None means that they look alike.

        Drawn rows that are not valid will be lost to the rules, and others make up their shares.
        """
        drawn = all_drawn[is_valid]
        is_real = np.arange(len(real) + len(drawn)) < len(real)
        is_validation = np.append(
            hold_out(people, _VALIDATION_SHARE, rng), rng.random(len(drawn)) < _VALIDATION_SHARE
        )
        rows = np.argsort(is_validation, kind="stable")
        start = np.full(len(rows), np.log(len(real) / len(drawn)))
        codes, training_rows = np.vstack([real, drawn])[rows], int((~is_validation).sum())
        boosted = boost(codes, is_real[rows], start, training_rows, 0, rng, growth=_GROWTH)
        if boosted.gains[-1, 0] < _LEAST_GAIN:
            return None
        forest = Forest.join([boosted.trees])
        _, offsets = raked(_logits(forest, drawn), drawn, all_drawn, RATE, _RAKINGS)
        return cls(forest, np.pad(offsets, ((0, 0), (0, CODES - offsets.shape[1]))))

    def chosen(self, codes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Mark `count` of the rows, which is to be about the `RATE` of them."""
        shifts = (one.take(own) for one, own in zip(self.offsets, codes.T, strict=True))
        return draw(sum(shifts, _logits(self.forest, codes)), count, rng)


def _logits(forest: Forest, codes: np.ndarray) -> np.ndarray:
    rows = np.arange(len(codes))
    # A step in the logit moves the logarithm of a chance near the rate only so much.
    return forest.predict(codes, rows, np.zeros_like(rows)) * (_UNDERSTATED / (1 - RATE))
