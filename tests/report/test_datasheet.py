"""The data sheet and the record, against the files that they describe."""

import hashlib
import html
import json
import re

import polars as pl
import pytest
from rich.console import Console

import tabletwin
from tabletwin.demo import hospital
from tabletwin.report.html import datasheet_page
from tabletwin.report.terminal import audit_view

GUARANTEE = {"epsilon": 1, "summary": ["Epsilon is 1."], "public": [], "spending": []}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twin")
    columns = "name", "age", "ward", "building", "lactate", "died"
    hospital(500).select(*columns, site=pl.lit("A")).write_csv(folder / "real.csv")
    twin = tabletwin.synth(
        folder / "real.csv", generator="copula", rows=2000, target="died", seed=7
    )
    twin.save(folder)
    return twin, folder


def words(page):
    body = page[page.index("<body>") :].split("<script")[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", "", body)).split())


def read(folder, name):
    return words((folder / name).read_text(encoding="utf-8"))


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_both_pages_name_the_twin_by_its_hash_and_only_the_report_the_real_file(saved):
    _, folder = saved
    for name in ("datasheet.html", "report.html"):
        text = read(folder, name)
        assert digest(folder / "synthetic.csv") in text
        assert re.search(r"Made\d{4}-\d\d-\d\d, by tabletwin .* Seed7 Generatorcopula Target", text)
        assert "ward fixes building" in text
    assert digest(folder / "real.csv") in read(folder, "report.html")
    sheet = (folder / "datasheet.html").read_text(encoding="utf-8")
    assert digest(folder / "real.csv") not in sheet and "<script" not in sheet


@pytest.mark.parametrize("screen", ["phone"])
def test_a_phone_shows_column_names_whole(saved, opened):
    page = opened((saved[1] / "datasheet.html").read_text(encoding="utf-8"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    lines = "cell => { const text = new Range(); text.selectNodeContents(cell); "
    lines += "return text.getClientRects().length }"
    assert {one.evaluate(lines) for one in page.locator(".lists-columns tbody th").all()} == {1}


def test_the_terminal_the_pages_the_json_and_python_say_the_same(saved):
    twin, folder = saved
    stored, console = json.loads((folder / "audit.json").read_text()), Console(width=1000)
    with console.capture() as drawn:
        console.print(audit_view(stored))
    sentence = twin.audit.decision["text"]
    assert stored == twin.audit.to_dict() and stored["decision"]["text"] == sentence
    assert drawn.get().strip().startswith(sentence)
    assert sentence in read(folder, "report.html") and sentence in read(folder, "datasheet.html")


def test_it_says_what_was_done_to_each_column(saved):
    twin, _ = saved
    (file,) = twin.audit.to_dict()["record"]["files"]
    done = {column["name"]: column["treatment"] for column in file["columns"]}
    assert list(done) == twin.data.columns
    firsts = [done[name].split()[0] for name in ("name", "ward", "building", "site")]
    assert firsts == ["Replaced", "Drawn", "Rebuilt", "Learned"]
    low, high = map(float, re.findall(r"\d+", done["age"]))
    assert low <= twin.data["age"].min() < twin.data["age"].max() <= high


def test_a_longer_twin_is_told_to_widen_its_intervals(saved):
    assert "multiply standard errors by 2." in read(saved[1], "datasheet.html")


@pytest.mark.parametrize("utility", ["pass", "fail"])
def test_the_advice_on_analysis_follows_the_verdicts(saved, utility):
    data = saved[0].audit.to_dict()
    data["tables"][0]["verdicts"] |= {"validity": "pass", "fidelity": "warn", "utility": utility}
    text = words(datasheet_page(data))
    assert (
        ("Draw no conclusions" in text)
        == (utility == "fail")
        != ("as you would the real table. It" in text)
    )
    assert "cluster standard errors" not in text and "analysis above" not in text


def test_a_twin_that_learned_from_every_row_is_not_said_to_have_held_any_out(saved):
    header = read(saved[1], "report.html").split("Does it keep")[0]
    assert "Learned fromall 500 rows" in header and "trial twin" in header
    assert "Held out" not in header


def test_with_a_guarantee_it_holds_nothing_of_the_audit(saved):
    data = saved[0].audit.to_dict() | {"guarantee": GUARANTEE}
    bare = {"record": data["record"] | {"real_files": {}, "real_rows": 0}, "guarantee": GUARANTEE}
    assert datasheet_page(data) == datasheet_page(bare)
    assert "Epsilon is 1." in datasheet_page(bare)
