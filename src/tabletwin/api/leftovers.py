"""Files of earlier runs in an output folder, which this run's verdict does not cover."""

import shutil
from itertools import count
from pathlib import Path

from tabletwin.errors import InputError
from tabletwin.files import atomic
from tabletwin.synthesis.model_file import is_archive


def move_models_out(out: Path, new_model: Path | None) -> list[str]:
    """Move an earlier `model.twin` to a free name beside the folder, and say what was done."""
    stale, folder = out / "model.twin", out.resolve()
    notes = []
    if is_archive(stale):
        places = (folder.parent / f"{folder.name}-earlier-model-{n}.twin" for n in count(1))
        taken = new_model and new_model.resolve()
        place = next(path for path in places if not path.exists() and path != taken)
        try:
            with atomic(place, private=True) as draft:
                shutil.copyfile(stale, draft)
            stale.unlink()
        except (InputError, OSError):
            raise InputError(
                f"{stale}: this earlier model is as confidential as the data, and cannot be moved "
                f"to {place}. Move or delete it, or change --out."
            ) from None
        notes.append(
            f"Moved an earlier run's {stale} to {place}: a model is as confidential as the data."
        )
    # Any other name was chosen by the user, who may have scripts that look for it.
    return notes + [
        f"{path} is a model, as confidential as the data. Move it before you hand {out} on."
        for path in sorted(out.glob("*.twin"))
        if is_archive(path)
    ]


def earlier_tables(table: Path) -> list[str]:
    """Return a note on each synthetic table of another format that lies beside `table`."""
    return [
        f"{path} is not from this run, so its verdicts do not cover it. Delete or audit it."
        for path in sorted(table.parent.glob("synthetic.*"))
        if path != table
    ]
