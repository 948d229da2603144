"""The words of names, places, streets and everyday things, from all of Faker's locales.

Loading them is slow beside reading a small table, so each is loaded when first asked for.
"""

import pkgutil
import re
import unicodedata
from calendar import month_name
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module

# Not `\w`, which leaves out the vowel signs of Indic scripts and Thai.
LETTER = r"[^\s\x00-@\[-`{-\xbf\d\u060c\u2000-\u200b\u200e-\u2bff\u3000-\u3004\u30fb\uff00-\uff20]"
# Chinese, Japanese and Korean, in which one character is a syllable or a word.
SYLLABIC = r"[\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]"
WORD = re.compile(f"{LETTER}+")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0655'\u2019]")
_PLACES = (
    r"(real_)?city_names|cities|countries|states|provinces|regions|counties|prefectures|cantons"
    r"|departments|municipalities|estados|distritos|districts|metropolitan_cities"
)
_ENDING = 4
# An ending marks a family name if it is this many times commoner among those.
_ODDS = 4


def words_of(text: str) -> list[str]:
    """Split text into words, without the case and the accents that exports often lose."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.replace("\u0131", "i").casefold()))
    return WORD.findall(unicodedata.normalize("NFC", plain))


@cache
def given_names() -> frozenset[str]:
    return _words(_listed("person", r"(first|middle)_\w*names\w*"))


@cache
def family_names() -> frozenset[str]:
    return _words(_listed("person", r"\w*last_\w*names\w*"))


@cache
def titles() -> frozenset[str]:
    return _words(_listed("person", r"\w*(prefixes|suffixes)\w*"))


@cache
def places() -> frozenset[str]:
    towns = (town for _, _, town, _, _ in import_module("faker.providers.geo").Provider.land_coords)
    countries = import_module("faker.providers.date_time").Provider.countries
    capitals = (name for country in countries for name in (country.capital, *country.timezones))
    return _words([*_listed("address", _PLACES), *towns, *capitals])


@cache
def everyday_words() -> frozenset[str]:
    parts_of_places = _listed("address", r"(city|street)_(prefixes|suffixes)", "en_US")
    calendar = [*month_name, *_listed("date_time", "MONTH_NAMES|DAY_NAMES")]
    things = [*_listed("lorem", "word_list"), *_listed("job", r"jobs\w*")]
    return _words([*parts_of_places, *calendar, *things, *_listed("color", "all_colors")])


@cache
def street_words() -> frozenset[str]:
    return _words(_listed("address", r"(street|road)_(prefixes|suffixes)(_long|_short)?"))


@cache
def japanese_characters(part: str) -> frozenset[str]:
    """Return the characters of Japanese "first" or "last" names."""
    return frozenset("".join(_listed("person", f"{part}_names", "ja_JP")))


def ends_like_family_name(word: str) -> bool:
    """Whether a word ends as Kowalski, Petrova and Papadopoulos do, and few other words."""
    return len(word) > _ENDING and word[-_ENDING:] in _family_endings()


@cache
def _family_endings() -> frozenset[str]:
    family, other = (
        Counter(word[-_ENDING:] for word in words if len(word) > _ENDING)
        for words in (family_names(), (places() | everyday_words()) - family_names())
    )
    return frozenset(end for end, count in family.items() if count >= _ODDS * (other[end] + 1))


def _words(texts: Iterable[str]) -> frozenset[str]:
    tokens = set(" ".join(texts).lower().split())
    plain = {token for token in tokens if token.isascii() and token.isalpha()}
    return frozenset(plain.union(words_of(" ".join(tokens - plain))))


def _listed(provider: str, attributes: str, locale: str = "") -> Iterator[str]:
    """Yield the entries of each of a provider's lists whose name matches `attributes`."""
    package, wanted = import_module(f"faker.providers.{provider}"), re.compile(attributes)
    for module in pkgutil.iter_modules(package.__path__):
        if not module.ispkg or not module.name.startswith(locale):
            continue
        lists = vars(import_module(f"{package.__name__}.{module.name}").Provider)
        for name, entries in lists.items():
            if wanted.fullmatch(name) and isinstance(entries, list | tuple | dict):
                # Some entries pair a code with a name.
                if isinstance(entries, dict):
                    entries = [text if str(key).isdigit() else key for key, text in entries.items()]
                texts = (entry[-1] if isinstance(entry, tuple) else entry for entry in entries)
                yield from (text for text in texts if isinstance(text, str))
