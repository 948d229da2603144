"""Simulated tables of any size for speed.py, written to Parquet a chunk at a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from tabletwin.files import atomic

TARGET = "outcome"
COPIED_SHARE = 0.005
_CHUNK_CELLS = 3_000_000
_REAL, _HOLDOUT, _FRESH = range(3)


@dataclass(frozen=True)
class Tables:
    """A real table, a holdout a quarter its size, and fresh rows among which a few are copies."""

    folder: Path
    rows: int
    columns: int

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def paths(self) -> dict[str, str]:
        stem = f"{self.rows}x{self.columns}"
        names = ("real", "holdout", "synthetic")
        return {name: str(self.folder / f"{name}-{stem}.parquet") for name in names}

    def write(self) -> None:
        step = _CHUNK_CELLS // self.columns
        for name, path in self.paths.items():
            if Path(path).exists():
                continue
            with atomic(path) as draft:
                schema = self._chunk(name, 0, 100).to_arrow().schema
                with pq.ParquetWriter(draft, schema) as writer:
                    for start in range(0, self.rows, step):
                        chunk = self._chunk(name, start, min(step, self.rows - start))
                        writer.write_table(chunk.to_arrow())

    def _chunk(self, name: str, start: int, rows: int) -> pl.DataFrame:
        if name == "holdout":
            return _simulate(rows // 4, self.columns, (_HOLDOUT, start))
        real = _simulate(rows, self.columns, (_REAL, start))
        if name == "real":
            return real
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
