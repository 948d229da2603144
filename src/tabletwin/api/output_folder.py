"""The folder that `synth` fills. It may be handed on whole, so no model stays in it."""

import shutil
from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from tabletwin.errors import InputError
from tabletwin.files import atomic
from tabletwin.synthesis.model_file import is_archive

SHEET, REPORT, AUDIT, GUARANTEE = "datasheet.html", "report.html", "audit.json", "guarantee.json"
# All that may stand beside a twin's table, and what each is called.
PAGES = {
    SHEET: "the data sheet",
    REPORT: "the report",
    AUDIT: "the audit",
    GUARANTEE: "the guarantee",
}


def remove_earlier(paths: Iterable[Path]) -> list[str]:
    """Remove the files that speak of the twin which is being replaced, and say so."""
    stale = [path for path in paths if path.is_file()]
    for path in stale:
        path.unlink()
    return [f"Removed {path}, which was an earlier twin's." for path in stale]


def move_models_out(out: Path, new_model: Path | None) -> list[str]:
    """Move an earlier `model.twin` to a free name beside the folder, and say what was done."""
    stale, folder = out / "model.twin", out.resolve()
    notes = []
    if is_archive(stale):
        names = (folder.parent / f"{folder.name}-earlier-model-{n}.twin" for n in count(1))
        taken = new_model and new_model.resolve()
        moved = next(path for path in names if not path.exists() and path != taken)
        try:
            with atomic(moved, private=True) as draft:
                shutil.copyfile(stale, draft)
            stale.unlink()
        except (InputError, OSError):
            raise InputError(
                f"{stale}: this earlier model is as confidential as the data, and cannot be moved "
                f"to {moved}. Move or delete it, or change --out."
            ) from None
        notes.append(
            f"Moved an earlier run's {stale} to {moved}: a model is as confidential as the data."
        )
    # Any other name was chosen by the user, who may have scripts that look for it.
    return notes + [
        f"{path} is a model, as confidential as the data. Move it before you hand {out} on."
        for path in sorted(out.glob("*.twin"))
        if is_archive(path)
    ]


def earlier_tables(out: Path, written: Collection[Path]) -> list[str]:
    """Return a note on each other synthetic table that lies in the folder."""
    return [
        f"{path} is not from this run, so its verdicts do not cover it. Delete or audit it."
        for path in sorted([*out.glob("synthetic.*"), *out.glob("synthetic/*")])
        if path not in written
    ]
