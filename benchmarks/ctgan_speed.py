"""Time an epoch of CTGAN on adult, beside the ctgan package at that package's sizes.

Each fits for one epoch and for several more. The difference leaves out the preparation.
"""

import sys

from harness import arguments, print_table, time_script

ROWS, BATCH, EPOCHS = 32_561, 500, 12

SHARED = """
import time
import pandas as pd

table = pd.read_csv(inputs["path"], nrows=inputs["rows"])
labels = list(table.select_dtypes(exclude="number"))

def seconds(epochs):
    started = time.perf_counter()
    fit(epochs)
    return time.perf_counter() - started
"""
PEER = """
from ctgan import CTGAN

def fit(epochs):
    CTGAN(epochs=epochs, batch_size=inputs["batch"], pac=10).fit(table, labels)

# A first fit pays for imports.
CTGAN(epochs=1).fit(table[:500], labels)
"""
OURS = """
import tabletwin

def fit(epochs):
    tabletwin.fit(
        table, "ctgan", steps=epochs * (inputs["rows"] // inputs["batch"]), pack=10,
        batch_size=inputs["batch"], layers=(256, 256), critic_layers=(256, 256), latent_size=128,
    )

fit(1)
"""
WITHOUT_BFLOAT16 = """
from tabletwin.synthesis.generators.neural import hardware
hardware.has_fast_bfloat16 = lambda device: False
"""
CALL = "result = (seconds(1 + inputs['epochs']) - seconds(1)) / inputs['epochs']"


def main() -> None:
    given = arguments(__doc__).parse_args()
    path = given.data / "tables" / "adult.csv.gz"
    inputs = {"path": path, "rows": ROWS, "batch": BATCH, "epochs": EPOCHS}
    runs = {
        "ctgan package": (given.peers_python, PEER),
        "tabletwin": (sys.executable, OURS),
        "tabletwin, float32 only": (sys.executable, WITHOUT_BFLOAT16 + OURS),
    }
    seconds = {
        name: time_script(python, SHARED + setup, CALL, inputs).result
        for name, (python, setup) in runs.items()
    }
    print_table(
        ["CTGAN", "Seconds an epoch", "Speed"],
        ([name, own, f"{seconds['ctgan package'] / own:.1f}x"] for name, own in seconds.items()),
    )


if __name__ == "__main__":
    main()
