"""Runs every `python` and `console` example of the README and the manual, page by page."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import chdir
from pathlib import Path

import pytest

from tabletwin.cli import run
from tabletwin.demo import hospital

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")
FIRST_COMMAND = "tabletwin synth patients.csv --target died --out twin"

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def first_twin(tmp_path_factory):
    """Several pages open with the same command, which is run once."""
    folder = tmp_path_factory.mktemp("first")
    hospital().write_csv(folder / "patients.csv")
    with chdir(folder):
        assert run(FIRST_COMMAND.split()[1:]) == 0
    return folder / "twin"


def run_console(block, request):
    for line in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.MULTILINE):
        program, *arguments = words = shlex.split(line, comments=True)
        if line == FIRST_COMMAND:
            shutil.copytree(request.getfixturevalue("first_twin"), "twin")
            continue
        if program == "tabletwin" and not {"|", ">", "&&", "||"} & set(words):
            status = run(arguments)
        else:
            status = subprocess.call(line, shell=True)
        assert status == 0, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_the_links_lead_somewhere(page):
    for name, anchor in LINK.findall(page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    linked = {name for name, _ in LINK.findall(PAGES[0].read_text(encoding="utf-8"))}
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= linked


@every_page
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    text = page.read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    hospital().write_csv("patients.csv")
    names = {"__name__": "example"}
    for language, block in EXAMPLE.findall(text):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        else:
            run_console(block, request)
