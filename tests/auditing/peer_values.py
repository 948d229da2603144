"""Print what dython and SDMetrics compute on a seeded table, for test_oracles.py.

Run it where both are installed: they need an older pandas than the tests do.

    python tests/auditing/peer_values.py > tests/auditing/peer_values.json
"""

import json
from importlib.metadata import version

import numpy as np

LABELS = ("colour", "size")


def table(seed):
    # The legacy generator's stream is fixed for all versions of NumPy.
    rng = np.random.RandomState(seed)
    colour = rng.randint(0, 3, 200)
    length = rng.normal(colour * (1 + seed / 4), 1).round(3)
    return {
        "colour": np.array(["red", "green", "blue"])[colour],
        "size": np.array(["s", "m", "l", "xl"])[colour + rng.randint(0, 2, 200)],
        "length": length,
        "mass": (length + rng.exponential(2, 200)).round(3),
    }


def main():
    import pandas as pd
    from dython import nominal
    from sdmetrics import column_pairs, single_column
    from sdmetrics.single_table.privacy.dcr_utils import calculate_dcr

    real, other = (pd.DataFrame(table(seed)) for seed in (0, 1))
    kinds = {name: {"sdtype": "categorical" if name in LABELS else "numerical"} for name in real}
    values = {
        "versions": {name: version(name) for name in ("dython", "sdmetrics")},
        "U(colour | size)": nominal.theils_u(real["colour"], real["size"]),
        "U(size | colour)": nominal.theils_u(real["size"], real["colour"]),
        "eta(colour, length)": nominal.correlation_ratio(real["colour"], real["length"]),
        "eta(size, mass)": nominal.correlation_ratio(real["size"], real["mass"]),
        "KSComplement": single_column.KSComplement.compute(real["mass"], other["mass"]),
        "TVComplement": single_column.TVComplement.compute(real["size"], other["size"]),
        "ContingencySimilarity": column_pairs.ContingencySimilarity.compute(
            real[list(LABELS)], other[list(LABELS)]
        ),
        "CorrelationSimilarity": column_pairs.CorrelationSimilarity.compute(
            real[["length", "mass"]], other[["length", "mass"]]
        ),
        "DCR": calculate_dcr(other.head(12), real, {"columns": kinds}).tolist(),
    }
    print(json.dumps(values, indent=1))


if __name__ == "__main__":
    main()
