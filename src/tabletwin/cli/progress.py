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
    quiet_seconds: float = 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def advance(self, amount: float) -> None:
        self.done += amount

    def say_if_due(self) -> None:
        elapsed = self.elapsed
        if elapsed < self.quiet_seconds:
            return
        self.quiet_seconds = elapsed + _NEXT_LINE_SECONDS
        if self.total and 0 < self.done < self.total:
            share = self.done / self.total
            say(f"{self.title}: {share:.0%}, about {duration(elapsed / share - elapsed)} left")
        else:
            say(f"{self.title}...")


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
            slow = [task for task in running if task.elapsed >= _FIRST_LINE_SECONDS]
            if slow:
                slow[-1].say_if_due()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield listener
    finally:
        finished.set()
