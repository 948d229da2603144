import pytest
from polars.testing import assert_frame_equal

from tabletwin.privacy.intake import load_like, load_table


def named(table, kind):
    return {column.name for column in table.schema.columns if column.kind == kind}


@pytest.mark.parametrize(
    ("name", "shape", "numbers", "datetimes"),
    [
        ("cardio_train.csv", (1000, 13), 5, 0),
        ("adult.data", (1000, 15), 6, 0),
        ("adult.test", (1000, 15), 6, 0),
        ("AirQualityUCI.csv", (9357, 15), 13, 2),
        ("AirQualityUCI.xlsx", (9357, 15), 13, 2),
        ("API_SP.POP.TOTL_DS2_en_csv_v2.csv", (264, 62), 57, 0),
        ("syukujitsu.csv", (992, 2), 0, 1),
        ("DEMO_G.XPT", (9756, 48), 14, 0),
        ("nsw_dw.dta", (445, 11), 5, 0),
        ("survey.sav", (237, 12), 5, 0),
    ],
)
def test_files_as_published(public_data, written, name, shape, numbers, datetimes):
    if name.lower().endswith((".xpt", ".dta", ".sav")):
        pytest.importorskip("pyreadstat")
    table = load_table(public_data / "as-published" / name)
    assert (table.frame.shape, table.unreadable) == (shape, {})
    assert (len(named(table, "number")), len(named(table, "datetime"))) == (numbers, datetimes)
    some = table.take(slice(200))
    again = load_like(written(some, table.origin.suffix), table)
    # A workbook keeps 16 digits.
    assert_frame_equal(again.frame, some.frame, rel_tol=1e-15, abs_tol=0)


def test_the_two_forms_of_one_table_have_the_same_dates(public_data):
    text, book = (
        load_table(public_data / "as-published" / f"AirQualityUCI.{suffix}").frame
        for suffix in ("csv", "xlsx")
    )
    assert text["Date", "Time", "CO(GT)"].equals(book["Date", "Time", "CO(GT)"])


def test_a_few_accents_need_no_option(public_data):
    table = load_table(public_data / "as-published" / "montreal_bikes_2012.csv")
    assert (table.frame.shape, named(table, "datetime")) == ((310, 10), {"Date"})
    assert "C\u00f4te-Sainte-Catherine" in table.schema.names


@pytest.mark.parametrize(
    ("name", "identifiers", "categories", "numbers"),
    [
        ("adult", "", "education workclass", "fnlwgt age hours-per-week"),
        ("abalone", "", "Sex", "Rings"),
        ("beijing", "No", "cbwd", "hour pm2.5"),
        ("cardio", "id", "gender cholesterol", "age weight"),
        ("default", "", "SEX EDUCATION MARRIAGE", "AGE LIMIT_BAL"),
        ("diabetes", "encounter_id patient_nbr", "admission_type_id diag_1", "num_procedures"),
        ("king", "id", "zipcode", "price bedrooms"),
        ("nhanes", "ID", "SurveyYr", "Age"),
        ("shoppers", "", "Browser TrafficType", "ProductRelated"),
        ("taxis", "", "pickup_zone", "passengers"),
        ("titanic", "PassengerId Name Ticket Cabin", "Pclass", "SibSp Fare"),
    ],
)
def test_kinds(public_data, name, identifiers, categories, numbers):
    table = load_table(public_data / "tables" / f"{name}.csv.gz")
    assert named(table, "identifier") == set(identifiers.split())
    assert named(table, "category") >= set(categories.split())
    assert named(table, "number") >= set(numbers.split())
    assert table.schema.entity == {"diabetes": "patient_nbr", "king": "id"}.get(name)
