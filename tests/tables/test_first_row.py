"""A first row that may be a person is never a header. Every person here is made up."""

import csv
import io

import pandas as pd
import pytest
import xlsxwriter
from faker import Faker

from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_table

HEADINGS = {
    "en_US": ["Full Name", "Diagnosis", "Notes from the visit"],
    "es_ES": ["Nombre Completo", "Diagnóstico", "Observaciones"],
    "de_DE": ["Patient", "Befund", "Was sagte der Arzt dazu?"],
    "ru_RU": ["Фамилия Имя", "Диагноз", "Примечание"],
    "he_IL": ["שם מלא", "אבחנה", "הערות"],
    "zh_CN": ["患者", "诊断", "备注"],
    "ja_JP": ["氏名", "診断", "備考"],
}


def people(locale):
    fake = Faker(locale)
    fake.seed_instance(0)
    return [[fake.name(), ["Gout", "Flu", "Asthma"][n % 3], fake.sentence(8)] for n in range(60)]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("locale", HEADINGS)
def test_headings_are_a_header_and_a_person_is_data(from_text, locale):
    rows = people(locale)
    assert from_text(as_csv([HEADINGS[locale], *rows])).schema.names == HEADINGS[locale]
    assert from_text(as_csv(rows)).rows == len(rows)


def test_a_workbook_without_a_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(people("pl_PL")):
            sheet.write_row(number, 0, row)
    assert load_table(tmp_path / "in.xlsx").schema.names == ["column_1", "column_2", "column_3"]


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        (["Maria Johnson", "Kuru"], lambda n: ["Gout", "Flu"][n % 2]),
        (["MARIA JOHNSON", "Kuru"], lambda n: ["Gout", "Flu"][n % 2]),
        (["Zvuqua Tlokxe", "Kuru"], lambda n: ["Gout", "Flu"][n % 2]),
        (["Maria Johnson", "refused"], lambda n: 20 + n),
        (["Maria Johnson", "1985"], lambda n: 3000 + n),
    ],
)
def test_doubt_stops_without_quoting_the_row(from_text, first, rest):
    text = as_csv([first, *([row[0], rest(n)] for n, row in enumerate(people("en_US")))])
    with pytest.raises(InputError, match="--header or --no-header") as error:
        from_text(text)
    assert first[0] not in str(error.value)
    assert from_text(text, header=False).rows == 61
    assert from_text(text, header=True).schema.names == first


def test_equal_headings_are_not_quoted():
    with pytest.raises(InputError, match="columns 1 and 2 have the same name") as error:
        load_table(pd.DataFrame([[1, 2], [3, 4]], columns=["Maria Johnson"] * 2))
    assert "Maria" not in str(error.value)
