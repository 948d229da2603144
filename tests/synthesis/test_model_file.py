import json
import zipfile

import numpy as np
import pytest

import tabletwin
from tabletwin import InputError
from tabletwin.demo import hospital
from tabletwin.synthesis import model_file as archive


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.twin"
    tabletwin.fit(hospital(400)).save(path)
    return path


def opens_or_is_refused(path):
    try:
        tabletwin.load(path).sample(5, seed=0)
    except InputError as error:
        assert "\n" not in str(error)
        return False
    return True


def test_the_archive_holds_only_json_arrays_and_text(saved):
    assert zipfile.ZipFile(saved).namelist() == ["model.json", "arrays.safetensors", "sha256.txt"]


def test_the_same_table_and_seed_give_the_same_bytes(saved, tmp_path):
    tabletwin.fit(hospital(400)).save(tmp_path / "again.twin")
    assert (tmp_path / "again.twin").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_file_cut_short_is_refused(saved, tmp_path, share):
    whole = saved.read_bytes()
    (tmp_path / "cut.twin").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"cut\.twin: .*cut short"):
        tabletwin.load(tmp_path / "cut.twin")


def rezipped(saved, path, change):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | change) if name == "model.json" else content
            )
    return path


@pytest.mark.parametrize(
    ("change", "message"), [({"rows": 7}, "altered"), ({"format": 99}, "newer")]
)
def test_an_edited_or_newer_file_is_refused(saved, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        tabletwin.load(rezipped(saved, tmp_path / "edited.twin", change))


def test_an_archive_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        tabletwin.load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.twin: there is no such"):
        tabletwin.load(tmp_path / "nothing.twin")


def places(data):
    for key, value in enumerate(data) if isinstance(data, list) else data.items():
        yield data, key
        if isinstance(value, list | dict):
            yield from places(value)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_fuzzed_contents_with_a_right_checksum_give_only_clean_errors(saved, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "fuzzed.twin"
    oddities = [None, -1, 0, 10**30, 1e300, "", "x", [], {}, [[]], True]
    changes = [
        lambda a: a[: len(a) // 2],
        lambda a: a.astype(np.int8),
        lambda a: a.ravel(),
        lambda a: a * 0,
        lambda a: a[::-1],
        lambda a: rng.integers(256, size=a.shape).astype(a.dtype),
        lambda a: rng.integers(-(2**40), 2**40, size=a.shape).astype(a.dtype),
        lambda a: np.full(a.shape, np.nan),
    ]
    outcomes = []
    for trial in range(100):
        description, arrays = archive.read_archive(saved)
        if trial % 2:
            found = list(places(description))
            holder, key = found[rng.integers(len(found))]
            holder[key] = oddities[rng.integers(len(oddities))]
        else:
            name = rng.choice(sorted(name for name, array in arrays.items() if array.size))
            arrays[name] = changes[rng.integers(len(changes))](arrays[name])
        archive.write_archive(path, description, arrays)
        outcomes.append(opens_or_is_refused(path))
    assert 0 < sum(outcomes) < len(outcomes)
