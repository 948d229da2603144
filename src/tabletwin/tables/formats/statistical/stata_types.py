"""Giving a Stata file's columns their narrow types: pyreadstat writes only `long` and `double`.

The layout is that of Stata's "dta" help pages, for formats 114, 117 and 118.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class _Storage(NamedTuple):
    dtype: str
    # Its code up to format 115, and from 117 on.
    codes: tuple[int, int]
    # The missing value ".", as the integer with the same bits, and the step from there to .a.
    missing: int
    step: int = 1

    @property
    def bits(self) -> np.dtype:
        return np.dtype(f"i{np.dtype(self.dtype).itemsize}")


# By pyreadstat's names for byte, int, long, float and double.
_STORAGES = {
    "int8": _Storage("i1", (251, 65530), 101),
    "int16": _Storage("i2", (252, 65529), 32_741),
    "int32": _Storage("i4", (253, 65528), 2_147_483_621),
    "float": _Storage("f4", (254, 65527), 0x7F << 24, 1 << 11),
    "double": _Storage("f8", (255, 65526), 0x7FE << 52, 1 << 40),
}
_LONG_TEXT = 32_768


def narrow_types(path: Path, wanted: Sequence[str], rows: int) -> None:
    """Store each column of a file that pyreadstat wrote here as `wanted`, if its values fit."""
    content, count = bytearray(path.read_bytes()), len(wanted)
    is_tagged = content.startswith(b"<stata_dta>")
    if is_tagged:
        offsets = np.frombuffer(content, "u8", 14, _map_start(content))
        codes = np.frombuffer(content, "u2", count, int(offsets[2]) + len("<variable_types>"))
        start = int(offsets[9]) + len("<data>")
    else:
        codes = np.frombuffer(content, "u1", count, 109)
        # A variable has a type, a name, a sort key, a format and two labels. Seven bytes end them.
        start = 109 + count * (1 + 33 + 2 + 49 + 33 + 81) + 7
    by_code = {one.codes[is_tagged]: one for one in _STORAGES.values()}
    types = [
        by_code[code].dtype if code in by_code else f"V{8 if code == _LONG_TEXT else code}"
        for code in codes.tolist()
    ]
    wide = np.frombuffer(content, [(str(n), one) for n, one in enumerate(types)], rows, start)
    columns = [wide[str(n)] for n in range(count)]
    for n, (code, name) in enumerate(zip(codes.tolist(), wanted, strict=True)):
        if code in by_code and name in _STORAGES:
            narrow = _narrowed(columns[n].copy(), by_code[code], _STORAGES[name])
            if narrow is not None:
                columns[n], codes[n] = narrow, _STORAGES[name].codes[is_tagged]
    data = np.rec.fromarrays(columns)
    if is_tagged:
        offsets[10:] = offsets[10:].astype(np.int64) + data.nbytes - wide.nbytes
    with path.open("wb") as file:
        file.writelines([content[:start], data.tobytes(), content[start + wide.nbytes :]])


def _map_start(content: bytearray) -> int:
    return content.index(b"</header><map>") + len("</header><map>")


def _narrowed(values: np.ndarray, old: _Storage, new: _Storage) -> np.ndarray | None:
    is_missing = values.view(old.bits) >= old.missing
    tags = (values.view(old.bits)[is_missing] - old.missing) // old.step
    present = np.where(is_missing, 0, values)
    with np.errstate(invalid="ignore", over="ignore"):
        narrow = present.astype(new.dtype)
    bits = narrow.view(new.bits)
    # The lowest integer is no value either.
    is_valid = (narrow == present) & (bits < new.missing) & (bits > np.iinfo(new.bits).min)
    bits[is_missing] = new.missing + tags * new.step
    return narrow if is_valid.all() else None
