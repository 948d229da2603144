"""Rows as their source holds them, and the seeded sample that stands for a large table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.errors import InputError
from tabletwin.tables.origin import Origin
from tabletwin.tables.values.cells import ColumnReader, read_columns

Result = TypeVar("Result")

# A table within both limits is held whole.
WHOLE_ROWS, WHOLE_CELLS = 1_200_000, 32_000_000
SAMPLE_ROWS, SAMPLE_CELLS = 250_000, 16_000_000
CHUNK_ROWS, CHUNK_CELLS = 100_000, 4_000_000


@dataclass(frozen=True)
class RawTable:
    """An opened source. Its chunks have plain Polars types: categories are held as their values."""

    name: str
    origin: Origin
    chunks: Callable[[], Iterator[pl.DataFrame]]
    # Reading may add to these.
    notes: list[str]
    rows: int | None = None
    # A guess at `rows`, where only reading them all can tell.
    likely_rows: int = 0

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return map(work, self.chunks())

    def whole(self) -> pl.DataFrame:
        return self.joined(list(self.chunks()))

    def joined(self, chunks: list[pl.DataFrame]) -> pl.DataFrame:
        if not any(map(len, chunks)):
            raise InputError(f"{self.name}: there are no rows. Check that it was saved whole.")
        return pl.concat(chunks, rechunk=True)

    def take(self, seed: int) -> tuple[pl.DataFrame, int]:
        """Return all the rows, or a uniform sample in their order, and how many there are.

        Each row draws a random key and the lowest are kept (bottom-k sampling), so the sample does
        not depend on the format or on where chunks end.
        """
        rng = np.random.default_rng(seed)
        width = max(len(self.origin.forms), 1)
        whole, size = min(WHOLE_ROWS, WHOLE_CELLS // width), sample_rows(width)
        # With the count known, most rows can be passed over from the start.
        limit = 1.0 if (self.rows or 0) <= whole else (size + 8 * size**0.5) / (self.rows or 1)
        held, keys, rows = [], [], 0
        with progress.task(f"Reading {self.name}", self.rows) as advance:
            for chunk in self.chunks():
                drawn = rng.random(chunk.height)
                held.append(chunk if limit >= 1 else _copied(chunk.filter(drawn < limit)))
                keys.append(drawn[drawn < limit])
                rows += chunk.height
                if max(rows, self.likely_rows) > whole and sum(map(len, keys)) > 1.5 * size:
                    held, keys = _lowest(held, keys, size)
                    limit = keys[0].max()
                advance(chunk.height)
        if rows <= whole and limit < 1:
            return replace(self, likely_rows=0).take(seed)
        if rows > whole:
            held, _ = _lowest(held, keys, size)
        return self.joined(held), rows


@dataclass(frozen=True)
class RawSource:
    """A raw table with the readers of its columns, which give every chunk in canonical form."""

    table: RawTable
    readers: tuple[ColumnReader, ...]
    rows: int

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        readers = self.readers  # Spark pickles the function, and cannot pickle its own frame
        return self.table.map(lambda chunk: work(read_columns(readers, chunk)))


def in_memory(name: str, origin: Origin, frame: pl.DataFrame, notes: list[str]) -> RawTable:
    size = chunk_rows(frame.width)
    return RawTable(name, origin, lambda: frame.iter_slices(size), notes, frame.height)


def sample_rows(width: int) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // width)


def chunk_rows(width: int) -> int:
    return min(CHUNK_ROWS, CHUNK_CELLS // max(width, 1))


def regrouped(blocks: Iterable[pl.DataFrame], size: int, least: int = 0) -> Iterator[pl.DataFrame]:
    """Join small blocks into chunks of `size` rows. Only one of over `least` starts a chunk."""
    held: list[pl.DataFrame] = []
    for block in blocks:
        if sum(map(len, held)) >= size and block.height > least:
            yield pl.concat(held)
            held = []
        held.append(block)
    if held:
        yield pl.concat(held)


def _lowest(
    held: list[pl.DataFrame], keys: list[np.ndarray], size: int
) -> tuple[list[pl.DataFrame], list[np.ndarray]]:
    drawn = np.concatenate(keys)
    last = min(size, len(drawn)) - 1
    is_kept = drawn <= np.partition(drawn, last)[last]
    return [_copied(pl.concat(held).filter(is_kept))], [drawn[is_kept]]


def _copied(rows: pl.DataFrame) -> pl.DataFrame:
    """Filtered strings are views, which would keep the text of every other row in memory."""
    texts = (pl.String, pl.Binary)
    return pl.DataFrame([pl.Series(c.name, c.to_arrow()) if c.dtype in texts else c for c in rows])
