"""Simulated tables of any size for speed.py, written to Parquet a chunk at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from tabletwin.demo import hospital_tables
from tabletwin.files import atomic

TARGET = "outcome"
COPIED_SHARE = 0.005
_CHUNK_CELLS = 3_000_000
_REAL, _HOLDOUT, _FRESH = range(3)
_LINKED_ROWS_A_PATIENT, _VISITS_A_PATIENT = 11, 5


@dataclass(frozen=True)
class Tables:
    """A real table, a holdout a quarter its size, and fresh rows among which a few are copies.

    For what that table lacks, there are three more of about as many rows: one with `timestamps`
    and prices, the demo's `linked` tables, and its patients' `histories` as one long table.
    """

    folder: Path
    rows: int
    columns: int

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def paths(self) -> dict[str, str]:
        stem = f"{self.rows}x{self.columns}"
        names = ("real", "holdout", "synthetic", "timestamps", "histories")
        files = {name: str(self.folder / f"{name}-{stem}.parquet") for name in names}
        return files | {"linked": str(self.folder / f"linked-{stem}")}

    def write(self, names: Iterable[str] = ("real", "holdout", "synthetic")) -> None:
        for name in names:
            if (path := Path(self.paths[name])).exists():
                continue
            if name == "linked":
                path.mkdir()
                for table, rows in hospital_tables(self.rows // _LINKED_ROWS_A_PATIENT).items():
                    rows.write_parquet(path / f"{table}.parquet")
            elif name == "histories":
                tables = hospital_tables(self.rows // _VISITS_A_PATIENT)
                tables["visits"].join(tables["patients"], "patient_id").write_parquet(path)
            else:
                self._write_chunks(name, path)

    def _write_chunks(self, name: str, path: Path) -> None:
        step, schema = _CHUNK_CELLS // self.columns, self._chunk(name, 0, 100).to_arrow().schema
        with atomic(path) as draft, pq.ParquetWriter(draft, schema) as writer:
            for start in range(0, self.rows, step):
                chunk = self._chunk(name, start, min(step, self.rows - start))
                writer.write_table(chunk.to_arrow())

    def _chunk(self, name: str, start: int, rows: int) -> pl.DataFrame:
        if name == "holdout":
            return _simulate(rows // 4, self.columns, (_HOLDOUT, start))
        real = _simulate(rows, self.columns, (_REAL, start))
        if name == "real":
            return real
        if name == "timestamps":
            return _with_parts(real, start)
        copies = round(rows * COPIED_SHARE)
        fresh = _simulate(rows - copies, self.columns, (_FRESH, start))
        return pl.concat([fresh, real.head(copies)]).sample(fraction=1, shuffle=True, seed=start)


def _simulate(rows: int, columns: int, seed: tuple[int, int]) -> pl.DataFrame:
    """Draw numbers, counts, categories and missing values that depend on three factors."""
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((3, rows))
    made = {}
    for place in range(columns - 1):
        level = 0.6 * factors[place % 3] + 0.8 * rng.standard_normal(rows)
        match place % 7:
            case 0 | 1:
                column = pl.Series((50 + 10 * level).round(2))
            case 2:
                column = pl.Series(np.exp(4 + level).round(2))
            case 3:
                column = pl.Series(np.clip(40 + 12 * level, 18, 90).astype(np.int64))
            case 4:
                gappy = np.where(rng.random(rows) < 0.1, np.nan, level.round(3))
                column = pl.Series(gappy, nan_to_null=True)
            case kind:
                count = 4 if kind == 5 else 25
                codes = np.digitize(level, np.linspace(-2, 2, count - 1))
                column = pl.Series([f"label {code}" for code in range(count)]).gather(codes)
        made[f"x{place}"] = column
    risk = factors[0] + factors[1] * factors[2] + rng.logistic(size=rows)
    made[TARGET] = pl.Series(["no", "yes"]).gather((risk > 1).astype(np.int64))
    return pl.DataFrame(made)


def _with_parts(table: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Make three columns into weekday appointments, prices that end in 99, and a code of -99."""
    rng, rows = np.random.default_rng(seed), table.height
    days = np.busday_offset("2023-01-02", rng.integers(500, size=rows))
    minutes = (15 * rng.integers(8 * 4, 17 * 4, rows)).astype("m8[m]")
    return table.with_columns(
        x0=pl.Series((days + minutes).astype("M8[us]")),
        x2=(pl.col("x2").floor() + 0.99).round(2),
        x4=pl.col("x4").fill_null(-99),
    )
