"""Every measure on three problems: an SVM's accuracy on its top k features, and its time.

k is the number of relevant features. The ranking and the SVM see the training rows only; the
accuracy is on other rows. It is the mean over the repeats, and the time is their median.
"""

import numpy as np
import polars as pl
from harness import arguments, print_table, time_call
from ranking_problems import Planted, informative, noisy_iris
from sklearn.feature_selection import mutual_info_classif
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tabletwin
from tabletwin.ranking.registry import MEASURES

# The training rows, and the problem with its test rows after them.
PROBLEMS = {
    "5 of 20": (1000, lambda seed: informative(2000, 20, 5, seed)),
    "50 of 200": (2000, lambda seed: informative(3000, 200, 50, seed)),
    "iris + 20": (100, noisy_iris),
}
STEPWISE = ("forward", "backward")
PEER = "scikit-learn's mutual information"


def choose(by: str, training: pl.DataFrame, relevant: list[str]) -> list[str]:
    names, count = training.columns[:-1], len(relevant)
    if by in ("true features", "all features"):
        return relevant if by == "true features" else names
    if by == PEER:
        found = mutual_info_classif(training[names], training["y"], random_state=0)
        return [names[j] for j in np.argsort(-found)[:count]]
    measure = None if by == "default" else by
    return tabletwin.rank(training, "y", measure, select=count, resamples=0).selected


def trial(by: str, rows: int, problem: Planted) -> tuple[float, float]:
    training, test = problem.frame[:rows], problem.frame[rows:]
    timing = time_call(lambda: choose(by, training, problem.relevant))
    chosen = sorted(timing.result)
    model = make_pipeline(StandardScaler(), SVC()).fit(training[chosen], training["y"])
    return model.score(test[chosen], test["y"]), timing.cpu_seconds


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--by", nargs="+", help=f"default: all but {' and '.join(STEPWISE)}")
    given = parser.parse_args()
    problems = [
        [(rows, make(seed)) for seed in range(given.repeats)] for rows, make in PROBLEMS.values()
    ]

    def row(by: str) -> list[str]:
        cells = [by]
        for repeats in problems:
            accuracies, seconds = np.transpose([trial(by, *repeat) for repeat in repeats])
            cells += [f"{accuracies.mean():.3f}", f"{1000 * np.median(seconds):,.0f}"]
        return cells

    usual = [PEER, "default", *(name for name in MEASURES if name not in STEPWISE)]
    header = ["Ranked by", *(cell for name in PROBLEMS for cell in (name, "CPU ms"))]
    print_table(header, map(row, ["true features", "all features", *(given.by or usual)]))


if __name__ == "__main__":
    main()
