"""Score the default generator on public tables, beside TabularARGN and CTGAN if asked.

Detection is the worse of "against training rows" and "against test rows", or with --published
against training rows alone. The privacy figures are those of `tabletwin.audit`. Each tool is
timed in a fresh process, from a pandas frame to a CSV file, after its imports.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import judge
import numpy as np
from harness import arguments, print_table, time_script

import tabletwin

_READ = """
import time
import pandas as pd
table = pd.read_csv(inputs["real"], na_values=["NA", ""], keep_default_na=False)
"""
_FIT_AND_SAMPLE = """
sample = fit()
started = time.perf_counter()
rows = sample(len(table))
result = time.perf_counter() - started
rows.to_csv(inputs["out"], index=False)
"""
_OURS = """
from tabletwin.api import fitting
from tabletwin.synthesis.generators.trees import generator
def fit():
    model = fitting.fit(table, seed=inputs["seed"])
    return lambda rows: model.sample(rows, inputs["seed"])
"""
PEERS = {
    "TabularARGN": """
from mostlyai.engine import TabularARGN
model = TabularARGN(random_state=inputs["seed"])
def fit():
    model.fit(table)
    return model.sample
""",
    "CTGAN": """
from ctgan import CTGAN
model = CTGAN()
def fit():
    model.fit(table, list(table.select_dtypes(exclude="number")))
    return model.sample
""",
}
_PRIVACY = {
    "nearest": "nearer-to-training",
    "membership": "membership-auc",
}


def make(tool: str, python: str, real: Path, out: Path, seed: int) -> tuple[float, float]:
    """Return the seconds that fitting and sampling took together, and sampling alone."""
    python, setup = (python, PEERS[tool]) if tool in PEERS else (sys.executable, _OURS)
    inputs = {"real": real, "out": out, "seed": seed}
    timing = time_script(python, _READ + setup, _FIT_AND_SAMPLE, inputs)
    return timing.seconds, timing.result


def score(split: judge.Split, real: Path, out: Path, published: bool) -> list[float]:
    synthetic = judge.read(out)
    against = [split.train] if published else [split.train, split.test]
    figures = [max(split.detection(rows, synthetic) for rows in against), split.utility(synthetic)]
    figures.append(split.utility(split.train))
    split.test.to_csv(holdout := real.with_name("test.csv"), index=False)
    checks = tabletwin.audit(real, out, holdout, only=list(_PRIVACY)).to_dict()["tables"][0][
        "checks"
    ]
    for check, key in _PRIVACY.items():
        figures += [figure["value"] for figure in checks[check]["figures"] if figure["id"] == key]
    return figures


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("tables", nargs="*", default=list(judge.TARGETS))
    parser.add_argument("--peer", action="append", default=[], choices=PEERS)
    parser.add_argument("--published", action="store_true", help="use the published splits")
    parser.add_argument("--seeds", type=int, default=1, help="average this many runs")
    given = parser.parse_args()

    def runs(name: str, tool: str) -> Iterator[list[float]]:
        for seed in range(given.seeds):
            split = judge.split(given.data, name, given.published, seed)
            with tempfile.TemporaryDirectory() as folder:
                real, out = Path(folder, "real.csv"), Path(folder, "synthetic.csv")
                split.train.to_csv(real, index=False)
                seconds = make(tool, given.peers_python, real, out, seed)
                yield [*score(split, real, out, given.published), *seconds]

    def rows() -> Iterator[list[object]]:
        for name in given.tables:
            for tool in ["trees", *given.peer]:
                *scores, both, sampling = np.mean(list(runs(name, tool)), axis=0)
                yield [name, tool, *(f"{x:.3f}" for x in scores), f"{both:.1f}", f"{sampling:.2f}"]

    scores = ["Detection", "Utility", "Real utility", "Nearer", "Membership"]
    print_table(["Table", "Tool", *scores, "Seconds", "Sampling alone"], rows())


if __name__ == "__main__":
    main()
