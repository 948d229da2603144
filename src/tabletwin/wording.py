"""Lists and counts in words, for every message."""

from collections.abc import Iterable


def listed(words: Iterable[str], most: int = 6, last: str = "and") -> str:
    """Join words as in "a, b and c". Past `most` of them, the rest are counted."""
    shown = list(words)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(names: Iterable[str], most: int = 6) -> str:
    return listed(map(repr, names), most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
