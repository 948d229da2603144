"""The only holder of real rows in a private fit. All that leaves it has been paid for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabletwin.privacy.differential.accountant import Accountant, noise_scale, threshold
from tabletwin.privacy.differential.marginals import Marginals

SIZE = "the number of people and rows"
_SIZE_SHARE = 0.005
# The caps on a person's rows to choose from. The lowest that spares this share of people is taken.
_CAPS, _UNCAPPED_SHARE = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64]), 0.8


class Confidential:
    """A value for each real row, which can be transformed and counted, but not looked at."""

    __slots__ = ("_values",)

    def __init__(self, values: Any) -> None:
        self._values = values

    def map(self, by_row: Callable[..., Any], *others: "Confidential") -> "Confidential":
        """Each row's result must depend on nothing but that row and released answers."""
        return Confidential(by_row(self._values, *(other._values for other in others)))


@dataclass(frozen=True)
class NoisyCounts:
    counts: np.ndarray
    # The standard deviation of each count's noise.
    scale: float


class Curator:
    """Caps each person's rows, and answers queries on the rest. Costs are shares of the budget."""

    def __init__(self, cells: pl.DataFrame, entity: str | None, accountant: Accountant) -> None:
        self.accountant, self.cap = accountant, 1
        # Each column asks for keys three times at most, and the table twice.
        self._delta = accountant.budget.delta / 2 / (3 * cells.width + 2)
        if entity is not None:
            cells = self._capped(cells, entity)
        self._cells = cells
        size = self.count(SIZE, Confidential(np.zeros(cells.height, int)), 1, _SIZE_SHARE)
        self.rows = max(float(size.counts[0]), 1.0)

    def column(self, name: str) -> Confidential:
        return Confidential(self._cells[name])

    @property
    def share_left(self) -> float:
        return self.accountant.rho_left / self.accountant.rho

    def scale(self, share: float) -> float:
        """The standard deviation of the noise on a count that costs this share."""
        return noise_scale(self.cap, share * self.accountant.rho)

    def share_for(self, precision: float, least: float, most: float) -> float:
        """The share, within limits, that makes the noise this fraction of the rows."""
        return float(np.clip((self.scale(1) / (precision * self.rows)) ** 2, least, most))

    def threshold(self, share: float) -> int:
        """About how many rows a key needs for `frequent` to release it."""
        return threshold(self.cap, share * self.accountant.rho, self._delta)

    def count(self, purpose: str, cells: Confidential, size: int, share: float) -> NoisyCounts:
        """Count the rows in each of `size` cells. A row whose cell is negative is left out."""
        codes = cells._values
        counts = np.bincount(codes[codes >= 0], minlength=size)[:size]
        return self._noisy(purpose, counts, share)

    def frequent(self, purpose: str, keys: Confidential, share: float) -> dict[str, int]:
        """Return the strings that many rows have, with their noisy counts."""
        counts = dict(keys._values.drop_nulls().alias("key").value_counts().iter_rows())
        rho = share * self.accountant.rho
        return self.accountant.frequent_keys(purpose, counts, self.cap, rho, self._delta)

    def marginal(
        self, purpose: str, bins: Confidential, marginal: Marginals, share: float
    ) -> NoisyCounts:
        (only,) = marginal.split(marginal.count(bins._values))
        return self._noisy(purpose, only, share)

    def misfits(self, bins: Confidential, marginals: Marginals, guess: np.ndarray) -> Confidential:
        """How far each marginal is from a public guess, in L1 norm. Only `worst` can use this."""
        errors = np.abs(marginals.count(bins._values) - np.rint(guess).astype(np.int64))
        return Confidential(np.add.reduceat(errors, marginals.starts[:-1]))

    def worst(
        self, purpose: str, misfits: Confidential, penalties: np.ndarray, count: int, share: float
    ) -> list[int]:
        """Choose by misfit less a public penalty. An infinite penalty rules a marginal out."""
        if not len(allowed := np.flatnonzero(np.isfinite(penalties))):
            return []
        scores = misfits._values[allowed] - np.rint(penalties[allowed]).astype(np.int64)
        rho, count = share * self.accountant.rho, min(count, len(allowed))
        return allowed[self.accountant.noisy_top(purpose, scores, self.cap, rho, count)].tolist()

    def _noisy(self, purpose: str, counts: np.ndarray, share: float) -> NoisyCounts:
        noisy = self.accountant.noisy_counts(purpose, counts, self.cap, share * self.accountant.rho)
        return NoisyCounts(noisy, self.scale(share))

    def _capped(self, cells: pl.DataFrame, entity: str) -> pl.DataFrame:
        """Which of a person's rows stay depends on that person's rows alone."""
        # Nothing shows whose a row without a key is, so no cap could hold for it.
        cells = cells.filter(cells[entity].is_not_null())
        sizes = cells[entity].unique_counts().to_numpy()
        classes = Confidential(np.searchsorted(_CAPS[:-1], sizes))
        people = self.count(SIZE, classes, len(_CAPS), 4 * _SIZE_SHARE)
        shown = np.cumsum(np.where(people.counts > 3.5 * people.scale, people.counts, 0))
        self.cap = int(_CAPS[np.searchsorted(shown, _UNCAPPED_SHARE * shown[-1])])
        # A hash of the row and its turn stands in for a random choice.
        key = pl.nth(cells.get_column_index(entity))
        turns = cells.select(pl.int_range(pl.len()).over(key)).to_series()
        lots = pl.DataFrame({"key": cells[entity], "lot": cells.hash_rows() ^ turns.hash()})
        return cells.filter(
            lots.select(pl.col("lot").rank("ordinal").over("key"))["lot"] <= self.cap
        )
