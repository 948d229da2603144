"""Giving linked rows back the way they came: as frames, a folder, a workbook or a database."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tabletwin.errors import InputError
from tabletwin.files import PathLike, replacing_together
from tabletwin.tables.formats.workbooks.writing import write_sheets
from tabletwin.tables.linked.dataset import DatasetSchema, Storage
from tabletwin.tables.linked.sqlite_writing import write_sqlite
from tabletwin.tables.writing import restore, typed_chunks, write_table

# Canonical rows of some of the tables.
Chunk = Mapping[str, pl.DataFrame]

_SUFFIXES = {Storage.SQLITE: (".sqlite", ".sqlite3", ".db"), Storage.WORKBOOK: (".xlsx",)}
_ONE_TABLE = (".csv", ".tsv", ".gz", ".zip", ".parquet", ".jsonl", ".sav", ".dta", ".xpt")


def restore_dataset(frames: Chunk, schema: DatasetSchema) -> dict[str, Any]:
    return {
        name: restore(frames.get(name, _no_rows(schema, name)), one, schema.origins[name])
        for name, one in schema.schemas.items()
    }


def file_suffix(schema: DatasetSchema) -> str:
    """Return the suffix of the one file that holds all the tables, or "" for a folder."""
    return _SUFFIXES.get(schema.storage, ("",))[0]


def output_files(schema: DatasetSchema, path: PathLike) -> list[Path]:
    """Return the files that `write_dataset` writes: one, or one for each table."""
    path = Path(path)
    if _storage_named(path):
        return [path]
    if path.suffix.lower() in _ONE_TABLE or path.is_file():
        raise InputError(
            f"{path}: linked tables do not fit in this file. Name a folder, or a .sqlite or "
            ".xlsx file."
        )
    if suffix := file_suffix(schema):
        return [path / f"synthetic{suffix}"]
    names = [file_stem(name) + origin.suffix for name, origin in schema.origins.items()]
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(f"{path}: two tables would have the same file name. Rename one.")
    return [path / name for name in names]


def file_stem(table: str) -> str:
    return re.sub(r'^[.]|[\x00-\x1f/\\:*?"<>|]', "_", table) or "_"


def write_dataset(chunks: Iterable[Chunk], schema: DatasetSchema, path: PathLike) -> list[Path]:
    """Write all the tables or none. A folder takes them in the input's format."""
    files = output_files(schema, path)
    with replacing_together(files[0].parent, files) as scratch:
        rows, draft = _by_table(chunks, schema, scratch), scratch / files[0].name
        storage = _storage_named(files[0]) if len(files) == 1 else None
        if storage is None:
            for (name, origin), file in zip(schema.origins.items(), files, strict=True):
                write_table(rows[name], schema.schemas[name], origin, scratch / file.name)
            return files
        typed = {
            name: typed_chunks(rows[name], schema.schemas[name], origin)
            for name, origin in schema.origins.items()
        }
        if storage is Storage.SQLITE:
            write_sqlite(typed, schema, draft, draft.name)
        else:
            sheets = ((*typed[n], replace(one, sheet=n)) for n, one in schema.origins.items())
            write_sheets(sheets, draft, draft.name)
    return files


def _storage_named(path: Path) -> Storage | None:
    return next((kind for kind, ends in _SUFFIXES.items() if path.suffix.lower() in ends), None)


def _by_table(
    chunks: Iterable[Chunk], schema: DatasetSchema, scratch: Path
) -> dict[str, Iterator[pl.DataFrame]]:
    """Sort the chunks by table on disk, so that memory holds one at a time."""
    paths: dict[str, list[Path]] = {name: [] for name in schema.schemas}
    for number, chunk in enumerate(chunks):
        for index, (name, frame) in enumerate(chunk.items()):
            paths[name].append(scratch / f".{number}.{index}.arrow")
            frame.write_ipc(paths[name][-1], compression="lz4")
    return {name: (pl.read_ipc(path.read_bytes()) for path in own) for name, own in paths.items()}


def _no_rows(schema: DatasetSchema, name: str) -> pl.DataFrame:
    return pl.DataFrame(schema=schema.schemas[name].canonical_types)
