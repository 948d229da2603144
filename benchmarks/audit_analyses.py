"""What `--analysis` says of simulated trials: of a fresh trial, and of one without the effect."""

from argparse import ArgumentParser
from collections import Counter

import numpy as np
import polars as pl
from harness import print_table

import tabletwin

FORMULA = "Surv(days, died) ~ arm + age + sex + C(stage)"
HAZARD_RATIO = 0.7
OUTCOMES = "fail", "warn", "skipped", "done"


def trial(rows: int, hazard_ratio: float, rng: np.random.Generator) -> pl.DataFrame:
    arm, sex = rng.integers(0, 2, (2, rows))
    age, stage = rng.normal(60, 10, rows).round(), rng.integers(1, 5, rows)
    hazard = hazard_ratio**arm * np.exp(0.02 * (age - 60) + 0.3 * stage) / 3000
    end, censored = rng.exponential(1 / hazard), rng.uniform(500, 2500, rows)
    columns = {"arm": arm, "age": age, "sex": sex, "stage": stage, "died": end < censored}
    return pl.DataFrame(columns | {"days": np.ceil(np.minimum(end, censored))})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, lines = np.random.default_rng(args.seed), []
    for rows in (600, 3000):
        counts = {name: Counter[str]() for name in ("fresh", "no effect")}
        for _ in range(args.trials):
            real, fresh, null = (trial(rows, one, rng) for one in (HAZARD_RATIO, HAZARD_RATIO, 1))
            tables = dict(zip(counts, (fresh, null), strict=True))
            result = tabletwin.audit(real, tables, analysis=FORMULA, only="analyses", entity="none")
            for table in result.to_dict()["tables"]:
                severities = [finding["severity"] for finding in table["findings"]]
                counts[table["name"]][[*severities, table["checks"]["analyses"]["status"]][0]] += 1
        lines += [(rows, name, *(one[word] for word in OUTCOMES)) for name, one in counts.items()]
    print_table(("rows", "synthetic table", "fail", "warn", "unknown", "pass"), lines)


if __name__ == "__main__":
    main()
