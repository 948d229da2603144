"""The command line. Commands import the library inside their bodies, so that --help is quick."""

import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from io import TextIOWrapper
from types import FrameType

import typer

from tabletwin.cli.app import app
from tabletwin.cli.streams import hide_passwords, say
from tabletwin.errors import InputError

BAD_INPUT = 2
INTERNAL_ERROR = 3
INTERRUPTED = 130
BROKEN_PIPE = 141
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# At Python's 700, going through the libraries' objects again and again is a fifth of an audit.
# The imports make about 300,000, so a small job never has to.
_OBJECTS_BETWEEN_COLLECTIONS = 400_000

_signals_received: list[int] = []


class _LightGbmAlone:
    """Keeps LightGBM from importing scikit-learn and pandas for wrappers that no command uses.

    With scipy.stats, which they bring, those are a seventh of an audit of 24,000 rows.
    """

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        importers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if name in ("sklearn", "pandas") and "lightgbm.compat" in importers:
            raise ModuleNotFoundError(name)


def main() -> None:
    sys.meta_path.insert(0, _LightGbmAlone)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in _STOP_SIGNALS:
        signal.signal(number, _unwind)
    status = run(sys.argv[1:])
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    if status in (BAD_INPUT, BROKEN_PIPE):
        # Python flushes standard output at exit, and would complain again if that is what failed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # Spares the collection at exit, which has nothing to give back.
    gc.freeze()
    sys.exit(128 + _signals_received[0] if _signals_received else status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = _invoke(list(arguments) or ["--help"])
        sys.stdout.flush()
    except BrokenPipeError:
        return BROKEN_PIPE
    except (KeyboardInterrupt, Exception) as error:
        return _explain(error)
    return status


def _invoke(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    try:
        with command.make_context("tabletwin", arguments) as context:
            command.invoke(context)
    except typer.Exit as request:
        return request.exit_code
    return 0


def _explain(error: BaseException) -> int:
    # Native code turns an interrupt into an error of its own, so the signal decides.
    if _signals_received or isinstance(error, KeyboardInterrupt):
        say("Stopped. No file was left half written.")
        return INTERRUPTED
    if isinstance(error, MemoryError):
        say("error: there is not enough memory. Keep fewer columns, or ask for fewer rows.")
        return BAD_INPUT
    # The system's own refusals, such as a full disk under standard output, are no fault of ours.
    if isinstance(error, InputError) or (isinstance(error, OSError) and error.errno):
        say(f"error: {error}")
        return BAD_INPUT
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "tabletwin"
        say(f"error: {' '.join(error.format_message().split())} (see '{command} --help')")
        return BAD_INPUT
    sys.stderr.write(hide_passwords("".join(traceback.format_exception(error))))
    say("error: this is a fault in tabletwin. Please report it with the lines above.")
    return INTERNAL_ERROR


def _unwind(number: int, frame: FrameType | None) -> None:
    """Leave through every `finally`, which removes the drafts of unfinished files."""
    _signals_received.append(number)
    raise KeyboardInterrupt
