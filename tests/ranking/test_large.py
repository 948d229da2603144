import pickle

import numpy as np
import polars as pl
import pytest
from ranking.rank_tables import categories, scores, with_missing

import tabletwin
from tabletwin.privacy.intake import load_table
from tabletwin.ranking.contingency_tables import count, count_every_row
from tabletwin.ranking.preparation import build_problem
from tabletwin.tables import raw_table

ROWS = 6000


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    ward, dose = rng.integers(5, size=ROWS), rng.normal(size=ROWS)
    y = with_missing(dose + ward + rng.normal(size=ROWS) > 2, 0.1, rng)
    return pl.DataFrame({"ward": categories(ward), "dose": with_missing(dose, 0.1, rng), "y": y})


@pytest.fixture
def large_file(frame, tmp_path, monkeypatch):
    for limit in "WHOLE_ROWS", "SAMPLE_ROWS", "CHUNK_ROWS":
        monkeypatch.setattr(raw_table, limit, 1000)
    frame.write_parquet(tmp_path / "large.parquet")
    return tmp_path / "large.parquet"


def test_counts_cover_every_row_and_other_measures_say_their_sample(frame, large_file):
    data = tabletwin.rank(large_file, "y", ["chi-square", "pearson"]).to_dict()
    used = data["rows_by_measure"]
    assert (data["rows"], used["chi-square"]) == (ROWS, frame["y"].count())
    assert 850 < used["pearson"] < 950
    assert f"Rows in seeded samples: {used['pearson']} for pearson." in data["notes"]


def test_counts_over_chunks_equal_those_of_the_whole(frame, large_file):
    prepared = build_problem(table := load_table(large_file), "y", 0)
    joint = count_every_row(table, prepared)[1]
    expected = frame.drop_nulls("y").group_by("ward", "y").len()["len"]
    assert sorted(joint[joint > 0]) == sorted(expected)
    assert count(prepared.problem)[1].sum() < 1000


def test_the_work_on_a_chunk_survives_pickling(large_file, monkeypatch):
    table = load_table(large_file)
    expected, plain_map = scores(table, "theils-u"), type(table).map
    monkeypatch.setattr(
        type(table), "map", lambda self, work: plain_map(self, pickle.loads(pickle.dumps(work)))
    )
    assert scores(table, "theils-u") == expected


def test_a_sample_keeps_a_rare_class(frame):
    rare = frame.with_columns(y=pl.int_range(ROWS) % 300 == 0)
    sample = build_problem(load_table(rare), "y", 0).problem.at_most(600)
    assert np.bincount(sample.target.values).tolist() == [580, 20]


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, np.asarray])
def test_the_transformer_samples_a_large_table_together_with_its_target(frame, large_file, convert):
    features = frame.select("dose", noise=pl.col("dose").shuffle(0))
    selector = tabletwin.RankingSelector("pearson", 1).fit(convert(features), frame["y"])
    assert selector.scores_[0] > 0.3 > 0.1 > selector.scores_[1]
