"""Lets long jobs say how far they are, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(title: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Announce a job. The context gives a function that takes each amount of work done."""
    listener = _listener.get()
    return listener(title, total) if listener else nullcontext(lambda amount: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
