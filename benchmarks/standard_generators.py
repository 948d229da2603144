"""Score each generator's defaults on adult's usual training and test rows, against its time.

The scores come from a referee script that shares no code with tabletwin. The tables and models
stay in --out.
"""

import runpy
from pathlib import Path

from harness import TABLETWIN, arguments, print_table, time_process

from tabletwin.generators.registry import GENERATORS


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("referee", type=Path, help="referee.py, beside the public data folder")
    parser.add_argument("generators", nargs="*", default=list(GENERATORS))
    parser.add_argument("--out", type=Path, required=True, help="the folder to work in")
    given = parser.parse_args()
    referee = runpy.run_path(str(given.referee))
    table, target = referee["load"]("adult")
    train, test = referee["split"](table, "adult", "paper", 0)
    given.out.mkdir(parents=True, exist_ok=True)
    train.to_csv(given.out / "train.csv", index=False)
    test.to_csv(given.out / "test.csv", index=False)

    def row(name: str) -> list[object]:
        model, out = given.out / f"{name}.twin", given.out / f"{name}.csv"
        fit = [*TABLETWIN, "fit", given.out / "train.csv", "--generator", name, "--out", model]
        timings = map(time_process, [fit, [*TABLETWIN, "sample", model, "--out", out, "--seed", 0]])
        seconds = [timing.cpu_seconds for timing in timings]
        scores = referee["score"](train, test, referee["read"](out), target, "paper")
        return [name, *(scores[key] for key in ("detect", "pairs", "utility")), *seconds]

    header = ["Generator", "Detection", "Pairs, %", "Utility", "Fit, CPU s", "Sample, CPU s"]
    print_table(header, map(row, given.generators))


if __name__ == "__main__":
    main()
