"""Tables that are sampled and read in chunks, with the limits lowered, and writing in chunks."""

import errno
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table
from tabletwin.tables.writing import write_kept, write_table

ROWS = 6000
FRAME = pl.DataFrame(
    {
        "id": np.arange(ROWS),
        "x": [None if n % 50 == 0 else n % 997 / 4 for n in range(ROWS)],
        "grade": np.arange(ROWS) % 3 + 1,
        "note": ["two\nlines, quoted", "plain"] * (ROWS // 2),
    }
)


@pytest.fixture
def sources(tmp_path):
    FRAME.write_csv(tmp_path / "in.csv")
    FRAME.write_parquet(tmp_path / "in.parquet", row_group_size=1000)
    return [tmp_path / "in.csv", tmp_path / "in.parquet", FRAME]


def test_chunks_cover_every_row(sources, request):
    whole = load_table(FRAME)
    assert whole.source is None
    request.getfixturevalue("small_limits")
    for source in sources:
        table = load_table(source)
        chunks = list(table.map(lambda chunk: chunk))
        assert len(chunks) > 4
        assert pl.concat(chunks).equals(whole.frame)
        assert (table.rows, table.frame.height, table.schema["x"].missing) == (ROWS, 500, 120)
        assert any("6,000" in note and "500" in note for note in table.notes)
    assert tabletwin.read(sources[0]).equals(FRAME)


def test_the_sample_is_uniform_and_depends_on_the_seed_alone(sources, small_limits):
    first, *others = (load_table(source, seed=3).frame for source in sources)
    assert all(first.equals(other) for other in others)
    assert not first.equals(load_table(FRAME, seed=4).frame)
    thirds = np.bincount(first["id"].cast(int).to_numpy() // 2000)
    assert (abs(thirds - 500 / 3) < 40).all()


def test_a_late_value_that_the_sample_lacks_is_not_lost(sources, small_limits):
    with sources[0].open("a") as file:
        file.write("6000,withheld,top,plain\n")
    table = load_table(sources[0])
    assert "top" not in table.frame["grade"]
    assert list(table.map(lambda chunk: chunk["grade"][-1]))[-1] == "top"
    assert table.unreadable == {"x": 1}
    assert any("'x'" in note for note in table.notes)
    with pytest.warns(UserWarning, match="'x'"):
        assert tabletwin.read(sources[0])["grade"][-1] == "top"
    with pytest.raises(InputError, match="'grade' mixes text"):
        write_kept(table, lambda chunk: np.ones(len(chunk), bool), sources[1])


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_writing_in_chunks(sources, small_limits, tmp_path, suffix):
    table, path = load_table(sources[0]), tmp_path / f"out{suffix}"
    write_table(table.map(lambda chunk: chunk), table.schema, table.origin, path)
    assert tabletwin.read(path).equals(FRAME)
    write_kept(table, lambda chunk: (chunk["grade"] == "2").to_numpy(), path)
    assert tabletwin.read(path).equals(FRAME.filter(grade=2))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, suffix):
    table, path = load_table(FRAME.head(50)), tmp_path / f"out{suffix}"
    path.write_text("earlier")

    def chunks():
        yield table.frame
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write_table(chunks(), table.schema, table.origin, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="this system has no SIGKILL")
def test_a_kill_leaves_the_earlier_file_whole(tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    script = (
        "import os, signal; from tabletwin.files import atomic\n"
        "with atomic('out.csv') as draft:\n"
        "    draft.write_text('half'); os.kill(os.getpid(), signal.SIGKILL)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_an_unknown_output_format_is_refused(written):
    with pytest.raises(InputError, match=r"must end in a format: \.csv"):
        written(load_table(FRAME.head(50)), ".docx")
