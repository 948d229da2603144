"""The call to pyreadstat, for a process of its own: ReadStat crashes on some damaged files."""

from pathlib import Path
from typing import Any

# The most by which zlib shrinks a .zsav file.
_DEFLATION = 1032


def read_cells(path: Path, kind: str, encoding: str | None) -> tuple[dict[str, list], Any]:
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    how: dict[str, Any] = {"encoding": encoding, "output_format": "dict"}
    _, about = read(str(path), metadataonly=True, **how)
    with path.open("rb") as file:
        room = path.stat().st_size * (_DEFLATION if file.read(4) == b"$FL3" else 1)
    # Memory is set aside for all that a header claims. A cell takes a byte, or in SAS a row does.
    width = 1 if kind == "sas7bdat" else max(about.number_columns, 1)
    if (about.number_rows or 0) * width > room:
        raise EOFError
    # pyreadstat cannot write SAS's special missing values.
    how |= {"user_missing": True} if kind in ("sav", "dta") else {}
    return read(str(path), disable_datetime_conversion=True, **how)
