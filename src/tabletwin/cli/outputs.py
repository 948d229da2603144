"""Refuses, before the work starts, outputs that would fail or lose something."""

import os
from collections.abc import Iterable
from pathlib import Path

from tabletwin.cli.streams import STANDARD_OUTPUT
from tabletwin.errors import InputError
from tabletwin.files import PathLike, refuse_overwriting


def check_outputs(
    inputs: Iterable[PathLike | None],
    outputs: Iterable[Path | None],
    json: Path | None = None,
    model: Path | None = None,
) -> None:
    json_file = None if json == STANDARD_OUTPUT else json
    by_option = {"--out": list(outputs), "--json": [json_file], "--model": [model]}
    files = [path for paths in by_option.values() for path in paths if path]
    if STANDARD_OUTPUT in files:
        raise InputError("only --json can go to standard output. Give --out the name of a file.")
    sources = [os.fspath(source).removeprefix("sqlite://") for source in inputs if source]
    for option, paths in by_option.items():
        refuse_overwriting(sources, filter(None, paths), option)
    resolved = [path.resolve() for path in files]
    for path, real in zip(files, resolved, strict=True):
        if resolved.count(real) > 1:
            raise InputError(f"{path}: two outputs would go to this file. Give each its own name.")
        if real.is_dir():
            raise InputError(f"{path}: this is a folder. Give the name of a file.")
        if real.exists() and not real.is_file():
            raise InputError(f"{path}: this is a device or a pipe. Give the name of a file.")
        folder = next(parent for parent in real.parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"{path}: {folder} is a file, not a folder. Choose another path.")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{path}: {folder} is read-only. Choose another path.")
