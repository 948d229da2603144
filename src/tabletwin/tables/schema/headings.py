"""What the words of a column's name suggest. The values have the last word."""

# ruff: noqa: RUF001

import re
from collections.abc import Set
from dataclasses import dataclass
from itertools import pairwise
from typing import Self


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Those whom a table is about, and others who appear in it.
PEOPLE = _words(
    "patient pat pt person individual subject participant respondent customer cust client user "
    "member employee emp student pupil passenger applicant borrower donor citizen resident guest "
    "subscriber policyholder cardholder beneficiary child household account visitor player voter"
)
STAFF = _words(
    "doctor physician surgeon nurse clinician attending provider teacher manager agent author "
    "owner driver contact mother father parent spouse guardian kin holder recipient sender buyer"
)
NOTES = _words("comment comments note notes remark remarks description text feedback review memo")
_KEYS = _words("id ids uuid guid key pk uid identifier seqn rowid rownames mrn ssn")
_NUMBERED = _words("no nr nbr num number # ref reference serial index idx row ticket invoice")
_EVENTS = _words(
    "order record case visit encounter transaction session invoice ticket claim sample"
)
_THINGS = _EVENTS | _words("item product store movie")
_PLAINLY_PEOPLE = _words(
    "patient person individual subject participant respondent customer client user member employee "
    "student"
)
_CODES = _words(
    "code cd type category cat class group status zip zipcode postcode postal fips region "
    "state county country district city department dept store branch site ward product "
    "browser race ethnicity occupation industry cluster segment channel"
)
_VOCABULARIES = _words(
    "snomed sctid icd drg cpt hcpcs atc loinc rxnorm rxcui ndc gtin ean upc sku naics geoid"
)
_CODED = _words("diagnosis procedure drug medication concept item product article tariff tract")
_INSTITUTIONS = _words(
    "hospital clinic ward facility site centre center school college university station airport "
    "branch store hotel church parish ship"
)
_COUNTS = _words("n num number nb count counts cnt qty quantity total times")
_GROUPINGS = _words("code type class group category range band")
_MEASURES = _words(
    "age year years yr month months week weeks day days hour hours minute minutes second seconds "
    "time timestamp ts epoch date duration price cost amount amt salary income revenue sales fee "
    "balance value weight height width length depth size area volume distance score rate "
    "population temperature temp pressure dose bytes bedrooms bathrooms rooms children passengers "
    "visits created updated modified"
)
# Parts of the words for "name", which head a column of names without being one.
_NAME_WORDS = re.compile(
    r"name|naam|navn|namn|nimi|\b(?:pr[eé]|sobre|cog)?nom(?:e|bre|bres|s)?\b|apellido|nazwisko"
    r"|\bimi[eę]\b|jméno|příjmení|\b(?:soy)?ad[ıi]?\b|\bisim\b|név\b|\bnume\b|\bnama\b|\btên\b"
    r"|\bимя\b|фамилия|отчество|\bфио\b|прізвище|[οό]νομα|επώνυμο|اسم|\bنام\b|\bשם\b|नाम|ชื่อ"
    r"|姓|名称|名前|氏名|名字|이름|성명"
)


@dataclass(frozen=True)
class Heading:
    words: tuple[str, ...]
    # Whether it has a word for "name", in any of the commoner languages.
    says_name: bool = False

    @classmethod
    def of(cls, name: str) -> Self:
        """Split "PassengerId", "patient_nbr" and "userid", but not "valid"."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
        words: list[str] = []
        for word in re.findall(r"[^\W\d_]+|#", spaced.lower()):
            glued = re.fullmatch(r"(.+?)(id|no|nr|num|number|key|name)", word)
            is_glued = glued and any(glued[1] in stems for stems in (PEOPLE, STAFF, _THINGS))
            words += glued.groups() if glued and is_glued else [word]
        return cls(tuple(words), _NAME_WORDS.search(spaced.lower().replace("_", " ")) is not None)

    def has(self, known: Set[str]) -> bool:
        """Whether a word is known, alone or joined to the next: "first name" is "firstname"."""
        return not known.isdisjoint([*self.words, *map("".join, pairwise(self.words))])

    @property
    def last(self) -> str:
        return self.words[-1] if self.words else ""

    @property
    def is_key(self) -> bool:
        return self.last in _KEYS or self.words[:1] == ("id",)

    @property
    def is_numbered(self) -> bool:
        """Named like "Ticket" or "order_no", which may be a key or may not."""
        return self.is_key or self.last in _NUMBERED or self.words == ("unnamed",)

    @property
    def is_person(self) -> bool:
        """Named like "patient_nbr" or "customer", but not "customer_type_id"."""
        rest = [word for word in self.words if word not in _KEYS | _NUMBERED | {"code", "unique"}]
        return (bool(rest) and rest[-1] in PEOPLE and len(rest) <= 2 and self.is_numbered) or (
            self.words in (("mrn",), ("ssn",)) or (len(rest) == 1 and rest[0] in _PLAINLY_PEOPLE)
        )

    @property
    def is_persons_name(self) -> bool:
        is_owned = self.last == "name" and self.has(PEOPLE | STAFF)
        return is_owned or self.has({"fullname", "nickname"})

    @property
    def is_bare_name(self) -> bool:
        return self.words in (("name",), ("names",), ("nom",), ("nombre",))

    @property
    def is_event(self) -> bool:
        """Named like "order_id" or "invoice_no"."""
        return self.is_numbered and not _EVENTS.isdisjoint(self.words[-2:])

    @property
    def is_date(self) -> bool:
        return self.has({"date", "datetime", "dob", "birthdate", "datum"})

    @property
    def is_code(self) -> bool:
        return self.is_key or (self.last in _CODES | _VOCABULARIES and not self.is_measure)

    @property
    def is_code_of_things(self) -> bool:
        """Named like "snomed" or "product_code". A bare "code" may be a person's."""
        is_named = self.last == "code" and self.has(_CODED | _VOCABULARIES)
        return (is_named or self.last in _VOCABULARIES) and not self.has(PEOPLE | STAFF)

    @property
    def is_institution(self) -> bool:
        """Named like "hospital" or "school_name", but not "hospital_contact"."""
        stem = self.words[:-1] if self.last == "name" else self.words
        return not _INSTITUTIONS.isdisjoint(stem[-1:]) and not self.has(PEOPLE | STAFF)

    @property
    def is_measure(self) -> bool:
        if self.is_key or self.last in _GROUPINGS:
            return False
        counts = self.has(_COUNTS - _NUMBERED) or (len(self.words) > 1 and self.words[0] in _COUNTS)
        return counts or self.has(_MEASURES)
