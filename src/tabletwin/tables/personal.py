"""Recognising columns that identify a person, by their values and their header."""

import re

import numpy as np

from tabletwin.tables.headers import PEOPLE, STAFF, Header
from tabletwin.tables.schema import Role

_GIVEN_NAMES = frozenset(
    """
    aaron adam ahmed aisha alan albert alejandro alex alexander ali alice amanda amber amy ana
    andrea andreas andrew angela ann anna anne anthony antonio arthur ashley barbara ben benjamin
    betty bob bradley brandon brenda brian brittany bruce carl carlos carmen carol catherine
    charles cheryl chris christian christina christine christopher claire claudia cynthia daniel
    danielle dave david deborah debra dennis diana diane diego donald donna dorothy douglas edward
    elena elizabeth emily emma eric erin eva fatima francesco francisco frank gary george giovanni
    giuseppe grace gregory hannah hans harry heather helen henry hiroshi ivan jack jacob
    jacqueline james jane janet jason javier jean jeffrey jennifer jeremy jerry jessica joan joe
    john jonathan jorge jose joseph joshua joyce juan judith julia julie justin karen katherine
    kathleen kathryn keith kelly kenneth kevin kimberly klaus kyle larry laura lauren lawrence
    leo liam linda lisa lucas lucy luis lukas manuel marco margaret maria marie mario mark martha
    martin mary matthew megan melissa michael michelle miguel mike mohamed mohammed monica
    muhammad nancy natalie nathan nicholas nicole noah olga oliver olivia omar pamela patricia
    patrick paul pedro peter philip pierre priya rachel rahul raymond rebecca richard robert roger
    ronald rosa ruth ryan sam samantha samuel sandra sara sarah scott sean sharon shirley sofia
    sophia sophie stefan stephanie stephen steve steven susan teresa thomas tiffany timothy tom
    tyler ursula victoria vincent walter wei william wolfgang yuki zachary
    """.split()  # noqa: SIM905
)
_FAMILY_NAMES = frozenset(
    """
    adams allen anderson baker brown campbell carter chen clark davis evans fernandez garcia
    gonzalez hall harris hernandez johnson jones khan kim kumar lee lewis li lopez martinez miller
    mitchell moore nelson nguyen patel perez ramirez roberts robinson rodriguez rossi sanchez
    schmidt silva singh smith taylor thompson torres walker wang williams wilson wright zhang
    """.split()  # noqa: SIM905
)
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof"})
_STREET = "street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|square"

# What the values alone give away: the role, its name in a reason, and the pattern.
_PATTERNS = [
    (role, what, re.compile(pattern, re.IGNORECASE))
    for role, what, pattern in (
        (Role.EMAIL, "e-mail addresses", r"(?:[^@<]*<)?[^@\s]+@[^@\s.]+\.[^@\s]+"),
        (Role.KEY, "social security numbers", r"\d{3}-\d\d-\d{4}"),
        (Role.KEY, "bank account numbers", r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?"),
        (Role.KEY, "card numbers", r"[2-6]\d{3}(?:[- ]?\d{4}){3}|3\d{3}[- ]?\d{6}[- ]?\d{5}"),
        (Role.KEY, "UUIDs", r"\{?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\}?"),
        (Role.KEY, "hashes", r"[\da-f]{32,128}"),
        (
            Role.KEY,
            "network addresses",
            r"\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{1,4}(?::[\da-f]{0,4}){5,7}",
        ),
        (
            Role.PHONE,
            "phone numbers",
            r"(?:\+\d[\d ().-]{7,18}\d|(?:0*1[-. ])?\(?\d{3}(?:\) ?|[-. ])\d{3}[-. ]\d{4}"
            r"|\(?0\d{1,4}\)?[ /-]\d{3,4}[ -]?\d{3,5}|0\d(?:[ .]\d\d){4})(?: ?(?:x|ext\.?) ?\d+)?",
        ),
        (
            Role.ADDRESS,
            "street addresses",
            rf"(?s)\d+\w?,? (?:\S+ ){{1,4}}(?:{_STREET}|apt|suite)\b.*|\d+,? (?:rue|avenue) .+"
            r"|(?:\S+ ?(?:stra\u00dfe|strasse|str\.|weg|straat|gatan)|(?:calle|via|rua) .+) \d+.*"
            r"|\d+ .+[,\n] ?.+,? [A-Z]{2} \d{5}",
        ),
    )
]
_NAME = re.compile(r"[^\W\d_]+(?:[-.,'\u2019()\" ]+[^\W\d_]+){0,7}[.)\"]*")
_FIRST = {"firstname", "forename", "givenname", "fname", "middlename", "vorname", "prenom"}
_LAST = {"lastname", "surname", "familyname", "lname", "maidenname", "nachname", "apellido"}
_PHONE = {"phone", "telephone", "tel", "mobile", "cell", "fax", "telefon", "msisdn", "cellphone"}
_ADDRESS = {"address", "addr", "street", "adresse", "strasse", "direccion"}
_SECRET = {"ssn", "iban", "passport", "mrn", "nino", "username", "login", "password", "imei"}
_SECRET |= {"plate", "license", "licence"}


def personal_role(header: Header, sample: list[str], is_varied: bool) -> tuple[Role, str] | None:
    """Judge a sample of a column's distinct values. Return the role and the reason."""
    sample = [cell.strip()[:200] for cell in sample]
    if any(character.isdigit() or character == "@" for cell in sample for character in cell):
        for role, what, pattern in _PATTERNS:
            if _share(pattern, sample) >= (0.2 if role is Role.EMAIL else 0.5):
                return role, f"the values look like {what}"
    return _named_role(header, sample) or _name_role(header, sample, is_varied)


def may_be_personal(header: Header) -> bool:
    """Whether the header is reason enough to look at a column of integers as text."""
    return header.has(_PHONE | _SECRET | {"card"})


def _named_role(header: Header, sample: list[str]) -> tuple[Role, str] | None:
    digits = sorted(sum(map(str.isdigit, cell)) for cell in sample)[len(sample) // 2]
    if header.has(_PHONE) and 7 <= digits <= 20 and not header.is_measure:
        return Role.PHONE, "named as a phone number, and the values fit"
    if header.has(_ADDRESS) and _share(re.compile(r"(?s)\S+\s.+"), sample) > 0.5:
        is_part = header.last in {"type", "city", "state", "country", "region", "county", "status"}
        if not is_part and (digits or len(sample) > 20):
            return Role.ADDRESS, "named as an address, and the values fit"
    if header.is_persons_name and digits and len(sample) > 10:
        return Role.NAME, "named as a person, with many values"
    is_secret = header.last in _SECRET or (header.has(_SECRET) and header.is_numbered)
    if is_secret and (digits >= 4 or len(sample) > 30):
        return Role.KEY, "named as a personal number or login, and the values fit"
    return None


def _name_role(header: Header, sample: list[str], is_varied: bool) -> tuple[Role, str] | None:
    if _share(_NAME, sample) < 0.8:
        return None
    if header.has(_FIRST) or header.has(_LAST):
        role = Role.FIRST_NAME if header.has(_FIRST) else Role.LAST_NAME
        return role, "named as part of a person's name, and the values fit"
    words = [re.findall(r"[^\W\d_]+", cell.lower()) for cell in sample]
    given, family, titled = (
        sum(not known.isdisjoint(cell) for cell in words) / len(words)
        for known in (_GIVEN_NAMES, _FAMILY_NAMES, _TITLES)
    )
    is_full = sum(len(cell) > 1 for cell in words) > len(words) / 2
    role = Role.NAME if is_full else Role.LAST_NAME if family > given else Role.FIRST_NAME
    is_bare = header.words in (("name",), ("names",), ("nom",), ("nombre",))
    hints = is_bare or header.last in PEOPLE | STAFF
    known = given + family + titled
    is_like_names = is_full and len(sample) > 30 and np.mean([c.istitle() for c in sample]) > 0.8
    if (
        header.is_persons_name
        or (is_bare and is_varied)
        or (hints and (known >= 0.15 or is_like_names))
    ):
        return role, "named as a person, and the values look like names"
    if len(sample) >= 4 and known >= (0.35 if is_full else 0.4 if len(sample) < 50 else 0.25):
        return role, "the values look like people's names"
    return None


def _share(pattern: re.Pattern[str], sample: list[str]) -> float:
    return sum(pattern.fullmatch(cell) is not None for cell in sample) / len(sample)
