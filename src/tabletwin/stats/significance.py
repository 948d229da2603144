"""The chance that two samples of one population would differ as much as these do."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

Z95 = 1.96
# An equivalence test asks on one side only.
Z95_ONE_SIDED = 1.645


class Rate(NamedTuple):
    """`hits` of `rows`, where `design_effect` rows say as much as one independent row would."""

    hits: float
    rows: float
    design_effect: float = 1.0

    @property
    def share(self) -> float:
        return self.hits / self.rows if self.rows else np.nan

    @property
    def variance(self) -> float:
        """Of the share. Two more hits and misses keep it above zero (Agresti and Coull)."""
        rows = self.rows / self.design_effect + 4
        share = (self.hits / self.design_effect + 2) / rows
        return share * (1 - share) / rows

    def pooled(self, other: "Rate") -> "Rate":
        design_effect = max(self.design_effect, other.design_effect)
        return Rate(self.hits + other.hits, self.rows + other.rows, design_effect)

    def above(self, other: "Rate") -> float:
        """The one-sided mid-p of this rate being higher, given the hits of both."""
        if not self.hits or not other.rows:
            return 1.0
        rows, other_rows = self.rows / self.design_effect, other.rows / other.design_effect
        hits, other_hits = self.hits / self.design_effect, other.hits / other.design_effect
        return binomial_above(hits, other_hits, rows / (rows + other_rows))

    def exactly_above(self, other: "Rate") -> float:
        """The same by Fisher's exact test, which is sharper where nearly all of a few are hit."""
        hits, rows = self.hits + np.ceil(other.hits), self.rows + other.rows
        own = np.arange(max(self.rows - rows + hits, 0), min(self.rows, hits) + 1)
        cells = own, self.rows - own, hits - own, other.rows - hits + own
        chances = special.softmax(-special.gammaln(np.add(cells, 1)).sum(0))
        return float(chances @ np.heaviside(own - self.hits, 0.5))

    def exceeds(self, chance: "Rate") -> float:
        """Like `above`, but where chance gives most rows, the others are the rare events."""
        if chance.share < 0.5:
            return self.above(chance)
        misses, usual = (one._replace(hits=one.rows - one.hits) for one in (self, chance))
        return usual.above(misses)

    def differs(self, other: "Rate") -> float:
        """The two-sided p of the rates being the same."""
        return 2 * min(self.above(other), other.above(self))

    def ratio_to(self, other: "Rate") -> tuple[float, float]:
        """The larger share over the smaller, and its logarithm's error. Each gains half a hit."""
        shares = [(one.hits + 0.5) / (one.rows + 1) for one in (self, other)]
        variances = (
            one.design_effect * (1 - share) / (one.hits + 0.5)
            for one, share in zip((self, other), shares, strict=True)
        )
        return max(shares) / min(shares), float(np.sqrt(sum(variances)))

    def beyond(self, chance: "Rate") -> float:
        """The excess as a share of what chance leaves, so that all rows are always 100%."""
        return (self.share - chance.share) / (1 - chance.share) if chance.share < 1 else 0.0

    def most_beyond(self, chance: "Rate") -> float:
        """The upper limit of the share that chance does not explain: at most all that were hit."""
        excess = upper_limit(self.share - chance.share, np.sqrt(self.variance + chance.variance))
        return float(np.clip(excess, 0, self.share))


def upper_limit(estimate: Any, error: Any) -> Any:
    """The end of a one-sided 95% interval."""
    return estimate + Z95_ONE_SIDED * error


def binomial_above(hits: float, misses: float, chance: float) -> float:
    """The mid-p of so many hits, each of which has this chance. Counts may be fractions."""
    if hits <= 0:
        return 1.0
    at_least = special.betainc(hits, misses + 1, chance)
    more = special.betainc(hits + 1, misses, chance) if misses > 0 else 0.0
    return float(at_least + more) / 2


def normal_above(excess: float, error: float) -> float:
    return float(special.ndtr(-excess / error)) if error > 0 and np.isfinite(excess) else 1.0


def most_dispersion(chi_square: float, freedom: float) -> float:
    """At most what share of two samples' noise some differences have. A twin's may have less."""
    return float(min(np.sqrt(chi_square / special.chdtri(freedom, 0.95)), 1)) if freedom else 1.0


def auc_error(positives: float, negatives: float) -> float:
    """The standard error of an AUC whose scores say nothing."""
    return float(np.sqrt((positives + negatives + 1) / (12 * positives * negatives)))


def cell_variances(totals: np.ndarray, share: Any) -> np.ndarray:
    """The variance of each cell's term of chi-square: 2 only in well-filled cells (Haldane)."""
    spread = np.maximum(share * (1 - share), 0.01)
    return np.where(totals > 0, 2 + np.maximum(1 / spread - 6, 0) / np.maximum(totals, 1), 0)


def chi_square_above(statistic: Any, freedom: Any, variance: Any) -> Any:
    """The tail of a chi-square that is scaled to have this variance."""
    freedom = np.maximum(freedom, 1)
    scale = np.maximum(variance / (2 * freedom), 1)
    return special.chdtrc(freedom / scale, statistic / scale)


def homogeneity(a: np.ndarray, b: np.ndarray) -> float:
    """The p-value of Pearson's test that two histograms count one population."""
    used = a + b > 0
    if used.sum() < 2 or not a.any() or not b.any():
        return 1.0
    a, totals = a[used], (a + b)[used]
    share = a.sum() / totals.sum()
    statistic = ((a - totals * share) ** 2 / (totals * share * (1 - share))).sum()
    freedom = len(totals) - 1
    return float(
        chi_square_above(statistic, freedom, cell_variances(totals, share).mean() * freedom)
    )
