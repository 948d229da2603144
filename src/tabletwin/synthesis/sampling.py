"""One request for rows, cut into chunks that each depend only on the seed and their number."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from tabletwin import progress, threads
from tabletwin.analysis.subgroup import Subgroup, apportion
from tabletwin.errors import InputError
from tabletwin.synthesis.conditions import Condition
from tabletwin.synthesis.decoder import Decoder
from tabletwin.synthesis.generators.base import Generator
from tabletwin.tables.encoded import Encoded
from tabletwin.tables.writing import restore

_CHUNK_ROWS = 65_536
_CHUNK_CELLS = 3_000_000
_LEAST_TRIES = 20_000
# A set of categories that fewer real rows than this would hold is taken for impossible.
_LEAST_SUPPORT = 2.5
_LEAST_YIELD = 2e-5

Chunk = TypeVar("Chunk")


def drawn_in_order(
    title: str, chunk: Callable[[int], Chunk], count: int, side_by_side: bool = True
) -> Iterator[Chunk]:
    with progress.task(title, count) as advance:
        for drawn in (threads.ahead if side_by_side else map)(chunk, range(count)):
            yield drawn
            advance(1)


@dataclass(frozen=True)
class Sampler:
    decoder: Decoder
    generator: Generator | None
    subgroups: list[Subgroup]
    rows: int
    seed: int

    @property
    def chunk_rows(self) -> int:
        calibration = self.decoder.calibration
        return max(int(self._batch_rows * (calibration.rate if calibration else 1)), 1)

    @property
    def _batch_rows(self) -> int:
        return min(_CHUNK_ROWS, _CHUNK_CELLS // len(self.decoder.schema.columns))

    @property
    def chunks(self) -> int:
        return max(-(-self.rows // self.chunk_rows), 1)

    def in_order(self) -> Iterator[pl.DataFrame]:
        side_by_side = bool(self.generator and self.generator.draws_in_one_thread)
        return drawn_in_order("Drawing rows", self.chunk, self.chunks, side_by_side)

    def chunk(self, number: int) -> pl.DataFrame:
        first = number * self.chunk_rows
        count = min(self.chunk_rows, self.rows - first)
        rng = np.random.default_rng([self.seed, number])
        dues = apportion(first + count, self.subgroups) - apportion(first, self.subgroups)
        asked = zip(self.subgroups, dues, strict=True)
        # Beyond the real table's length, sampling noise is small beside that table's own.
        is_bulk = first >= self.decoder.learned_rows
        sampler = (
            replace(self, generator=self.generator.in_bulk())
            if self.generator and is_bulk
            else self
        )
        parts = [sampler._chosen(subgroup.conditions, due, is_bulk, rng) for subgroup, due in asked]
        return self.decoder.decode(
            self._joined(parts).take(rng.permutation(count)), first, self.seed
        )

    def try_out(self) -> None:
        """Take a few rows through every step, so that a damaged model fails now and not later."""
        rows = self.decoder.complete(self._propose(16, {}, np.random.default_rng(self.seed)))
        if (calibration := self.decoder.calibration) and len(rows):
            # Each miss must have its slope.
            np.broadcast_to(calibration.slopes or 0, calibration.misses(rows).shape)
        restore(self.decoder.decode(rows, 0, self.seed), self.decoder.schema, self.decoder.origin)

    def _chosen(
        self, condition: Condition, due: int, is_bulk: bool, rng: np.random.Generator
    ) -> Encoded:
        """Draw more rows than are due, and keep those among which the real effects hold."""
        calibration = self.decoder.calibration
        if calibration is None or not due:
            return self._meeting(condition, due, rng)
        pool = self._meeting(condition, calibration.pool_size(due), rng)
        draw_whole = partial(self._meeting, {}, rng=rng) if condition else None
        return pool.take(calibration.choose(pool, due, rng, is_bulk, draw_whole))

    def _meeting(self, condition: Condition, due: int, rng: np.random.Generator) -> Encoded:
        """Draw until `due` rows meet the condition and every rule."""
        parts, found, tried, spare = list[Encoded](), 0, 0, self.decoder.draws_a_row
        while found < due:
            if tried:
                self._refuse_hopeless(condition, found, round(tried / spare))
            share = (found + 1) / (tried + spare)
            wanted = int((due - found) / share * (1.2 if tried else 1))
            batch = min(max(wanted, 2_000 if condition else 64 if tried else 1), self._batch_rows)
            rows = self.decoder.complete(self._propose(batch, condition, rng))
            parts.append(rows.take(np.flatnonzero(Subgroup(condition).holds(rows))[: due - found]))
            found, tried = found + len(parts[-1]), tried + batch
        return self._joined(parts)

    def _joined(self, parts: list[Encoded]) -> Encoded:
        if len(parts) == 1:
            return parts[0]
        columns = [np.empty((len(self.decoder.features), 0)), *(one.values.T for one in parts)]
        return Encoded(self.decoder.features, np.asfortranarray(np.hstack(columns).T))

    def _propose(self, rows: int, condition: Condition, rng: np.random.Generator) -> np.ndarray:
        if self.generator is None:
            return np.empty((rows, 0))
        # A range or a list is met by rejection alone.
        fixed = {name: one.only for name, one in condition.items() if one.only is not None}
        if given := self.decoder.given(fixed):
            return self.generator.propose(rows, given, self.decoder.varying, rng)
        return self.generator.sample(rows, rng)

    def _refuse_hopeless(self, condition: Condition, found: int, tried: int) -> None:
        learned = self.decoder.learned_rows
        if tried < max(4 * learned, _LEAST_TRIES):
            return
        is_of_categories = condition and not condition.keys() & self.decoder.ranges.keys()
        if found / tried >= (_LEAST_SUPPORT / learned if is_of_categories else _LEAST_YIELD):
            return
        if not condition:
            raise InputError(
                "next to no drawn row obeys all the rules. Drop a rule from the schema file, "
                "or fit another generator."
            )
        raise InputError(
            f"next to no real row has these values of {', '.join(map(repr, condition))}, "
            "so none can be drawn. Drop or change a condition."
        )
