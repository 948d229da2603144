"""Training rows and held-out rows to try an attack on. The held-out ones are its control."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabletwin.auditing.evidence import Evidence, design_effect

# The most rows of a table that an attack searches.
SEARCHED = 100_000


@dataclass(frozen=True)
class AttackTargets:
    points: np.ndarray
    people: np.ndarray
    is_member: np.ndarray

    @classmethod
    def draw(cls, evidence: Evidence, most: int, purpose: str) -> Self:
        assert evidence.holdout
        views, rng = (evidence.real, evidence.holdout), evidence.rng(purpose)
        rows = [view.sample(most, rng) for view in views]
        points = np.vstack([view.points[chosen] for view, chosen in zip(views, rows, strict=True)])
        people = np.append(views[0].people[rows[0]], len(views[0]) + views[1].people[rows[1]])
        return cls(points, people, np.repeat([True, False], list(map(len, rows))))

    @property
    def design_effects(self) -> tuple[float, float]:
        return design_effect(self.people[self.is_member]), design_effect(
            self.people[~self.is_member]
        )


def released(evidence: Evidence) -> np.ndarray:
    """Return the synthetic rows that the attacker searches."""
    view = evidence.synthetic
    return view.points[view.sample(SEARCHED, evidence.rng("released"))]


def sampling_notes(evidence: Evidence, suspects: AttackTargets) -> tuple[str, ...]:
    members, searched = int(suspects.is_member.sum()), min(len(evidence.synthetic), SEARCHED)
    note = (
        f"Tried on {members:,} training and {len(suspects.points) - members:,} held-out rows, "
        f"against {searched:,} synthetic rows."
    )
    if searched == evidence.synthetic.rows:
        return (note,)
    return (
        note,
        "An attacker with every synthetic row could do better; the nearest-rows check searches "
        "every real row.",
    )
