"""The audit of what values are made of, for tables that any tool may have written."""

import numpy as np
import polars as pl
import pytest
import value_tables as tables
from auditing.audit_tables import audited, found

ROWS = 1000


def findings(real, synthetic):
    return audited(synthetic, "rules,parts", real, None, entity="none")


def samples(table, *sizes):
    rng = np.random.default_rng(0)
    return [table(rng, rows) for rows in sizes or (ROWS, ROWS)]


@pytest.mark.parametrize(("table", "spoil", "words"), tables.FAULTS)
def test_an_impossible_value_fails_validity(table, spoil, words):
    real, fresh = samples(table)
    broken = found(findings(real, spoil(fresh, np.random.default_rng(1))), "broken-rule")
    assert any(words in one["text"] and one["severity"] == "fail" for one in broken), broken


@pytest.mark.parametrize("sizes", [(150, 3000), (ROWS, ROWS)])
@pytest.mark.parametrize("table", tables.TABLES)
def test_fresh_rows_have_no_finding(table, sizes):
    assert not findings(*samples(table, *sizes))["findings"]


def test_weekends_as_busy_as_weekdays_are_named():
    rng = np.random.default_rng(0)
    days = tables.MONDAY + rng.integers(1000, size=(2, 2 * ROWS))
    is_kept = np.is_busday(days[0]) | (rng.random(2 * ROWS) < 0.3)
    real, even = pl.DataFrame({"day": days[0][is_kept]}), pl.DataFrame({"day": days[1]})
    (finding,) = findings(real, even)["findings"]
    assert finding["code"] == "changed-part" and "weekday of day" in finding["text"]


def test_a_lost_word_and_a_swapped_marker_are_named():
    real, fresh = samples(tables.worded)
    (lost,) = findings(real, fresh.filter(pl.col("a") != "clotted"))["findings"]
    assert "No row has a = clotted" in lost["text"]
    swapped = findings(real, fresh.with_columns(pl.col("a").replace(">100", "<5")))
    assert any(
        "code or word of a" in one["text"] or ">100" in one["text"] for one in swapped["findings"]
    )
