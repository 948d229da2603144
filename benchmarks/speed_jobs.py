"""What speed.py times: each job as a command line, as Python, and as a peer would do it."""

import re
from dataclasses import dataclass

from speed_tables import TARGET

from tabletwin.auditing.registry import CHECKS
from tabletwin.ranking.registry import MEASURES
from tabletwin.synthesis.generators.registry import GENERATORS


@dataclass(frozen=True)
class Peer:
    name: str
    imports: str
    call: str
    # Its time is projected as cells to this power.
    growth: float = 1.0


@dataclass(frozen=True)
class Job:
    """The texts may use the names of `Tables.paths`, target, rows, model, and `out`, a folder.

    A command of several lines is timed as their sum.
    """

    name: str
    command: str
    python: str | None = None
    # The generator whose model file the job needs.
    model: str | None = None
    # Most jobs learn from a sample of a large table, so their time grows slower than it does.
    growth: float = 0.5
    # Whether a first call on a small table is cheap enough to take imports out of the timing.
    warms_up: bool = True

    @property
    def names(self) -> set[str]:
        return set(re.findall(r"{(\w+)}", self.command))


def _feature(name: str, table: str, out: str = "rows.parquet", **options: object) -> Job:
    """Fit with the default generator, and then sample as many rows."""
    flags = " ".join(f"--{key} {value!r}" for key, value in options.items())
    return Job(
        f"feature:{name}",
        f"fit {{{table}}} {flags} --out {{out}}/model.twin\n"
        f"sample {{out}}/model.twin --out {{out}}/{out}",
        f"tabletwin.fit({table}, **{options!r}).write(out + '/{out}')",
    )


_FRAMES = "r, s = pd.read_parquet(real), pd.read_parquet(synthetic)\n"
_LABELS = "labels = list(r.select_dtypes(exclude='number'))\n"
_METADATA = (
    f"{_FRAMES}{_LABELS}metadata = {{'columns': "
    "{c: {'sdtype': 'categorical' if c in labels else 'numerical'} for c in r}}\n"
)
_CODED = (
    f"r = pd.read_parquet(real)\n{_LABELS}"
    "X = r.assign(**{c: r[c].factorize()[0] for c in labels}).fillna(0)\ny = X.pop(target)\n"
)
_GAPLESS = f"r = pd.read_parquet(real)\n{_LABELS}r = r.fillna(0)\n"

PEERS = {
    "command:audit": Peer(
        "mostlyai-qa",
        "from mostlyai import qa",
        f"{_FRAMES}qa.report(syn_tgt_data=s, trn_tgt_data=r, "
        "hol_tgt_data=pd.read_parquet(holdout), report_path=out + '/peer.html')",
        growth=0.5,
    ),
    "check:columns": Peer(
        "SDMetrics",
        "from sdmetrics.single_column import KSComplement, TVComplement",
        f"{_FRAMES}{_LABELS}"
        "[(TVComplement if c in labels else KSComplement).compute(r[c], s[c]) for c in r]",
    ),
    "check:associations": Peer(
        "dython",
        "from dython.nominal import associations",
        f"{_FRAMES}[associations(t, nom_nom_assoc='theil', compute_only=True) for t in (r, s)]",
    ),
    "check:nearest": Peer(
        "SDMetrics",
        "from sdmetrics.single_table.privacy.dcr_utils import calculate_dcr",
        f"{_METADATA}calculate_dcr(s, r, metadata)",
        growth=2,
    ),
    "measure:mutual-information": Peer(
        "scikit-learn",
        "from sklearn.feature_selection import mutual_info_classif",
        f"{_CODED}mutual_info_classif(X, y, discrete_features=X.columns.isin(labels))",
    ),
    "measure:relieff": Peer(
        "skrebate",
        "from skrebate import ReliefF",
        f"{_CODED}ReliefF(n_neighbors=10).fit(X.to_numpy(float), y.to_numpy())",
        growth=2,
    ),
    "measure:mrmr": Peer(
        "mrmr-selection",
        "from mrmr import mrmr_classif",
        f"{_CODED}mrmr_classif(X, y, K=X.shape[1], show_progress=False)",
    ),
    "fit:ctgan": Peer("ctgan", "from ctgan import CTGAN", f"{_GAPLESS}CTGAN().fit(r, labels)"),
    "fit:tvae": Peer("ctgan", "from ctgan import TVAE", f"{_GAPLESS}TVAE().fit(r, labels)"),
}

_AUDIT = "audit {real} {synthetic} --holdout {holdout} --target {target}"
_RANK = "rank {real} --target {target}"
JOBS = [
    Job("command:schema", "schema {real}"),
    Job(
        "command:synth",
        "synth {real} --target {target} --out {out}",
        "tabletwin.synth(real, target=target).save(out)",
    ),
    _feature("none", "real"),
    _feature("target", "real", target=TARGET),
    _feature("analysis", "real", analysis=f"{TARGET} ~ x0 + x3 + x5"),
    _feature("epsilon", "real", epsilon=3),
    _feature("timestamps", "timestamps"),
    _feature("histories", "histories", entity="patient_id"),
    _feature("linked", "linked", out="rows"),
    Job(
        "command:audit",
        f"{_AUDIT} --out {{out}}/report.html --json -",
        "tabletwin.audit(real, synthetic, holdout, target).to_html(out + '/report.html')",
    ),
    Job("command:clean", "clean {real} {synthetic} --out {out}/clean.parquet"),
    Job("command:rank", _RANK, "tabletwin.rank(real, target)"),
    *(
        Job(
            f"fit:{name}",
            f"fit {{real}} --generator {name} --out {{model}}",
            f"tabletwin.fit(real, {name!r}).save(model)",
            model=name,
            warms_up=name in ("trees", "copula"),
        )
        for name in GENERATORS
    ),
    *(
        Job(
            f"sample:{name}",
            "sample {model} --rows {rows} --seed 0 --out {out}/rows.parquet",
            "tabletwin.load(model).write(out + '/rows.parquet', rows, 0)",
            model=name,
            growth=0.8,
        )
        for name in GENERATORS
    ),
    *(
        Job(
            f"check:{name}",
            f"{_AUDIT} --only {name}",
            f"tabletwin.audit(real, synthetic, holdout, target, only=[{name!r}])",
        )
        for name in CHECKS
    ),
    *(
        Job(f"measure:{name}", f"{_RANK} --by {name}", f"tabletwin.rank(real, target, {name!r})")
        for name in MEASURES
    ),
]
