"""How often fresh real rows, given as the synthetic table, get four passes and no finding.

Trials go round the public tables. Every other round has a holdout a quarter of the size.
"""

from collections import Counter
from functools import cache

from audit_trials import load, thirds
from harness import arguments, print_table

from tabletwin.auditing.run import run_audit


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--rows", type=int, default=8000, help="the most rows of each part")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    args = parser.parse_args()
    names = sorted(path.name.split(".")[0] for path in (args.data / "tables").glob("*.csv.gz"))
    table = cache(lambda name: load(args.data, name))
    tried, clean = Counter[str](), Counter[str]()
    for trial in range(args.trials):
        name, seed = names[trial % len(names)], args.seed + trial
        is_quarter = trial // len(names) % 2 == 1 and table(name).rows >= 150
        real, holdout, fresh = thirds(table(name), args.rows, seed, is_quarter)
        (audited,) = run_audit(real, [fresh], holdout, seed=seed).to_dict()["tables"]
        tried[name] += 1
        if set(audited["verdicts"].values()) == {"pass"} and not audited["findings"]:
            clean[name] += 1
        else:
            texts = [finding["text"] for finding in audited["findings"]] or audited["summaries"]
            print(f"{name}, seed {seed}: {texts}", flush=True)
    rows = [(name, tried[name], clean[name]) for name in tried]
    print_table(("table", "trials", "clean"), [*rows, ("all", tried.total(), clean.total())])


if __name__ == "__main__":
    main()
