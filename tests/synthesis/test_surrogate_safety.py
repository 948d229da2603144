"""Surrogates are nobody's number, differ between seeds, and show nothing of one person."""

import json
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import phonenumbers
import polars as pl
import pytest
from stdnum import iban, luhn
from stdnum.us import itin, ssn
from surrogate_tables import learned

import tabletwin
from tabletwin.privacy.intake import load_table
from tabletwin.records import from_data, to_data
from tabletwin.synthesis.surrogates.checksums import checks_passed
from tabletwin.synthesis.surrogates.keys import KeySurrogate
from tabletwin.synthesis.surrogates.serials import serial_numbers
from tabletwin.tables.schema.columns import Kind, Role

SEEDS = (0, 1, 42, 2**61 + 5)
DIGITS, LETTERS = "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def filled(layout, count=300):
    """Return distinct values with a random digit for each #."""
    rng = np.random.default_rng(0)
    made = (re.sub("#", lambda _: str(rng.integers(10)), layout) for _ in range(count))
    return list(dict.fromkeys(made))


def drawn(values, role=Role.KEY, rows=300):
    surrogate = learned(values, role)
    keys = [key for seed in SEEDS for key in surrogate.draw(0, rows, seed)]
    assert len(set(keys)) == len(keys)
    assert not set(keys) & set(values)
    is_widened = role is Role.PHONE and values[0].isdigit() and len(values[0]) < 10
    shapes = {"0" * 11} if is_widened else {shape(value) for value in values}
    assert {shape(key) for key in keys[:rows]} <= shapes
    return keys


def shape(value):
    return re.sub(r"\w", "0", value)


def is_diallable(number, region):
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False


@pytest.mark.parametrize(
    ("scheme", "layout"),
    [
        ("luhn", "4##############"),
        ("luhn", "5### #### #### ###"),
        ("luhn", "37############"),
        ("gb.nhs", "4## ### ###"),
        ("ca.sin", "2##-###-##"),
        ("nl.bsn", "2#######"),
        ("pt.nif", "2#######"),
        ("br.cpf", "###.###.###-#"),
        ("pl.pesel", "8#011#####"),
        ("hr.oib", "3#########"),
        ("no.fodselsnummer", "1#018#1###"),
        ("ch.ssn", "756.####.####.#"),
        ("verhoeff", "2### #### ###"),
        ("fr.nir", "18#0175#######"),
        ("cn.ric", "11010119##011####"),
        ("es.dni", "########"),
        ("es.nie", "Y#######"),
    ],
)
def test_surrogates_fail_the_check_that_real_numbers_pass(scheme, layout):
    is_valid = import_module(f"stdnum.{scheme}").is_valid
    if scheme in ("luhn", "verhoeff"):
        is_valid = lambda value, plain=is_valid: plain(value.replace(" ", ""))  # noqa: E731
    ends = DIGITS + ("X" if scheme == "cn.ric" else LETTERS * scheme.startswith("es."))
    values = [body + end for body in filled(layout) for end in ends if is_valid(body + end)]
    assert checks_passed(pl.Series(values)).any(0).all()
    assert not any(map(is_valid, drawn(values, rows=len(values))))


def test_no_surrogate_is_a_provider_number_an_iban_or_a_card():
    providers = [body + luhn.calc_check_digit("80840" + body) for body in filled("1########")]
    assert not any(luhn.is_valid("80840" + key) for key in drawn(providers) if len(key) == 10)
    accounts = filled("#" * 18)
    accounts = [f"DE{iban.calc_check_digits('DE00' + body)}{body}" for body in accounts]
    assert not any(iban.is_valid(key, check_country=False) for key in drawn(accounts))
    assert not any(map(luhn.is_valid, drawn(filled("4###############"))))


@pytest.mark.parametrize("layout", ["2##-##-####", "4########", "#########", "5## ## ####"])
def test_no_surrogate_is_a_social_security_number(layout):
    keys = [re.sub(r"\D", "", key) for key in drawn(filled(layout))]
    assert not any(ssn.is_valid(key) or itin.is_valid(key) for key in keys)


@pytest.mark.parametrize("role", [Role.KEY, Role.PHONE])
@pytest.mark.parametrize(
    ("region", "layout"),
    [
        ("US", "6172######"),
        ("US", "16172######"),
        ("ES", "6########"),
        ("GB", "074########"),
        ("GB", "+44 74## ######"),
        ("DE", "176########"),
        ("FR", "06 ## ## ## ##"),
        ("IN", "98########"),
        ("CN", "138########"),
        ("EG", "10########"),
        ("DK", "20######"),
        ("BR", "(11) 96###-####"),
    ],
)
def test_no_surrogate_can_be_dialled(region, layout, role):
    values = filled(layout)
    assert is_diallable(values[0], region)
    assert not any(is_diallable(key, region) for key in drawn(values, role, rows=100))


@pytest.mark.parametrize("region", ["FR", "NL", "SE", "ZA"])
def test_short_phone_numbers_widen_since_their_plans_leave_no_start_free(region):
    keys = drawn(filled("6########"), Role.PHONE, rows=100)
    assert not any(is_diallable(key, region) for key in keys)


def test_sparse_numbers_of_format_1_move_to_unassigned_ones():
    stored = {"name": "phone", "alphabets": [DIGITS] * 9, "room": 10**6}
    stored |= {"first": 6 * 10**8, "stride": 101, "offsets": [7], "overflow": 10**9, "block": 10**6}
    assert all(
        re.fullmatch(r"10\d00\d{4}", key)
        for key in from_data(KeySurrogate, stored, "").loaded().draw(0, 99, 0)
    )


def test_serial_numbers_of_different_seeds_never_meet():
    rows = np.arange(300, dtype=np.uint64)
    seeds = [*range(1500), 99_999, 100_000, 2**62, 2**200]
    serials = np.concatenate([serial_numbers(rows, seed, 20) for seed in seeds])
    assert len(np.unique(serials)) == len(serials)
    assert serials[:20].tolist() == list(range(20))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".sav", ".dta", ".xpt"])
def test_stacked_samples_share_no_key_in_any_format(suffix, tmp_path):
    if suffix in (".sav", ".dta", ".xpt"):
        pytest.importorskip("pyreadstat")
    real = pl.DataFrame(
        {
            "id": pl.int_range(1, 201, dtype=pl.Int16, eager=True),
            "phone": list(map(int, filled("6172######", 200))),
            "email": [f"user{n}@clinic.org" for n in range(200)],
            "age": np.arange(200) % 40 + 20,
        }
    )
    model, files = tabletwin.fit(real, "copula"), []
    for seed in SEEDS:
        files.append(tmp_path / f"{len(files)}{suffix}")
        model.write(files[-1], 500, seed)
    schema = {"columns": {name: {"kind": "identifier"} for name in ("id", "phone", "email")}}
    stacked = pl.concat(load_table(file, schema=schema).frame for file in files)
    for name in schema["columns"]:
        assert stacked[name].drop_nulls().n_unique() == len(stacked)


def test_samples_of_a_format_1_model_share_no_key():
    model = tabletwin.load(Path(__file__).parents[1] / "fixtures" / "trees-format-1.twin")
    stacked = pl.concat(model.sample(1500, seed) for seed in SEEDS)
    assert stacked["patient_id"].is_unique().all()
    assert stacked["email"].is_unique().all()


@pytest.mark.parametrize(
    ("layout", "step", "odd"),
    [
        ("{}", 1, ["1234"]),
        ("{}", 1, ["98765432"]),
        ("{}", 1, [str(7_000_000 + n) for n in range(40)]),
        ("P{:06}", 1, ["Q000123", "P876543"]),
        ("P{:06}", 1, [f"ZZ-{n:09}" for n in range(900)]),
        ("P{:06}", 397, ["P987654"]),
        ("617{:07}", 9973, ["1001234567"]),
    ],
)
def test_one_persons_odd_keys_change_nothing_but_a_random_choice(layout, step, odd):
    values = [layout.format(step * n) for n in range(1, 651)]
    rows = odd * (40 // len(odd) or 1)
    # The same number of rows, since that is public.
    without = learned(values + values[:1] * len(rows), people=[*range(650), *[0] * len(rows)])
    surrogate = learned(values + rows, people=[*range(650), *["canary"] * len(rows)])
    chance = {"offsets": None, "mask": None}
    assert to_data(surrogate) | chance == to_data(without) | chance
    assert sorted(surrogate.mask) == sorted(without.mask)
    assert not set(surrogate.draw(0, 100_000, 0)) & set(odd)


def test_a_key_in_the_surrogates_own_range_is_never_drawn():
    values = [str(n) for n in range(1, 651)]
    for odd in learned(values).draw(0, 20, 0):
        assert odd not in learned([*values, odd]).draw(0, 5000, 0)


def test_one_persons_many_rows_set_no_length_and_no_style():
    people = [*range(30), *["canary"] * 200]
    notes = ["A short note on the visit."] * 30 + ["long " * 300] * 200
    assert max(learned(notes, None, Kind.TEXT, people).lengths) < 30
    names = learned(["Ann Lee"] * 30 + ["ZED, QUIRIN"] * 200, Role.NAME, people=people)
    assert not (names.has_comma or names.is_upper)


def test_names_contain_no_real_word_with_or_without_its_accents():
    values = ["Jos\u00e9 Garc\u00eda", "S\u00f8ren Smith", "\u738b\u4f1f", "Ann \u00c5berg"] * 9
    stored = json.dumps(to_data(learned(values, Role.NAME))["names"]).lower()
    assert not re.search("jose|garcia|soren|smith|ann|aberg", stored)


def test_a_street_is_a_made_up_word():
    streets = learned([f"{n} Baker Street" for n in range(50)], Role.ADDRESS).draw(0, 200, 0)
    assert streets.str.contains(r"^\d+ [A-Z][aeiou]([a-z][aeiou]){4} \w+$").all()
