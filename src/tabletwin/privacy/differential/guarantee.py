"""What a private fit promises, in figures and in words. Loading a model needs no OpenDP."""

from dataclasses import dataclass
from typing import Any

from tabletwin.records import to_data


@dataclass(frozen=True)
class Spending:
    purpose: str
    queries: int
    # Of the whole budget, in rho.
    share: float


@dataclass(frozen=True)
class Guarantee:
    epsilon: float
    delta: float
    # The budget in zero-concentrated differential privacy.
    rho: float
    entity: str | None
    rows_per_person: int
    # What is taken as public, a sentence each.
    public: tuple[str, ...]
    spending: tuple[Spending, ...]

    @property
    def unit(self) -> str:
        if self.entity is None:
            return "one row, which is taken to be one person"
        return (
            f"one person, with all the rows that share their {self.entity!r}; the fit used at "
            f"most {self.rows_per_person} of each person's rows"
        )

    def to_dict(self) -> dict[str, Any]:
        summary = [
            f"Differentially private, with epsilon {self.epsilon:g} and delta {self.delta:g}. "
            f"The unit is {self.unit}.",
            "This covers the synthetic table, the data sheet, this statement and the model, "
            "however many rows are drawn from it. It does not cover the audit, error "
            "messages, or whether a fit was refused.",
            "Every fit spends the budget again: two releases from the same people are together "
            f"covered only at epsilon {2 * self.epsilon:g} and delta {2 * self.delta:g}.",
        ]
        return {"unit": self.unit, "summary": summary} | to_data(self)
