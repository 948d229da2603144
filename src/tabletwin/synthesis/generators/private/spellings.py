"""How a column spells its numbers or dates, and how finely. Each cell votes, with noise."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabletwin.errors import InputError
from tabletwin.privacy.differential.curator import Confidential, Curator
from tabletwin.privacy.differential.description import PublicDescription
from tabletwin.tables.encoded import Feature
from tabletwin.tables.options import DAY_FIRST
from tabletwin.tables.origin import Container, Form
from tabletwin.tables.schema.columns import Column, Kind, Period
from tabletwin.tables.values import dates, numbers
from tabletwin.tables.values.cells import MISSING_WORDS, to_values
from tabletwin.tables.values.precision import DAY, from_seconds
from tabletwin.tables.values.words import CENSORED, Word, is_censored, past_limit

SPELLINGS = "spellings and precision"
# With this many decimals or more, numbers are taken to have no step.
_FULL_PRECISION = 7
_ISO = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d")
# The grids that a datetime may lie on, coarsest first.
_GRIDS: dict[str, tuple[float, Period | None]] = {
    "1y": (DAY, Period.YEAR),
    "1mo": (DAY, Period.MONTH),
    "1d": (DAY, None),
    "1h": (3600.0, None),
    "1m": (60.0, None),
    "1s": (1.0, None),
}


@dataclass(frozen=True)
class Spelling:
    feature: Feature
    form: Form
    # Whether any cell that is not zero had its say on the step.
    has_evidence: bool = True
    # Whether many cells have a word, such as "pending", that stands for no value.
    loses_words: bool = False

    def parse(self, text: Confidential) -> Confidential:
        return text.map(self._values)

    def _values(self, cells: pl.Series) -> np.ndarray:
        """A censored result counts as a number, even where too few have it to be written so."""
        form = self.form
        if form.numerals:
            texts = cells.filter(is_censored(cells)).str.strip_chars().unique()
            form = replace(form, words=_censored(texts, form.numerals, self.feature.step))
        return to_values(cells, form).to_numpy()


def learn_spellings(
    curator: Curator, public: PublicDescription, share: float
) -> dict[str, Spelling]:
    """`share` is the most that a column may cost."""
    share = curator.share_for(1 / 80, share / 20, share)
    found, shapes = {}, {}
    for column in public.columns:
        text = curator.column(column.name)
        if column.kind is Kind.DATETIME:
            found[column.name] = _date_spelling(curator, public, column, share)
        elif column.kind is Kind.NUMBER:
            shapes[column.name] = curator.frequent(SPELLINGS, text.map(_shapes), share)
    mark = public.decimal or _decimal_mark(list(shapes.values()), public)
    for column in public.columns:
        if column.name in shapes:
            found[column.name] = _number_spelling(column, list(shapes[column.name]), mark)
    return found


def _shapes(text: pl.Series) -> pl.Series:
    """Keep of each number only how it is written: "-$2,345.60" becomes "$1,111.11"."""
    text = text.str.strip_chars().str.strip_prefix("-")
    shapes = (
        text.str.replace_all(r"\d", "1")
        .str.replace(r"^.*1[eE][-+]?1+$", "1." + "1" * _FULL_PRECISION)
        .str.replace("1+", "1")
        .str.replace(r"([^1]111)(?:[^1]111)+([^1]1{1,2}\b|[^1]*$)", "${1}${2}")
        .str.replace(f"1{{{_FULL_PRECISION},}}", "1" * _FULL_PRECISION)
    )
    is_whole = text.str.contains(r"^0+[.,]?0*$").fill_null(False) | is_censored(text)
    return text.zip_with(is_whole, shapes)


def _censored(
    texts: Iterable[str], numerals: numbers.NumberFormat, step: float
) -> tuple[Word, ...]:
    """Each result such as "<0.01" counts as the first number past its limit."""
    words = []
    for text in texts:
        own_step = 10.0 ** -min(_decimals(text, numerals.mark), _FULL_PRECISION)
        if found := past_limit(text, numerals, step or own_step):
            words.append(Word(text, found[0]))
    return tuple(words)


def _decimals(shape: str, mark: str) -> int:
    return len(re.findall(r"\d", shape.partition(mark)[2]))


def _decimal_mark(columns: list[dict[str, int]], public: PublicDescription) -> str:
    def readable(mark: str) -> float:
        total = 0.0
        for shapes in filter(None, columns):
            read = _number_format(list(shapes), mark).parse(pl.Series(list(shapes)))
            total += read.is_not_null().to_numpy() @ list(shapes.values())
        return total

    dialect = public.origin.dialect
    has_commas = any("," in shape for shapes in columns for shape in shapes)
    return max(",." if has_commas and dialect and dialect.separator == ";" else ".,", key=readable)


def _number_format(shapes: list[str], mark: str) -> numbers.NumberFormat:
    ways = numbers.spellings([shape for shape in shapes if numbers.NUMERAL.fullmatch(shape)])
    return next((way for way in ways if way.mark == mark), numbers.NumberFormat(mark))


def _number_spelling(column: Column, shapes: list[str], mark: str) -> Spelling:
    numerals = _number_format(shapes, mark)
    decimals = [_decimals(s, mark) for s in shapes if "1" in s and not CENSORED.fullmatch(s)]
    most = max(decimals, default=_FULL_PRECISION)
    step = column.step or (10.0**-most if most < _FULL_PRECISION else 0.0)
    if numerals.decimals >= _FULL_PRECISION:
        numerals = replace(numerals, decimals=0)
    words = _censored(shapes, numerals, step)
    form = Form(column.name, numerals=numerals, missing_marker=_marker(shapes), words=words)
    loses_words = any(not re.search(r"\d", s) and s.lower() not in MISSING_WORDS for s in shapes)
    return Spelling(Feature(column.name, Kind.NUMBER, step), form, bool(decimals), loses_words)


def _marker(votes: list[str]) -> str | None:
    return next((vote for vote in votes if vote and vote.lower() in MISSING_WORDS), None)


def _date_spelling(
    curator: Curator, public: PublicDescription, column: Column, share: float
) -> Spelling:
    text, marker = curator.column(column.name), None
    if declared := public.date_formats.get(column.name):
        written = dates.DateFormat(
            (declared, *_ISO * (public.origin.container is not Container.TEXT))
        )
    else:
        votes = list(curator.frequent(SPELLINGS, text.map(_formats), share))
        styles = [vote.rsplit("\n", 1) for vote in votes if vote.lower() not in MISSING_WORDS]
        formats = tuple(form for form, _ in styles) or _ISO
        # A stored datetime is spelled without its time at midnight.
        formats += _ISO * bool(set(formats) & set(_ISO))
        formats = tuple(dict.fromkeys(formats))
        written, marker = dates.DateFormat(formats, styles[0][1] if styles else ""), _marker(votes)
        if written.is_day_first and not _is_day_first(curator, public, column, written, share):
            written = written.swapped
    form = Form(column.name, dates=written, missing_marker=marker)
    zone = public.zones.get(column.name, written.zone)
    step, period = _grid(curator, text.map(lambda cells: to_values(cells, form)), zone, share)
    if zone != "UTC" and step == DAY:
        # Local midnights are not whole days of UTC.
        step, period = 60.0, period or Period.DAY
    step = column.step or (step if written.has_time else DAY)
    if step < DAY and written.formats[0] == _ISO[1]:
        form = replace(form, dates=dates.DateFormat(_ISO))
    return Spelling(Feature(column.name, Kind.DATETIME, step, (), period, zone), form)


def _formats(text: pl.Series) -> pl.Series:
    # Most digits say nothing of the format, and without them few cells differ.
    masked = text.str.strip_chars().str.replace("^19", "20").str.replace_all("[3-9]", "1")
    formats = {cell: _format(cell) for cell in masked.drop_nulls().unique()}
    votes = masked.replace_strict(formats, default=None, return_dtype=pl.String)
    offsets = text.str.extract(r"([-+]\d\d(?::?\d\d)?)\s*$").fill_null("Z")
    # A format is followed by a line with its offset from UTC.
    return (votes + offsets).zip_with(votes.str.contains("%z").fill_null(False), votes)


def _format(cell: str) -> str | None:
    if cell.lower() in MISSING_WORDS:
        return cell
    if re.fullmatch(r"\d{5}(\.\d+)?", cell):
        return (dates.SERIAL_TIMES if "." in cell else dates.SERIAL_DAYS) + "\n"
    return f"{form}\n" if (form := dates.own_format(cell)) else None


def _is_day_first(
    curator: Curator, public: PublicDescription, column: Column, way: dates.DateFormat, share: float
) -> bool:
    if public.dates:
        return public.dates == DAY_FIRST

    def orders(text: pl.Series) -> np.ndarray:
        day, month = (one.parse(text).is_not_null().to_numpy() for one in (way, way.swapped))
        return np.where(day == month, -1, month.astype(int))

    noisy = curator.count(SPELLINGS, curator.column(column.name).map(orders), 2, share)
    if abs(lead := noisy.counts[0] - noisy.counts[1]) < 5 * noisy.scale:
        raise InputError(
            f"in column {column.name!r}, too few rows show whether the day or the month comes "
            "first. Give --dates day-first or --dates month-first."
        )
    return bool(lead > 0)


def _grid(
    curator: Curator, seconds: Confidential, zone: str, share: float
) -> tuple[float, Period | None]:
    def coarsest(values: pl.Series) -> np.ndarray:
        moments, cells = from_seconds(values, zone), np.where(values.is_null(), -1, len(_GRIDS) - 1)
        for number, every in reversed(list(enumerate(_GRIDS))):
            cells[(moments.dt.truncate(every) == moments).fill_null(False).to_numpy()] = number
        return cells

    noisy = curator.count(SPELLINGS, seconds.map(coarsest), len(_GRIDS), share)
    shown = np.flatnonzero(noisy.counts > 4 * noisy.scale)
    return list(_GRIDS.values())[shown[-1] if len(shown) else -1]
