"""Searching every row of a table for those nearest to a sample of another's."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np
import polars as pl

from tabletwin import progress
from tabletwin.auditing.evidence import TableView
from tabletwin.auditing.evidence.chunks import each_chunk
from tabletwin.auditing.evidence.encoding import CommonEncoding
from tabletwin.stats.neighbours import Index, Neighbours
from tabletwin.tables.encoded import encode

NEIGHBOURS = 5
NOBODY = -2


@dataclass(frozen=True)
class Queries:
    points: np.ndarray
    # A query passes over the rows of this owner, so that a real row does not find itself.
    owners: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> Self:
        return cls(points, np.full(len(points), NOBODY))

    def joined(self, other: Self) -> Self:
        points = np.vstack([self.points, other.points])
        return type(self)(points, np.append(self.owners, other.owners))


@dataclass(frozen=True)
class SearchResult:
    # Its `rows` hold the neighbours' owners, as row numbers mean nothing across chunks.
    near: Neighbours
    # [query, column]: whether some row equals the query in every other column.
    all_but_one: np.ndarray

    def merged(self, other: Self) -> Self:
        return type(self)(self.near.merged(other.near), self.all_but_one | other.all_but_one)

    def take(self, rows: slice) -> Self:
        near = Neighbours(self.near.distances[rows], self.near.rows[rows])
        return type(self)(near, self.all_but_one[rows])


def search(view: TableView, queries: Queries) -> SearchResult:
    if not view.table.source:
        return _search(queries, view.points, owners_of(view))
    work = partial(_search_chunk, view.encoding, view.table.schema.entity, queries)
    with progress.task(f"Searching {view.table.name}"):
        return reduce(SearchResult.merged, filter(None, each_chunk(view.table, work)))


def column_keys(values: np.ndarray) -> np.ndarray:
    """Hash each cell with its column, so that a sum over any columns is a hash of those."""
    salts = np.random.default_rng(0).integers(2**62, size=(2, values.shape[1]), dtype=np.uint64)
    bits = (values.astype(np.float32, copy=False) + np.float32(0)).view(np.uint32)
    keys = (bits + salts[0]) * (2 * salts[1] + 1)
    keys ^= keys >> np.uint64(29)
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    return keys


def owners_of(view: TableView) -> np.ndarray:
    """People who have no key are known only where all the rows are at hand."""
    table = view.table
    owners = _owners(view.encoding, table.schema.entity, table.frame)
    if table.source or table.schema.entity is not None:
        return owners
    return np.where(np.bincount(view.people)[view.people] > 1, view.people, owners)


def _owners(encoding: CommonEncoding, entity: str | None, frame: pl.DataFrame) -> np.ndarray:
    """Whose each row is: the person's or, without one, that of all rows with the same values."""
    own = encoding.fingerprints(frame)
    if entity is None:
        return own
    keys = frame[entity]
    return np.where(keys.is_null().to_numpy(), own, keys.hash().to_numpy().view(np.int64))


def _search_chunk(
    encoding: CommonEncoding, entity: str | None, queries: Queries, chunk: pl.DataFrame
) -> SearchResult | None:
    if not chunk.height:
        return None
    points = encoding.points(chunk, encode(chunk, encoding.features))
    return _search(queries, points, _owners(encoding, entity, chunk))


def _search(queries: Queries, points: np.ndarray, owners: np.ndarray) -> SearchResult:
    near = Index(points, owners).search(queries.points, NEIGHBOURS, queries.owners)
    by_owner = Neighbours(near.distances, owners[near.rows])
    return SearchResult(by_owner, _all_but_one(queries, points, owners))


def _is_in(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return pl.Series(keys).is_in(pl.Series(wanted).implode()).to_numpy()


def _all_but_one(queries: Queries, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    asked, held = column_keys(queries.points), column_keys(points)
    # A row that differs from a query in one column equals it in the odd or in the even columns.
    halves = (_is_in(held[:, start::2].sum(1), asked[:, start::2].sum(1)) for start in (0, 1))
    may_match = np.logical_or(*halves)
    held, owners = np.asfortranarray(held[may_match]), owners[may_match]
    asked_sums, held_sums = asked.sum(1), held.sum(1)
    found = np.zeros(asked.shape, dtype=bool)
    for j in range(asked.shape[1]):
        wanted, keys = asked_sums - asked[:, j], held_sums - held[:, j]
        hits = np.flatnonzero(_is_in(keys, wanted))
        if len(hits):
            hits = hits[np.argsort(keys[hits])]
            starts = np.flatnonzero(np.append(True, keys[hits[1:]] != keys[hits[:-1]]))
            groups = np.minimum(np.searchsorted(keys[hits[starts]], wanted), len(starts) - 1)
            # Some match is another's unless the least and the greatest owner are both the query's.
            least, greatest = (
                pick.reduceat(owners[hits], starts)[groups] for pick in (np.minimum, np.maximum)
            )
            is_anothers = (least != queries.owners) | (greatest != queries.owners)
            found[:, j] = (keys[hits[starts]][groups] == wanted) & is_anothers
    return found
