"""People who are not the subjects, and who appear in the tables that subjects refer to."""

import re

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.privacy.linked_intake import load_dataset

NAMES = ["Margaret Thompson", "Rajesh Patel", "Fiona McAllister", "David Okafor", "Susan Whitfield"]


def twin_of(name: str, columns: dict[str, list], **options) -> pl.DataFrame:
    """Each row of the table is referred to by 16 customers."""
    keys, rng = [f"K{n}77" for n in range(5)], np.random.default_rng(0)
    customers = {"customer_id": range(80), "age": rng.integers(20, 80, 80), "ref_code": keys * 16}
    tables = {
        "customers": pl.DataFrame(customers),
        name: pl.DataFrame({"ref_code": keys} | columns),
    }
    return tabletwin.fit(tables, **options).sample(20, seed=0)[name]


@pytest.mark.parametrize("heading", ["name", "underwriter_name", "full_name"])
def test_rows_with_peoples_names_are_people_whatever_the_table_is_called(heading):
    pay = [765432, 41234, 52345, 33456, 61567]
    twin = twin_of("underwriters", {heading: NAMES, "pay": pay})
    assert not set(twin["pay"]) & set(pay)
    assert not set(twin[heading]) & set(NAMES)


def test_a_kept_row_describes_the_thing_and_nobody_in_it():
    real = {
        "description": [f"A {size} branch in the high street" for size in "abcde"],
        "manager": NAMES,
        "remarks": [f"The cashier was off sick for {n} weeks" for n in range(5)],
        "access": ["Ask Mrs Quixwold", "Ring 07700 900123", "0113 496 0123 by day", "Lift", None],
        "iban": [f"GB29NWBK6016133192681{n}" for n in range(5)],
    }
    twin = twin_of("branches", real)
    assert twin["description"].to_list() == real["description"]
    assert twin["access"].to_list() == ["(other)"] * 3 + ["Lift", None]
    for name in ("manager", "remarks", "iban"):
        assert not set(twin[name]) & set(real[name])


def test_the_next_of_kin_is_another_person_and_a_second_spelling_is_not():
    own = [f"{given.split()[0]} {family.split()[1]}" for given in NAMES for family in NAMES] * 2
    real = pl.DataFrame(
        {"name": own, "full_name": [one.upper() for one in own], "kin_name": np.roll(own, 7)}
    )
    twin = tabletwin.fit(real.with_columns(age=pl.int_range(50) % 7), entity="none").sample(30)
    assert (twin["name"].str.to_uppercase() == twin["full_name"]).all()
    assert (twin["name"] != twin["kin_name"]).all()


def test_drugs_keep_their_names():
    drugs = [f"{a}{b}" for a in ("Metro", "Cefa", "Amlo", "Levo") for b in ("zole", "xetine")]
    drugs += [one + " sodium" for one in drugs[:2]] + [one + "mab" for one in drugs]
    drugs += [one + "nib" for one in drugs[:8]]
    count = len(drugs)
    tables = {
        "patients": pl.DataFrame({"patient_id": range(60), "age": np.arange(60) % 9 + 40}),
        "drugs": pl.DataFrame({"drug_id": range(count), "name": drugs}),
        "doses": pl.DataFrame(
            {"patient_id": np.arange(6 * count) % 60, "drug_id": np.arange(6 * count) // 6}
        ),
    }
    assert tabletwin.fit(tables).sample(20)["drugs"]["name"].to_list() == drugs


def customers() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return pl.DataFrame({"customer_id": range(100), "sex": rng.choice(["F", "M"], 100)})


def test_a_table_that_nothing_links_still_counts_people():
    rng = np.random.default_rng(1)
    tables = {
        "customers": customers(),
        "calls": pl.DataFrame({"customer_id": np.arange(200) // 2, "wait": rng.random(200)}),
        "old_system": pl.DataFrame(
            {
                "client_no": ["X1"] * 40 + [f"X{n // 4 + 2}" for n in range(240)],
                "payee": ["casino"] * 40 + list(rng.choice(["shop", "rent"], 240)),
                "amount": [5555.5] * 40 + list(rng.normal(50, 5, 240).round(1)),
            }
        ),
    }
    twin = tabletwin.fit(tables).sample(20)["old_system"]
    assert {"shop", "rent"} <= set(twin["payee"]) <= {"shop", "rent", "(other)"}
    assert twin["amount"].max() < 100


def joint_accounts() -> dict[str, pl.DataFrame]:
    rng, accounts = np.random.default_rng(2), np.arange(500, 650)
    used = rng.choice(accounts, 600)
    return {
        "customers": customers(),
        "holders": pl.DataFrame(
            {
                "customer_id": [0] * 12 + list(rng.integers(1, 100, 168)),
                "account_id": [*accounts, *accounts[8:38]],
            }
        ).unique(maintain_order=True),
        "accounts": pl.DataFrame(
            {
                "account_id": accounts,
                "product": np.where(
                    accounts < 512, "offshore", rng.choice(["saver", "basic"], 150)
                ),
                "balance": np.where(accounts < 512, 9876543, rng.integers(0, 9000, 150)),
            }
        ),
        "payments": pl.DataFrame(
            {
                "account_id": used,
                "payee": np.where(used < 512, "casino", rng.choice(["shop", "rent"], 600)),
            }
        ),
    }


@pytest.mark.parametrize("entity", ["accounts", "customers"])
def test_twelve_accounts_of_one_customer_are_one_persons(entity):
    twin = tabletwin.fit(joint_accounts(), entity=entity).sample(150, seed=0)
    assert "offshore" not in twin["accounts"]["product"]
    assert twin["accounts"]["balance"].max() < 10_000
    assert {"shop", "rent"} <= set(twin["payments"]["payee"]) <= {"shop", "rent", "(other)"}


def test_the_report_counts_holders_too(tmp_path):
    tabletwin.synth(joint_accounts()).save(tmp_path)
    for name in ("report.html", "datasheet.html", "audit.json"):
        assert not re.search(r"casino|offshore|\b9876543\b", (tmp_path / name).read_text("utf-8"))


def visits() -> pl.DataFrame:
    """The first person has 40 rows, and a drug of their own."""
    rng = np.random.default_rng(3)
    person = np.append(np.zeros(40, int), np.arange(4, 280) // 4)
    words = rng.choice(["<4", "not done"], len(person))
    numbers = rng.normal(7, 1, len(person)).round(1).astype(str)
    return pl.DataFrame(
        {
            "subject": [f"S{n:03}" for n in person],
            "drug": np.where(person == 0, "rare", rng.choice(["a", "b"], len(person))),
            "hba1c": np.where(rng.random(len(person)) < 0.2, words, numbers),
        }
    )


def test_a_long_table_that_is_the_only_table_has_people():
    twin = tabletwin.fit({"visits": visits()}).sample(100, seed=0)["visits"]
    assert "rare" not in twin["drug"]
    assert twin["subject"].n_unique() == 100 < twin.height


def test_histories_may_have_words_among_their_numbers():
    twin = tabletwin.fit(visits()).sample(300, seed=0)
    assert 0.1 < twin["hba1c"].is_in(["<4", "not done"]).mean() < 0.3


@pytest.mark.parametrize(
    "names",
    [
        ["Anna Quixwold", "Priya Vorlund", "Oyelaran Ibbot"],
        ["Xolqe Quixwold", "Tzeng Vorlund"],
        ["QUIXWOLD, XOLQE"],
        ["Thompson", "Kowalski", "Patel"],
    ],
)
def test_a_few_names_among_other_words_are_hidden_and_wards_are_not(names):
    sisters = [*names, "vacant", "to be confirmed", None, None][:5]
    wards = ["Intensive Care", "Day Surgery", "Victoria Ward", "Coronary Care", "Ward 7"]
    twin = twin_of("wards", {"unit": wards, "led_by": sisters})
    assert not set(twin["led_by"]) & set(names)
    assert twin["unit"].to_list() == wards


def test_one_name_among_things_is_hidden():
    funds = ["Heart Research", "Margaret Quixwold", "General Fund", "Building Appeal", "Hip Hop"]
    assert twin_of("funds", {"title": funds})["title"].to_list() == [
        funds[0],
        "(other)",
        *funds[2:],
    ]


def test_genres_keep_their_names():
    genres = ["Rock", "Bossa Nova", "Easy Listening", "Heavy Metal", "Science Fiction"]
    assert twin_of("genres", {"Name": genres})["Name"].to_list() == genres
    declared = {
        "tables": {"genres": {"columns": [{"name": "Name", "kind": "identifier", "role": "name"}]}}
    }
    assert not set(twin_of("genres", {"Name": genres}, schema=declared)["Name"]) & set(genres)


def test_a_name_on_many_rows_reaches_no_made_up_row_or_child(tmp_path):
    branch = np.append(np.arange(60) % 6, np.arange(6, 46))
    leads = np.array(["Xolqe Quixwold", "vacant"])[np.arange(46) % 2]
    tables = {
        "customers": customers().with_columns(branch_id=branch, run_by=leads[branch]),
        "branches": pl.DataFrame({"branch_id": range(46), "led_by": leads}),
    }
    twin = tabletwin.fit(tables).sample(100, seed=0)
    assert (
        set(twin["branches"]["led_by"]) == set(twin["customers"]["run_by"]) == {"(other)", "vacant"}
    )


def test_nobody_holds_an_account_in_two_households():
    tables = joint_accounts()
    households = load_dataset(tables, entity="accounts").households
    held = tables["holders"].with_columns(
        household=households[tables["holders"]["account_id"] - 500]
    )
    assert held.group_by("customer_id").n_unique()["household"].max() == 1
    assert households.max() > 40
