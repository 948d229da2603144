import queue

from tabletwin import progress
from tabletwin.cli import progress as display


def test_a_log_gets_the_share_done_and_an_estimate(monkeypatch):
    lines = queue.Queue()
    monkeypatch.setattr(display, "say", lines.put)
    monkeypatch.setattr(display, "_FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(display, "_NEXT_LINE_SECONDS", 0.01)
    with display.showing_progress("Working"), progress.task("Counting", total=8) as advance:
        advance(2)
        line = next(line for line in iter(lambda: lines.get(timeout=30), None) if "%" in line)
    assert line.startswith("Counting: 25%, about ")
