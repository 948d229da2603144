"""What rule discovery costs, whether fresh real rows keep its rules, and how enforcement copes.

Each table is cut in half. Rules are found in one half and counted in the other. A Gaussian
copula, the weakest generator here, is then fitted to the first half under those rules.
"""

from functools import partial

import numpy as np
from harness import arguments, print_table, time_call

from tabletwin.privacy.features import encode_real
from tabletwin.privacy.intake import load_table
from tabletwin.privacy.protection import protect
from tabletwin.rules.discovery import discover
from tabletwin.rules.enforcement import Enforcer
from tabletwin.synthesis.generators.copula import Copula
from tabletwin.tables.encoded import Encoded, encode
from tabletwin.tables.table import Table

TABLES = ("adult", "taxis", "king", "news", "nhanes", "diabetes", "colon")


def redrawn_share(table: Table, real: Encoded) -> float:
    rng = np.random.default_rng(0)
    enforcer = Enforcer.plan(real, discover(real, pairings=True))
    reduced = protect(enforcer.reduce(real), table.schema, rng)
    varies = [len(np.unique(column)) > 1 for column in reduced.values.T]
    training = reduced.select(np.array(reduced.names)[varies])
    drawn = reduced.values.copy()
    drawn[:, varies] = Copula.fit(training, None, Copula.Options(), rng).sample(len(real), rng)
    columns = [feature.rounded(drawn[:, j]) for j, feature in enumerate(reduced.features)]
    full = enforcer.restore(Encoded(reduced.features, np.array(columns).T))
    return float(enforcer.broken(full).mean())


def measure(table: Table) -> list[str]:
    whole = encode_real(table)
    timing = time_call(partial(discover, whole), 3)
    first, second = table.split(0.5, seed=0)
    seen = encode_real(first)
    fresh = encode(second.frame, seen.features)
    exact = [rule for rule in discover(seen) if rule.exact]
    counts = [int(rule.broken(fresh).sum()) for rule in exact]
    return [
        f"{len(whole):,} x {len(whole.features):,}",
        str(len(timing.result)),
        f"{timing.cpu_seconds:.2f}",
        f"{np.mean(counts):.1f} ({max(counts)})" if counts else "none",
        f"{redrawn_share(first, seen):.1%}",
    ]


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "tables"
    header = ["table", "size", "rules", "CPU s", "fresh rows breaking a rule", "drawn again"]
    print_table(
        header, [[name, *measure(load_table(folder / f"{name}.csv.gz"))] for name in TABLES]
    )


if __name__ == "__main__":
    main()
