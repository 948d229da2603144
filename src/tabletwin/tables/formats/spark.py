"""Spark DataFrames, in and out. The executors run the same code as one machine does."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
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
    arrow_schema: Any = None

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        # The shuffle lets all partitions run at once, and holds their results for the driver to
        # fetch in turn. `persist` would too, but serverless clusters forbid it.
        results = _results(self.frame, self.arrow_schema, work).repartition("position")
        return _unpickled(results.sortWithinPartitions("position").toLocalIterator())

    def take(self, seed: int) -> tuple[pl.DataFrame, int]:
        with progress.task(f"Sampling {self.name}"):
            rows = self.frame.count()
            share = min(sample_rows(len(self.origin.forms)) / max(rows, 1), 1.0)
            sample = self.frame.sample(fraction=share, seed=seed % 2**63)
            results = _results(sample, self.arrow_schema, pl.DataFrame.clone).collect()
        return self.joined(list(_unpickled(results))), rows


def open_spark(frame: Any, name: str) -> RawTable:
    check_names(frame.columns, name)
    schema = frame.limit(0).toArrow().schema
    _, forms = from_arrow(schema.empty_table(), name)

    def chunks() -> Iterator[pl.DataFrame]:
        return _unpickled(_results(frame, schema, pl.DataFrame.clone).toLocalIterator())

    return _Distributed(
        name,
        Origin(Container.SPARK, ".parquet", forms),
        chunks,
        [],
        frame=frame,
        arrow_schema=schema,
    )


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


def _results(frame: Any, schema: Any, work: Callable[[pl.DataFrame], object]) -> Any:
    """Return a lazy DataFrame of each chunk's pickled result, and its position in the table."""
    from pyspark.sql.functions import monotonically_increasing_id

    size = chunk_rows(len(schema))

    def run(batches: Iterable[Any]) -> Iterator[Any]:
        import pyarrow as pa

        # An executor may name a timestamp's zone otherwise than the driver does.
        named = (b.rename_columns(schema.names).cast(schema) for b in batches if b.num_rows)
        # Spark's batches are small, and every chunk sends a result back.
        for chunk in regrouped((made_plain(arrow_rows(batch)) for batch in named), size):
            result = pa.array([pickle.dumps(work(chunk.rechunk()))], pa.binary())
            yield pa.record_batch([result], names=["result"])

    # `mapInArrow` looks its columns up by name, and takes a dot for a struct's field.
    numbered = frame.toDF(*(f"c{number}" for number in range(len(schema))))
    results = numbered.mapInArrow(run, "result binary")
    return results.withColumn("position", monotonically_increasing_id())


def _unpickled(results: Iterable[Any]) -> Iterator[Any]:
    return (pickle.loads(row.result) for row in results)
