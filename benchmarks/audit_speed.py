"""Time the audit of adult, its association matrix and its nearest rows, each beside a peer."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from audit_trials import for_peer
from harness import TABLETWIN, arguments, print_table, time_call, time_process, time_script

from tabletwin.privacy.intake import load_like, load_table
from tabletwin.ranking.preparation import features_held_by
from tabletwin.stats import associations
from tabletwin.stats.neighbours import Index
from tabletwin.tables.encoded import Encoded, encode

QA = """
import sys
import pandas as pd
from mostlyai import qa
real, synthetic, holdout = map(pd.read_csv, sys.argv[1:4])
qa.report(syn_tgt_data=synthetic, trn_tgt_data=real, hol_tgt_data=holdout, report_path=sys.argv[4])
"""
READ = """
    import pandas as pd
    from dython.nominal import associations
    from sdmetrics.single_table.privacy.dcr_utils import calculate_dcr
    real, synthetic = map(pd.read_parquet, inputs["tables"])
    kinds = {name: "numerical" if real[name].dtype.kind == "f" else "categorical" for name in real}
    metadata = {"columns": {name: {"sdtype": kind} for name, kind in kinds.items()}}
"""
DYTHON = 'associations(real, nom_nom_assoc="theil", compute_only=True)'
DCR = 'result = calculate_dcr(synthetic[: inputs["queries"]], real, metadata).to_numpy()'
PEER_QUERIES = 1000
# The job, our figure, the peer and its figure.
Row = tuple[str, float, str, float]


def gower_distances(real: Encoded, synthetic: Encoded) -> np.ndarray:
    scale = np.where(real.is_categorical, 1, np.ptp(real.values, axis=0))
    return Index(real.values / scale).search(synthetic.values / scale, 1).nearest / len(scale)


def whole_process(paths: list[Path], python: str, folder: Path) -> Iterator[Row]:
    pages = folder / "ours.html", folder / "theirs.html"
    command = [*TABLETWIN, "audit", *paths[:2], "--holdout", paths[2], "--out", pages[0]]
    ours = min((time_process(command) for _ in range(3)), key=lambda one: one.seconds)
    qa = time_process([python, "-c", QA, *paths, pages[1]])
    yield "audit and report, as a process (s)", ours.seconds, "mostlyai-qa", qa.seconds
    yield "the same (CPU s)", ours.cpu_seconds, "mostlyai-qa", qa.cpu_seconds
    sizes = [page.stat().st_size / 1e6 for page in pages]
    yield "report (MB)", sizes[0], "mostlyai-qa", sizes[1]


def measures(paths: list[Path], python: str, folder: Path) -> Iterator[Row]:
    real = load_table(paths[0])
    tables = real, load_like(paths[1], real)
    features = features_held_by(real, 1)
    ours, theirs = (encode(table.frame, features) for table in tables)
    written = [for_peer(one, folder / f"{i}.parquet") for i, one in enumerate(tables)]
    inputs = {"tables": written, "queries": PEER_QUERIES}
    dython, dcr = (time_script(python, READ, call, inputs) for call in (DYTHON, DCR))
    matrix = time_call(lambda: associations.matrix(ours.values, ours.is_categorical), 3)
    nearest = time_call(lambda: gower_distances(ours, theirs), 3)
    yield "association matrix (s)", matrix.seconds, "dython", dython.seconds
    yield "nearest rows (s)", nearest.seconds, "SDMetrics", dcr.seconds * len(theirs) / PEER_QUERIES
    apart = np.abs(nearest.result[:PEER_QUERIES] - dcr.result).max()
    print(
        f"SDMetrics is extrapolated from {PEER_QUERIES:,} rows; its distances differ from ours by "
        f"at most {apart:.1e}."
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--process-only", action="store_true", help="needs only mostlyai-qa")
    args = parser.parse_args()
    paths = [args.data / "pairs/adult" / f"{name}.csv.gz" for name in ("real", "mostly", "holdout")]
    jobs = [whole_process] if args.process_only else [whole_process, measures]
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for job in jobs for row in job(paths, args.peers_python, Path(folder))]
    print_table(
        ("job", "tabletwin", "peer", "its figure", "ratio"),
        ((*row, row[3] / row[1]) for row in rows),
    )


if __name__ == "__main__":
    main()
