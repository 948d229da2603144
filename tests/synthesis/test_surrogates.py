import json
import re
import uuid

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from surrogate_tables import learned

from tabletwin import demo
from tabletwin.privacy.intake import load_table
from tabletwin.records import from_data, to_data
from tabletwin.synthesis.surrogates.learning import learn_surrogates
from tabletwin.tables.schema.columns import Kind, Role

RNG = np.random.default_rng(0)
HOSPITAL = load_table(demo.hospital(1000))


@pytest.mark.parametrize(
    ("values", "pattern"),
    [
        ([str(n) for n in range(1, 892)], r"[12]\d{3}"),
        ([str(n) for n in range(1, 12_000)], r"2\d{4}"),
        ([f"10.0.{n // 250}.{n % 250}" for n in range(900)], r"24\d(\.1\d\d){3}"),
        ([f"INV-2024-{n:05}" for n in range(900)], r"INV-2024-0\d{4}"),
        ([str(n) for n in RNG.choice(900_000, 2000, replace=False) + 100_000], r"[1-9]\d{5}"),
        ([f"{'ABC'[n % 3]}{n * 7919 % 10**6:06}/\u00e9" for n in range(600)], r"[ABC]\d{6}/\u00e9"),
        (
            [str(uuid.UUID(bytes=RNG.bytes(16), version=4)) for _ in range(300)],
            r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}",
        ),
    ],
)
def test_keys_follow_the_pattern_and_stay_fresh_and_unique_as_they_widen(values, pattern):
    surrogate = learned(values)
    keys = surrogate.draw(0, 150_000, seed=0)
    assert all(re.fullmatch(pattern, key) for key in keys[: min(len(values), 900)])
    assert keys.n_unique() == len(keys)
    assert not set(keys) & set(values)
    stored = json.dumps(to_data(surrogate) | {"mask": ""})
    words = {word for word in re.findall(r"[\w-]+", stored) if not word.endswith("00")}
    assert not words & set(values[300:])


@settings(max_examples=100)
@given(
    st.lists(st.integers(0, 3000) | st.integers(0, 10**20), max_size=60),
    st.sampled_from(["{}", "{:04}", "K{}x", "{:x}", "{:,}", "a\n{}"]),
    st.lists(st.none() | st.text(max_size=4), max_size=10),
    st.sampled_from([Role.KEY, Role.PHONE]),
)
def test_no_key_is_ever_a_real_value(numbers, layout, strays, role):
    values = [layout.format(number) for number in numbers] + strays
    keys = learned(values, role).draw(0, 5000, seed=2)
    assert keys.n_unique() == 5000
    assert not set(keys) & set(values)


def test_keys_learned_from_a_sample_avoid_the_unseen_ones_too():
    every = [str(n) for n in range(100_000, 700_000)]
    keys = learned(RNG.choice(every, 2000).tolist(), rows=600_000).draw(0, 50_000, seed=0)
    assert not set(keys) & set(every)


@pytest.mark.parametrize(("low", "high"), [(10**18, 2**63), (10**18, 10**18 + 10**9)])
def test_sparse_keys_stay_within_the_real_range(low, high):
    values = RNG.integers(low, high, 5000)
    keys = learned(values.astype(str).tolist()).draw(0, 5000, seed=0).cast(pl.Int64)
    assert values.min() < keys.min() < keys.max() < values.max()


@pytest.mark.parametrize(
    "surrogate", learn_surrogates(HOSPITAL), ids=lambda surrogate: surrogate.name
)
def test_chunks_join_up_and_nothing_real_comes_out(surrogate):
    whole = surrogate.draw(0, 3000, seed=5)
    assert whole.equals(pl.concat([surrogate.draw(0, 1234, 5), surrogate.draw(1234, 1766, 5)]))
    assert not whole.equals(surrogate.draw(0, 3000, seed=6))
    assert surrogate.draw(7, 0, seed=5).dtype == pl.String
    assert whole.n_unique() > 2990
    real, saved = HOSPITAL.frame[surrogate.name], json.dumps(to_data(surrogate))
    assert not set(whole) & set(real)
    assert not any(value in saved for value in real)


def test_a_rows_names_and_address_agree_and_no_real_name_is_used():
    from faker import Faker

    fake = Faker()
    fake.seed_instance(0)
    first, last = ([make() for _ in range(2000)] for make in (fake.first_name, fake.last_name))
    real = pl.DataFrame({"first_name": first, "last_name": last}).with_columns(
        full_name=pl.format("{}, {}", "last_name", "first_name").str.to_uppercase(),
        email=pl.format("{}.{}@example.com", "first_name", "last_name").str.to_lowercase(),
        address=pl.format("{} {} Street, Leeds", pl.int_range(1, 2001), "last_name"),
    )
    made = pl.DataFrame([s.draw(0, 5000, seed=3) for s in learn_surrogates(load_table(real))])
    for first_name, last_name, full_name, email, address in made.head(50).iter_rows():
        assert full_name == f"{last_name}, {first_name}".upper()
        assert re.fullmatch(rf"{first_name}\.{last_name}\d*@example\.(com|org|net)".lower(), email)
        assert re.fullmatch(r"\d+ \w+ \w+, [\w ]+", address)
    assert not any(set(made[name]) & set(real[name]) for name in real.columns)


def test_names_are_made_up_when_the_real_column_has_used_all_known_ones():
    from tabletwin.synthesis.surrogates.people import _known_names

    values = _known_names("last_names")
    names = learned(values, Role.LAST_NAME).draw(0, 2000, seed=0)
    assert names.n_unique() >= 100
    assert not set(names) & set(values)


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("+1 (2{:02}) 867-{:04}", r"\+1 \([2-9]\d\d\) 555-01\d\d"),
        ("2{:02}-555-{:04}", r"\d{3,}-555-01\d\d"),
        ("+44 77{:02} 90{:04}", r"\+99 9\d{3} \d{6}"),
    ],
)
def test_phones_keep_their_layout(layout, pattern):
    values = [layout.format(n % 100, n * 37 % 5000) for n in range(800)]
    phones = learned(values, Role.PHONE).draw(0, 800, seed=0)
    assert all(re.fullmatch(pattern, phone) for phone in phones)
    assert not set(phones) & set(values)


def test_text_has_about_the_real_length():
    values = ["word " * count for count in RNG.integers(5, 60, 500)]
    lengths = learned(values, None, Kind.TEXT).draw(0, 2000, seed=0).str.len_chars()
    real = pl.Series(values).str.len_chars()
    assert lengths.mean() == pytest.approx(real.mean(), rel=0.05)
    assert lengths.std() == pytest.approx(real.std(), rel=0.2)


@pytest.mark.parametrize("junk", [None, -1, 0, 10**30, "", "Keys", [], [""], [-5], {}])
def test_a_damaged_description_gives_a_value_error_or_still_draws(junk):
    for surrogate in learn_surrogates(HOSPITAL):
        for key in to_data(surrogate):
            try:
                damaged = from_data(type(surrogate), to_data(surrogate) | {key: junk}, "").loaded()
            except ValueError:
                continue
            assert len(damaged.draw(0, 20, seed=1)) == 20
