"""Writing outputs whole or not at all."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tabletwin.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike, *, private: bool = False) -> Iterator[Path]:
    """Give a draft path beside `path`, which replaces it if the block ends well.

    A `private` file is readable by its owner only, from before its first byte.
    """
    final = Path(path)
    draft = final.with_name(f".{secrets.token_hex(4)}.{final.name}")
    try:
        if final.exists() and not final.is_file():
            raise InputError(f"{final}: this is a folder or a device. Name a file instead.")
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            if private:
                draft.touch(mode=0o600, exist_ok=False)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists() and not private:
                shutil.copymode(final, draft)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{final}: cannot be written ({error.strerror or error}). "
            "Free some space or choose another folder."
        ) from None


@contextmanager
def replacing_together(out: Path, finals: Iterable[Path]) -> Iterator[Path]:
    """Give a scratch folder, whose files of the same names become `finals` if all goes well."""
    with ExitStack() as stack:
        drafts = {final: stack.enter_context(atomic(final)) for final in finals}
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".", dir=out)))
        try:
            yield scratch
        except InputError as error:
            raise InputError(str(error).replace(str(scratch), str(out))) from None
        for final, draft in drafts.items():
            (scratch / final.relative_to(out)).replace(draft)


def refuse_overwriting(
    inputs: Iterable[PathLike], outputs: Iterable[PathLike], option: str = "--out"
) -> None:
    """Stop if one of the files that `option` asks for is an input."""
    existing = [Path(path) for path in inputs if Path(path).exists()]
    for output in map(Path, outputs):
        if any(path.resolve() in output.resolve().parents for path in existing if path.is_dir()):
            raise InputError(f"{output}: this would become a part of an input. Change {option}.")
        if output.exists() and any(output.samefile(path) for path in existing):
            raise InputError(
                f"{output}: this is an input, so it is not overwritten. Change {option}."
            )


def is_inside(folder: Path, file: Path) -> bool:
    # A symbolic link in the folder would be replaced by the file, so its own folder counts too.
    return any(path.resolve().is_relative_to(folder.resolve()) for path in (file, file.parent))


def refuse_model_inside(out: Path, model: Path) -> None:
    if is_inside(out, model):
        raise InputError(
            f"{model}: a model is as confidential as the data, and the folder {out} may be "
            "handed on whole. Give --model a path outside --out."
        )


def write_json(data: dict[str, Any], path: PathLike | None) -> None:
    """Write to a file, or else to standard output, in ASCII because its encoding is unknown."""
    text = json.dumps(data, indent=1, allow_nan=False, ensure_ascii=path is None)
    if path is None:
        print(text)
    else:
        write_text(f"{text}\n", path)


def write_text(text: str, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
