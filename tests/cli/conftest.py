from dataclasses import dataclass

import pytest

from tabletwin.cli import run
from tabletwin.demo import hospital

COLUMNS = ["age", "smoker", "ward", "building", "lactate", "died"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def refusal(self):
        """Return the one line of a refused command."""
        lines = [line for line in self.err.splitlines() if not is_progress(line)]
        assert (self.status, self.out, len(lines)) == (2, "", 1), self.err
        assert lines[0].startswith("error: ")
        return lines[0]


def is_progress(line):
    return not line.startswith("error") and line.endswith(("...", " left"))


@pytest.fixture
def tabletwin(capsys):
    """Run a command line in this process. Text is split at spaces; other arguments are not."""

    def invoke(words, *arguments):
        status = run([*words.split(), *map(str, arguments)])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder with three independent samples of the simulated hospital."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["real", "holdout", "fresh"]):
        hospital(600, seed).select(COLUMNS).write_csv(f"{name}.csv")
    return tmp_path


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    place = tmp_path_factory.mktemp("model")
    hospital(600).select(COLUMNS).write_csv(place / "real.csv")
    assert run(["fit", str(place / "real.csv"), "--out", str(place / "model.twin")]) == 0
    return place / "model.twin"
