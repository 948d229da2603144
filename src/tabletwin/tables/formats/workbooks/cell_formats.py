"""What fastexcel does not tell of a sheet: number formats, merged cells and its extent."""

import io
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tabletwin.tables.formats.text import starts_with

XLS_MARK = b"\xd0\xcf\x11\xe0"
ZERO_PADDED = re.compile("0{3,}")
ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)
HOURS = "[h]:mm:ss"
_ROWS = 500
# The formats that a workbook names by number alone (ECMA-376, 18.8.30).
_BUILT_IN = {
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00",
    12: "# ?/?", 13: "# ??/??", 14: "mm-dd-yy", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy",
    18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "m/d/yy h:mm",
    37: "#,##0 ;(#,##0)", 38: "#,##0 ;[Red](#,##0)", 39: "#,##0.00;(#,##0.00)",
    40: "#,##0.00;[Red](#,##0.00)", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mmss.0", 48: "##0.0E+0",
}  # fmt: skip
# Placeholders, punctuation, currencies and colours. A format may also quote words, and so a person.
_WORDLESS = re.compile(
    r'(?:AM/PM|[0dmyhse_]|[^\w"\\\[]|\\\W|"[^\w"]*"'
    r"|\[(?:[hms]+|red|\$[^\]-]{0,3}(?:-[0-9a-f]{1,8})?)\])*",
    re.IGNORECASE,
)


# The first and the last row of each cell that is merged down, by column.
Merged = dict[int, list[tuple[int, int]]]


def formats_and_merges(path: Path, sheet: str, start: int) -> tuple[dict[int, str], Merged]:
    """Return the format that most cells of each column have from row `start` on, and the merges."""
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    merged: Merged = defaultdict(list)
    if starts_with(path, XLS_MARK):
        _survey_xls(path, sheet, start, votes, merged)
    elif is_xlsx(path):
        with zipfile.ZipFile(path) as archive:
            _survey_xlsx(archive, _part(archive, sheet), start, votes, merged)
    usual = {index: counts.most_common(1)[0][0] for index, counts in votes.items()}
    return {index: code for index, code in usual.items() if _WORDLESS.fullmatch(code)}, merged


def _survey_xlsx(
    archive: zipfile.ZipFile, part: str, start: int, votes: dict[int, Counter[str]], merged: Merged
) -> None:
    formats, rows = _styles(archive), 0
    with archive.open(part) as file:
        for row in (one for _, one in ElementTree.iterparse(file) if one.tag.endswith("}row")):
            if (rows := int(row.get("r", rows + 1))) > start + _ROWS:
                break
            for index, cell in enumerate(row if rows > start else ()):
                if len(cell):
                    style = cell.get("s", "0") if cell.get("t", "n") == "n" else ""
                    votes[_column(cell.get("r", ""), index)][formats.get(style, "")] += 1
    pattern = rb'mergeCell ref="([A-Z]+)(\d{1,7}):\1(\d{1,7})"'
    for letters, first, last in _search(archive, part, pattern):
        merged[_column(letters.decode(), 0)].append((int(first) - 1, int(last) - 1))


def _survey_xls(
    path: Path, name: str, start: int, votes: dict[int, Counter[str]], merged: Merged
) -> None:
    import xlrd

    how = {"formatting_info": True, "on_demand": True, "ragged_rows": True}
    try:
        book = xlrd.open_workbook(file_contents=path.read_bytes(), logfile=io.StringIO(), **how)
        sheet = book.sheet_by_name(name)
    except Exception:  # xlrd meets damage with any error at all
        raise zipfile.BadZipFile from None
    for row in range(start, min(start + _ROWS, sheet.nrows)):
        for index, cell in enumerate(sheet.row(row)):
            if cell.value != "":
                key = book.xf_list[cell.xf_index].format_key
                code = _BUILT_IN.get(key) or book.format_map[key].format_str or ""
                votes[index]["" if isinstance(cell.value, str) else code[:255]] += 1
    for first, end, left, right in sheet.merged_cells:
        merged[left] += [(first, end - 1)] * (right == left + 1)


def wide_extent(archive: zipfile.ZipFile, member: str) -> int:
    """Count the cells up to the last row and column in use. A narrow sheet counts as none."""

    def found(address: bytes) -> Iterator[bytes]:
        return _search(archive, member, b' r="%s"[^>/]*><(?!/)' % address)

    far = set(found(rb"(?=[A-Z]{2}|[A-Z]\d{8})([A-Z]+)\d+"))
    if not far:
        return 0
    width = max(_column(letters.decode(), 0) for letters in far) + 1
    return width * max(map(int, found(rb"[A-Z]+(\d{1,12})\d*")))


def built_in(code: str) -> int | str:
    """Return a format's number if it has one. Excel shows those in the user's own locale."""
    return next((number for number, known in _BUILT_IN.items() if known == code), code)


def is_xlsx(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"xl/workbook.xml", "xl/styles.xml"} <= set(archive.namelist())


def _search(archive: zipfile.ZipFile, member: str, pattern: bytes) -> Iterator[Any]:
    with archive.open(member) as file:
        tail = b""
        while block := file.read(2**20):
            yield from set(re.findall(pattern, tail + block))
            tail = block[-100:]


def _styles(archive: zipfile.ZipFile) -> dict[str, str]:
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {str(number): code for number, code in _BUILT_IN.items()}
    for one in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[one.get("numFmtId", "")] = one.get("formatCode", "")[:255]
    used = styles.iterfind("{*}cellXfs/{*}xf")
    return {str(index): codes.get(one.get("numFmtId", ""), "") for index, one in enumerate(used)}


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    """Return the name of the archive's member that holds a sheet."""
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{member}"))
        for member in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    entry = {one.get("name"): one for one in book.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
    target = {one.get("Id"): one.get("Target", "") for one in links}[link]
    wanted = "xl/" + target.lower().removeprefix("/").removeprefix("xl/")
    return {member.lower(): member for member in archive.namelist()}[wanted]


def _column(address: str, index: int) -> int:
    """Return the index of a cell's column. Without an address, cells follow each other."""
    letters = address.rstrip("0123456789").upper()[:3]
    number = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))
    return number - 1 if letters else index
