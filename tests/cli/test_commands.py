"""Each command does its job, end to end."""

import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from made_up_results import AREAS, HOSTILE, audit

from tabletwin import __version__
from tabletwin.api.audit_result import Gate, objections
from tabletwin.synthesis.generators.registry import GENERATORS


def test_synth_writes_three_files_and_prints_four_verdicts(tabletwin):
    outcome = tabletwin("synth real.csv --target died --rows 500 --out made")
    assert outcome.status == 0
    names = {"synthetic.csv", "datasheet.html", "report.html", "audit.json"}
    assert {path.name for path in Path("made").iterdir()} == names
    assert all(name in outcome.out for name in names)
    made = pl.read_csv("made/synthetic.csv")
    assert (made.height, made.schema) == (500, pl.read_csv("real.csv").schema)
    verdicts = json.loads(Path("made/audit.json").read_text())["tables"][0]["verdicts"]
    for area in AREAS:
        assert re.search(f"{area} +{verdicts[area]}", outcome.out, re.IGNORECASE)


def test_a_seed_repeats_a_sample_and_no_seed_does_not(tabletwin, model):
    for name, seed in {"a": "--seed 1", "b": "--seed 1", "c": "", "d": ""}.items():
        assert tabletwin(f"sample --rows 50 --out {name}.csv {seed}", model).status == 0
    a, b, c, d = (Path(f"{name}.csv").read_text() for name in "abcd")
    assert a == b
    assert len({a, c, d}) == 3


def test_sample_takes_conditions_and_balances_a_column(tabletwin, model):
    tabletwin("sample --rows 200 --where ward=General --balance smoker --out some.parquet", model)
    rows = pl.read_parquet("some.parquet")
    assert rows["ward"].unique().to_list() == ["General"]
    assert rows["smoker"].value_counts()["count"].to_list() == [100, 100]


def test_json_on_standard_output_stands_alone(tabletwin):
    for command, key in [
        ("audit real.csv fresh.csv --only columns --out report.html", "tables"),
        ("rank real.csv --target died --by mutual-information", "features"),
        ("schema real.csv", "columns"),
    ]:
        outcome = tabletwin(f"{command} --json -")
        data = json.loads(outcome.out)
        assert (outcome.status, data["format"]) == (0, 1)
        assert data[key]
        assert outcome.err
    assert not Path("-").exists()


def test_the_gate_passes_fresh_rows_and_stops_a_copy(tabletwin):
    gate = "--holdout holdout.csv --target died --fail-on"
    assert tabletwin(f"audit real.csv fresh.csv {gate} fail").status == 0
    # 600 rows are too few to rule out partial copies, even where other checks are left out.
    assert tabletwin(f"audit real.csv fresh.csv {gate} warn --only partial").status == 1
    assert tabletwin(f"audit real.csv fresh.csv {gate} warn --only rules").status == 0
    outcome = tabletwin(f"audit real.csv real.csv {gate} fail --json audit.json")
    assert outcome.status == 1
    assert "privacy is 'fail'" in outcome.err
    assert Path("audit.json").exists()


@pytest.mark.parametrize(
    ("verdict", "status", "is_left_out", "tripped"),
    [
        ("pass", "done", False, set()),
        ("warn", "done", False, {Gate.WARN}),
        ("fail", "done", True, {Gate.WARN, Gate.FAIL}),
        ("unknown", "skipped", False, {Gate.WARN}),
        ("unknown", "skipped", True, set()),
        ("unknown", "not applicable", False, {Gate.WARN}),
        ("unknown", "broke", False, {Gate.WARN, Gate.FAIL}),
    ],
)
def test_not_checked_is_not_passed_by_the_gate(verdict, status, is_left_out, tripped):
    data = audit()
    data["tables"][0]["verdicts"] = dict.fromkeys(AREAS, "pass") | {"privacy": verdict}
    data["tables"][0]["checks"]["attacks"] |= {"status": status, "areas": ["privacy"]}
    asked = {"columns"} if is_left_out else {"columns", "attacks"}
    assert {gate for gate in Gate if any(objections(data, gate, asked))} == tripped


def test_clean_drops_impossible_rows(tabletwin):
    fresh = pl.read_csv("fresh.csv")
    moved = fresh.filter(ward="General").head(20).with_columns(building=pl.lit("North"))
    pl.concat([fresh, moved]).write_csv("faulty.csv")
    assert tabletwin("clean real.csv faulty.csv --out kept.csv").status == 0
    kept = pl.read_csv("kept.csv")
    assert kept.filter(ward="General", building="North").is_empty()
    assert kept.height > 550


def test_rank_selects_and_reports(tabletwin):
    outcome = tabletwin("rank real.csv --target building --select 1 --out ranking.html")
    assert re.search(r"\b1 +ward .* yes", outcome.out)
    assert outcome.out.count(" yes") == 1
    assert "How many features are enough" in Path("ranking.html").read_text(encoding="utf-8")


def test_an_edited_schema_file_changes_the_reading(tabletwin):
    assert re.search(r"age +number", tabletwin("schema real.csv --json schema.json").out)
    schema = json.loads(Path("schema.json").read_text())
    schema["columns"][0]["kind"] = "category"
    Path("schema.json").write_text(json.dumps(schema))
    assert re.search(r"age +category", tabletwin("schema real.csv --schema schema.json").out)


def test_reading_options_reach_the_reader(tabletwin):
    Path("odd.txt").write_text("größe!ort\n" + "1!Köln\n2!Bonn\n" * 20, encoding="cp850")
    outcome = tabletwin("schema odd.txt --encoding cp850 --separator ! --json -")
    assert [column["name"] for column in json.loads(outcome.out)["columns"]] == ["größe", "ort"]


def test_hostile_names_and_labels_stay_text_from_file_to_report(tabletwin):
    for name, share in (("real", "General"), ("fresh", "Cardiology")):
        table = pl.read_csv(f"{name}.csv").with_columns(pl.col("ward").replace(share, HOSTILE))
        table.rename({"ward": HOSTILE}).write_csv(f"[red]{name}\x1b.csv")
    outcome = tabletwin("audit --out [red].html", "[red]real\x1b.csv", "[red]fresh\x1b.csv")
    assert outcome.status == 0
    assert "[red]fresh\\x1b.csv" in outcome.out
    assert "[red].html" in outcome.out
    page = Path("[red].html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert not re.search("[\x1b\x07\u202e]", outcome.out + outcome.err + page)


def test_help_names_every_generator(tabletwin):
    assert set(GENERATORS) <= set(re.findall(r"[\w-]+", tabletwin("fit --help").out))


def test_help_and_version_load_no_heavy_library():
    script = (
        "import sys, tabletwin.cli as cli; cli.run(['--help']); cli.run(['--version']);"
        "print({'numpy', 'polars', 'rich', 'jinja2'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines[-2:] == [f"tabletwin {__version__}", "set()"]
