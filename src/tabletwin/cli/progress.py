"""Shows the library's progress: live bars in a terminal, a line now and then in a log."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tabletwin import progress
from tabletwin.cli.streams import say
from tabletwin.report.wording import duration, visible

_FIRST_LINE_SECONDS = 1.0
_NEXT_LINE_SECONDS = 10.0


@contextmanager
def showing_progress(title: str) -> Iterator[None]:
    """Show `title` while the block runs, and under it each task that the library announces."""
    display = _bars() if sys.stderr.isatty() else _lines()
    with display as listener, progress.listening(listener), progress.task(title):
        yield


@contextmanager
def _bars() -> Iterator[progress.Listener]:
    from rich import progress as rich
    from rich.console import Console

    bars = rich.Progress(
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(compact=True),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
    )

    @contextmanager
    def listener(title: str, total: float | None) -> Iterator[progress.Advance]:
        task = bars.add_task(visible(title), total=total)
        try:
            yield lambda amount: bars.advance(task, amount)
        finally:
            bars.remove_task(task)

    with bars:
        yield listener


@dataclass(eq=False)
class _Task:
    title: str
    total: float | None
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)
    line_due: float = 0.0

    def advance(self, amount: float) -> None:
        self.done += amount

    def line(self, now: float) -> str:
        if not (self.total and 0 < self.done < self.total):
            return f"{self.title}..."
        share = self.done / self.total
        left = (now - self.started) * (1 / share - 1)
        return f"{self.title}: {share:.0%}, about {duration(left)} left"


@contextmanager
def _lines() -> Iterator[progress.Listener]:
    running: list[_Task] = []
    finished = threading.Event()

    @contextmanager
    def listener(title: str, total: float | None) -> Iterator[progress.Advance]:
        task = _Task(title, total)
        running.append(task)
        try:
            yield task.advance
        finally:
            running.remove(task)

    def watch() -> None:
        while not finished.wait(_FIRST_LINE_SECONDS / 2):
            now, tasks = time.monotonic(), list(running)
            slow = [task for task in tasks if now - task.started >= _FIRST_LINE_SECONDS]
            if slow and now >= slow[-1].line_due:
                say(slow[-1].line(now))
                for task in slow:
                    task.line_due = now + _NEXT_LINE_SECONDS

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield listener
    finally:
        finished.set()
