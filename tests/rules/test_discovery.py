import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from rules.rule_tables import START, encoded, noise, with_missing

from tabletwin import demo
from tabletwin.privacy.intake import load_table
from tabletwin.privacy.numbers import RealNumbers
from tabletwin.rules.allowed import levels, phases
from tabletwin.rules.allowed.base import in_each_column
from tabletwin.rules.discovery import discover
from tabletwin.tables.encoded import encode

ROWS = 2000


def texts(rng, rows=ROWS, **columns):
    """The rules among planted columns, which stand beside columns of noise."""
    found = discover(encoded(**noise(rows, rng), **columns))
    assert all(set(rule.columns) <= set(columns) for rule in found)
    return {rule.text for rule in found}


@pytest.mark.parametrize("rows", [300, 4000])
def test_the_hospital_has_its_planted_rules_and_no_other(rows):
    rules = discover(encoded(demo.hospital(rows)), pairings=True)
    assert {rule.text for rule in rules} == {
        "ward fixes building",
        "total_cost = room_cost + surgery_cost",
        "discharged is never before admitted",
        "packs_per_day is missing whenever smoker is false",
        "packs_per_day is present whenever smoker is true",
    }
    assert all(rule.exact for rule in rules)
    assert pickle.loads(pickle.dumps(rules)) == rules


@pytest.mark.parametrize(("times", "is_found"), [(1, False), (4, True)])
def test_favourite_digits_must_be_more_than_luck_among_many_columns(times, is_found):
    # One column in a few hundred has 27 of its 31 last digits among five.
    digits = [*np.resize([1, 4, 6, 7, 9], 27 * times), 0, 2, 3, 8]
    table = encoded(x=1000.0 + 30 * np.arange(len(digits)) + digits)
    assert bool(list(in_each_column([phases.search], table))) == is_found


@pytest.mark.parametrize("rows", [12, 40, 300, 3000])
def test_independent_columns_have_no_rules(rows):
    for seed in range(5):
        assert discover(encoded(**noise(rows, np.random.default_rng(seed))), pairings=True) == ()


def test_strongly_correlated_columns_have_no_rules(rng):
    base = rng.normal(100, 15, ROWS)
    columns = {f"x{n}": (base + rng.normal(0, 0.3, ROWS)).round(2) for n in range(4)}
    is_missing = rng.random(ROWS) < 1 / (1 + np.exp((100 - base) / 6))
    assert not texts(rng, **columns, y=np.where(is_missing, np.nan, rng.random(ROWS)))


def test_a_chain_of_lookups_is_given_without_its_shortcut(rng):
    city = rng.integers(40, size=ROWS)
    names = {"city": city, "state": city // 4, "country": city // 16}
    found = texts(rng, **{key: [f"{key} {n}" for n in codes] for key, codes in names.items()})
    assert found == {"city fixes state", "state fixes country"}


def test_bands_are_cut_at_the_round_numbers(rng):
    index = rng.normal(26, 5, ROWS).round(3)
    group = np.array(["thin", "normal", "heavy"])[np.digitize(index, [18.5, 25])]
    (rule,) = discover(encoded(index=with_missing(index, 0.1, rng), group=group))
    assert (rule.tag, rule.cuts) == ("bands", (18.5, 25.0))


def test_parts_of_a_date(rng):
    day = pl.Series(START + rng.integers(900, size=ROWS))
    found = texts(rng, day=day, name_of_day=day.dt.strftime("%a"), quarter=day.dt.quarter())
    assert found == {"the weekday of day fixes name_of_day", "the month of day fixes quarter"}


def test_one_persons_repeated_rows_make_no_lookup(rng):
    person = np.repeat(np.arange(40), 20)
    table = encoded(height=rng.normal(170, 9, 40).round(2)[person], pay=rng.random(40)[person])
    assert discover(replace(table, owners=np.arange(len(table))))
    assert not discover(replace(table, owners=person))


def test_ordered_columns_are_chained_and_disjoint_ranges_say_nothing(rng):
    low = rng.normal(10, 8, ROWS).round(1)
    middle = low + rng.exponential(3, ROWS).round(1)
    high = middle + rng.exponential(3, ROWS).round(1)
    found = texts(rng, a=low, b=middle, c=high, far=(high + rng.normal(900, 3, ROWS)).round(1))
    assert found == {"b is never less than a", "c is never less than b"}


def test_a_rule_that_real_rows_sometimes_break_is_not_exact(rng):
    start = START + rng.integers(700, size=ROWS)
    days = np.where(np.arange(ROWS) < 30, -5, rng.integers(20, size=ROWS))
    table = encoded(start=start, end=start + days)
    (rule,) = discover(table)
    assert (rule.text, rule.exact) == ("end is never before start", False)
    assert np.flatnonzero(rule.broken(table)).tolist() == list(range(30))


def parts(rng, count, rows=ROWS):
    return {f"p{n}": rng.lognormal(n % 4, 1, rows).round(2) for n in range(count)}


@pytest.mark.parametrize("count", [2, 7, 12])
def test_a_total_and_its_parts(rng, count):
    columns = parts(rng, count)
    found = texts(rng, **columns, total=sum(columns.values()).round(2))
    assert found == {f"total = {' + '.join(columns)}"}


def test_a_sum_despite_missing_values_outliers_and_a_rare_part(rng):
    columns = parts(rng, 3) | {"fine": (rng.random(ROWS) < 0.02) * rng.integers(5, 50, ROWS)}
    total = sum(columns.values()).round(2) * np.where(rng.random(ROWS) < 0.015, 1000, 1)
    columns = {name: with_missing(values, 0.1, rng) for name, values in columns.items()}
    rules = discover(encoded(**noise(ROWS, rng), **columns, total=total.round(2)))
    (rule,) = [rule for rule in rules if rule.tag == "identity"]
    assert (rule.text, rule.exact) == ("total = p0 + p1 + p2 + fine", False)


def test_identities_within_rounding(rng):
    celsius, start = rng.normal(15, 9, ROWS), START + rng.integers(700, size=ROWS)
    weight, height = rng.normal(75, 12, ROWS).round(1), rng.normal(170, 9, ROWS).round(1)
    price, items = rng.lognormal(3, 1, ROWS).round(2), rng.integers(1, 6, ROWS)
    shares, days = rng.dirichlet([1, 2, 3], ROWS).round(4).T, rng.integers(30, size=ROWS)
    columns = {
        "celsius": celsius.round(1),
        "fahrenheit": (celsius * 1.8 + 32).round(1),
        "start": start,
        "days": days,
        "end": start + days,
        "weight": weight,
        "height": height,
        "bmi": (weight / (height / 100) ** 2).round(1),
        "price": price,
        "items": items,
        "bill": (price * items).round(2),
    }
    assert texts(rng, **columns, x=shares[0], y=shares[1], z=shares[2]) == {
        "fahrenheit = 1.8 * celsius + 32",
        "end = start + days (in days)",
        "weight = 0.0001 * height^2 * bmi",
        "bill = price * items",
        "x + y + z = 1",
    }


def test_an_exact_sum_of_counts_is_broken_by_one(rng):
    a, b = rng.integers(500, size=(2, ROWS))
    table = encoded(a=a, b=b, total=a + b)
    (rule,) = discover(table)
    table["total"][:7] += 1
    table["a"][7] = np.nan
    assert np.flatnonzero(rule.broken(table)).tolist() == list(range(7))


def test_one_hot_groups(rng):
    colour, size = rng.integers(3, size=ROWS), rng.integers(4, size=ROWS)
    colours = {name: colour == code for code, name in enumerate(["red", "green", "blue"])}
    sizes = {f"size_{code}": (size == code).astype(int) for code in range(3)}
    assert texts(rng, **colours, **sizes) == {
        "exactly one of red, green and blue is set",
        "at most one of size_0, size_1 and size_2 is set",
    }


def test_skip_patterns(rng):
    age, sex = rng.uniform(0, 90, ROWS).round(1), rng.choice(["f", "m"], ROWS)
    job = np.where(age < 16, np.nan, rng.normal(size=ROWS))
    births = with_missing(
        np.where((sex == "m") | np.isnan(job), np.nan, rng.random(ROWS)), 0.2, rng
    )
    assert texts(rng, age=age, sex=sex, job=job, births=births) == {
        "job is missing whenever age is below 16",
        "job is present whenever age is at least 16",
        "births is missing whenever sex is m",
        "births is missing whenever job is missing",
    }


def test_a_threshold_survives_a_stray_row(rng):
    age = rng.integers(90, size=8000)
    pay = with_missing(np.where(age < 30, np.nan, rng.random(8000)), 0.3, rng)
    pay[np.argmax(age == 3)] = 0.5
    (rule,) = discover(encoded(age=age, pay=pay))
    assert rule.text == "pay is missing whenever age is below 30"


def test_rare_categories_and_missing_values_break_no_lookup(rng):
    ward = rng.choice(["a", "b", "c", "d"], ROWS)
    table = encoded(ward=ward, site=np.where(ward < "c", "north", "south"))
    (rule,) = discover(table)
    rows = pl.DataFrame(
        {"ward": ["a", "a", "a", "new", None], "site": ["south", None, "new", "south", "south"]}
    )
    assert rule.broken(encode(rows, table.features)).tolist() == [True] + [False] * 4


@pytest.mark.parametrize("name", ["nhanes", "taxis", "abalone"])
@pytest.mark.parametrize("rows", [300, 2000])
def test_fresh_real_rows_keep_the_rules(public_data, name, rows):
    whole = encoded(load_table(public_data / "tables" / f"{name}.csv.gz"))
    order = np.random.default_rng(1).permutation(len(whole))
    seen, fresh = whole.take(order[:rows]), whole.take(order[rows : 2 * rows])
    rules = discover(seen)
    assert rules
    excess = [int(rule.broken(fresh).sum()) - 2 * int(rule.broken(seen).sum()) for rule in rules]
    assert np.mean(excess) < 1.5
    assert max(excess) <= 10


@pytest.mark.parametrize("rows", [17_000, 17_500, 18_000])
def test_a_count_whose_values_repeat_by_chance_is_no_set_of_codes(rng, rows):
    rooms = RealNumbers.in_table(encoded(a=rng.lognormal(7.6, 0.7, rows).round()), "a")
    assert not levels.search(rooms)
