"""Dates and times as people write them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from tabletwin.tables.values.numbers import number_strings
from tabletwin.tables.values.precision import DAY, from_seconds, to_seconds

# The month and day of the dates that stand for none, such as 9999-12-31 and 1899-12-30.
YEAR_ENDS = ("01-01", "12-30", "12-31")
_MOST_FORMATS = 8
_MONTH = (
    r"(?P<b>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:(?P<a>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? )?"
_YEAR, _LONG_YEAR = r"(?P<Y>\d{4}|\d\d)", r"(?P<Y>[12]\d{3}|9999)"
# A zone's name, such as CET or Europe/Oslo, is kept as it is written, and shifts no clock.
_ZONE_NAME = r" (?-i:[A-Z]{2,4}T)| [a-z]{2,10}/[a-z_/]{3,30}"
_ZONE = rf"(?: ?(?P<z>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)|{_ZONE_NAME})?"
_CLOCK = r"(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?P<f>\.\d{1,9})?)?(?: ?(?P<p>[ap]m))?"
# After a date, Oracle and Db2 write the clock with dots, and SAS joins the two with a colon.
_LOOSE_CLOCK = (
    r"(?P<H>\d\d?)[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d)(?P<f>\.\d{1,9}|,(?:\d{3}){1,3})?)?"
    r"(?: ?(?P<p>[ap]m))?"
)
_TIME = rf"(?:(?:[-T:_]|,? +){_LOOSE_CLOCK}{_ZONE})?"
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"{_LONG_YEAR}[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?){_TIME}",
        rf"{_LONG_YEAR}-(?P<m>\d\d)-(?P<d>\d\d)T(?P<H>\d\d)",
        rf"{_LONG_YEAR}\u5e74(?P<m>\d\d?)\u6708(?P<d>\d\d?)\u65e5{_TIME}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}{_TIME}",
        rf"(?P<first>\d\d?)\. ?(?P<second>\d\d?)\. ?{_LONG_YEAR}{_TIME}",
        rf"(?P<first>\d\d)\.(?P<second>\d\d)\.(?P<Y>\d\d){_TIME}",
        rf"{_WEEKDAY}(?P<d>\d\d?)[-/ ]?{_MONTH}[-/ ]?{_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_MONTH}[- ](?P<d>\d\d?)(?:, |[- ]){_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_MONTH} +(?P<d>\d\d?) {_CLOCK}{_ZONE} {_LONG_YEAR}",
        r"(?P<Y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)"
        rf"(?:[T _]?(?P<H>[0-2]\d):?(?P<M>[0-5]\d):?(?P<S>[0-5]\d)(?P<f>\.\d{{1,9}})?{_ZONE})?",
        r"(?P<Y>(?:19|20)\d\d)[-/](?P<m>0[1-9]|1[0-2])",
        r"(?P<m>0[1-9]|1[0-2])[-/](?P<Y>(?:19|20)\d\d)",
        rf"{_MONTH}[- ]?{_LONG_YEAR}",
        _CLOCK,
    )
]
_UNKNOWN = r"(?:00|99|un?k?|xx|--|\?\?)"
# These are dates only among full ones.
_PARTIAL_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        r"(?P<Y>(?:19|20)\d\d)",
        rf"{_LONG_YEAR}[-/.](?:{_UNKNOWN}|(?P<m>\d\d))[-/.]{_UNKNOWN}",
        rf"{_UNKNOWN}[-/. ]?(?:{_UNKNOWN}|(?P<m>\d\d)|{_MONTH})[-/. ]?{_LONG_YEAR}",
        rf"(?P<m>\d\d?)[./](?:{_UNKNOWN}/)?{_LONG_YEAR}",
        rf"{_MONTH}{_LONG_YEAR}",
        r"(?P<Y>(?:19|20)\d\d)(?:00|99|(?P<m>0[1-9]|1[0-2]))(?:00|99)?",
    )
]
_DAY_AND_MONTH = re.compile(r"(%-?)([dm])(\W+%-?)([dm])(?=\W+%[Yy])")
_DOTTED_CLOCK = re.compile(r"(?P<H>\d\d)\.(?P<M>\d\d)\.(?P<S>\d\d)")
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)?")
# The codes that have a second spelling: without a leading zero, or with the month in full.
_VARIANTS = {"%-d": "%d", "%-m": "%m", "%-H": "%H", "%-I": "%I", "%B": "%b"}
# Not a code of strftime's: it leads a format that is written in capitals, as in 25MAR2020.
_CAPITALS = "^"

# Takes each cell's style, None where it shows none. Gives those that count, the commonest first.
Vote = Callable[[Sequence[str | None]], list[str]]

# Formats for a spreadsheet's day numbers, in which 1970 began on day 25,569.
SERIAL_DAYS, SERIAL_TIMES = "serial days", "serial times"
_SERIAL_1970 = 25569


@dataclass(frozen=True)
class DateFormat:
    """How a column spells its datetimes. All `formats` are read, and the first is written."""

    formats: tuple[str, ...]
    # What is written for %z: "Z" or "+01:00".
    offset: str = ""

    def __post_init__(self) -> None:
        if not self.formats:
            raise ValueError("dates need a format")

    @property
    def has_date(self) -> bool:
        return bool(re.search("%[YyFDs]|^serial", self.formats[0]))

    @property
    def has_time(self) -> bool:
        return any(re.search("%-?[HITRs]|^serial times", form) for form in self.formats)

    @property
    def is_day_first(self) -> bool | None:
        """None where the spelling leaves no doubt."""
        found = _DAY_AND_MONTH.search(" or ".join(self.formats))
        return found[2] == "d" if found else None

    @property
    def swapped(self) -> "DateFormat":
        """The same with day and month the other way round."""
        formats = tuple(_DAY_AND_MONTH.sub(r"\1\4\3\2", form) for form in self.formats)
        return DateFormat(formats, self.offset)

    @property
    def partial(self) -> list[str]:
        """The formats without a day, where they stand among full ones."""
        return [] if _is_partial(self.formats[0]) else list(filter(_is_partial, self.formats))

    @property
    def dtype(self) -> str:
        if not self.has_time:
            return "Date"
        return "Datetime us" + " UTC" * bool(self.offset) if self.has_date else "Time"

    def by_vote(self, cells: list[str], vote: Vote) -> "DateFormat":
        """Keep the formats that `vote` finds among cells that were read in this one."""
        order = "dm" if self.is_day_first else "md"
        matches = list(map(_match_among_dates, cells))
        formats, offset = _usual(matches, order, vote)
        known = set(map(_padded, self.formats))
        formats = tuple(form for form in formats if _padded(form) in known)
        if self.partial:
            # A partial format stays where it is the usual way to write its period's first day.
            seconds = self.parse(pl.Series(cells, dtype=pl.String))
            styles = pl.Series(
                [m and _padded(_format(m, order)[0]) for m in matches], dtype=pl.String
            )
            for form in DateFormat(formats or self.formats[:1]).partial:
                rivals = styles.set(~_starts_period(seconds, form), None).to_list()
                if next(iter(vote(rivals)), "") != _padded(form):
                    formats = tuple(other for other in formats if other != form)
        if formats or len(known) == 1:
            return DateFormat(formats or self.formats[:1], offset)
        return DateFormat(("%Y-%m-%d" if self.has_date else "%H:%M:%S",))

    def parse(self, text: pl.Series) -> pl.Series:
        """Return seconds since 1970 in UTC, null where a cell is in none of the formats."""
        text = text.str.strip_chars()
        seconds = _parse(text, self.formats[0])
        for form in self.formats[1:]:
            seconds = seconds.fill_null(_parse(text, form))
        return seconds

    def spell(self, seconds: pl.Series) -> pl.Series:
        if self.formats[0] in (SERIAL_DAYS, SERIAL_TIMES):
            return number_strings((seconds / DAY + _SERIAL_1970).round(10))
        form = self.formats[0].replace("%z", self.offset or "+00:00")
        text = _spell(seconds + self.shift, form)
        timed = [one for one in self.formats if DateFormat((one,)).has_time]
        if timed and timed[0] != self.formats[0]:
            # Where bare dates are the commonest, a time of day must still be written.
            exact = DateFormat((timed[0],), self.offset).spell(seconds)
            text = exact.zip_with(((seconds + self.shift) % DAY != 0).fill_null(False), text)
        # The commonest is written last, and a year after a month.
        for form in sorted(self.partial, key=_has_month)[::-1]:
            text = _spell(seconds, form).zip_with(_starts_period(seconds, form), text)
        return text

    @property
    def shift(self) -> int:
        """The seconds by which the written clock is ahead of UTC."""
        found = _OFFSET.fullmatch(self.offset)
        if not found:
            return 0
        return int(f"{found[1]}1") * (int(found[2]) * 3600 + int(found[3] or 0) * 60)

    @property
    def zone(self) -> str:
        """The time zone with the written offset, where there is one of whole hours."""
        hours, rest = divmod(-self.shift, 3600)
        return f"Etc/GMT{hours:+d}" if 0 < abs(hours) < 13 and not rest else "UTC"


def spellings(text: pl.Series, sample: list[str]) -> list[DateFormat]:
    """Return the ways to read a column as dates: none, one, or day-first and month-first."""
    matches = [match for cell in sample if (match := _match(cell))]
    partial = sum(any(shape.fullmatch(cell) for shape in _PARTIAL_SHAPES) for cell in sample)
    if len(matches) <= max((len(sample) - partial) / 2, partial / 4):
        return []
    day_first, month_first = (_learn(text, matches, order) for order in ("dm", "md"))
    found = [day_first] if day_first == month_first else [day_first, month_first]
    if all(_DOTTED_CLOCK.fullmatch(match[0]) for match in matches):
        found.append(DateFormat(("%H.%M.%S",)))
    return found


def own_format(cell: str) -> str | None:
    """Return the format that one cell shows, with zero-padded numbers, and the day first."""
    match = _match(cell)
    return re.sub(r"%-", "%", _format(match, "dm")[0]) if match else None


def looks_like_date(cell: str) -> bool:
    return _match(cell) is not None


def _match(cell: str) -> re.Match[str] | None:
    cell = cell.strip()
    if not 4 <= len(cell) <= 60 or not (cell[-1].isdigit() or cell[:1].isdigit() or ":" in cell):
        return None
    return next(filter(None, (shape.fullmatch(cell) for shape in _SHAPES)), None)


def _match_among_dates(cell: str) -> re.Match[str] | None:
    matches = (shape.fullmatch(cell.strip()) for shape in _PARTIAL_SHAPES)
    return next(filter(None, matches), None) or _match(cell)


def _is_partial(form: str) -> bool:
    return "%Y" in form and not re.search("%[-_0]?[dejUVW]", form)


def _has_month(form: str) -> bool:
    return bool(re.search("%-?[mbB]", form))


def _starts_period(seconds: pl.Series, form: str) -> pl.Series:
    moments = from_seconds(seconds)
    return (moments.dt.truncate("1mo" if _has_month(form) else "1y") == moments).fill_null(False)


def _spell(seconds: pl.Series, form: str) -> pl.Series:
    text = from_seconds(seconds).dt.to_string(form.removeprefix(_CAPITALS))
    return text.str.to_uppercase() if form.startswith(_CAPITALS) else text


def _learn(text: pl.Series, matches: list[re.Match[str]], order: str) -> DateFormat:
    return with_rarer_formats(DateFormat(*_usual(matches, order, _by_count)), text, order)


def with_rarer_formats(usual: DateFormat, text: pl.Series, order: str = "dm") -> DateFormat:
    """Add the formats of the cells that the usual ones do not read, such as partial dates."""
    unread = text.filter(usual.parse(text).is_null()).drop_nulls().unique().sort()
    found = filter(None, map(_match_among_dates, unread.head(500)))
    others = {_format(match, order)[0] for match in found}
    every = sorted((*usual.formats, *sorted(others - set(usual.formats))), key=_is_partial)
    return DateFormat(tuple(every[:_MOST_FORMATS]), usual.offset)


def _by_count(styles: Sequence[str | None]) -> list[str]:
    return [style for style, _ in Counter(styles).most_common() if style is not None]


def _usual(
    matches: Sequence[re.Match[str] | None], order: str, vote: Vote
) -> tuple[tuple[str, ...], str]:
    """Return the formats of matched cells, and their usual offset from UTC."""
    cells = [_format(match, order) if match else ("", {}) for match in matches]
    formats = vote([_padded(form) or None for form, _ in cells])[:_MOST_FORMATS]
    for variant, code in _VARIANTS.items():
        if vote([shown.get(code) for _, shown in cells])[:1] == [variant]:
            formats = [form.replace(code, variant) for form in formats]
    if vote([shown.get(_CAPITALS) for _, shown in cells])[:1] == [_CAPITALS]:
        formats = [_CAPITALS + form for form in formats]
    offsets = vote([(match.groupdict().get("z") or "") if match else None for match in matches])
    return tuple(sorted(formats, key=_is_partial)), next(iter(offsets), "")


def _padded(form: str) -> str:
    return form.removeprefix(_CAPITALS).replace("%-", "%").replace("%B", "%b")


def _format(match: re.Match[str], order: str) -> tuple[str, dict[str, str]]:
    """Return a matched cell's strftime format, and the variant that it shows of each code."""
    fields = {name: value for name, value in match.groupdict().items() if value}
    form, end, shown = "", 0, {}
    for name in sorted(fields, key=match.start):
        value = fields[name]
        code = {"first": order[0], "second": order[1]}.get(name, name)
        if code == "Y" and len(value) == 2:
            code = "y"
        elif code in "ab" and len(value) > 3:
            code = code.upper()
        elif code == "f" and value.startswith(","):
            form, code = form + ",", f"{len(value) - 1}f"
        elif code == "f":
            code = f".{(len(value) + 1) // 3 * 3}f"
        elif code == "p" and value.islower():
            code = "P"
        elif code == "H" and "p" in fields:
            code = "I"
        code = f"%-{code}" if code in "dmHI" and len(value) == 1 else f"%{code}"
        if name == "b":
            shown[_CAPITALS] = _CAPITALS * value.isupper()
        # "25" does not show whether a column pads with zeros, nor "May" whether it abbreviates.
        if not re.fullmatch(r"[1-9]\d|may", value.lower()):
            shown[_padded(code)] = code
        form += match.string[end : match.start(name)] + code
        end = match.end(name)
    return form + match.string[end:], shown


def _parse(text: pl.Series, form: str) -> pl.Series:
    if form in (SERIAL_DAYS, SERIAL_TIMES):
        days = text.cast(pl.Float64, strict=False)
        days = days.set(~days.is_between(0, 1e6).fill_null(True), None)
        return ((days - _SERIAL_1970) * DAY).round()
    form = re.sub(r"%\.\df", "%.f", form.removeprefix(_CAPITALS)).replace("%-", "%")
    if _is_partial(form) and not _has_month(form):
        text, form = text + " 01", form + " %m"
    if form.endswith("T%H"):
        text, form = text + ":00", form + ":%M"
    if "%z" in form:
        text, form = text.str.replace(r"UTC|GMT", "Z"), form.replace("%z", "%#z")
    if form.startswith("%H%M"):
        # A tool that took 0930 for a number writes 930.
        text = text.str.zfill(len(form))
    if not DateFormat((form,)).has_date:
        return to_seconds(text.str.to_time(form, strict=False))
    if "%Y" in form:
        # %Y would take "04" for the year 4.
        text = text.set(~text.str.contains(r"\d{4}").fill_null(True), None)
    moments = text.str.to_datetime(form, time_unit="us", strict=False)
    if "%y" in form:
        # Tables hold more births of the 1950s than plans for the 2050s.
        moments = moments.dt.offset_by("-100y").zip_with(moments.dt.year() >= 2040, moments)
    return to_seconds(moments)
