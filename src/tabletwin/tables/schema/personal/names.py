"""Telling people's names from other words, by how they are written and by what they are made of."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum
from functools import cache

from tabletwin.tables.schema.columns import Role
from tabletwin.tables.schema.personal import lexicon
from tabletwin.tables.schema.personal.lexicon import LETTER, SYLLABIC, WORD, words_of

# What parts the words of a name, and what may also stand within one.
_MARKS, _JOINERS = r"\s.,_^/\\|;:+*~#=<>", r"\-'\u2019()\"\u00b7\u30fb"
_NAME = re.compile(rf"{LETTER}+(?:[{_MARKS}{_JOINERS}]+{LETTER}+){{0,7}}[{_MARKS})\"]*")
_NUMBER_AFTER = re.compile(r"[\W_]*\d+$")
_DEDICATION = re.compile(r"(?i)(st|saint|sankt|santa|royal|queen|king|prince(ss)?|our lady)\W")
_SYLLABIC_NAME = re.compile(rf"{SYLLABIC}+(?:[\s,\u30fb]+{SYLLABIC}+)?")
_INITIAL = re.compile(rf"(?<!{LETTER}){LETTER}\.")
# "van", "de" and "bin" are no longer than this.
_PARTICLE = 3
# Fewer values than this can match a list of names by chance.
_FEWEST_FULL, _FEWEST_SINGLE = 3, 4
# Structure shows only among this many.
_FEWEST_UNLISTED = 15


class Case(Enum):
    TITLE = "Title Case"
    UPPER = "UPPER CASE"
    LOWER = "lower case"
    SENTENCE = "Sentence case"
    NONE = "a script without case"


def case_of(cell: str) -> Case:
    if cell.isupper() or cell.islower():
        return Case.UPPER if cell.isupper() else Case.LOWER
    if cell.lower() == cell.upper():
        return Case.NONE
    is_title = all(len(word) <= _PARTICLE or not word.islower() for word in cell.split())
    return Case.TITLE if is_title else Case.SENTENCE


def is_name_shaped(cell: str) -> bool:
    return _NAME.fullmatch(cell) is not None


def holds_listed_name(cell: str) -> bool:
    """Whether a cell has a known name in it, and no word that only things are called by."""
    words = words_of(cell)
    return any(map(_is_only_name, words)) and not any(map(_is_only_thing, words))


def possible_names(cells: list[str]) -> list[str]:
    """Return those of a column's distinct cells that may each be somebody's name.

    Two to four words that are written as a name are taken for one, listed or not, unless there is
    evidence of a thing: in the words themselves, or in the other cells.
    """
    words = {cell: words_of(cell) for cell in cells if is_name_shaped(cell)}
    full = {cell: own for cell, own in words.items() if 2 <= len(own) <= 4}
    found = []
    for case in set(Case) - {Case.SENTENCE}:
        found += _possible_full_names({c: own for c, own in full.items() if case_of(c) is case})
    # One word alone is written like any label, so here it takes a list to make it a name.
    single = [cell for cell, own in words.items() if len(own) == 1]
    alone = [cell for cell in single if len(cell) > _PARTICLE and holds_listed_name(cell)]
    return found + alone * (2 * len(alone) >= len(single))


def _possible_full_names(words: dict[str, list[str]]) -> list[str]:
    """The cells, each with its words, are written in the same case."""
    named = {
        cell
        for cell, (first, *rest) in words.items()
        if _is_given_name(first) and (_is_name(rest[-1]) or not any(map(_is_thing, rest)))
    }
    things = {cell for cell, own in words.items() if any(map(_is_thing, own))} - named
    if len(things) > len(named):
        # The things show how theirs end: in a word such as "Park", or all in a plural.
        ends = Counter(own[-1] for own in words.values())
        letter, count = Counter(words[cell][-1][-1] for cell in things).most_common(1)[0]
        is_usual = count > max(0.7 * len(things), _FEWEST_UNLISTED)
        return [
            cell
            for cell, own in ((cell, words[cell]) for cell in named)
            if not all(map(_is_thing, own)) and ends[own[-1]] < _FEWEST_SINGLE
            if _is_name(own[-1]) or not (is_usual and own[-1].endswith(letter))
        ]
    return [
        cell for cell, own in words.items() if _is_only_name(own[0]) or not _is_only_thing(own[-1])
    ]


def is_everyday(cell: str) -> bool:
    """Whether a cell is made of everyday words that are nobody's name."""
    words = words_of(cell)
    return bool(words) and all(w in lexicon.everyday_words() and not _is_name(w) for w in words)


def may_be_names(cells: list[str]) -> bool:
    """Whether cells are mostly different words that no list knows as a place or a thing."""
    if len(set(cells)) < max(len(cells) / 2, _FEWEST_SINGLE + 1):
        return False
    unknown = (is_name_shaped(c) and not any(map(_is_only_thing, words_of(c))) for c in cells)
    return _share(unknown) >= 0.8


def name_role(sample: list[str], is_hinted: bool = False) -> Role | None:
    """Say which part of a name distinct values are, if any. A hint asks for less evidence."""
    cells = [cell for cell in sample if is_name_shaped(cell) and case_of(cell) is not Case.SENTENCE]
    if len(cells) < max(0.7 * len(sample), 2 if is_hinted else _FEWEST_FULL):
        return None
    if _share(_SYLLABIC_NAME.fullmatch(cell) is not None for cell in cells) > 0.7:
        return _syllabic_role(cells, is_hinted)
    several = _share(re.search(f"[{_MARKS}]{LETTER}", cell) is not None for cell in cells)
    if several >= 0.75:
        return Role.NAME if _are_full_names(cells, several, is_hinted) else None
    if len(cells) < _FEWEST_SINGLE and not is_hinted:
        return None
    # Towns are often named for people, but far more of them have two words.
    enough = (0.13 if several < 0.05 else 0.25 if several < 0.12 else 0.6) + _chance(cells)
    return _single_role(cells, 0.2 if is_hinted else enough)


def are_user_names(sample: list[str]) -> bool:
    """Whether distinct values are names run together or numbered: "annaroy", "aroy", "anna7"."""
    stems = sorted({_NUMBER_AFTER.sub("", cell) for cell in sample})
    if len(stems) < max(len(sample) / 2, _FEWEST_SINGLE + 1):
        return False
    parted = [re.sub(r"(?<=[^\W\dA-Z]{2})(?=[A-Z][^\W\dA-Z])", " ", stem) for stem in stems]
    if set(parted) != set(sample) and name_role(parted):
        return True
    words = ["".join(words_of(stem)) for stem in stems if is_name_shaped(stem) and " " not in stem]
    if sum(len(word) > _PARTICLE for word in words) < 0.7 * len(stems):
        return False
    ends = [end for word in words if (end := _last_of_glued_names(word))]
    # Towns are run together from names too, but share a few endings.
    return len(ends) >= (0.3 + _chance(stems)) * len(stems) and len(set(ends)) > len(ends) / 2


def are_dedications(sample: list[str]) -> bool:
    """Whether some values are like "St Thomas" or "Queen Mary", as institutions are named."""
    return _share(_DEDICATION.match(cell) is not None for cell in sample) >= 0.15


def likelier_part(sample: list[str]) -> Role:
    """Choose the role for values that are known to be names."""
    names = list(map(words_of, sample))
    if _share(len(words) > 1 for words in names) > 0.5:
        return Role.NAME
    words = [word for name in names for word in name]
    given = sum(map(_is_given_name, words))
    return Role.LAST_NAME if sum(map(_is_family_name, words)) > given else Role.FIRST_NAME


def _last_of_glued_names(word: str) -> str | None:
    """Return the second part of a word that is two names, or a name and an initial."""
    if _is_only_thing(word):
        return None
    for cut in range(1, len(word)):
        short, long = sorted((word[:cut], word[cut:]), key=len)
        is_initial = len(short) == 1 and len(long) > _PARTICLE + 1 and not _is_name(word)
        if is_initial and long in lexicon.family_names():
            return long
        for given, family in ((short, long), (long, short)):
            is_long = len(short) >= _PARTICLE and len(long) > _PARTICLE
            if is_long and _is_given_name(given) and _is_family_name(family):
                return word[cut:]
    return word if _is_only_name(word) else None


def _are_full_names(cells: list[str], several: float, is_hinted: bool) -> bool:
    names = [[w for w in words_of(cell) if w not in lexicon.titles()] for cell in cells]
    # Each word counts once, or one make of car would speak for all of its models.
    words = {word for name in names for word in name if len(word) > 2}
    if len(cells) < _FEWEST_UNLISTED and not any(map(_is_name, words)):
        return False
    listed = _share(map(_is_only_name, words))
    things = _share(map(_is_only_thing, words))
    if things > max(listed / 2, 0.08) or _end_in_things(names):
        return False
    if listed >= (0.15 if is_hinted else min(0.2 + _chance(cells), 0.45)):
        return True
    is_cased = _share(case_of(cell) is Case.TITLE for cell in cells) > 0.8
    if is_cased and _share(_INITIAL.search(cell) is not None for cell in cells) > 0.8:
        return len(cells) >= _FEWEST_SINGLE
    pairs = [(name[0], name[-1]) for name in names if 2 <= len(name) <= 4]
    if len(pairs) < max(0.85 * len(cells), _FEWEST_UNLISTED) or several < 0.9:
        return False
    return _combine_freely(pairs) or ((is_cased or listed >= 0.1) and _hardly_recur(pairs))


def _combine_freely(pairs: list[tuple[str, str]]) -> bool:
    """Whether both words come from open vocabularies, and neither fixes the other.

    A model fixes its make, and a species its genus. Colours and sizes fill their grid.
    """
    firsts, lasts = (Counter(side) for side in zip(*set(pairs), strict=True))
    recurs = all(_share(n > 1 for n in side.values()) >= 0.1 for side in (firsts, lasts))
    return recurs and min(len(firsts), len(lasts)) >= max(_FEWEST_UNLISTED, len(pairs) / 4)


def _hardly_recur(pairs: list[tuple[str, str]]) -> bool:
    return all(len(set(side)) >= 0.75 * len(pairs) for side in zip(*pairs, strict=True))


def _single_role(cells: list[str], enough: float) -> Role | None:
    names = [name for name in map(words_of, cells) if name]
    # Among abbreviations, many spell a short name by chance.
    if _share(len("".join(name)) <= 3 for name in names) > 0.6:
        return None
    # Most categories stop here, before the other lists are loaded.
    if len(names) < _FEWEST_UNLISTED and _share(any(map(_is_name, n)) for n in names) < enough / 2:
        return None
    # People's names are all given or all family names. Things named for them are a mixture.
    listed = max(
        _share(any(is_part(word) and not _is_thing(word) for word in name) for name in names)
        for is_part in (_is_given_name, _is_family_name)
    )
    if listed < enough / 2:
        return None
    things = _share(any(map(_is_only_thing, name)) for name in names)
    # Common names are also towns and trades, but a list of those has many that are no names.
    parts = (lexicon.given_names(), lexicon.family_names())
    either = max(_share(map(part.issuperset, names)) for part in parts)
    is_listed = listed >= enough and things <= listed / 3
    return likelier_part(cells) if is_listed or (either >= 0.9 and things < 0.05) else None


def _syllabic_role(cells: list[str], is_hinted: bool) -> Role | None:
    """Judge Chinese, Japanese and Korean values, where a space rarely parts a name."""
    names = ["".join(WORD.findall(cell)) for cell in cells]
    # Towns, wards and diseases end in the character that says what they are.
    endings = Counter(name[-1] for name in names if name[-1] != "\u5b50")
    is_classed = sum(n for _, n in endings.most_common(2)) > max(0.45 * len(names), 4)
    if is_classed or len(names) < (2 if is_hinted else 5):
        return None
    if _share(name in lexicon.places() or _is_only_thing(name) for name in names) > 0.4:
        return None
    family = lexicon.family_names()
    if _share(name in family or name in lexicon.given_names() for name in names) >= 0.3:
        return likelier_part(names)
    starts, ends = map(lexicon.japanese_characters, ("last", "first"))
    spaced = _share(len(WORD.findall(cell)) == 2 and len(cell) <= 8 for cell in cells)
    surnamed = _share(2 <= len(name) <= 3 and name[0] in family for name in names)
    japanese = _share(
        3 <= len(name) <= 6 and not starts.isdisjoint(name[:2]) and not ends.isdisjoint(name[2:])
        for name in names
    )
    is_short = _share(2 <= len(name) <= 3 for name in names) >= 0.9
    if spaced >= 0.9 or japanese >= 0.2 or surnamed >= 0.75:
        return Role.NAME
    if len(names) < _FEWEST_UNLISTED:
        return None
    if is_short and _share(len(name) == 3 for name in names) >= 0.6 and surnamed >= 0.2:
        return Role.NAME
    # A name that no list holds is still spelled with the characters of those that are listed.
    for role, characters in ((Role.LAST_NAME, starts), (Role.FIRST_NAME, _given_characters())):
        if _share(len(name) <= 3 and not characters.isdisjoint(name) for name in names) >= 0.55:
            return role
    return None


@cache
def _given_characters() -> frozenset[str]:
    return frozenset(re.findall(SYLLABIC, "".join(lexicon.given_names())))


def _is_given_name(word: str) -> bool:
    return word in lexicon.given_names()


def _is_family_name(word: str) -> bool:
    return word in lexicon.family_names() or lexicon.ends_like_family_name(word)


def _is_name(word: str) -> bool:
    return word in lexicon.given_names() or word in lexicon.family_names()


def _is_thing(word: str) -> bool:
    return word in lexicon.everyday_words() or word in lexicon.places()


def _is_only_name(word: str) -> bool:
    is_name = _is_name(word) or lexicon.ends_like_family_name(word)
    return len(word) > 2 and is_name and not _is_thing(word)


def _is_only_thing(word: str) -> bool:
    return (len(word) > _PARTICLE or not word.isascii()) and _is_thing(word) and not _is_name(word)


def _end_in_things(names: list[list[str]]) -> bool:
    """Whether names go on to say what was named for someone: a school, a firm, a disease."""
    ends = Counter(name[-1] for name in names if name and not _is_family_name(name[-1]))
    often = max(0.12 * len(names), 2)
    counts = [(end, count) for end, count in ends.items() if len(end) > 1 and not _is_name(end)]
    things = (count for end, count in counts if count > often or end in lexicon.everyday_words())
    return sum(things) > 0.3 * len(names)


def _chance(cells: list[str]) -> float:
    """Return about two standard errors of a share of these cells."""
    return 0.9 / math.sqrt(len(cells))


def _share(marks: Iterable[bool]) -> float:
    counted = list(marks)
    return sum(counted) / max(len(counted), 1)
