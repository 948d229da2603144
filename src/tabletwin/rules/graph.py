"""Which columns lead to which, for leaving out implied rules and for avoiding cycles."""

from collections import defaultdict
from collections.abc import Container


class Graph:
    def __init__(self) -> None:
        self._next: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, start: str, end: str) -> None:
        self._next[start].add(end)

    def reach(self, start: str, dead_ends: Container[str] = ()) -> set[str]:
        """Return every column that `start` leads to, without passing through a dead end."""
        found: set[str] = set()
        waiting = [start]
        while waiting:
            fresh = self._next[waiting.pop()] - found
            found |= fresh
            waiting += [name for name in fresh if name not in dead_ends]
        return found
