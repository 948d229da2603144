"""Rejection sampling by a classifier of real against drawn rows (Azadi et al. 2019).

Each branch of each column learns alone, and so misses what is faint in every one of them, such as
the edge of a cloud of points. One model of whole rows finds it with far fewer parameters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.synthesis.effects.selection import draw
from tabletwin.synthesis.generators.trees.boosting.fitting import boost
from tabletwin.synthesis.generators.trees.boosting.forest import Forest
from tabletwin.synthesis.generators.trees.boosting.kernels import Growth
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


@dataclass(frozen=True)
class Discriminator:
    forest: Forest

    @classmethod
    def fit(
        cls, real: np.ndarray, people: np.ndarray, drawn: np.ndarray, rng: np.random.Generator
    ) -> Self | None:
        """The rows are codes, indexed [row, input]. None means that they look alike."""
        is_real = np.arange(len(real) + len(drawn)) < len(real)
        is_validation = np.append(
            hold_out(people, _VALIDATION_SHARE, rng), rng.random(len(drawn)) < _VALIDATION_SHARE
        )
        rows = np.argsort(is_validation, kind="stable")
        start = np.full(len(rows), np.log(len(real) / len(drawn)))
        codes, training_rows = np.vstack([real, drawn])[rows], int((~is_validation).sum())
        boosted = boost(codes, is_real[rows], start, training_rows, 0, rng, growth=_GROWTH)
        return cls(Forest.join([boosted.trees])) if boosted.gains[-1, 0] >= _LEAST_GAIN else None

    def chosen(self, codes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Mark `count` of the rows, which is to be about the `RATE` of them."""
        rows = np.arange(len(codes))
        log_ratios = _UNDERSTATED * self.forest.predict(codes, rows, np.zeros_like(rows))
        # A step in the logit moves the logarithm of a chance near the rate only so much.
        return draw(log_ratios / (1 - RATE), count, rng)
