"""Repeat the TabDDPM paper's test on adult and cardio. Needs catboost among the peers.

CatBoost trains on eight times as many synthetic rows as real ones, stops early on real validation
rows, and is scored by macro-F1 on real test rows. The tables, models and audits stay in --out.
"""

import json
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from harness import TABLETWIN, arguments, print_table, time_process, time_script

from tabletwin.privacy.features import learn_features
from tabletwin.privacy.intake import load_like, load_table
from tabletwin.stats.associations import matrix
from tabletwin.stats.counts import joint_counts
from tabletwin.tables.bins import Grid
from tabletwin.tables.encoded import Encoded, encode


@dataclass(frozen=True)
class Study:
    name: str
    target: str
    numbers: str
    train: int
    validation: int
    paper_synthetic: float
    paper_real: float


ADULT_NUMBERS = "age fnlwgt education-num capital-gain capital-loss hours-per-week"
STUDIES = (
    Study("adult", "income", ADULT_NUMBERS, 26_048, 6_513, 0.795, 0.815),
    Study("cardio", "cardio", "age height weight ap_hi ap_lo", 44_800, 11_200, 0.737, 0.738),
)
PAIR_TYPES = ("two numbers (Pearson)", "number and label (eta)", "two labels (Theil's U)")

CATBOOST = """
    import pandas as pd
    from catboost import CatBoostClassifier
    from sklearn.metrics import f1_score

    def read(name):
        table = pd.read_csv(f"{inputs['folder']}/{name}.csv", keep_default_na=False)
        answers = table.pop(inputs["target"]).astype(str)
        return table.astype({c: str for c in table if c not in inputs["numbers"]}), answers

    def macro_f1(source):
        (rows, answers), (test_rows, test_answers) = read(source), read("test")
        model = CatBoostClassifier(
            iterations=2000, learning_rate=0.1, one_hot_max_size=64, early_stopping_rounds=50,
            cat_features=[c for c in rows if c not in inputs["numbers"]],
            random_seed=0, verbose=False, allow_writing_files=False,
        ).fit(rows, answers, eval_set=read("validation"))
        return f1_score(test_answers, model.predict(test_rows), average="macro")
"""


def split(study: Study, data: Path, folder: Path) -> None:
    table = pl.read_csv(data / "tables" / f"{study.name}.csv.gz", infer_schema=False)
    table, known = table.drop("id", strict=False), study.train + study.validation
    # Adult has a customary test set, at its end.
    if study.name != "adult":
        table = table.sample(fraction=1, shuffle=True, seed=0)
    shuffled = table[:known].sample(fraction=1, shuffle=True, seed=0)
    folder.mkdir(parents=True, exist_ok=True)
    shuffled[: study.train].write_csv(folder / "train.csv")
    shuffled[study.train :].write_csv(folder / "validation.csv")
    table[known:].write_csv(folder / "test.csv")
    kinds = {c: "number" if c in study.numbers.split() else "category" for c in table.columns}
    (folder / "schema.json").write_text(json.dumps({"columns": kinds}))


def generate(study: Study, folder: Path) -> None:
    model = folder / "model.twin"
    settings = ["--generator", "tabddpm", "--target", study.target]
    settings += ["--schema", folder / "schema.json"]
    time_process([*TABLETWIN, "fit", folder / "train.csv", "--out", model, *settings])
    settings = ["--rows", 8 * study.train, "--seed", 0]
    time_process([*TABLETWIN, "sample", model, "--out", folder / "synthetic.csv", *settings])


def macro_f1_row(study: Study, folder: Path, python: str) -> list[str]:
    inputs = {"folder": folder, "target": study.target, "numbers": study.numbers.split()}
    call = "result = [macro_f1('synthetic'), macro_f1('train')]"
    synthetic, real = time_script(python, CATBOOST, call, inputs).result
    figures = (synthetic, study.paper_synthetic, real, study.paper_real)
    return [study.name, *(f"{figure:.3f}" for figure in figures)]


def encoded(folder: Path) -> list[Encoded]:
    """Return the training rows, as many synthetic rows as there are test rows, and those."""
    real = load_table(folder / "train.csv", schema=folder / "schema.json")
    test, synthetic = (load_like(folder / f"{n}.csv", real).frame for n in ("test", "synthetic"))
    features = learn_features(real)
    return [encode(rows, features) for rows in (real.frame, synthetic[: len(test)], test)]


def empty_region_row(study: Study, folder: Path) -> list[str]:
    """Count rows that, in some pair of columns, fall in a cell that no training row is in."""
    real, *others = encoded(folder)
    grid, shares = Grid.learn(real, bins=10), []
    own = grid.of(real)
    for cells in map(grid.of, others):
        is_stray = np.zeros(len(cells), dtype=bool)
        for a, b in combinations(range(len(real.features)), 2):
            counts = joint_counts(own[:, a], grid.sizes[a], own[:, b], grid.sizes[b])
            is_stray |= counts[cells[:, a], cells[:, b]] == 0
        shares.append(f"{is_stray.mean():.2%}")
    return [study.name, *shares]


def association_rows(study: Study, folder: Path) -> list[list[str]]:
    real, *others = encoded(folder)
    differences = [
        abs(matrix(other.values, real.is_categorical) - matrix(real.values, real.is_categorical))
        for other in others
    ]
    is_categorical = real.is_categorical.astype(int)
    pair_types = np.where(
        np.eye(len(is_categorical)), -1, np.add.outer(is_categorical, is_categorical)
    )
    rows = []
    for pair_type, title in enumerate(PAIR_TYPES):
        parts = [change[pair_types == pair_type] for change in differences]
        rows.append([study.name, title, *(f"{p.mean():.3f} ({p.max():.3f})" for p in parts)])
    return rows


def print_audit(study: Study, folder: Path) -> None:
    tables = [folder / "train.csv", folder / "synthetic.csv", "--holdout", folder / "test.csv"]
    settings = ["--target", study.target, "--schema", folder / "schema.json"]
    outputs = ["--out", folder / "report.html", "--json", folder / "audit.json"]
    print(time_process([*TABLETWIN, "audit", *tables, *settings, *outputs]).result)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the folder to work in")
    given = parser.parse_args()
    studies = [(study, given.out / study.name) for study in STUDIES]
    for study, folder in studies:
        split(study, given.data, folder)
        generate(study, folder)
    print_table(
        ["Table", "Synthetic", "The paper's", "Real", "The paper's"],
        (macro_f1_row(*study, given.peers_python) for study in studies),
    )
    print()
    print_table(
        ["Table", "Pairs", "Synthetic: mean (worst)", "Test rows: mean (worst)"],
        (row for study in studies for row in association_rows(*study)),
    )
    print()
    print_table(
        ["Table", "Synthetic rows in an empty region", "Test rows in one"],
        (empty_region_row(*study) for study in studies),
    )
    for study in studies:
        print_audit(*study)


if __name__ == "__main__":
    main()
