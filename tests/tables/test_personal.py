"""Personal columns under meaningless headings. Every person here is made up."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from faker import Faker

import tabletwin
from tabletwin.demo import hospital
from tabletwin.privacy.intake import load_table

LOCALES = "es_ES de_DE pl_PL tr_TR ru_RU el_GR he_IL hi_IN th_TH zh_TW ja_JP ko_KR"
rng = np.random.default_rng(0)


def guessed(values, repeats=1, heading="v"):
    column = load_table(pl.DataFrame({heading: list(values) * repeats})).schema[heading]
    return column.role or column.kind


def faked(locale, what, count=40):
    fake = Faker(locale)
    fake.seed_instance(0)
    return [getattr(fake, what)() for _ in range(count)]


def invented(count):
    syllables = [start + vowel for start in ("kx", "zv", "qu", "gw", "tl") for vowel in "aeiou"]
    return ["".join(parts).title() for parts in rng.choice(syllables, (count, 3))]


def with_luhn_digit(number, prefix=""):
    digits = [int(d) * (2 - n % 2) for n, d in enumerate(reversed(f"{prefix}{number}"))]
    return number * 10 + -sum(d // 10 + d % 10 for d in digits) % 10


def test_notes_with_numbers_are_text_and_no_addresses():
    assert guessed(hospital(300)["note"].drop_nulls()) == "text"


@pytest.mark.parametrize("locale", LOCALES.split())
def test_repeating_people_are_found_in_any_script(locale):
    for what, role in (("name", "name"), ("address", "address"), ("phone_number", "phone")):
        assert guessed(faked(locale, what), 10) == role
    assert guessed(map(str.upper, faked(locale, "name")), 10) == "name"
    for what in ("first_name", "last_name"):
        assert guessed(faked(locale, what), 10) in ("first-name", "last-name")


@pytest.mark.parametrize("locale", LOCALES.split())
def test_categories_stay_in_any_script(locale):
    for what in ("country", "job", "color_name", "month_name"):
        assert guessed(faked(locale, what), 10) == "category"


JOINED = [
    f"{{family}}{mark}{{given}}" for mark in ("/", " / ", "\\", "|", ";", ":", "+", "<<", "-")
]
JOINED += ["{given}{family}", "{family}{given}", "{given[0]}{family}", "{given}{number}"]
JOINED += ["{given}.{family}{number}", "{given}{family}_{number}", "{given} {family} {number}"]


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "es_ES", "pl_PL"])
@pytest.mark.parametrize("layout", JOINED)
def test_names_are_found_however_their_parts_are_joined(locale, layout):
    parts = zip(faked(locale, "first_name"), faked(locale, "last_name"), strict=True)
    names = [layout.format(given=a, family=b, number=len(a) * len(b)) for a, b in parts]
    for case in (str, str.lower, str.upper):
        assert guessed(map(case, names), 10) != "category"


def test_user_names_are_keys():
    assert guessed(faked("en_US", "user_name"), 10) == "key"
    assert guessed(map(str.lower, invented(40)), 10, "user") == "key"
    assert guessed(["casual", "member", "staff"], 50, "user") == "category"


def test_institutions_named_for_people_stay_if_heading_and_values_agree():
    people = faked("en_GB", "name", 8)
    hospitals = [*people, "St Anne", "Queen Charlotte", "Royal Preston"]
    for heading in ("hospital", "School Name"):
        assert guessed(hospitals, 50, heading) == "category"
        assert guessed(people, 50, heading) == "name"
    for heading in ("v", "hospital_doctor", "hospital_contact_name"):
        assert guessed(hospitals, 50, heading) == "name"


def test_long_codes_stay_if_named_for_things_and_widely_shared():
    codes = np.random.default_rng(1).integers(10**8, 10**9, 30)
    shuffled = np.random.default_rng(2).choice(codes, 1500)
    for heading in ("snomed_code", "ndc", "ProductCode"):
        assert guessed(shuffled, 1, heading) == "category"
        assert guessed(codes, 2, heading) == "key"
    for heading in ("v", "code", "tax_code", "patient_code", "patient_drug_code"):
        assert guessed(shuffled, 1, heading) == "key"


def test_structure_finds_what_no_list_holds():
    given, family = invented(40), invented(60)
    assert guessed([f"{a} {b}" for a, b in zip(given, family, strict=False)], 20) == "name"
    mixed = [f"{rng.choice(family)}, {rng.choice(given)}".lower() for _ in range(150)]
    assert guessed(mixed, 5) == "name"
    assert guessed([f"{street} {rng.integers(1, 200)}" for street in family], 5) == "address"


@pytest.mark.parametrize(
    "values",
    [
        [f"{make} {model}" for make in invented(6) for model in invented(6)],
        [f"{genus} {name.lower()}" for genus in invented(20) for name in invented(1)],
        [f"{drug} {dose} mg" for drug in invented(12) for dose in (5, 20, 250)],
        [f"{code} {name}" for code, name in enumerate(invented(30), 1)],
        [f"{name} GmbH" for name in faked("de_DE", "last_name")],
        [f"{name}{end}" for name in faked("en_US", "last_name", 10) for end in ("ville", "berg")],
        [f"Ward {number}" for number in range(30)],
        ["Europe/London", "Europe/Paris", "America/Chicago", "Asia/Tokyo", "Australia/Sydney"],
        ["Black/African", "Asian/Pacific", "Hispanic/Latino", "White/Other", "Mixed/Multiple"],
        ["10000-14999", "15000-19999", "20000-24999"],
        ["Under 18 years", "18 to 24 years", "25 to 34 years", "More than 64 years"],
    ],
)
def test_other_structures_stay_categories(values):
    assert guessed(values, 10) == "category"


def test_real_names_that_are_not_from_the_lists(public_data):
    people = pl.read_csv(public_data / "linked/lahman/people.csv.gz").drop_nulls("nameFirst")
    given, family = (people[name].gather_every(100) for name in ("nameFirst", "nameLast"))
    assert guessed(given, 10) == "first-name"
    assert guessed(family, 10) == "last-name"
    assert guessed(given + " " + family, 10) == "name"


@pytest.mark.parametrize(
    ("table", "columns"), [("hotels", ["agent", "company"]), ("taxis", ["pickup_zone"])]
)
def test_real_categories_that_are_named_like_people(public_data, table, columns):
    schema = load_table(public_data / f"tables/{table}.csv.gz").schema
    assert {schema[name].kind for name in columns} == {"category"}


WORKDAYS = rng.integers(9000, 19_000, 800) * 86_400 + rng.integers(8 * 3600, 18 * 3600, 800)
NUMBERS = {
    "mobiles": (rng.integers(6 * 10**8, 7 * 10**8, 800), "phone"),
    "providers": ([with_luhn_digit(n, "80840") for n in rng.integers(14e7, 15e7, 800)], "key"),
    "short, checked": ([with_luhn_digit(n) for n in rng.integers(1e4, 1e5, 40)] * 9, "key"),
    "in the epoch's range": (rng.integers(1e9, 2e9, 800), "key"),
    "a block in that range": (1_500_000_000 + rng.choice(5_000_000, 800, replace=False), "key"),
    "records": (rng.choice(np.arange(10**5, 10**6), 300, replace=False), "key"),
    "repeating records": (np.repeat(rng.integers(1e6, 1e7, 60), 10), "key"),
    "without their zeros": (rng.integers(1e6, 9e8, 800), "key"),
    "with a placeholder": ([*rng.integers(2e7, 9e7, 500), *[0] * 50], "key"),
    "times with a daily rhythm": (WORKDAYS, "number"),
    "times in milliseconds": (WORKDAYS * 1000 + rng.integers(1000, size=800), "number"),
    "times of one year": (1_672_531_200 + rng.integers(365 * 86_400, size=800), "number"),
    "days": (rng.integers(5000, 19_000, 800) * 86_400, "number"),
    "incomes": (rng.lognormal(10.5, 0.5, 800).astype(int), "number"),
    "prices": (rng.normal(450_000, 80_000, 800).astype(int), "number"),
    "round prices": (rng.integers(1000, 9000, 300) * 1000, "number"),
    "populations": (rng.lognormal(15, 2, 200).astype(int), "number"),
}


@pytest.mark.parametrize(("values", "expected"), NUMBERS.values(), ids=NUMBERS)
def test_whole_numbers_identify_or_measure(values, expected):
    for stored in (int, float, str):
        assert guessed(map(stored, values)) == expected


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize("labelled", [range(40), range(20)], ids=["all codes", "some codes"])
def test_names_in_value_labels_reach_no_output(tmp_path, suffix, labelled):
    pyreadstat = pytest.importorskip("pyreadstat")
    names = dict(zip(labelled, faked("pl_PL", "name"), strict=False))
    frame = pl.DataFrame({"v": np.arange(300) // 10, "w": rng.normal(size=300).round(2)})
    path = tmp_path / f"real.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels={"v": names})
    table = load_table(path)
    assert table.schema["v"].kind == "identifier"
    assert not table.origin.by_name["v"].value_labels
    command = ["synth", str(path), "--generator", "copula", "--out", str(tmp_path / "out")]
    run = subprocess.run([sys.executable, "-m", "tabletwin", *command], capture_output=True)
    output = run.stdout + run.stderr + b"".join(map(type(path).read_bytes, tmp_path.glob("out/*")))
    assert not [name for name in names.values() if name.encode() in output]
    assert tabletwin.read(tmp_path / f"out/synthetic.{suffix}")["v"].null_count() == 0


def test_a_table_of_numbers_and_few_categories_loads_no_lists():
    code = (
        "import sys, polars; from tabletwin.privacy.intake import load_table;"
        "load_table(polars.DataFrame({'x': range(90), 'arm': ['Drug', 'Placebo'] * 45}));"
        "sys.exit('faker' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
