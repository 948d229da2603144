"""Spark DataFrames, in and out. The executors run the same code as one machine does."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from tabletwin import progress
from tabletwin.errors import InputError, missing_extra
from tabletwin.tables.formats.frames import arrow_rows, from_arrow, made_plain
from tabletwin.tables.options import check_names
from tabletwin.tables.origin import Container, Origin
from tabletwin.tables.raw_table import RawTable, Result, chunk_rows, regrouped, sample_rows
from tabletwin.tables.schema.columns import Kind, Schema
from tabletwin.tables.writing import restore

# The digits that each narrow integer type is sure to hold.
_SAFE_DIGITS = {"Int8": 2, "Int16": 4, "Int32": 9}


@dataclass(frozen=True)
class _Distributed(RawTable):
    frame: Any = None

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        return _map(self.frame, work)

    def take(self, seed: int) -> tuple[pl.DataFrame, int]:
        with progress.task(f"Sampling {self.name}"):
            rows = self.frame.count()
            share = min(sample_rows(len(self.origin.forms)) / max(rows, 1), 1.0)
            sample = self.frame.sample(fraction=share, seed=seed % 2**63)
            chunks = list(_map(sample, pl.DataFrame.clone))
        return self.joined(chunks), rows


def open_spark(frame: Any, name: str) -> RawTable:
    from pyspark.sql.pandas.types import to_arrow_schema

    check_names(frame.columns, name)
    _, forms = from_arrow(to_arrow_schema(frame.schema).empty_table(), name)
    origin = Origin(Container.SPARK, ".parquet", forms)
    return _Distributed(name, origin, partial(_map, frame, pl.DataFrame.clone), [], frame=frame)


def generate(
    origin: Origin, schema: Schema, chunks: int, make_chunk: Callable[[int], pl.DataFrame]
) -> Any:
    """Return a lazy Spark DataFrame of the canonical chunks `make_chunk(0 .. chunks - 1)`.

    Spark may run a task twice, so a chunk must depend on its number alone.
    """
    try:
        from pyspark.sql import SparkSession
        from pyspark.sql.pandas.types import from_arrow_schema
    except ImportError:
        raise missing_extra("Sampling into a Spark DataFrame", "spark") from None
    try:
        session = SparkSession.active()
    except Exception:
        raise InputError(
            "this model samples into a Spark DataFrame. Start a SparkSession, or write to a file."
        ) from None
    origin = _with_room_for_keys(origin, schema, lambda: make_chunk(max(chunks - 1, 0)))
    types = restore(pl.DataFrame(schema=schema.canonical_types), schema, origin).schema

    def make(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            for number in batch.column(0).to_pylist():
                yield from restore(make_chunk(number), schema, origin).cast(types).to_batches()

    numbers = session.range(0, chunks, numPartitions=max(chunks, 1))
    return numbers.mapInArrow(make, from_arrow_schema(types, prefer_timestamp_ntz=True))


def _with_room_for_keys(origin: Origin, schema: Schema, last: Callable[[], pl.DataFrame]) -> Origin:
    """Spark fixes types before any row exists, so the last chunk shows which keys must widen."""
    keys = {column.name for column in schema.columns if column.kind is Kind.IDENTIFIER}
    narrow = [form for form in origin.forms if form.name in keys and form.dtype in _SAFE_DIGITS]
    if not narrow:
        return origin
    chunk = last()
    wider = {
        form.name: replace(form, dtype="Int64", native="int64")
        for form in narrow
        if (chunk[form.name].str.len_bytes() > _SAFE_DIGITS[form.dtype]).any()
    }
    return replace(origin, forms=tuple((origin.by_name | wider).values()))


def _map(frame: Any, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
    size = chunk_rows(len(frame.columns))

    def run(batches: Iterable[Any]) -> Iterator[Any]:
        import pyarrow as pa

        # Spark's batches are small, and every chunk sends a result back.
        for chunk in regrouped((made_plain(arrow_rows(b)) for b in batches if b.num_rows), size):
            result = pa.array([pickle.dumps(work(chunk.rechunk()))], pa.binary())
            yield pa.record_batch([result], names=["result"])

    # All partitions run at once, and the driver then fetches their results one by one.
    results = frame.mapInArrow(run, "result binary").persist()
    try:
        results.count()
        for row in results.toLocalIterator():
            yield pickle.loads(row.result)
    finally:
        results.unpersist()
