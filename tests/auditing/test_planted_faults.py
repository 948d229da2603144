import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from auditing import linked_faults
from auditing.audit_tables import FRESH, HOLDOUT, REAL, audited, changed, figure, found, people

import tabletwin
from tabletwin.auditing import thresholds

QUARTER = HOLDOUT.head(750)
NUMBERS = ("height", "weight", "base", "bonus", "pay")


def jittered(rows):
    rng = np.random.default_rng(0)
    return rows.with_columns(
        pl.col(name) + rng.normal(0, 0.02 * REAL[name].std(), rows.height) for name in NUMBERS
    )


def with_own(frame, prefix, **formats):
    """Add columns in which every row has a value of its own."""
    number = pl.int_range(1, pl.len() + 1)
    texts = {name: pl.format(text, pl.lit(prefix), number) for name, text in formats.items()}
    return frame.with_columns(**texts)


def with_cases(frame, rows):
    return changed(frame.with_columns(ill=pl.lit("no")), rows, ill=pl.lit("yes"))


EMAIL = {"email": "{}{}@example.org"}
NOTE = {"note": "The patient in ward {} said at visit {} that the pain had eased since the spring."}
HAMLETS = pl.format("hamlet {}", pl.int_range(pl.len()))
KEY = pl.int_range(1, pl.len() + 1)
# The real table of a fault that the usual one cannot show.
REALS = {
    "changed-outcome": with_cases(REAL, 80),
    "rare-share": changed(REAL, 8, region=pl.lit("abroad")),
    "changed-part": changed(REAL, 1000, base=pl.col("base") // 100 * 100),
    "gap-rate": changed(REAL, 150, age=None),
    "real-identifiers": with_own(REAL, "r", **EMAIL),
    "real-free-text": with_own(REAL, "r", **NOTE),
    "real-rare-labels": changed(REAL, 150, region=HAMLETS),
    "reused-keys": REAL.with_columns(id=KEY),
    "real-lone-extremes": REAL.with_columns(ratio=pl.col("weight") / pl.col("base")),
}
# By finding code: the synthetic table, the checks to run, and columns that the finding must name.
FAULTS = {
    "missing-columns": (FRESH.drop("weight"), "columns", {"weight"}),
    "gap-rate": (changed(FRESH, 450, age=None), "columns", {"age"}),
    "unreadable-values": (
        changed(FRESH.cast({"age": pl.String}), 60, age=pl.lit("about forty")),
        "columns",
        {"age"},
    ),
    "pile-at-bound": (changed(FRESH, 75, height=REAL["height"].max()), "columns", {"height"}),
    "stray-rows": (
        FRESH.with_columns(pl.col("role").shuffle(0), pl.col("pay").shuffle(1)),
        "support",
        set(),
    ),
    "moved-features": (FRESH.with_columns(pl.col("age").shuffle(0)), "ranking", {"ill", "age"}),
    "real-identifiers": (with_own(FRESH, "r", **EMAIL), "identifiers", {"email"}),
    "real-free-text": (with_own(FRESH, "r", **NOTE), "identifiers", {"note"}),
    "real-rare-labels": (changed(FRESH, 150, region=HAMLETS), "identifiers", {"region"}),
    "reused-keys": (FRESH.with_columns(id=KEY), "identifiers", {"id"}),
    "real-lone-extremes": (
        FRESH.with_columns(ratio=REALS["real-lone-extremes"]["ratio"]),
        "identifiers",
        {"ratio"},
    ),
    "impossible-region": (
        changed(FRESH, 15, sex=pl.lit("female"), role=pl.lit("husband")),
        "validity",
        {"sex", "role"},
    ),
    "broken-rule": (
        changed(FRESH, 15, pay=pl.col("pay") + 500),
        "validity",
        {"pay", "base", "bonus"},
    ),
    "changed-link": (
        FRESH.with_columns(pl.col("weight").shuffle(0)),
        "associations",
        {"weight", "height"},
    ),
    "changed-part": (FRESH, "parts", {"base"}),
    "shifted-column": (FRESH.with_columns(pl.col("weight") * 1.1), "columns", {"weight"}),
    "lost-tail": (
        FRESH.with_columns(pl.col("height").clip(upper_bound=188)),
        "columns",
        {"height"},
    ),
    "lost-labels": (FRESH.filter(pl.col("region") != "isles"), "columns", {"region"}),
    "invented-gaps": (changed(FRESH, 30, age=None), "columns", {"age"}),
    "unknown-labels": (changed(FRESH, 30, region=pl.lit("moon")), "columns", {"region"}),
    "out-of-range": (changed(FRESH, 60, age=-1), "columns", {"age"}),
    "lost-region": (
        FRESH.filter((pl.col("sex") == "male") | (pl.col("age") < 60)),
        "regions",
        {"sex", "age"},
    ),
    "mode-collapse": (people(6000, 4).filter(pl.col("age") < 45), "support", {"age"}),
    "repeated-rows": (
        FRESH.head(300).sample(3000, with_replacement=True, seed=0),
        "support",
        set(),
    ),
    "detectable-rows": (FRESH.with_columns(pl.col("height") // 10 * 10), "detection", {"height"}),
    "cluster-shares": (people(6000, 4).filter(pl.col("sex") == "male"), "clusters", {"sex"}),
    "changed-structure": (people(6000, 4).filter(pl.col("sex") == "male"), "structure", {"sex"}),
    "worse-predictions": (FRESH.with_columns(pl.col("ill").shuffle(0)), "utility", {"ill"}),
    "flipped-effect": (FRESH.with_columns(age=107 - pl.col("age")), "coefficients", {"ill", "age"}),
    "lost-effect": (FRESH.with_columns(pl.col("age").shuffle(0)), "coefficients", {"ill", "age"}),
    "changed-effect": (FRESH.with_columns(pl.col("age") // 2), "coefficients", {"ill", "age"}),
    "invented-effect": (
        changed(FRESH, 400, region=pl.lit("south"), ill=pl.lit("yes")),
        "coefficients",
        {"ill", "region"},
    ),
    "shrunk-effects": (changed(FRESH, 900, ill=pl.col("ill").shuffle(0)), "coefficients", {"ill"}),
    "changed-outcome": (with_cases(FRESH, 160), "outcomes", {"ill"}),
    "lost-class": (FRESH.with_columns(ill=pl.lit("no")), "outcomes", {"ill"}),
    "rare-share": (changed(REAL, 45, region=pl.lit("abroad")), "columns", {"region"}),
    "wild-values": (changed(FRESH, 5, weight=-40.0), "wild", {"weight"}),
    "lost-conclusion": (FRESH.with_columns(pl.col("age").shuffle(0)), "analyses", {"ill", "age"}),
    "flipped-conclusion": (FRESH.with_columns(age=107 - pl.col("age")), "analyses", {"ill", "age"}),
    "resized-effect": (FRESH.with_columns(pl.col("age") // 2), "analyses", {"ill", "age"}),
    "invented-conclusion": (
        changed(FRESH, 400, region=pl.lit("south"), ill=pl.lit("yes")),
        "analyses",
        {"ill", "region"},
    ),
    "exact-copies": (pl.concat([REAL.head(15), FRESH[15:]]), "copies", set()),
    "near-copies": (pl.concat([jittered(REAL.head(60)), FRESH[60:]]), "nearest", set()),
    "partial-copies": (FRESH.with_columns(REAL["base", "height"]), "partial", {"base", "height"}),
    "copied-holdout": (HOLDOUT, "partial", set()),
    "exposed-subgroup": (
        pl.concat(
            [jittered(REAL.filter(region="isles")), FRESH.filter(pl.col("region") != "isles")]
        ),
        "exposure",
        {"region"},
    ),
    "exposed-outliers": (pl.concat([REAL.top_k(4, by="bonus"), FRESH[4:]]), "exposure", {"bonus"}),
    "memorised-rows": (jittered(REAL), "nearest", set()),
    "membership-leak": (jittered(REAL), "membership", set()),
    "singling-out": (jittered(REAL), "attacks", set()),
    "linking": (jittered(REAL), "attacks", set()),
    "inference": (jittered(REAL), "attacks", set()),
}


@pytest.mark.parametrize("holdout", [HOLDOUT, QUARTER], ids=["equal", "quarter"])
@pytest.mark.parametrize("code", FAULTS)
def test_a_planted_fault_is_named_with_its_columns(code, holdout):
    synthetic, only, columns = FAULTS[code]
    real = REALS.get(code, REAL)
    holdout = holdout if real.columns == holdout.columns else None
    formula = "ill ~ age + sex + region" if only == "analyses" else None
    table = audited(synthetic, only, real, holdout, target="ill", analysis=formula)
    named = [finding for finding in found(table, code) if columns <= set(finding["columns"])]
    assert named, table["findings"]
    assert table["verdicts"][named[0]["area"]] in ("warn", "fail")


def test_every_finding_code_has_a_planted_fault():
    source = Path(thresholds.__file__)
    assert {one.code for one in gathered(vars(thresholds))} == {*FAULTS, *linked_faults.FAULTS}
    # Findings and their thresholds are made nowhere else, so no code escapes that list.
    makers = re.compile(r"\b(Finding|Threshold)\(")
    files = source.parents[1].rglob("*.py")
    assert [path for path in files if makers.search(path.read_text("utf-8"))] == [source]


def gathered(names):
    for value in names.values():
        if isinstance(value, thresholds.Threshold):
            yield value
        elif isinstance(value, dict):
            yield from (one for one in value.values() if isinstance(one, thresholds.Threshold))


@pytest.mark.parametrize(("rows", "held_out"), [(3000, 3000), (3000, 750), (400, 100), (40, 40)])
def test_fresh_rows_get_no_finding_and_pass_where_there_are_enough(rows, held_out):
    table = audited(FRESH.head(rows), real=REAL.head(rows), holdout=HOLDOUT.head(held_out))
    assert table["findings"] == []
    assert (set(table["verdicts"].values()) == {"pass"}) == (rows == 3000)


def test_a_finding_counts_its_rows_and_points_at_a_boxed_plot():
    table = audited(changed(FRESH, 90, sex=pl.lit("female"), role=pl.lit("husband")), "regions")
    (finding,) = table["findings"]
    assert (finding["rows"], finding["severity"]) == (90, "fail")
    assert finding["text"].startswith("90 rows (3%) have sex = female and role = husband")
    (chart,) = (
        one for one in table["checks"]["regions"]["charts"] if one["id"] == finding["chart"]
    )
    box = chart["boxes"][0]
    assert (chart["y_labels"][box["y"][0]], chart["x_labels"][box["x"][0]]) == ("female", "husband")


def test_a_copy_with_one_value_changed_is_a_near_copy():
    altered = REAL.head(60).with_columns(
        region=pl.col("region").replace(
            {"north": "south", "south": "east", "east": "north", "isles": "north"}
        )
    )
    (finding,) = found(audited(pl.concat([altered, FRESH[60:]]), "nearest"), "near-copies")
    assert finding["rows"] == pytest.approx(60, abs=12)


@pytest.mark.parametrize("holdout", [HOLDOUT, QUARTER], ids=["equal", "quarter"])
def test_the_closer_share_does_not_depend_on_the_holdouts_size(holdout):
    half_copied = pl.concat([REAL.head(1500), FRESH.head(1500)])
    for synthetic, expected in ((FRESH, 0.5), (half_copied, 0.75), (REAL, 1.0)):
        table = audited(synthetic, "nearest", holdout=holdout)
        assert figure(table, "nearer-to-training")["value"] == pytest.approx(expected, abs=0.05)


def test_the_minimum_and_maximum_are_no_leak_but_the_four_highest_values_are():
    real = REALS["real-lone-extremes"]
    fresh, ratios = (
        FRESH.with_columns(ratio=pl.col("weight") / pl.col("base")),
        real["ratio"].sort(),
    )

    def carrying(values):
        synthetic = fresh.with_columns(ratio=pl.concat([values, fresh["ratio"][len(values) :]]))
        return found(audited(synthetic, "identifiers", real, None), "real-lone-extremes")

    assert not carrying(ratios[[0, -1] * 50])
    assert carrying(ratios.tail(4))


def trial(seed, interaction=0.0, curve=0.0):
    rng = np.random.default_rng(seed)
    arm, sex, dose = *rng.choice([-1, 1], (2, 3000)), rng.normal(size=3000)
    score = 0.3 * arm + interaction * arm * sex + curve * dose**2 + rng.normal(size=3000)
    return pl.DataFrame({"arm": arm, "sex": sex, "dose": dose, "score": 5 + score})


@pytest.mark.parametrize(
    ("shape", "columns"), [({"interaction": 0.25}, {"arm", "sex"}), ({"curve": 0.2}, {"dose"})]
)
def test_an_interaction_or_a_curve_that_is_lost_or_invented_fails(shape, columns):
    def findings(synthetic, real):
        table = audited(synthetic, "coefficients", real, None, target="score")
        return [(one["code"], one["severity"], {*one["columns"]}) for one in table["findings"]]

    plain, shaped, named = trial(1), trial(2, **shape), columns | {"score"}
    assert findings(plain, shaped) == [("lost-effect", "fail", named)]
    assert findings(shaped, plain) == [("invented-effect", "fail", named)]
    assert findings(trial(3, **shape), shaped) == []


@pytest.mark.parametrize(
    ("score", "words"),
    [
        (pl.col("score"), []),
        (pl.col("score") + 0.4, ["mean"]),
        ((pl.col("score") - 5) * 1.3 + 5, ["spread"]),
    ],
)
def test_a_numeric_target_must_keep_its_mean_and_its_spread(score, words):
    table = audited(trial(2).with_columns(score), "outcomes", trial(1), None, target="score")
    assert [one["text"].split()[1] for one in found(table, "changed-outcome")] == words


def test_a_model_that_is_no_better_than_chance_has_nothing_to_lose():
    def table(seed, slope):
        x, noise = np.random.default_rng(seed).normal(size=(2, 3000))
        return pl.DataFrame({"x": x > 0, "y": slope * np.sign(x) + noise > 0})

    def findings(slope):
        real, holdout = table(1, 0.3), table(2, slope)
        return audited(table(3, -0.3), "utility", real, holdout, target="y")["findings"]

    assert "worse-predictions" in [one["code"] for one in findings(0.3)]
    assert "worse-predictions" not in [one["code"] for one in findings(0.08)]


@pytest.mark.parametrize(("column", "value"), [("age", 999), ("weight", -70.0), ("bonus", -2.0)])
def test_three_absurd_values_are_a_finding_and_one_is_mentioned(column, value):
    (finding,) = audited(changed(FRESH, 3, **{column: value}), "wild")["findings"]
    assert (finding["columns"], finding["rows"]) == ([column], 3)
    table = audited(changed(FRESH, 1, **{column: value}), "wild")
    assert not table["findings"] and f"of {column} far outside" in table["summaries"]["validity"]


@pytest.mark.parametrize(("target", "is_ruled_out"), [(None, True), ("ward", False)])
def test_a_missing_class_of_five_people_is_a_doubt_only_in_a_named_target(target, is_ruled_out):
    ward = pl.Series("ward", np.resize(["north", "south"], REAL.height))
    real = changed(REAL.select("age", "height", ward), 5, ward=pl.lit("island"))
    table = audited(FRESH.select("age", "height", ward), "outcomes", real, None, target=target)
    bounds = table["checks"]["outcomes"]["bounds"]
    assert bounds and all(one["is_ruled_out"] for one in bounds) == is_ruled_out


def test_a_rule_that_real_rows_break_too_is_graded_by_its_rate():
    schema = {"rules": ["weight > 50"]}
    rules = audited(FRESH, "rules", schema=schema)
    assert rules["checks"]["rules"]["sheets"][0]["rows"] and not rules["findings"]
    (finding,) = audited(changed(FRESH, 300, weight=45.0), "rules", schema=schema)["findings"]
    assert finding["columns"] == ["weight"]


def test_one_row_breaks_a_declared_rule():
    (finding,) = audited(changed(FRESH, 1, age=3), "rules", schema={"rules": ["age >= 18"]})[
        "findings"
    ]
    assert finding["rows"] == 1


def test_other_tools_tables_of_adult(public_data):
    folder = public_data / "pairs" / "adult"
    names = ("flip10", "synthpop", "mostly", "ctgan", "tabddpm", "tvae", "gaussian_copula")
    paths = {name: folder / f"{name}.csv.gz" for name in names}
    audit = tabletwin.audit(folder / "real.csv.gz", paths, folder / "holdout.csv.gz", "income")
    tables = {table["name"]: table for table in audit.to_dict()["tables"]}
    verdicts = {name: table["verdicts"] for name, table in tables.items()}
    assert verdicts["flip10"]["privacy"] == "fail"
    assert verdicts["synthpop"]["privacy"] in ("warn", "fail")
    assert [verdicts[name]["privacy"] for name in names[2:]] == ["pass"] * 5
    assert verdicts["ctgan"]["validity"] == verdicts["ctgan"]["fidelity"] == "fail"
    assert {521, 4418} <= {finding["rows"] for finding in tables["ctgan"]["findings"]}
    assert verdicts["tabddpm"]["validity"] in ("warn", "fail")
    assert (
        verdicts["gaussian_copula"]["fidelity"] == verdicts["gaussian_copula"]["utility"] == "fail"
    )
    assert verdicts["mostly"]["utility"] == "pass"
    assert verdicts["mostly"]["fidelity"] in ("pass", "warn")
