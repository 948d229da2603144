"""Score the default generator on public tables, beside TabularARGN and CTGAN if asked.

Detection is the worse of "against training rows" and "against test rows", or with --published
against training rows alone. The privacy figures are those of `tabletwin.audit`. Times are from
a CSV file to a CSV file, imports included: ours as two commands, and a peer as one process.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import judge
import numpy as np
from harness import TABLETWIN, arguments, print_table, time_process, time_script

import tabletwin

_READ = """
started = time.perf_counter()
import pandas as pd
table = pd.read_csv(inputs["real"], na_values=["NA", ""], keep_default_na=False)
"""
_FIT_AND_SAMPLE = """
sample = fit()
sample(len(table)).to_csv(inputs["out"], index=False)
result = time.perf_counter() - started
sample(len(table)).to_csv(inputs["again"], index=False)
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


def make(tool: str, python: str, real: Path, outs: list[Path], seed: int) -> float:
    """Write two draws. Return the seconds that fitting and the first one took."""
    if tool in PEERS:
        inputs = {"real": real, "out": outs[0], "again": outs[1], "seed": seed}
        return time_script(python, _READ + PEERS[tool], _FIT_AND_SAMPLE, inputs).result
    model = real.with_suffix(".twin")
    fitting = time_process([*TABLETWIN, "fit", real, "--out", model, "--seed", seed])
    first, _ = (
        time_process([*TABLETWIN, "sample", model, "--out", out, "--seed", seed + 1000 * turn])
        for turn, out in enumerate(outs)
    )
    return fitting.seconds + first.seconds


def score(split: judge.Split, real: Path, outs: list[Path], published: bool) -> list[float]:
    (synthetic, again), out = map(judge.read, outs), outs[0]
    against = [split.train] if published else [split.train, split.test]
    detection = max(split.detection(rows, synthetic, again) for rows in against)
    figures = [detection, split.utility(synthetic)]
    figures.append(split.utility(split.train))
    split.test.to_csv(holdout := real.with_name("test.csv"), index=False)
    metrics = tabletwin.audit(real, out, holdout, only=list(_PRIVACY)).metrics()
    measured = dict(metrics.select("metric", "value").iter_rows())
    # Absent where the audit finds the same people in both halves.
    return figures + [measured.get(metric, np.nan) for metric in _PRIVACY.values()]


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
                real, *outs = (Path(folder, f"{one}.csv") for one in ("real", "first", "second"))
                split.train.to_csv(real, index=False)
                seconds = make(tool, given.peers_python, real, outs, seed)
                yield [*score(split, real, outs, given.published), seconds]

    def rows() -> Iterator[list[object]]:
        for name in given.tables:
            for tool in ["trees", *given.peer]:
                *scores, seconds = np.mean(list(runs(name, tool)), axis=0)
                yield [name, tool, *(f"{x:.3f}" for x in scores), f"{seconds:.1f}"]

    scores = ["Detection", "Utility", "Real utility", "Nearer", "Membership"]
    print_table(["Table", "Tool", *scores, "Seconds"], rows())


if __name__ == "__main__":
    main()
