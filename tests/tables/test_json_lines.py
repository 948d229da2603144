import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabletwin
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table
from tabletwin.tables.formats import json_lines

ROWS = [
    {
        "city": ["Z\u00fcrich", "Nice", None][n % 3],
        "code": f"{n % 4}",
        "day": f"2024-03-{n % 28 + 1:02}",
        "n": n * n,
        "weight": n + 0.25,
        "smoker": n % 2 == 0,
    }
    for n in range(60)
]


def save(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("name", "content", "suffix"),
    [
        ("t.jsonl", save(ROWS), ".jsonl"),
        ("t.ndjson", "\ufeff" + save(ROWS).replace("\n", "\r\n\r\n"), ".ndjson"),
        ("part-0.json", save(ROWS).rstrip(), ".jsonl"),
        ("t.txt", save(ROWS).encode("utf-16"), ".jsonl"),
        ("t.jsonl.gz", gzip.compress(save(ROWS).encode()), ".jsonl.gz"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_rows_come_back_with_their_types(from_text, written, name, content, suffix):
    table = from_text(content, name=name)
    assert (table.origin.suffix, table.schema["day"].kind) == (suffix, "datetime")
    with (gzip.open if suffix.endswith(".gz") else open)(written(table, suffix), "rb") as file:
        assert repr(rows_of(file.read())) == repr(ROWS)


def test_the_last_line_may_bring_a_key_or_a_fraction(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK_CHARACTERS", 100)
    (tmp_path / "t.jsonl").write_text(save([*[{"a": 1}] * 200, {"b": "x", "a": 1.5}]))
    assert tabletwin.read(tmp_path / "t.jsonl").rows() == [*[(1, None)] * 200, (1.5, "x")]


def test_pythons_nan_is_missing_and_text_is_normalised(tmp_path):
    rows = [{"a": float("nan"), "b": '": NaN'}, {"a": 1.5, "b": " u\u0308"}, {"a": -1e999, "b": ""}]
    (tmp_path / "t.jsonl").write_text(save(rows).replace("\n", "\r"))
    assert tabletwin.read(tmp_path / "t.jsonl").rows() == [
        (None, '": NaN'),
        (1.5, "\u00fc"),
        (None, ""),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (save(ROWS)[:-9], "one whole JSON object"),
        (json.dumps(ROWS), "one whole JSON object"),
        (json.dumps(ROWS[0], indent=1), "one whole JSON object"),
        (save([{"a": [1]}]), "'a' holds lists"),
        ("\n", "no columns"),
    ],
    ids=lambda value: value[:8],
)
def test_other_json_is_refused_without_quoting_it(from_text, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        from_text(content, name="t.jsonl")
    assert "Nice" not in str(caught.value)


CELLS = st.sampled_from([1, 2.5, 2**70, "x", "", None, True, [1], {"a": 1}, float("nan")])


@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", "", "*"]), CELLS) | CELLS, max_size=5))
def test_any_lines_give_a_table_or_a_clean_error(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("any") / "any.jsonl"
    path.write_text(save(rows))
    try:
        assert load_table(path).rows == len(rows)
    except InputError as error:
        assert "any.jsonl" in str(error)


@pytest.mark.parametrize(
    "cells",
    [[1, 2**64], [-1, 2**130], [1, True], [1.5, "n/a", 7], [False, "x", None], [2**1100, 0.5]],
)
def test_long_integers_and_mixed_types_come_back_as_they_were(from_text, written, cells):
    rows = [{"a": cell, "b": "1"} for cell in cells * 9]
    table = from_text(save(rows), name="t.jsonl", schema={"columns": {"a": {"kind": "category"}}})
    assert repr(rows_of(written(table, ".jsonl").read_text())) == repr(rows)
