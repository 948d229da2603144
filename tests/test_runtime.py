"""Awkward machines: a read-only install, no OpenMP, and forked workers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tabletwin
from tabletwin.cli import run
from tabletwin.demo import hospital

FORKING = """
import multiprocessing
import tabletwin

def sample(_):
    return model.sample(5, seed=0)

def fit(_):
    return tabletwin.fit("real.csv", "copula")

def others(_):
    ranked = tabletwin.rank("real.csv", "died", lambda x, y: float(x.max() > 50), select=1)
    return ranked.selected, tabletwin.read("real.csv").shape

def in_a_fork(work):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(work, [0]).get(150)[0]

print(in_a_fork(fit).generator)
model = tabletwin.fit("real.csv", "copula")
rows = model.sample(5, seed=0)
print(in_a_fork(fit).sample(5, seed=0).equals(rows), in_a_fork(sample).equals(rows))
print(in_a_fork(others) == others(0))
"""


def python(script, folder, **variables):
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Root may write anywhere, except below a file.
    install, home = tmp_path / "tabletwin", tmp_path / "home"
    shutil.copytree(
        Path(tabletwin.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    home.touch()
    hospital(200).select("age", "height_cm", "died").write_csv(tmp_path / "real.csv")
    script = (
        "import tabletwin, tabletwin.synthesis.generators.trees.generator\n"
        "print(tabletwin.__file__)\n"
        "print(len(tabletwin.rank('real.csv', 'died', 'decision-tree').selected))"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    assert python(script, tmp_path, **nowhere) == [str(install / "__init__.py"), "2"]


@pytest.mark.parametrize(
    "complaint",
    ["libgomp.so.1: cannot open shared object file", "Library not loaded: @rpath/libomp.dylib"],
)
def test_a_missing_openmp_library_is_one_line(tmp_path, monkeypatch, capsys, complaint):
    (tmp_path / "lightgbm.py").write_text(f"raise OSError({complaint!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    hospital(200).write_csv(tmp_path / "real.csv")
    assert run(["rank", str(tmp_path / "real.csv"), "--target", "died"]) == 2
    [line] = [line for line in capsys.readouterr().err.splitlines() if "OpenMP" in line]
    assert line.startswith("error: ")
    assert "brew install libomp" in line


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_worker_fits_and_samples_as_its_parent_does(tmp_path):
    hospital(200).select("age", "ward", "died").write_csv(tmp_path / "real.csv")
    before_polars_ran, after, others = python(FORKING, tmp_path)
    assert (before_polars_ran, after) == ("copula", "True True")
    assert others == "True"
