"""Keys, links, order and the table of people, found from the values."""

import numpy as np
import polars as pl
import pytest

import tabletwin
from tabletwin.demo import hospital_tables
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table
from tabletwin.privacy.linked_intake import load_dataset

TABLES = hospital_tables(300)
LINKS = {
    ("visits", "patient_id", "patients"),
    ("visits", "ward_id", "wards"),
    ("prescriptions", "visit_id", "visits"),
}
RNG = np.random.default_rng(0)


def links(dataset):
    return {
        (name, "+".join(link.columns), link.parent)
        for name, table in dataset.keys.tables.items()
        for link in table.links
    }


def counted(rows, **columns):
    """A table whose key counts up from 1, so that any small count lies among its values."""
    return pl.DataFrame({"id": np.arange(1, rows + 1), **columns})


def some(parents, rows):
    return RNG.integers(1, parents + 1, rows)


def test_each_row_is_counted_as_its_subjects():
    dataset = load_dataset(TABLES)
    assert links(dataset) == LINKS
    assert (dataset.keys.subject, dataset.keys["visits"].order) == ("patients", "date")
    joined = TABLES["prescriptions"].join(TABLES["visits"], on="visit_id", maintain_order="left")
    owners = TABLES["patients"]["patient_id"].gather(dataset.subject_rows("prescriptions"))
    assert owners.equals(joined["patient_id"])
    assert dataset["prescriptions"].people().max() + 1 == joined["patient_id"].n_unique()


def test_a_split_parts_nobody_from_their_rows():
    dataset = load_dataset(TABLES)
    is_held = np.arange(300) % 5 == 0
    kept, held = dataset.take(~is_held), dataset.take(is_held, ownerless=False)
    assert (kept.subjects, held.subjects) == (240, 60)
    for name in ("visits", "prescriptions"):
        assert kept[name].rows + held[name].rows == TABLES[name].height
        assert min(kept.subject_rows(name).min(), held.subject_rows(name).min()) >= 0
    assert held["wards"].rows == TABLES["wards"].height


def test_counting_keys_and_small_counts_make_no_links():
    tables = {
        "users": counted(150, age=RNG.integers(18, 90, 150), manager_id=some(9, 150)),
        "products": counted(400, stock=RNG.poisson(20, 400)),
        "orders": counted(900, user_id=some(150, 900), rating=some(5, 900)),
        "order_items": counted(
            2000, order_id=some(900, 2000), product_id=some(400, 2000), qty=some(12, 2000)
        ),
    }
    dataset = load_dataset(tables)
    assert links(dataset) == {
        ("users", "manager_id", "users"),
        ("orders", "user_id", "users"),
        ("order_items", "order_id", "orders"),
        ("order_items", "product_id", "products"),
    }
    assert dataset.keys.subject == "users"
    assert {table.key for table in dataset.keys.tables.values()} == {("id",)}


def test_values_alone_show_the_links_and_the_people():
    names = dict(zip(TABLES, "abcd", strict=True))
    tables = {
        names[name]: frame.rename({one: f"{names[name]}{j}" for j, one in enumerate(frame.columns)})
        for name, frame in TABLES.items()
        if name != "wards"
    }
    dataset = load_dataset(tables)
    assert links(dataset) == {("c", "c1", "a"), ("d", "d0", "c")}
    assert (dataset.keys.subject, dataset.keys["c"].order) == ("a", "c4")


def test_a_composite_key_is_found_and_keeps_its_counter():
    visits = TABLES["visits"]
    lines = TABLES["prescriptions"].join(visits["visit_id", "patient_id", "visit_no"], "visit_id")
    tables = {"patients": TABLES["patients"], "visits": visits.drop("visit_id", "ward_id")}
    dataset = load_dataset(tables | {"lines": lines.drop("visit_id")})
    assert ("lines", "patient_id+visit_no", "visits") in links(dataset)
    assert dataset.keys["visits"].key == ("patient_id", "visit_no")
    assert dataset["visits"].column("visit_no").kind.is_modelled


@pytest.mark.parametrize("key", ["patient_id", "id"])
def test_of_two_tables_with_a_row_each_the_people_are_the_parent(key):
    patients = TABLES["patients"].rename({"patient_id": key})
    tables = {"baseline": patients[key, "smoker"], "patients": patients.drop("smoker")}
    assert links(load_dataset(tables)) == {("baseline", key, "patients")}


def test_staff_are_people_but_not_the_subjects():
    tables = TABLES | {
        "doctors": pl.DataFrame({"doctor_id": np.arange(1, 13), "grade": some(3, 12)}),
        "patients": TABLES["patients"].with_columns(doctor_id=some(12, 300)),
    }
    keys = load_dataset(tables).keys
    assert (keys.subject, keys["doctors"].people, keys["wards"].people) == ("patients", True, False)
    assert load_dataset(tables, entity="doctors").keys.subject == "doctors"


def test_keys_match_however_they_are_spelled():
    visits = TABLES["visits"].with_columns(pl.col("visit_id").cast(pl.String).str.zfill(8))
    lines = TABLES["prescriptions"].cast({"visit_id": pl.Float64})
    dataset = load_dataset(TABLES | {"visits": visits, "prescriptions": lines})
    assert links(dataset) == LINKS
    assert dataset["prescriptions"].rows == lines.height


def test_orphans_are_left_out_with_their_children_and_counted():
    patients = TABLES["patients"][5:]
    visits = TABLES["visits"].join(patients, on="patient_id", how="semi")
    lines = TABLES["prescriptions"].join(visits, on="visit_id", how="semi")
    dataset = load_dataset(TABLES | {"patients": patients})
    assert (dataset["visits"].rows, dataset["prescriptions"].rows) == (len(visits), len(lines))
    notes = " ".join(dataset.notes)
    assert f"Left out {len(TABLES['visits']) - len(visits)} rows of 'visits'" in notes
    assert f"Left out {len(TABLES['prescriptions']) - len(lines)} rows of 'prescriptions'" in notes


@pytest.mark.parametrize("key", ["patient_id", "USUBJID"])
def test_people_without_a_table_are_still_counted_as_people(key):
    visits = TABLES["visits"].rename({"patient_id": key})
    tables = {"weights": visits[key, "date", "weight_kg"], "pressures": visits[key, "systolic"]}
    dataset = load_dataset(tables)
    assert links(dataset) == {("weights", key, "people"), ("pressures", key, "people")}
    assert dataset.subjects == visits[key].n_unique()
    assert load_dataset(tables, schema=tabletwin.infer_schema(tables)).keys == dataset.keys
    assert tabletwin.audit(tables, tables, only="links").findings == []


def test_visits_are_not_taken_for_people_where_they_name_a_patient():
    dataset = load_dataset({name: one for name, one in TABLES.items() if name != "patients"})
    assert dataset["visits"].people().max() + 1 == TABLES["visits"]["patient_id"].n_unique()


def test_a_repeated_row_is_left_out_and_a_repeated_key_refused():
    patients = TABLES["patients"]
    dataset = load_dataset(TABLES | {"patients": patients.vstack(patients[:2])})
    assert (links(dataset), dataset.subjects) == (LINKS, 300)
    with pytest.raises(InputError, match="'patient_id' repeats in 20 rows"):
        load_dataset(TABLES | {"patients": patients.vstack(patients[:20].with_columns(age=None))})


def test_an_unknown_code_costs_no_row():
    visits = TABLES["visits"].with_columns(pl.col("ward_id").replace(1, -1))
    loaded = load_dataset(TABLES | {"visits": visits})["visits"].frame
    assert loaded["ward_id"].is_null().equals(visits["ward_id"] == -1)


def test_a_cycle_is_broken_at_an_optional_link_or_refused():
    latest = TABLES["visits"].group_by("patient_id").agg(last_visit_id=pl.col("visit_id").max())
    patients = TABLES["patients"].join(latest, on="patient_id", how="left")
    declared = {"tables": {"patients": {"links": {"last_visit_id": "visits"}}}}
    declared["tables"]["visits"] = {"links": {"patient_id": "patients", "ward_id": "wards"}}
    for schema in (None, declared):
        dataset = load_dataset(TABLES | {"patients": patients}, schema=schema)
        assert links(dataset) == LINKS
        assert "cycle" in " ".join(dataset.notes)
        assert dataset["patients"].frame["last_visit_id"].count() == 0
    with pytest.raises(InputError, match="form a cycle"):
        load_dataset(TABLES | {"patients": patients.drop_nulls()}, schema=declared)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"subject": "patient"}, "no table 'patient'. Did you mean 'patients'"),
        ({"tables": {"visits": {"order": "dat"}}}, "no column 'dat'"),
        ({"tables": {"visits": {"key": "patient_id"}}}, "key 'patient_id' repeats"),
        ({"tables": {"visits": {"links": ["patients"]}}}, "'links' is like"),
        ({"tables": {"visits": {"links": {"systolic": "patients"}}}}, "leads to no row"),
        ({"tables": {"visits": {"public": True}}}, "cannot be public"),
        ({"tables": {"visits": {"lniks": {}}}}, "'lniks' is no known key"),
        ({"columns": {"age": "number"}}, "under 'tables'"),
    ],
)
def test_a_wrong_schema_is_refused(schema, message):
    with pytest.raises(InputError, match=message):
        load_dataset(TABLES, schema=schema)


def test_a_long_tables_order_is_found_or_given():
    long = TABLES["visits"].join(TABLES["patients"], on="patient_id")
    assert load_table(long).schema.order == "date"
    assert load_table(long.drop("date")).schema.order == "visit_no"
    assert load_table(long, schema={"entity": "patient_id", "order": None}).schema.order is None
