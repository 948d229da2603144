"""A trial reading, for a process of its own. It imports little, since each start pays for that."""

import sys
from pathlib import Path

MOST_COLUMNS = 16_384
_BYTES_A_CELL = 32


def load_every_sheet(path: Path, most_cells: int) -> None:
    import fastexcel

    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        most = most_cells * _BYTES_A_CELL
        resource.setrlimit(resource.RLIMIT_DATA, (most if soft < 0 else min(most, soft), hard))
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            if book.load_sheet(name, header_row=None, dtypes="string").width > MOST_COLUMNS:
                raise RuntimeError("no spreadsheet program writes so wide a sheet")
    except fastexcel.FastExcelError:
        pass  # the reading proper meets it again, if it needs that sheet
