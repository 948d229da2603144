"""The moments that a sample is to have, and choosing the rows that have them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabletwin.analysis.terms import Term
from tabletwin.stats.compiling import kernel
from tabletwin.synthesis.effects.estimates import KeptEstimates
from tabletwin.synthesis.effects.selection import chances, draw, draw_balanced, rebalanced, tilt
from tabletwin.synthesis.effects.shapes import Shape, bent_shapes
from tabletwin.tables.encoded import Encoded

# With fewer rows than this for each moment, matching them would leave only average rows.
_ROWS_A_MOMENT = 1.5
# A small sample gets a larger pool than its rate needs, which gives the swaps more choice.
_SMALL_POOL, _SMALL_POOL_TIMES = (64, 20_000), 10
# In real standard errors.
_NEAR_ENOUGH = 0.1
_LEAST_PEOPLE, _PEOPLE_POOL, _LENGTH_WEIGHT = 20, 4_000, 3.0
_CORRECTIONS, _AT_RISK = 2, 8_000
# Powers of two would put every variable in the same few lines of the cache.
_BLOCK_ROWS, _TILE_ROWS = 4000, 80


@dataclass(frozen=True)
class Basis:
    """The standardised terms; then the residuals of the first ones given each other; then 1.

    A product of two terms is a marginal effect, and one of their residuals is the adjusted effect.
    """

    terms: tuple[Term, ...] = ()
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    residuals: tuple[tuple[float, ...], ...] = ()

    def of(self, table: Encoded) -> np.ndarray:
        """Return the variables, indexed [variable, row]."""
        parts = zip(self.terms, self.centres, self.spreads, strict=True)
        found = np.ones((len(self.terms) + len(self.residuals) + 1, len(table)), np.float32)
        for j, (term, mean, sd) in enumerate(parts):
            found[j] = (term.of(table) - mean) / sd
        found[len(self.terms) : -1] = self._residuals @ found[: len(self.residuals)]
        return found

    @cached_property
    def _residuals(self) -> np.ndarray:
        return np.array(self.residuals, np.float32)


@dataclass(frozen=True)
class Moment:
    """The mean of a product of two of the basis's variables."""

    first: int
    second: int
    mean: float
    # How much a miss counts.
    weight: float

    @property
    def is_on_target(self) -> bool:
        return self.weight > 1


@dataclass(frozen=True)
class Calibration:
    basis: Basis
    moments: tuple[Moment, ...]
    estimates: tuple[KeptEstimates, ...]
    # How much each column of `misses` raises a row's logit of being kept.
    slopes: tuple[float, ...] = ()
    # The share of the drawn rows that is kept.
    rate: float = 1.0
    # That of a real mean, in its standard deviations.
    standard_error: float = 0.0
    shapes: tuple[Shape, ...] = ()

    def __post_init__(self) -> None:
        if not 0.01 <= self.rate <= 1:
            raise ValueError("the share of rows to keep is out of range")

    def pool_size(self, rows: int) -> int:
        return max(round(rows / self.rate), int(np.clip(_SMALL_POOL_TIMES * rows, *_SMALL_POOL)))

    def misses(self, table: Encoded, among: Encoded | None = None) -> np.ndarray:
        """Return how far each row is from each moment, estimate and shape, by [row, condition]."""
        scores = [one.misses(table, among) for one in self.estimates]
        scores += [one.misses(table) for one in self.shapes]
        count = len(self.moments)
        found = np.empty((len(table), count + sum(part.shape[1] for part in scores)), np.float32)
        if self.moments:
            variables, (first, second, means, weights) = self.basis.of(table), self._moments
            # Indexing checks a file's numbers before the kernel trusts them.
            pairs = np.arange(len(variables), dtype=np.uint32)[np.array([first, second], int)]
            _fill_products(variables, pairs, means, weights, found)
        if scores:
            found[:, count:] = np.hstack(scores)
        return found

    @cached_property
    def _moments(self) -> np.ndarray:
        fields = [(one.first, one.second, one.mean, one.weight) for one in self.moments]
        return np.array(fields, np.float32).T.copy()

    def choose(
        self,
        pool: Encoded,
        rows: int,
        rng: np.random.Generator,
        is_bulk: bool = False,
        draw_whole: Callable[[int], Encoded] | None = None,
    ) -> np.ndarray:
        """Return rows of the pool.

        A pool that meets a condition has other means and risk sets than the whole table, and
        comes with `draw_whole`, which gives rows under no condition. In bulk, the misses of
        many chunks average out, and swaps are spent only on named estimates.
        """
        has_cox, is_whole = any(one.analysis.time for one in self.estimates), draw_whole is None
        # The slopes are right for the rate. The rest of the pool serves the swaps.
        is_kept, offered = np.zeros(len(pool), dtype=bool), slice(round(rows / self.rate))
        slopes, size = np.array(self.slopes, np.float32), min(offered.stop, len(pool))
        is_few = rows < _ROWS_A_MOMENT * len(self.moments)
        if is_bulk and is_whole and not self.estimates and not is_few:
            parts = (slice(at, min(at + _BLOCK_ROWS, size)) for at in range(0, size, _BLOCK_ROWS))
            blocks = ((own := self.misses(pool.take(part)), own @ slopes) for part in parts)
            return np.flatnonzero(draw_balanced(blocks, size, rows, rng))
        misses = self.misses(pool, draw_whole(_AT_RISK) if draw_whole and has_cox else None)
        logits = misses @ slopes
        if is_few:
            return np.flatnonzero(draw(logits[offered], rows, rng))
        if not is_whole:
            weights = chances(logits, self.rate, rng).astype(np.float32)
            misses -= weights @ misses / weights.sum()
        is_kept[offered] = draw_balanced([(misses[offered], logits[offered])], size, rows, rng)
        if is_bulk and not self.estimates:
            return np.flatnonzero(is_kept)
        tolerance = self.standard_error * _NEAR_ENOUGH
        kept = rebalanced(misses, is_kept, logits, rng, tolerance)
        # A Cox model's scores depend on who else is at risk, so the pool's are a little off.
        for _ in range(_CORRECTIONS * (is_whole and has_cox)):
            misses += self.misses(pool.take(kept)).mean(0) - misses[kept].mean(0)
            kept = rebalanced(misses, np.isin(np.arange(len(pool)), kept), logits, rng, tolerance)
        return kept

    def choose_people(
        self, pool: Encoded, person: np.ndarray, people: int, rows: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Return so many of the pool's people, who have about so many rows between them.

        With `rows` 0, their number is left to chance. `person` rises from zero.
        The stored slopes are for single rows, so these are found afresh.
        """
        chosen = self._people(pool, person, people, rows, rng)
        if bent := bent_shapes(pool, np.isin(person, chosen)):
            return replace(self, shapes=self.shapes + bent)._people(pool, person, people, rows, rng)
        return chosen

    def _people(
        self, pool: Encoded, person: np.ndarray, people: int, rows: float, rng: np.random.Generator
    ) -> np.ndarray:
        starts = np.flatnonzero(np.diff(person, prepend=-1))
        length = rows / people if rows else len(pool) / len(starts)
        surplus = _LENGTH_WEIGHT * (np.diff(starts, append=len(pool)) - length)
        misses = np.column_stack([np.add.reduceat(self.misses(pool), starts), surplus]) / length
        misses = misses.astype(np.float32)
        logits = misses @ tilt(misses, people / len(starts), self.standard_error / 2)
        is_kept = draw_balanced([(misses, logits)], len(starts), people, rng)
        return rebalanced(misses, is_kept, logits, rng, self.standard_error * _NEAR_ENOUGH)

    def people_to_draw(self, people: int) -> int:
        """A few people are not worth choosing, as so few could not meet the moments."""
        if people < max(_ROWS_A_MOMENT * len(self.moments), _LEAST_PEOPLE):
            return people
        return int(max(people / self.rate, min(_SMALL_POOL_TIMES * people, _PEOPLE_POOL)))


@kernel(fastmath=True)
def _fill_products(
    variables: np.ndarray,
    pairs: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    found: np.ndarray,
) -> None:
    """The products are taken along the rows, on vectors, and then turned a tile at a time."""
    tile = np.empty((len(means), _TILE_ROWS), np.float32)
    for start in range(0, len(found), _TILE_ROWS):
        count = min(_TILE_ROWS, len(found) - start)
        for k in range(len(means)):
            first, second, mean, weight = pairs[0, k], pairs[1, k], means[k], weights[k]
            for i in range(count):
                row = np.uint64(start + i)
                tile[k, i] = (variables[first, row] * variables[second, row] - mean) * weight
        for i in range(count):
            for k in range(len(means)):
                found[np.uint64(start + i), k] = tile[k, i]
