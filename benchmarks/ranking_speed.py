"""`tabletwin.rank` on a pandas frame, beside the peers; then whole processes on public tables.

Both sides are timed warm and with their defaults, under which mrmr-selection uses every core and
the other peers one. The agreement is the largest difference in scores, or else how many of the
relevant columns each side has at the top.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from harness import TABLETWIN, arguments, print_table, time_call, time_process, time_script
from ranking_problems import informative
from speed_tables import TARGET, Tables

import tabletwin

RELEVANT = 10


@dataclass(frozen=True)
class Race:
    by: str
    peer: str
    imports: str
    # A function of the frame X and the series y: it gives scores, or the names selected.
    call: str
    sizes: tuple[tuple[int, int], ...]
    has_same_scores: bool = True
    is_regression: bool = False


RACES = [
    Race(
        "mutual-information",
        "scikit-learn, classes",
        "from sklearn.feature_selection import mutual_info_classif",
        "mutual_info_classif(X, y, random_state=0)",
        ((1000, 20), (2000, 200), (20_000, 50)),
    ),
    Race(
        "mutual-information",
        "scikit-learn, numbers",
        "from sklearn.feature_selection import mutual_info_regression",
        "mutual_info_regression(X, y, random_state=0)",
        ((2000, 200), (20_000, 50)),
        is_regression=True,
    ),
    Race(
        "relieff",
        "skrebate",
        "from skrebate import ReliefF",
        "ReliefF(n_neighbors=10).fit(X.to_numpy(), y.to_numpy()).feature_importances_",
        ((1000, 20), (2000, 50)),
    ),
    Race(
        "mrmr",
        "mrmr-selection",
        "from mrmr import mrmr_classif",
        f"mrmr_classif(X, y, K={RELEVANT}, show_progress=False)",
        ((2000, 200), (20_000, 50)),
        has_same_scores=False,
    ),
    Race(
        "decision-tree",
        "a scikit-learn loop",
        "from sklearn.model_selection import cross_val_score\n"
        "from sklearn.tree import DecisionTreeClassifier as Tree",
        "[cross_val_score(Tree(max_depth=3), x[:, None], y).mean() for x in X.to_numpy().T]",
        ((1000, 20), (2000, 200), (20_000, 50)),
        has_same_scores=False,
    ),
]


def run_race(race: Race, rows: int, width: int, python: str, folder: Path) -> list[object]:
    problem = informative(rows, width, RELEVANT, seed=0)
    frame = problem.frame
    if race.is_regression:
        frame = frame.with_columns(y=pl.sum_horizontal(problem.relevant))
    frame.write_parquet(folder / "table.parquet")
    setup = (
        f"import pandas\n{race.imports}\n"
        "X = pandas.read_parquet(inputs); y = X.pop('y')\n"
        f"call = lambda X, y: {race.call}\n"
        "call(X.iloc[:100, :12], y[:100])"
    )
    theirs = time_script(python, setup, "result = call(X, y)", folder / "table.parquet")
    given, names = frame.to_pandas(), frame.columns[:-1]
    ours = time_call(lambda: tabletwin.rank(given, "y", race.by, select=RELEVANT), repeats=7)
    if race.has_same_scores:
        scores = {feature["name"]: feature["score"] for feature in ours.result.features}
        agreement = f"{np.abs(np.subtract([scores[n] for n in names], theirs.result)).max():.0e}"
    else:
        top = theirs.result
        if not isinstance(top[0], str):
            top = [names[j] for j in np.argsort(top)[-RELEVANT:]]
        hits = [len(set(found) & set(problem.relevant)) for found in (ours.result.selected, top)]
        agreement = f"{hits[0]} against {hits[1]} of {RELEVANT}"
    times = [1000 * ours.seconds, 1000 * theirs.seconds, f"{theirs.seconds / ours.seconds:.0f}x"]
    return [race.by, race.peer, f"{rows:,} x {width}", *times, agreement]


def processes(tables: Path, large_rows: int, folder: Path) -> Iterator[list[object]]:
    jobs = [
        (name, tables / f"{name}.csv.gz", target, [])
        for name, target in (("madelon", "class"), ("colon", "class"), ("adult", "income"))
    ]
    time_process([*TABLETWIN, "rank", tables / "iris.csv.gz", "--target", "species"])
    for rows in (large_rows // 10, large_rows) if large_rows else ():
        large = Tables(folder, rows, 15)
        large.write()
        for by in [], ["--by", "chi-square"]:
            jobs.append((f"simulated, {rows:,} x 15", large.paths["real"], TARGET, by))
    for name, path, target, by in jobs:
        timing = time_process([*TABLETWIN, "rank", path, "--target", target, *by])
        yield [name, by[-1] if by else "default", timing.seconds, timing.peak_mib]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--large-rows", type=int, default=10_000_000, help="0 skips large tables")
    parser.add_argument("--only", choices=["peers", "processes"])
    parser.add_argument("--folder", type=Path, help="keep the large tables here between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given.only != "processes":
            print_table(
                ["Measure", "Peer", "Table", "Ours, ms", "Peer, ms", "Ratio", "Agreement"],
                (run_race(r, *size, given.peers_python, folder) for r in RACES for size in r.sizes),
            )
        if given.only != "peers":
            table = processes(given.data / "tables", given.large_rows, given.folder or folder)
            print_table(["Table", "By", "Seconds", "Peak MiB"], table)


if __name__ == "__main__":
    main()
