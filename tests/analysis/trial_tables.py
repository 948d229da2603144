"""A simulated trial in which arm b lowers the hazard."""

import numpy as np
import polars as pl


def trial(rows=400, seed=0, effect=-0.6):
    rng = np.random.default_rng(seed)
    arm, age = rng.choice(["b", "a", "c"], rows, p=[0.5, 0.25, 0.25]), rng.normal(60, 9, rows)
    marker = rng.lognormal(0, 1.3, rows).round(3) + 0.001
    risk = 0.03 * (age - 60) + effect * (arm == "b") + 0.1 * marker.clip(0, 40)
    end, censored = rng.exponential(300 / np.exp(risk)), rng.uniform(0, 900, rows)
    return pl.DataFrame(
        {
            "arm": arm,
            "age": np.where(rng.random(rows) < 0.05, np.nan, age.round(1)),
            "sex": rng.choice(["F", "M"], rows),
            "stage": rng.integers(1, 5, rows),
            "dose": rng.choice([0.5, 10, 20], rows),
            "marker": marker,
            "score": (risk + rng.normal(size=rows)).round(3),
            "days": np.ceil(np.minimum(end, censored) / 7) * 7,
            "died": (end < censored).astype(int),
        }
    ).fill_nan(None)
