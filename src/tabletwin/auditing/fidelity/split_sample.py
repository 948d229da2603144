"""Two real samples that share no person, and a synthetic one of the same size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, design_effect
from tabletwin.auditing.results import NotApplicable
from tabletwin.tables.table import hold_out

_FEWEST_ROWS = 8


@dataclass(frozen=True)
class SplitSample:
    """Row numbers. Whatever is fitted on `fitted` is scored on `fresh` and `synthetic` alike."""

    fitted: np.ndarray
    fresh: np.ndarray
    synthetic: np.ndarray
    # Whose the fresh rows are, and whose the synthetic ones.
    people: tuple[np.ndarray, np.ndarray]

    @classmethod
    def draw(cls, evidence: Evidence, most: int) -> Self:
        real, synthetic, rng = evidence.real, evidence.synthetic, evidence.rng("halves")
        is_fresh, order = hold_out(real.people, 0.5, rng), rng.permutation(len(real))
        fitted, fresh = order[~is_fresh[order]][:most], order[is_fresh[order]][:most]
        theirs = synthetic.sample(len(fresh), rng)
        fresh = fresh[: len(theirs)]
        if min(len(fitted), len(fresh)) < _FEWEST_ROWS:
            raise NotApplicable("There are too few rows to fit on some and score on others.")
        return cls(fitted, fresh, theirs, (real.people[fresh], synthetic.people[theirs]))

    @property
    def design_effects(self) -> tuple[float, float]:
        return design_effect(self.people[0]), design_effect(self.people[1])
