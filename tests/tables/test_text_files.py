"""Files as people save them: each must read as the clean one does, or name the cause."""

import csv
import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabletwin
from tabletwin.errors import InputError
from tabletwin.privacy.intake import load_like, load_table
from tabletwin.tables.formats import delimited
from tabletwin.tables.options import MAX_CELL_BYTES, MAX_COLUMNS, ReadOptions

CITIES = ["Z\u00fcrich", "S\u00e3o Paulo", "M\u00e1laga, ES"]
HEADER = ["day", "city", "amount", "units"]
ROWS = [[f"2024-03-{n + 1:02}", CITIES[n % 3], f"{n * 7.25:.2f}", str(n * n)] for n in range(30)]


def save(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


CLEAN = save()
SERIES_METADATA = {
    "Unit": "000 Hours",
    "Series Type": "Trend",
    "Frequency": "Quarter",
    "Collection Month": "3",
    "Series Start": "Feb-1978",
    "No. Obs": "30",
    "Series ID": "A1K",
}
SAME = {
    "semicolons": save(delimiter=";"),
    "tabs": save(delimiter="\t"),
    "bars": save(delimiter="|"),
    "decimal commas": save(delimiter=";").replace(".", ","),
    "all quoted": save(quoting=csv.QUOTE_ALL),
    "windows": "\ufeff" + save(lineterminator="\r\n"),
    "old mac": save(lineterminator="\r"),
    "utf-16": save(delimiter="\t").encode("utf-16"),
    "gzip under a plain name": gzip.compress(CLEAN.encode()),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "zipped on a Mac": zipped({"t.csv": CLEAN, "__MACOSX/._t.csv": "\0"}),
    "NULs after cells": save(delimiter=";").replace("Paulo", "Paulo\0"),
    "no last line end": CLEAN.rstrip(),
    "spaces after commas": save(delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "padded cells": save([[f" {cell} " for cell in row] for row in (HEADER, *ROWS)]),
    "decomposed accents": CLEAN.replace("\u00fc", "u\u0308", 3),
    "no-break spaces": CLEAN.replace(" Paulo", "\u00a0Paulo", 2),
    "title": "Sales, by day\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\nExported,2024-04-01,,\n" + CLEAN,
    "comments": "# a\n# b\n" + CLEAN,
    "sep line": "sep=;\n" + save(delimiter=";"),
    "group header": "When,,Figures,\n" + CLEAN,
    "units": save([HEADER, ["", "", "EUR", "pieces"], *ROWS]),
    "a survey's three headers": save(
        [HEADER, ["Day", "Where?", "How much?", "How many?"], ['{"ImportId":"Q"}'] * 4, *ROWS]
    ),
    "series metadata": save(
        [
            HEADER,
            *([label, *[cell] * 3] for label, cell in SERIES_METADATA.items()),
            *ROWS,
        ]
    ),
    "closing balance": CLEAN + "Kontostand,2.4.2024,-501.53,\n",
    "two closing lines": CLEAN + "Anfangssaldo,,1.00,\n,Endsaldo,-501.53,\n",
    "dated balances": save(
        [
            HEADER,
            ["2024-03-01", "Opening balance", "0.00", ""],
            *ROWS,
            ["2024-03-31", "Closing balance", "9.00", ""],
        ]
    ),
    "empty rows": save([HEADER, [], *ROWS[:5], ["  "], *ROWS[5:], *[[""] * 4] * 90]),
    "empty columns": save([["", *row, "", ""] for row in (HEADER, *ROWS)]),
    "separator after data only": save([HEADER, *([*row, ""] for row in ROWS)]),
    "two files joined": save([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "total": CLEAN + "Total,,3153.75,8555\n",
    "footnote": CLEAN + "\nSource: the till\n",
    "row count": CLEAN + "(30 rows)\n",
}


@pytest.mark.parametrize("way", SAME)
def test_a_file_reads_as_the_clean_one(from_text, way):
    table, clean = from_text(SAME[way]), from_text(CLEAN)
    assert clean.frame["amount"].to_list() == [n * 7.25 for n in range(30)]
    assert table.frame.equals(clean.frame)


@pytest.mark.parametrize("way", ["semicolons", "tabs", "decimal commas", "windows", "utf-16"])
def test_the_dialect_is_written_back(from_text, written, way):
    content = SAME[way] if isinstance(SAME[way], bytes) else SAME[way].encode()
    assert written(from_text(content)).read_bytes() == content


def test_the_choices_are_in_the_notes(from_text):
    notes = " ".join(from_text("Title\n" + SAME["decimal commas"]).notes)
    assert all(word in notes for word in ("utf-8", "semicolons", "1 line above", "decimal comma"))


def test_a_file_without_a_header_keeps_its_first_row(from_text, written):
    text = "".join(f"{20 + n}, {'ab'[n % 2]}, {n}.5\n" for n in range(20))
    table = from_text(text)
    assert (table.rows, table.schema.names) == (20, ["column_1", "column_2", "column_3"])
    assert written(table).read_text() == text
    assert from_text(text, header=True).rows == 19


@pytest.mark.parametrize("header", ["0,1,2", "site,2019,2020", "a,b,c"])
def test_numbers_can_be_headings(from_text, header):
    table = from_text(header + "\n" + "".join(f"x{n % 3},{n}.5,{n * 31}\n" for n in range(20)))
    assert table.schema.names == header.split(",")


def test_wavelengths_can_be_headings(from_text):
    header = ",".join(f"{400 + n * 1.5}" for n in range(12))
    assert from_text(header + "\n" + (",".join(["0.1", "0.7", "0.3"] * 4) + "\n") * 9).rows == 9


def test_spaces_separate_only_where_nothing_else_does(from_text):
    assert from_text("a b c\n" + "1 2.5 x\n3 4.5 y\n" * 9).schema.names == ["a", "b", "c"]
    assert from_text("city\n" + "New York\nOslo\nRio de Janeiro\n" * 9).schema.names == ["city"]


def test_a_first_row_of_missing_values_is_no_row_of_units(from_text):
    assert from_text("a,b\nNA,n/a\n" + "".join(f"{n},{n}.5\n" for n in range(30))).rows == 31


def test_questions_over_worded_answers_are_a_header(from_text):
    answers = "".join(
        f"{['Agree', 'Disagree'][n % 2]},{'ABC'[n % 3]},{'xy'[n % 2]}\n" for n in range(60)
    )
    assert from_text("Q1,Q2,Q3\nDo you agree?,Which ward?,Which kind?\n" + answers).rows == 60


@pytest.mark.parametrize(
    "odd",
    [
        ["refused", "Bern", "1.00", "4"],
        ["unknown", "Bern", "", "4"],
        ["", CITIES[0], "", "4"],
        ["2024-03-31", "Bern", "", ""],
        ["2024-03-31", CITIES[0], "withheld", "withheld"],
    ],
)
def test_an_odd_person_at_either_end_is_data(from_text, odd):
    assert from_text(save([HEADER, odd, *ROWS])).rows == 31
    assert from_text(save([HEADER, *ROWS, odd])).rows == 31


def test_leading_rows_of_suppressed_figures_are_data(from_text):
    rows = [[f"Area {chr(65 + n)}", *(["supp."] * 2 if n < 3 else [n, n * n])] for n in range(26)]
    assert from_text(save([["area", "a", "b"], *rows])).rows == 26


def test_a_person_in_the_first_row_never_becomes_the_header(from_text):
    text = "".join(f"Name {chr(65 + n)},555-010-{n:04}\n" for n in range(20))
    assert from_text(text).schema.names == ["column_1", "column_2"]


def test_categories_alone_with_and_without_a_header(from_text):
    body = "".join(f"{'pe'[n % 2]},{'xbs'[n % 3]},{'nyw'[n % 3]}\n" for n in range(30))
    assert from_text(body).rows == from_text("class,cap,colour\n" + body).rows == 30


@pytest.mark.parametrize("first", [",a,b\n", "a,b\n"])
def test_the_unnamed_index_of_pandas_or_r_is_a_key(from_text, written, first):
    table = from_text(first + "".join(f"{n * 3},{n % 4}.5,x\n" for n in range(20)))
    assert [column.kind for column in table.schema.columns] == ["identifier", "number", "category"]
    assert written(table).read_text().startswith(",a,b\n0,0.5,x\n")


def test_one_column_keeps_its_missing_values(from_text, written):
    table = from_text("weight\n1.5\n\n2.5\n\n\n")
    assert table.frame["weight"].to_list() == [1.5, None, 2.5]
    assert load_table(written(table)).frame.equals(table.frame)


def test_rows_that_end_early_stay_in_place(from_text):
    table = from_text(save([HEADER, *ROWS[:3], ROWS[3][:3], *ROWS[4:-1], ROWS[-1][:2]]))
    assert table.frame["units"].to_list() == [*(n * n if n != 3 else None for n in range(29)), None]
    assert any("end early" in note for note in table.notes)


def test_a_last_row_with_only_its_key_is_no_footnote(from_text):
    assert from_text("id,a,b\n" + "".join(f"P{n},1,2\n" for n in range(20)) + "P20,,\n").rows == 21


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rows_are_whole_wherever_a_block_ends(from_text, small_limits, end):
    notes = ['a "b",\n\nc', "", "\n".join("xyz" * 9), '"', "\u00e9"]
    rows = [[f"{n}.5", notes[n % 5], "x"][: 2 if n % 700 == 699 else 3] for n in range(1900)]
    text = save([["n", "note", "mark"], *rows], lineterminator=end).replace(",x", ',5" x')
    table = from_text(text)
    assert len(text) > 3 * delimited._BLOCK_CHARACTERS
    assert table.frame.rows() == [
        (n + 0.5, row[1] or None, '5" x' if row[2:] else None) for n, row in enumerate(rows)
    ]


def test_quotes_inside_a_cell_are_text(from_text):
    parts = ['5" disk', 'say "no"', "two\nlines"]
    text = "part,n\n" + '5" disk,1\n"say ""no""",2\n"two\nlines",3\n' * 9
    assert from_text(text).frame["part"].to_list() == parts * 9


@pytest.mark.parametrize("cell", ["Action|Comedy", "a;b;c", '"Hi,\nfine, thanks, bye\nJo"'])
def test_other_separators_inside_cells(from_text, cell):
    assert (
        from_text("a,b,c\n" + f"1,{cell},2\n" * 30).frame["b"].to_list() == [cell.strip('"')] * 30
    )


@pytest.mark.parametrize("odd", ["\x1b[31mred", "a\x01b", "+AGE-", "~{x~}", "caf\u00e9"])
def test_ascii_and_utf8_are_never_refused(from_text, odd):
    assert from_text(f"a,b\n{odd},1\nx,2\n").frame["a"][0] == odd


def test_an_accent_far_down_the_file(from_text):
    text = "city,n\n" + "Bern,1\n" * 400_000 + "Z\u00fcrich,2\n"
    assert from_text(text).frame["city"][-1] == "Z\u00fcrich"
    assert from_text(text.encode("cp1252")).frame["city"][-1] == "Z\u00fcrich"


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "caf\u00e9 Nice Paris"),
        ("cp1250", "\u0141\u00f3d\u017a Bia\u0142ystok Cz\u0119stochowa"),
        ("cp1251", "\u041c\u043e\u0441\u043a\u0432\u0430 \u041a\u0430\u0437\u0430\u043d\u044c"),
        ("cp932", "\u6771\u4eac\u90fd \u3055\u3044\u305f\u307e\u5e02 \u2460\u756a"),
        ("gbk", "\u5317\u4eac\u5e02 \u4e0a\u6d77\u5e02 \u5e7f\u5dde\u5e02"),
        *[(name, "Z\u00fcrich Bern") for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")],
    ],
)
def test_an_encoding_is_found_and_written_back(from_text, written, encoding, words):
    cells = words.split() * 9
    content = ("city,n\n" + "".join(f"{c},{n * n}\n" for n, c in enumerate(cells))).encode(encoding)
    table = from_text(content)
    assert table.frame["city"].to_list() == cells
    assert written(table).read_bytes() == content


@pytest.mark.parametrize(
    "unit", ["\u00b0", "\u00b0C", "\u00b5g/L", "size_\u00b5m", "\u00b5g/m\u00b3", "cost (\u00a3)"]
)
def test_signs_of_units_are_not_taken_for_letters(from_text, unit):
    for encoding in ("cp1252", "utf-8"):
        table = from_text(("unit,n\n" + f"{unit},1\nmm,2\n" * 50).encode(encoding))
        assert table.frame["unit"][0] == unit


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"sheet": "Data"}, "--sheet was not used, as table.csv is no workbook."),
        (
            {"dates": "day-first"},
            "--dates day-first was not used where the cells rule it out: 'on'.",
        ),
        ({"decimal": ","}, "--decimal , was not used where the cells rule it out: 'dose'."),
        ({"decimal": ".", "dates": "month-first", "separator": ",", "header": True}, None),
    ],
)
def test_an_option_that_does_nothing_is_named(from_text, options, note):
    text = "on,dose,n\n" + "".join(f"03/{n}/2024,{n}.5,{n * n}\n" for n in range(10, 30))
    unused = [one for one in from_text(text, **options).notes if "not used" in one]
    assert unused == [note] * bool(note)


def test_options_for_text_are_named_as_unused_on_typed_columns(from_text, written):
    options = ReadOptions(decimal=",", dates="day-first", skip_rows=1, separator=";")
    notes = load_table(written(from_text(CLEAN), ".parquet"), options=options).notes
    assert sum("was not used" in note for note in notes) == 4


def test_a_dated_line_that_names_its_figures_column_is_no_row(from_text):
    rows = "".join(f"{n + 1}.03.2024;Laden {n % 3};{n},50;{n * n},25\n" for n in range(25))
    head, line = "Tag;Text;Betrag;Saldo\n", "31.03.2024;{};;12,00\n"
    assert (
        from_text(head + line.format("Alter Saldo") + rows + line.format("Neuer Saldo")).rows == 25
    )
    assert from_text(head + line.format("Neuer Laden") + rows + line.format("Kiosk")).rows == 27


def test_a_balance_that_falls_by_whole_amounts_is_no_row_counter(from_text):
    table = from_text("line;Saldo\n" + "".join(f"{n + 1},00;{900 - n},00\n" for n in range(40)))
    assert [column.kind for column in table.schema.columns] == ["identifier", "number"]


def test_pounds_are_amounts_in_a_windows_file(from_text, written):
    content = ("item,cost\n" + "".join(f"tea,\u00a3{n}.50\n" for n in range(20))).encode("cp1252")
    table = from_text(content)
    assert table.frame["cost"].to_list() == [n + 0.5 for n in range(20)]
    assert written(table).read_bytes() == content


def test_a_wrong_encoding_names_the_option(from_text):
    with pytest.raises(InputError, match="--encoding"):
        from_text(CLEAN.encode("cp1252"), encoding="utf-8")
    with pytest.raises(InputError, match="--encoding"):
        from_text((CLEAN + "2024-04-01,M\u00e1laga,1,1\n" * 90_000).encode() + b"\xe9,a,1,1\n")
    assert from_text(CLEAN.encode("mac_roman"), encoding="mac_roman").frame["city"][0] == CITIES[0]


def test_a_zipped_table_comes_back_zipped(from_text, written):
    table = from_text(zipped({"a/t.tsv": SAME["tabs"], "README.txt": "Hi"}), name="export.zip")
    path = written(table, table.origin.suffix)
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["written.tsv"]
        assert archive.read("written.tsv").decode() == SAME["tabs"]


def test_repeated_headings_come_back(from_text, written):
    text = "n,n,n_2,n\n" + "".join(f"{n}.5,{n * 2}.5,{n * 3}.5,{n * 4}.5\n" for n in range(20))
    table = from_text(text)
    assert table.schema.names == ["n", "n_3", "n_2", "n_4"]
    assert written(table).read_text() == text
    for suffix in (".xlsx", ".parquet", ".jsonl"):
        assert load_table(written(table, suffix)).frame.equals(table.frame)


def test_skip_rows_says_where_the_table_starts(from_text, written, tmp_path):
    above = "a,b,c,d\n" + "1,2,3,4\n" * 150 + "\n"
    table = from_text(above + CLEAN, skip_rows=152)
    assert table.frame.equals(from_text(CLEAN, name="clean.csv").frame)
    # The option reaches every table of a command, and the twin has no such rows.
    for other in (written(table), tmp_path / "table.csv"):
        assert load_like(other, table, options=ReadOptions(skip_rows=152)).frame.equals(table.frame)
    with pytest.raises(InputError, match="Skip fewer"):
        from_text(CLEAN, skip_rows=31)


def test_skip_rows_counts_the_rows_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], ["a", "b"], [1, 2], [], ["x", "y"], *([n + 0.5, n * n] for n in range(9))]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    frame = tabletwin.read(tmp_path / "book.xlsx", skip_rows=4)
    assert frame.to_dicts() == [{"x": n + 0.5, "y": n * n} for n in range(9)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 text tables"),
        (zipped({"a.pdf": "%PDF"}), "holds no text tables"),
        (zipped({"a.csv": CLEAN}).replace(b"Paulo", b"Pablo"), "damaged"),
        (CLEAN + "2024-04-01,Bern,1,234.50,7\n", "row 32 has 5 cells"),
        (CLEAN.replace("2024-03-01,", '"2024-03-01,'), "quote"),
        ("a,b,c\n" + "1,2,x\n" * 30 + '1,2,"x\n' + "1,2,x\n" * 5, "quote"),
        (gzip.compress(b"a" * 17_000_000, 1), "a line is longer"),
        (gzip.compress(CLEAN.encode())[:-30], "damaged"),
        (",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)) + "\n", "limit"),
        (CLEAN + f"2024-04-01,{'x' * (MAX_CELL_BYTES + 1)},1,1\n", "limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_names_its_cause(from_text, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        from_text(content)
    assert str(caught.value).startswith("table.csv: ")
    assert "\n" not in str(caught.value)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="a folder"):
        load_table(tmp_path)


@pytest.mark.parametrize(
    "option",
    [
        {"encoding": "hex"},
        {"skip_rows": -1},
        {"separator": ";;"},
        {"dates": "uk"},
        {"decimal": ";"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}".replace("_", "-")):
        ReadOptions(**option)


@given(st.lists(st.sampled_from([*'ab1 0.,;"\n\n\r\t-/\0', "\u00e9", "2024-01-01"]), max_size=60))
def test_any_text_gives_a_table_or_a_clean_error(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("any") / "any.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        assert load_table(path).rows > 0
    except InputError as error:
        assert "any.csv" in str(error)


@given(st.integers(0, 400), st.binary(min_size=1, max_size=2), st.booleans())
def test_a_damaged_archive_gives_a_table_or_a_clean_error(tmp_path_factory, index, damage, is_zip):
    content = bytearray(
        zipped({"t.csv": CLEAN[:200]}) if is_zip else gzip.compress(CLEAN.encode(), mtime=0)
    )
    content[index : index + len(damage)] = damage
    path = tmp_path_factory.mktemp("any") / "any.zip"
    path.write_bytes(content)
    try:
        assert load_table(path).rows > 0
    except InputError as error:
        assert "any.zip" in str(error)


def test_reading_a_file_does_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode())
    script = "import sys, tabletwin; tabletwin.read('a.csv'); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


PEOPLE = [
    [f"P{n:03}", ["north", "south"][n % 2], f"{20 + n}", f"{60 + n * 0.5}"] for n in range(1, 40)
]


@pytest.mark.parametrize(
    ("rows", "is_data"),
    [
        ([["P000", "north", "refused", "not done"]], True),
        ([["P000", "east", "pending", "pending"]], True),
        ([["P000", "", "<18", ">150"]], True),
        ([["", "", "years", "kg"]], False),
        ([["Record ID", "Which ward?", "Age in years", "Weight (kg)"]], False),
        ([["", "east", "withheld", "withheld"]], None),
        ([["", "north", "refused", "refused"]], None),
        ([["control", "east", "41", ""]], None),
    ],
)
def test_a_row_under_the_header_is_dropped_only_if_it_is_surely_no_data(from_text, rows, is_data):
    text = save([["id", "ward", "age", "weight"], *rows, *PEOPLE])
    if is_data is None:
        with pytest.raises(InputError, match=r"row 2 may be data.*rows 1 if.*rows 2\."):
            from_text(text)
    else:
        assert from_text(text).rows == 39 + is_data
    assert [from_text(text, header_rows=n).rows for n in (1, 2)] == [40, 39]


def test_a_labelled_row_under_the_units_is_not_dropped_with_them(from_text, written):
    text = "week,pulse,weight\n,bpm,kg\nbaseline,71,80.5\n"
    text += "".join(f"{n},{60 + n},{n}.5\n" for n in range(1, 30))
    with pytest.raises(InputError, match="row 3 may be data"):
        from_text(text)
    table = from_text(text, header_rows=2)
    assert table.frame["pulse"][0] == 71
    # The option reaches every table of a command, and the twin has one header row.
    twin = written(table.take(slice(1, None)))
    assert load_like(twin, table, options=ReadOptions(header_rows=2)).rows == 29
