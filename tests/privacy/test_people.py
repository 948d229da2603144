"""Who the people are comes from the values, whatever the headings say."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from privacy.people_tables import (
    CATEGORIES,
    assert_people,
    assert_strangers,
    days,
    disguised,
    keys,
    measured,
    traits,
    visits,
    with_category,
    with_errors,
    words,
)

import tabletwin
from tabletwin.auditing.evidence.chunks import subsample
from tabletwin.privacy.intake import load_holdout, load_like, load_table
from tabletwin.tables import raw_table
from tabletwin.tables.schema.file import schema_to_dict

PROFILE = ("born", "sex", "postcode")
PATTERNS = ["twice", "fifty", "poisson", "geometric", "one often"]


def in_doubt():
    """A code that fixes one coarse amount: a product and its weight, or a person and a height."""
    rng = np.random.default_rng(0)
    which = rng.integers(60, size=600)
    fixed = {"code": keys("short code", 60, rng), "size": rng.normal(170, 9, 60).round(1)}
    return pl.DataFrame({name: cells[which] for name, cells in fixed.items()} | measured(600, rng))


def on_first_rows(frame, who, names):
    is_later = pl.Series(np.append(False, who[1:] == who[:-1]))
    return frame.with_columns(frame[name].set(is_later, None) for name in names)


def with_copies(rows=800):
    rng = np.random.default_rng(1)
    who = np.append(np.arange(rows), [7] * 8)
    own = traits(rows, rng)
    return pl.DataFrame({name: own[name][who] for name in ("diagnosis", "income")}), who


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("spelling", ["serial", "scattered", "code", "short code"])
@pytest.mark.parametrize(("people", "fixed"), [(25, PROFILE), (312, ("age", "sex"))])
def test_a_key_is_known_by_what_it_fixes(people, fixed, spelling, pattern):
    frame, who = disguised(*visits(fixed, spelling, pattern, people))
    table = load_table(frame)
    assert_people(table, who)
    assert (table.schema.entity, table.schema["c0"].kind) == ("c0", "identifier")


@pytest.mark.parametrize("fixed", [("income",), ("age",), ("sex", "diagnosis")])
def test_few_traits_are_enough_beside_a_code(fixed):
    frame, who = disguised(*visits(fixed, "scattered"))
    assert_people(load_table(frame), who)


def test_typing_errors_do_not_hide_a_key():
    frame, who = visits(PROFILE, "serial")
    assert_people(load_table(with_errors(frame, PROFILE)), who)


def test_a_repeating_identifier_needs_to_fix_nothing():
    frame, who = visits(())
    phones = pl.Series([f"(212) 555-{n:04}" for n in who])
    frame, who = disguised(frame.with_columns(key=phones), who)
    assert_people(load_table(frame), who)


def test_a_code_with_one_row_for_each_week_is_a_person():
    frame, who = visits((), "short code", "fifty", 30)
    assert_people(load_table(frame.with_columns(week=np.arange(len(who)) % 50)), who)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    "fixed", [("born", "postcode"), ("age", "sex", "income"), ("income", "sex", "diagnosis")]
)
def test_a_detailed_profile_is_a_person(fixed, pattern):
    frame, who = disguised(*visits(fixed, None, pattern))
    people = load_table(frame).people()
    # Two people may happen to have one postcode, which then passes for their key.
    assert len(set(zip(people, who, strict=True))) == 150 <= 1.05 * (people.max() + 1)


@pytest.mark.parametrize("seed", range(4))
def test_the_ages_of_a_few_people_are_not_their_key(seed):
    frame, who = disguised(*visits(("age", "sex", "income"), None, people=25, seed=seed))
    table = load_table(frame)
    assert_people(table, who)
    assert table.schema.entity is None


def test_a_trait_that_most_people_lack_does_not_hide_a_profile():
    frame, who = visits(("born", "sex", "diagnosis", "income"), None, people=1500)
    died = pl.Series(np.where(who % 20 == 0, 1980 + who % 41, np.nan), nan_to_null=True)
    assert_people(load_table(frame.with_columns(died=died)), who)


def test_a_profile_is_found_where_birth_dates_are_shared():
    frame, who = disguised(*visits(PROFILE, None, "twice", 15_000))
    people = load_table(frame).people()
    assert len(set(zip(people, who, strict=True))) == 15_000 <= 1.002 * (people.max() + 1)


def test_a_row_with_an_error_stays_its_persons():
    frame, who = visits(("born", "sex", "income"), None, "fifty", 40)
    mistyped = with_errors(frame, ("born", "sex", "income"))
    is_telling = (mistyped["income"] == frame["income"]).fill_null(False).to_numpy()
    pairs = np.unique(np.c_[who, load_table(mistyped).people()][is_telling], axis=0)
    assert np.bincount(pairs[:, 0]).max() < 5
    assert len(np.unique(pairs[:, 1])) == len(pairs)


@pytest.mark.parametrize("spelling", ["serial", "code"])
@pytest.mark.parametrize("blank", [("key",), ("key", *PROFILE)])
def test_a_key_on_the_first_row_holds_for_the_rows_below(blank, spelling):
    frame, who = visits(PROFILE, spelling, "geometric")
    table = load_table(on_first_rows(frame, who, blank))
    assert_people(table, who)
    assert table.schema["key"].kind == "identifier"


def test_an_identifier_that_some_people_lack_joins_nobody():
    rng = np.random.default_rng(0)
    lacking = pl.Series(np.append(False, rng.random(999) < 0.6))
    policy = pl.Series(keys("code", 1000, rng)).set(lacking, None)
    assert_strangers(load_table(pl.DataFrame({"c": policy} | traits(1000, rng))))


def test_copies_of_a_detailed_row_are_one_person():
    frame, who = with_copies()
    assert_people(load_table(frame), who)
    assert_people(load_table(frame.with_row_index("c")), who)


@pytest.mark.parametrize("rows", [60, 1000, 20_000])
def test_chance_duplicates_are_different_people(rows):
    rng = np.random.default_rng(rows)
    age, has_claim = rng.integers(18, 90, rows), rng.random(rows) < 0.3
    frame = pl.DataFrame(
        {
            "age": age,
            "band": (age // 10).astype(str),
            "sex": rng.choice(["F", "M"], rows),
            "job": rng.choice(words(12, rng), rows, p=rng.dirichlet(np.ones(12))),
            "claim": rng.lognormal(6, 1, rows).round(2) * has_claim,
            "has_claim": has_claim,
        }
    )
    assert_strangers(load_table(disguised(frame)))


@pytest.mark.parametrize(
    ("form", "first", "width", "gap"),
    [
        ("[{}-{})", 0, 10, 0),
        ("{}-{}", 10, 5, 1),
        ("{} to {}", 1900, 10, 1),
        ("({:.1f}, {:.1f}]", 15, 2.5, 0),
        ("${:,}-${:,}", 0, 12_345, 1),
    ],
)
@pytest.mark.parametrize("count", [10, 17])
def test_bands_of_a_number_are_no_key(form, first, width, gap, count):
    rng = np.random.default_rng(0)
    bands = [form.format(low, low + width - gap) for low in first + width * np.arange(count)]
    table = load_table(pl.DataFrame({"c": rng.choice(bands, 3000)} | measured(3000, rng)))
    assert_strangers(table)
    assert table.schema["c"].kind.is_modelled


def test_a_site_and_a_number_within_it_are_no_band():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(144), 4)
    key = [
        f"{site + 1:02}-{number + 1:02}" for site, number in zip(*np.divmod(who, 12), strict=True)
    ]
    fixed = {name: np.asarray(values)[who] for name, values in traits(144, rng).items()}
    assert load_table(pl.DataFrame({"c": key} | fixed | measured(576, rng))).schema.entity == "c"


def test_the_terms_of_a_formula_are_no_profile():
    rng = np.random.default_rng(0)
    weight, height = rng.normal(70, 9, 5000).round(), rng.normal(170, 9, 5000).round()
    bmi = (weight / height**2 * 1e4).round(2)
    frame = pl.DataFrame({"a": weight, "b": height, "c": bmi, "d": bmi > 25} | measured(5000, rng))
    assert_strangers(load_table(frame))


def test_a_sum_adds_no_detail_to_its_terms():
    rng, rows = np.random.default_rng(0), 5000
    age = 24 + np.minimum(rng.integers(0, 11, rows), rng.integers(0, 20, rows))
    grade = np.where(rng.random(rows) < 0.3, 12, rng.normal(14, 3, rows).round().clip(0, 18))
    has_left, in_city = rng.random(rows) < 0.3, rng.random(rows) < 0.7
    grade[has_left] = np.nan
    homes = {"city": in_city & ~has_left, "city_then": in_city ^ (rng.random(rows) < 0.15)}
    years = {"grade": grade, "experience": (age - grade - 6).clip(0), "age": age}
    assert_strangers(load_table(pd.DataFrame(years | homes)))


@pytest.mark.parametrize("is_skewed", [False, True])
@pytest.mark.parametrize("count", [15, 60, 400])
@pytest.mark.parametrize("kind", CATEGORIES)
def test_a_category_that_fixes_columns_is_no_person(kind, count, is_skewed):
    table = load_table(disguised(with_category(kind, count, is_skewed=is_skewed)))
    assert_strangers(table)
    assert all(column.kind.is_modelled for column in table.schema.columns)


def test_the_weather_of_a_day_in_a_city_is_no_person():
    rng = np.random.default_rng(0)
    cell = rng.integers(600, size=4000)
    weather = {
        "day": np.datetime64("2023-01-01") + np.arange(600) // 6,
        "city": words(6, rng)[np.arange(600) % 6],
        "degrees": rng.integers(10, 38, 600),
        "humidity": rng.uniform(30, 99, 600).round(1),
        "rain": rng.random(600) < 0.4,
    }
    frame = pl.DataFrame({n: cells[cell] for n, cells in weather.items()} | measured(4000, rng))
    assert_strangers(load_table(disguised(frame)))


def admissions(people=120):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(people), 1 + rng.poisson(1.5, people))
    stay = np.repeat(np.arange(len(patient)), 1 + rng.poisson(4, len(patient)))
    own = {"patient": keys("serial", people, rng)} | traits(people, rng)
    of_stay = {
        "stay": keys("scattered", len(patient), rng),
        "admitted": days("2020-01-01", 1500, len(patient), rng),
        "doctor": keys("short code", 12, rng)[rng.integers(12, size=len(patient))],
    }
    columns = {name: own[name][patient][stay] for name in ("patient", *PROFILE)}
    columns |= {name: cells[stay] for name, cells in of_stay.items()}
    return pl.DataFrame(columns | measured(len(stay), rng)), patient[stay], stay


def test_the_coarsest_key_of_a_person_is_the_unit():
    frame, patient, _ = admissions()
    frame, patient = disguised(frame, patient)
    table = load_table(frame)
    assert_people(table, patient)
    assert [table.schema[name].kind for name in ("c0", "c4", "c6")] == [
        "identifier",
        "identifier",
        "category",
    ]


def test_an_admission_is_the_unit_unless_a_profile_ties_several():
    frame, patient, stay = admissions()
    assert_people(load_table(frame.drop("patient", *PROFILE)), stay)
    table = load_table(frame.drop("patient"))
    assert_people(table, patient)
    assert table.schema["stay"].kind == "identifier"


@pytest.mark.parametrize("staff", [12, 40])
def test_a_doctor_is_not_the_subject(staff):
    rng = np.random.default_rng(0)
    doctor = keys("short code", staff, rng)[rng.integers(staff, size=900)]
    assert_strangers(load_table(pl.DataFrame({"doctor_id": doctor} | traits(900, rng))))
    frame, who = visits(PROFILE)
    phones = pl.Series([f"(212) 555-{n % staff:04}" for n in who])
    frame, who = disguised(frame.with_columns(doctor=phones), who)
    assert_people(load_table(frame), who)


def test_doubt_stops_only_what_would_publish(tmp_path):
    in_doubt().rename({"code": "c0"}).write_csv(path := tmp_path / "sizes.csv")
    with pytest.raises(tabletwin.InputError, match=r"^sizes.csv: .*'c0'.*--entity none") as error:
        tabletwin.fit(path, "copula")
    assert "\n" not in str(error.value)
    table = load_table(path)
    assert table.schema.entity == "c0"
    assert any("unclear" in note for note in table.notes)
    assert any("unclear" in note for note in tabletwin.rank(path, "level", "chi-square").notes)
    for entity, kind in (("c0", "identifier"), ("none", "category")):
        assert tabletwin.fit(path, "copula", entity=entity).decoder.schema["c0"].kind == kind


def test_a_heading_settles_a_doubt():
    assert_strangers(load_table(in_doubt().rename({"code": "product_code"})))
    assert load_table(in_doubt().rename({"code": "patient"})).doubt is None


def test_the_entity_overrides_the_schema():
    frame, who = visits(PROFILE)
    assert_strangers(load_table(frame, schema={"entity": "key"}, entity="none"))
    assert_people(load_table(frame, schema={"independent_rows": True}, entity="key"), who)
    with pytest.raises(tabletwin.InputError, match=r"no column 'kye'\. Did you mean 'key'"):
        load_table(frame, entity="kye")


def each_way():
    keyed, who = visits(PROFILE, "serial")
    return {
        "key": (keyed, who),
        "first row": (on_first_rows(keyed, who, ["key"]), who),
        "profile": visits(("born", "sex", "income"), None),
        "copies": with_copies(),
    }


@pytest.mark.parametrize("entity", [None, "none"])
@pytest.mark.parametrize("way", each_way())
def test_a_written_schema_gives_the_same_people(way, entity):
    frame, _ = each_way()[way]
    table = load_table(frame, entity=entity)
    written = json.loads(json.dumps(schema_to_dict(table.schema)))
    assert (load_table(frame, schema=written).people() == table.people()).all()


@pytest.mark.parametrize("way", each_way())
def test_people_survive_sampling_and_reach_a_holdout(way, monkeypatch):
    frame, who = each_way()[way]
    table = load_table(frame)
    assert_people(table.take(rows := np.arange(0, len(who), 3)), who[rows])
    assert sum(part.people().max() + 1 for part in table.split(0.2, 0)) == len(set(who))
    assert_people(load_holdout(frame, table), who)
    synthetic = load_like(frame, table).people().max() + 1
    assert synthetic == (len(set(who)) if way == "key" else len(who))
    monkeypatch.setattr(raw_table, "SAMPLE_ROWS", len(who) - 3)
    assert subsample(table, np.random.default_rng(0)).people().max() < len(set(who))


def test_a_note_quotes_no_value():
    frame, _ = visits(PROFILE)
    table = load_table(frame)
    told = " ".join([*table.notes, *(column.reason for column in table.schema.columns)])
    assert "--entity none" in told
    assert not any(value in told for value in (*frame["key"], *frame["postcode"]))


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_levels_that_few_people_hold_are_dropped(library):
    levels, codes = ["unused", "own", "usual"], [1] * 10 + [2] * 190
    grades = [levels[code] for code in codes]
    columns = {"patient_id": np.arange(200) // 10}
    frame = {
        "pandas": pd.DataFrame(columns | {"grade": pd.Categorical(grades, levels)}),
        "polars": pl.DataFrame(columns | {"grade": pl.Series(grades, dtype=pl.Enum(levels))}),
        "arrow": pa.table(columns | {"grade": pa.DictionaryArray.from_arrays(codes, levels)}),
    }[library]
    assert load_table(frame).origin.by_name["grade"].levels == ("usual",)


def test_one_persons_word_for_a_missing_value_is_not_kept(tmp_path):
    doses = ["ask Ada"] * 8 + [f"{n}.5" for n in range(192)]
    pl.DataFrame({"patient_id": np.arange(200) // 10, "dose": doses}).write_csv(tmp_path / "t.csv")
    assert load_table(tmp_path / "t.csv").origin.by_name["dose"].missing_marker is None


@pytest.mark.parametrize(
    "name", ["adult", "beijing", "california", "hotels", "nhanes", "rotterdam", "taxis", "titanic"]
)
def test_public_tables_of_one_row_a_person(public_data, name):
    frame = tabletwin.read(public_data / "tables" / f"{name}.csv.gz")
    for table in map(load_table, (frame, disguised(frame), frame.head(1000))):
        assert (table.doubt, table.schema.entity) == (None, None)
        assert table.people().max() > 0.9 * table.rows
