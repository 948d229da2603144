"""Parquet files, a batch at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.errors import InputError
from tabletwin.tables.formats.frames import arrow_rows, from_arrow, made_plain
from tabletwin.tables.options import check_names
from tabletwin.tables.origin import Container, Origin
from tabletwin.tables.raw_table import RawTable, chunk_rows


def open_parquet(path: Path, name: str) -> RawTable:
    with _opened(path, name) as file:
        # pandas saves an unnamed index as a column, and hides it again on reading.
        names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
        check_names(names, name)
        rows = file.metadata.num_rows
        first = next(file.iter_batches(1024), None) or file.schema_arrow.empty_table()
        _, forms = from_arrow(first.select(names), name)

    def chunks() -> Iterator[pl.DataFrame]:
        with _opened(path, name) as file:
            for batch in file.iter_batches(chunk_rows(len(names)), use_threads=False):
                yield made_plain(arrow_rows(batch.select(names)))

    return RawTable(name, Origin(Container.TYPED, ".parquet", forms), chunks, [], rows)


def write_parquet(tables: Iterable[Any], path: Path) -> None:
    """Write Arrow tables, of which there is at least one."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    writer = None
    try:
        for table in tables:
            writer = writer or pq.ParquetWriter(path, table.schema)
            if table.schema != writer.schema:
                # Keys have outgrown a narrow type: what is written so far must widen too.
                wide = pa.unify_schemas([writer.schema, table.schema], promote_options="permissive")
                if wide != writer.schema:
                    writer.close()
                    earlier = pq.ParquetFile(pa.BufferReader(path.read_bytes()))
                    writer = pq.ParquetWriter(path, wide)
                    for batch in earlier.iter_batches():
                        writer.write(batch.cast(wide))
                table = table.cast(wide)
            writer.write(table)
    finally:
        if writer:
            writer.close()


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            yield file
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, UnicodeError):
        raise InputError(
            f"{name}: the Parquet file is damaged or cut short. Copy it again."
        ) from None
