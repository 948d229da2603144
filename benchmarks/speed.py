"""Time every command, check, measure and generator on simulated tables, with peak memory.

"Command line" is a whole process. "Python" and the peer are one call that reads the same files,
after its imports. A cell that is projected to pass --limit is skipped, and marked.

    speed.py --headline                          the table of docs/speed.md, in a few minutes
    speed.py --ten-million                       its last rows
    speed.py --jobs 'check:*' --rows 1000        a part
    speed.py                                     everything, for many hours
"""

import compileall
import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from harness import TABLETWIN, Failed, Timing, arguments, print_table, time_process, time_script
from speed_jobs import JOBS, PEERS, Job
from speed_tables import TARGET, Tables

import tabletwin
from tabletwin.report.wording import duration

WAYS = ("command", "python", "peer")
HEADER = (
    "Job",
    "Rows x columns",
    "Command line, s",
    "CPU, s",
    "MiB",
    "Python, s",
    "MiB",
    "Peer, s",
    "Note",
)
_SMALL, _LARGE, _MILLION, _WIDE = (1000, 15), (100_000, 15), (1_000_000, 15), (1000, 300)
HEADLINE = {
    "command:synth": [_SMALL, _LARGE],
    **{job.name: [_SMALL, _LARGE] for job in JOBS if job.name.startswith("feature:")},
    "command:audit": [_SMALL, _WIDE, _MILLION],
    "command:rank": [_SMALL, _WIDE, _MILLION],
    "sample:trees": [_MILLION],
}
TEN_MILLION = {name: [(10**7, 15)] for name in ("command:audit", "command:rank", "sample:trees")}
# For the real, synthetic and held-out tables together, with room for an output.
_DISK_BYTES_A_CELL = 12
# On a table smaller than this, most of our time is start-up, which does not grow.
_FEW_CELLS = 1_000_000


class Bench:
    def __init__(self, folder: Path, ways: list[str], peers_python: str, limit: float) -> None:
        self.folder, self.ways, self.peers_python, self.limit = folder, ways, peers_python, limit
        self.small = Tables(folder, 1000, 15)
        # The size and seconds of each job's timings so far, by the job and the way.
        self.seen: dict[tuple[str, str], list[tuple[Tables, float]]] = {}

    def start_up(self) -> Iterator[tuple]:
        """Give the start-up times. The demo runs once before, and fills Numba's cache."""
        demo = (*TABLETWIN, "demo", "--out", self.folder / "demo")
        for name, command, repeats in [
            ("tabletwin --help", (*TABLETWIN, "--help"), 5),
            ("import tabletwin", (sys.executable, "-c", "import tabletwin"), 5),
            ("tabletwin demo", demo, 2),
        ]:
            best = min((time_process(command) for _ in range(repeats)), key=lambda t: t.seconds)
            yield (f"`{name}`", "", *_cells(best), "", "", "", f"best of {repeats}")

    def row(self, job: Job, tables: Tables) -> tuple:
        is_demo = job.names & {"linked", "histories"}
        size = f"{tables.rows:,}" if is_demo else f"{tables.rows:,} x {tables.columns}"
        if tables.cells * _DISK_BYTES_A_CELL > shutil.disk_usage(self.folder).free:
            return (job.name, size, *[""] * 6, "skipped: too little free disk")
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            command, python, peer = (self._timed(job, tables, way, out) for way in WAYS)
        notes = [_copies_found(command), _ratio(job, python, peer)]
        cells = (*_cells(command), *_cells(python)[::2], _cells(peer)[0])
        return (job.name, size, *cells, "; ".join(filter(None, notes)))

    def _timed(self, job: Job, tables: Tables, way: str, out: str) -> Timing | str:
        timer = self._timer(job, tables, way, out)
        if way not in self.ways or timer is None:
            return ""
        seen = self.seen.setdefault((job.name, way), [])
        growth, least = (PEERS[job.name].growth, 0) if way == "peer" else (job.growth, _FEW_CELLS)
        smaller = [
            seconds * (tables.cells / max(earlier.cells, least)) ** growth
            for earlier, seconds in seen
            if earlier.rows <= tables.rows and earlier.columns <= tables.columns
        ]
        if smaller and smaller[-1] > self.limit:
            return f"skipped (projected {duration(smaller[-1])})"
        needed = job.names & tables.paths.keys()
        self.small.write(needed)
        try:
            if job.name.startswith("sample:"):
                self._need_model(job, tables, out)
            else:
                tables.write(needed)
            if tables == self.small and way == "command" and job.warms_up:
                timer()  # compiles what the demo does not use
            timing = timer()
        except TimeoutError as error:
            seen.append((tables, self.limit))
            return str(error)
        except Failed as error:
            return f"failed: {str(error).splitlines()[-1][:80]}"
        seen.append((tables, timing.seconds))
        return timing

    def _timer(self, job: Job, tables: Tables, way: str, out: str) -> Callable[[], Timing] | None:
        names = self._names(job, tables, out)
        if way == "command":
            return partial(self._commands, job.command.splitlines(), names)
        inputs = {"timed": names, "small": self._names(job, self.small, out)}
        bind = "globals().update(inputs['timed'])"
        if way == "python" and job.python:
            if job.name.startswith("sample:"):
                inputs["small"]["model"] = names["model"]
            warm_up = f"globals().update(inputs['small'])\n{job.python}" if job.warms_up else ""
            setup = f"import tabletwin\n{warm_up}\n{bind}"
            return partial(time_script, sys.executable, setup, job.python, inputs, self.limit)
        if way == "peer" and (peer := PEERS.get(job.name)):
            setup = f"import pandas as pd\n{peer.imports}\n{bind}"
            return partial(time_script, self.peers_python, setup, peer.call, inputs, self.limit)
        return None

    def _commands(self, lines: list[str], names: dict) -> Timing:
        commands = ([word.format(**names) for word in shlex.split(line)] for line in lines)
        timings = [time_process((*TABLETWIN, *words), self.limit) for words in commands]
        return Timing(
            sum(one.seconds for one in timings),
            sum(one.cpu_seconds for one in timings),
            max(one.peak_mib for one in timings),
            timings[-1].result,
        )

    def _names(self, job: Job, tables: Tables, out: str) -> dict:
        model = self.folder / f"{job.model}-{_learned_from(job, tables).rows}x{tables.columns}.twin"
        return tables.paths | {"target": TARGET, "rows": tables.rows, "model": model, "out": out}

    def _need_model(self, job: Job, tables: Tables, out: str) -> None:
        model = self._names(job, tables, out)["model"]
        if not model.exists():
            source = _learned_from(job, tables)
            source.write(["real"])
            fit = ("fit", source.paths["real"], "--generator", job.model, "--out", model)
            time_process((*TABLETWIN, *fit), self.limit)


def _learned_from(job: Job, tables: Tables) -> Tables:
    """Large samples all come from one model, so that their times compare."""
    if job.name.startswith("sample:"):
        return Tables(tables.folder, min(tables.rows, 100_000), tables.columns)
    return tables


def _cells(timing: Timing | str) -> tuple:
    if isinstance(timing, str):
        return (timing, "", "")
    return (timing.seconds, timing.cpu_seconds, round(timing.peak_mib))


def _copies_found(command: Timing | str) -> str:
    if isinstance(command, str) or not command.result.startswith("{"):
        return ""
    findings = json.loads(command.result)["tables"][0]["findings"]
    rows = [finding["rows"] for finding in findings if finding["check"] == "copies"]
    return f"{max(rows):,} copied rows reported" if rows else "the copied rows were NOT reported"


def _ratio(job: Job, python: Timing | str, peer: Timing | str) -> str:
    if isinstance(python, str) or isinstance(peer, str):
        return f"peer: {PEERS[job.name].name}" if peer else ""
    return f"{peer.seconds / python.seconds:,.1f}x the speed of {PEERS[job.name].name}"


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--headline", action="store_true", help="a short choice of jobs and sizes")
    parser.add_argument("--ten-million", action="store_true", help="the jobs at that many rows")
    parser.add_argument("--jobs", nargs="+", default=["*"], help="patterns, such as 'measure:*'")
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 100_000, 10_000_000])
    parser.add_argument("--columns", nargs="+", type=int, default=[15, 300])
    parser.add_argument("--ways", nargs="+", choices=WAYS, help="default: all that apply")
    parser.add_argument("--limit", type=float, default=600, help="seconds a cell (default: 600)")
    parser.add_argument("--folder", type=Path, help="keep the simulated tables here between runs")
    asked = parser.parse_args()
    chosen = TEN_MILLION if asked.ten_million else HEADLINE if asked.headline else None

    def is_asked(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in asked.jobs)

    def rows(bench: Bench) -> Iterator[tuple]:
        if is_asked("start-up") and not asked.ten_million:
            yield from bench.start_up()
        grid = [(rows, columns) for columns in asked.columns for rows in asked.rows]
        for job in filter(lambda job: is_asked(job.name), JOBS):
            for size in chosen.get(job.name, []) if chosen else grid:
                yield bench.row(job, Tables(bench.folder, *size))

    # An install does this, but a checkout may lack it.
    compileall.compile_dir(Path(tabletwin.__file__).parent, quiet=2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = asked.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        ways = asked.ways or list(WAYS[:2] if chosen else WAYS)
        table = rows(Bench(folder, ways, asked.peers_python, asked.limit))
        shown = [at for at, title in enumerate(HEADER) if "peer" in ways or "Peer" not in title]
        print_table([HEADER[at] for at in shown], ([row[at] for at in shown] for row in table))


if __name__ == "__main__":
    main()
