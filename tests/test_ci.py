"""In CI, a test that skips for a missing program or extra fails."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SKIPPING_MODULE = "import pytest\npytest.importorskip('an_extra_that_is_absent')\n"
SKIPPING_TESTS = """
import pytest

@pytest.fixture
def browser():
    pytest.skip("Chromium is not on PATH")

def test_in_a_fixture(browser): ...

@pytest.mark.skipif(True, reason="Spark needs Java")
def test_by_a_mark(): ...

def test_in_the_body():
    pytest.importorskip("an_extra_that_is_absent")

def test_without_the_public_data(public_data): ...

@pytest.mark.xfail
def test_expected_to_fail():
    assert False
"""


@pytest.mark.parametrize(
    ("ci", "status", "summary"),
    [("", 0, "5 skipped, 1 xfailed"), ("true", 1, "1 failed, 1 skipped, 1 xfailed, 3 errors")],
)
def test_only_unavoidable_skips_pass_in_ci(ci, status, summary, tmp_path):
    folder = tmp_path / "clone" / "tests"
    folder.mkdir(parents=True)
    shutil.copy(TESTS / "conftest.py", folder)
    (folder / "test_module.py").write_text(SKIPPING_MODULE)
    (folder / "test_tests.py").write_text(SKIPPING_TESTS)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"],
        cwd=folder,
        env=os.environ | {"CI": ci},
        capture_output=True,
        text=True,
    )
    assert run.stdout.splitlines()[-1].startswith(summary), run.stdout
    assert run.returncode == status


def test_the_ci_script_sets_the_variable():
    script = (TESTS.parent / ".ci" / "run").read_text()
    assert re.search(r"^export CI=\w", script, re.MULTILINE)
