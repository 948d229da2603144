import pytest

from tabletwin.cli import run
from tabletwin.privacy.intake import load_table
from tabletwin.tables import raw_table
from tabletwin.tables.formats import delimited
from tabletwin.tables.options import ReadOptions
from tabletwin.tables.writing import write_table


@pytest.fixture
def from_text(tmp_path):
    """Save text or bytes as a file, and load it."""

    def load(content, name="table.csv", schema=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(path, schema=schema, options=ReadOptions(**options))

    return load


@pytest.fixture
def written(tmp_path):
    """Write a table's canonical rows, and return the file."""

    def write(table, suffix=".csv"):
        path = tmp_path / f"written{suffix}"
        write_table([table.frame], table.schema, table.origin, path)
        return path

    return write


@pytest.fixture
def small_limits(monkeypatch):
    """Make 2,000 rows a large table."""
    monkeypatch.setattr(raw_table, "WHOLE_ROWS", 2000)
    monkeypatch.setattr(raw_table, "SAMPLE_ROWS", 500)
    monkeypatch.setattr(raw_table, "CHUNK_ROWS", 700)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2**14)


@pytest.fixture(params=["synth", "fit and sample"])
def twin_of(request, tmp_path):
    """Make a file's twin on the command line, in the file's own format."""

    def make(real):
        out, model = tmp_path / "out", tmp_path / "model.twin"
        twin = out / f"synthetic{real.suffix}"
        commands = [["synth", real, "--out", out, "--seed", 0]]
        if request.param != "synth":
            fit = ["fit", real, "--out", model, "--seed", 0]
            commands = [fit, ["sample", model, "--out", twin, "--seed", 0]]
        assert [run(list(map(str, command))) for command in commands] == [0] * len(commands)
        return twin

    return make
