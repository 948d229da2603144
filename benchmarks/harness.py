"""What the benchmarks share: arguments, timing with peak memory, peers and Markdown tables."""

import argparse
import json
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

TABLETWIN = (sys.executable, "-m", "tabletwin")

# A process inherits its parent's peak memory, so a small process starts the one that is timed.
_LAUNCHER = """\
import os, signal, sys, time
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
_, status, used = os.wait4(child, 0)
seconds, status = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
print(f"\\n{status}", seconds, used.ru_utime + used.ru_stime, used.ru_maxrss, end="")
"""
_SCRIPT = """\
import json, sys, time
inputs, result = json.loads(sys.argv[1]), None
{setup}
_started = time.perf_counter()
{call}
_seconds = time.perf_counter() - _started
with open(sys.argv[2], "w") as _answer:
    json.dump([_seconds, result], _answer, default=lambda value: value.tolist())
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    # The most memory that the process held. None for a call in this process.
    peak_mib: float | None = None
    # What the call returned, what the process printed, or what the script left in `result`.
    result: Any = None


class Failed(RuntimeError):
    """A timed process ended with an error."""


def arguments(description: str | None, data: bool = True) -> argparse.ArgumentParser:
    """Start a benchmark's parser: `data` is the public data folder, which holds tables/."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if data:
        parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument(
        "--peers-python",
        default=sys.executable,
        metavar="PYTHON",
        help="the interpreter that has the peers installed (default: this one)",
    )
    return parser


def time_call(call: Callable[[], Any], repeats: int = 1) -> Timing:
    """Time a call in this process, and keep the quickest of `repeats`."""
    timings = []
    for _ in range(repeats):
        started, cpu_started = time.perf_counter(), time.process_time()
        result = call()
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        timings.append(Timing(seconds, cpu_seconds, result=result))
    return min(timings, key=lambda timing: timing.seconds)


def time_process(command: Sequence[object], limit: float | None = None) -> Timing:
    """Time a whole process. Raises TimeoutError after `limit` seconds, and Failed on an error."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, limit or 0, *command]
    ended = subprocess.run(list(map(str, launcher)), capture_output=True, text=True)
    if ended.returncode:
        raise Failed(ended.stderr[-2000:].strip())
    output, _, measured = ended.stdout.rpartition("\n")
    status, seconds, cpu_seconds, peak = map(float, measured.split())
    if limit and seconds >= limit:
        raise TimeoutError(f"stopped after {limit:.0f} s")
    if status:
        raise Failed(ended.stderr[-2000:].strip() or f"exit status {status:.0f}")
    return Timing(
        seconds, cpu_seconds, peak / 2 ** (20 if sys.platform == "darwin" else 10), output
    )


def time_script(
    python: str, setup: str, call: str, inputs: Any = None, limit: float | None = None
) -> Timing:
    """Run `setup` and then `call` in a fresh `python`, such as the peers', timing `call` alone.

    Both see `inputs`, which goes through JSON. `call` may leave a value in `result`.
    """
    script = _SCRIPT.format(setup=textwrap.dedent(setup), call=textwrap.dedent(call))
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer.json"
        whole = time_process([python, "-c", script, json.dumps(inputs, default=str), answer], limit)
        seconds, result = json.loads(answer.read_text())
    return replace(whole, seconds=seconds, result=result)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)
