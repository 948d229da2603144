"""Results go to standard output. Progress, notes and errors go to standard error."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tabletwin.files import atomic
from tabletwin.report.wording import visible

STANDARD_OUTPUT = Path("-")

_PASSWORD = re.compile(
    r"(://[^\s:/]*:)\S+(?=@)|((?:password|pwd|secret|token)=)[^\s&;]+",
    re.IGNORECASE,
)


def hide_passwords(text: str) -> str:
    """Usage errors and tracebacks quote arguments, and one of them may be a database URL."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", text)


def say(line: str) -> None:
    print(visible(hide_passwords(line)), file=sys.stderr, flush=True)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"note: {note}")


def show(view: Any, json_path: Path | None = None) -> None:
    """Print something that Rich can draw, out of the way of JSON on standard output."""
    from rich.console import Console

    stream = sys.stderr if json_path == STANDARD_OUTPUT else sys.stdout
    console = Console(file=stream, width=None if stream.isatty() else 120)
    with console.capture() as drawn:
        console.print(view)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), file=stream)


def write_json(data: dict[str, Any], path: Path) -> None:
    is_printed = path == STANDARD_OUTPUT
    text = json.dumps(data, indent=1, allow_nan=False, ensure_ascii=is_printed)
    if is_printed:
        print(text)
    else:
        with atomic(path) as draft:
            draft.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace")


def announce(files: dict[str, Path | None], json_path: Path | None = None) -> None:
    """Say where the files are, each path whole on its line so that it can be copied."""
    stream = sys.stderr if json_path == STANDARD_OUTPUT else sys.stdout
    written = {what: path for what, path in files.items() if path and path != STANDARD_OUTPUT}
    width = max(map(len, written), default=0)
    for what, path in written.items():
        print(f"Wrote {what:<{width}}  {visible(str(path))}", file=stream)
